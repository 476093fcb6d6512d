package search

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/floats/scalar"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A start makes entrant i of a race, with p's share of the workers.
type start func(ctx context.Context, p *Problem, i int) (lingauss.Mixture, error)

// A plan says how to search for the maximum of one model.
type plan struct {
	*Problem // on which the race is run: all the rows, or a sample

	// The starts are those of opening, and then those of cycle in turn.
	opening, cycle []start

	// The first start runs alone for probe iterations, and entrants then says how
	// many starts to race. With a probe of whole, it is the fit's reported run.
	probe    int
	entrants func(ctx context.Context, first runner) (int, error)

	leg int // iterations before the first cut

	// degenerate reports whether a mixture owes its value to a collapse, and so
	// loses to any that does not. Nil means never.
	degenerate func(lingauss.Mixture) bool

	// improve, unless it is nil, takes the winner of n starts to where the last run begins.
	improve func(ctx context.Context, winner runner, n int) (runner, error)
}

// whole is the probe that runs to convergence.
const whole = -1

func (pl *plan) start(ctx context.Context, p *Problem, i int) (lingauss.Mixture, error) {
	if i < len(pl.opening) {
		return pl.opening[i](ctx, p, i)
	}
	return pl.cycle[(i-len(pl.opening))%len(pl.cycle)](ctx, p, i)
}

// afford returns Starts, or else as many starts as the budget pays for, from least
// to most. The budget is in multiply-adds, for one iteration of them all.
func (p *Problem) afford(least, most int, budget float64) int {
	if p.Starts > 0 {
		return p.Starts
	}
	// The work for each row and for each cell is about that of so many more features and axes.
	const perRow, perCell = 32, 16
	work := float64(p.Groups) * float64(p.Columns.Rows+2*p.K) * float64(p.features()+perRow) * float64(p.K+perCell)
	return max(least, int(min(float64(most), budget/work)))
}

// margin is the least difference in the objective that tells two maxima apart.
func (p *Problem) margin() float64 { return p.Tol * p.Columns.Cells() / 4 }

// A runner is one start on its way to a maximum. Its Trace ends at iteration 0.
type runner struct {
	em.Outcome
	gain       float64 // over its last leg
	total      int     // iterations
	degenerate bool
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

// follow carries out a plan for p.
func (p *Problem) follow(ctx context.Context, pl *plan) (Result, error) {
	m, err := pl.start(ctx, pl.Problem, 0)
	if err != nil {
		return Result{}, err
	}
	first, n := newRunner(m.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Raised(pl.floor) })), 1
	if pl.probe == whole {
		first.Outcome, err = p.runEM(ctx, first.Mixture)
	} else if pl.probe > 0 {
		err = pl.each(1, 1, func(p *Problem, _ int) error { return pl.run(ctx, p, &first, pl.probe) })
	}
	if err == nil && pl.entrants != nil {
		n, err = pl.entrants(ctx, first)
	}
	winner := first
	if err == nil && (n > 1 || pl.degenerate != nil) {
		winner, err = pl.race(ctx, []runner{first}, n, pl.start)
	}
	if err == nil && pl.improve != nil {
		winner, err = pl.improve(ctx, winner, n)
	}
	if err != nil {
		return Result{}, err
	}
	if pl.probe == whole {
		outcome, err := p.adoptIfBetter(ctx, first.Outcome, winner)
		return Result{Outcome: outcome, First: m, Starts: n}, err
	}
	outcome, err := p.runEM(ctx, winner.Mixture)
	outcome.Trace = joined(winner.Trace, fullTrace(outcome))
	return Result{outcome, m, p.floor, n, winner.total}, err
}

// adoptIfBetter returns the reported run, with one more step to the maximum above a
// rival if that is higher.
func (p *Problem) adoptIfBetter(ctx context.Context, reported em.Outcome, rival runner) (em.Outcome, error) {
	if rival.Value > reported.Value+p.margin() {
		top, err := p.brief(max(1, p.MaxIter-rival.total)).runEM(ctx, rival.Mixture)
		if err != nil && !errors.Is(err, em.ErrUnbounded) {
			return reported, err
		}
		if top.Converged {
			top.Iterations, top.Trace = reported.Iterations+1, reported.Trace
			if reported = top; p.Progress != nil {
				p.Progress(reported)
			}
		}
	}
	reported.Trace = fullTrace(reported)
	return reported, nil
}

