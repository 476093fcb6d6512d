package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// An MStep regresses each whitened feature r of a component on v = [u 1]. With the
// sums over the rows that have the feature, and P the precision of its prior,
//
//	score  = Σ E[v]·r − Σ E[vvᵀ]·θ
//	change = (Σ E[vvᵀ] + P)⁻¹·(score − P·θ)
//
// and the noise becomes the mean squared residual that is left. Maximum likelihood is
// the case P = 0. It solves for the change in the coefficients θ, not the coefficients,
// so that nothing large cancels when the noise is low.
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

	serial     backend.Backend
	strips     []strip // one for each worker
	priorCells []float64

	c         *Conditioner
	sums      *Sums
	estimator estimator
	second    blas64.General // Σ E[vvᵀ] over all rows
	systems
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

// An estimator is the part of an M-step that depends on the objective: [maximumLikelihood]
// or [variational].
type estimator interface {
	// precision returns each feature's prior precision P, as weights[j] times a packed matrix.
	// Nil weights mean none.
	precision() (weights, packed []float64)

	// penalise sets t.gradient to t.score − P·θ.
	penalise(t *strip)

	// wants says what record needs of a solved system.
	wants() vec.Want

	// record takes the systems that some of t's features have alone.
	record(t *strip, s solved)

	// amendResiduals adds to t's squares, falls and counts what the prior and the
	// uncertainty of the coefficients contribute.
	amendResiduals(t *strip)

	// shift takes the mean of the latent and its covariance, and replaces them by the
	// shift to fold into μ and the second moment about that.
	shift(centre, spread blas64.General)

	// solution returns the Solution but for its Slope, in the coordinates that u leads to.
	solution(u update) Solution
}

// maximumLikelihood is the estimator that has no prior, and takes the coefficients as known.
type maximumLikelihood struct{}

func (maximumLikelihood) precision() (weights, packed []float64) { return nil, nil }
func (maximumLikelihood) penalise(t *strip)                      { t.gradient = t.score }
func (maximumLikelihood) wants() vec.Want                        { return vec.WantNothing }
func (maximumLikelihood) record(*strip, solved)                  {}
func (maximumLikelihood) amendResiduals(*strip)                  {}
func (maximumLikelihood) shift(_, _ blas64.General)              {}
func (maximumLikelihood) solution(update) Solution               { return Solution{} }

// A strip is one worker's view of features [j0, j1), and its totals so far. Each
// matrix has a column for each feature.
type strip struct {
	j0, j1   int
	q        blas64.General
	cross    blas64.General // k+1 rows: Σ E[v·r]
	score    blas64.General // Σ E[v·residual], the likelihood's gradient in θ = [q; μ/√ψ]
	gradient blas64.General // the objective's
	change   blas64.General

	// For each feature: the weight of its cells, their expected squared residual, and how far
	// the step lowers that. With pooled noise, squares leaves out what is in Sums.Misfit.
	counts, squares, falls []float64

	total struct {
		slope, count, squares, fall, logDet float64
		inverses                            []float64
	}

	posteriorStrip
	systemsWork
	crossCells, scoreCells, changeCells []float64
}

// Solve writes the gradient of the objective and the EM step from the component
// of c, at which the E-step gave s.
func (r *MStep) Solve(c *Conditioner, s *Sums, gradient, step Part) Solution {
	workers := r.prepare(c, s, c.Covariances)
	expanded, toGradient := r.expandedUpdate(), bordered(c.F)
	taken := expanded
	if r.Textbook {
		taken = update{ofChange: bordered(c.FInverse), logDet: c.logDet}
	}
	r.eachStrip(workers, func(t *strip) {
		r.regress(t)
		towards, by := dense.Cols(gradient.Linear, t.j0, t.j1), dense.Cols(step.Linear, t.j0, t.j1)
		r.serial.Gemm(transposed, plain, 1, toGradient, t.gradient, 0, towards)
		vec.MulRows(towards, towards, c.whiten[t.j0:t.j1])
		r.apply(by, expanded, t)
		for i := range by.Rows {
			t.total.slope += vec.Dot(dense.Row(towards, i), dense.Row(by, i))
		}
		if r.Textbook {
			r.apply(by, taken, t)
		}
		r.sumResiduals(t)
		r.estimator.amendResiduals(t)
		r.ownNoise(t, gradient.LogNoise, step.LogNoise)
	})
	r.pooledNoise(gradient.LogNoise, step.LogNoise)
	result := r.estimator.solution(taken)
	for w := range r.strips {
		result.Slope += r.strips[w].total.slope
	}
	result.Slope += vec.Dot(gradient.LogNoise, step.LogNoise)
	return result
}

// Hold is Solve for a component that has no rows, and so stays as it is.
func (r *MStep) Hold(c *Conditioner, _ *Sums, gradient, step Part) (result Solution) {
	clear(gradient.All)
	clear(step.All)
	if r.Prior != nil {
		result.Covariances = c.Covariances.withLogDet(r.Backend.WithWorkers(1), r.Prior.Strength)
		result.Divergence = r.Prior.fit(r.Backend.WithWorkers(1), r.Workers, c, result.Covariances, &r.priorCells).divergence
	}
	return result
}

// prepare finds what the features have in common, with any prior fitted to the
// Covariances v, and returns the number of workers to use.
func (r *MStep) prepare(c *Conditioner, s *Sums, v *Covariances) (workers int) {
	r.serial, r.c, r.sums = r.Backend.WithWorkers(1), c, s
	r.base, r.second = s.moments(c.D, c.K)
	if r.Prior == nil {
		r.estimator = maximumLikelihood{}
		r.shareSystems(nil, nil)
	} else {
		r.estimator = newVariational(r, v)
	}
	workers = max(shareFeatures(r.Workers, c.D, c.K), Share(r.Workers, len(r.alone)*momentWidth(c.K)*(8*ScalarCost+c.K+len(s.others)*parallel.MemoryCost)))
	r.strips = grown(r.strips, workers)
	for w := range r.strips {
		r.strips[w].total = strip{}.total
	}
	return workers
}

// eachStrip calls f on every strip of the features.
func (r *MStep) eachStrip(workers int, f func(t *strip)) {
	rows := r.c.K + len(r.alone)*momentWidth(r.c.K)/(2*r.c.D) // the features' own moments stay in the cache too
	eachStrip(workers, r.c.D, rows, func(w, j0, j1 int) {
		t := &r.strips[w]
		t.j0, t.j1, t.q = j0, j1, dense.Cols(r.c.Q, j0, j1)
		f(t)
	})
}

// weight returns the total weight of the rows.
func (r *MStep) weight() float64 { return dense.Row(r.second, r.c.K)[r.c.K] }

// regress finds the score, the gradient and the change of t's features.
func (r *MStep) regress(t *strip) {
	d, k, n := r.c.D, r.c.K, t.j1-t.j0
	t.cross = dense.Cols(dense.Of(k+1, d, r.sums.Cross), t.j0, t.j1)
	t.score, t.change = dense.Reuse(&t.scoreCells, k+1, n), dense.Reuse(&t.changeCells, k+1, n)
	dense.Copy(t.score, t.cross)
	if r.sums.Latent != nil {
		t.cross = dense.Reuse(&t.crossCells, k+1, n)
		vec.Transpose(t.cross, dense.Of(n, k+1, r.sums.Latent[t.j0*(k+1):]))
		vec.Axpy(t.cross.Data, 1, t.score.Data)
		dense.Copy(t.score, t.cross)
	}
	r.subtractFitted(t)
	r.estimator.penalise(t)
	r.solveSystems(t)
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
	r.estimator.shift(centre, spread)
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
