package anomaly

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestF(t *testing.T) {
	for _, d1 := range []float64{1, 2, 7, 300} {
		for _, d2 := range []float64{1, 4.5, 60, 5000} {
			for _, x := range []float64{0.01, 0.8, 1, 1.3, 4} {
				assert.InDelta(t, distuv.F{D1: d1, D2: d2}.Survival(x), F(x, d1, d2), 1e-10, "%g %g %g", x, d1, d2)
			}
			// With two degrees of freedom the tail has a closed form.
			assert.InEpsilon(t, -d2/2*math.Log1p(2e200/d2), LogF(1e200, 2, d2), 1e-10)
		}
	}
	assert.InEpsilon(t, ChiSquare(101000, 1e5), F(1.01, 1e5, mostDegrees), 0.03)
	assert.Equal(t, 1.0, F(math.NaN(), 0, 3))
}

func TestScoresInterpolateTheLaw(t *testing.T) {
	for _, degrees := range []float64{1, 2, 11.4, 900, mostDegrees} {
		s := newScorer(degrees, 5000)
		for _, cells := range []int{1, 2, 9, 100, 4096, 4097} {
			for x := 1e-5; x < 1e8; x *= 1.0317 {
				want := -LogF(x, float64(cells), degrees) // whose own rounding grows with the degrees
				require.InDelta(t, want, s.score(x, cells), (1e-9+2e-14*degrees)*max(want, 1), "F(%d, %g) at %g", cells, degrees, x)
			}
		}
	}
}

func TestRefinedCurveIsTheSame(t *testing.T) {
	c := NewCurve(student(rand.New(rand.NewPCG(3, 3)), 500), 60, false)
	fine := c.refined(0.01)
	require.NoError(t, fine.restore(60))
	for distance := 1.0; distance < 1e4; distance *= 1.1 {
		assert.InEpsilon(t, c.PValue(distance, 20), fine.PValue(distance, 20), 0.02)
	}
	assert.InEpsilon(t, c.Threshold(0.01, 20), fine.Threshold(0.01, 20), 1e-12)
}

// student draws the distances of t rows that have from 1 to 60 cells.
func student(random *rand.Rand, n int) []Distance {
	sample := make([]Distance, n)
	for i := range sample {
		cells := float64(1 + random.IntN(60))
		sample[i] = Distance{3 * cells * distuv.F{D1: cells, D2: 10, Src: random}.Rand(), 1, int(cells)}
	}
	return sample
}

func TestCurveRecoversAKnownLaw(t *testing.T) {
	c := NewCurve(student(rand.New(rand.NewPCG(1, 1)), 4000), 60, false)
	require.NoError(t, c.restore(60))
	assert.InEpsilon(t, 3, c.Inflation, 0.05)
	assert.InDelta(t, 10, c.Degrees, 2.5)
	assert.Less(t, len(c.Scores), 130)
	assert.InEpsilon(t, 1.0/4001, c.Resolution(), 1e-12)
	for _, cells := range []int{2, 50} {
		for _, alpha := range []float64{0.5, 0.05, 0.01} {
			threshold := c.Threshold(alpha, cells)
			assert.InEpsilon(t, alpha, c.PValue(threshold, cells), 1e-9)
			assert.InEpsilon(t, alpha, distuv.F{D1: float64(cells), D2: 10}.Survival(threshold/float64(3*cells)), 0.3)
		}
	}
}

func TestExtrapolationKeepsItsRate(t *testing.T) {
	const samples, alpha = 150, 0.002
	random, rate := rand.New(rand.NewPCG(2, 2)), 0.0
	for range samples {
		c := NewCurve(student(random, 40), 60, false)
		rate += distuv.F{D1: 30, D2: 10}.Survival(c.Threshold(alpha, 30)/90) / samples
	}
	assert.True(t, alpha/4 < rate && rate < 1.5*alpha, "the rate is %g", rate)
}

func TestTiesAndWeights(t *testing.T) {
	c := NewCurve([]Distance{{0, 1, 2}, {1, 1, 2}, {5, 1, 2}, {5, 1, 2}}, 2, false)
	require.NoError(t, c.restore(60))
	assert.Equal(t, []float64{1, 0.6, 0.4}, c.PValues)
	assert.Equal(t, 1.0, c.PValue(0, 0))

	// The new row counts as Σw²/Σw = 2.5.
	c = NewCurve([]Distance{{1, 3, 2}, {5, 1, 2}}, 2, false)
	assert.InDeltaSlice(t, []float64{1, 4 / 6.5, 1 / 6.5}, c.PValues, 1e-15)
}
