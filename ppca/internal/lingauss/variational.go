package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// variational is the estimator of variational Bayes. Each feature's coefficients get a
// Gaussian posterior, whose covariance is the inverse of their system times their noise
// and the prior's strength (Ilin and Raiko 2010).
type variational struct {
	*MStep
	prior *fittedPrior
	next  *Covariances

	doubling []float64
	shared   traces    // of the features that share a system
	doubled  []float64 // their moment
}

// traces describe a feature's system, with A its moment and T the inverse.
type traces struct {
	before float64 // of A times the feature's row of Conditioner.uncertainty
	after  float64 // of A·T: the degrees of freedom that the regression spends
	logDet float64
}

type posteriorStrip struct {
	traces                      []traces
	coefficients, penalty, logs []float64
	gradientCells, spent        []float64
	theta                       blas64.General
}

// newVariational fits the prior to the covariances v, and sets up the systems of r.
func newVariational(r *MStep, v *Covariances) *variational {
	d, n := r.c.D, r.c.K+1
	e := &variational{MStep: r, prior: r.Prior.fit(r.serial, r.Workers, r.c, v, &r.priorCells), doubling: doubling(n)}
	r.shareSystems(e.precision())
	e.next = newCovariances(spareCovariances.Get().(*[]float64), d, n, r.alone)
	vec.Mul(e.next.Scale, r.Prior.Strength, r.c.Noise)
	if len(r.alone) == d { // the next E-step wants this sum, if the noise is pooled, and so may the next prior
		e.next.known = &weightedSum{r.Prior.Strength, make([]float64, vec.Packed(n))}
	} else {
		inverse := dense.Row(e.next.Table, len(r.alone))
		pack(inverse, r.inverse)
		e.doubled = floats.MulTo(make([]float64, len(r.ridged)), r.ridged, e.doubling)
		e.shared = traces{after: vec.Dot(inverse, e.doubled), logDet: r.logDet}
	}
	return e
}

func (e *variational) precision() (weights, packed []float64) { return e.prior.weights, e.prior.packed }

func (e *variational) wants() vec.Want { return vec.WantInverse }

func (e *variational) penalise(t *strip) {
	t.theta = e.prior.coefficients(&t.coefficients, e.c, t.j0, t.j1)
	t.gradient, t.traces = dense.Reuse(&t.gradientCells, t.score.Rows, t.score.Cols), grown(t.traces, t.j1-t.j0)
	e.prior.timesPrecision(e.serial, -1, t.gradient, t.theta, t.j0)
	vec.Axpy(t.gradient.Data, 1, t.score.Data)
}

func (e *variational) record(t *strip, s solved) {
	vec.MulRows(s.moments, s.moments, e.doubling)
	t.spent, t.logs = grown(t.spent, len(s.features)), grown(t.logs, len(s.features))
	vec.RowDots(t.spent, s.moments, s.inverses)
	dense.Copy(dense.Rows(e.next.Table, s.first, s.first+len(s.features)), dense.Cols(s.inverses, 0, e.next.Table.Cols))
	if e.next.known != nil {
		t.total.inverses = grown(t.total.inverses, s.inverses.Cols)
		vec.AddMulVecTrans(t.total.inverses, 1, s.inverses, e.prior.Strength[s.first:][:len(s.features)])
	}
	for i, j := range s.features {
		product, sum, sound := pivotProduct(dense.Row(s.pivots, i), true)
		if t.logs[i] = product; !sound {
			sum = math.NaN()
		}
		t.traces[int(j)-t.j0] = traces{e.uncertain(dense.Row(s.moments, i), int(j)), t.spent[i], sum}
	}
	vec.Log(t.logs)
	for i, j := range s.features {
		t.traces[int(j)-t.j0].logDet += t.logs[i]
	}
}

// uncertain returns traces.before for feature j, given its doubled moment.
func (e *variational) uncertain(doubled []float64, j int) float64 {
	if e.c.Covariances == nil {
		return 0
	}
	_, packed := e.c.uncertaintyOf(j)
	return vec.Dot(doubled, packed)
}

// fillTraces sets the traces of those of t's features that share a system.
func (e *variational) fillTraces(t *strip) {
	shared, row := e.shared, -1
	for j := t.j0; j < t.j1 && len(t.alone) < t.j1-t.j0; j++ {
		if e.next.rowOf(j) < len(e.alone) {
			continue
		}
		if v := e.c.Covariances; v != nil && v.rowOf(j) != row {
			shared.before, row = e.uncertain(e.doubled, j), v.rowOf(j)
		}
		t.traces[j-t.j0] = shared
	}
}

func (e *variational) amendResiduals(t *strip) {
	// The system takes the change to the gradient, so the squares also fall by change·P·(θ + change).
	penalty := dense.Reuse(&t.penalty, t.change.Rows, t.change.Cols)
	vec.Axpy(t.theta.Data, 1, t.change.Data)
	e.prior.timesPrecision(e.serial, 1, penalty, t.theta, t.j0)
	vec.AddColumnDots(t.falls, 1, t.change, penalty)

	e.fillTraces(t)
	t.logs = append(t.logs[:0], e.next.Scale[t.j0:t.j1]...)
	vec.Log(t.logs)
	for l, traces := range t.traces {
		j := t.j0 + l
		factor, packed := e.c.uncertaintyOf(j)
		strength := e.prior.Strength[j]
		t.falls[l] += factor*traces.before - strength*traces.after
		t.total.logDet += strength * (float64(e.c.K+1)*t.logs[l] - traces.logDet)
		if e.sums.Squares == nil {
			t.squares[l] += t.counts[l] * factor * packed[e.c.constantTerm()] // which no distance has
			continue
		}
		t.squares[l] += factor*traces.before + noiseCells*strength*e.prior.noise*e.prior.Units[j]/e.c.Noise[j]
		t.counts[l] += noiseCells * strength
	}
}

// shift finds the best one, which the prior on μ resists.
func (e *variational) shift(centre, spread blas64.General) {
	k, moments := e.c.K, e.prior.moments
	a, b, left := dense.New(k, k), make([]float64, k), dense.Clone(centre)
	for i := range k {
		floats.ScaleTo(dense.Row(a, i), e.weight(), dense.Row(e.c.prior, i))
		b[i] = vec.Dot(dense.Row(a, i), centre.Data) - dense.Row(moments, i)[k]/meanVariance
		vec.Axpy(dense.Row(a, i), 1.0/meanVariance, dense.Row(moments, i)[:k])
	}
	inverse, _ := invert(e.serial, a)
	vec.MulVec(centre.Data, inverse, b)
	floats.Sub(left.Data, centre.Data)
	e.serial.Gemm(transposed, plain, 1, left, left, 1, spread)
}

func (e *variational) solution(u update) Solution {
	e.next.Basis, e.next.LogDet = u.ofChange, e.prior.strength*u.logDet
	for w := range e.strips {
		e.next.LogDet += e.strips[w].total.logDet
		if sum := e.strips[w].total.inverses; sum != nil {
			vec.Axpy(e.next.known.sum, 1, sum[:e.next.Table.Cols])
		}
	}
	return Solution{Divergence: e.prior.divergence, Covariances: e.next}
}
