package robust

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// mostClusters is the number of directions in which outlying rows are sought apart.
const mostClusters = 3

// clusters are the directions in which the rows outside the fit lie. A row of a bad
// cluster stands out far more along its direction than by its distance, to which
// every feature adds noise.
type clusters struct {
	rows, of []int // the rows, and the cluster of each, from 1

	// A row of sums adds up [e z 1]/|e| over a cluster, for the residuals e and latents z.
	// Row 0 is of them all. lengths has the squared length of each sum of e/|e|.
	sums    blas64.General
	lengths []float64
}

// findClusters groups the directions of the residuals by spherical k-means.
func (r *round) findClusters(ctx context.Context) error {
	const size, iterations = 200, 3 // rows that show a direction well enough
	c, d, k := &r.clusters, r.rows.D, r.latents.Cols
	c.rows = r.pick(size, func(i int) bool { return r.tested(i) && !r.kept[i] })
	if len(c.rows) == 0 {
		return nil
	}
	units := dense.Reuse(&r.room, len(c.rows), d+k+1)
	err := r.each(ctx, c.rows, func(_, at int, v *view) {
		r.standardise(v)
		r.residuals(v)
		unit := append(append(append(dense.Row(units, at)[:0], v.z...), v.latent...), 1)
		vec.Scale(unit, 1/max(math.Sqrt(vec.Dot(v.z, v.z)), 1))
	})
	if err != nil {
		return err
	}

	// Each seed is the row that is least like the sums so far.
	c.sums, c.of = dense.New(1+min(mostClusters, len(c.rows)/2), d+k+1), make([]int, len(c.rows))
	c.lengths = make([]float64, c.sums.Rows)
	vec.AddColumns(dense.Row(c.sums, 0), make([]float64, d+k+1), units, nil)
	be, cosines := r.Backend.WithWorkers(1), dense.New(units.Rows, c.sums.Rows)
	for step := 1; ; step++ {
		be.Gemm(blas.NoTrans, blas.Trans, 1, dense.Cols(units, 0, d), dense.Cols(c.sums, 0, d), 0, cosines)
		for g := range c.lengths {
			e := dense.Row(c.sums, g)[:d]
			c.lengths[g] = vec.Dot(e, e)
		}
		if step == c.sums.Rows+iterations || c.sums.Rows == 1 {
			return nil
		}
		least, seed := math.Inf(1), 0
		for at := range units.Rows {
			row := dense.Row(cosines, at)[:min(step, cosines.Cols)]
			for g := range row {
				row[g] /= math.Sqrt(max(c.lengths[g], negligible))
			}
			if step >= c.sums.Rows {
				c.of[at] = 1 + floats.MaxIdx(row[1:])
			} else if most := floats.Max(row[min(1, step-1):]); most < least {
				least, seed = most, at
			}
		}
		if step < c.sums.Rows {
			copy(dense.Row(c.sums, step), dense.Row(units, seed))
			continue
		}
		dense.Clear(dense.Rows(c.sums, 1, c.sums.Rows))
		for at, g := range c.of {
			floats.Add(dense.Row(c.sums, g), dense.Row(units, at))
		}
	}
}

// towards returns the length of v's residuals, which have so many degrees of freedom,
// along each direction. A row is not compared with its own part of a sum. Rows outside
// the fit also share its error, which makes them look alike and is taken off.
func (c *clusters) towards(r *round, v *view, freedom float64) (along [mostClusters + 1]float64) {
	d, k := len(v.z), len(v.latent)
	at, member := slices.BinarySearch(c.rows, v.i)
	for g, length := range c.lengths {
		sum := dense.Row(c.sums, g)
		dot, shared := vec.Dot(v.z, sum[:d]), vec.Dot(v.latent, sum[d:d+k])+sum[d+k]
		if member && (g == 0 || g == c.of[at]) {
			squares := vec.Dot(v.z, v.z)
			norm := max(math.Sqrt(squares), 1)
			dot, length, shared = dot-squares/norm, length-(2*dot-squares/norm)/norm, shared-(1+v.distance)/norm
		}
		if !r.kept[v.i] {
			dot -= freedom * shared / (r.n + 1 + v.distance)
		}
		if length > 0.5 { // some other row is in it
			along[g] = dot / math.Sqrt(length)
		}
	}
	return along
}
