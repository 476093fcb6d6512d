package search

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// logOverFloor returns the mean over the features of log(noise / floor).
func logOverFloor(c lingauss.Component, floor []float64) (sum float64) {
	for j, noise := range c.Noise {
		sum += math.Log(noise / floor[j])
	}
	return sum / float64(len(floor))
}

// flat reports whether c has, in effect, no noise above the floor.
func flat(c lingauss.Component, floor []float64) bool { return logOverFloor(c, floor) < 1 }

// collapsed returns the groups of m that are dead, or tight only by accident.
//
// Any k+1 rows lie in a plane exactly. Among n rows, some m lie within ε of
// one, in units of the usual noise, about nᵐ·ε^((m−k−1)(d−k)) times. A small
// group that is no tighter than that is chance. So is a small one with no noise
// at all, which repeated or rounded values give.
func (p *Problem) collapsed(m lingauss.Mixture) (groups []int) {
	const perParameter = 5 // rows for each of a feature's parameters, under which a group is a handful
	n, logNoise := float64(p.rows()), make([]float64, len(m.Weights))
	for g, c := range m.Components {
		logNoise[g] = logOverFloor(c, p.floor)
	}
	usual := floats.Dot(logNoise, m.Weights)
	for g, c := range m.Components {
		size, plane, tightness := m.Weights[g]*n, float64(c.W.Rows+1), (usual-logNoise[g])/2
		handful, minor := size < perParameter*(plane+1), size < n/float64(2*p.Groups)
		switch {
		case size < plane+0.5,
			handful && minor && tightness > 1 && (size-plane)*float64(p.features()-c.W.Rows)*tightness < size*math.Log(n),
			handful && minor && p.hasConstant(c),
			(handful || minor) && flat(c, p.floor):
			groups = append(groups, g)
		}
	}
	return groups
}

// hasConstant reports whether some feature is constant within the group.
func (p *Problem) hasConstant(c lingauss.Component) bool {
	variances := c.Variances()
	return floats.Min(floats.DivTo(variances, variances, p.floor)) < 2
}
