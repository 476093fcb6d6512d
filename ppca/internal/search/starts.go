package search

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// This file holds the starts of one Gaussian, and the one that the caller gives.

// givenStart is Start, with its noise pooled if the fit's is. Under a prior, its
// zero axes are regrown, since these rows may support them.
func givenStart(ctx context.Context, p *Problem) (lingauss.Mixture, error) {
	return p.truncated(ctx, p.Start.Mapped(func(g int, c lingauss.Component) lingauss.Component {
		if !p.Diagonal {
			c.Noise = p.pool(c.Noise)
		}
		if kept := c.Axes(); p.Prior != nil && kept < p.K {
			c = c.Known(p.K).Clone()
			for i, random := kept, p.random(g); i < p.K; i++ {
				em.Regrow(c, i, 0, random)
			}
		}
		return c
	}), p.K)
}

// truncated returns m with its k strongest axes. Only one Gaussian can have more.
func (p *Problem) truncated(ctx context.Context, m lingauss.Mixture, k int) (lingauss.Mixture, error) {
	if m.Components[0].W.Rows <= k {
		return m, nil
	}
	be := p.Backend.WithWorkers(p.Workers)
	c, lengths, err := m.Components[0].Canonical(ctx, be)
	if err != nil {
		return m, err
	}
	return lingauss.Single(c.Truncated(be, lengths, k)), nil
}

// RandomStart returns random loadings with little noise. With as much noise as
// the data has variance, the first steps would shrink the weak axes to nothing.
func (p *Problem) RandomStart(i int) lingauss.Component {
	const noiseShare = 1e-3 // of the variance
	random, noise := rand.New(rand.NewPCG(p.Seed, uint64(i))), p.pool(p.Columns.Variance)
	w := dense.New(p.K, len(noise))
	for at := range w.Data {
		w.Data[at] = math.Sqrt(noise[at%len(noise)]/float64(p.K)) * random.NormFloat64()
	}
	if p.K > 0 {
		floats.Scale(noiseShare, noise)
	}
	return lingauss.Component{Mean: p.Columns.Mean, W: w, Noise: noise}
}

func randomStart(i int) start {
	return func(_ context.Context, p *Problem) (lingauss.Mixture, error) {
		return lingauss.Single(p.RandomStart(i)), nil
	}
}

// principalStarts returns the first start of PPCA with holes. If that has spare
// axes which the fit will not keep, starts with fewer follow.
func (p *Problem) principalStarts(ctx context.Context) (_ []start, err error) {
	spare := 0
	if p.Prior == nil {
		spare, err = p.spareAxes(ctx)
	}
	if spare == 0 {
		return []start{principalStart(0)}, err
	}
	return []start{principalStart(spare), principalStart((spare + 1) / 3), principalStart(0)}, nil
}

// principalStart is the rough closed form or, given spare axes, the k strongest of
// a short overcomplete fit of a sample, in which an axis has room to turn round.
func principalStart(spare int) start {
	return func(ctx context.Context, p *Problem) (lingauss.Mixture, error) {
		const iterations, tolerance = 30, 0.2 // enough to turn, since the fit itself follows
		over := p.brief(iterations)
		over.K, over.Tol = min(p.K+spare, p.features()-1, p.rows()-2), tolerance
		if over.K <= p.K || over.CheckSize() != nil {
			c, err := p.closedForm(ctx, p.Data, p.Columns, p.Scaled)
			return lingauss.Single(c), err
		}
		var outcome em.Outcome
		c, err := over.closedForm(ctx, p.Data, p.Columns, p.Scaled)
		if err == nil {
			over, err = over.sample(ctx)
		}
		if err == nil {
			outcome, err = over.runEM(ctx, lingauss.Single(c))
		}
		if errors.Is(err, em.ErrUnbounded) {
			return principalStart(spare/2)(ctx, p)
		} else if err != nil {
			return lingauss.Mixture{}, err
		}
		c, _, err = outcome.Components[0].Canonical(ctx, p.Backend.WithWorkers(p.Workers))
		return lingauss.Single(c.Known(min(p.K, c.W.Rows))), err
	}
}

