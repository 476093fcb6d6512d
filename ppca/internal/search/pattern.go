package search

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
)

// leastMissing is the share of the cells below which holes are too few to mislead a search.
const leastMissing = 0.03

// spareAxes returns how many axes beyond K the search needs: none, unless
// features tend to go missing together, as in merged studies, split questionnaires
// and dropout. The objective then has poor local maxima however many rows there
// are: an axis can settle with opposite signs on two sets of features that are
// seldom seen together. Rows that merely differ in how many cells they lack give
// all pairs of features the same mild correlation, which is no pattern.
func (p *Problem) spareAxes(ctx context.Context) (_ int, err error) {
	const (
		leastSquaredCorrelation = 0.01    // between two features' holes, on average and beyond chance
		mostCommon              = 0.5     // mean correlation that is put down to the rows
		rows, features          = 512, 40 // enough to measure that to a tenth of itself
		least, most             = 3, 10   // spare axes
	)
	if p.K == 0 || p.Textbook || p.missing() < leastMissing {
		return 0, nil
	}
	random := rand.New(rand.NewPCG(p.Seed, 3))
	columns := spaced(random, p.features(), features)
	sample, held := p.Data.(data.Chunk)
	if rate := rows / p.Columns.Weight; held { // only a few columns are read, so a view will do
		sample = sample.Filter(func(i int) bool { return random.Float64() < rate*sample.Weight(i) })
	} else if sample, err = data.Sample(ctx, p.Data, p.Workers, rate, random); err != nil {
		return 0, err
	}
	masks, n := data.Presence(sample, p.Workers, columns)
	var sum, excess, pairs float64
	for i, a := range masks {
		for _, b := range masks[:i] {
			p, q := float64(a.Shared(a))/float64(n), float64(b.Shared(b))/float64(n)
			if variances := p * (1 - p) * q * (1 - q); variances > 0 {
				r := (float64(a.Shared(b))/float64(n) - p*q) / math.Sqrt(variances)
				sum, excess, pairs = sum+r, excess+r*r-1/float64(n-1), pairs+1
			}
		}
	}
	if 0 < sum && sum < mostCommon*pairs {
		excess -= sum * sum / pairs
	}
	if excess <= leastSquaredCorrelation*pairs {
		return 0, nil
	}
	return min(max(p.K, least), most), nil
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
