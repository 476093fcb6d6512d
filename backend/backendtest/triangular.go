package backendtest

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// columnProducts returns AᵀA.
func columnProducts(a blas64.General) blas64.General {
	columns := dense.Transposed(a)
	return rowProducts(columns, columns)
}

// checkRoot tests that R is upper triangular and that RᵀR is want, with the error in
// each element relative to its own row and column.
func checkRoot(t *testing.T, r, want blas64.General) {
	t.Helper()
	require.True(t, gapsIntact(r), "wrote between rows")
	for i := range r.Rows {
		below := dense.Row(r, i)[:min(i, r.Cols)]
		require.Zero(t, floats.Norm(below, 1), "row %d is not zero below the diagonal", i)
	}
	got := columnProducts(r)
	for i := range want.Rows {
		for j, x := range dense.Row(want, i) {
			require.InDelta(t, x, at(got, i, j), tolerance*math.Sqrt(at(want, i, i)*at(want, j, j)))
		}
	}
}

// graded returns a matrix whose columns differ in scale by up to 1e8. Column 2 is zero.
func (g generator) graded(rows, cols int) blas64.General {
	return matrix(rows, cols, func(_, j int) float64 { return g.NormFloat64() * float64(j-2) * math.Pow(10, float64(j%9)) })
}

func testQR(t *testing.T, be backend.Backend) {
	g := newGenerator()
	for _, s := range [][2]int{{0, 0}, {3, 0}, {1, 1}, {1, 7}, {5, 9}, {37, 37}, {150, 70}, {20000, 8}} {
		a := g.graded(s[0], s[1])
		want := columnProducts(a)
		require.NoError(t, backend.QR(t.Context(), be, 2, a))
		checkRoot(t, a, want)
	}
	assert.Error(t, backend.QR(t.Context(), be, 1, junk(3, 2)))
}

func testCholesky(t *testing.T, be backend.Backend) {
	g := newGenerator()
	for _, n := range []int{0, 1, 3, 33, 70} {
		want := columnProducts(g.graded(2*n, n))
		a := stored(blas.NoTrans, want)
		for i := range n {
			copy(dense.Row(a, i), dense.Row(junk(1, i), 0))
		}
		require.True(t, backend.Cholesky(be, a))
		checkRoot(t, a, want)
	}
	for _, a := range [][]float64{{1, 2, 2, 1}, {0, 1, 1, 4}, {4, 1, 1, 0}, {1, 1, 1, 1}, {1, math.NaN(), 0, 1}, {-1, 0, 0, 1}} {
		assert.False(t, backend.Cholesky(be, dense.Of(2, 2, a)))
	}
}
