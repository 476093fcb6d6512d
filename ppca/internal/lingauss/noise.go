package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// noiseStep returns the gradient and the step in the log of feature j's noise,
// given the expected squared residual of its cells, how much of that the change
// explains, and their weight. Noise that is on its floor and pressing down has no
// gradient.
func (r *MStep) noiseStep(j int, squares, explained, count float64) (gradient, step float64) {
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

// poolNoise adds a strip's part to what pooledNoise needs.
func (r *MStep) poolNoise(t *strip) {
	t.count += floats.Sum(t.counts)
	if r.prior == nil {
		t.explained += vec.Dot(t.change.Data, t.score.Data)
		return
	}
	t.explained += floats.Sum(r.falls(t))
	for l, count := range t.counts {
		t.squares += count * dense.Row(r.c.uncertainty(), t.j0+l)[r.c.constantTerm()] // which no distance has
	}
}

// pooledNoise moves every feature by the same factor, once the strips are done.
func (r *MStep) pooledNoise(gradient, step []float64) {
	squares, explained, count := r.sums.Misfit, 0.0, 0.0
	for i := range r.c.K {
		squares -= vec.Dot(dense.Row(r.c.prior, i), dense.Row(r.second, i))
	}
	for w := range r.strips {
		t := &r.strips[w]
		squares, explained, count = squares+t.squares, explained+t.explained, count+t.count
	}
	total, by := r.noiseStep(0, squares, explained, count)
	fill(gradient, total/float64(len(gradient)))
	fill(step, by)
}

// diagonalNoise moves each feature of a strip on its own.
func (r *MStep) diagonalNoise(t *strip, gradient, step []float64) {
	squares, explained := r.squares(gradient[t.j0:t.j1], t), r.falls(t)
	for l, count := range t.counts {
		j := t.j0 + l
		if r.prior != nil {
			cells := noiseCells * r.Prior.Strength[j]
			squares[l], count = squares[l]+t.uncertain[l]+cells*r.prior.noise*r.Prior.Units[j]/r.c.Noise[j], count+cells
		}
		gradient[j], step[j] = r.noiseStep(j, squares[l], explained[l], count)
	}
}

// squares sets dst to the expected squared residual of each feature of a strip.
func (r *MStep) squares(dst []float64, t *strip) []float64 {
	copy(dst, r.sums.Squares[t.j0:])
	t.addColumnDots(dst, -1, t.q, t.cross)
	t.addColumnDots(dst, -1, t.q, t.score)
	return dst
}

// falls returns how far the step lowers the squared residual of each feature of a
// strip. It may be called once.
func (r *MStep) falls(t *strip) []float64 {
	if r.prior == nil {
		t.falls = dense.Zeroed(t.falls, len(t.counts))
		t.addColumnDots(t.falls, 1, t.change, t.score)
		return t.falls
	}
	// The moment takes the change to the pulled score, less the change's own pull.
	rest := dense.Reuse(&t.priorCells, t.change.Rows, t.change.Cols)
	r.prior.pull(r.serial, rest, t.change, t.j0)
	vec.Axpy(rest.Data, 2, t.score.Data)
	vec.Axpy(rest.Data, -1, t.pulled.Data)
	t.addColumnDots(t.falls, 1, t.change, rest)
	return t.falls
}

// addColumnDots adds to y[l] alpha times the dot product of column l of a and of b.
func (t *strip) addColumnDots(y []float64, alpha float64, a, b blas64.General) {
	t.perFeature = grown(t.perFeature, len(y))
	for i := range a.Rows {
		vec.Mul(t.perFeature, dense.Row(a, i), dense.Row(b, i))
		vec.Axpy(y, alpha, t.perFeature)
	}
}
