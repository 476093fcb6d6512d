package em

import (
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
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
	stretch   float64   // how many times too short the EM step was along s
	earlier   []float64 // sᵀy for the s of each earlier pair, latest first
}

func (h *lbfgs) reset() { h.pairs = h.pairs[:0] }

// add records the move between two points, over which the likelihood is concave. It keeps
// move, and returns other storage for it.
func (h *lbfgs) add(move []float64, from, to *Point, curvature float64) (spare []float64) {
	if len(h.pairs) == h.memory {
		oldest := h.pairs[0]
		copy(h.pairs, h.pairs[1:])
		h.pairs[h.memory-1] = oldest
	} else if len(h.pairs) < cap(h.pairs) {
		h.pairs = h.pairs[:len(h.pairs)+1]
	} else {
		h.pairs = append(h.pairs, secant{})
	}
	last := len(h.pairs) - 1
	p := &h.pairs[last]
	if len(p.move) != len(move) {
		vectors := []*[]float64{&p.move, &p.gradient, &p.step}
		parallel.Each(lingauss.Share(h.workers, len(vectors)*len(move)*parallel.MemoryCost/2), len(vectors), func(i int) {
			*vectors[i] = make([]float64, len(move))
		})
	}
	p.move, spare = move, p.move
	dots := h.sweep(len(move), last+1, func(lo, hi int, dots []float64) {
		y := floats.SubTo(p.gradient[lo:hi], from.Gradient[lo:hi], to.Gradient[lo:hi])
		dots[last] += vec.Dot(y, floats.SubTo(p.step[lo:hi], from.Step[lo:hi], to.Step[lo:hi]))
		for i := range last {
			dots[i] += vec.Dot(y, h.pairs[last-1-i].move[lo:hi])
		}
	})
	if p.curvature, p.stretch, p.earlier = curvature, curvature/dots[last], dots[:last]; h.newton != nil {
		h.measureStretch(p)
	}
	return spare
}

func (h *lbfgs) measureStretch(p *secant) {
	h.work = append(h.work[:0], p.step...)
	h.newton.Lengthen(h.work)
	p.stretch = p.curvature / h.dot(p.gradient, h.work)
}

// precondition sets h.newton, and keeps the pairs.
func (h *lbfgs) precondition(newton *lingauss.Curvature) {
	h.newton = newton
	for i := range h.pairs {
		h.measureStretch(&h.pairs[i])
	}
}

// forget drops the pairs and the curvature.
func (h *lbfgs) forget() { h.pairs, h.newton = h.pairs[:0], nil }

// scale returns the factor by which to lengthen the EM step in the directions
// that no pair covers: the mean of what the pairs needed.
func (h *lbfgs) scale() float64 {
	const longest = 10 // EM steps, beyond which one slow mode would speak for all
	sum := 0.0
	for _, p := range h.pairs {
		sum += max(1, min(p.stretch, longest))
	}
	return sum / float64(len(h.pairs))
}

// direction sets dst to the quasi-Newton step at p, and returns its product with the gradient. It runs the
// two-loop recursion on the dot products (Chen, Wang and Zhou 2014), and so sweeps the vectors only three times.
func (h *lbfgs) direction(dst []float64, p *Point) (promised float64) {
	n, pairs, scale := len(dst), h.pairs, h.scale()
	alpha := h.sweep(n, len(pairs), func(lo, hi int, dots []float64) {
		for i := range pairs {
			dots[i] += vec.Dot(pairs[i].move[lo:hi], p.Gradient[lo:hi])
		}
	})
	for i := len(pairs) - 1; i >= 0; i-- {
		alpha[i] /= pairs[i].curvature
		for j := range i {
			alpha[j] -= alpha[i] * pairs[i].earlier[i-1-j]
		}
	}
	precondition := func(lo, hi int) {
		floats.ScaleTo(dst[lo:hi], scale, p.Step[lo:hi])
		for i := range pairs {
			vec.Axpy(dst[lo:hi], -scale*alpha[i], pairs[i].step[lo:hi])
		}
	}
	if h.newton != nil { // only narrow data has one
		precondition(0, n)
		h.newton.Lengthen(dst)
	}
	beta := h.sweep(n, len(pairs), func(lo, hi int, dots []float64) {
		if h.newton == nil {
			precondition(lo, hi)
		}
		for i := range pairs {
			dots[i] += vec.Dot(pairs[i].gradient[lo:hi], dst[lo:hi])
		}
	})
	for i := range pairs {
		for j := range i {
			beta[i] += alpha[j] * pairs[i].earlier[i-1-j]
		}
		alpha[i] -= beta[i] / pairs[i].curvature
	}
	return h.sweep(n, len(pairs), func(lo, hi int, dots []float64) {
		for i := range pairs {
			vec.Axpy(dst[lo:hi], alpha[i], pairs[i].move[lo:hi])
		}
		dots[0] += vec.Dot(dst[lo:hi], p.Gradient[lo:hi])
	})[0]
}

func (h *lbfgs) dot(a, b []float64) float64 {
	return h.sweep(len(a), 1, func(lo, hi int, dots []float64) { dots[0] += vec.Dot(a[lo:hi], b[lo:hi]) })[0]
}

// sweep calls f on the pieces of a few vectors of length n, and returns the count sums that it adds to.
func (h *lbfgs) sweep(n, count int, f func(lo, hi int, sums []float64)) []float64 {
	const piece = 1024 // numbers, of which a few pieces stay in the L1 cache
	workers := lingauss.Share(h.workers, n*(count+1)*parallel.MemoryCost)
	sums := dense.New(workers, vec.Padded(count))
	data.Blocks(n, workers, piece, func(w, lo, hi int) { f(lo, hi, dense.Row(sums, w)) })
	for w := 1; w < workers; w++ {
		floats.Add(dense.Row(sums, 0), dense.Row(sums, w))
	}
	return sums.Data[:count]
}
