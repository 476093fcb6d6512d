package lingauss

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A pass over half of the data cannot use the summaries of the whole, so the two
// halves take the general route.
func TestInPlaceAgreesWithRowByRow(t *testing.T) {
	const n, d = 301, 13
	rng := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, least float64) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = least + 3*rng.Float64()
		}
		return x
	}
	for trial, origin := range []float64{5, -5, 0, 1e6} {
		k, be := trial, backend.Default()
		var weights []float64
		if trial%2 == 0 {
			weights = draw(n, 0.1)
		}
		src := data.Wrap(mat.NewDense(n, d, draw(n*d, origin)), weights, 0)
		columns, err := data.Describe(t.Context(), src, 1)
		require.NoError(t, err)
		p := NewDensity(be, 1, Single(Component{Mean: draw(d, origin), W: dense.Of(k, d, draw(k*d, -1)), Noise: draw(d, 0.5)}))
		expect := func(part data.Chunk, inPlace bool) *Expectation {
			pass := &Pass{Data: part, Wanted: Wanted{Diagonal: true}, Columns: columns, Backend: be, Workers: 2}
			require.Equal(t, inPlace, pass.readsInPlace(p))
			e, err := pass.Expect(t.Context(), p)
			require.NoError(t, err)
			return e
		}
		flat := func(e *Expectation) []float64 {
			s := e.Groups[0]
			return slices.Concat([]float64{e.LogLikelihood, s.Misfit}, s.Second, s.Cross, s.Squares)
		}
		want := expect(src.Slice(0, 100), false)
		want.Merge(expect(src.Slice(100, n), false))
		assert.True(t, floats.EqualApprox(flat(want), flat(expect(src, origin < 1e6)), 1e-10), "origin %g", origin)
	}
}
