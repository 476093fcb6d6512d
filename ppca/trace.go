package ppca

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Step is the best log-likelihood that a fit had after some iterations.
type Step struct {
	Iteration     int     `json:"iteration"`
	LogLikelihood float64 `json:"log_likelihood"`
}

// Trace returns the course of the EM fit that made the model, or nil. It has
// iterations 0 to 32, then 16 for each doubling, and the last. Where starts were
// raced on all the rows, the winner's iterations come first, numbered below 0.
func (m *Model) Trace() []Step { return slices.Clone(m.trace) }

// courseOf returns the steps of o, to its last.
func courseOf(o lingauss.Outcome) (course []Step) {
	for _, s := range o.Trace {
		if s.Iteration < o.Iterations {
			course = append(course, Step(s))
		}
	}
	return append(course, Step{o.Iterations, o.LogLikelihood})
}

// joined returns later, after earlier if it starts at the likelihood where that
// ends. The iterations of earlier end at 0, and are moved to lead up to later's.
func joined(earlier, later []Step) []Step {
	last := len(earlier) - 1
	if last < 1 || len(later) == 0 || !scalar.EqualWithinRel(earlier[last].LogLikelihood, later[0].LogLikelihood, 1e-9) {
		return later
	}
	return append(moved(earlier[:last], later[0].Iteration), later...)
}

// moved returns a course with by added to its iterations.
func moved(course []Step, by int) []Step {
	course = slices.Clone(course)
	for i := range course {
		course[i].Iteration += by
	}
	return course
}

// trace returns the course of the fit up to o, in the caller's weights.
func (f *fitter) trace(o lingauss.Outcome) []Step {
	course := joined(f.raced, courseOf(o))
	for i := range course {
		course[i].LogLikelihood *= f.unit
	}
	return slices.DeleteFunc(course, func(s Step) bool { return math.IsInf(s.LogLikelihood, 0) })
}
