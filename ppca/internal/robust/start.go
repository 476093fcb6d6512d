package robust

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
	"github.com/goppca/goppca/ppca/internal/search"
)

// startCutoff is the robust z-score from which the start leaves out a cell or a row.
// It may be eager, since the tests that follow take back what is ordinary.
const startCutoff = 3.3

// pick returns size of the rows that are eligible, or all if they are few.
func (t *trimmer) pick(size int, eligible func(i int) bool) (rows []int) {
	for i := range t.rows.N {
		if eligible(i) {
			rows = append(rows, i)
		}
	}
	if 2*len(rows) <= 3*size {
		return rows
	}
	picked := data.AtRandom(len(rows), size, rand.New(rand.NewPCG(normal.Mix(t.Seed), 1)))
	for at, i := range picked {
		picked[at] = rows[i]
	}
	return picked
}

// hideMarginal hides the cells that are wild for their column, and measures how far
// each row's cells lie from the medians.
func (t *trimmer) hideMarginal(ctx context.Context) error {
	const (
		fewest  = 3 // values that are more than a slip
		perAxis = 3 // cells from which a column is fitted well
	)
	d, sample := t.rows.D, t.rows.Pick(t.pick(t.sampleSize(), func(int) bool { return true }))
	centre, spread, bufs := make([]float64, d), make([]float64, d), make([][]float64, t.Workers)
	constant := make([]bool, d)
	err := sample.EachColumn(ctx, lingauss.Share(t.Workers, sample.N*d*lingauss.ScalarCost), func(j int, x []float64) error {
		cells := len(x)
		if centre[j], spread[j] = locate(x); spread[j] > 0 && cells >= min(perAxis*(t.K+2), sample.N/2) {
			return nil
		}
		// With most cells tied, the others set the scale. With few cells, which the model
		// would predict poorly, each is judged against the column's whole spread.
		x = slices.DeleteFunc(x, func(v float64) bool { return v == 0 })
		switch {
		case len(x) < fewest:
			spread[j], constant[j] = math.Inf(1), cells > 2*fewest
		case spread[j] == 0:
			spread[j] = median(x)
		}
		t.least[j] = spread[j]
		return nil
	})
	if err != nil {
		return err
	}
	usual := median(slices.DeleteFunc(slices.Clone(spread), func(s float64) bool { return math.IsInf(s, 1) }))
	for j := range spread {
		if !t.UnitFree() && usual > 0 && constant[j] {
			spread[j], t.least[j] = usual, usual // in common units, a spike in a constant column can still take an axis
		}
	}
	return data.VisitAt(ctx, t.rows, t.Workers, lingauss.BlockRows(d, 0), func(w int, run data.Chunk, lo, hi, first int) error {
		tile := run.Tile(lo, hi, 0, d, &bufs[w])
		for i := range tile.Rows {
			r := &t.verdicts[first+i]
			for j, x := range dense.Row(tile, i) {
				if math.IsNaN(x) {
					continue
				}
				z := (x - centre[j]) / spread[j]
				if r.cells++; math.Abs(z) > startCutoff {
					t.hidden[first+i], r.wild = append(t.hidden[first+i], int32(j)), append(r.wild, fitted.Cause{Feature: j, Seen: x, Expected: centre[j], Z: z})
				}
				t.radii[first+i] += min(z*z, startCutoff*startCutoff)
			}
			t.radii[first+i] /= float64(max(1, r.cells))
		}
		return nil
	})
}

// sampleSize returns how many rows the start needs.
func (t *trimmer) sampleSize() int {
	const usual, perAxis = 1000, 40
	return max(usual, perAxis*t.K)
}

// start keeps the rows of a sample that are not outlying in any projection. It
// looks in the span of a fit with spare axes: a cluster of bad rows that could take
// an axis of the model has one there, and any other shows in the residuals.
func (t *trimmer) start(ctx context.Context, p search.Problem) error {
	const spare, iterations = 4, 5 // axes; EM steps, which only undo the filling of holes
	rows := t.pick(t.sampleSize(), func(i int) bool { return t.verdicts[i].cells > len(t.hidden[i]) })
	if len(rows) <= t.K+2 {
		return em.ErrUnbounded
	}
	clear(t.kept)
	radii := make([]float64, len(rows))
	for at, i := range rows {
		t.kept[i], radii[at] = true, t.radii[i]
	}
	// No row counts for more than the median one, so that scattered rows cannot use up the spare axes.
	sample, usual := t.bulk(), median(radii)
	sample.Weights = make([]float64, len(rows))
	for at, i := range rows {
		if sample.Weights[at] = 1; t.radii[i] > usual && usual > 0 {
			sample.Weights[at] = usual / t.radii[i]
		}
	}
	p.Diagonal, p.Scaled, p.K = false, t.UnitFree(), max(t.K, min(t.K+spare, t.rows.D-1, len(rows)/4))
	once := func(ctx context.Context, c lingauss.Component) (data.Chunk, bool, error) {
		kept, _, err := t.trim(ctx, c)
		return kept, false, err
	}
	p.MaxIter = iterations
	err := p.Trim(ctx, sample, once)
	for ; errors.Is(err, em.ErrUnbounded) && p.K > t.K; err = p.Trim(ctx, sample, once) {
		p.K--
	}
	if err != nil {
		return err
	}

	t.spread = 1 // that of so rough a fit says nothing of the bulk
	rows = slices.DeleteFunc(rows, func(i int) bool { return !t.kept[i] })
	latents := dense.New(len(rows), t.latents.Cols)
	for at, i := range rows {
		copy(dense.Row(latents, at), dense.Row(t.latents, i))
	}
	scores, err := outlyingness(ctx, t.Backend.WithWorkers(1), latents)
	if err != nil {
		return err
	}
	// A bad row may pass for a good one without its wildest cells, so such rows go too.
	for at, i := range rows {
		if len(t.hidden[i]) > 0 {
			scores[at] = max(scores[at], math.Nextafter(startCutoff, math.Inf(1)))
		}
	}
	clear(t.kept)
	limit := t.majorityCutoff(scores, len(radii), startCutoff)
	for at, i := range rows {
		t.kept[i] = scores[at] <= limit
	}
	return nil
}
