package ppca_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// Raw wine has variances from 1e5 to 1e-2, and saddles where weak axes vanish.
func TestEMEscapesSaddles(t *testing.T) {
	x, err := readCSV("../examples/wine.csv", "cultivar")
	require.NoError(t, err)
	for k := range 13 {
		_, _, want := exactFit(t, x, k)
		for seed := range uint64(4) {
			got := fit(t, x, k, ppca.Options{Method: ppca.MethodEM, Seed: seed}).Summary()
			assert.InDelta(t, want, got.LogLikelihood, 1e-6*178*13, "k=%d, seed %d", k, seed)
		}
	}

	// This start is itself a stationary point: the fit at k=1, and an axis of zeros.
	low := fit(t, x, 1, ppca.Options{})
	var w mat.Dense
	w.Augment(low.Loadings(), mat.NewDense(13, 1, nil))
	start, err := ppca.New(low.Mean(), &w, low.NoiseVariances()[0])
	require.NoError(t, err)
	_, _, want := exactFit(t, x, 2)
	assert.InDelta(t, want, fit(t, x, 2, ppca.Options{Method: ppca.MethodEM, Start: start}).Summary().LogLikelihood, 1e-6*178*13)
}

func TestEMReachesTheClosedForm(t *testing.T) {
	for seed := range uint64(150) {
		random := seeded(seed)
		n, d := 5+random.IntN(150), 2+random.IntN(30)
		k := random.IntN(min(n-2, d, 12))
		noise := math.Pow(10, -float64(random.IntN(3)*random.IntN(5)))
		x := planted(seed, n, d, random.IntN(k+3), noise)
		_, _, want := exactFit(t, x, k)
		got := fit(t, x, k, ppca.Options{Method: ppca.MethodEM, Seed: seed}).Summary()
		assert.InDelta(t, want, got.LogLikelihood, 1e-6*float64(n*d), "seed %d: %d×%d, k=%d, noise %g", seed, n, d, k, noise)
	}
}

func TestTextbookEM(t *testing.T) {
	x := planted(1, 100, 8, 2, 1)
	_, _, want := exactFit(t, x, 2)
	textbook := fit(t, x, 2, ppca.Options{Method: ppca.MethodTextbookEM}).Summary()
	assert.InDelta(t, want, textbook.LogLikelihood, 1e-6*800)
	assert.Equal(t, ppca.MethodTextbookEM, textbook.Method)
	assert.Greater(t, textbook.Iterations, 5*fit(t, x, 2, ppca.Options{Method: ppca.MethodEM}).Summary().Iterations)

	// At low noise its steps are tiny far from the maximum, which is not convergence.
	crawl, err := ppca.Fit(t.Context(), planted(1, 100, 8, 2, 1e-5), 2, &ppca.Options{Method: ppca.MethodTextbookEM, MaxIter: 300})
	require.NoError(t, err)
	assert.False(t, crawl.Summary().Converged)
}

// With holes there is no closed form, so the fit is checked as a local maximum
// of the dense likelihood.
func TestFitWithHolesIsAMaximum(t *testing.T) {
	for _, share := range []float64{0.02, 0.3, 0.65} {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			const n, d, k = 80, 12, 2
			x := punch(2, planted(2, n, d, k, 0.7), share)
			m := fit(t, x, k, ppca.Options{Prior: ppca.PriorNone})
			best := denseLogLikelihood(t, m, x)
			require.InDelta(t, best, m.Summary().LogLikelihood, 1e-8)
			random := seeded(1)
			for range 6 {
				direction := normals(random, d+1, k+1)
				for _, step := range []float64{-1e-4, 1e-4} {
					mean := floats.AddScaledTo(make([]float64, d), m.Mean(), step, mat.Col(nil, k, direction)[:d])
					w := mapCells(m.Loadings(), func(j, l int, v float64) float64 { return v + step*direction.At(j, l) })
					nearby, err := ppca.New(mean, w, m.NoiseVariances()[0]*(1+step*direction.At(d, 0)))
					require.NoError(t, err)
					assert.Less(t, denseLogLikelihood(t, nearby, x), best)
				}
			}
			eachFit(t, []ppca.Method{ppca.MethodEM}, func(t *testing.T, opt ppca.Options) {
				opt.Prior = ppca.PriorNone
				requireNear(t, signalCovariance(m), signalCovariance(fit(t, x, k, opt)), 1e-6)
			})
		})
	}
}

func TestLikelihoodNeverFalls(t *testing.T) {
	var seen []ppca.Progress
	x := punch(1, planted(1, 150, 20, 6, 1), 0.6)
	m := fit(t, x, 5, ppca.Options{Prior: ppca.PriorNone, Progress: func(p ppca.Progress) { seen = append(seen, p) }})
	require.Len(t, seen, m.Summary().Iterations)
	previous := math.Inf(-1)
	for limit := 1; limit <= len(seen); limit += 3 {
		early, err := ppca.Fit(t.Context(), x, 5, &ppca.Options{Prior: ppca.PriorNone, MaxIter: limit})
		require.NoError(t, err)
		actual := floats.Sum(logProbs(t, early, x))
		assert.Equal(t, limit, seen[limit-1].Iteration)
		assert.InDelta(t, actual, seen[limit-1].LogLikelihood, 1e-8)
		assert.GreaterOrEqual(t, actual, previous-1e-9)
		assert.Equal(t, limit == len(seen), early.Summary().Converged)
		previous = actual
	}
}

