package search

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A runner is one start on its way to a maximum. Its Trace ends at iteration 0.
type runner struct {
	em.Outcome
	gain       float64 // over its last leg
	total      int     // iterations
	finished   bool
	degenerate bool
	reported   bool // its run was the fit's own, and its Trace begins at iteration 0
}

func newRunner(m lingauss.Mixture) runner {
	return runner{Outcome: em.Outcome{Mixture: m, Value: math.Inf(-1)}}
}

// compareRunners puts the better runner first.
func compareRunners(a, b runner) int {
	switch {
	case a.degenerate == b.degenerate:
		return cmp.Compare(b.Value, a.Value)
	case a.degenerate:
		return 1
	}
	return -1
}

// margin is the least difference in the objective that tells two maxima apart: a quarter
// of the tolerance, which is still far more than the stopping rule leaves.
func (p *Problem) margin() float64 { return p.Tol * p.Columns.Cells() / 4 }

// race returns the best maximum that the leader and its rivals reach. It goes by
// successive halving (Jamieson and Talwalkar 2016): all run a leg of a few
// iterations, and the better half run a longer one.
func (pl *plan) race(ctx context.Context, leader runner, rivals []start, leg int) (runner, error) {
	n := 1 + len(rivals)
	field := make([]runner, len(rivals), n)
	err := pl.each(len(rivals), n, func(p *Problem, i int) error {
		m, err := rivals[i](ctx, p)
		field[i] = newRunner(m)
		return err
	})
	best := leader
	if !leader.finished {
		field, best = slices.Insert(field, 0, leader), runner{degenerate: true}
	}
	for ; err == nil && len(field) > 0; leg += (leg + 1) / 2 {
		err = pl.each(len(field), n, func(p *Problem, i int) error { return pl.run(ctx, p, &field[i], leg) })
		field = pl.cut(field, &best)
	}
	return best, err
}

// each makes n calls of do in parallel, for a race of the given number of starts.
// Each has a Problem with its share of the workers, whose Progress reports the race.
func (pl *plan) each(n, starts int, do func(p *Problem, i int) error) error {
	goroutines := min(n, pl.Workers)
	if _, held := pl.Data.(data.Chunk); !held {
		goroutines = min(n, 1) // a stream has one reader
	}
	if goroutines == 0 {
		return nil
	}
	var next atomic.Int64
	return parallel.Try(goroutines, func(g int) error {
		p := *pl.Problem
		if p.Workers, p.Progress = pl.Workers/goroutines, nil; g == 0 && pl.Racing != nil { // the caller's goroutine
			p.Progress = func(em.Outcome) { pl.Racing(n, starts) }
			pl.Racing(n, starts)
		}
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := do(&p, i); err != nil {
				return err
			}
		}
		return nil
	})
}

// run takes r on by at most the given number of iterations. With no floor under the
// noise, one that does not converge may be on its way to none, and is degenerate.
func (pl *plan) run(ctx context.Context, p *Problem, r *runner, iterations int) error {
	leg := p.brief(min(iterations, pl.MaxIter-r.total))
	leg.Progress = p.Progress
	o, err := leg.runEM(ctx, r.Mixture)
	if errors.Is(err, em.ErrUnbounded) && p.floor == nil {
		r.finished, r.degenerate = true, true
		return nil
	} else if err != nil {
		return err
	}
	o.Trace = joined(r.Trace, shifted(fullTrace(o), -o.Iterations))
	*r = runner{Outcome: o, gain: o.Value - r.Value, total: r.total + o.Iterations}
	exhausted := !o.Converged && r.total >= pl.MaxIter
	r.degenerate = exhausted && p.floor == nil || p.Groups > 1 && len(p.collapsed(o.Mixture)) > 0
	r.finished = o.Converged || exhausted || r.degenerate || r.gain < pl.margin()
	return nil
}

// cut returns those of the field who run another leg. It keeps in best the best
// of those who have finished, or the earliest if they cannot be told apart.
func (pl *plan) cut(field []runner, best *runner) (kept []runner) {
	const (
		finalists = 3  // runners that halving spares
		horizon   = 10 // legs like its last in which a runner must be able to catch up
	)
	slices.SortStableFunc(field, compareRunners)
	for _, r := range field {
		bar := *best
		switch bar.Value += pl.margin(); {
		case r.finished:
			if best.Components == nil || compareRunners(r, bar) < 0 {
				*best = r
			}
		case len(kept) >= max(finalists, len(field)/2):
		case !best.degenerate && r.Value+horizon*r.gain < bar.Value:
		case len(kept) > 0 && kept[len(kept)-1].Value-r.Value < pl.margin():
		default:
			kept = append(kept, r)
		}
	}
	return kept
}
