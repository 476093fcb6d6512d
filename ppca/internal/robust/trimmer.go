package robust

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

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

// tested reports whether the round judges row i. The first, for the start, has only its sample.
func (t *trimmer) tested(i int) bool { return t.verdicts[i].cells > 0 && (t.rounds > 1 || t.kept[i]) }

// trim is a search.Trimmer: one round of tests.
func (t *trimmer) trim(ctx context.Context, c lingauss.Component) (_ data.Chunk, changed bool, err error) {
	// The share of the outliers that must change to be worth another round. It grows,
	// since those near the cutoffs can go in and out for ever.
	t.rounds++
	unsettled := 0.01 * float64(t.rounds)
	r, rows := t.newRound(c), t.pick(t.rows.N, t.tested)
	if err = r.measureColumns(ctx); err == nil {
		err = r.measureDrift(ctx)
	}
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
		v := &t.verdicts[i]
		features := make([]int32, 0, len(v.wild))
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
	changed = float64(rowChanges) > unsettled*float64(aside) || float64(cellChanges) > unsettled*float64(r.wild)
	if crowded && !t.lenient && !changed {
		t.lenient, changed = true, true
	}
	return t.bulk(), changed, nil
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
