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

	// Covariances has the packed covariance of each feature's [w; μ], for noise of
	// variance 1. It has no rows for a regression without a prior.
	Covariances blas64.General
}

// Residuals takes the sums of a Diagonal and Observed E-step at c, whose
// coefficients are known, over rows whose weights count unit times. The prior, if
// there is one, has the strength 1/unit, and is fitted with the covariances v.
func (r *MStep) Residuals(c *Conditioner, s *Sums, v *Covariances, unit float64) Residuals {
	workers, d := r.prepare(c, s, v), c.D
	out := Residuals{Cells: make([]float64, d), Mean: slices.Clone(c.Mean), Squares: make([]float64, d), Spent: slices.Repeat([]float64{float64(c.K + 1)}, d)}
	eachStrip(workers, d, c.K, func(w, j0, j1 int) {
		t := &r.strips[w]
		r.regress(t, j0, j1)
		for l, squares := range r.squares(out.Squares[j0:j1], t) {
			j := j0 + l
			out.Cells[j], out.Squares[j] = max(t.counts[l], 0)*unit, max(squares, 0)*c.Noise[j]*unit
			if t.counts[l] > ridge*r.weight() {
				out.Mean[j] += dense.Row(t.cross, c.K)[l] / t.counts[l] * c.SD[j]
			}
			if r.prior != nil {
				out.Spent[j] = -t.falls[l] * unit
			}
		}
	})
	if r.prior != nil {
		r.next.Basis = bordered(c.FInverse)
		out.Covariances = r.next.table(r.serial, workers, new([]float64), dense.Identity(c.K+1), Reciprocals(c.Noise))
	}
	return out
}

// InLatentBasis takes a table of packed covariances of [w; μ] to those of the
// coefficients of [u 1].
func (p *Conditioner) InLatentBasis(be backend.Backend, table blas64.General) blas64.General {
	ones := slices.Repeat([]float64{1}, table.Rows)
	v := Covariances{Table: table, Basis: dense.Identity(p.K + 1), Scale: ones}
	return v.table(be, 1, new([]float64), bordered(p.F), ones)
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
