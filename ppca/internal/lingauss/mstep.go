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

// An MStep regresses each whitened feature of a component on v = [u 1]. It solves
// for the change in the coefficients, not the coefficients, so that nothing large
// cancels when the noise is low.
//
// The features are independent given the sums, so it takes a strip at a time. It
// keeps its workspace between calls.
type MStep struct {
	// Prior, unless it is nil, makes the regressions Bayesian. The components must
	// then have Covariances.
	Prior *Prior

	// Floor is the least noise variance of each feature, or nil. For pooled noise
	// it is a multiple of the component's noise.
	Floor []float64

	Textbook bool // no parameter expansion
	Backend  backend.Backend
	Workers  int

	serial backend.Backend
	strips []strip // one for each worker

	c     *Conditioner
	sums  *Sums
	prior *fittedPrior // nil without Prior
	next  *Covariances // the same

	second     blas64.General // E[vvᵀ] over all rows
	inverse    blas64.General // of second, if all the features share it
	base       []float64      // if not, the packed moment that Sums.Heavy corrects
	toGradient blas64.General // takes the score to the whitened gradient
}

// A Solution is the rest of what an M-step finds.
type Solution struct {
	// Slope is the gain that the gradient promises for the expanded step. It
	// measures the distance to a stationary point on the likelihood's own scale.
	Slope float64

	// Under a prior, Divergence is what the objective falls short of the E-step's
	// log-likelihood by, and Covariances go with the step.
	Divergence  float64
	Covariances *Covariances
}

// A strip is one worker's view of a few features, and its totals so far.
type strip struct {
	j0, j1 int
	q      blas64.General
	cross  blas64.General // k+1 rows: E[v·r]
	score  blas64.General // E[v·residual], the gradient in [Q; μ/√ψ]
	change blas64.General
	counts []float64 // the weight of each feature's cells

	pulled blas64.General // score, less the pull of the prior

	// Each feature's squared residual falls by falls[l] in the step. Under a prior,
	// uncertain[l] of it is due to the Covariances.
	falls, uncertain []float64

	slope, squares, explained, count, logDet float64

	crossCells, scoreCells, changeCells, pulledCells, priorCells, perFeature, moments, sides, pivots, work []float64
}

// Weight returns the total weight of the rows in s.
func (s *Sums) Weight(d, k int) float64 {
	weight := s.Second[len(s.Second)-1]
	if s.Heavy != nil {
		last := vec.Packed(k+1) - 1
		weight += s.Heavy[d*momentWidth(k)+last] + s.Heavy[(d+1)*momentWidth(k)+last]
	}
	return weight
}

// Solve writes the gradient of the objective and the EM step from the component
// of c, at which the E-step gave s.
func (r *MStep) Solve(c *Conditioner, s *Sums, gradient, step Part) (result Solution) {
	workers := r.prepare(c, s, c.Covariances)
	expanded, textbook := r.expandedUpdate(), update{ofChange: bordered(c.FInverse), logDet: c.logDet}
	eachStrip(workers, c.D, c.K, func(w, j0, j1 int) {
		t := &r.strips[w]
		r.regress(t, j0, j1)
		towards, by := dense.Cols(gradient.Linear, j0, j1), dense.Cols(step.Linear, j0, j1)
		r.serial.Gemm(transposed, plain, 1, r.toGradient, t.pulled, 0, towards)
		vec.MulRows(towards, towards, c.whiten[j0:j1])
		r.apply(by, expanded, t)
		for i := range by.Rows {
			t.slope += vec.Dot(dense.Row(towards, i), dense.Row(by, i))
		}
		if r.Textbook {
			r.apply(by, textbook, t)
		}
		if s.Squares != nil {
			r.diagonalNoise(t, gradient.LogNoise, step.LogNoise)
		} else {
			r.poolNoise(t)
		}
	})
	if s.Squares == nil {
		r.pooledNoise(gradient.LogNoise, step.LogNoise)
	}
	for w := range r.strips {
		result.Slope += r.strips[w].slope
	}
	result.Slope += vec.Dot(gradient.LogNoise, step.LogNoise)
	if r.prior != nil {
		if r.Textbook {
			expanded = textbook
		}
		result.Divergence, result.Covariances = r.prior.divergence, r.covariances(expanded)
	}
	return result
}

// Hold is Solve for a component that has no rows, and so stays as it is.
func (r *MStep) Hold(c *Conditioner, _ *Sums, gradient, step Part) (result Solution) {
	clear(gradient.All)
	clear(step.All)
	if r.Prior != nil {
		result.Covariances = c.Covariances.withLogDet(r.Backend.WithWorkers(1), r.Prior.Strength)
		result.Divergence = r.Prior.fit(r.Backend.WithWorkers(1), r.Workers, c, result.Covariances).divergence
	}
	return result
}

