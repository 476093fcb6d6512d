package lingauss

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file serves error bars that allow for the error of the fit.

// Residuals say how well a component fits each feature's observed cells.
type Residuals struct {
	Cells   []float64 // their number
	Mean    []float64 // of their values
	Squares []float64 // their expected sum of squared residuals
	Spent   []float64 // the degrees of freedom that the feature's regression takes

	covariances *Covariances // in the coordinates of [w; μ], and for noise of variance 1
}

// Covariance returns the packed covariance of feature j's [w; μ] for noise of variance 1, as a
// multiple of a matrix that must not be changed. That is nil for a regression without a prior.
func (r *Residuals) Covariance(j int) (factor float64, packed []float64) {
	if r.covariances == nil {
		return 0, nil
	}
	return r.covariances.Scale[j], dense.Row(r.covariances.Table, r.covariances.rowOf(j))
}

// Residuals takes the sums of a Diagonal and Observed E-step at c, whose
// coefficients are known, over rows whose weights count unit times. The prior, if
// there is one, has the strength 1/unit, and is fitted with the covariances v.
func (r *MStep) Residuals(c *Conditioner, s *Sums, v *Covariances, unit float64) Residuals {
	workers, d := r.prepare(c, s, v), c.D
	out := Residuals{Cells: make([]float64, d), Mean: slices.Clone(c.Mean), Squares: make([]float64, d), Spent: slices.Repeat([]float64{float64(c.K + 1)}, d)}
	e, bayesian := r.estimator.(*variational)
	r.eachStrip(workers, func(t *strip) {
		r.regress(t)
		r.sumResiduals(t)
		if bayesian {
			e.fillTraces(t)
		}
		for l, traces := range t.traces {
			out.Spent[t.j0+l] = traces.after
		}
		for l, squares := range t.squares {
			j := t.j0 + l
			out.Cells[j], out.Squares[j] = max(t.counts[l], 0)*unit, max(squares, 0)*c.Noise[j]*unit
			if t.counts[l] > ridge*r.weight() {
				out.Mean[j] += dense.Row(t.cross, c.K)[l] / t.counts[l] * c.SD[j]
			}
		}
	})
	if bayesian {
		e.next.Basis = dense.Identity(c.K + 1)
		table := e.next.table(r.serial, workers, new([]float64), bordered(c.FInverse))
		out.covariances = &Covariances{Table: dense.Cols(table, 0, vec.Packed(c.K+1)), Scale: r.Prior.Strength, rows: e.next.rows}
	}
	return out
}

// InLatentBasis takes a table of packed covariances of [w; μ] to those of the
// coefficients of [u 1].
func (p *Conditioner) InLatentBasis(be backend.Backend, table blas64.General) blas64.General {
	v := Covariances{Table: table, Basis: dense.Identity(p.K + 1)}
	return v.table(be, 1, new([]float64), bordered(p.F))
}

// Moment sets dst to the packed second moment of row i's [u 1], with the entries
// off its diagonal doubled, so that its dot product with a packed matrix is the
// trace of their product. It needs Condition(vec.WantInverse).
func (b *Block) Moment(dst []float64, i int) {
	k := b.C.K
	clear(dst)
	if r := b.route(i); r.kind == factored {
		copy(dst, dense.Row(b.factored.second, r.slot)[:vec.Packed(k)])
	} else {
		covariance := dense.Reuse(&b.scratch, k, k)
		b.Covariance(covariance, i)
		pack(dst, covariance)
	}
	addOuter(dst, dense.Row(b.U, i))
	floats.Scale(2, dst)
	for l := range k + 1 {
		dst[vec.Packed(l)+l] /= 2
	}
}
