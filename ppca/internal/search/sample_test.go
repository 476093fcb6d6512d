package search

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

func TestASampleHasItsOwnLikelihood(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 1)), mat.NewDense(9000, 2, nil)
	x.Apply(func(int, int, float64) float64 { return random.ExpFloat64() }, x)
	p := Problem{Form: fitted.Form{Groups: 1, Diagonal: true}, Data: data.Wrap(x, nil, 0), Backend: backend.Default(), Workers: 1}
	var err error
	p.Columns, err = data.Describe(t.Context(), p.Data, 1)
	require.NoError(t, err)
	small, err := p.sample(t.Context())
	require.NoError(t, err)

	rows, want := small.Data.(data.Chunk), 0.0
	require.Less(t, rows.N, 9000)
	for i := range rows.N {
		for _, v := range dense.Row(rows.Tile(i, i+1, 0, 2, new([]float64)), 0) {
			want += rows.Weight(i) * distuv.UnitNormal.LogProb(v)
		}
	}
	unit := lingauss.Single(lingauss.Component{Mean: []float64{0, 0}, W: dense.New(0, 2), Noise: []float64{1, 1}})
	got, err := small.LogLikelihood(t.Context(), lingauss.NewDensity(p.Backend, 1, unit))
	require.NoError(t, err)
	assert.InEpsilon(t, want, got, 1e-12)
}