// covariances returns those of the regressions, in the coordinates that u leads to.
func (r *MStep) covariances(u update) *Covariances {
	r.next.Basis, r.next.LogDet = u.ofChange, r.prior.strength*u.logDet
	for w := range r.strips {
		r.next.LogDet += r.strips[w].logDet
	}
	return r.next
}

// prepare finds what the features have in common, with the prior fitted to the
// Covariances v, and returns the number of workers to use.
func (r *MStep) prepare(c *Conditioner, s *Sums, v *Covariances) (workers int) {
	d, k := c.D, c.K
	r.serial, r.base = r.Backend.WithWorkers(1), r.base[:0]
	r.c, r.sums, r.second, r.toGradient = c, s, dense.Clone(dense.Of(k+1, k+1, s.Second)), bordered(c.F)
	if r.Prior != nil {
		r.prior = r.Prior.fit(r.serial, r.Workers, c, v)
		r.next = &Covariances{Table: dense.New(d, vec.Packed(k+1)), Scale: floats.MulTo(make([]float64, d), r.Prior.Strength, c.Noise)}
	}
	if s.Heavy == nil && r.Prior == nil {
		l := dense.Clone(r.second)
		for i := range k + 1 {
			dense.Row(l, i)[i] *= 1 + ridge
		}
		cholesky(l)
		root := lowerInverse(l)
		r.inverse, workers = product(r.serial, transposed, plain, root, root), shareFeatures(r.Workers, d, k)
	} else {
		addPacked(r.second, r.correction(d))
		r.base, workers = dense.Zeroed(r.base, momentWidth(k)), Share(r.Workers, d*momentWidth(k)*(8*ScalarCost+k))
		pack(r.base, r.second)
		addPacked(r.second, r.correction(d+1))
	}
	r.strips = grown(r.strips, workers)
	for w := range r.strips {
		t := &r.strips[w]
		t.slope, t.squares, t.explained, t.count, t.logDet = 0, 0, 0, 0, 0
	}
	return workers
}

// correction returns row j of Sums.Heavy.
func (r *MStep) correction(j int) []float64 {
	width := momentWidth(r.c.K)
	if r.sums.Heavy == nil {
		return make([]float64, width)
	}
	return r.sums.Heavy[j*width:][:width]
}

// weight returns the total weight of the rows.
func (r *MStep) weight() float64 { return dense.Row(r.second, r.c.K)[r.c.K] }

// regress points t at features [j0, j1), and finds their score and change.
func (r *MStep) regress(t *strip, j0, j1 int) {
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
	t.pulled = t.score
	if len(r.base) == 0 {
		r.serial.Gemm(plain, plain, -1, dense.Cols(r.second, 0, k), t.q, 1, t.score)
		r.serial.Gemm(plain, plain, 1, r.inverse, t.score, 0, t.change)
		fill(t.counts, r.weight())
		return
	}
	if r.prior != nil {
		t.pulled, t.falls, t.uncertain = dense.Reuse(&t.pulledCells, k+1, n), grown(t.falls, n), dense.Zeroed(t.uncertain, n)
		r.prior.pull(r.serial, t.pulled, r.prior.coefficients(&t.priorCells, r.c, j0, j1), j0)
	}
	const batch = 32 // features, whose moments stay in the L1 cache at a usual k
	for lo := 0; lo < n; lo += batch {
		r.regressApart(t, lo, min(lo+batch, n))
	}
}

