package robust

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A trimmer holds the weights, 0 or 1, of a table's rows and cells.
type trimmer struct {
	Settings
	rows data.Chunk

	kept     []bool    // the rows of the current fit
	hidden   [][]int32 // the features of each verdict's wild cells
	verdicts []verdict // of the last round
	lenient  bool      // the weights have settled once with many rows aside
	rounds   int       // so far

	least   []float64 // standard deviation of each feature's cells: 0 unless most are tied
	radii   []float64 // each row's mean square robust z-score, column by column
	latents blas64.General
	room    []float64
}

// A verdict is what a round found in a row.
type verdict struct {
	cells int // observed
	wild  []fitted.Cause
	aside bool

	residual, latent chiSquare // distances from the subspace, and within it
	drift            float64   // towards the rows outside the fit
}

type chiSquare struct{ value, freedom float64 }

func newTrimmer(rows data.Chunk, s Settings) *trimmer {
	return &trimmer{
		Settings: s, rows: rows, kept: make([]bool, rows.N), hidden: make([][]int32, rows.N), verdicts: make([]verdict, rows.N),
		least: make([]float64, rows.D), radii: make([]float64, rows.N),
	}
}

func (t *trimmer) count() (kept int) {
	for _, k := range t.kept {
		if k {
			kept++
		}
	}
	return kept
}

// trim is a search.Trimmer: one round of tests.
func (t *trimmer) trim(ctx context.Context, c lingauss.Component) (_ data.Chunk, changed bool, err error) {
	// The share of the outliers that must change to be worth another round. It grows,
	// since those near the cutoffs can go in and out for ever.
	t.rounds++
	unsettled := 0.01 * float64(t.rounds)
	var cells, wild, near int
	for i, v := range t.verdicts {
		if t.kept[i] {
			cells, wild = cells+v.cells, wild+len(v.wild)
			for _, c := range v.wild {
				if math.Abs(c.Z) < remote {
					near++
				}
			}
		}
	}
	r := &round{
		trimmer: t, density: lingauss.NewDensity(t.Backend, t.Workers, lingauss.Single(c)), sd: lingauss.Roots(c.Noise),
		n: max(float64(cells)/float64(t.rows.D), 1), rate: float64(wild) / float64(cells),
	}
	t.latents = dense.Reuse(&t.latents.Data, t.rows.N, c.W.Rows)
	values, err := r.measureColumns(ctx)
	if r.cutoff = cutoff(near, 2*cells, values); err == nil {
		err = r.measureDrift(ctx)
	}
	rows := t.pick(t.rows.N, func(i int) bool { return t.verdicts[i].cells > 0 })
	if err == nil {
		err = r.each(ctx, rows, func(_, _ int, v *view) { r.judge(v) })
	}
	if err != nil {
		return data.Chunk{}, false, err
	}

	scores := r.scores(rows)
	// A large group that is not remote is more likely a part of the bulk, such as one class
	// of three. So if the weights settle with many rows aside, the cutoffs are widened.
	const many, wider = 0.25, 2 // a share of the rows; a factor
	limit, crowded := 1.0, float64(over(scores, 1)) > many*float64(len(rows))
	if crowded && t.lenient {
		limit = wider
	}
	limit = t.sparing(scores, len(rows), limit)
	var rowChanges, aside, cellChanges int
	t.hidden = slices.Clone(t.hidden) // which the last fit may still read
	for at, i := range rows {
		v, features := &t.verdicts[i], t.hidden[i][:0:0]
		for _, c := range v.wild {
			features = append(features, int32(c.Feature))
		}
		if v.aside = scores[at] > limit; v.aside {
			aside++
		} else if !slices.Equal(features, t.hidden[i]) {
			cellChanges += max(1, len(features)-len(t.hidden[i]), len(t.hidden[i])-len(features))
		}
		if v.aside == t.kept[i] {
			rowChanges++
		}
		t.kept[i], t.hidden[i] = !v.aside, features
	}
	changed = float64(rowChanges) > unsettled*float64(aside) || float64(cellChanges) > unsettled*float64(wild)
	if crowded && !t.lenient && !changed {
		t.lenient, changed = true, true
	}
	return t.bulk(), changed, nil
}

