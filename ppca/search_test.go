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

	"github.com/goppca/goppca/ppca"
)

func objectiveOf(m *ppca.Model) float64 {
	trace := m.Trace()
	return trace[len(trace)-1].LogLikelihood
}

// Each wild cell can take an axis, so there are many local maxima.
func TestAResumedFitRacesItsRivals(t *testing.T) {
	for seed := range uint64(2) {
		x, random := punch(seed, planted(seed, 200, 20, 5, 1), 0.2), seeded(seed)
		for range 5 {
			x.Set(random.IntN(200), random.IntN(20), 999)
		}
		opt := ppca.Options{Prior: ppca.PriorNone}
		alone, stopped := fit(t, x, 5, opt), opt
		ctx, cancel := context.WithCancel(t.Context())
		stopped.Progress = func(p ppca.Progress) {
			if p.Iteration == 5 {
				m, err := p.Model()
				require.NoError(t, err)
				opt.Start, err = ppca.Load(bytes.NewReader(saved(t, m)))
				require.NoError(t, err)
				cancel()
			}
		}
		_, err := ppca.Fit(ctx, x, 5, &stopped)
		require.ErrorIs(t, err, context.Canceled)
		resumed := fit(t, x, 5, opt)
		assert.Greater(t, resumed.Summary().Starts, 1)
		assert.Greater(t, objectiveOf(resumed), objectiveOf(alone)-1e-6*200*20)
		opt.Starts = 11
		assert.Equal(t, 11, fit(t, x, 5, opt).Summary().Starts)
	}
}

// The rows are shifts of one curve, so the eigenvalues come in pairs, and k = 3 splits one.
func TestFactorsAtANearTie(t *testing.T) {
	const n, d = 60, 3000
	for seed := range uint64(2) {
		x := mapCells(normals(seeded(seed), n, d), func(i, j int, e float64) float64 {
			return math.Exp(2*math.Cos(2*math.Pi*(float64(j)/d-float64(i)/n))) + 0.03*e
		})
		m := fit(t, x, 3, ppca.Options{Noise: ppca.Diagonal, Starts: 1})
		further, err := ppca.Fit(t.Context(), x, 3, &ppca.Options{Noise: ppca.Diagonal, Start: m, Tol: 1e-12, MaxIter: 100})
		require.NoError(t, err)
		assert.InDelta(t, further.Summary().LogLikelihood, m.Summary().LogLikelihood, 1e-6*n*d)
	}
}

func TestADiscreteFeatureCapturesNoMixture(t *testing.T) {
	const n = 200
	random := seeded(1)
	x := mapCells(normals(random, n, 9), func(i, j int, e float64) float64 {
		if j == 8 {
			return float64(random.IntN(2))
		}
		return e + 2.5*float64(i%2)
	})
	m := fit(t, x, 1, ppca.Options{Groups: 2, Noise: ppca.Diagonal, Starts: 12})
	labels := make([]int, n)
	for i := range labels {
		labels[i] = i % 2
	}
	assert.GreaterOrEqual(t, agreement(t, m, x, labels), 0.99)

	ratings := mapCells(normals(random, n, 5), func(int, int, float64) float64 { return float64(1 + random.IntN(5)) })
	m = fit(t, ratings, 1, ppca.Options{Groups: 5, Noise: ppca.Diagonal, Starts: 2})
	for g := range 5 {
		assert.GreaterOrEqual(t, floats.Min(groupOf(t, m, g).NoiseVariances()), 1.0/12)
	}
}

func TestARaceReportsItsProgress(t *testing.T) {
	var left []int
	m := fit(t, twoGroups(1, 100, 5), 1, ppca.Options{Groups: 2, Starts: 7, Racing: func(n, _ int) { left = append(left, n) }})
	assert.True(t, slices.Contains(left, 7))
	assert.Equal(t, 7, m.Summary().Starts)
	assert.Positive(t, m.Summary().RaceIterations)
}