// regressApart gives each of the strip's features [lo, hi) the second moment of
// the rows that have it.
func (r *MStep) regressApart(t *strip, lo, hi int) {
	k, n := r.c.K, hi-lo
	moments, x, pivots := dense.Reuse(&t.moments, n, len(r.base)), dense.Reuse(&t.sides, n, k+1), dense.Reuse(&t.pivots, n, k+1)
	a, want := moments, vec.WantNothing
	if r.prior != nil {
		a, want = dense.Rows(r.next.Table, t.j0+lo, t.j0+hi), vec.WantInverse
	}
	coefficients := dense.Zeroed(t.perFeature, k+1)
	t.perFeature = coefficients
	vec.Transpose(x, dense.Cols(t.score, lo, hi))
	for i := range n {
		j := t.j0 + lo + i
		moment, precision := floats.AddTo(dense.Row(moments, i), r.base, r.correction(j)), dense.Row(a, i)
		t.counts[lo+i] = moment[vec.Packed(k+1)-1]
		copy(coefficients, dense.Row(r.c.byFeature(), j))
		subtractProduct(dense.Row(x, i), moment, coefficients)
		if r.prior != nil {
			floats.AddScaledTo(precision, moment[:len(precision)], r.prior.weights[j], r.prior.packed)
		}
		for l := range k + 1 {
			precision[vec.Packed(l)+l] += ridge * dense.Row(r.second, l)[l]
		}
	}
	vec.Transpose(dense.Cols(t.score, lo, hi), x)
	if r.prior != nil {
		for l := range k + 1 {
			pulled := dense.Row(t.pulled, l)[lo:hi]
			floats.SubTo(pulled, dense.Row(t.score, l)[lo:hi], pulled)
		}
		vec.Transpose(x, dense.Cols(t.pulled, lo, hi))
	}
	vec.Float64.SolvePacked(a, x, pivots, want, &t.work)
	for i := range n {
		if pivots := dense.Row(pivots, i); floats.HasNaN(pivots) || floats.Min(pivots) <= 0 {
			clear(dense.Row(x, i))
		}
	}
	vec.Transpose(dense.Cols(t.change, lo, hi), x)
	if r.prior != nil {
		r.weighCovariances(t, lo, moments, pivots)
	}
}

// weighCovariances finds what the old and new covariances of some features, from
// the strip's lo on, add to their squared residuals, and the new log-determinants.
func (r *MStep) weighCovariances(t *strip, lo int, moments, pivots blas64.General) {
	n := r.c.K + 1
	for i := range pivots.Rows {
		j := t.j0 + lo + i
		if r.c.Covariances != nil {
			t.uncertain[lo+i] = packedTrace(dense.Row(r.c.uncertainty(), j), dense.Row(moments, i), n)
		}
		t.falls[lo+i] = t.uncertain[lo+i] - r.Prior.Strength[j]*packedTrace(dense.Row(r.next.Table, j), dense.Row(moments, i), n)
		vec.Scale(dense.Row(pivots, i), 1/r.next.Scale[j])
	}
	vec.Log(pivots.Data)
	for i := range pivots.Rows {
		t.logDet -= r.Prior.Strength[t.j0+lo+i] * floats.Sum(dense.Row(pivots, i))
	}
}

// An update gives the whitened step in W and μ as ofChange·change + ofQ·Q. The
// second may have no rows.
type update struct {
	ofChange, ofQ blas64.General
	logDet        float64 // of ofChange·ofChangeᵀ
}

// expandedUpdate also fits the mean and covariance of the latent, and folds them
// into μ and W (Liu, Rubin and Wu 1998).
func (r *MStep) expandedUpdate() update {
	c, k, be := r.c, r.c.K, r.serial
	ofQ := dense.New(k+1, k)
	centre := dense.Rows(ofQ, k, k+1)
	floats.ScaleTo(centre.Data, 1/r.weight(), dense.Row(r.second, k)[:k])
	spread := dense.Clone(dense.Slice(r.second, 0, k, 0, k))
	be.Gemm(transposed, plain, -1, centre, centre, 1/r.weight(), spread)
	if r.prior != nil {
		left := dense.Clone(centre)
		r.prior.shrinkShift(be, c, centre.Data, r.weight())
		floats.Sub(left.Data, centre.Data)
		be.Gemm(transposed, plain, 1, left, left, 1, spread)
	}
	// Factored in terms of z, it tends to the identity, so W does not spin.
	l := product(be, transposed, plain, c.F, product(be, plain, plain, spread, c.F))
	cholesky(l)

	// The whitened loadings are now F⁻¹Q, and become toLoadings·(Q + change).
	toLoadings := product(be, transposed, plain, l, c.FInverse)
	floats.SubTo(ofQ.Data[:k*k], toLoadings.Data, c.FInverse.Data)
	ofChange := bordered(toLoadings)
	copy(dense.Row(ofChange, k), centre.Data)
	return update{ofChange, ofQ, logDeterminant(l) + c.logDet}
}

// apply sets dst to a strip's step in W and μ.
func (r *MStep) apply(dst blas64.General, u update, t *strip) {
	r.serial.Gemm(plain, plain, 1, u.ofChange, t.change, 0, dst)
	if u.ofQ.Rows > 0 {
		r.serial.Gemm(plain, plain, 1, u.ofQ, t.q, 1, dst)
	}
	vec.MulRows(dst, dst, r.c.SD[t.j0:t.j1])
}
