package ppca

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// maskRows is the most rows from which the pattern of the holes is judged.
const maskRows = 512

// A mask has a bit set for each sampled row in which a feature is missing.
type mask [maskRows / 64]uint64

// shared counts the rows that are in both masks.
func (a *mask) shared(b *mask) float64 {
	count := 0
	for i := range a {
		count += bits.OnesCount64(a[i] & b[i])
	}
	return float64(count)
}

// patterned reports whether features tend to go missing together, as in merged
// studies, split questionnaires and dropout. The likelihood then has poor local
// maxima however many rows there are: an axis can settle with opposite signs on
// two sets of features that are seldom seen together.
func (f *fitter) patterned(ctx context.Context) (bool, error) {
	const leastMissing, leastSquaredCorrelation = 0.03, 0.01
	if f.columns.Cells() > (1-leastMissing)*f.columns.Weight*float64(f.d) {
		return false, nil
	}
	masks, n, err := f.sampleMasks(ctx)
	var excess, pairs float64
	for i := range masks {
		for j := range i {
			a, b := &masks[i], &masks[j]
			p, q := a.shared(a)/n, b.shared(b)/n
			if variances := p * (1 - p) * q * (1 - q); variances > 0 {
				covariance := a.shared(b)/n - p*q
				excess, pairs = excess+covariance*covariance/variances-1/(n-1), pairs+1
			}
		}
	}
	return excess > leastSquaredCorrelation*pairs, err
}

// sampleMasks returns the masks of a few features over n rows that are not empty.
func (f *fitter) sampleMasks(ctx context.Context) (masks []mask, n float64, err error) {
	const mostFeatures = 40
	random := rand.New(rand.NewPCG(f.Seed, 3))
	features, wanted := spaced(random, f.d, mostFeatures), spaced(random, f.columns.Rows, maskRows)
	masks = make([]mask, len(features))
	var first, taken int
	var buf []float64
	err = f.data.Each(ctx, func(c data.Chunk) error {
		for ; len(wanted) > 0 && wanted[0] < first+c.N; wanted = wanted[1:] {
			i := wanted[0] - first
			row := dense.Row(c.Tile(i, i+1, 0, f.d, &buf), 0)
			if !slices.ContainsFunc(row, func(x float64) bool { return !math.IsNaN(x) }) {
				continue
			}
			for m, j := range features {
				if math.IsNaN(row[j]) {
					masks[m][taken/64] |= 1 << (taken % 64)
				}
			}
			taken++
		}
		first += c.N
		return ctx.Err()
	})
	return masks, float64(taken), err
}

// spaced returns a random number from each of at most the given number of
// equal parts of [0, n), in order.
func spaced(random *rand.Rand, n, most int) []int {
	picks := make([]int, min(n, most))
	for i := range picks {
		lo, hi := parallel.Span(n, len(picks), i)
		picks[i] = lo + random.IntN(hi-lo)
	}
	return picks
}

// spareAxes returns how many axes a roomy start has beyond k.
func (f *fitter) spareAxes() int {
	const least, most = 3, 10
	return min(max(f.k, least), most)
}

// roomyStart returns the k strongest axes of a short fit that has spare ones, in
// which an axis has room to turn round. Without room it returns the filled start.
func (f *fitter) roomyStart(ctx context.Context, spare int) (lingauss.Component, error) {
	roomy := *f
	roomy.k = min(f.k+spare, f.d-1, f.columns.Rows-f.columns.Empty-2)
	if roomy.k <= f.k || roomy.checkColumns() != nil {
		return f.filledStart(ctx, f.data, f.columns, f.Scale)
	}
	outcome, err := roomy.sketch(ctx)
	if errors.Is(err, ErrDegenerate) || errors.Is(err, lingauss.ErrUnbounded) {
		return f.roomyStart(ctx, spare/2)
	} else if err != nil {
		return lingauss.Component{}, err
	}
	c, _, err := outcome.Components[0].Canonical(ctx, f.Backend.WithWorkers(f.Workers))
	if err == nil {
		c.W = dense.Rows(c.W, 0, f.k)
	}
	return c, err
}

// sketch returns a short, loose fit of a sample of the rows.
func (f *fitter) sketch(ctx context.Context) (lingauss.Outcome, error) {
	const iterations, tolerance = 30, 0.2
	start, err := f.filledStart(ctx, f.data, f.columns, f.Scale)
	if err != nil {
		return lingauss.Outcome{}, err
	}
	small, _, err := f.subsample(ctx)
	if err != nil {
		return lingauss.Outcome{}, err
	}
	settings := small.loopSettings()
	settings.Progress, settings.MaxIter, settings.Tol = nil, iterations, tolerance
	return lingauss.Iterate(ctx, lingauss.Single(start), small.eStep(), settings)
}
