package search

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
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

// AtFloor returns the features whose noise is at its floor in some component.
func AtFloor(m lingauss.Mixture, floor []float64) (features []int) {
	const rounding = 1e-6 // relative, after a step on the log scale
	for j, least := range floor {
		if slices.ContainsFunc(m.Components, func(c lingauss.Component) bool { return c.Noise[j] <= least*(1+rounding) }) {
			features = append(features, j)
		}
	}
	return features
}

// LeastNoise returns the floor that keeps the likelihood bounded, or nil for one PPCA.
func (p *Problem) LeastNoise() []float64 {
	switch {
	case p.Groups == 1 && !p.Diagonal:
		return nil
	case p.Groups == 1:
		return floats.ScaleTo(make([]float64, p.features()), uniquenessFloor, p.Columns.Variance)
	}
	floor := make([]float64, p.features())
	for j, variance := range p.Columns.Variance {
		rounding := 0x1p-51 * p.Columns.Mean[j]
		floor[j] = max(mixtureFloor*variance+min(rounding*rounding, variance*uniquenessFloor), lingauss.SmallestNoise)
	}
	if p.Diagonal {
		return floor
	}
	return p.pool(floor)
}

// withSteps returns floor, raised for the features of p's rows, which are in
// memory, that take few values or one value often. A group that has only one such
// value would have an unbounded density. Yet a value recorded to a step h has at
// most the density 1/h, which is the peak of a Gaussian of variance h²/2π.
// Isotropic noise has the least of those floors.
func (p *Problem) withSteps(floor []float64) []float64 {
	const rows = 512 // distinct ones, since a repeated row says nothing of any feature's step
	distinct := p.Data.(data.Chunk).Distinct(rows)
	steps, column, scale, least := make([]float64, len(floor)), dense.New(distinct.N, 1), p.Scale(), math.Inf(1)
	for j, variance := range p.Columns.Variance {
		if variance == 0 {
			continue
		}
		distinct.CopyTo(column, 0, j)
		h := step(slices.DeleteFunc(column.Data, math.IsNaN), variance)
		if steps[j] = h * h / (2 * math.Pi); scale != nil {
			h /= scale[j]
		}
		if least = min(least, h*h/(2*math.Pi)); least == 0 && !p.Diagonal {
			return floor
		}
	}
	if !p.Diagonal {
		steps = lingauss.Isotropic(least, scale, len(floor))
	}
	return lingauss.Component{Noise: steps}.Raised(floor).Noise
}

// step returns the width that the commonest of some values stands for: how far
// from it half as many others are found. That is the spacing of ratings or of
// rounded values, and for a spike, such as zero rainfall, it is the scale of the
// rest. It is 0 if no value repeats. The feature has the given variance.
func step(values []float64, variance float64) float64 {
	slices.Sort(values)
	lo, hi := 0, 0 // the longest run
	for i, end := 0, 0; i < len(values); i = end {
		for end = i + 1; end < len(values) && values[end] == values[i]; end++ {
		}
		if end-i > hi-lo {
			lo, hi = i, end
		}
	}
	switch count := hi - lo; {
	case count < 2:
		return 0
	case count == len(values): // the others are rarer than one in these
		return math.Sqrt(variance * float64(count))
	default:
		mode := values[lo]
		others := slices.Delete(values, lo, hi)
		for i, v := range others {
			others[i] = math.Abs(v - mode)
		}
		slices.Sort(others)
		return others[(min(count, len(others))-1)/2]
	}
}

// settleFloor sets the floor for the last run of a mixture, and returns m raised
// to it. Diagonal noise has factor analysis's floor, on the variance within the
// groups. If some groups collapsed whatever the start, as on a lone outlier, the
// floor rises to a share of the least noise of the others.
func (p *Problem) settleFloor(m lingauss.Mixture, collapsed []int) (lingauss.Mixture, error) {
	const share = 0.1
	floor, none := slices.Clone(p.floor), p.LeastNoise()
	within, least := make([]float64, len(floor)), slices.Repeat([]float64{math.Inf(1)}, len(floor))
	for g, c := range m.Components {
		floats.AddScaled(within, m.Weights[g], c.Variances())
		if slices.Contains(collapsed, g) || flat(c, none) {
			continue
		}
		for j, noise := range c.Noise {
			least[j] = min(least[j], noise)
		}
	}
	if math.IsInf(least[0], 1) && (len(collapsed) < len(m.Weights) || p.Exact(m) != nil || slices.Equal(floor, none)) {
		return m, p.errExact()
	}
	for j := range floor {
		if p.Diagonal {
			floor[j] = max(floor[j], uniquenessFloor*min(within[j], p.Columns.Variance[j]))
		}
		if len(collapsed) > 0 && len(collapsed) < len(m.Weights) {
			floor[j] = max(floor[j], share*least[j])
		}
	}
	p.floor = floor
	return m.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Raised(floor) }), nil
}

// Exact returns an error if no group of m has any noise.
func (p *Problem) Exact(m lingauss.Mixture) error {
	none := p.LeastNoise()
	for g, c := range m.Components {
		if !flat(c, none) && m.Weights[g]*float64(p.Columns.Rows) > 0.5 {
			return nil
		}
	}
	return p.errExact()
}

func (p *Problem) errExact() error {
	return fmt.Errorf("%w: %d groups with k = %d fit the rows exactly, as when there are too few distinct rows; use fewer groups or a smaller k", fitted.ErrDegenerate, p.Groups, p.K)
}
