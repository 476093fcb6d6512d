package lingauss

import (
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// secants extrapolate EM by limited-memory BFGS (Nocedal 1980), with the EM step
// as the preconditioned gradient (Jamshidian and Jennrich 1997). Each iteration
// still costs one E-step. Unlike SQUAREM or Anderson mixing, which seek any
// fixed point, it is not drawn to saddles.
type secants struct {
	pairs   []secant // oldest first
	workers int
}

type secant struct {
	move      []float64 // s
	gradient  []float64 // y, the fall in the gradient
	step      []float64 // the fall in the EM step: y, preconditioned
	curvature float64   // sᵀy
	reach     float64   // how many times too short the EM step was along s
}

func (h *secants) reset() { h.pairs = h.pairs[:0] }

// add records the move between two points, over which the likelihood is concave.
func (h *secants) add(move []float64, from, to *point, curvature float64) {
	// Small models can afford the longer memory that hard ones need.
	memory := max(6, min(24, 1<<17/len(move)))
	if len(move) > 1<<19 {
		memory = 3 // the sweeps would rival the E-step
	}
	if len(h.pairs) == memory {
		oldest := h.pairs[0]
		copy(h.pairs, h.pairs[1:])
		h.pairs[memory-1] = oldest
	} else if len(h.pairs) < cap(h.pairs) {
		h.pairs = h.pairs[:len(h.pairs)+1]
	} else {
		h.pairs = append(h.pairs, secant{})
	}
	p := &h.pairs[len(h.pairs)-1]
	p.move, p.gradient, p.step = grown(p.move, len(move)), grown(p.gradient, len(move)), grown(p.step, len(move))
	p.curvature = curvature
	p.reach = curvature / h.sweep(len(move), func(lo, hi int) float64 {
		copy(p.move[lo:hi], move[lo:hi])
		floats.SubTo(p.gradient[lo:hi], from.gradient[lo:hi], to.gradient[lo:hi])
		floats.SubTo(p.step[lo:hi], from.step[lo:hi], to.step[lo:hi])
		return vec.Dot(p.gradient[lo:hi], p.step[lo:hi])
	})
}

// stride returns the factor by which to lengthen the EM step in the directions
// that no pair covers: the mean of what the pairs needed.
func (h *secants) stride() float64 {
	const longest = 10
	sum := 0.0
	for _, p := range h.pairs {
		sum += max(1, min(p.reach, longest))
	}
	return sum / float64(len(h.pairs))
}

// direction sets dst to the quasi-Newton step at p. work has the same length.
func (h *secants) direction(dst, work []float64, p *point) {
	copy(dst, p.step)
	copy(work, p.gradient)
	dot := func(a, b []float64) float64 {
		return h.sweep(len(a), func(lo, hi int) float64 { return vec.Dot(a[lo:hi], b[lo:hi]) })
	}
	axpy := func(y []float64, alpha float64, x []float64) {
		h.sweep(len(y), func(lo, hi int) float64 { vec.Axpy(y[lo:hi], alpha, x[lo:hi]); return 0 })
	}
	alpha := make([]float64, len(h.pairs))
	for i := len(h.pairs) - 1; i >= 0; i-- {
		s := &h.pairs[i]
		alpha[i] = dot(s.move, work) / s.curvature
		axpy(work, -alpha[i], s.gradient)
		axpy(dst, -alpha[i], s.step)
	}
	vec.Scale(dst, h.stride())
	for i := range h.pairs {
		s := &h.pairs[i]
		axpy(dst, alpha[i]-dot(s.gradient, dst)/s.curvature, s.move)
	}
}

// sweep returns the sum of f over the workers' parts of a vector of length n.
func (h *secants) sweep(n int, f func(lo, hi int) float64) float64 {
	workers := Share(h.workers, n*scalarCost)
	if workers == 1 {
		return f(0, n)
	}
	sums := make([]float64, workers)
	parallel.Do(workers, func(w int) { sums[w] = f(parallel.Span(n, workers, w)) })
	return floats.Sum(sums)
}
