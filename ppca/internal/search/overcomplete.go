package search

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca/internal/em"
)

// solveOvercomplete fits PPCA under a prior, with spare axes unless the holes look
// random. With too few, one axis comes to serve two ends: it follows one signal in the
// rows that have some features and another in those that lack them, and so swells and
// extrapolates. The leading axes of a fit that has enough do not.
func (p *Problem) solveOvercomplete(ctx context.Context) (r Result, err error) {
	const least = 6 // spare axes, from which the leading ones of real tables change little
	if p.Data == nil {
		p.Spare = p.Start.Spare
	} else if p.Spare, err = p.spareAxes(ctx); err != nil {
		return r, err
	} else if p.Spare > 0 || p.hasScarceFeatures() {
		p.Spare = max(p.Spare, least)
	}
	for p.Spare = min(p.Spare, p.features()-1-p.K); p.Spare > 0; p.Spare /= 2 {
		over := *p
		if over.K, over.Prior = p.K+p.Spare, p.Prior.Whole(); over.CheckSize() != nil {
			continue
		}
		if r, err = over.solve(ctx); errors.Is(err, em.ErrUnbounded) {
			continue
		} else if err != nil || !r.Converged || r.Components[0].W.Rows <= p.K {
			return r, err
		}
		// Blocks that few rows link can each take axes of their own, where K would serve all.
		over.K, over.Start = p.K, &Start{Mixture: r.Mixture}
		start, err := fromGiven(ctx, &over, 0)
		if err != nil {
			return r, err
		}
		rival := newRunner(start)
		if rival.Outcome, err = over.brief(min(r.Iterations, p.MaxIter)).runEM(ctx, start); err == nil {
			r.Outcome, err = over.adoptIfBetter(ctx, r.Outcome, rival)
		}
		return r, err
	}
	return p.solve(ctx)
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
