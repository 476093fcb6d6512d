package ppca

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// fitMixture fits a mixture by EM, from Options.Start or the best of a race.
func (f *fitter) fitMixture(ctx context.Context) (*Model, error) {
	if err := f.checkMixture(); err != nil {
		return nil, err
	}
	find := f.racedMixture
	if f.Start != nil {
		find = f.givenMixture
	}
	start, floor, err := find(ctx)
	if err != nil {
		return nil, err
	}
	outcome, err := f.climb(ctx, start, floor)
	if err != nil {
		return nil, err
	}
	if f.exact(outcome.Mixture) {
		return nil, f.errExact()
	}
	outcome.Mixture = f.inOrder(outcome.Mixture)
	return f.fromFloored(ctx, outcome, floor)
}

func (f *fitter) checkMixture() error {
	if n, need := f.columns.Rows-f.columns.Empty, float64(f.Groups)*float64(f.k+2); float64(n) < need {
		return fmt.Errorf("%w: %d groups with k = %d need at least %.0f rows, and there are %d; use fewer groups or a smaller k", ErrDegenerate, f.Groups, f.k, need, n)
	}
	if floats.Max(f.columns.Variance) == 0 {
		return degenerate(0, f.k)
	}
	return f.checkVarying()
}

func (f *fitter) errExact() error {
	return fmt.Errorf("%w: %d groups with k = %d fit the rows exactly, as when there are too few distinct rows; use fewer groups or a smaller k", ErrDegenerate, f.Groups, f.k)
}

// racedMixture returns the best start that a race on a subsample finds, and the
// floor for its noise.
func (f *fitter) racedMixture(ctx context.Context) (m lingauss.Mixture, floor []float64, err error) {
	small, sample, err := f.subsample(ctx)
	if err != nil {
		return m, nil, err
	}
	c := small.mixtureContest()
	seeds, err := small.newSeeder(ctx, sample, c.floor)
	if err != nil {
		return m, nil, err
	}
	starts := small.entrants(6, 48, 2e8)
	best, err := c.race(ctx, starts, func(f *fitter, i int) (lingauss.Mixture, error) { return seeds.start(ctx, f, i) })
	for round := 0; err == nil && round < f.Groups && (round < starts-1 || best.flawed); round++ {
		var next runner
		next, err = c.reseat(ctx, best.Mixture)
		if best.LogLikelihood += c.margin(); compareRunners(best, next) <= 0 {
			break
		}
		best = next
	}
	if err != nil {
		return m, nil, err
	}
	if best.flawed && sample.N < f.columns.Rows-f.columns.Empty {
		// A group may be short of rows in the sample alone.
		c, best.spent = f.mixtureContest(), 0
		if err := c.run(ctx, f, &best, 8); err != nil {
			return m, nil, err
		}
	}
	f.raced = best.course
	return f.floored(best.Mixture, c.collapsed(best.Mixture))
}

// givenMixture returns Options.Start, with any group that no row belongs to
// moved to where it is of use, and the floor for its noise.
func (f *fitter) givenMixture(ctx context.Context) (m lingauss.Mixture, floor []float64, err error) {
	c := f.mixtureContest()
	m = allRaised(f.warmStart(), c.floor)
	for range f.Groups {
		probe := runner{Outcome: lingauss.Outcome{Mixture: m}}
		if err := c.run(ctx, f, &probe, 1); err != nil {
			return m, nil, err
		}
		dead := floats.MinIdx(probe.Weights)
		if probe.Weights[dead]*float64(f.columns.Rows) > 1e-3 {
			break
		}
		m = without(probe.Mixture, dead)
		if m, err = f.split(ctx, m, floats.MaxIdx(m.Weights)); err != nil {
			return m, nil, err
		}
	}
	if len(f.Start.AtFloor()) > 0 { // so that a resumed fit keeps a floor that had to rise
		return f.floored(m, c.collapsed(m))
	}
	return f.floored(m, nil)
}

func (f *fitter) mixtureContest() *contest {
	c := &contest{fitter: f, floor: f.floor(), firstLeg: 8}
	c.flawed = func(m lingauss.Mixture) bool { return len(c.collapsed(m)) > 0 }
	return c
}

// reseat takes away the group that m can best spare, and races the ways to
// split another in its place (Ueda et al. 2000). It mends a start that put two
// groups on one cluster and one on two, or let a group die or collapse.
func (c *contest) reseat(ctx context.Context, m lingauss.Mixture) (runner, error) {
	const tried = 8
	spare := c.collapsed(m)
	if len(spare) == 0 {
		left := make([]float64, c.Groups)
		err := c.inParallel(c.Groups, func(f *fitter, g int) error {
			e, err := f.eStep()(ctx, lingauss.NewDensity(f.Backend, f.Workers, without(m, g)))
			if err == nil {
				left[g] = e.LogLikelihood
			}
			return err
		})
		if err != nil {
			return runner{}, err
		}
		spare = append(spare, floats.MaxIdx(left))
	}
	m = without(m, spare[0])

	// The groups that spread the most weight the widest come first.
	bulk, order := make([]float64, len(m.Weights)), make([]int, len(m.Weights))
	for g, group := range m.Components {
		bulk[g] = -m.Weights[g] * floats.Sum(floats.DivTo(make([]float64, c.d), variancesOf(group), c.floor))
	}
	floats.ArgsortStable(bulk, order)
	return c.race(ctx, min(tried, len(order)), func(f *fitter, i int) (lingauss.Mixture, error) { return f.split(ctx, m, order[i]) })
}

// inOrder returns m with its heaviest group first. Groups of the same weight
// are in the order of their means.
func (f *fitter) inOrder(m lingauss.Mixture) (sorted lingauss.Mixture) {
	const tied = 1e-4
	order, scale := make([]int, len(m.Weights)), f.columns.Scale()
	floats.ArgsortStable(floats.ScaleTo(make([]float64, len(order)), -1, m.Weights), order)
	slices.SortStableFunc(order, func(a, b int) int {
		if math.Abs(m.Weights[a]-m.Weights[b]) > tied*m.Weights[a] {
			return cmp.Compare(m.Weights[b], m.Weights[a])
		}
		for j, mean := range m.Components[a].Mean {
			if other := m.Components[b].Mean[j]; math.Abs(mean-other) > tied*scale[j] {
				return cmp.Compare(mean, other)
			}
		}
		return 0
	})
	for _, g := range order {
		sorted.Weights, sorted.Components = append(sorted.Weights, m.Weights[g]), append(sorted.Components, m.Components[g])
	}
	return sorted
}
