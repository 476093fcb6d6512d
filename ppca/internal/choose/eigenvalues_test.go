package choose

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// The formula must give the percentiles that Horn's method finds by simulation.
func TestParallelThresholdsAgreeWithSimulation(t *testing.T) {
	const draws = 300
	random := rand.New(rand.NewPCG(1, 1))
	for _, shape := range [][2]int{{100, 2}, {150, 6}, {200, 20}, {30, 40}} {
		n, d := shape[0], shape[1]
		ratios := make([][]float64, min(d/2, 4))
		for range draws {
			x := mat.NewDense(n, d, nil)
			x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
			var correlations mat.SymDense
			var eigen mat.EigenSym
			stat.CorrelationMatrix(&correlations, x, nil)
			require.True(t, eigen.Factorize(&correlations, false))
			values := eigen.Values(nil)
			slices.Reverse(values)
			for j, ratio := range (Spectrum{N: float64(n), D: d, Values: values}).parallelRatios(false)[:len(ratios)] {
				ratios[j] = append(ratios[j], ratio)
			}
		}
		for j, sample := range ratios {
			slices.Sort(sample)
			assert.InDelta(t, 1, sample[draws*95/100], 0.04, "eigenvalue %d of %d×%d", j+1, n, d)
		}
	}
}

func TestGapsByHand(t *testing.T) {
	// After the first two, the eigenvalues fall as 10 − (j−1)^⅔, so the bound at k = 2 is 2.
	values := []float64{30, 0}
	for j := 3.0; j <= 12; j++ {
		values = append(values, 10-math.Pow(j-1, 2.0/3))
	}
	values[1] = values[2] + 3
	ratios := Spectrum{N: 100, D: 12, Values: values}.gapRatios()
	assert.InDelta(t, 1.5, ratios[1], 1e-12)
	assert.Equal(t, 2, gapCount(ratios))
}