// closedForm returns a rough closed form of src with each hole at its column's
// mean. Filling shrinks a feature's covariances by the share of it that is seen,
// which the loadings undo. Under a prior it has fewer than K axes if the rows
// allow no more.
func (p *Problem) closedForm(ctx context.Context, src data.Source, columns *data.Marginals, scaled bool) (lingauss.Component, error) {
	const (
		leastSignal = 0.1  // of an eigenvalue, so that no axis starts collapsed
		leastNoise  = 0.01 // of the filled data's noise
	)
	d, k := p.features(), p.K
	if p.Prior != nil {
		k = max(0, min(k, columns.Rows-columns.Empty-2))
	}
	if columns.Missing > 0 {
		src = data.Filled(src, columns.Mean)
	}
	s, err := spectrum.Leading(ctx, src, spectrum.Settings{K: k, Scale: scaled, Rough: true, Backend: p.Backend, Workers: p.Workers, Seed: p.Seed})
	if err != nil {
		return lingauss.Component{}, err
	}
	if s.Rank <= k && p.Prior != nil && s.Rank > 0 {
		fewer := *p
		fewer.K = s.Rank - 1
		return fewer.closedForm(ctx, src, columns, scaled)
	} else if s.Rank <= k {
		return lingauss.Component{}, em.ErrUnbounded
	}

	noise, w := s.Residual/float64(d-k), s.Vectors
	explained, restore := make([]float64, d), slices.Repeat([]float64{1}, d)
	for j, seen := range columns.Seen {
		if seen > 0 { // some of the rows may lack a feature wholly
			restore[j] = s.Weight / seen
		}
		if scaled {
			restore[j] *= s.Scale[j]
		}
	}
	for i, value := range s.Values {
		vec.Scale(dense.Row(w, i), math.Sqrt(max(value-noise, leastSignal*value)))
	}
	vec.MulRows(w, w, restore)
	vec.AddColumnDots(explained, 1, w, w)
	left, shrink := make([]float64, d), make([]float64, d)
	for j, variance := range columns.Variance {
		left[j], shrink[j] = max(0, variance-explained[j]), 1
		if explained[j] > variance {
			shrink[j] = math.Sqrt(variance / explained[j])
		}
	}
	var scale []float64
	if scaled {
		scale = columns.Scale()
	}
	noise = max(min(lingauss.MeanVariance(left, scale), noise*s.Weight*float64(d)/columns.Cells()), leastNoise*noise)
	return lingauss.Component{Mean: columns.Mean, W: lingauss.Scaled(w, shrink), Noise: lingauss.Isotropic(noise, scale, d)}, nil
}

// scatteredStart has random loadings and random uniquenesses.
func scatteredStart(i int) start {
	const least, spread = 0.01, 0.5 // of a uniqueness
	return func(_ context.Context, p *Problem) (lingauss.Mixture, error) {
		random, d := p.random(i), p.features()
		c := lingauss.Component{Mean: p.Columns.Mean, W: dense.New(p.K, d), Noise: make([]float64, d)}
		for j, variance := range p.Columns.Variance {
			c.Noise[j] = variance * (least + spread*random.Float64())
			for l := range p.K {
				dense.Row(c.W, l)[j] = math.Sqrt(variance) * random.NormFloat64()
			}
		}
		return lingauss.Single(c), nil
	}
}

// anchoredStart is principal with some of its weaker factors each replaced by a
// single feature with little noise, since local maxima differ mostly in which
// features the factors follow closely. Every feature has its turn as the first.
func anchoredStart(principal lingauss.Component) kind {
	const uniqueness = 0.05 // low enough to hold the factor, and high enough for EM to move it
	return func(i int) start {
		return func(_ context.Context, p *Problem) (lingauss.Mixture, error) {
			random, c, variances := p.random(i), principal.Clone(), p.Columns.Variance
			copy(c.Noise, variances)
			turn := i - 1 - i/3 // every third start is scattered
			j := p.random(0).Perm(len(variances))[turn%len(variances)]
			for l := range 1 + random.IntN(c.W.Rows) {
				axis := dense.Row(c.W, c.W.Rows-1-l)
				clear(axis)
				axis[j], c.Noise[j] = math.Sqrt(variances[j]), uniqueness*variances[j]
				j = random.IntN(len(variances))
			}
			return lingauss.Single(c), nil
		}
	}
}
