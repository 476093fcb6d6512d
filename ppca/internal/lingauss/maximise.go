package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// ridge, relative to the diagonal of the second moment, keeps the regression of
// a barely observed feature from amplifying rounding error. It shortens a step,
// and so moves no fixed point.
const ridge = 1e-12

// A regression is the M-step of one component: each whitened feature regressed
// on v = [u 1]. It solves for the change in the coefficients, not the
// coefficients, so that nothing large cancels when the noise is low.
type regression struct {
	c       *Conditioner
	be      backend.Backend
	workers int

	second blas64.General // E[vvᵀ] over all rows
	score  blas64.General // (k+1)×d: E[v·residual], the gradient in [Q; μ/√ψ]
	change blas64.General // (k+1)×d
	counts []float64      // the weight of each feature's cells

	squares []float64 // expected squared residual before the change, if diagonal
	pooled  float64   // its sum over the features

	scoreCells, changeCells, sumCells []float64
}

// weight returns the total weight of the rows in s.
func (s *Sums) weight(d, k int) float64 {
	weight := s.Second[len(s.Second)-1]
	if s.Heavy != nil {
		last := vec.Packed(k+1) - 1
		weight += s.Heavy[d*momentWidth(k)+last] + s.Heavy[(d+1)*momentWidth(k)+last]
	}
	return weight
}

func (r *regression) solve(c *Conditioner, s *Sums) {
	d, k := c.D, c.K
	r.c, r.second = c, dense.Clone(dense.Of(k+1, k+1, s.Second))
	r.score, r.change = dense.Reuse(&r.scoreCells, k+1, d), dense.Reuse(&r.changeCells, k+1, d)
	r.counts = grown(r.counts, d)

	cross := dense.Of(k+1, d, s.Cross)
	if s.Latent != nil {
		cross = dense.Reuse(&r.sumCells, k+1, d)
		dense.Transpose(cross, dense.Of(d, k+1, s.Latent))
		vec.Axpy(cross.Data, 1, s.Cross)
	}
	copy(r.score.Data, cross.Data)
	if s.Heavy == nil {
		r.solveTogether()
	} else {
		r.solveApart(dense.Of(d+2, momentWidth(k), s.Heavy))
	}

	r.pooled = s.Misfit
	for i := range k {
		r.pooled -= vec.Dot(dense.Row(c.prior, i), dense.Row(r.second, i)[:k])
	}
	r.squares = append(r.squares[:0], s.Squares...)
	for i := range k {
		q, xv, score := dense.Row(c.Q, i), dense.Row(cross, i), dense.Row(r.score, i)
		for j := range r.squares {
			r.squares[j] -= q[j] * (xv[j] + score[j])
		}
	}
}

// solveTogether handles features that all share one second moment.
func (r *regression) solveTogether() {
	k := r.c.K
	r.be.Gemm(plain, plain, -1, dense.Cols(r.second, 0, k), r.c.Q, 1, r.score)
	l := dense.Clone(r.second)
	for i := range k + 1 {
		dense.Row(l, i)[i] *= 1 + ridge
	}
	cholesky(l)
	inverse := lowerInverse(l)
	r.be.Gemm(plain, plain, 1, product(r.be, transposed, plain, inverse, inverse), r.score, 0, r.change)
	for j := range r.counts {
		r.counts[j] = dense.Row(r.second, k)[k]
	}
}

// solveApart gives each feature the second moment of the rows that have it.
func (r *regression) solveApart(table blas64.General) {
	const batch = 32
	d, k := r.c.D, r.c.K
	addPacked(r.second, dense.Row(table, d))
	base := make([]float64, table.Cols)
	pack(base, r.second)
	addPacked(r.second, dense.Row(table, d+1))

	workers := Share(r.workers, d*table.Cols*(scalarCost+k))
	parallel.Do(workers, func(w int) {
		var moments, sides, pivots, work []float64
		coefficients := make([]float64, k+1)
		lo, hi := parallel.Span(d, workers, w)
		for j0 := lo; j0 < hi; j0 += batch {
			n := min(batch, hi-j0)
			a, x, p := dense.Reuse(&moments, n, table.Cols), dense.Reuse(&sides, n, k+1), dense.Reuse(&pivots, n, k+1)
			dense.Transpose(x, dense.Cols(r.score, j0, j0+n))
			for i := range n {
				moment := floats.AddTo(dense.Row(a, i), base, dense.Row(table, j0+i))
				r.counts[j0+i] = moment[vec.Packed(k+1)-1]
				copy(coefficients, dense.Row(r.c.byFeature(), j0+i))
				subtractProduct(dense.Row(x, i), moment, coefficients)
				for l := range k + 1 {
					moment[vec.Packed(l)+l] += ridge * dense.Row(r.second, l)[l]
				}
			}
			dense.Transpose(dense.Cols(r.score, j0, j0+n), x)
			vec.SolvePacked(a, x, p, vec.WantNothing, &work)
			for i := range n {
				if pivots := dense.Row(p, i); floats.HasNaN(pivots) || floats.Min(pivots) <= 0 {
					clear(dense.Row(x, i))
				}
			}
			dense.Transpose(dense.Cols(r.change, j0, j0+n), x)
		}
	})
}

