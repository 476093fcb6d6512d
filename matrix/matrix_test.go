package matrix_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
)

func TestViewsShareTheirCells(t *testing.T) {
	want := mat.NewDense(3, 3, []float64{1, 0, -2, 0, 0, 0, 0, 3, 4})
	flat, values := []int8{9, 0, -2, 0, 0, 0, 0, 3, 4}, []float32{-2, 9, 3, 4}
	byCells, err := matrix.Dense(3, 3, flat)
	require.NoError(t, err)
	byRows, err := matrix.Rows([][]int8{flat[:3], flat[3:6], flat[6:]})
	require.NoError(t, err)
	sparse, err := matrix.CSR(3, 3, []int{0, 2, 2, 4}, []int{2, 0, 1, 2}, values)
	require.NoError(t, err)
	flat[0], values[1] = 1, 1
	for _, x := range []mat.Matrix{byCells, byRows, sparse} {
		assert.True(t, mat.Equal(want, x))
		assert.True(t, mat.Equal(want.T(), x.T()))
		assert.PanicsWithValue(t, mat.ErrRowAccess, func() { x.At(3, 0) })
		assert.PanicsWithValue(t, mat.ErrColAccess, func() { x.At(0, -1) })
	}
	listed := mat.NewDense(3, 3, nil)
	sparse.DoNonZero(listed.Set)
	assert.Equal(t, want, listed)
	assert.Equal(t, 4, sparse.NNZ())
	assert.True(t, math.IsNaN(byCells.WithMissing(-2).At(0, 2)))
	assert.Equal(t, -2.0, byCells.At(0, 2))
}

func TestFaultsAreNamed(t *testing.T) {
	fault := func(_ any, err error) error { return err }
	csr := func(indptr, indices []int64) error {
		return fault(matrix.CSR(2, 3, indptr, indices, make([]uint8, 3)))
	}
	for want, err := range map[string]error{
		"5 values for 2 rows of 3":           fault(matrix.Dense(2, 3, make([]float32, 5))),
		"0 values for":                       fault(matrix.Dense[float32](math.MaxInt/2+1, 4, nil)),
		"-2×-3":                              fault(matrix.Dense(-2, -3, make([]float32, 6))),
		"row 2 has 1 values":                 fault(matrix.Rows([][]uint16{{1, 2}, {3, 4}, {5}})),
		"indptr has 2 values":                csr([]int64{0, 3}, []int64{0, 1, 2}),
		"2 indices for 3 values":             csr([]int64{0, 1, 3}, []int64{0, 1}),
		"starts at 1":                        csr([]int64{1, 2, 3}, []int64{0, 1, 2}),
		"ends at 2":                          csr([]int64{0, 1, 2}, []int64{0, 1, 2}),
		"falls from 4 to 3 at row 1":         csr([]int64{0, 4, 3}, []int64{0, 1, 2}),
		"row 1 has the column index 3":       csr([]int64{0, 1, 3}, []int64{0, 1, 3}),
		"row 0 has the column index -1":      csr([]int64{0, 1, 3}, []int64{-1, 1, 2}),
		"column index 4294967297":            csr([]int64{0, 1, 3}, []int64{0, 1<<32 + 1, 2}),
		"row 1 has the column index 2 twice": csr([]int64{0, 0, 3}, []int64{2, 1, 2}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func FuzzCSR(f *testing.F) {
	f.Add([]byte{0, 2, 3}, []byte{1, 0, 2})
	f.Fuzz(func(t *testing.T, starts, columns []byte) {
		signed := func(b []byte) (s []int32) {
			for _, x := range b {
				s = append(s, int32(int8(x)))
			}
			return s
		}
		x, err := matrix.CSR(len(starts)-1, 5, signed(starts), signed(columns), columns)
		if err != nil || len(starts) == 1 {
			return
		}
		sum := 0.0
		for _, v := range columns {
			sum += float64(v)
		}
		require.Equal(t, sum, mat.Sum(x))
	})
}
