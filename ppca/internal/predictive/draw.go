package predictive

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// A Draw is one imputation. Its rows share one draw of the parameters' errors, as
// multiple imputation requires (Rubin 1987), and each cell has the mean and the
// standard deviation that the Predictor states.
type Draw struct {
	*Predictor
	seed  uint64
	noise float64 // multiplies the noise's standard deviation

	// shifts returns a matrix for each group, with a row for each feature: the error
	// of [w; μ] for noise of variance 1, and then a standard normal value.
	shifts func() []blas64.General
}

// NewDraw returns the draw of the given seed.
func (p *Predictor) NewDraw(seed uint64, noise float64) *Draw {
	return &Draw{p, seed, noise, sync.OnceValue(func() (shifts []blas64.General) {
		for g, r := range p.groups {
			k, random := p.density.Groups[g].K, normal.ForRow(^seed, g)
			all, e, work := dense.New(len(r.slot), k+2), make([]float64, k+1), make([]float64, vec.Packed(k+1))
			random.Fill(all.Data)
			for j, slot := range r.slot {
				if shift := dense.Row(all, j)[:k+1]; slot == 0 {
					vec.Scale(shift, math.Sqrt(at(r.Leverage, j)))
				} else {
					copy(e, shift)
					clear(shift)
					lingauss.AddDraw(shift, e, r.Own[slot-1].Covariance, work)
				}
			}
			shifts = append(shifts, all)
		}
		return shifts
	})}
}

// Fill draws the holes of rows, which are those of b and are numbered from first.
func (p *Draw) Fill(w *Workspace, b *lingauss.Batch, rows blas64.General, first int) error {
	w.Hold(p.Predictor, b, rows)
	return p.eachRow(w, b, func(own *lingauss.Batch, i int) {
		random := normal.ForRow(p.seed, first+i)
		g := random.Pick(len(b.Blocks), func(g int) float64 { return own.Share(g, i) })
		if p.gap != nil { // the row's group is the same for each gap, and the rest is not
			random = normal.ForRow(normal.Mix(p.seed+uint64(p.gap[w.holes[0]])), first+i)
		}
		var shift, beyond []float64 // shift is the second conditioning's mean, less the fill
		if p.errors != nil {
			shift = w.perHole(&w.shift)
			own.Expected(shift, w.perHole(&w.second), i, w.holes)
			fill := w.perHole(&w.values)
			b.Expected(fill, w.perHole(&w.second), i, w.holes)
			vec.Axpy(shift, -1, fill)
			_, _, beyond = p.describe(w, g, i)
		}
		block, row, values := &own.Blocks[g], dense.Row(rows, i), w.perHole(&w.values)
		block.Perturb(i, &random)
		block.Expected(values, i, w.holes)
		noise := w.perHole(&w.leverage)
		random.Fill(noise)
		for h, j := range w.holes {
			row[j] = values[h] + p.noise*block.C.SD[j]*noise[h]
		}
		if p.errors == nil {
			return
		}

		k := block.C.K
		latent := dense.Reuse(&w.latent, 1, k+2).Data // [z 1], and then a standard normal value
		clear(latent)
		vec.AddMulVecTrans(latent[:k], 1, block.C.F, block.Mean(i))
		latent[k] = 1
		random.Fill(latent[k+1:])
		shifts := p.shifts()[g]
		for h, j := range w.holes {
			drawn := dense.Row(shifts, int(j))
			row[j] += (latent[k+1]-1)*shift[h] + block.C.SD[j]*vec.Dot(drawn[:k+1], latent) + drawn[k+1]*beyond[h]
		}
	})
}