func TestWarmStart(t *testing.T) {
	x := punch(1, planted(1, 150, 20, 6, 1), 0.5)
	cold := fit(t, x, 4, ppca.Options{Prior: ppca.PriorNone})
	warm := fit(t, x, 4, ppca.Options{Prior: ppca.PriorNone, Start: cold})
	assert.Less(t, warm.Summary().Iterations, cold.Summary().Iterations/2)
	assert.InDelta(t, cold.Summary().LogLikelihood, warm.Summary().LogLikelihood, 1e-6)
	_, err := ppca.Fit(t.Context(), x, 3, &ppca.Options{Start: cold})
	assert.ErrorContains(t, err, "Start has d = 20, k = 4")
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	x := planted(1, 150, 20, 6, 1)
	m, err := ppca.Fit(ctx, punch(1, x, 0.5), 4, &ppca.Options{Progress: func(ppca.Progress) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, m)
	for _, method := range methods {
		_, err := ppca.Fit(ctx, x, 4, &ppca.Options{Method: method})
		assert.ErrorIs(t, err, context.Canceled)
	}
}

// Holes that depend on another column bias the observed mean, so the fit has to
// estimate the mean too.
func TestMissingAtRandom(t *testing.T) {
	const n = 2000
	random := seeded(1)
	z := normals(random, n, 1)
	truth := mapCells(normals(random, n, 3), func(i, _ int, e float64) float64 { return z.At(i, 0) + 0.1*e })
	x := mapCells(truth, func(i, j int, v float64) float64 {
		if j == 1 && truth.At(i, 0) > 0 {
			return nan
		}
		return v
	})
	m := fit(t, x, 1, ppca.Options{})
	var filled mat.Dense
	require.NoError(t, m.ImputeTo(&filled, nil, x))
	filled.Sub(&filled, truth)
	// The best possible is 0.1·√(1 + 1/2).
	assert.InDelta(t, 0.1225, mat.Norm(&filled, 2)/math.Sqrt(float64(m.Summary().Missing)), 0.01)
}

func TestAwkwardHoles(t *testing.T) {
	t.Run("a column seen once", func(t *testing.T) {
		x := mapCells(planted(1, 60, 8, 2, 1), func(i, j int, v float64) float64 {
			if j == 3 && i != 5 {
				return nan
			}
			return v
		})
		for _, scale := range []bool{false, true} {
			m := fit(t, x, 2, ppca.Options{Scale: scale})
			assert.InDelta(t, x.At(5, 3), m.Mean()[3], 1e-6)
			assert.InDelta(t, denseLogLikelihood(t, m, x), m.Summary().LogLikelihood, 1e-8)
		}
	})
	t.Run("99% missing", func(t *testing.T) {
		whole := planted(1, 6000, 300, 1, 1)
		x := punch(2, whole, 0.99)
		m := fit(t, x, 1, ppca.Options{})
		assert.InDelta(t, 1, m.NoiseVariances()[0], 0.1)
		assert.Greater(t, m.Summary().LogLikelihood, floats.Sum(logProbs(t, fit(t, whole, 1, ppca.Options{}), x)))
		assert.InDelta(t, floats.Sum(logProbs(t, m, x)), m.Summary().LogLikelihood, 1e-6)
	})
	t.Run("low noise and rows with fewer than k cells", func(t *testing.T) {
		// The same noise, shrunk, has the same estimate, shrunk.
		estimate := func(sd float64) float64 {
			return fit(t, punch(1, planted(1, 400, 10, 3, sd), 0.4), 3, ppca.Options{}).NoiseVariances()[0] / (sd * sd)
		}
		assert.InEpsilon(t, estimate(1e-4), estimate(1e-7), 1e-3)
	})
	t.Run("unbounded", func(t *testing.T) {
		for _, x := range []*mat.Dense{punch(1, planted(1, 60, 8, 2, 0), 0.2), punch(1, planted(1, 8, 8, 2, 1), 0.5)} {
			m, err := ppca.Fit(t.Context(), x, 3, &ppca.Options{Prior: ppca.PriorNone})
			assert.Nil(t, m)
			assert.ErrorIs(t, err, ppca.ErrDegenerate)
			assert.ErrorContains(t, err, "use a smaller k")
		}
	})
	t.Run("unbounded, and slow to show it", func(t *testing.T) {
		// Some of these masks leave a local maximum. The others head for σ² = 0.
		named := 0
		for seed := range uint64(6) {
			_, err := ppca.Fit(t.Context(), punch(seed, planted(1, 32, 32, 3, 0), 0.8), 3, &ppca.Options{Prior: ppca.PriorNone, MaxIter: 400})
			if err != nil {
				assert.ErrorIs(t, err, ppca.ErrDegenerate)
				named++
			}
		}
		assert.Positive(t, named)
	})
	t.Run("closed form", func(t *testing.T) {
		eachFit(t, methods[1:4], func(t *testing.T, opt ppca.Options) {
			_, err := ppca.Fit(t.Context(), punch(1, planted(1, 60, 8, 2, 1), 0.1), 2, &opt)
			assert.ErrorIs(t, err, ppca.ErrMissing)
		})
	})
}
