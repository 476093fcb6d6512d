package lingauss

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

func TestListedCellsGiveTheDenseSums(t *testing.T) {
	const n, d = 140, 1100
	random, be := rand.New(rand.NewPCG(1, 1)), backend.Default()
	draw := func(n int, missing float64) []float64 {
		x := make([]float64, n)
		for i := range x {
			if x[i] = 0.5 + random.Float64(); random.Float64() < missing {
				x[i] = math.NaN()
			}
		}
		return x
	}
	rows := data.Of(dense.Of(n, d, slices.Concat(draw(d, 0), draw(d, 1), draw((n-2)*d, 0.95))))
	rows.Weights = draw(n, 0)
	m := Mixture{Weights: []float64{0.4, 0.6}}
	for _, k := range []int{9, 0} {
		m.Components = append(m.Components, Component{Mean: draw(d, 0), W: dense.Of(k, d, draw(k*d, 0)), Noise: draw(d, 0)})
	}
	columns, err := data.Describe(t.Context(), rows, 1)
	require.NoError(t, err)
	understated := *columns
	understated.Missing = 1

	var results [2]*Expectation
	for i, c := range []*data.Marginals{columns, &understated} {
		pass := &Pass{Data: rows, Wanted: Wanted{Diagonal: true, Observed: true}, Columns: c, Backend: be, Workers: 2}
		require.Equal(t, i == 0, pass.listsCells())
		for range 3 { // the second reuses the workspace, and the third the lists
			results[i], err = pass.Expect(t.Context(), NewDensity(be, 1, m))
			require.NoError(t, err)
		}
	}
	assert.InEpsilon(t, results[1].LogLikelihood, results[0].LogLikelihood, 1e-12)
	for g, want := range results[1].Groups {
		got := results[0].Groups[g]
		assert.InDeltaSlice(t, slices.Concat(want.Cross, want.Squares), slices.Concat(got.Cross, got.Squares), 1e-9)
	}
}
