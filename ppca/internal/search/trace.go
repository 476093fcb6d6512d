package search

import (
	"slices"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/goppca/goppca/ppca/internal/em"
)

// fullTrace returns the steps of o, to its last.
func fullTrace(o em.Outcome) []em.Step {
	steps := slices.DeleteFunc(slices.Clone(o.Trace), func(s em.Step) bool { return s.Iteration >= o.Iterations })
	return append(steps, em.Step{Iteration: o.Iterations, Value: o.Value})
}

// joined returns later, after earlier if it starts at the value where that ends.
// The iterations of earlier end at 0, and are shifted to lead up to later's.
func joined(earlier, later []em.Step) []em.Step {
	const rounding = 1e-5 // relative, between two E-steps at one point if either is in float32
	last := len(earlier) - 1
	if last < 1 || !scalar.EqualWithinRel(earlier[last].Value, later[0].Value, rounding) {
		return later
	}
	steps := shifted(earlier[:last], later[0].Iteration)
	for i := range steps {
		steps[i].Value = min(steps[i].Value, later[0].Value)
	}
	return append(steps, later...)
}

// shifted returns steps with by added to their iterations.
func shifted(steps []em.Step, by int) []em.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Iteration += by
	}
	return steps
}

// continued returns o, counted on from the run before it, whose Trace is full.
func continued(before, o em.Outcome) em.Outcome {
	if before.Trace != nil {
		o.Iterations += before.Iterations
		o.Trace = slices.Concat(before.Trace, shifted(o.Trace[1:], before.Iterations))
	}
	return o
}
