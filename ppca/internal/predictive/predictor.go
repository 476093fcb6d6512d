package predictive

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Predictor says how far a hole may lie from its fill. It conditions the row a
// second time, with each feature's own noise and without the cells across a gap.
// With m the fill and m′ a group's second mean, the variance is the average over the
// groups, by their second responsibilities, of
//
//	that of the second conditioning + (m′ − m)² + noise·h + (1 − 4/h)₊·(m′ − observed mean)²
//
// for the leverage h = E[vᵀΣv]/noise of v = [z 1] under the covariance Σ of the
// feature's coefficients. Above h = 4 the row lies far beyond those that had the
// feature, and the last term trusts no extrapolation.
//
// Without Errors it gives the model's own conditional variance. It is safe for
// concurrent use.
type Predictor struct {
	be      backend.Backend
	errors  *Errors
	density *lingauss.Density
	groups  []regressions
	gap     []int // of each feature, counted from 1, or 0; nil without gaps
}

// trustedLeverage is that of a row twice as far out as any in a regression can be,
// since theirs is at most 1.
const trustedLeverage = 4

// regressions are one group's Errors, in the latent basis of its conditioner.
type regressions struct {
	*Group
	slot   []int32        // of each feature in Own, counted from 1, or 0
	own    blas64.General // a packed covariance for each of Own
	shared []float64      // the packed identity
}

// New prepares the errors of m, which may be nil. be runs on one goroutine.
func New(be backend.Backend, workers int, m lingauss.Mixture, e *Errors) *Predictor {
	p := &Predictor{be: be, errors: e}
	if e == nil {
		return p
	}
	p.density = lingauss.NewDensity(be, workers, m.Mapped(func(g int, c lingauss.Component) lingauss.Component {
		c.Noise = e.Groups[g].Noise
		return c.Known(c.Axes())
	}))
	for g, c := range p.density.Groups {
		r := regressions{Group: &e.Groups[g], slot: make([]int32, c.D)}
		table := dense.New(1+len(r.Own), vec.Packed(c.K+1))
		for l := range c.K + 1 {
			table.Data[vec.Packed(l)+l] = 1
		}
		for s, own := range r.Own {
			r.slot[own.Feature] = int32(s + 1)
			copy(dense.Row(table, s+1), own.Covariance)
		}
		table = c.InLatentBasis(be, table)
		r.shared, r.own = dense.Row(table, 0), table
		p.groups = append(p.groups, r)
	}
	for g, gap := range e.Gaps {
		if g == 0 {
			p.gap = make([]int, p.density.Groups[0].D)
		}
		for _, j := range gap.Features {
			p.gap[j] = g + 1
		}
	}
	return p
}

// Wants says what the model's own conditioning must keep.
func (p *Predictor) Wants() vec.Want {
	if p.errors == nil {
		return vec.WantInverse
	}
	return vec.WantNothing
}

// A Workspace serves one goroutine. The zero value is ready to use.
type Workspace struct {
	batch lingauss.Batch
	holes []int32

	// For each of holes, from describe.
	second, leverage, beyond []float64

	shift, cells, masked, moment, values, latent []float64
}

// Hold copies the rows of b, before the caller fills them.
func (w *Workspace) Hold(p *Predictor, b *lingauss.Batch, rows blas64.General) {
	if p.errors != nil && b.Blocks[0].Missing() > 0 {
		dense.Copy(dense.Reuse(&w.cells, rows.Rows, rows.Cols), rows)
	}
}

// perHole returns a value of unspecified contents for each of w.holes, from *buf.
func (w *Workspace) perHole(buf *[]float64) []float64 { return dense.Reuse(buf, 1, len(w.holes)).Data }

