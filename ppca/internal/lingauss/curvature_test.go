package lingauss

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// At the maximum for the eigenvalues 8, 6, 2, 1, 1, … with one axis, EM turns that
// axis towards the others only 1 − λⱼ/8 of the way.
func TestCurvatureUndoesThePowerMethodsRate(t *testing.T) {
	const d, noise = 40, 45.0 / 39
	x := dense.New(2*d, d)
	for j, value := range append([]float64{8, 6, 2}, slices.Repeat([]float64{1}, d-3)...) {
		dense.Row(x, 2*j)[j], dense.Row(x, 2*j+1)[j] = math.Sqrt(d*value), -math.Sqrt(d*value)
	}
	columns, err := data.Describe(t.Context(), data.Of(x), 1)
	require.NoError(t, err)
	top := Component{Mean: make([]float64, d), W: dense.New(1, d), Noise: slices.Repeat([]float64{noise}, d)}
	top.W.Data[0] = math.Sqrt(8 - noise)
	columns.Missing = 1 // as if there were a hole, since complete rows take other paths
	be := backend.Default()
	p := NewDensity(be, 1, Single(top))
	p.Residuals = true
	e, err := (&Pass{Data: data.Of(x), Columns: columns, Backend: be, Workers: 1}).Expect(t.Context(), p)
	require.NoError(t, err)
	h, err := e.Curvature(t.Context(), be, p.Groups[0], columns)
	require.NoError(t, err)
	step := slices.Repeat([]float64{1}, d)
	h.Lengthen(step)
	assert.InEpsilonSlice(t, []float64{4, 4.0 / 3, 8.0 / 7}, step[1:4], 0.02)
}
