package spectrum

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// awkwardSpectrum draws eigenvalues that decay at any rate into a bulk of noise,
// often with a cluster near the k-th.
func awkwardSpectrum(rng *rand.Rand, size, k int) []float64 {
	decay, top, rank := 0.1+2*rng.Float64(), math.Pow(10, 4*rng.Float64()), 1+rng.IntN(6*k)
	values := series(size, func(j float64) float64 {
		if int(j) > rank {
			return 1 + rng.Float64()
		}
		return 2 + top*math.Pow(j, -decay)
	})
	slices.Sort(values)
	slices.Reverse(values)
	spread := math.Pow(10, -1-12*rng.Float64())
	switch first := rng.IntN(k); rng.IntN(3) {
	case 0: // just beyond the least gap that must be resolved
		for j := range 1 + rng.IntN(40) {
			values[k+j] = 0.989 * values[k-1] * (1 - spread*rng.Float64())
		}
	case 1: // among the wanted values
		for j := range 1 + rng.IntN(20) {
			values[first+j] = values[first] * (1 - spread*rng.Float64())
		}
	}
	slices.Sort(values)
	slices.Reverse(values)
	return values
}

// diagonalErrors returns the relative errors in the residual and in WWᵀ of an
// estimate for the diagonal matrix of values.
func diagonalErrors(e *estimate, values []float64) (residual, loadings float64) {
	k := len(e.values)
	exact := floats.Sum(values[k:])
	noise := exact / float64(len(values)-k)
	var wrong, norm float64
	for i := range k {
		row := make([]float64, len(values))
		for j, value := range e.values {
			v := dense.Row(e.vectors, j)
			vec.Axpy(row, (value-noise)*v[i], v)
		}
		row[i] -= values[i] - noise
		wrong += vec.Dot(row, row) + vec.Dot(row[k:], row[k:])
		norm += (values[i] - noise) * (values[i] - noise)
	}
	return math.Abs(e.residual/exact - 1), math.Sqrt(wrong / norm)
}

func onDiagonal(t *testing.T, values []float64, k int, p plan) (*estimate, error) {
	tb := &table{d: len(values), size: len(values), be: backend.Default()}
	return tb.lanczos(t.Context(), k, Settings{}, p, func(dst, v blas64.General) (float64, error) {
		dense.Copy(dst, v)
		vec.MulRows(dst, dst, values)
		return floats.Sum(values), nil
	})
}

func TestLanczosStopsOnlyWhenAccurate(t *testing.T) {
	var worstResidual, worstLoadings float64
	steps := 0
	for _, seed := range seeds() {
		rng := seeded(seed)
		k := 1 + rng.IntN(25)
		values := awkwardSpectrum(rng, 600, k)
		p := plan{width: 4 << rng.IntN(3), basis: rng.IntN(200), budget: math.Inf(1), step: 1, costs: costsOf(backend.Default(), 1)}
		e, err := onDiagonal(t, values, k, p)
		require.NoError(t, err)
		residual, loadings := diagonalErrors(e, values)
		require.Less(t, residual, 1e-8, "seed %d", seed)
		worstResidual, steps = max(worstResidual, residual), steps+e.passes
		if values[k] <= 0.99*values[k-1] {
			require.Less(t, loadings, 1e-6, "seed %d", seed)
			worstLoadings = max(worstLoadings, loadings)
		}
	}
	t.Logf("worst errors %.1e and %.1e, in %d steps", worstResidual, worstLoadings, steps)
}

func TestLanczosGivesUpOnAFlatSpectrum(t *testing.T) {
	values := series(2000, func(j float64) float64 { return 2 - j/2000 })
	_, err := onDiagonal(t, values, 10, plan{width: 8, budget: 100, step: 1, costs: costsOf(backend.Default(), 1)})
	require.ErrorIs(t, err, errSlow)
}
