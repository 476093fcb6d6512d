package search

import (
	"context"
	"errors"
	"math"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Trimmer gives each row and cell the weight 0 or 1 under c. It returns those of
// weight 1, and whether they differ enough from the last to be worth a new fit.
type Trimmer func(ctx context.Context, c lingauss.Component) (kept data.Chunk, changed bool, err error)

// Trim fits one Gaussian to the rows and cells that are kept, and asks trim for new
// ones whenever a step promises less than Tol, until they settle or MaxIter is
// reached. It is trim that holds the result. p.Columns describes the whole table.
func (p Problem) Trim(ctx context.Context, kept data.Chunk, trim Trimmer) error {
	p.floor = p.LeastNoise()
	o := &trimmed{Problem: &p, whole: p.Columns, trim: trim}
	if err := o.keep(ctx, kept); err != nil {
		return err
	}
	c, err := p.closedForm(ctx, kept, p.Columns, p.UnitFree())
	if err == nil && p.Columns.Missing == 0 && !p.Diagonal {
		err = o.reweigh(ctx, c) // at the maximum already
	}
	var last em.Outcome
	if err == nil {
		last, err = em.Maximise(ctx, o, lingauss.Single(c.Raised(p.floor)), em.Settings{Columns: p.Columns, Tol: p.Tol, MaxIter: p.MaxIter, Workers: p.Workers})
	}
	if err == nil {
		err = o.reweigh(ctx, last.Components[0])
	}
	if errors.Is(err, errSettled) {
		return nil
	}
	return err
}

// errSettled ends a run whose weights have stopped changing.
var errSettled = errors.New("search: the weights have settled")

// trimmed is the em.Objective of a robust fit: the likelihood, or the evidence, of
// the rows and cells of weight 1.
type trimmed struct {
	em.Objective
	*Problem // on those
	whole    *data.Marginals
	trim     Trimmer
}

func (o *trimmed) keep(ctx context.Context, kept data.Chunk) (err error) {
	if o.Columns, err = data.Describe(ctx, kept, o.Workers); err != nil {
		return err
	}
	for j, seen := range o.Columns.Seen {
		if seen == 0 {
			o.Columns.Mean[j], o.Columns.Variance[j] = o.whole.Mean[j], o.whole.Variance[j]
		}
	}
	o.Data = kept
	o.Objective = o.objective()
	return nil
}

func (o *trimmed) reweigh(ctx context.Context, c lingauss.Component) error {
	kept, changed, err := o.trim(ctx, c.Known(c.W.Rows))
	switch {
	case err != nil:
		return err
	case !changed:
		return errSettled
	}
	return o.keep(ctx, kept)
}

// Prune implements em.Objective. It prunes rows and cells as well as axes.
func (o *trimmed) Prune(ctx context.Context, p *em.Point) (lingauss.Mixture, bool, error) {
	if m, pruned, err := o.Objective.Prune(ctx, p); pruned || err != nil || math.Abs(p.Slope) > o.Tol*o.Columns.Cells() {
		return m, pruned, err
	}
	c := o.Move(p, p.EMStep()).Components[0]
	return lingauss.Single(c.Known(c.W.Rows)), true, o.reweigh(ctx, c)
}

// Escape implements em.Objective. A collapsed axis does not change the weights.
func (o *trimmed) Escape(_ context.Context, m lingauss.Mixture) (lingauss.Mixture, bool, error) {
	return m, false, nil
}
