package ppca

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

const (
	// uniquenessFloor is the least share of a feature's variance that is noise
	// in factor analysis.
	uniquenessFloor = 1e-6

	// mixtureFloor is the least share of the variance that is noise in a group.
	// Groups can lie any distance apart, so it only keeps the arithmetic sound,
	// and collapsed tells a tight cluster from an accident.
	mixtureFloor = 1e-18
)

// AtFloor returns the features whose noise variance the fit held at its floor,
// in any group. In factor analysis these are the Heywood cases: the factors
// explain them wholly. In a mixture of PPCA it is all the features or none.
func (m *Model) AtFloor() []int { return atFloor(m.params, m.floor) }

func atFloor(m lingauss.Mixture, floor []float64) (features []int) {
	for j, least := range floor {
		if slices.ContainsFunc(m.Components, func(c lingauss.Component) bool { return c.Noise[j] <= least*(1+1e-6) }) {
			features = append(features, j)
		}
	}
	return features
}

// floor returns the least noise variance of each feature, or nil for one PPCA.
func (f *fitter) floor() []float64 {
	switch {
	case f.Groups == 1 && f.Noise == Isotropic:
		return nil
	case f.Groups == 1:
		return floats.ScaleTo(make([]float64, f.d), uniquenessFloor, f.columns.Variance)
	}
	floor := make([]float64, f.d)
	for j, variance := range f.columns.Variance {
		rounding := 0x1p-51 * f.columns.Mean[j]
		floor[j] = max(mixtureFloor*variance+min(rounding*rounding, variance*uniquenessFloor), smallestNoise)
	}
	if f.Noise == Diagonal {
		return floor
	}
	return pooledNoise(pooled(floor, f.scale()), f.scale(), f.d)
}

// fromFloored is fromOutcome for a fit under a floor.
func (f *fitter) fromFloored(ctx context.Context, o lingauss.Outcome, floor []float64) (*Model, error) {
	m, err := f.fromOutcome(ctx, o)
	if err == nil {
		m.floor = floor
	}
	return m, err
}

// variancesOf returns the variance of each feature under c.
func variancesOf(c lingauss.Component) []float64 {
	variances := slices.Clone(c.Noise)
	for i := range c.W.Rows {
		for j, w := range dense.Row(c.W, i) {
			variances[j] += w * w
		}
	}
	return variances
}

func allRaised(m lingauss.Mixture, floor []float64) lingauss.Mixture {
	m.Components = slices.Clone(m.Components)
	for g, c := range m.Components {
		m.Components[g] = raised(c, floor)
	}
	return m
}

// height returns the mean over the features of log(noise / floor).
func height(c lingauss.Component, floor []float64) (sum float64) {
	for j, noise := range c.Noise {
		sum += math.Log(noise / floor[j])
	}
	return sum / float64(len(floor))
}

// flat reports whether c has, in effect, no noise at all.
func flat(c lingauss.Component, floor []float64) bool { return height(c, floor) < 1 }

// exact reports whether no group of m has any noise.
func (f *fitter) exact(m lingauss.Mixture) bool {
	floor := f.floor()
	for g, c := range m.Components {
		if !flat(c, floor) && m.Weights[g]*float64(f.columns.Rows) > 0.5 {
			return false
		}
	}
	return true
}

// collapsed returns the groups of m that are dead, or tight only by accident.
//
// Any k+1 rows lie in a plane exactly. Among n rows, some m lie within ε of
// one, in units of the usual noise, about nᵐ·ε^((m−k−1)(d−k)) times. A small
// group that is no tighter than that is chance. So is a small one with no noise
// at all, which repeated or rounded values give.
func (c *contest) collapsed(m lingauss.Mixture) (groups []int) {
	n, plane := float64(c.columns.Rows-c.columns.Empty), float64(c.k+1)
	heights := make([]float64, len(m.Weights))
	for g, group := range m.Components {
		heights[g] = height(group, c.floor)
	}
	usual := floats.Dot(heights, m.Weights)
	for g, group := range m.Components {
		size, tightness := m.Weights[g]*n, (usual-heights[g])/2
		handful, minor := size < 5*(plane+1), size < n/float64(2*c.Groups)
		switch {
		case size < plane+0.5,
			handful && minor && tightness > 1 && (size-plane)*float64(c.d-c.k)*tightness < size*math.Log(n),
			handful && minor && c.pinched(group),
			(handful || minor) && flat(group, c.floor):
			groups = append(groups, g)
		}
	}
	return groups
}

// pinched reports whether some feature is constant within the group.
func (c *contest) pinched(group lingauss.Component) bool {
	return floats.Min(floats.DivTo(make([]float64, c.d), variancesOf(group), c.floor)) < 2
}

// floored returns the floor for the last climb of a mixture, and m raised to it.
// Diagonal noise has factor analysis's floor, on the variance within the groups.
// If some groups collapsed whatever the start, as on a lone outlier, the floor
// rises to a tenth of the least noise of the others.
func (f *fitter) floored(m lingauss.Mixture, collapsed []int) (lingauss.Mixture, []float64, error) {
	floor := f.floor()
	within, least := make([]float64, f.d), slices.Repeat([]float64{math.Inf(1)}, f.d)
	for g, c := range m.Components {
		floats.AddScaled(within, m.Weights[g], variancesOf(c))
		if slices.Contains(collapsed, g) || flat(c, floor) {
			continue
		}
		for j, noise := range c.Noise {
			least[j] = min(least[j], noise)
		}
	}
	if math.IsInf(least[0], 1) {
		return m, nil, f.errExact()
	}
	for j := range floor {
		if f.Noise == Diagonal {
			floor[j] = max(floor[j], uniquenessFloor*min(within[j], f.columns.Variance[j]))
		}
		if len(collapsed) > 0 {
			floor[j] = max(floor[j], least[j]/10)
		}
	}
	return allRaised(m, floor), floor, nil
}
