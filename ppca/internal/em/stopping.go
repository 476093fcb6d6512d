package em

// A stoppingRule says when the objective is within the tolerance of a maximum. A
// small step is no sign of that, so it goes by the gain that the exact gradient
// promises.
type stoppingRule struct {
	target float64 // the estimated shortfall at which to stop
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
	return stoppingRule{target: s.Tol * s.Columns.Cells() * min(narrowestMargin, max(widestMargin, marginPerCell*cells))}
}

// met takes the gain of the last step, the slope after it, and the ratio of that
// to the slope before.
func (r *stoppingRule) met(gain, slope, rate float64, extrapolating bool) bool {
	if r.quiet++; max(gain, slope) > r.target {
		r.quiet = 0
	}
	if extrapolating {
		return r.quiet >= quietSteps
	}
	// The gains to come are a geometric series, once the last is small enough for its rate to hold.
	const settled = 100 // targets
	return slope < (1-rate)*r.target && gain < settled*r.target
}
