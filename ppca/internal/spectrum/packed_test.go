package spectrum

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/data"
)

// packedPlan is Lanczos on a copy in the given precision, with no budget.
func packedPlan(tb *table, in precision, width int) plan {
	return plan{route: Krylov, precision: in, width: width, budget: 5000, step: 1, costs: tb.costs()}
}

func TestAPackedCopyIsAccurateOrDeclines(t *testing.T) {
	needIntegerDots(t)
	kinds, accepted := slices.Sorted(maps.Keys(awkwardCells)), 0
	var worstNoise, worstLoadings float64
	for _, seed := range seeds()[:len(seeds())/2] {
		rng := seeded(seed)
		n, d, k := 200+rng.IntN(200), 130+rng.IntN(60), 1+rng.IntN(10)
		if seed%2 == 1 {
			n, d = d, n
		}
		x, kind := planted(rng, n, d, awkwardSpectrum(rng, 129, k), 0), "plain"
		if rng.IntN(2) == 0 {
			kind = kinds[rng.IntN(len(kinds))]
		}
		x.Apply(func(i, j int, v float64) float64 { return awkwardCells[kind](rng, i, j, v) }, x)
		var weights []float64
		if rng.IntN(3) == 0 {
			weights = series(n, func(float64) float64 { return rng.ExpFloat64() })
		}
		s := settings(k, Krylov)
		s.Scale, s.Workers = rng.IntN(4) == 0, 1+rng.IntN(5)
		r, err := following(t, x, weights, s, func(tb *table) plan {
			p := packedPlan(tb, []precision{packed12, packed16}[rng.IntN(2)], 4<<rng.IntN(2))
			if _, err := tb.follow(t.Context(), p, k, s); err == nil {
				accepted++
			} else if tb.nearly.Rows > 0 { // which must serve as a start
				p.precision, p.width, p.start = inFloat64, tb.nearly.Rows, tb.nearly
			}
			return p
		})
		if err != nil {
			require.True(t, errors.Is(err, errCoarse) || errors.Is(err, errFaint), "seed %d: %v", seed, err)
			continue
		}
		noise, loadings := errorsOf(t, r, x, weights, s)
		require.Less(t, noise, 1e-8, "seed %d", seed)
		s.K, s.Route = k+1, Gram
		if values := leading(t, data.Wrap(x, weights, 0), s).Values; values[k] <= 0.99*values[k-1] {
			require.Less(t, loadings, 1e-6, "seed %d", seed)
			worstLoadings = max(worstLoadings, loadings)
		}
		worstNoise = max(worstNoise, noise)
	}
	t.Logf("accepted %d, with errors up to %.1e and %.1e", accepted, worstNoise, worstLoadings)
	require.GreaterOrEqual(t, accepted, len(seeds())/6)
}

// Rounding must not pass for noise, nor hide it.
func TestAPackedCopyLeavesFaintNoiseAndRankAlone(t *testing.T) {
	needIntegerDots(t)
	skipIfShort(t)
	for _, noise := range []float64{0, 1e-9, 1e-5, 1e-3} {
		src, s := data.Wrap(planted(seeded(1), 600, 300, harmonic(4), noise), nil, 0), settings(12, Krylov)
		got, err := withTable(src, s, func(tb *table) (*Result, error) {
			p := packedPlan(tb, packed12, 4)
			p.noiseBudget = 1
			_, err := tb.follow(t.Context(), p, s.K, s)
			require.Error(t, err)
			e, err := tb.resolve(t.Context(), s)
			require.NoError(t, err)
			return tb.result(t.Context(), e, s, tb.arithmeticFloor())
		})
		require.NoError(t, err)
		want := leading(t, src, settings(s.K, SVD))
		require.Equal(t, want.Rank, got.Rank)
		require.InDelta(t, want.Residual, got.Residual, max(1e-8, 1e-15/(noise+1e-12))*want.Residual)
	}
}

func TestAPackedCopyFindsAxesInTheNoise(t *testing.T) {
	needIntegerDots(t)
	skipIfShort(t)
	for c, strength := range []float64{1, 30, 1, 30} {
		n, d := 900, 300
		if c >= 2 {
			n, d = d, n
		}
		x, s := gaussian(seeded(3), n, d), settings(12, Krylov)
		var signal mat.Dense
		signal.Scale(strength*math.Sqrt(float64(d)), planted(seeded(4), n, d, []float64{1, 0.5}, 0))
		x.Add(x, &signal)
		r, err := following(t, x, nil, s, func(tb *table) plan {
			require.Equal(t, strength == 1, tb.foreseesNoise(t.Context(), s.K, s, math.Inf(1)))
			if strength > 1 {
				p := packedPlan(tb, packed12, 4)
				p.noiseBudget = 1
				_, err := tb.follow(t.Context(), p, s.K, s)
				require.ErrorIs(t, err, errSlow)
				require.Len(t, tb.signal.values, 2)
			}
			require.InEpsilon(t, 1/(1+1.5*strength*strength), tb.noiseShare, 0.3)
			return tb.packedKrylov(tb.costs(), s.K, s).against(math.Inf(1))
		})
		require.NoError(t, err)
		noise, loadings := errorsOf(t, r, x, nil, s)
		require.Less(t, noise, 1e-8)
		require.Less(t, loadings, 1e-5) // the last axis is barely settled
	}
}
