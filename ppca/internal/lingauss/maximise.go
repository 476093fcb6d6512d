package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ridge, relative to the diagonal of the second moment, keeps the regression of
// a barely observed feature from amplifying rounding error. It shortens a step,
// and so moves no fixed point.
const ridge = 1e-12

// A regression is the M-step of one component: each whitened feature regressed
// on v = [u 1]. It solves for the change in the coefficients, not the
// coefficients, so that nothing large cancels when the noise is low.
//
// The features are independent given the sums, so it takes a strip at a time.
type regression struct {
	Settings
	serial backend.Backend
	strips []strip // one for each worker

	c    *Conditioner
	sums *Sums

	second     blas64.General // E[vvᵀ] over all rows
	inverse    blas64.General // of second, if all the features share it
	base       []float64      // if not, the packed moment that Sums.Heavy corrects
	toGradient blas64.General // takes the score to the whitened gradient
}

// A strip is one worker's view of a few features, and its totals so far.
type strip struct {
	j0, j1 int
	q      blas64.General
	cross  blas64.General // k+1 rows: E[v·r]
	score  blas64.General // E[v·residual], the gradient in [Q; μ/√ψ]
	change blas64.General
	counts []float64 // the weight of each feature's cells

	slope, explained, count float64

	crossCells, scoreCells, changeCells, perFeature, moments, sides, pivots, work []float64
}

// A part is one component's stretch of a parameter vector.
type part struct {
	all      []float64
	linear   blas64.General // k rows for W, and one for μ
	logNoise []float64
}

