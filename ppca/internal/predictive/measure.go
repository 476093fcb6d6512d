package predictive

import (
	"context"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Rows are the data of a fit.
type Rows struct {
	Columns *data.Marginals
	EStep   func(lingauss.Wanted) lingauss.EStep
	Sample  func(context.Context) (data.Chunk, error) // nil if the rows are elsewhere
	Prior   *lingauss.Prior                           // of the fit, if there are holes
	Unit    float64                                   // how many rows a weight of 1 counts as
	Backend backend.Backend
	Workers int
}

// mostCovariances is how many numbers the features' own covariances may take in
// all, which is about 40 MB of a model file.
const mostCovariances = 1 << 21

// Measure returns the errors of m, the fit of the rows. Unless that is one Gaussian
// of complete rows, it takes a pass over them, and returns their log-likelihood too.
func Measure(ctx context.Context, rows Rows, form fitted.Form, m lingauss.Mixture) (_ *Errors, logLikelihood float64, err error) {
	if rows.Prior == nil && form.Groups == 1 {
		return OfComplete(m.Components[0], rows.Columns.Variance, rows.Columns.Rows-rows.Columns.Empty, rows.Columns.Weight*rows.Unit, form.UnitFree()), 0, nil
	}
	step := lingauss.MStep{Backend: rows.Backend, Workers: rows.Workers}
	unit := rows.Columns.RowsPerWeight(rows.Unit)
	if rows.Prior != nil {
		step.Prior = rows.Prior.Whole()
	}
	known := m.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Known(c.W.Rows) })
	density := lingauss.NewDensity(rows.Backend, rows.Workers, known)
	sums, err := rows.EStep(lingauss.Wanted{Diagonal: true, Observed: true})(ctx, density)
	if err != nil {
		return nil, 0, err
	}
	e, axes := new(Errors), 0
	for g, c := range density.Groups {
		axes = max(axes, c.K)
		residuals := step.Residuals(c, &sums.Groups[g], m.Components[g].Covariances, unit)
		e.Groups = append(e.Groups, newGroup(c.Component, residuals, form.UnitFree(), mostCovariances/form.Groups))
	}
	few := float64(rowsPerParameter * (axes + 1))
	if rare := rareFeatures(rows.Columns, few/unit); len(rare) > 1 && rows.Sample != nil {
		sample, err := rows.Sample(ctx)
		if err != nil {
			return nil, 0, err
		}
		e.Gaps = findGaps(sample, rows.Workers, rare, few*float64(sample.N)/float64(rows.Columns.Rows))
	}
	return e, sums.LogLikelihood, nil
}
