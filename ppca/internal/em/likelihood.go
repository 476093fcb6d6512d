package em

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Likelihood is the [Objective] of maximum likelihood. Without MStep.Floor,
// vanishing noise is [ErrUnbounded].
type Likelihood struct {
	EStep   lingauss.EStep
	MStep   lingauss.MStep
	Columns *data.Marginals // of the data that EStep reads
	Random  *rand.Rand

	leverages []float64
}

// Evaluate implements [Objective].
func (o *Likelihood) Evaluate(ctx context.Context, p *Point, m lingauss.Mixture) error {
	be, workers := o.MStep.Backend, o.MStep.Workers
	density := lingauss.NewDensity(be, workers, m)
	p.Rotated = slices.ContainsFunc(density.Groups, func(c *lingauss.Conditioner) bool { return c.Dependent })
	if p.Rotated {
		var err error
		if m, _, err = m.Canonical(ctx, be.WithWorkers(workers)); err != nil {
			return err
		}
		density = lingauss.NewDensity(be, workers, m)
	}
	density.Request = p.Request
	e, err := o.EStep(ctx, density)
	if err != nil {
		return err
	}
	defer density.Recycle()

	size := m.Size()
	*p = Point{
		Mixture: m, Value: e.LogLikelihood, Rounding: e.Rounding(), Rotated: p.Rotated, Fallback: p.Fallback[:0],
		Gradient: dense.Reuse(&p.Gradient, 1, size).Data, Step: dense.Reuse(&p.Step, 1, size).Data,
	}
	for g, c := range density.Groups {
		share := 1.0
		if len(m.Weights) > 1 {
			share = e.Groups[g].Weight(c.D, c.K) / o.Columns.Weight
		}
		m.LogWeights(p.Gradient)[g] = o.Columns.Weight * (share - m.Weights[g])
		m.LogWeights(p.Step)[g] = math.Log(max(share, lingauss.DeadWeight) / m.Weights[g])
		solve := o.MStep.Solve
		if !(share > lingauss.DeadWeight) {
			solve = o.MStep.Hold
		}
		s := solve(c, &e.Groups[g], m.Part(p.Gradient, g), m.Part(p.Step, g))
		p.Value, p.Slope, p.covariances = p.Value-s.Divergence, p.Slope+s.Slope, append(p.covariances, s.Covariances)
	}
	p.Slope += vec.Dot(m.LogWeights(p.Gradient), m.LogWeights(p.Step))
	if e.Groups[0].Squares != nil && !o.MStep.Textbook {
		o.fisherScoring(p, density)
	}
	if !math.IsNaN(p.Value + p.Slope) {
		p.curvature, err = e.Curvature(ctx, be.WithWorkers(workers), density.Groups[0], o.Columns)
	}
	return err
}

// Move implements [Objective].
func (o *Likelihood) Move(p *Point, v []float64) lingauss.Mixture {
	m := p.MovedInto(p.spare, v, o.MStep.Floor, o.MStep.Workers)
	for g := range m.Components {
		m.Components[g].Covariances = p.covariances[g]
	}
	return m
}

// Vanishing implements [Objective].
func (o *Likelihood) Vanishing(m lingauss.Mixture, factor float64) bool {
	if o.MStep.Floor != nil {
		return false
	}
	// The relative spacing of float64, and the share of a variance that its rounding leaves in a residual.
	const ulp, arithmetic = 0x1p-52, 1e-26
	rounding := 0.0
	for j, noise := range m.Components[0].Noise {
		spacing := ulp * o.Columns.Mean[j]
		rounding += (spacing*spacing + factor*arithmetic*o.Columns.Variance[j]) / noise
	}
	return rounding > float64(len(o.Columns.Mean))
}

// Prune implements [Objective]. An axis never lowers the likelihood.
func (o *Likelihood) Prune(context.Context, *Point) (m lingauss.Mixture, pruned bool, err error) {
	return m, false, nil
}

// Escape implements [Objective]. The likelihood is nearly flat where an axis has
// shrunk to almost nothing, even if it ought to grow, so it regrows such axes.
func (o *Likelihood) Escape(ctx context.Context, m lingauss.Mixture) (_ lingauss.Mixture, doubtful bool, err error) {
	const short = 0.1 // standard deviations of the noise
	nearlyShort := func(c lingauss.Component) bool {
		return c.ShorterThan(o.MStep.Backend.WithWorkers(1), o.MStep.Workers, 2*short)
	}
	if !slices.ContainsFunc(m.Components, nearlyShort) { // which is far cheaper than the lengths
		return m, false, nil
	}
	m, lengths, err := m.Canonical(ctx, o.MStep.Backend.WithWorkers(o.MStep.Workers))
	if err != nil {
		return m, false, err
	}
	for g, c := range m.Components {
		for i, length := range lengths[g] {
			if length <= short {
				doubtful = true
				Regrow(c, i, length, o.Random)
			}
		}
	}
	return m, doubtful, nil
}

// Regrow makes axis i of c, whose length is given in standard deviations of the
// noise, about as long as one of those, and tilts it at random.
func Regrow(c lingauss.Component, i int, length float64, random *rand.Rand) {
	const shortest = 1e-100 // that is safe to divide by
	axis := dense.Row(c.W, i)
	for j, noise := range c.Noise {
		axis[j] = axis[j]/max(length, shortest) + random.NormFloat64()*math.Sqrt(noise/float64(len(axis)))/2
	}
}