// eachRow calls f for each row i of b that has holes, with those in w.holes and the
// second conditioning in own. With gaps it does so for the holes of each in turn.
func (p *Predictor) eachRow(w *Workspace, b *lingauss.Batch, f func(own *lingauss.Batch, i int)) error {
	first, own, gaps := &b.Blocks[0], b, 0
	if p.errors != nil {
		own, gaps = &w.batch, len(p.errors.Gaps)
	}
	for gap := range gaps + 1 {
		conditioned := own == b
		for i := range b.N {
			w.holes = first.AppendHoles(w.holes[:0], i)
			if gaps > 0 {
				w.holes = slices.DeleteFunc(w.holes, func(j int32) bool { return p.gap[j] != gap })
			}
			if len(w.holes) == 0 {
				continue
			}
			if !conditioned {
				if err := p.condition(w, dense.Of(b.N, first.C.D, w.cells), gap); err != nil {
					return err
				}
				conditioned = true
			}
			f(own, i)
		}
	}
	return nil
}

// condition conditions w.batch on the rows, less the cells across a gap.
func (p *Predictor) condition(w *Workspace, rows blas64.General, gap int) error {
	if gap > 0 {
		masked := dense.Reuse(&w.masked, rows.Rows, rows.Cols)
		dense.Copy(masked, rows)
		for i := range rows.Rows {
			for _, j := range p.errors.Gaps[gap-1].Apart {
				dense.Row(masked, i)[j] = math.NaN()
			}
		}
		rows = masked
	}
	w.batch.Load(p.be, p.density, data.Of(rows), 0, rows.Rows)
	return w.batch.Condition(vec.WantInverse)
}

// describe finds, for the holes of row i in group g, the second mean, the leverage,
// and the part of the second mean that is extrapolated.
func (p *Predictor) describe(w *Workspace, g, i int) (second, leverage, beyond []float64) {
	second, leverage, beyond = w.perHole(&w.second), w.perHole(&w.leverage), w.perHole(&w.beyond)
	own, r := &w.batch.Blocks[g], &p.groups[g]
	own.Expected(second, i, w.holes)
	moment := dense.Reuse(&w.moment, 1, vec.Packed(own.C.K+1)).Data
	own.Moment(moment, i)
	shared := vec.Dot(moment, r.shared)
	for h, j := range w.holes {
		centre := own.C.Mean[j]
		if slot := int(r.slot[j]); slot > 0 {
			leverage[h], centre = max(0, vec.Dot(moment, dense.Row(r.own, slot))), r.Own[slot-1].Mean
		} else {
			leverage[h] = shared * at(r.Leverage, int(j))
		}
		if beyond[h] = 0; leverage[h] > trustedLeverage {
			beyond[h] = math.Sqrt(1-trustedLeverage/leverage[h]) * (second[h] - centre)
		}
	}
	return second, leverage, beyond
}

// Deviations sets the holes of sd, which is zero, given the rows of b filled. In a
// mixture the variance is that within the groups plus that between them.
func (p *Predictor) Deviations(w *Workspace, b *lingauss.Batch, sd, filled blas64.General) error {
	return p.eachRow(w, b, func(own *lingauss.Batch, i int) {
		out, variances := dense.Row(sd, i), w.perHole(&w.values)
		for g := range b.Blocks {
			share := own.Share(g, i)
			if share == 0 {
				continue
			}
			own.Blocks[g].HoleVariances(variances, i, w.holes)
			if p.errors != nil {
				_, leverage, beyond := p.describe(w, g, i)
				for h, j := range w.holes {
					variances[h] += p.groups[g].Noise[j]*leverage[h] + beyond[h]*beyond[h]
				}
			} else if share < 1 {
				b.Blocks[g].Expected(w.perHole(&w.second), i, w.holes)
			}
			for h, j := range w.holes {
				if p.errors != nil || share < 1 {
					between := w.second[h] - dense.Row(filled, i)[j]
					variances[h] += between * between
				}
				out[j] += share * variances[h]
			}
		}
		for _, j := range w.holes {
			out[j] = math.Sqrt(out[j])
		}
	})
}