// race fills the field to n starts, and returns the best maximum that they lead to.
// It goes by successive halving: all run a few iterations, and the better half run on.
func (pl *plan) race(ctx context.Context, field []runner, n int, start start) (runner, error) {
	entered := len(field)
	field = append(field, make([]runner, n-entered)...)
	err := pl.each(n-entered, n, func(p *Problem, i int) error {
		m, err := start(ctx, p, entered+i)
		field[entered+i] = newRunner(m)
		return err
	})
	best := runner{Outcome: em.Outcome{Value: math.Inf(-1)}, degenerate: true}
	for leg := pl.leg; err == nil && len(field) > 0; leg += leg / 2 {
		err = pl.each(len(field), n, func(p *Problem, i int) error { return pl.run(ctx, p, &field[i], leg) })
		field = pl.cut(field, &best)
	}
	return best, err
}

// each makes n calls of do in parallel, for a race of the given number of starts.
// Each has a Problem with its share of the workers, whose Progress reports the race.
func (pl *plan) each(n, starts int, do func(p *Problem, i int) error) error {
	lanes := max(1, min(n, pl.Workers))
	if _, held := pl.Data.(data.Chunk); !held {
		lanes = 1 // a stream has one reader
	}
	var next atomic.Int64
	return parallel.Try(lanes, func(lane int) error {
		p := *pl.Problem
		if p.Workers, p.Progress = pl.Workers/lanes, nil; lane == 0 && pl.Racing != nil { // the caller's goroutine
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

// run takes r on by at most the given number of iterations. One whose noise
// vanishes drops out.
func (pl *plan) run(ctx context.Context, p *Problem, r *runner, iterations int) error {
	if r.Converged || r.total >= pl.MaxIter {
		return nil
	}
	leg := p.brief(min(iterations, pl.MaxIter-r.total))
	leg.Progress = p.Progress
	outcome, err := leg.runEM(ctx, r.Mixture)
	if errors.Is(err, em.ErrUnbounded) && p.floor == nil {
		r.degenerate = true
		return nil
	} else if err != nil {
		return err
	}
	outcome.Trace = joined(r.Trace, shifted(fullTrace(outcome), -outcome.Iterations))
	*r = runner{outcome, outcome.Value - r.Value, r.total + outcome.Iterations, pl.degenerate != nil && pl.degenerate(outcome.Mixture)}
	return nil
}

// cut returns those of the field who run another leg, and keeps in best the
// best of those who have finished.
func (pl *plan) cut(field []runner, best *runner) (kept []runner) {
	const (
		finalists = 3  // runners that halving spares
		horizon   = 10 // legs like its last in which a runner must be able to catch up
	)
	slices.SortStableFunc(field, compareRunners)
	for _, r := range field {
		switch {
		case r.Converged || r.degenerate || r.gain < pl.margin() || r.total >= pl.MaxIter:
			if best.Components == nil || compareRunners(r, *best) < 0 {
				*best = r
			}
		case len(kept) >= max(finalists, len(field)/2):
		case !best.degenerate && r.Value+horizon*r.gain < best.Value+pl.margin():
		case len(kept) > 0 && kept[len(kept)-1].Value-r.Value < pl.margin():
		default:
			kept = append(kept, r)
		}
	}
	return kept
}

// fullTrace returns the steps of o, to its last.
func fullTrace(o em.Outcome) []em.Step {
	steps := slices.DeleteFunc(slices.Clone(o.Trace), func(s em.Step) bool { return s.Iteration >= o.Iterations })
	return append(steps, em.Step{Iteration: o.Iterations, Value: o.Value})
}

// joined returns later, after earlier if it starts at the value where that ends.
// The iterations of earlier end at 0, and are shifted to lead up to later's.
func joined(earlier, later []em.Step) []em.Step {
	last := len(earlier) - 1
	if last < 1 || !scalar.EqualWithinRel(earlier[last].Value, later[0].Value, 1e-9) {
		return later
	}
	return append(shifted(earlier[:last], later[0].Iteration), later...)
}

// shifted returns steps with by added to their iterations.
func shifted(steps []em.Step, by int) []em.Step {
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Iteration += by
	}
	return steps
}
