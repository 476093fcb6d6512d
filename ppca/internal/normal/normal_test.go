package normal

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestTopLayerEndsAtTheMode(t *testing.T) {
	z := widths()
	top := z[layers-1]
	assert.InEpsilon(t, z[0]*density(tailStart), top*(1-density(top)), 1e-9)
}

func TestFillIsNormalAndUncorrelated(t *testing.T) {
	const n, bins, perUnit = 1 << 22, 80, 8
	s, x := New(0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9), make([]float64, n)
	s.Fill(x)
	var counts [bins]float64
	for _, v := range x {
		counts[min(max(int(math.Floor(v*perUnit))+bins/2, 0), bins-1)]++
	}
	for i, count := range counts {
		lo := float64(i-bins/2) / perUnit
		want := n * (distuv.UnitNormal.CDF(lo+1.0/perUnit) - distuv.UnitNormal.CDF(lo))
		assert.InDelta(t, want, count, 4*math.Sqrt(want)+3, "from %g", lo)
	}
	assert.InDelta(t, 1, stat.Variance(x, nil), 4*math.Sqrt(2.0/n))
	assert.InDelta(t, 0, stat.Correlation(x[1:], x[:n-1], nil), 4/math.Sqrt(n))
}

func TestTailHasTheConditionalMean(t *testing.T) {
	const n = 100000
	s, sum := New(0x94d049bb133111eb, 0xbf58476d1ce4e5b9), 0.0
	for range n {
		sum += s.tail()
	}
	assert.InDelta(t, distuv.UnitNormal.Prob(tailStart)/distuv.UnitNormal.Survival(tailStart), sum/n, 1/math.Sqrt(n))
}
