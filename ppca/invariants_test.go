package ppca_test

import (
	"bytes"
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

const subjectRows, subjectFeatures, subjectK = 120, 7, 1

// A subject is one kind of model, fitted by one method on one backend.
type subject struct {
	x, probe *mat.Dense
	opt      ppca.Options
	m        *ppca.Model

	imputer bool // it is fitted by FitImputer
}

// Every invariant holds for every model, method and backend.
func TestInvariants(t *testing.T) {
	logs := []ppca.Transform{{Curve: ppca.Log, Shift: 20}}
	iterative := []ppca.Method{ppca.MethodAuto, ppca.MethodEM}
	for name, c := range map[string]struct {
		opt     ppca.Options
		holes   float64
		methods []ppca.Method
	}{
		"ppca":                  {ppca.Options{}, 0, append(slices.Clone(methods), ppca.MethodTextbookEM)},
		"ppca, standardised":    {ppca.Options{Scale: true}, 0, methods},
		"ppca, holes":           {ppca.Options{}, 0.15, iterative[:1]},
		"ppca, holes, no prior": {ppca.Options{Prior: ppca.PriorNone}, 0.15, iterative[:1]},
		"ppca, logs":            {ppca.Options{Transforms: logs}, 0, iterative[:1]},
		"ppca, logs, holes":     {ppca.Options{Transforms: logs}, 0.15, iterative[:1]},
		"factors":               {ppca.Options{Noise: ppca.Diagonal}, 0, iterative},
		"factors, holes":        {ppca.Options{Noise: ppca.Diagonal}, 0.15, iterative[:1]},
		"robust":                {ppca.Options{Robust: true}, 0, iterative[:1]},
		"robust factors, holes": {ppca.Options{Robust: true, Noise: ppca.Diagonal}, 0.15, iterative[:1]},
		"mixture":               {ppca.Options{Groups: 2}, 0, iterative},
		"mixture, standardised": {ppca.Options{Groups: 2, Scale: true}, 0, iterative[:1]},
		"mixture, holes":        {ppca.Options{Groups: 2}, 0.15, iterative[:1]},
		"mixture, no prior":     {ppca.Options{Groups: 2, Prior: ppca.PriorNone}, 0.15, iterative[:1]},
		"mixture, diagonal":     {ppca.Options{Groups: 2, Noise: ppca.Diagonal}, 0, iterative[:1]},
	} {
		x, _ := clustered(1, subjectFeatures, subjectK, 0, cluster{subjectRows, 0.7})
		if c.opt.Groups > 1 {
			x, _ = clustered(1, subjectFeatures, subjectK, 3, cluster{subjectRows - 45, 0.7}, cluster{45, 0.5})
		}
		if c.opt.Robust {
			x.Set(30, 2, 500)
			x.SetRow(40, []float64{90, -70, 80, -60, 70, -90, 60})
		}
		t.Run(name, func(t *testing.T) {
			eachFit(t, c.methods, func(t *testing.T, chosen ppca.Options) {
				s := subject{x: punch(2, x, c.holes), probe: punch(3, x.Slice(70, 80, 0, subjectFeatures), 0.2), opt: c.opt}
				s.opt.Method, s.opt.Backend, s.opt.Starts, s.opt.Tol = chosen.Method, chosen.Backend, 2, 1e-8
				s.m = s.fit(t, s.x, nil)
				for name, holds := range invariants {
					t.Run(name, func(t *testing.T) { holds(t, s) })
				}
			})
		})
	}
}

// An imputer takes no weights or streams, and its held-out cells go by the seed and
// the order of the rows. The other invariants hold for it too.
func TestInvariantsOfAnImputer(t *testing.T) {
	x := skewedClusters(1, 36, subjectFeatures)
	for _, be := range backends() {
		s := subject{x: punch(2, x, 0.15), probe: punch(3, x.Slice(20, 30, 0, subjectFeatures), 0.2), opt: ppca.Options{Backend: be}, imputer: true}
		s.m = s.fit(t, s.x, nil)
		for _, name := range []string{"batch equals row by row", "inputs are untouched", "accessors give copies", "the same bits twice", "save and load are exact"} {
			t.Run(be.Info().Name+"/"+name, func(t *testing.T) { invariants[name](t, s) })
		}
	}
}

func (s subject) fit(t *testing.T, x mat.Matrix, weights []float64) *ppca.Model {
	t.Helper()
	if s.imputer {
		return fitImputer(t, x, ppca.ImputeOptions{Backend: s.opt.Backend}).Model
	}
	s.opt.Weights = weights
	return fit(t, x, subjectK, s.opt)
}

// requireSame compares two fits that should have reached the same maximum.
func (s subject) requireSame(t *testing.T, want, got *ppca.Model) {
	t.Helper()
	tol := 1e-10
	if want.Summary().Bayesian {
		tol = 1e-8 // the likelihood is not at its maximum, so it moves with the parameters
	}
	require.InEpsilon(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, tol)
	verbs := allVerbs(t, got, s.probe)
	for name, a := range allVerbs(t, want, s.probe) {
		requireNear(t, a, verbs[name], 1e-5, name)
	}
}

// requireFollows checks the fit of unit·x + origin.
func (s subject) requireFollows(t *testing.T, unit, origin float64) {
	t.Helper()
	move := func(x mat.Matrix) *mat.Dense {
		return mapCells(x, func(_, _ int, v float64) float64 { return unit*v + origin })
	}
	s.opt.Transforms = slices.Clone(s.opt.Transforms)
	for j := range s.opt.Transforms {
		s.opt.Transforms[j].Shift = unit*s.opt.Transforms[j].Shift - origin
	}
	m := s.fit(t, move(s.x), nil)
	cells := float64(s.m.Summary().Rows*subjectFeatures - s.m.Summary().Missing)
	require.InDelta(t, s.m.Summary().LogLikelihood-cells*math.Log(unit), m.Summary().LogLikelihood, 1e-7*cells)
	requireNear(t, result(t, s.m.LatentTo, s.probe), result(t, m.LatentTo, move(s.probe)), 1e-5)
	back := mapCells(result(t, m.DenoiseTo, move(s.probe)), func(_, _ int, v float64) float64 { return (v - origin) / unit })
	requireNear(t, result(t, s.m.DenoiseTo, s.probe), back, 1e-5)
}

func stacked(a, b mat.Matrix) *mat.Dense {
	var x mat.Dense
	x.Stack(a, b)
	return &x
}

func bitsOf(x *mat.Dense) (bits []uint64) {
	for _, v := range x.RawMatrix().Data {
		bits = append(bits, math.Float64bits(v))
	}
	return bits
}

var invariants = map[string]func(t *testing.T, s subject){
	"batch equals row by row": func(t *testing.T, s subject) {
		batch := allVerbs(t, s.m, s.probe)
		for i := range s.probe.RawMatrix().Rows {
			row := allVerbs(t, s.m, mat.NewDense(1, subjectFeatures, s.probe.RawRowView(i)))
			for _, verb := range []string{"scores", "whitened", "projection", "latent", "denoised", "logProb", "filled", "sd"} {
				require.InDeltaSlice(t, batch[verb].RawRowView(i), row[verb].RawRowView(0), 1e-10, verb)
			}
			one, err := s.m.LogProb(s.probe.RawRowView(i))
			require.NoError(t, err)
			require.InDelta(t, batch["logProb"].At(i, 0), one, 1e-10)
		}
	},
	"the likelihood is the sum of the log-densities": func(t *testing.T, s subject) {
		assert.InEpsilon(t, floats.Sum(logProbs(t, s.m, bulkOf(s.m, s.x))), s.m.Summary().LogLikelihood, 1e-10)
	},
	"inputs are untouched": func(t *testing.T, s subject) {
		before, weights := bitsOf(s.x), someWeights(subjectRows)
		allVerbs(t, s.fit(t, s.x, weights), s.x)
		assert.Equal(t, before, bitsOf(s.x))
		assert.Equal(t, someWeights(subjectRows), weights)
	},
	"accessors give copies": func(t *testing.T, s subject) {
		before := saved(t, s.m)
		for _, x := range [][]float64{s.m.Mean(), s.m.NoiseVariances(), s.m.GroupWeights(), s.m.Scale(), s.m.Loadings().RawMatrix().Data} {
			clear(x)
		}
		assert.Equal(t, before, saved(t, s.m))
	},
	"the same bits twice": func(t *testing.T, s subject) {
		assert.Equal(t, saved(t, s.m), saved(t, s.fit(t, s.x, nil)))
	},
	"save and load are exact": func(t *testing.T, s subject) {
		loaded, err := ppca.Load(bytes.NewReader(saved(t, s.m)))
		require.NoError(t, err)
		assert.Equal(t, saved(t, s.m), saved(t, loaded))
		assert.Equal(t, allVerbs(t, s.m, s.probe), allVerbs(t, loaded.Using(s.opt.Backend, 0), s.probe))
	},
	"weight 0 equals deletion": func(t *testing.T, s subject) {
		junk := mat.NewDense(1, subjectFeatures, slices.Repeat([]float64{1e30}, subjectFeatures))
		s.requireSame(t, s.m, s.fit(t, stacked(junk, s.x), append([]float64{0}, slices.Repeat([]float64{1}, subjectRows)...)))
	},
	"weight 2 equals duplication": func(t *testing.T, s subject) {
		weights := slices.Repeat([]float64{1}, subjectRows)
		floats.AddConst(1, weights[:20])
		s.requireSame(t, s.fit(t, stacked(s.x, s.x.Slice(0, 20, 0, subjectFeatures)), nil), s.fit(t, s.x, weights))
	},
	"an empty row changes nothing": func(t *testing.T, s subject) {
		empty := mat.NewDense(1, subjectFeatures, slices.Repeat([]float64{nan}, subjectFeatures))
		m := s.fit(t, stacked(empty, s.x), nil)
		s.requireSame(t, s.m, m)
		assert.Equal(t, s.m.Summary().Missing+subjectFeatures, m.Summary().Missing)
		assert.Equal(t, []float64{0}, logProbs(t, m, empty))
		assert.InDeltaSlice(t, m.GroupWeights(), result(t, m.ResponsibilitiesTo, empty).RawRowView(0), 1e-12)
	},
	"the order of the rows does not matter": func(t *testing.T, s subject) {
		x := mat.DenseCopyOf(s.x)
		x.PermuteRows(seeded(1).Perm(subjectRows), false)
		s.requireSame(t, s.m, s.fit(t, x, nil))
	},
	"storage, seed and workers do not matter": func(t *testing.T, s subject) {
		s.opt.Seed, s.opt.Workers = 9, 5
		s.requireSame(t, s.m, s.fit(t, mat.DenseCopyOf(s.x.T()).T(), nil))
	},
	"a view equals its cells": func(t *testing.T, s subject) {
		const hole = math.MinInt16
		whole := mapCells(s.x, func(_, _ int, v float64) float64 { return math.Round(v) })
		coded := mapCells(whole, func(_, _ int, v float64) float64 { return map[bool]float64{false: v, true: hole}[math.IsNaN(v)] })
		want := s.fit(t, whole, nil)
		s.requireSame(t, want, s.fit(t, rowsView[int16](coded).WithMissing(hole), nil))
		requireSameFit(t, want, s.fit(t, sparseView[float32, int32](whole, false), nil), "csr32")
	},
	"a stream equals the matrix": func(t *testing.T, s subject) {
		m, _, err := fitStream(t, s.x, 17, subjectK, s.opt)
		if s.opt.Robust {
			require.ErrorContains(t, err, "in memory")
			return
		}
		require.NoError(t, err)
		s.requireSame(t, s.m, m)
	},
	"a fit is its own fixed point": func(t *testing.T, s subject) {
		s.opt.Start = s.m
		s.requireSame(t, s.m, s.fit(t, s.x, nil))
	},
	"tiny units":   func(t *testing.T, s subject) { s.requireFollows(t, 1e-100, 0) },
	"huge units":   func(t *testing.T, s subject) { s.requireFollows(t, 1e100, 0) },
	"a far origin": func(t *testing.T, s subject) { s.requireFollows(t, 1, 1e8) },
	"progress never falls": func(t *testing.T, s subject) {
		last := ppca.Progress{LogLikelihood: math.Inf(-1)}
		s.opt.Progress = func(p ppca.Progress) {
			assert.Equal(t, last.Iteration+1, p.Iteration)
			assert.GreaterOrEqual(t, p.LogLikelihood, last.LogLikelihood)
			last = p
		}
		if summary := s.fit(t, s.x, nil).Summary(); summary.Method >= ppca.MethodEM {
			assert.Equal(t, summary.Iterations, last.Iteration)
			if summary.Bayesian {
				assert.Less(t, last.LogLikelihood, summary.LogLikelihood, "a bound on the evidence")
			} else {
				assert.Equal(t, summary.LogLikelihood, last.LogLikelihood)
			}
		}
	},
	"a fault gives no model": func(t *testing.T, s subject) {
		x := mat.DenseCopyOf(s.x)
		x.Set(50, 3, math.Inf(1))
		m, err := ppca.Fit(t.Context(), x, subjectK, &s.opt)
		assert.Nil(t, m)
		assert.ErrorContains(t, err, "row 50, column 3")

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		m, err = ppca.Fit(ctx, s.x, subjectK, &s.opt)
		assert.Nil(t, m)
		assert.ErrorIs(t, err, context.Canceled)
	},
}
