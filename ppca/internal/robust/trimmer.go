package robust

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/order"
)

// A trimmer holds the weights, 0 or 1, of a table's rows and cells.
type trimmer struct {
	Settings
	rows data.Chunk

	kept     []bool    // the rows of the current fit
	hidden   [][]int32 // the features of each verdict's wild cells
	verdicts []verdict // of the last round
	lenient  bool      // the weights have settled once with many rows aside
	spread   float64   // of the kept rows' residual distances in the last round, over a Gaussian's; at least 1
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

	residual, latent chiSquare                 // distances from the subspace, and within it
	towards          [mostClusters + 1]float64 // the rows outside the fit
}

type chiSquare struct{ value, freedom float64 }

func newTrimmer(rows data.Chunk, s Settings) *trimmer {
	return &trimmer{
		Settings: s, rows: rows, spread: 1, kept: make([]bool, rows.N), hidden: make([][]int32, rows.N), verdicts: make([]verdict, rows.N),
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

// tested reports whether the round judges row i. The first, for the start, has only its sample.
func (t *trimmer) tested(i int) bool { return t.verdicts[i].cells > 0 && (t.rounds > 1 || t.kept[i]) }

// trim is a search.Trimmer: one round of tests.
func (t *trimmer) trim(ctx context.Context, c lingauss.Component) (_ data.Chunk, changed bool, err error) {
	t.rounds++
	r, rows := t.newRound(c), t.pick(t.rows.N, t.tested)
	if err = r.measureColumns(ctx); err == nil {
		err = r.findClusters(ctx)
	}
	if err == nil {
		err = r.each(ctx, rows, func(_, _ int, v *view) { r.judge(v) })
	}
	if err != nil {
		return data.Chunk{}, false, err
	}

	// A large group that is not remote is more likely a part of the bulk, such as one class
	// of three, unless the rest is Gaussian. So if the weights settle with many rows aside,
	// the cutoffs are widened by the excess variance of the residual distances.
	const many, widest = 0.25, 2 // a share of the rows; a factor
	scores, limit := r.scores(rows), 1.0
	crowded := float64(over(scores, limit)) > many*float64(len(rows))
	if crowded && t.lenient {
		limit = min(r.spread*r.spread, widest)
	}
	changed = r.apply(rows, scores, t.majorityCutoff(scores, len(rows), limit))
	if crowded && !t.lenient && !changed {
		t.lenient, changed = true, true
	}
	return t.bulk(), changed, nil
}

// apply sets the weights of the listed rows and their cells, and reports whether that
// is worth another round: if it sets aside something remote, or changes a share of the
// outliers. The share grows, since those near a cutoff can go in and out for ever.
func (r *round) apply(rows []int, scores []float64, limit float64) (changed bool) {
	const (
		sharePerRound = 0.01
		few           = 25  // outliers added to their count, so that from round 4 one change is not enough
		perCell       = 200 // and one more wild cell for so many cells
		remoteRow     = 2   // times the limit
	)
	var aside, rowChanges, cellChanges int
	r.hidden = slices.Clone(r.hidden) // which the last fit may still read
	for at, i := range rows {
		v := &r.verdicts[i]
		if v.aside = scores[at] > limit; v.aside {
			aside++
		}
		if v.aside == r.kept[i] {
			rowChanges, changed = rowChanges+1, changed || scores[at] > remoteRow*limit
		}
		features, same := make([]int32, len(v.wild)), 0
		for h, c := range v.wild {
			features[h] = int32(c.Feature)
			_, before := slices.BinarySearch(r.hidden[i], features[h])
			if before {
				same++
			}
			changed = changed || !v.aside && (r.capped[c.Feature] || !before && math.Abs(c.Z) > remote)
		}
		if !v.aside {
			cellChanges += len(features) + len(r.hidden[i]) - 2*same
		}
		r.kept[i], r.hidden[i] = !v.aside, features
	}
	share := sharePerRound * float64(r.rounds)
	return changed || float64(rowChanges) > share*float64(aside+few) || float64(cellChanges) > share*float64(r.wild+few+r.cells/perCell)
}

// majorityCutoff raises a limit on scores until the rows within it are the majority of n,
// with enough to spare for the axes.
func (t *trimmer) majorityCutoff(scores []float64, n int, limit float64) float64 {
	least := min(max((n+t.K+2)/2, t.K+3), len(scores))
	if len(scores)-over(scores, limit) >= least {
		return limit
	}
	return order.Nth(slices.Clone(scores), least-1)
}
