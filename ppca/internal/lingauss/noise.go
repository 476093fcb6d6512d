package lingauss

import (
	"math"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// noiseStep returns the gradient and the step in the log of feature j's noise,
// given the expected squared residual of its cells, how much of that the change
// explains, and their weight. Noise that is on its floor and pressing down has no
// gradient.
func (r *regression) noiseStep(j int, squares, explained, count float64) (gradient, step float64) {
	// A greater fall in one step would be mostly rounding error.
	const steepest = 1e-8
	gradient, factor := (squares-count)/2, 1.0
	if count > ridge*r.weight() {
		factor = max(steepest, (squares-explained)/count)
	}
	if r.Floor != nil {
		room := r.Floor[j] / r.c.Noise[j]
		if factor = max(factor, room); room > 1-1e-9 && gradient < 0 {
			gradient = 0
		}
	}
	return gradient, math.Log(factor)
}

// pooledNoise moves every feature by the same factor, once the strips are done.
func (r *regression) pooledNoise(gradient, step []float64) {
	squares, explained, count := r.sums.Misfit, 0.0, 0.0
	for i := range r.c.K {
		squares -= vec.Dot(dense.Row(r.c.prior, i), dense.Row(r.second, i))
	}
	for w := range r.strips {
		explained, count = explained+r.strips[w].explained, count+r.strips[w].count
	}
	total, by := r.noiseStep(0, squares, explained, count)
	fill(gradient, total/float64(len(gradient)))
	fill(step, by)
}

// diagonalNoise moves each feature of a strip on its own.
func (r *regression) diagonalNoise(t *strip, gradient, step []float64) {
	squares, explained := gradient[t.j0:t.j1], step[t.j0:t.j1]
	copy(squares, r.sums.Squares[t.j0:])
	clear(explained)
	t.perFeature = grown(t.perFeature, len(squares))
	addProduct := func(y []float64, alpha float64, a, b []float64) {
		vec.Mul(t.perFeature, a, b)
		vec.Axpy(y, alpha, t.perFeature)
	}
	for i := range t.score.Rows {
		addProduct(explained, 1, dense.Row(t.score, i), dense.Row(t.change, i))
	}
	for i := range t.q.Rows {
		addProduct(squares, -1, dense.Row(t.q, i), dense.Row(t.cross, i))
		addProduct(squares, -1, dense.Row(t.q, i), dense.Row(t.score, i))
	}
	for l, count := range t.counts {
		gradient[t.j0+l], step[t.j0+l] = r.noiseStep(t.j0+l, squares[l], explained[l], count)
	}
}
