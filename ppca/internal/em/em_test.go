package em

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A spoilt objective alters its points in float32, and counts them.
type spoilt struct {
	Objective
	spoil func(*Point)
	count int
}

func (o *spoilt) Evaluate(ctx context.Context, p *Point, m lingauss.Mixture) error {
	p.Request.Float32 = p.Request.Float32 && o.spoil != nil
	err := o.Objective.Evaluate(ctx, p, m)
	if p.Rounding > 0 {
		o.spoil(p)
		o.count++
	}
	return err
}

func TestFloat32ChangesNoResult(t *testing.T) {
	const n, d, k = 900, 130, 16
	random, be := rand.New(rand.NewPCG(1, 1)), backend.Default()
	if !narrow.Serves(be) {
		t.Skip("float32 needs kernels")
	}
	normals := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = random.NormFloat64()
		}
		return x
	}
	x, w := dense.Of(n, d, normals(n*d)), dense.Of(k, d, normals(k*d))
	be.Gemm(blas.NoTrans, blas.NoTrans, 0.3, dense.Of(n, k, normals(n*k)), w, 1, x)
	for at := range x.Data {
		if random.Float64() < 0.3 {
			x.Data[at] = math.NaN()
		}
	}
	columns, err := data.Describe(t.Context(), data.Of(x), 1)
	require.NoError(t, err)
	pass := &lingauss.Pass{Data: data.Of(x), Columns: columns, Backend: be, Workers: 1}
	likelihood := &Likelihood{EStep: pass.Expect, MStep: lingauss.MStep{Backend: be, Workers: 1}, Columns: columns}
	run := func(iterations int, spoil func(*Point)) Outcome {
		o, start := &spoilt{Objective: likelihood, spoil: spoil}, lingauss.Component{Mean: columns.Mean, W: w, Noise: slices.Repeat([]float64{1}, d)}
		best, err := Maximise(t.Context(), o, lingauss.Single(start), Settings{Columns: columns, Tol: 1e-6, MaxIter: iterations, Workers: 1})
		require.NoError(t, err)
		require.Equal(t, spoil != nil, o.count > 0)
		var p Point
		require.NoError(t, likelihood.Evaluate(t.Context(), &p, best.Mixture))
		assert.InEpsilon(t, p.Value, best.Value, 1e-14, "the value is that of the mixture")
		return best
	}

	if run(3, func(*Point) {}); testing.Short() {
		return
	}
	want := run(100, nil)
	for name, spoil := range map[string]func(*Point){
		"as it is":    func(*Point) {},
		"wrong steps": func(p *Point) { floats.Scale(-1, p.Step) },
		"no slope":    func(p *Point) { p.Slope = 0 },
		"overflow":    func(p *Point) { p.Value = math.NaN() },
	} {
		got := run(100, spoil)
		assert.True(t, got.Converged, name)
		assert.InDelta(t, want.Value, got.Value, 1e-9*columns.Cells(), name)
	}
}

// A group that has no rows keeps its covariances, which are then not the loop's to recycle.
func TestHeldCovariancesAreNotFresh(t *testing.T) {
	be, x := backend.Default(), dense.Of(4, 3, []float64{1, 2, math.NaN(), 2, 1, 3, 0, 1, 1, 3, 3, 2})
	columns, err := data.Describe(t.Context(), data.Of(x), 1)
	require.NoError(t, err)
	ones := []float64{1, 1, 1}
	pass := &lingauss.Pass{Data: data.Of(x), Wanted: lingauss.Wanted{Observed: true}, Columns: columns, Backend: be, Workers: 1}
	prior := &lingauss.Prior{Mean: columns.Mean, Units: ones, Strength: ones, Unit: 1}
	o := &Evidence{Likelihood{EStep: pass.Expect, MStep: lingauss.MStep{Prior: prior, Backend: be, Workers: 1}, Columns: columns}}
	near := lingauss.Component{Mean: ones, W: dense.Of(1, 3, ones), Noise: ones}
	far := lingauss.Component{Mean: []float64{50, -50, 0}, W: near.W, Noise: ones}
	var p Point
	require.NoError(t, o.Evaluate(t.Context(), &p, lingauss.Mixture{Weights: []float64{0.5, 0.5}, Components: []lingauss.Component{near, far}}))
	assert.Equal(t, p.covariances[:1], p.fresh())
}

func TestReusingStorageChangesNoBit(t *testing.T) {
	const n, d, k = 30, 8, 3
	random, be := rand.New(rand.NewPCG(2, 2)), backend.Default()
	x, w := dense.New(n, d), dense.New(k, d)
	for _, cells := range [][]float64{x.Data, w.Data} {
		for at := range cells {
			cells[at] = random.NormFloat64()
		}
	}
	columns, err := data.Describe(t.Context(), data.Of(x), 1)
	require.NoError(t, err)
	start := lingauss.Component{Mean: columns.Mean, W: w, Noise: slices.Repeat([]float64{1}, d)}
	given := start.Clone()
	run := func(s Settings) Outcome {
		pass := &lingauss.Pass{Data: data.Of(x), Wanted: lingauss.Wanted{Diagonal: true}, Columns: columns, Backend: be, Workers: 1}
		mStep := lingauss.MStep{Floor: slices.Repeat([]float64{1e-3}, d), Backend: be, Workers: 1}
		s.Columns, s.Tol, s.Workers = columns, 1e-12, 1
		best, err := Maximise(t.Context(), &Likelihood{EStep: pass.Expect, MStep: mStep, Columns: columns, Random: rand.New(rand.NewPCG(3, 3))}, lingauss.Single(start), s)
		require.NoError(t, err)
		return best
	}
	var reported []lingauss.Mixture
	run(Settings{MaxIter: 30, Private: true, Progress: func(best Outcome) { reported = append(reported, best.Mixture) }})
	require.Greater(t, len(reported), 20)
	for i, want := range reported {
		require.Equal(t, want, run(Settings{MaxIter: i + 1, Private: true}).Mixture, i)
	}
	assert.Equal(t, given, start)
}