// judge tests the cells of a row, and measures the row.
func (r *round) judge(v *view) {
	const (
		usualShare = 0.02 // of a row's cells, which may always be wild
		scaleBias  = 4    // over the rows: what the columns' scales, being estimates, add to other rows' squares
		leastSpare = 2    // cells beyond k, without which any one of them could be the wild one
	)
	out, k := &r.verdicts[v.i], len(v.latent)
	copy(dense.Row(r.latents, v.i), v.latent)
	r.standardise(v)
	out.wild = r.wildCells(v)
	squares, freedom := r.residuals(v)

	// A row is not compared with its own part of the drift. Rows outside the fit also
	// share its error, which makes them look alike.
	along, length := vec.Dot(v.z, r.drift), vec.Dot(r.drift, r.drift)
	if norm := math.Sqrt(vec.Dot(v.z, v.z)); !r.kept[v.i] && norm > 0 {
		shared := vec.Dot(v.latent, r.shared[:k]) + r.shared[k]
		if _, own := slices.BinarySearch(r.drifting, v.i); own {
			along, length, shared = along-norm, length-2*along/norm+1, shared-(1+v.distance)/norm
		}
		along -= freedom * shared / (r.n + 1 + v.distance)
		squares /= 1 + scaleBias/r.spare()
	}
	if out.drift = 0; length > 0.5 { // some other row is in it
		out.drift = along / math.Sqrt(length)
	}

	// The wild cells that chance does not explain count against the row, the mildest first.
	excused := min(max(plausible(out.cells, r.rate), int(usualShare*float64(out.cells))), out.cells-r.K-leastSpare)
	if excess := len(out.wild) - max(excused, 0); excess > 0 {
		for _, c := range slices.SortedFunc(slices.Values(out.wild), func(a, b fitted.Cause) int { return cmp.Compare(a.Z*a.Z, b.Z*b.Z) })[:excess] {
			squares, freedom = squares+min(c.Z*c.Z, 1e100), freedom+1
		}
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
	fold := func() {
		centre, sd := amongKept()
		for at, v := range test {
			test[at] = (v - centre) / max(sd, 1)
		}
		limit := discover(test, 2*len(r.room))
		for at, z := range test {
			if z/limit > scores[at] {
				scores[at] = z / limit
			}
		}
	}
	// A distance has an F law, whose cube root is nearly normal (Paulson 1942).
	foldF := func(least float64, of func(at int, v *verdict) (c chiSquare, denominator float64)) {
		const leastFreedom = 0.5
		for at, i := range rows {
			c, _ := of(at, &r.verdicts[i])
			if test[at] = math.NaN(); c.freedom > leastFreedom {
				test[at] = math.Cbrt(c.value/c.freedom) / (1 - 2/(9*c.freedom))
			}
		}
		unit, _ := amongKept()
		unit = cmp.Or(max(unit, math.Cbrt(least)), 1)
		for at, i := range rows {
			c, denominator := of(at, &r.verdicts[i])
			a, b, root := 2/(9*c.freedom), 2/(9*denominator), test[at]/unit
			test[at] = (root - 1) * (1 - a) / math.Sqrt(a+b*root*root)
		}
		fold()
	}

	foldF(0, func(_ int, v *verdict) (chiSquare, float64) { return v.residual, r.spare() * v.residual.freedom })
	for at, i := range rows {
		test[at] = r.verdicts[i].drift
	}
	fold()
	// Rows that are far within the subspace only stretch it, so the others' discoveries do not lower their cutoff.
	foldF(r.n/r.spare(), func(at int, v *verdict) (chiSquare, float64) {
		if scores[at] > 1 && !r.kept[rows[at]] {
			return chiSquare{}, 1
		}
		return v.latent, r.spare()
	})
	return scores
}

// spare returns the degrees of freedom that the fit leaves in a column.
func (r *round) spare() float64 { return max(r.n-float64(r.latents.Cols+1), 1) }

// over counts the scores above a limit.
func over(scores []float64, limit float64) (count int) {
	for _, s := range scores {
		if s > limit {
			count++
		}
	}
	return count
}

// sparing raises a limit on scores until the rows within it are the majority of n,
// with enough to spare for the axes.
func (t *trimmer) sparing(scores []float64, n int, limit float64) float64 {
	least := min(max((n+t.K+2)/2, t.K+3), len(scores))
	if len(scores)-over(scores, limit) >= least {
		return limit
	}
	return slices.Sorted(slices.Values(scores))[least-1]
}
