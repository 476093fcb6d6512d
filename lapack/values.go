package lapack

import (
	"context"
	"math"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// eigenvalues puts the largest eigenvalues of a normalised t in values, largest
// first. Bisection isolates each and Laguerre's iteration closes in on it, as
// in Li and Zeng (1994). Only counts of eigenvalues ever move a bracket, so the
// result is as accurate as bisection's, small values included.
func (e engine) eigenvalues(ctx context.Context, t tridiagonal, values []float64) error {
	n := len(t.d)
	squares := make([]float64, n) // of the element to the left of the diagonal
	for i := 1; i < n; i++ {
		squares[i] = max(t.e[i-1]*t.e[i-1], 1e-300) // 0 would give 0·∞ after a zero pivot
	}
	workers := min(e.share(0.01*float64(n*len(values))), (len(values)+7)/8)
	e.each(workers, func(w int) {
		s := search{d: t.d, squares: squares, values: values, open: make([]bracket, 0, 2*vec.Shifts)}
		s.first, s.last = parallel.Span(len(values), workers, w)
		s.keep(bracket{lo: -1, hi: 1, last: n})
		for len(s.open) > 0 && ctx.Err() == nil {
			s.narrow()
		}
	})
	return ctx.Err()
}

// A search looks for the eigenvalues of ranks [first, last), the largest being 0.
type search struct {
	probes      vec.Probes
	d, squares  []float64
	values      []float64
	first, last int
	open        []bracket
}

// A bracket is an interval that holds the eigenvalues of ranks [first, last).
type bracket struct {
	lo, hi      float64
	first, last int
	x           float64 // where to probe next, if that is inside
	steps       int     // of Laguerre's iteration
}

// narrow probes some of the open brackets.
func (s *search) narrow() {
	var brackets [vec.Shifts]bracket
	rest := max(len(s.open)-vec.Shifts, 0)
	count := copy(brackets[:], s.open[rest:])
	s.open = s.open[:rest]
	p, n := &s.probes, len(s.d)
	for i := range count {
		p.X[i] = brackets[i].x
	}
	p.Sturm(s.d, s.squares, count)
	for i, b := range brackets[:count] {
		above := min(max(n-int(p.Below[i]), b.first), b.last)
		upper, lower := b, b
		upper.lo, upper.last = b.x, above
		lower.hi, lower.first = b.x, above
		if b.last-b.first == 1 {
			upper.advance(p.S1[i], p.S2[i], n, 1)
			lower.advance(p.S1[i], p.S2[i], n, -1)
		}
		s.keep(lower)
		s.keep(upper)
	}
}

// keep drops b if it holds nothing wanted, records its eigenvalues if it is
// narrow enough, and otherwise leaves it open.
func (s *search) keep(b bracket) {
	first, last := max(b.first, s.first), min(b.last, s.last)
	if first >= last {
		return
	}
	if b.hi-b.lo <= eps*(math.Abs(b.lo)+math.Abs(b.hi))+negligible {
		value := (b.lo + b.hi) / 2
		if math.Abs(value) <= negligible {
			value = 0
		}
		for i := first; i < last; i++ {
			s.values[i] = value
		}
		return
	}
	if inside := b.lo < b.x && b.x < b.hi; !inside {
		b.x = middle(b.lo, b.hi)
	}
	s.open = append(s.open, b)
}

// middle returns where to cut an interval within [−1, 1] that does not straddle
// zero. One that spans orders of magnitude is cut by its exponent.
func middle(lo, hi float64) float64 {
	switch {
	case lo < 0 && hi <= 0:
		return -middle(-hi, -lo)
	case lo > hi/4:
		return (lo + hi) / 2
	}
	return max(math.Sqrt(lo*hi), hi*hi/4)
}

// advance moves b.x by Laguerre's step towards the eigenvalue on the given side
// of it. The step never passes the eigenvalue, so it is lengthened by a rounding
// error to close the bracket from the far side. Where the iteration drags, the
// steps grow until they leave the bracket and bisection takes over.
func (b *bracket) advance(s1, s2 float64, size int, side float64) {
	const patience = 8
	n := float64(size)
	step := n / (math.Sqrt((n-1)*max(n*s2-s1*s1, 0)) - side*s1)
	step = max(step, 0.9*eps*math.Abs(b.x))
	if b.steps++; b.steps > patience {
		step = math.Ldexp(step+negligible, 2*(b.steps-patience))
	}
	b.x += side * step
}
