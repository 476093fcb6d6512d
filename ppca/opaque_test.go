package ppca_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// counted is an opaque matrix that counts its calls of At.
type counted struct {
	mat.Matrix
	calls atomic.Int64
}

func (c *counted) At(i, j int) float64 {
	c.calls.Add(1)
	return c.Matrix.At(i, j)
}

func TestAtIsCalledOnceForEachCell(t *testing.T) {
	const n, d, k = 40, 1100, 2
	var x mat.Dense
	require.NoError(t, randomModel(t, 1, d, k).SampleTo(&x, n, nil))
	for _, hole := range []float64{0, math.NaN()} {
		x.Set(3, 5, hole)
		for _, opt := range []ppca.Options{{}, {Noise: ppca.Diagonal}, {Groups: 2, MaxIter: 3, Starts: 1}} {
			c := &counted{Matrix: &x}
			m, err := ppca.Fit(t.Context(), c, k, &opt)
			require.NoError(t, err)
			assert.EqualValues(t, n*d, c.calls.Swap(0))
			require.NoError(t, m.ImputeTo(&mat.Dense{}, &mat.Dense{}, c))
			require.NoError(t, m.ProjectTo(&mat.Dense{}, c))
			assert.EqualValues(t, 2*n*d, c.calls.Load())
		}
	}
}

func TestErrorsInAnOpaqueMatrixNameTheCallersRow(t *testing.T) {
	const n, d = 700, 5
	m, weights := randomModel(t, 2, d, 2), make([]float64, n)
	var x mat.Dense
	require.NoError(t, m.SampleTo(&x, n, nil))
	x.Set(601, 4, math.Inf(1))
	for i := range weights {
		weights[i] = float64(i % 2)
	}
	_, err := ppca.Fit(t.Context(), opaque{&x}, 2, &ppca.Options{Method: ppca.MethodEM, Weights: weights})
	assert.ErrorContains(t, err, "row 601, column 4")
	assert.ErrorContains(t, m.LatentTo(&mat.Dense{}, opaque{&x}), "row 601, column 4")
}
