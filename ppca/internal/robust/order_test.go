package robust

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestMedianIsTheMiddleOfTheSorted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x, levels := make([]float64, 1+random.IntN(40)), 1+random.IntN(50)
		for i := range x {
			if x[i] = float64(random.IntN(levels) - 1); x[i] == 3 {
				x[i] = math.Inf(1)
			}
		}
		require.Equal(t, slices.Sorted(slices.Values(x))[len(x)/2], median(x))
	}
}

func TestScalesOfAGaussianBesideACluster(t *testing.T) {
	var x []float64
	for i := range 1000 {
		x = append(x, 5+2*distuv.UnitNormal.Quantile((float64(i)+0.5)/1000))
	}
	centre, sd := locate(slices.Clone(x))
	assert.InDeltaSlice(t, []float64{5, 2}, []float64{centre, sd}, 0.01)
	centre, sd = shorth(x)
	assert.InDeltaSlice(t, []float64{5, 2}, []float64{centre, sd}, 0.01)
	centre, _ = shorth(append(x, slices.Repeat([]float64{100}, 700)...))
	assert.InDelta(t, 5, centre, 0.01)
}

func TestPlausibleIsABinomialQuantile(t *testing.T) {
	for _, cells := range []int{10, 100, 5000} {
		for _, rate := range []float64{0, 0.001, 0.05, 0.2} {
			law, most := distuv.Binomial{N: float64(cells), P: rate}, plausible(cells, rate)
			assert.Less(t, law.Survival(float64(most)), 0.002, "%d cells at %g", cells, rate)
			assert.Greater(t, law.Survival(float64(most-2)), 0.001, "%d cells at %g", cells, rate)
		}
	}
}
