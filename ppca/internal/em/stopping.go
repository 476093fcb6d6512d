package em

import "math"

// A stoppingRule says when the objective is within the tolerance of a maximum. A
// small step is no sign of that, so it goes by the gain that the exact gradient
// promises.
type stoppingRule struct {
	target float64 // the estimated shortfall at which to stop
	weight float64 // of the rows
	quiet  int     // steps in a row that gained, and promised, less than target
}

const (
	// The estimate cannot see a slow mode under a faster one, so the target is a
	// share of the tolerance: marginPerCell for each cell, within these bounds. Such
	// modes weigh more on small data, where steps are also cheap.
	narrowestMargin, widestMargin, marginPerCell = 1e-3, 1e-6, 1e-9

	// quietSteps is how many extrapolated steps a slow mode gets to show itself in.
	quietSteps = 3
)

func newStoppingRule(s Settings) stoppingRule {
	cells := float64(s.Columns.Rows*len(s.Columns.Seen) - s.Columns.Missing)
	return stoppingRule{weight: s.Columns.Weight, target: s.Tol * s.Columns.Cells() * min(narrowestMargin, max(widestMargin, marginPerCell*cells))}
}

// met takes the point after a step, the step's gain, and the ratio of the slope after it
// to the slope before. Only an exact point can meet the rule.
func (r *stoppingRule) met(p *Point, gain, rate float64, extrapolating bool) bool {
	slope := math.Abs(p.Slope)
	if r.quiet++; max(gain, slope) > r.target {
		r.quiet = 0
	}
	if p.Rounding > 0 {
		return false
	}
	if extrapolating {
		return r.quiet >= quietSteps
	}
	// The gains to come are a geometric series, once the last is small enough for its rate to hold.
	const settled = 100 // targets
	return slope < (1-rate)*r.target && gain < settled*r.target
}

// needsExact follows met. It reports whether the steps after p must be in float64, because
// the last two are near, or because the slope is near its own error.
func (r *stoppingRule) needsExact(p *Point, rate float64, extrapolating bool) bool {
	slope := math.Abs(p.Slope)
	return r.quiet >= quietSteps-2 || !extrapolating && slope*rate < r.target || slope < p.Rounding*p.Rounding/r.weight
}
