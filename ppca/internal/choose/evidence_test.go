package choose

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"
)

// evidenceByTerms multiplies out Minka's formula one factor at a time.
func evidenceByTerms(values []float64, n float64, k int) float64 {
	d := len(values)
	fitted := floats.ScaleTo(make([]float64, d), n/(n-1), values)
	noise := floats.Sum(fitted[k:]) / float64(d-k)
	for j := k; j < d; j++ {
		fitted[j] = noise
	}
	p := 1 / math.Sqrt(float64(d-k))
	for i := range d {
		p *= math.Pow(fitted[i], -(n-1)/2)
	}
	for i := range k {
		half := float64(d-i) / 2
		p *= math.Gamma(half) / (2 * math.Pow(math.Pi, half)) * 2 * math.Sqrt(4*math.Pi/(n-1))
		for j := i + 1; j < d; j++ {
			p *= math.Sqrt(2 * math.Pi / (n * (1/fitted[j] - 1/fitted[i]) * (values[i] - values[j])))
		}
	}
	return math.Log(p)
}

func TestEvidence(t *testing.T) {
	for _, c := range []struct {
		n      float64
		values []float64
		rank   int
	}{{30, []float64{9, 4, 1.5, 1, 0.8, 0.3}, 6}, {5, []float64{7, 3, 2, 0.5, 0, 0, 0, 0}, 4}} {
		for k, got := range (Spectrum{N: c.n, D: len(c.values), Values: c.values[:c.rank]}).Evidence(c.rank - 1) {
			assert.InDelta(t, evidenceByTerms(c.values, c.n, k), got, 1e-10, "k = %d", k)
		}
	}
}
