package robust

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// measureColumns sets the cutoff for cells, and the centre and scale of each column's
// z-scores from their medians. A model of real data fits some columns better than
// others, and wild cells that it has not yet shed inflate its noise.
func (r *round) measureColumns(ctx context.Context) error {
	const (
		size   = 300 // cells of a column, which give its scale to 7%
		burnIn = 2   // rounds, the start's included, after which the model's noise can be trusted
		chance = 2   // the factor by which a column's median may fall short by chance

		// With few rows, a column's wild cells can bend its fit until they all hide. So for
		// some rounds no column's scale is more than so many times the usual one.
		unmasking, widest = 4, 1.5

		// They can even win it an axis, which is then overfitted to them. So in those rounds
		// a column with such a leverage, so many times the mean one, has a narrower scale.
		highLeverage, overMean, narrower = 0.25, 4, 0.4
	)
	d := r.rows.D
	rows := r.pick(int(size*float64(r.count())/r.n), func(i int) bool { return r.kept[i] })
	z := dense.Reuse(&r.room, len(rows), d)
	if err := r.each(ctx, rows, func(_, at int, v *view) { copy(dense.Row(z, at), v.z) }); err != nil {
		return err
	}
	r.centre, r.widen, r.floor, r.capped = make([]float64, d), make([]float64, d), slices.Clone(r.least), make([]bool, d)
	err := data.Of(z).EachColumn(ctx, lingauss.Share(r.Workers, z.Rows*d*lingauss.ScalarCost), func(j int, x []float64) error {
		r.centre[j], r.widen[j] = locate(x)
		return nil
	})
	var varying []float64
	for j, widen := range r.widen {
		if r.least[j] == 0 {
			varying = append(varying, widen)
		}
	}
	usual := cmp.Or(median(varying), 1)
	if r.rounds > burnIn {
		usual = max(usual, 1) // or heavy tails would be worn away, round by round
	}
	for j, widen := range r.widen {
		if 1 < r.rounds && r.rounds <= unmasking {
			widen = min(widen, widest*usual)
		}
		if r.rounds <= unmasking && r.leverages[j] > max(highLeverage, overMean*float64(r.latents.Cols)/float64(d)) {
			widen *= narrower
		}
		r.capped[j] = widen < r.widen[j]
		if r.Diagonal {
			widen = max(widen, min(usual, chance*widen))
		} else {
			r.floor[j] = max(r.floor[j], usual*r.sd[j]) // a cell within the common noise does no harm
		}
		r.widen[j] = cmp.Or(widen, usual)
	}
	values := r.n * float64(len(rows)) / float64(r.count()) * float64(d-r.latents.Cols)
	r.cutoff = cutoff(r.near, 2*r.cells, int(values))
	return err
}

// standardise puts v.z in robust standard deviations.
func (r *round) standardise(v *view) {
	floats.Sub(v.z, r.centre)
	for j, sd := range v.sd {
		if unit := r.widen[j] * sd; unit > r.floor[j] {
			v.z[j] /= r.widen[j]
		} else {
			v.z[j] *= sd / r.floor[j]
		}
	}
}

// residuals turns v.z into residuals, with zeros in the holes and wild cells clipped.
// It returns the sum of squares of the other cells, and its degrees of freedom.
func (r *round) residuals(v *view) (squares, freedom float64) {
	const clipped = 3 // standard deviations: about the least cutoff, so that one cell seldom fails its row
	for j, z := range v.z {
		switch free := r.sd[j] / v.sd[j]; {
		case math.Abs(z) <= r.cutoff:
			v.z[j], squares, freedom = z*free, squares+z*z*free*free, freedom+free*free
		case math.IsNaN(z):
			v.z[j] = 0
		default:
			v.z[j] = math.Copysign(clipped, z)
		}
	}
	return squares, freedom
}

// wildCells returns the cells of v over the cutoff, but for those that may owe it to
// a wilder one, which shifts what the row predicts. They wait for the next round.
func (r *round) wildCells(v *view) []fitted.Cause {
	hidden, wildest, shift := r.hidden[v.i], 0.0, 0.0
	v.found, v.spare = v.found[:0], v.spare[:0]
	for j, z := range v.z {
		if !(math.Abs(z) > r.cutoff) {
			continue
		}
		for len(hidden) > 0 && int(hidden[0]) < j {
			hidden = hidden[1:]
		}
		pull := 0.0 // its leverage over the complement
		if len(hidden) == 0 || int(hidden[0]) != j {
			pull = max(v.sd[j]*v.sd[j]/(r.sd[j]*r.sd[j])-1, 0)
			wildest, shift = max(wildest, math.Abs(z)), shift+z*z*pull
		}
		v.found, v.spare = append(v.found, j), append(v.spare, pull)
	}
	if len(v.found) == 0 {
		return nil
	}
	wild, row := r.verdicts[v.i].wild[:0], dense.Row(r.rows.Tile(v.i, v.i+1, 0, r.rows.D, &v.cells), 0)
	for at, j := range v.found {
		if z, pull := v.z[j], v.spare[at]; math.Abs(z) >= wildest || math.Abs(z)-math.Sqrt(pull*max(shift-z*z*pull, 0)) > r.cutoff {
			wild = append(wild, fitted.Cause{Feature: j, Seen: row[j], Expected: row[j] - v.miss[j], Z: z})
		}
	}
	return wild
}
