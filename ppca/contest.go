package ppca

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// mostStarts bounds Options.Starts, since a race holds every start at once.
const mostStarts = 10000

// A contest races starts for a likelihood with several local maxima, by
// successive halving: all run a few iterations, and the better half run on.
type contest struct {
	*fitter
	floor    []float64
	firstLeg int // iterations before the first cut

	// flawed reports whether a mixture owes its likelihood to a collapse, and so
	// loses to any that does not. Nil means never.
	flawed func(lingauss.Mixture) bool
}

// A runner is one start on its way to a maximum.
type runner struct {
	lingauss.Outcome
	gain   float64 // over its last leg
	spent  int     // iterations
	flawed bool
	course []Step // which ends at iteration 0
}

// compareRunners puts the better runner first.
func compareRunners(a, b runner) int {
	switch {
	case a.flawed == b.flawed:
		return cmp.Compare(b.LogLikelihood, a.LogLikelihood)
	case a.flawed:
		return 1
	}
	return -1
}

// entrants returns Options.Starts, or else as many starts as are cheap, from
// least to most.
func (f *fitter) entrants(least, most int, budget float64) int {
	if f.Starts > 0 {
		return f.Starts
	}
	work := float64(f.Groups) * float64(f.columns.Rows+2*f.k) * float64(f.d+32) * float64(f.k+16)
	return max(least, int(min(float64(most), budget/work)))
}

// randomFor returns the random numbers of start i.
func (f *fitter) randomFor(i int) *rand.Rand {
	return rand.New(rand.NewPCG(normal.Mix(f.Seed), normal.Mix(uint64(i))))
}

// margin is the least difference in log-likelihood that tells two maxima apart.
func (f *fitter) margin() float64 { return f.Tol * f.columns.Cells() / 4 }

// race returns the best maximum that n starts lead to.
func (c *contest) race(ctx context.Context, n int, start func(f *fitter, i int) (lingauss.Mixture, error)) (runner, error) {
	field := make([]runner, n)
	err := c.inParallel(n, func(f *fitter, i int) (err error) {
		field[i].Mixture, err = start(f, i)
		field[i].LogLikelihood = math.Inf(-1)
		return err
	})
	best := runner{Outcome: lingauss.Outcome{LogLikelihood: math.Inf(-1)}, flawed: true}
	for leg := c.firstLeg; err == nil && len(field) > 0; leg += leg / 2 {
		err = c.inParallel(len(field), func(f *fitter, i int) error { return c.run(ctx, f, &field[i], leg) })
		field = c.cut(field, &best)
	}
	return best, err
}

// inParallel makes n calls of do, each with a fitter that has its share of the
// workers.
func (c *contest) inParallel(n int, do func(f *fitter, i int) error) error {
	f, lanes := *c.fitter, min(n, c.Workers)
	if c.Start != nil {
		lanes = 1 // the data may be a stream, which has one reader
	}
	f.Workers = c.Workers / lanes
	var next atomic.Int64
	return parallel.Try(lanes, func(int) error {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := do(&f, i); err != nil {
				return err
			}
		}
		return nil
	})
}

// run takes r on by at most the given number of iterations.
func (c *contest) run(ctx context.Context, f *fitter, r *runner, iterations int) error {
	settings := f.loopSettings()
	settings.Floor, settings.Progress, settings.Textbook = c.floor, nil, false
	settings.MaxIter = min(iterations, c.MaxIter-r.spent)
	outcome, err := lingauss.Iterate(ctx, r.Mixture, f.eStep(), settings)
	if err != nil {
		return err
	}
	r.gain, r.spent = outcome.LogLikelihood-r.LogLikelihood, r.spent+settings.MaxIter
	r.course = joined(r.course, moved(courseOf(outcome), -outcome.Iterations))
	r.Outcome, r.flawed = outcome, c.flawed != nil && c.flawed(outcome.Mixture)
	return nil
}

// cut returns those of the field who run another leg, and keeps in best the
// best of those who have finished.
func (c *contest) cut(field []runner, best *runner) (kept []runner) {
	const finalists, hope = 3, 10
	slices.SortStableFunc(field, compareRunners)
	for _, r := range field {
		switch {
		case r.Converged || r.flawed || r.gain < c.margin() || r.spent >= c.MaxIter:
			if best.Components == nil || compareRunners(r, *best) < 0 {
				*best = r
			}
		case len(kept) >= max(finalists, len(field)/2):
		case !best.flawed && r.LogLikelihood+hope*r.gain < best.LogLikelihood+c.margin():
		case len(kept) > 0 && kept[len(kept)-1].LogLikelihood-r.LogLikelihood < c.margin():
		default:
			kept = append(kept, r)
		}
	}
	return kept
}

// climb takes the fit's last, reported iterations.
func (f *fitter) climb(ctx context.Context, start lingauss.Mixture, floor []float64) (lingauss.Outcome, error) {
	settings := f.loopSettings()
	settings.Floor = floor
	if f.Groups == 1 && !f.holes() {
		// The slow mode of complete data turns one axis towards another of nearly
		// the same variance. What that can gain per cell falls as 1/d.
		settings.Slack = min(50, float64(f.d)/1000)
	}
	return lingauss.Iterate(ctx, start, f.eStep(), settings)
}
