package search

import (
	"context"
	"errors"

	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A start makes a mixture to run EM from, with p's share of the workers.
type start func(ctx context.Context, p *Problem) (lingauss.Mixture, error)

// A round returns the rivals of the leader, which may be none, and the iterations
// that they take before the first cut.
type round func(ctx context.Context, leader runner) (rivals []start, leg int, err error)

// A plan says how to search for the maximum of one model.
type plan struct {
	*Problem // on which the races are run: all the rows, or a sample

	// The first start runs alone for probe iterations, and leads into the first
	// round. With reportFirst it is expected to win, and takes the reported run instead.
	first       start
	probe       int
	reportFirst bool

	rounds []round

	// settle, unless it is nil, takes the winner to where the reported run begins.
	settle func(ctx context.Context, winner runner) (lingauss.Mixture, error)
}

// A Result is the best maximum found. Its Trace begins, below iteration 0, with
// the winner's race, if that came first and was over all the rows.
type Result struct {
	em.Outcome
	First  lingauss.Mixture // the first start
	Floor  []float64
	Starts int // in the first round
	Raced  int // iterations of the winner, before those of Outcome
}

// Solve returns the best maximum that it finds. It fails with em.ErrUnbounded if
// the noise of one Gaussian vanishes.
func (p *Problem) Solve(ctx context.Context) (r Result, err error) {
	if p.Spare, err = p.keptSpareAxes(ctx); err != nil {
		return r, err
	}
	for ; p.Spare > 0; p.Spare /= 2 {
		over := *p
		if over.K, over.Prior = p.K+p.Spare, p.Prior.Whole(); over.CheckSize() != nil {
			continue
		}
		if r, err = over.search(ctx); !errors.Is(err, em.ErrUnbounded) {
			return r, err
		}
	}
	return p.search(ctx)
}

// search follows the plan of p's model.
func (p *Problem) search(ctx context.Context) (r Result, err error) {
	pl, err := p.plan(ctx)
	if err == nil {
		r.First, err = pl.first(ctx, pl.Problem)
	}
	if err != nil {
		return r, err
	}
	leader := newRunner(r.First.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Raised(pl.floor) }))
	if r.Starts = 1; pl.reportFirst {
		err = p.report(ctx, &r, leader)
		leader = runner{Outcome: r.Outcome, finished: true, reported: true}
	} else if pl.probe > 0 {
		err = pl.each(1, 1, func(p *Problem, _ int) error { return pl.run(ctx, p, &leader, pl.probe) })
	}
	for i := 0; err == nil && i < len(pl.rounds) && r.Iterations < p.MaxIter; i++ {
		rivals, leg, failed := pl.rounds[i](ctx, leader)
		if failed != nil {
			return r, failed
		}
		if leader, err = pl.race(ctx, leader, rivals, leg); i == 0 {
			r.Starts += len(rivals)
		}
	}
	if err == nil && pl.settle != nil {
		leader.Mixture, err = pl.settle(ctx, leader)
	}
	if err == nil && !leader.reported {
		err = p.report(ctx, &r, leader)
	}
	return r, err
}

// report runs EM over all the rows from where a runner stands. Progress and r count
// on from any run that r holds.
func (p Problem) report(ctx context.Context, r *Result, from runner) error {
	before, progress := r.Outcome, p.Progress
	if p.MaxIter -= before.Iterations; progress != nil {
		p.Progress = func(o em.Outcome) { progress(continued(before, o)) }
	}
	o, err := p.runEM(ctx, from.Mixture)
	if err != nil {
		return err
	}
	if o.Trace = fullTrace(o); before.Trace == nil {
		o.Trace = joined(from.Trace, o.Trace)
	}
	r.Outcome, r.Floor, r.Raced = continued(before, o), p.floor, from.total
	return nil
}