// A part is one component's stretch of a parameter vector: k rows for W, one
// for μ and one for log ψ.
type part struct {
	all            []float64
	w              blas64.General
	mean, logNoise []float64
}

func partOf(v []float64, g, d, k int) part {
	a := dense.Of(k+2, d, v[g*(k+2)*d:])
	return part{a.Data, dense.Rows(a, 0, k), dense.Row(a, k), dense.Row(a, k+1)}
}

// gradient writes the gradient of the log-likelihood in W and μ.
func (r *regression) gradient(out part) {
	c := r.c
	r.be.Gemm(transposed, plain, 1, c.F, dense.Rows(r.score, 0, c.K), 0, out.w)
	scaleColumns(out.w, out.w, c.whiten)
	floats.MulTo(out.mean, dense.Row(r.score, c.K), c.whiten)
}

// step writes the change in W and μ. With expand, it also fits the mean and
// covariance of the latent and folds them into μ and W (Liu, Rubin and Wu 1998).
func (r *regression) step(out part, expand bool) {
	c, k := r.c, r.c.K
	// The whitened loadings are now F⁻¹Q, and become toLoadings·(Q + change).
	toLoadings, centre := c.FInverse, dense.New(1, k)
	if expand {
		weight := dense.Row(r.second, k)[k]
		floats.ScaleTo(centre.Data, 1/weight, dense.Row(r.second, k)[:k])
		spread := dense.Clone(dense.Slice(r.second, 0, k, 0, k))
		r.be.Gemm(transposed, plain, -1, centre, centre, 1/weight, spread)
		// Factored in terms of z, it tends to the identity, so W does not spin.
		l := product(r.be, transposed, plain, c.F, product(r.be, plain, plain, spread, c.F))
		cholesky(l)
		toLoadings = product(r.be, transposed, plain, l, c.FInverse)
	}
	growth := dense.Clone(toLoadings)
	floats.Sub(growth.Data, c.FInverse.Data)

	change, mean := dense.Rows(r.change, 0, k), dense.Of(1, c.D, out.mean)
	r.be.Gemm(plain, plain, 1, toLoadings, change, 0, out.w)
	copy(out.mean, dense.Row(r.change, k))
	if expand {
		r.be.Gemm(plain, plain, 1, growth, c.Q, 1, out.w)
		r.be.Gemm(plain, plain, 1, centre, c.Q, 1, mean)
		r.be.Gemm(plain, plain, 1, centre, change, 1, mean)
	}
	scaleColumns(out.w, out.w, c.SD)
	floats.Mul(out.mean, c.SD)
}

// noise writes the gradient and the step in log ψ. Pooled noise moves every
// feature by the same factor. Noise that is on its floor and pressing down has
// no gradient.
func (r *regression) noise(gradient, step, floor []float64) {
	// A greater fall in one step would be mostly rounding error.
	const steepest = 1e-8
	move := func(j int, squares, explained, count float64) {
		gradient[j], step[j] = (squares-count)/2, 0
		if count > ridge*dense.Row(r.second, r.c.K)[r.c.K] {
			step[j] = math.Log(max(steepest, (squares-explained)/count))
		}
		if floor != nil {
			room := math.Log(floor[j] / r.c.Noise[j])
			if step[j] = max(step[j], room); room > -1e-9 && gradient[j] < 0 {
				gradient[j] = 0
			}
		}
	}
	if len(r.squares) == 0 {
		move(0, r.pooled, vec.Dot(r.change.Data, r.score.Data), floats.Sum(r.counts))
		share := gradient[0] / float64(len(gradient))
		for j := range step {
			gradient[j], step[j] = share, step[0]
		}
		return
	}
	clear(step)
	for i := range r.score.Rows {
		change := dense.Row(r.change, i)
		for j, score := range dense.Row(r.score, i) {
			step[j] += score * change[j]
		}
	}
	for j, explained := range step {
		move(j, r.squares[j], explained, r.counts[j])
	}
}
