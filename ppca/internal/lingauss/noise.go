package lingauss

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// noiseStep returns the gradient in the log of feature j's noise, and the factor by which
// it moves, given the expected squared residual of its cells, how far the change lowers
// that, and their weight. Noise that is on its floor and pressing down has no
// gradient.
func (r *MStep) noiseStep(j int, squares, fall, count float64) (gradient, factor float64) {
	// A greater fall in one step would be mostly rounding error.
	const steepest = 1e-8
	gradient, factor = (squares-count)/2, 1.0
	if count > ridge*r.weight() {
		factor = max(steepest, (squares-fall)/count)
	}
	if r.Floor != nil {
		room := r.Floor[j] / r.c.Noise[j]
		if factor = max(factor, room); room > 1-1e-9 && gradient < 0 {
			gradient = 0
		}
	}
	return gradient, factor
}

// sumResiduals sets t.squares and t.falls, for coefficients that are known.
func (r *MStep) sumResiduals(t *strip) {
	t.squares, t.falls = dense.Zeroed(t.squares, len(t.counts)), dense.Zeroed(t.falls, len(t.counts))
	vec.AddColumnDots(t.falls, 1, t.change, t.score)
	if r.sums.Squares != nil {
		copy(t.squares, r.sums.Squares[t.j0:])
		vec.AddColumnDots(t.squares, -1, t.q, t.cross)
		vec.AddColumnDots(t.squares, -1, t.q, t.score)
	}
}

// ownNoise moves the noise of each feature of a strip if that is diagonal, and otherwise
// adds the strip to its worker's totals.
func (r *MStep) ownNoise(t *strip, gradient, step []float64) {
	if r.sums.Squares == nil {
		t.total.count += floats.Sum(t.counts)
		t.total.squares += floats.Sum(t.squares)
		t.total.fall += floats.Sum(t.falls)
		return
	}
	for l, count := range t.counts {
		j := t.j0 + l
		gradient[j], step[j] = r.noiseStep(j, t.squares[l], t.falls[l], count)
	}
	vec.Log(step[t.j0:t.j1])
}

// pooledNoise moves every feature by the same factor, once the strips are done, unless
// the noise is diagonal.
func (r *MStep) pooledNoise(gradient, step []float64) {
	if r.sums.Squares != nil {
		return
	}
	squares, fall, count := r.sums.Misfit, 0.0, 0.0
	for i := range r.c.K {
		squares -= vec.Dot(dense.Row(r.c.prior, i), dense.Row(r.second, i))
	}
	for w := range r.strips {
		t := &r.strips[w].total
		squares, fall, count = squares+t.squares, fall+t.fall, count+t.count
	}
	total, factor := r.noiseStep(0, squares, fall, count)
	fill(gradient, total/float64(len(gradient)))
	fill(step, math.Log(factor))
}
