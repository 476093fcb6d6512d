package search

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Budgets are in multiply-adds for one iteration of all the starts. A core does
// about 1e7 of them in a millisecond, the per-row work included. Each is what
// that model's local maxima are worth: rare in PPCA, and the rule in a mixture.
const (
	ppcaBudget, factorBudget, mixtureBudget = 3e6, 6e6, 2e8

	mostPPCAStarts, mostStarts = 8, 48
)

// afford returns Starts, or else as many starts as the budget pays for, from least to most.
func (p *Problem) afford(least, most int, budget float64) int {
	if p.Starts > 0 {
		return p.Starts
	}
	// The work for each row and for each cell is about that of so many more features and axes.
	const perRow, perCell = 32, 16
	work := float64(p.Groups) * float64(p.Columns.Rows+2*p.K) * float64(p.features()+perRow) * float64(p.K+perCell)
	return max(least, int(min(float64(most), budget/work)))
}

// A kind of start makes start i, which has random numbers of its own.
type kind func(i int) start

// table returns starts 1 to n−1: those of opening, and then the kinds of cycle in turn.
func table(n int, opening []start, cycle ...kind) []start {
	starts := slices.Clone(opening[:min(len(opening), n-1)])
	for turn := 0; len(starts) < n-1; turn++ {
		starts = append(starts, cycle[turn%len(cycle)](1+len(starts)))
	}
	return starts
}

// plan returns that of p's model, and sets p's floor.
func (p *Problem) plan(ctx context.Context) (*plan, error) {
	switch p.floor = p.LeastNoise(); {
	case p.Groups > 1:
		return p.planMixture(ctx)
	case p.Diagonal:
		return p.planFactors(ctx)
	}
	return p.planPPCA(ctx)
}

// planPPCA races other starts only where the run from the first suggests local
// maxima. Complete data has none.
func (p *Problem) planPPCA(ctx context.Context) (_ *plan, err error) {
	const (
		manyHoles = 0.25 // the missing share from which a small table's likelihood often has several maxima
		longRun   = 20   // iterations, which a run with only one maximum in reach seldom takes
		doubtful  = 3    // starts that doubt is worth on a table of any size, and the factor on the budget
		leg       = 200  // iterations, since the way to the best maximum is often the slowest
	)
	pl := &plan{Problem: p, first: randomStart(0), reportFirst: true}
	if p.Columns.Holes() && p.Data != nil && (p.Start == nil || p.Start.Unfinished) {
		var opening []start
		if opening, err = p.principalStarts(ctx); err != nil {
			return nil, err
		}
		n := 1 // starts
		rivals := func(_ context.Context, first runner) ([]start, int, error) {
			long, budget := first.Iterations > longRun || p.Start != nil, ppcaBudget
			if long {
				budget *= doubtful
			}
			switch {
			case !first.Converged:
			case long && (len(opening) > 1 || p.dominatedByOneFeature(first.Components[0])):
				n = p.afford(doubtful, mostPPCAStarts, budget)
			case p.Prior == nil && p.missing() > manyHoles, p.Spare > 0, p.Starts > 0:
				n = p.afford(1, mostPPCAStarts, budget)
			}
			return table(n, opening[1:], randomStart), leg, nil
		}
		// A resumed run has lost its secants, and so may reach another maximum than
		// it was heading for. Where that is cheap, the start that it replaced is a rival.
		replaced := func(context.Context, runner) ([]start, int, error) {
			if p.Start == nil || n == 1 && p.Spare == 0 || p.afford(1, 2, doubtful*ppcaBudget) == 1 {
				return nil, 0, nil
			}
			return opening[:1], leg, nil
		}
		if pl.first = opening[0]; p.K > 0 && !p.Textbook {
			pl.rounds = []round{rivals, replaced}
		}
	}
	if p.Start != nil {
		pl.first = givenStart
	}
	if p.Spare > 0 {
		pl.rounds = append(pl.rounds, p.withoutSpareAxes)
	}
	return pl, nil
}

