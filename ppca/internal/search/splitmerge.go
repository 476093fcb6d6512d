package search

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// splitAndMerge returns the round that takes away the group that the leader can best
// spare, and splits another in its place (Ueda et al. 2000). It mends a start that put two
// groups on one cluster and one on two, or let a group die or collapse. Repeated, it has
// rivals for as long as the last ones won, up to so many times unless the leader is degenerate.
func (pl *plan) splitAndMerge(times, leg int) round {
	const tried = 8 // of the groups to split
	last := math.NaN()
	return func(ctx context.Context, leader runner) (rivals []start, _ int, err error) {
		if leader.Value == last || times <= 0 && !leader.degenerate {
			return nil, 0, nil
		}
		last, times = leader.Value, times-1
		m, err := pl.merged(ctx, leader.Mixture)
		if err != nil {
			return nil, 0, err
		}
		// The groups that spread the most weight the widest come first.
		spread, order := make([]float64, len(m.Weights)), make([]int, len(m.Weights))
		for g, c := range m.Components {
			variances := c.Variances()
			spread[g] = -m.Weights[g] * floats.Sum(floats.DivTo(variances, variances, pl.LeastNoise()))
		}
		floats.ArgsortStable(spread, order)
		for _, g := range order[:min(tried, len(order))] {
			rivals = append(rivals, func(ctx context.Context, p *Problem) (lingauss.Mixture, error) { return p.split(ctx, m, g) })
		}
		return rivals, leg, nil
	}
}

// merged returns m less a collapsed group, or else the one that the rows miss least.
func (pl *plan) merged(ctx context.Context, m lingauss.Mixture) (lingauss.Mixture, error) {
	if collapsed := pl.collapsed(m); len(collapsed) > 0 {
		return without(m, collapsed[0]), nil
	}
	left := make([]float64, pl.Groups)
	err := pl.each(pl.Groups, pl.Groups, func(p *Problem, g int) (err error) {
		left[g], err = p.LogLikelihood(ctx, lingauss.NewDensity(p.Backend, p.Workers, without(m, g)))
		return err
	})
	return without(m, floats.MaxIdx(left)), err
}

// splitForEmptyGroups returns the given start with any group that no row belongs to
// replaced by half of the heaviest, and sets the floor for its run.
func (p *Problem) splitForEmptyGroups(ctx context.Context, given runner) (lingauss.Mixture, error) {
	const dead = 1e-3 // rows
	m := given.Mixture
	for range p.Groups {
		probe, err := p.brief(1).runEM(ctx, m)
		if err != nil {
			return m, err
		}
		lightest := floats.MinIdx(probe.Weights)
		if probe.Weights[lightest]*float64(p.Columns.Rows) > dead {
			break
		}
		m = without(probe.Mixture, lightest)
		if m, err = p.split(ctx, m, floats.MaxIdx(m.Weights)); err != nil {
			return m, err
		}
	}
	var collapsed []int
	if len(AtFloor(p.Start.Mixture, p.Start.Floor)) > 0 { // so that a resumed fit keeps a floor that had to rise
		collapsed = p.collapsed(m)
	}
	return p.settleFloor(m, collapsed)
}

// without returns m less one of its groups.
func without(m lingauss.Mixture, g int) lingauss.Mixture {
	m.Components = slices.Delete(slices.Clone(m.Components), g, g+1)
	m.Weights = slices.Delete(slices.Clone(m.Weights), g, g+1)
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	return m
}

// split returns m with group g cut in two across its longest axis, or across a
// random one if it has none.
func (p *Problem) split(ctx context.Context, m lingauss.Mixture, g int) (lingauss.Mixture, error) {
	// The mean and standard deviation of one half of a standard normal.
	const offset, width = 0.8, 0.6
	c, _, err := m.Components[g].Canonical(ctx, p.Backend.WithWorkers(p.Workers))
	if err != nil {
		return m, err
	}
	random, across := rand.New(rand.NewPCG(p.Seed, probeStream)), lingauss.Roots(c.Noise)
	for j := range across {
		across[j] *= random.NormFloat64() / math.Sqrt(float64(len(across)))
	}
	if c.W.Rows > 0 {
		axis := dense.Row(c.W, 0)
		vec.Axpy(across, lingauss.Orientation(axis, lingauss.Roots(c.Noise)), axis)
		floats.Scale(width, axis)
	}
	one, other := c.Clone(), c.Clone()
	vec.Axpy(one.Mean, offset, across)
	vec.Axpy(other.Mean, -offset, across)
	m = lingauss.Mixture{Weights: append(slices.Clone(m.Weights), m.Weights[g]/2), Components: append(slices.Clone(m.Components), other)}
	m.Weights[g], m.Components[g] = m.Weights[g]/2, one
	return m, nil
}
