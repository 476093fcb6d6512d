package lingauss

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// Half of the data takes the general route, which the stacked one must equal.
func TestStackedAgreesWithRowByRow(t *testing.T) {
	const n, d = 301, 13
	random, be := rand.New(rand.NewPCG(1, 2)), backend.Default()
	uniform := func(n int, least float64) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = least + 3*random.Float64()
		}
		return x
	}
	for k, weights := range [][]float64{nil, uniform(n, 0.1), nil, uniform(n, 0.1)} {
		src, shape := data.Wrap(mat.NewDense(n, d, uniform(n*d, 1e6)), weights, 0), uniform(d, 0.5)
		columns, err := data.Describe(t.Context(), src, 1)
		require.NoError(t, err)
		m := Mixture{Weights: []float64{0.5, 0.3, 0.2}}
		for _, noise := range uniform(3, 0.5) {
			m.Components = append(m.Components, Component{uniform(d, 1e6), dense.Of(k, d, uniform(k*d, -1)), floats.ScaleTo(make([]float64, d), noise, shape), nil})
		}
		p := NewDensity(be, 1, m)
		expect := func(part data.Chunk) *Expectation {
			pass := &Pass{Data: part, Columns: columns, Backend: be, Workers: 2}
			require.Equal(t, part.N == n, pass.stacks(p))
			e, err := pass.Expect(t.Context(), p)
			require.NoError(t, err)
			return e
		}
		got, want := expect(src), expect(src.Slice(0, 100))
		want.Merge(expect(src.Slice(100, n)))
		assert.InEpsilon(t, want.LogLikelihood, got.LogLikelihood, 1e-13)
		for g, sums := range want.Groups {
			assert.InEpsilon(t, sums.Misfit, got.Groups[g].Misfit, 1e-12)
			assert.InDeltaSlice(t, sums.Second, got.Groups[g].Second, 1e-10)
			assert.InDeltaSlice(t, sums.Cross, got.Groups[g].Cross, 1e-10)
		}
	}
}
