package search

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/goppca/goppca/ppca/internal/data"
)

// SampleRows returns rows in memory that stand for the data: all of them if they
// are few, and otherwise a weighted sample. None is empty.
func (p *Problem) SampleRows(ctx context.Context) (data.Chunk, error) {
	const (
		usualRows, usualCells = 3000, 4 << 20 // enough to tell maxima apart, in at most 32 MB
		perParameter          = 24            // cells of a feature for each of its parameters
		leastSeen             = 0.1           // the share of the cells below which the sample grows no more
		slack                 = 1.5           // a table within this factor of the size is taken whole
	)
	size := max(min(usualRows, usualCells/float64(p.features())), perParameter*float64(p.Groups*(p.K+2))/max(1-p.missing(), leastSeen))
	src, rate := p.Data, size/p.Columns.Weight
	if p.Columns.Empty > 0 {
		src = data.WithoutEmpty(src)
	}
	if float64(p.Columns.Rows) <= slack*size {
		if all, held := src.(data.Chunk); held {
			return all, nil
		}
		rate = math.Inf(1)
	}
	return data.Sample(ctx, src, rate, rand.New(rand.NewPCG(p.Seed, sampleStream)))
}

// sample returns the same problem on SampleRows.
func (p Problem) sample(ctx context.Context) (*Problem, error) {
	rows, err := p.SampleRows(ctx)
	if p.Data = rows; err != nil || rows.N == p.Columns.Rows {
		return &p, err
	}
	if rows, err = rows.Compact(ctx, p.Workers); err != nil {
		return nil, err
	}
	p.Data = rows
	columns, err := data.Describe(ctx, rows, p.Workers)
	if err != nil {
		return nil, err
	}
	// The whole data sets the units, since a feature may be unseen or constant here.
	// But the E-step of one Gaussian takes complete rows' marginals for their own sums.
	if p.Groups > 1 || columns.Missing > 0 {
		columns.Mean, columns.Variance = p.Columns.Mean, p.Columns.Variance
	}
	for j, variance := range columns.Variance {
		if variance == 0 && p.Columns.Variance[j] > 0 {
			columns.Variance[j] = p.Columns.Variance[j]
		}
	}
	p.Columns = columns
	return &p, nil
}
