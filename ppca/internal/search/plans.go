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

func fromGiven(ctx context.Context, p *Problem, _ int) (lingauss.Mixture, error) {
	m, be := p.given(), p.Backend.WithWorkers(p.Workers)
	if m.Components[0].W.Rows <= p.K {
		return m, nil
	}
	c, lengths, err := m.Components[0].Canonical(ctx, be)
	return lingauss.Single(c.Truncated(be, lengths, p.K)), err
}

// planPPCA reports the run from its first start, and races others only where
// that suggests local maxima. Complete data has none.
func (p *Problem) planPPCA(ctx context.Context) (*plan, error) {
	const (
		manyHoles = 0.25 // the missing share from which a small table's likelihood often has several maxima
		longRun   = 20   // iterations, which a run with only one maximum in reach seldom takes
		doubtful  = 3    // starts that doubt is worth on a table of any size, and the factor on the budget
		patience  = 200  // iterations before any is cut, since the way to the best maximum is often the slowest
	)
	pl := &plan{Problem: p, opening: []start{randomStart}, cycle: []start{randomStart}, probe: whole, leg: patience}
	searches := p.Columns.Holes() && p.Data != nil && (p.Start == nil || p.Start.Unfinished)
	spare := 0
	if searches {
		if p.Prior == nil { // under a prior, K already includes them
			var err error
			if spare, err = p.spareAxes(ctx); err != nil {
				return nil, err
			}
		}
		if pl.opening[0] = principalStart(spare); spare > 0 {
			pl.opening = append(pl.opening, principalStart((spare+1)/3), principalStart(0))
		}
	}
	if p.Start != nil {
		pl.opening[0] = fromGiven
	}
	if !searches || p.K == 0 || p.Textbook {
		return pl, nil
	}
	pl.entrants = func(_ context.Context, first runner) (int, error) {
		long, budget := first.Iterations > longRun || p.Start != nil, ppcaBudget
		if long {
			budget *= doubtful
		}
		switch {
		case !first.Converged || first.Iterations == p.MaxIter:
			return 1, nil
		case long && (spare > 0 || p.dominatedByOneFeature(first.Components[0])):
			return p.afford(doubtful, mostPPCAStarts, budget), nil
		case p.Prior == nil && p.missing() > manyHoles, p.Spare > 0:
			return p.afford(1, mostPPCAStarts, budget), nil
		}
		return max(1, p.Starts), nil
	}
	if p.Start != nil && p.afford(1, mostPPCAStarts, doubtful*ppcaBudget) > 1 {
		// A resumed run has lost its secants, and so may reach another maximum than
		// it was heading for. Where that is cheap, the uninterrupted search is a rival.
		pl.improve = func(ctx context.Context, winner runner, n int) (runner, error) {
			if n == 1 && p.Spare == 0 {
				return winner, nil
			}
			afresh := p.brief(p.MaxIter)
			afresh.Start = nil
			r, err := afresh.solve(ctx)
			if err == nil && r.Value > winner.Value {
				winner = runner{Outcome: r.Outcome}
			}
			return winner, err
		}
	}
	return pl, nil
}

// dominatedByOneFeature reports whether an axis of c is, as an outlier or large
// units make it. Rows that lack the feature leave such an axis free to explain
// something else, and each choice is a local maximum.
func (p *Problem) dominatedByOneFeature(c lingauss.Component) bool {
	const mostLeverage = 0.8 // the feature's share in its own denoised value
	return floats.Max(lingauss.NewConditioner(p.Backend, p.Workers, c.Known(c.W.Rows)).Leverages()) > mostLeverage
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
		return &plan{Problem: p, opening: []start{fromGiven}}, nil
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
	principal, err := principalStart(spare)(ctx, &standard, 0)
	if err != nil {
		return nil, err
	}
	first := func(context.Context, *Problem, int) (lingauss.Mixture, error) { return principal, nil }
	pl, budget := &plan{Problem: p, opening: []start{first}}, factorBudget
	if p.Columns.Holes() {
		budget *= withHoles
	}
	if principal.Components[0].W.Rows == 0 || p.afford(1, 2, budget) == 1 {
		return pl, nil
	}

	anchored := anchoredStart(principal.Components[0])
	pl.cycle, pl.probe, pl.leg = []start{anchored, scatteredStart, anchored}, probe, leg
	pl.entrants = func(_ context.Context, first runner) (int, error) {
		if first.Converged && len(AtFloor(first.Mixture, p.floor)) == 0 {
			budget /= whenEasy
		}
		return pl.afford(1, mostStarts, budget), nil
	}
	pl.Problem, err = p.sample(ctx)
	return pl, err
}

// planMixture races partitions of a sample, and improves the winner by
// split-and-merge. It sets p's floor for the last run.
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
		pl := &plan{Problem: p, opening: []start{fromGiven}}
		pl.improve = func(ctx context.Context, r runner, _ int) (runner, error) {
			return p.splitForEmptyGroups(ctx, r.Mixture)
		}
		return pl, nil
	}

	s, err := small.newPartitioner(ctx)
	if err != nil {
		return nil, err
	}
	// k-means finds groups that lie apart, and the others find groups that cross.
	kMeans, sphered, random, patches := s.start(s.kMeans), s.start(s.spheredKMeans), s.start(s.random), s.start(s.patches)
	pl := &plan{
		Problem: small, leg: leg, opening: []start{kMeans},
		cycle: slices.Concat(
			[]start{random, sphered, random, kMeans, random, patches, random, patches},
			[]start{random, patches, random, kMeans, random, patches, random, patches}),
		entrants: func(context.Context, runner) (int, error) {
			return small.afford(leastStarts, mostStarts, mixtureBudget), nil
		},
		degenerate: func(m lingauss.Mixture) bool { return len(small.collapsed(m)) > 0 },
	}
	pl.improve = func(ctx context.Context, winner runner, n int) (runner, error) {
		winner, err := pl.splitAndMerge(ctx, winner, n)
		if err != nil {
			return winner, err
		}
		judge := small
		if winner.degenerate && small.rows() < p.rows() { // a group may be short of rows in the sample alone
			judge, winner.Converged = p, false
			if winner.Outcome, err = p.brief(pl.leg).runEM(ctx, winner.Mixture); err != nil {
				return winner, err
			}
		}
		winner.Mixture, err = p.settleFloor(winner.Mixture, judge.collapsed(winner.Mixture))
		return winner, err
	}
	return pl, nil
}
