package search

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// This file decides on spare axes. With too few axes, one comes to serve two ends: it
// follows one signal in the rows that have some features and another in those that lack
// them, and so swells and extrapolates. The leading axes of a fit that has enough do not.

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
	random := rand.New(rand.NewPCG(p.Seed, probeStream))
	columns := spaced(random, p.features(), features)
	sample, err := data.Sample(ctx, p.Data, rows/p.Columns.Weight, random)
	if err != nil {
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

// keptSpareAxes returns how many the fit has to its end. Only PPCA under a prior can
// have any: a maximum of the likelihood must be one at K, so there they only serve a start.
func (p *Problem) keptSpareAxes(ctx context.Context) (spare int, err error) {
	const least = 6 // spare axes, from which the leading ones of real tables change little
	if p.Prior == nil || p.Groups > 1 || p.Diagonal || p.NoSpare {
		return 0, nil
	}
	if p.Data == nil {
		spare = p.Start.Spare
	} else if spare, err = p.spareAxes(ctx); spare > 0 || p.hasScarceFeatures() {
		spare = max(spare, least)
	}
	return min(spare, p.features()-1-p.K), err
}

// withoutSpareAxes is the round in which the leader meets its own strongest axes. Blocks
// that few rows link can each take axes of their own, where fewer would serve them all.
func (p *Problem) withoutSpareAxes(_ context.Context, leader runner) ([]start, int, error) {
	k := p.K - p.Spare
	if !leader.Converged || leader.Components[0].W.Rows <= k {
		return nil, 0, nil
	}
	strongest := func(ctx context.Context, p *Problem) (lingauss.Mixture, error) {
		return p.truncated(ctx, leader.Mixture, k)
	}
	return []start{strongest}, max(leader.Iterations, leader.total)/2 + 1, nil
}

// hasScarceFeatures reports whether the holes crowd into some features, and leave
// them few cells for their parameters, as values below a limit of detection do.
func (p *Problem) hasScarceFeatures() bool {
	const (
		perParameter = 4 // cells, under which a feature's loadings lean on the prior
		dispersion   = 2 // the variance of the features' cells, over that of random holes
	)
	c, missing := p.Columns, p.missing()
	rows := float64(p.rows()) / c.Weight // for each unit of weight
	return p.K > 0 && !p.Textbook && missing >= leastMissing && slices.Min(c.Seen)*rows < perParameter*float64(p.K+1) &&
		stat.Variance(c.Seen, nil)*rows*rows > dispersion*float64(p.rows())*missing*(1-missing)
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
