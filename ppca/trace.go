package ppca

import (
	"math"
	"slices"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Step is the best log-likelihood that a fit had after some iterations.
type Step struct {
	Iteration     int     `json:"iteration"` // 0 is the start
	LogLikelihood float64 `json:"log_likelihood"`
}

// Trace returns the course of the EM fit that made the model, or nil. It has
// iterations 0 to 32, then 16 for each doubling, and the last. Where starts were
// raced, it begins where the winner ended.
func (m *Model) Trace() []Step { return slices.Clone(m.trace) }

// traceOf returns the trace of o, for rows of the given unit weight.
func traceOf(o lingauss.Outcome, unit float64) (trace []Step) {
	for _, s := range o.Trace {
		if total := s.LogLikelihood * unit; s.Iteration < o.Iterations && !math.IsInf(total, 0) {
			trace = append(trace, Step{s.Iteration, total})
		}
	}
	return append(trace, Step{o.Iterations, o.LogLikelihood * unit})
}