// dominatedByOneFeature reports whether an axis of c is, as an outlier or large
// units make it. Rows that lack the feature leave such an axis free to explain
// something else, and each choice is a local maximum.
func (p *Problem) dominatedByOneFeature(c lingauss.Component) bool {
	const mostLeverage = 0.8 // the feature's share in its own denoised value
	return floats.Max(lingauss.NewConditioner(p.Backend, p.Workers, c.Known(c.W.Rows)).Leverages(nil)) > mostLeverage
}

// planFactors starts from PPCA of the standardised data, and races other starts
// where they are cheap.
func (p *Problem) planFactors(ctx context.Context) (_ *plan, err error) {
	const (
		withHoles  = 5      // the factor on the budget, since local maxima are more common
		whenEasy   = 10     // its divisor, if the first start converges within the probe and off the floor
		probe, leg = 40, 10 // iterations: what an easy fit takes at most, and what ranks the starts
	)
	if p.Start != nil {
		return &plan{Problem: p, first: givenStart}, nil
	}
	standard := *p
	standard.Diagonal, standard.Scaled, standard.floor = false, true, nil
	if p.Prior != nil {
		standard.Prior = standard.NewPrior(p.Prior.Unit)
	}
	spare, err := standard.spareAxes(ctx)
	if err != nil {
		return nil, err
	}
	principal, err := principalStart(spare)(ctx, &standard)
	if err != nil {
		return nil, err
	}
	pl, budget := &plan{Problem: p}, factorBudget
	pl.first = func(context.Context, *Problem) (lingauss.Mixture, error) { return principal, nil }
	if p.Columns.Holes() {
		budget *= withHoles
	}
	if principal.Components[0].W.Rows == 0 || p.afford(1, 2, budget) == 1 {
		return pl, nil
	}

	anchored := anchoredStart(principal.Components[0])
	pl.probe, pl.rounds = probe, []round{func(_ context.Context, first runner) ([]start, int, error) {
		if first.Converged && len(AtFloor(first.Mixture, p.floor)) == 0 {
			budget /= whenEasy
		}
		return table(pl.afford(1, mostStarts, budget), nil, anchored, scatteredStart, anchored), leg, nil
	}}
	pl.Problem, err = p.sample(ctx)
	return pl, err
}

// planMixture races partitions of a sample, and improves the winner by split-and-merge.
func (p *Problem) planMixture(ctx context.Context) (_ *plan, err error) {
	const (
		leastStarts = 6 // one or two of each kind
		leg         = 8 // iterations, in which the groups sort their rows
	)
	small := p
	if p.Data != nil {
		if small, err = p.sample(ctx); err != nil {
			return nil, err
		}
		p.floor = small.withSteps(p.floor)
		small.floor = p.floor
	} else if p.Start.Floor != nil {
		p.floor = p.Start.Floor
	}
	if p.Start != nil {
		return &plan{Problem: p, first: givenStart, settle: p.splitForEmptyGroups}, nil
	}

	s, err := small.newPartitioner(ctx)
	if err != nil {
		return nil, err
	}
	// k-means finds groups that lie apart, and the others find groups that cross.
	kMeans, sphered, random, patches := s.kind(s.kMeans), s.kind(s.spheredKMeans), s.kind(s.random), s.kind(s.patches)
	n := small.afford(leastStarts, mostStarts, mixtureBudget)
	partitions := func(context.Context, runner) ([]start, int, error) {
		return table(n, nil,
			random, sphered, random, kMeans, random, patches, random, patches,
			random, patches, random, kMeans, random, patches, random, patches), leg, nil
	}
	pl := &plan{Problem: small, first: kMeans(0)}
	pl.rounds = append([]round{partitions}, slices.Repeat([]round{pl.splitAndMerge(n-1, leg)}, p.Groups)...)
	pl.settle = func(ctx context.Context, winner runner) (_ lingauss.Mixture, err error) {
		judge := small
		if winner.degenerate && small.rows() < p.rows() { // a group may be short of rows in the sample alone
			judge = p
			if winner.Outcome, err = p.brief(leg).runEM(ctx, winner.Mixture); err != nil {
				return winner.Mixture, err
			}
		}
		return p.settleFloor(winner.Mixture, judge.collapsed(winner.Mixture))
	}
	return pl, nil
}
