package lingauss

import (
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/vec"
)

// secants extrapolate EM by limited-memory BFGS (Nocedal 1980), with the EM step
// as the preconditioned gradient (Jamshidian and Jennrich 1997). Each iteration
// still costs one E-step. Unlike SQUAREM or Anderson mixing, which seek any
// fixed point, it is not drawn to saddles.
type secants struct {
	pairs []secant // oldest first
}

type secant struct {
	move      []float64 // s
	gradient  []float64 // y, the fall in the gradient
	step      []float64 // the fall in the EM step: y, preconditioned
	curvature float64   // sᵀy
}

func (h *secants) reset() { h.pairs = h.pairs[:0] }

// add records the move between two points, over which the likelihood is concave.
func (h *secants) add(move []float64, from, to *point, curvature float64) {
	// Small models can afford the longer memory that hard ones need.
	memory := max(6, min(24, 1<<17/len(move)))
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
	p.move, p.curvature = append(p.move[:0], move...), curvature
	p.gradient = floats.SubTo(grown(p.gradient, len(move)), from.gradient, to.gradient)
	p.step = floats.SubTo(grown(p.step, len(move)), from.step, to.step)
}

// direction sets dst to the quasi-Newton step at p. work has the same length.
func (h *secants) direction(dst, work []float64, p *point) {
	copy(dst, p.step)
	copy(work, p.gradient)
	alpha := make([]float64, len(h.pairs))
	for i := len(h.pairs) - 1; i >= 0; i-- {
		s := &h.pairs[i]
		alpha[i] = vec.Dot(s.move, work) / s.curvature
		vec.Axpy(work, -alpha[i], s.gradient)
		vec.Axpy(dst, -alpha[i], s.step)
	}
	for i := range h.pairs {
		s := &h.pairs[i]
		vec.Axpy(dst, alpha[i]-vec.Dot(s.gradient, dst)/s.curvature, s.move)
	}
}
