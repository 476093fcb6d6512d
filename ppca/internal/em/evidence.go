package em

import (
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Evidence is the [Objective] of variational Bayes: a lower bound on the log of
// the marginal likelihood, under MStep.Prior. The loop extrapolates the posterior
// means and the noise. The posterior covariances take the EM step alongside.
type Evidence struct{ Likelihood }

// Evaluate implements [Objective].
func (o *Evidence) Evaluate(ctx context.Context, p *Point, m lingauss.Mixture) error {
	return o.Likelihood.Evaluate(ctx, p, m.Mapped(func(g int, c lingauss.Component) lingauss.Component {
		if c.Covariances == nil {
			c.Covariances = o.MStep.Prior.Guess(c, o.Columns.Seen, m.Weights[g])
		}
		return c
	}))
}

// Prune implements [Objective]. An axis that the data does not support soon has
// loadings of zero, but EM takes its prior variance there only like 1/t. So it is
// dropped once all its loadings together are within one standard error of zero.
func (o *Evidence) Prune(ctx context.Context, p *Point) (m lingauss.Mixture, pruned bool, err error) {
	be := o.MStep.Backend.WithWorkers(o.MStep.Workers)
	shortest := func(g int) float64 { // in standard deviations of the noise
		return math.Sqrt(float64(len(o.Columns.Seen)) / (p.Weights[g] * o.Columns.Cells() * o.MStep.Prior.Unit))
	}
	for g, c := range p.Components {
		pruned = pruned || c.ShorterThan(be.WithWorkers(1), o.MStep.Workers, shortest(g))
	}
	if !pruned {
		return m, false, nil
	}
	m, lengths, err := o.Move(p, p.EMStep()).Canonical(ctx, be)
	if err != nil {
		return m, false, err
	}
	pruned = false
	for g, c := range m.Components {
		if k := slices.IndexFunc(lengths[g], func(length float64) bool { return length < shortest(g) }); k >= 0 {
			c = c.Transformed(be, dense.Rows(dense.Identity(c.W.Rows), 0, k))
			c.Covariances.LogDet = math.Inf(-1)
			m.Components[g], pruned = c, true
		}
	}
	return m, pruned, nil
}

// Escape implements [Objective]. No collapsed axis is left to regrow.
func (o *Evidence) Escape(_ context.Context, m lingauss.Mixture) (lingauss.Mixture, bool, error) {
	return m, false, nil
}