func partOf(v []float64, g, d, k int) part {
	a := dense.Of(k+2, d, v[g*(k+2)*d:])
	return part{a.Data, dense.Rows(a, 0, k+1), dense.Row(a, k+1)}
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

// solve writes the gradient of the log-likelihood and the EM step, and returns
// the slope of the likelihood along the expanded step.
func (r *regression) solve(c *Conditioner, s *Sums, gradient, step part) (slope float64) {
	r.prepare(c, s)
	workers := shareFeatures(r.Workers, c.D, c.K)
	if s.Heavy != nil {
		workers = Share(r.Workers, c.D*momentWidth(c.K)*(scalarCost+c.K))
	}
	r.strips = grown(r.strips, workers)
	for w := range r.strips {
		r.strips[w].slope, r.strips[w].explained, r.strips[w].count = 0, 0, 0
	}
	expanded := r.expandedUpdate()
	eachStrip(workers, c.D, c.K, func(w, j0, j1 int) {
		t := &r.strips[w]
		r.regress(t, j0, j1)
		towards, by := dense.Cols(gradient.linear, j0, j1), dense.Cols(step.linear, j0, j1)
		r.serial.Gemm(transposed, plain, 1, r.toGradient, t.score, 0, towards)
		vec.MulRows(towards, towards, c.whiten[j0:j1])
		r.apply(by, expanded, t)
		for i := range by.Rows {
			t.slope += vec.Dot(dense.Row(towards, i), dense.Row(by, i))
		}
		if r.Textbook {
			r.apply(by, update{ofChange: bordered(c.FInverse)}, t)
		}
		if s.Squares != nil {
			r.diagonalNoise(t, gradient.logNoise, step.logNoise)
		} else {
			t.explained, t.count = t.explained+vec.Dot(t.change.Data, t.score.Data), t.count+floats.Sum(t.counts)
		}
	})
	if s.Squares == nil {
		r.pooledNoise(gradient.logNoise, step.logNoise)
	}
	for w := range r.strips {
		slope += r.strips[w].slope
	}
	return slope + vec.Dot(gradient.logNoise, step.logNoise)
}

// prepare finds what the features have in common.
func (r *regression) prepare(c *Conditioner, s *Sums) {
	d, k := c.D, c.K
	r.c, r.sums, r.second, r.toGradient = c, s, dense.Clone(dense.Of(k+1, k+1, s.Second)), bordered(c.F)
	if s.Heavy != nil {
		table := dense.Of(d+2, momentWidth(k), s.Heavy)
		addPacked(r.second, dense.Row(table, d))
		r.base = zeroed(r.base, table.Cols)
		pack(r.base, r.second)
		addPacked(r.second, dense.Row(table, d+1))
		return
	}
	l := dense.Clone(r.second)
	for i := range k + 1 {
		dense.Row(l, i)[i] *= 1 + ridge
	}
	cholesky(l)
	root := lowerInverse(l)
	r.inverse = product(r.serial, transposed, plain, root, root)
}

// weight returns the total weight of the rows.
func (r *regression) weight() float64 { return dense.Row(r.second, r.c.K)[r.c.K] }

// regress points t at features [j0, j1), and finds their score and change.
func (r *regression) regress(t *strip, j0, j1 int) {
	d, k, n := r.c.D, r.c.K, j1-j0
	t.j0, t.j1, t.q, t.cross = j0, j1, dense.Cols(r.c.Q, j0, j1), dense.Cols(dense.Of(k+1, d, r.sums.Cross), j0, j1)
	t.score, t.change, t.counts = dense.Reuse(&t.scoreCells, k+1, n), dense.Reuse(&t.changeCells, k+1, n), grown(t.counts, n)
	dense.Copy(t.score, t.cross)
	if r.sums.Latent != nil {
		t.cross = dense.Reuse(&t.crossCells, k+1, n)
		vec.Transpose(t.cross, dense.Of(n, k+1, r.sums.Latent[j0*(k+1):]))
		vec.Axpy(t.cross.Data, 1, t.score.Data)
		dense.Copy(t.score, t.cross)
	}
	if r.sums.Heavy != nil {
		const batch = 32
		for lo := 0; lo < n; lo += batch {
			r.regressApart(t, lo, min(lo+batch, n))
		}
		return
	}
	r.serial.Gemm(plain, plain, -1, dense.Cols(r.second, 0, k), t.q, 1, t.score)
	r.serial.Gemm(plain, plain, 1, r.inverse, t.score, 0, t.change)
	fill(t.counts, r.weight())
}

// regressApart gives each of the strip's features [lo, hi) the second moment of
// the rows that have it.
func (r *regression) regressApart(t *strip, lo, hi int) {
	k, n := r.c.K, hi-lo
	table := dense.Of(r.c.D, len(r.base), r.sums.Heavy)
	a, x, p := dense.Reuse(&t.moments, n, table.Cols), dense.Reuse(&t.sides, n, k+1), dense.Reuse(&t.pivots, n, k+1)
	coefficients := zeroed(t.perFeature, k+1)
	t.perFeature = coefficients
	vec.Transpose(x, dense.Cols(t.score, lo, hi))
	for i := range n {
		j := t.j0 + lo + i
		moment := floats.AddTo(dense.Row(a, i), r.base, dense.Row(table, j))
		t.counts[lo+i] = moment[vec.Packed(k+1)-1]
		copy(coefficients, dense.Row(r.c.byFeature(), j))
		subtractProduct(dense.Row(x, i), moment, coefficients)
		for l := range k + 1 {
			moment[vec.Packed(l)+l] += ridge * dense.Row(r.second, l)[l]
		}
	}
	vec.Transpose(dense.Cols(t.score, lo, hi), x)
	vec.SolvePacked(a, x, p, vec.WantNothing, &t.work)
	for i := range n {
		if pivots := dense.Row(p, i); floats.HasNaN(pivots) || floats.Min(pivots) <= 0 {
			clear(dense.Row(x, i))
		}
	}
	vec.Transpose(dense.Cols(t.change, lo, hi), x)
}

// An update gives the whitened step in W and μ as ofChange·change + ofQ·Q. The
// second may have no rows.
type update struct{ ofChange, ofQ blas64.General }

// expandedUpdate also fits the mean and covariance of the latent, and folds them
// into μ and W (Liu, Rubin and Wu 1998).
func (r *regression) expandedUpdate() update {
	c, k, be := r.c, r.c.K, r.serial
	ofQ := dense.New(k+1, k)
	centre := dense.Rows(ofQ, k, k+1)
	floats.ScaleTo(centre.Data, 1/r.weight(), dense.Row(r.second, k)[:k])
	spread := dense.Clone(dense.Slice(r.second, 0, k, 0, k))
	be.Gemm(transposed, plain, -1, centre, centre, 1/r.weight(), spread)
	// Factored in terms of z, it tends to the identity, so W does not spin.
	l := product(be, transposed, plain, c.F, product(be, plain, plain, spread, c.F))
	cholesky(l)

	// The whitened loadings are now F⁻¹Q, and become toLoadings·(Q + change).
	toLoadings := product(be, transposed, plain, l, c.FInverse)
	floats.SubTo(ofQ.Data[:k*k], toLoadings.Data, c.FInverse.Data)
	ofChange := bordered(toLoadings)
	copy(dense.Row(ofChange, k), centre.Data)
	return update{ofChange, ofQ}
}

// apply sets dst to a strip's step in W and μ.
func (r *regression) apply(dst blas64.General, u update, t *strip) {
	r.serial.Gemm(plain, plain, 1, u.ofChange, t.change, 0, dst)
	if u.ofQ.Rows > 0 {
		r.serial.Gemm(plain, plain, 1, u.ofQ, t.q, 1, dst)
	}
	vec.MulRows(dst, dst, r.c.SD[t.j0:t.j1])
}
