package lingauss

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A holeyCase is weighted rows from a component, and a prior for them.
type holeyCase struct {
	rows    data.Chunk
	columns *data.Marginals
	at      Component
	prior   *Prior
}

func newHoleyCase(t testing.TB, n, d, k int, missing func(i, j int) float64) holeyCase {
	random := rand.New(rand.NewPCG(uint64(n), uint64(d)))
	normals := func(r, c int) []float64 {
		x := make([]float64, r*c)
		for i := range x {
			x[i] = random.NormFloat64()
		}
		return x
	}
	c := holeyCase{at: Component{Mean: make([]float64, d), W: dense.Of(k, d, normals(k, d)), Noise: Isotropic(1.3, nil, d)}}
	x := dense.Of(n, d, normals(n, d))
	backend.Default().Gemm(plain, plain, 1, dense.Of(n, k, normals(n, k)), c.at.W, 1, x)
	c.rows = data.Of(x)
	for i := range n {
		c.rows.Weights = append(c.rows.Weights, 0.5+random.Float64()/2)
		for j := range d {
			if random.Float64() < missing(i, j) {
				dense.Row(x, i)[j] = math.NaN()
			}
		}
	}
	var err error
	c.columns, err = data.Describe(t.Context(), c.rows, 1)
	require.NoError(t, err)
	c.prior = &Prior{Mean: c.columns.Mean, Units: Isotropic(float64(k), nil, d), Strength: Isotropic(1, nil, d), Unit: 1}
	return c
}

// iterate takes an E-step and an M-step. With stored set, the sums go by way of their stored form.
func (c holeyCase) iterate(t *testing.T, at Component, request Request, diagonal, stored bool) (e *Expectation, s Solution, gradient, step []float64) {
	be, m := backend.Default(), Single(at)
	p, mStep := NewDensity(be, 2, m), MStep{Backend: be, Workers: 2}
	if p.Request = request; at.Covariances != nil {
		mStep.Prior = c.prior
	}
	pass := &Pass{Data: c.rows, Wanted: Wanted{Diagonal: diagonal, Observed: true}, Columns: c.columns, Backend: be, Workers: 2}
	for range 2 { // the second reuses the workspace
		var err error
		e, err = pass.Expect(t.Context(), p)
		require.NoError(t, err)
	}
	if stored {
		merged := &Expectation{Groups: make([]Sums, 1)}
		merged.Merge(e)
		e = merged
	}
	gradient, step = make([]float64, m.Size()), make([]float64, m.Size())
	return e, mStep.Solve(p.Groups[0], &e.Groups[0], m.Part(gradient, 0), m.Part(step, 0)), gradient, step
}

func TestFloat32StaysWithinItsRounding(t *testing.T) {
	if !narrow.Serves(backend.Default()) {
		t.Skip("float32 needs kernels")
	}
	for trial, s := range []struct {
		n, d, k int
		missing float64
	}{{40, 3301, 15, 0.4}, {700, 91, 23, 0.02}, {300, 1100, 10, 0.93}, {8400, 31, 10, 0.5}} {
		if testing.Short() && trial > 1 {
			break
		}
		c := newHoleyCase(t, s.n, s.d, s.k, func(i, _ int) float64 { return s.missing * float64(min(i, 1)) })
		if trial%2 == 0 {
			c.at.Covariances = c.prior.Guess(c.at, c.columns.Seen, 1)
		}
		exact, _, gradient, step := c.iterate(t, c.at, Request{}, trial == 1, false)
		rough, _, roughGradient, roughStep := c.iterate(t, c.at, Request{Float32: true}, trial == 1, false)
		require.Zero(t, exact.Rounding())
		require.Positive(t, rough.Rounding(), s)
		assert.InDelta(t, exact.LogLikelihood, rough.LogLikelihood, rough.Rounding()/3, s)
		assert.Less(t, rough.Rounding(), 1e-5*c.columns.Cells(), s)
		floats.Sub(gradient, roughGradient)
		floats.Sub(step, roughStep)
		assert.Less(t, math.Abs(floats.Dot(gradient, step)), 1e-10*c.columns.Cells(), s)
	}
}

// Stored sums do not say which features are whole, so each of theirs is solved alone.
func TestSharedSystemsAgreeWithSeparateOnes(t *testing.T) {
	const n, d, k = 60, 400, 6
	for _, missing := range []float64{0.002, 0.3} {
		c := newHoleyCase(t, n, d, k, func(_, j int) float64 { return missing * float64(max(0, 1-j%9)) })
		at := c.at
		at.Covariances = c.prior.Guess(at, c.columns.Seen, 1)
		for range 2 {
			_, shared, gradient, step := c.iterate(t, at, Request{}, false, false)
			_, separate, wantGradient, wantStep := c.iterate(t, Single(at).Unshared().Components[0], Request{}, false, true)
			require.Less(t, shared.Covariances.Table.Rows, d/8)
			require.Equal(t, d, separate.Covariances.Table.Rows)
			at = Single(at).Moved(step, nil, 1).Components[0]
			at.Covariances = shared.Covariances
			table := Single(at).Unshared().Components[0].Covariances.Table
			assert.True(t, floats.EqualApprox(
				slices.Concat(wantGradient, wantStep, separate.Covariances.Table.Data, []float64{separate.Covariances.LogDet}),
				slices.Concat(gradient, step, table.Data, []float64{shared.Covariances.LogDet}), 1e-9))
		}
	}
}

func TestSumsByFeaturesAgreeWithSumsByRows(t *testing.T) {
	const n, d, k = 150, 1091, 5
	be := backend.Default()
	c := newHoleyCase(t, n, d, k, func(i, _ int) float64 { return []float64{0, 1, 0.001, 0.3, 0.8}[i%5] })
	for _, diagonal := range []bool{false, true} {
		var results [2][]float64
		for i, workers := range []int{1, 3} {
			m, p := Single(c.at), NewDensity(be, 1, Single(c.at))
			pass := &Pass{Data: c.rows, Wanted: Wanted{Diagonal: diagonal, Observed: true}, Columns: c.columns, Backend: be, Workers: workers}
			for range 2 { // the second reuses the workspace
				e, err := pass.Expect(t.Context(), p)
				require.NoError(t, err)
				gradient, step := make([]float64, m.Size()), make([]float64, m.Size())
				(&MStep{Backend: be, Workers: 1}).Solve(p.Groups[0], &e.Groups[0], m.Part(gradient, 0), m.Part(step, 0))
				results[i] = slices.Concat(gradient, step, []float64{e.LogLikelihood})
			}
			require.Equal(t, workers > 1, pass.byFeatures)
		}
		assert.True(t, floats.EqualApprox(results[0], results[1], 1e-9))
	}
}
