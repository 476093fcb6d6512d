package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/ppca"
)

// Holes that come in blocks give poor local maxima. The fit of the table before
// its cells were hidden is a start near the best one.
func TestPatternedHolesReachTheMaximum(t *testing.T) {
	const n, d, k = 1000, 60, 5
	for name, hidden := range map[string]func(i, j int) bool{
		"a few complete rows": func(i, j int) bool { return i < n*85/100 && j < d*7/10 },
		"three forms":         func(i, j int) bool { return j*3/d == i%3 },
		"two studies":         func(i, j int) bool { return j > k+2 && (i < n/2) != (j < d/2) },
	} {
		for seed := range uint64(3) {
			full := planted(seed, n, d, k, 0.1)
			x := mapCells(full, func(i, j int, v float64) float64 {
				if hidden(i, j) {
					return math.NaN()
				}
				return v
			})
			want := fit(t, x, k, ppca.Options{Start: fit(t, full, k, ppca.Options{})}).Summary()
			got := fit(t, x, k, ppca.Options{}).Summary()
			assert.True(t, got.Converged, "%s, seed %d", name, seed)
			assert.Greater(t, got.LogLikelihood, want.LogLikelihood-1e-6*float64(n*d-got.Missing), "%s, seed %d", name, seed)
		}
	}
}
