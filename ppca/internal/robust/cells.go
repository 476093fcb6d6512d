package robust

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A round holds what the tests under one model share.
type round struct {
	*trimmer
	density *lingauss.Density
	sd      []float64 // of the noise
	n       float64   // rows of the fit, for each feature
	rate    float64   // of wild cells in those rows
	cutoff  float64   // for a cell

	// A cell's standard deviation is the model's times widen, and at least floor.
	widen, floor []float64

	// drift is the sum of the unit residuals of the rows outside the fit, and shared
	// the sum of their [z 1] in the same proportions.
	drift, shared []float64
	drifting      []int
}

// A view is one row under the model of a round, and a worker's room for it.
type view struct {
	i            int
	z, sd        []float64 // of each cell given the rest of the row; z is NaN in a hole
	miss         []float64 // each cell less that expectation
	latent       []float64
	distance     float64 // |latent|², as if the fit had not seen the row
	expected, of []float64
	cells        []float64
	block        latents
}

// each calls f, in parallel, on the listed rows. The z-scores are studentised, since
// a fit lies closer to its own rows than to others, much closer if they are few.
func (r *round) each(ctx context.Context, rows []int, f func(worker, at int, v *view)) error {
	const mostLeverage = 0.9
	views := make([]view, r.Workers)
	return r.density.Inspect(ctx, r.Backend.WithWorkers(1), r.Workers, only(r.rows.Hiding(r.hidden), rows), func(p *lingauss.Inspection, at int) {
		v, b := &views[p.Worker], &p.Blocks[0]
		v.i, v.latent = rows[p.Start+at], v.block.of(p, at)
		v.z, v.sd = p.Groups[0].Conditionals(b, at)
		v.miss = slices.Grow(v.miss[:0], len(v.z))[:len(v.z)]
		vec.Mul(v.miss, v.z, v.sd)
		v.distance = vec.Dot(v.latent, v.latent)
		leverage := (1 + v.distance) / r.n
		outside := 1 / math.Sqrt(1+min(leverage, 1/(1-mostLeverage)))
		if r.kept[v.i] {
			free := 1 - min(leverage, mostLeverage)
			vec.Scale(v.z, 1/math.Sqrt(free))
			v.distance /= free
		} else {
			vec.Scale(v.z, outside)
		}
		if hidden := r.hidden[v.i]; len(hidden) > 0 {
			v.expected, v.of = slices.Grow(v.expected[:0], len(hidden))[:len(hidden)], slices.Grow(v.of[:0], len(hidden))[:len(hidden)]
			b.Expected(v.expected, at, hidden)
			b.HoleVariances(v.of, at, hidden)
			for h, c := range r.verdicts[v.i].wild {
				j := c.Feature
				v.miss[j], v.sd[j] = c.Seen-v.expected[h], math.Sqrt(v.of[h])
				v.z[j] = v.miss[j] / v.sd[j] * outside
			}
		}
		f(p.Worker, p.Start+at, v)
	})
}

// measureColumns sets the standard deviations of cells from the median residual of
// each column, since a model of real data fits some columns better than others, and
// wild cells that it has not yet shed inflate its noise.
func (r *round) measureColumns(ctx context.Context) (values int, err error) {
	const (
		size     = 300 // cells of a column, which give its scale to 7%
		shedding = 2   // rounds, the start's included, after which the model's noise can be trusted
		chance   = 2   // the factor by which a column's median may fall short by chance
	)
	d := r.rows.D
	rows := r.pick(int(size*float64(r.count())/r.n), func(i int) bool { return r.kept[i] })
	z := dense.Reuse(&r.room, len(rows), d)
	if err := r.each(ctx, rows, func(_, at int, v *view) { copy(dense.Row(z, at), v.z) }); err != nil {
		return 0, err
	}
	r.widen, r.floor = make([]float64, d), slices.Clone(r.least)
	err = eachColumn(ctx, data.Of(z), r.Workers, func(j int, x []float64) {
		for i, v := range x {
			x[i] = math.Abs(v)
		}
		r.widen[j] = madToSD * median(x)
	})
	var varying []float64
	for j, widen := range r.widen {
		if r.least[j] == 0 {
			varying = append(varying, widen)
		}
	}
	usual := cmp.Or(median(varying), 1)
	if r.rounds > shedding {
		usual = max(usual, 1) // or heavy tails would be worn away, round by round
	}
	for j, widen := range r.widen {
		if r.widen[j] = cmp.Or(max(widen, min(usual, chance*widen)), usual); !r.Diagonal {
			r.floor[j] = max(r.floor[j], usual*r.sd[j]) // a cell within the common noise does no harm
		}
	}
	return int(r.n * float64(len(rows)) / float64(r.count()) * float64(d-r.latents.Cols)), err
}

// standardise puts v.z in robust standard deviations.
func (r *round) standardise(v *view) {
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
	const clipped = 3 // under any cutoff, so that one cell cannot fail its row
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

// measureDrift finds the direction in which the rows outside the fit lie.
func (r *round) measureDrift(ctx context.Context) error {
	d, k := r.rows.D, r.latents.Cols
	sums := dense.New(r.Workers, d+k+1)
	r.drifting = r.pick(r.sampleSize(), func(i int) bool { return !r.kept[i] })
	err := r.each(ctx, r.drifting, func(worker, _ int, v *view) {
		r.standardise(v)
		r.residuals(v)
		if squares := vec.Dot(v.z, v.z); squares > 0 {
			sum, unit := dense.Row(sums, worker), 1/math.Sqrt(squares)
			vec.Axpy(sum[:d], unit, v.z)
			vec.Axpy(sum[d:d+k], unit, v.latent)
			sum[d+k] += unit
		}
	})
	total := dense.Row(sums, 0)
	for worker := 1; worker < sums.Rows; worker++ {
		floats.Add(total, dense.Row(sums, worker))
	}
	r.drift, r.shared = total[:d], total[d:]
	return err
}

// wildCells returns the cells of v over the cutoff, but for those that may owe it to
// a wilder one, which shifts what the row predicts. They wait for the next round.
func (r *round) wildCells(v *view) (wild []fitted.Cause) {
	before := r.hidden[v.i]
	pull := func(j int) float64 { // leverage over its complement
		if _, hidden := slices.BinarySearch(before, int32(j)); hidden {
			return 0
		}
		return max(v.sd[j]*v.sd[j]/(r.sd[j]*r.sd[j])-1, 0)
	}
	wildest, shift := 0.0, 0.0
	for j, z := range v.z {
		if math.Abs(z) > r.cutoff {
			wild = append(wild, fitted.Cause{Feature: j, Z: z})
			if p := pull(j); p > 0 {
				wildest, shift = max(wildest, math.Abs(z)), shift+z*z*p
			}
		}
	}
	wild = slices.DeleteFunc(wild, func(c fitted.Cause) bool {
		p := pull(c.Feature)
		return math.Abs(c.Z) < wildest && math.Abs(c.Z)-math.Sqrt(p*max(shift-c.Z*c.Z*p, 0)) <= r.cutoff
	})
	if len(wild) > 0 {
		row := dense.Row(r.rows.Tile(v.i, v.i+1, 0, r.rows.D, &v.cells), 0)
		for at := range wild {
			c := &wild[at]
			c.Seen = row[c.Feature]
			c.Expected = c.Seen - v.miss[c.Feature]
		}
	}
	return wild
}
