package lapack

import (
	"context"
	"math"

	"github.com/goppca/goppca/internal/parallel"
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
	const grain = 15000
	workers := max(min(e.workers, n*len(values)/grain), 1)
	return parallel.Try(workers, func(w int) error {
		s := search{d: t.d, squares: squares, values: values, open: make([]bracket, 0, 2*lanes)}
		s.first, s.last = parallel.Span(len(values), workers, w)
		s.keep(bracket{lo: -1, hi: 1, last: n})
		for len(s.open) > 0 && ctx.Err() == nil {
			s.narrow()
		}
		return ctx.Err()
	})
}

// A search looks for the eigenvalues of ranks [first, last), the largest being 0.
type search struct {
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

// lanes is the number of probes made together, which hides the wait for each
// one's divisions.
const lanes = 8

// narrow probes some of the open brackets.
func (s *search) narrow() {
	var (
		brackets [lanes]bracket
		probes   [lanes]probe
	)
	rest := max(len(s.open)-lanes, 0)
	count := copy(brackets[:], s.open[rest:])
	s.open = s.open[:rest]
	for i := range count {
		probes[i].x = brackets[i].x
	}
	s.evaluate(probes[:count])
	for i, b := range brackets[:count] {
		p, n := &probes[i], len(s.d)
		above := min(max(n-p.below, b.first), b.last)
		upper, lower := b, b
		upper.lo, upper.last = b.x, above
		lower.hi, lower.first = b.x, above
		if b.last-b.first == 1 {
			upper.advance(p, n, 1)
			lower.advance(p, n, -1)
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
func (b *bracket) advance(p *probe, size int, side float64) {
	const patience = 8
	n := float64(size)
	step := n / (math.Sqrt((n-1)*max(n*p.s2-p.s1*p.s1, 0)) - side*p.s1)
	step = max(step, 0.9*eps*math.Abs(b.x))
	if b.steps++; b.steps > patience {
		step = math.Ldexp(step+negligible, 2*(b.steps-patience))
	}
	b.x += side * step
}

// A probe is what the pivots of T − x·I tell of the eigenvalues.
type probe struct {
	x      float64
	below  int     // how many are less than x
	s1, s2 float64 // Σ 1/(x−λ) and Σ 1/(x−λ)², or NaN after a zero pivot

	r, a, b float64 // 1/q, q′/q and q″/q for the last pivot q(x)
}

func (s *search) evaluate(probes []probe) {
	for i, d := range s.d {
		square := s.squares[i]
		for l := range probes {
			p := &probes[l]
			t := square * p.r
			q := d - p.x - t
			r := 1 / q
			a := (t*p.a - 1) * r
			b := t * r * (p.b - 2*p.a*p.a)
			p.below += int(math.Float64bits(q) >> 63)
			p.s1 += a
			p.s2 += a*a - b
			p.r, p.a, p.b = r, a, b
		}
	}
}
