package robust

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// judge tests the cells of a row, and measures the row.
func (r *round) judge(v *view) {
	const (
		usualShare = 0.02  // of a row's cells, which may always be wild
		scaleBias  = 4     // over the rows: what the columns' scales, being estimates, add to other rows' squares
		largest    = 1e100 // square, so that sums stay finite
		leastSpare = 2     // cells beyond k, without which any one of them could be the wild one
	)
	out, k := &r.verdicts[v.i], len(v.latent)
	copy(dense.Row(r.latents, v.i), v.latent)
	r.standardise(v)
	out.wild = r.wildCells(v)
	squares, freedom := r.residuals(v)

	if out.towards = r.clusters.towards(r, v, freedom); !r.kept[v.i] {
		squares /= 1 + scaleBias/r.spare()
	}

	// The wild cells that chance does not explain count against the row, the mildest first.
	excused := min(max(plausible(out.cells, float64(r.wild)/float64(r.cells)), int(usualShare*float64(out.cells))), out.cells-r.K-leastSpare)
	if excess := len(out.wild) - max(excused, 0); excess > 0 {
		v.spare = v.spare[:0]
		for _, c := range out.wild {
			v.spare = append(v.spare, min(c.Z*c.Z, largest))
		}
		slices.Sort(v.spare)
		squares, freedom = squares+floats.Sum(v.spare[:excess]), freedom+float64(excess)
	}
	out.residual, out.latent = chiSquare{squares, freedom}, chiSquare{v.distance, float64(k)}
}

// scores returns the worst of each listed row's normal scores, each over the cutoff
// of its test.
func (r *round) scores(rows []int) []float64 {
	scores, test := make([]float64, len(rows)), make([]float64, len(rows))
	amongKept := func() (centre, sd float64) {
		r.room = r.room[:0]
		for at, i := range rows {
			if r.kept[i] && !math.IsNaN(test[at]) {
				r.room = append(r.room, test[at])
			}
		}
		return locate(r.room)
	}
	// Each test is centred on the rows of the fit, and takes their spread if that is the wider.
	fold := func(wider float64) (spread float64) {
		centre, sd := amongKept()
		for at, v := range test {
			test[at] = (v - centre) / max(sd, 1)
		}
		// What an earlier test has found does not lower this one's cutoff.
		values := 2 * len(r.room) // with a floor, the spread errs on one side only
		r.room = r.room[:0]
		for at, z := range test {
			if scores[at] <= 1 {
				r.room = append(r.room, z)
			}
		}
		limit := wider * discover(r.room, values)
		for at, z := range test {
			if z/limit > scores[at] {
				scores[at] = z / limit
			}
		}
		return max(sd, 1)
	}
	// A distance has an F law, whose cube root is nearly normal (Paulson 1942).
	foldF := func(least float64, of func(*verdict) (c chiSquare, denominator float64)) (spread float64) {
		const leastFreedom = 0.5
		for at, i := range rows {
			c, _ := of(&r.verdicts[i])
			if test[at] = math.NaN(); c.freedom > leastFreedom {
				test[at] = math.Cbrt(c.value/c.freedom) / (1 - 2/(9*c.freedom))
			}
		}
		unit, _ := amongKept()
		unit = cmp.Or(max(unit, math.Cbrt(least)), 1)
		for at, i := range rows {
			c, denominator := of(&r.verdicts[i])
			a, b, root := 2/(9*c.freedom), 2/(9*denominator), test[at]/unit
			test[at] = (root - 1) * (1 - a) / math.Sqrt(a+b*root*root)
		}
		return fold(1)
	}

	// A bulk that is not Gaussian has clusters of its own, so it takes more to tell a bad one.
	const widest = 1.5
	for g := range r.clusters.sums.Rows {
		for at, i := range rows {
			test[at] = r.verdicts[i].towards[g]
		}
		fold(min(r.spread, widest))
	}
	r.spread = foldF(0, func(v *verdict) (chiSquare, float64) { return v.residual, r.spare() * v.residual.freedom })
	foldF(r.n/r.spare(), func(v *verdict) (chiSquare, float64) { return v.latent, r.spare() })
	return scores
}

// spare returns the degrees of freedom that the fit leaves in a column.
func (r *round) spare() float64 { return max(r.n-float64(r.latents.Cols+1), 1) }
