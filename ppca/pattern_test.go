package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// assertReaches checks that opt alone does as well on x as it does with a hint.
func assertReaches(t *testing.T, x *mat.Dense, k int, opt, hinted ppca.Options, message ...any) {
	t.Helper()
	n, d := x.Dims()
	for _, opt.Prior = range []ppca.Prior{ppca.PriorAuto, ppca.PriorNone} {
		hinted.Prior = opt.Prior
		want, got := fit(t, x, k, hinted), fit(t, x, k, opt)
		assert.Greater(t, objectiveOf(got), objectiveOf(want)-1e-6*float64(n*d-got.Summary().Missing), message...)
	}
}

// Holes that come in blocks give poor local maxima. The fit of the table before
// its cells were hidden is a start near the best one.
func TestPatternedHolesReachTheMaximum(t *testing.T) {
	const n, d, k = 4000, 60, 5
	full := planted(1, n, d, k, 0.1)
	hint := fit(t, full, k, ppca.Options{})
	for name, hidden := range map[string]func(i, j int) bool{
		"a few complete rows": func(i, j int) bool { return i < n*85/100 && j < d*7/10 },
		"three forms":         func(i, j int) bool { return j*3/d == i%3 },
		"two studies":         func(i, j int) bool { return j > k+2 && (i < n/2) != (j < d/2) },
	} {
		x := mapCells(full, func(i, j int, v float64) float64 {
			if hidden(i, j) {
				return math.NaN()
			}
			return v
		})
		for _, noise := range []ppca.Noise{ppca.Isotropic, ppca.Diagonal} {
			assertReaches(t, x, k, ppca.Options{Noise: noise}, ppca.Options{Noise: noise, Start: hint}, "%s, %v", name, noise)
		}
	}
}

func TestHolesInRawUnitsReachTheMaximum(t *testing.T) {
	const n, d, k = 600, 30, 4
	for _, seed := range []uint64{22, 23} {
		units := normals(seeded(seed), 1, d)
		raw := mapCells(planted(seed, n, d, k, 0.5), func(_, j int, v float64) float64 { return v * math.Exp(2*units.At(0, j)) })
		assertReaches(t, punch(seed, raw, 0.2), k, ppca.Options{}, ppca.Options{Starts: 8}, "seed %d", seed)
	}
}

// A row that lacks a feature is scored as by the model without it, however large
// that feature's units are.
func TestHoleInADominantFeature(t *testing.T) {
	const d, k = 600, 4
	w, x := normals(seeded(1), d, k), punch(2, normals(seeded(3), 5, d), 0.3)
	for l := range k {
		w.Set(0, l, 1e7*w.At(0, l))
	}
	for i := range 5 {
		x.Set(i, 0, math.NaN())
	}
	whole, err := ppca.New(make([]float64, d), w, 1)
	require.NoError(t, err)
	rest, err := ppca.New(make([]float64, d-1), w.Slice(1, d, 0, k), 1)
	require.NoError(t, err)
	others := x.Slice(0, 5, 1, d)
	assert.InDeltaSlice(t, logProbs(t, rest, others), logProbs(t, whole, x), 1e-6)
	requireNear(t, result(t, rest.LatentTo, others), result(t, whole.LatentTo, x), 1e-6)
}
