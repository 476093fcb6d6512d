package em

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// lbfgs extrapolates EM by limited-memory BFGS (Nocedal 1980), with the EM step
// as the preconditioned gradient (Jamshidian and Jennrich 1997). Each iteration
// still costs one E-step. Unlike SQUAREM or Anderson mixing, which seek any
// fixed point, it is not drawn to saddles.
type lbfgs struct {
	pairs   []secant // oldest first
	memory  int      // the most pairs
	workers int
	work    []float64

	newton *lingauss.Curvature // if not nil, it preconditions the EM step further
}

// newLBFGS gives a model as long a memory as stays in the cache, which hard ones
// need. One too large for that gets as many pairs as keep the sweeps over them
// to half an E-step.
func newLBFGS(s Settings, m lingauss.Mixture) lbfgs {
	const (
		shortest, usual, longest = 3, 6, 24 // pairs
		cache                    = 1 << 17  // numbers in an L2 cache
		sweeps                   = 7        // of a vector, for each pair
	)
	d, k := m.Dims()
	reads := len(m.Weights) * s.Columns.Rows * d // an E-step's time, in numbers read from memory
	if s.Columns.Missing > 0 {
		reads *= 1 + k/2
	}
	return lbfgs{memory: max(shortest, min(longest, cache/m.Size()), min(usual, reads/(2*sweeps*m.Size()))), workers: s.Workers}
}

type secant struct {
	move      []float64 // s
	gradient  []float64 // y, the fall in the gradient
	step      []float64 // the fall in the EM step: y, preconditioned
	curvature float64   // sᵀy
	reach     float64   // how many times too short the EM step was along s
}

func (h *lbfgs) reset() { h.pairs = h.pairs[:0] }

// add records the move between two points, over which the likelihood is concave.
func (h *lbfgs) add(move []float64, from, to *Point, curvature float64) {
	if len(h.pairs) == h.memory {
		oldest := h.pairs[0]
		copy(h.pairs, h.pairs[1:])
		h.pairs[h.memory-1] = oldest
	} else if len(h.pairs) < cap(h.pairs) {
		h.pairs = h.pairs[:len(h.pairs)+1]
	} else {
		h.pairs = append(h.pairs, secant{})
	}
	p := &h.pairs[len(h.pairs)-1]
	if len(p.move) != len(move) {
		*p = secant{move: make([]float64, len(move)), gradient: make([]float64, len(move)), step: make([]float64, len(move))}
	}
	p.curvature = curvature
	h.sweep(len(move), func(lo, hi int) float64 {
		copy(p.move[lo:hi], move[lo:hi])
		floats.SubTo(p.gradient[lo:hi], from.Gradient[lo:hi], to.Gradient[lo:hi])
		floats.SubTo(p.step[lo:hi], from.Step[lo:hi], to.Step[lo:hi])
		return 0
	})
	h.measureReach(p)
}

func (h *lbfgs) measureReach(p *secant) {
	step := p.step
	if h.newton != nil {
		h.work = append(h.work[:0], step...)
		step = h.work
		h.newton.Lengthen(step)
	}
	p.reach = p.curvature / h.dot(p.gradient, step)
}

// precondition sets h.newton, and keeps the pairs.
func (h *lbfgs) precondition(newton *lingauss.Curvature) {
	h.newton = newton
	for i := range h.pairs {
		h.measureReach(&h.pairs[i])
	}
}

// stride returns the factor by which to lengthen the EM step in the directions
// that no pair covers: the mean of what the pairs needed.
func (h *lbfgs) stride() float64 {
	const longest = 10 // EM steps, beyond which one slow mode would speak for all
	sum := 0.0
	for _, p := range h.pairs {
		sum += max(1, min(p.reach, longest))
	}
	return sum / float64(len(h.pairs))
}

// direction sets dst to the quasi-Newton step at p.
func (h *lbfgs) direction(dst []float64, p *Point) {
	work := slices.Grow(h.work[:0], len(dst))[:len(dst)]
	h.work = work
	h.sweep(len(dst), func(lo, hi int) float64 {
		copy(dst[lo:hi], p.Step[lo:hi])
		copy(work[lo:hi], p.Gradient[lo:hi])
		return 0
	})
	axpy := func(y []float64, alpha float64, x []float64) {
		h.sweep(len(y), func(lo, hi int) float64 { vec.Axpy(y[lo:hi], alpha, x[lo:hi]); return 0 })
	}
	alpha := make([]float64, len(h.pairs))
	for i := len(h.pairs) - 1; i >= 0; i-- {
		s := &h.pairs[i]
		alpha[i] = h.dot(s.move, work) / s.curvature
		axpy(work, -alpha[i], s.gradient)
		axpy(dst, -alpha[i], s.step)
	}
	if h.newton != nil {
		h.newton.Lengthen(dst)
	}
	h.sweep(len(dst), func(lo, hi int) float64 { vec.Scale(dst[lo:hi], h.stride()); return 0 })
	for i := range h.pairs {
		s := &h.pairs[i]
		axpy(dst, alpha[i]-h.dot(s.gradient, dst)/s.curvature, s.move)
	}
}

func (h *lbfgs) dot(a, b []float64) float64 {
	return h.sweep(len(a), func(lo, hi int) float64 { return vec.Dot(a[lo:hi], b[lo:hi]) })
}

// sweep returns the sum of f over the workers' parts of a vector of length n.
func (h *lbfgs) sweep(n int, f func(lo, hi int) float64) float64 {
	workers := lingauss.Share(h.workers, n*lingauss.ScalarCost)
	if workers == 1 {
		return f(0, n)
	}
	sums := make([]float64, workers)
	parallel.Do(workers, func(w int) { sums[w] = f(parallel.Span(n, workers, w)) })
	return floats.Sum(sums)
}
