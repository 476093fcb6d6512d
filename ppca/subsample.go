package ppca

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// subsample returns a fitter of rows in memory on which to race starts: all the
// rows if they are few, and otherwise a weighted sample. No row of it is empty.
func (f *fitter) subsample(ctx context.Context) (*fitter, data.Chunk, error) {
	const usualRows, usualCells = 3000, 4 << 20
	observed := f.columns.Cells() / f.columns.Weight / float64(f.d)
	size := max(min(usualRows, usualCells/float64(f.d)), 24*float64(f.Groups*(f.k+2))/max(observed, 0.1))
	rate := size / f.columns.Weight
	if float64(f.columns.Rows) <= 1.5*size {
		rate = math.Inf(1)
	}

	src := f.data
	if f.columns.Empty > 0 {
		src = data.WithoutEmpty(src)
	}
	sample, held := src.(data.Chunk)
	if !held || !math.IsInf(rate, 1) {
		var err error
		if sample, err = data.Sample(ctx, src, rate, rand.New(rand.NewPCG(f.Seed, 2))); err != nil {
			return nil, sample, err
		}
	}
	small := *f
	small.data = sample
	if sample.N == f.columns.Rows {
		return &small, sample, nil
	}
	columns, err := lingauss.Describe(ctx, sample, f.Workers)
	if err != nil {
		return nil, sample, err
	}
	// The whole data sets the units, in which a feature may be unseen here.
	columns.Mean, columns.Variance = f.columns.Mean, f.columns.Variance
	small.columns = columns
	return &small, sample, nil
}
