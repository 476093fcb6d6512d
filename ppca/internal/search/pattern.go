package search

import (
	"context"
	"math/rand/v2"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
)

// spareAxes returns how many axes beyond K the first start needs: none, unless
// features tend to go missing together, as in merged studies, split questionnaires
// and dropout. The objective then has poor local maxima however many rows there
// are: an axis can settle with opposite signs on two sets of features that are
// seldom seen together.
func (p *Problem) spareAxes(ctx context.Context) (int, error) {
	const (
		leastMissing            = 0.03    // of the cells
		leastSquaredCorrelation = 0.01    // between two features' holes, on average and beyond chance
		rows, features          = 512, 40 // enough to measure that to a tenth of itself
		least, most             = 3, 10   // spare axes
	)
	if p.K == 0 || p.Textbook || p.missing() < leastMissing {
		return 0, nil
	}
	random := rand.New(rand.NewPCG(p.Seed, 3))
	columns := spaced(random, p.features(), features)
	sample, err := data.Sample(ctx, p.Data, p.Workers, rows/p.Columns.Weight, random)
	if err != nil {
		return 0, err
	}
	masks, n := data.Presence(sample, p.Workers, columns)
	var excess, pairs float64
	for i, a := range masks {
		for _, b := range masks[:i] {
			p, q := float64(a.Shared(a))/float64(n), float64(b.Shared(b))/float64(n)
			if variances := p * (1 - p) * q * (1 - q); variances > 0 {
				covariance := float64(a.Shared(b))/float64(n) - p*q
				excess, pairs = excess+covariance*covariance/variances-1/float64(n-1), pairs+1
			}
		}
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
