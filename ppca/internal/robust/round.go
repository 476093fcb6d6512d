package robust

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A round holds what the tests under one model share.
type round struct {
	*trimmer
	density *lingauss.Density
	sd      []float64 // of the noise
	n       float64   // rows of the fit, for each feature
	cutoff  float64   // for a cell

	cells, wild, near int // in those rows: observed, wild, and wild but not remote

	// In a complete row, a cell has these leverages, and given the others its standard
	// deviation is the noise's times inflation.
	leverages, inflation []float64
	mostLeverage         float64

	// A column's z-scores have this centre. A cell's standard deviation is the model's
	// times widen, and at least floor.
	centre, widen, floor []float64
	capped               []bool // widen is less than was measured, so these columns' verdicts are not final

	clusters clusters
}

func (t *trimmer) newRound(c lingauss.Component) *round {
	r := &round{trimmer: t, density: lingauss.NewDensity(t.Backend, t.Workers, lingauss.Single(c))}
	r.sd, r.leverages = r.density.Groups[0].SD, r.density.Groups[0].Leverages(nil)
	r.mostLeverage, r.inflation = floats.Max(r.leverages), make([]float64, len(r.sd))
	for j, h := range r.leverages {
		r.inflation[j] = lingauss.Studentiser(1 - h)
	}
	cells := 0
	for i, v := range t.verdicts {
		if !t.kept[i] {
			continue
		}
		cells, r.wild = cells+v.cells, r.wild+len(v.wild)
		for _, c := range v.wild {
			if math.Abs(c.Z) < remote {
				r.near++
			}
		}
	}
	r.n, r.cells = max(float64(cells)/float64(t.rows.D), 1), max(cells, 1)
	t.latents = dense.Reuse(&t.latents.Data, t.rows.N, c.W.Rows)
	return r
}

// A view is one row under the model of a round, and a worker's room for it.
type view struct {
	i        int
	z, sd    []float64 // of each cell given the rest of the row; z is NaN in a hole
	miss     []float64 // each cell less its expectation
	latent   []float64
	distance float64 // |latent|², as if the fit had not seen the row

	block                              latents
	expected, spare, cells, deviations []float64
	holes                              []int32
	found                              []int
}

// each calls f, in parallel, on the listed rows. The z-scores are studentised, since
// a fit lies closer to its own rows than to others, much closer if they are few.
func (r *round) each(ctx context.Context, rows []int, f func(worker, at int, v *view)) error {
	const mostLeverage = 0.9
	views := make([]view, r.Workers)
	return r.density.Inspect(ctx, r.Backend.WithWorkers(1), r.Workers, r.rows.Hiding(r.hidden).Pick(rows), func(p *lingauss.Inspection, at int) {
		v, b := &views[p.Worker], &p.Blocks[0]
		v.i, v.latent = rows[p.Start+at], v.block.of(p, at)
		r.condition(v, p, at)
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
			v.expected, v.spare = slices.Grow(v.expected[:0], len(hidden))[:len(hidden)], slices.Grow(v.spare[:0], len(hidden))[:len(hidden)]
			b.Expected(v.expected, at, hidden)
			b.HoleVariances(v.spare, at, hidden)
			for h, c := range r.verdicts[v.i].wild {
				j := c.Feature
				v.miss[j], v.sd[j] = c.Seen-v.expected[h], math.Sqrt(v.spare[h])
				v.z[j] = v.miss[j] / v.sd[j] * outside
			}
		}
		f(p.Worker, p.Start+at, v)
	})
}

// condition sets the z, sd and miss of v's observed cells. A row whose holes barely
// change its cells' leverages takes those of a complete row, at a small part of the cost.
// That can only understate a z-score.
func (r *round) condition(v *view, p *lingauss.Inspection, at int) {
	const slight = 0.05 // the share of a conditional variance
	b, d, lost := &p.Blocks[0], r.rows.D, 0.0
	if v.holes = v.holes[:0]; b.Observed(at) < d {
		v.holes = b.AppendHoles(v.holes, at)
	}
	for _, j := range v.holes {
		lost += r.leverages[j] / float64(max(b.C.K, 1))
	}
	if v.miss == nil {
		v.miss, v.deviations = make([]float64, d), make([]float64, d)
	}
	if r.mostLeverage*lost > slight*(1-r.mostLeverage)*(1-lost) {
		v.z, v.sd = p.Groups[0].Conditionals(b, at)
	} else {
		v.z, v.sd = p.Groups[0].Residuals(b, at), v.deviations
		vec.Mul(v.z, v.z, r.inflation)
		vec.Mul(v.sd, r.sd, r.inflation)
	}
	vec.Mul(v.miss, v.z, v.sd)
}
