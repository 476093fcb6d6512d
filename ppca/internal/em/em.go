// Package em is the one loop of every iterative fit: expectation–maximisation of
// an [Objective], with extrapolation and a stopping rule.
package em

import (
	"context"
	"errors"
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// ErrUnbounded reports that the noise variance is heading to 0.
var ErrUnbounded = errors.New("em: the likelihood is unbounded")

// An Objective is what the loop maximises. It serves one run.
type Objective interface {
	// Evaluate takes an E-step and an M-step at m, and reuses the vectors of p.
	Evaluate(ctx context.Context, p *Point, m lingauss.Mixture) error

	// Move returns the mixture that v leads to from p. It cuts v short at a bound.
	Move(p *Point, v []float64) lingauss.Mixture

	// Vanishing reports whether m's noise is unbounded below, and within a factor
	// of the rounding error of the data.
	Vanishing(m lingauss.Mixture, factor float64) bool

	// Prune returns the EM iterate after p without the axes that the objective
	// has no use for, if it has any.
	Prune(ctx context.Context, p *Point) (_ lingauss.Mixture, pruned bool, _ error)

	// Escape returns a start near the stationary m, if m may be a saddle.
	Escape(ctx context.Context, m lingauss.Mixture) (_ lingauss.Mixture, doubtful bool, _ error)
}

// A Point is a mixture with what an E-step and an M-step say of it.
type Point struct {
	lingauss.Mixture
	Value    float64 // −Inf at a start that leaves it unknown
	Gradient []float64
	Step     []float64 // to the next EM iterate, or longer
	Fallback []float64 // to the next EM iterate if Step is longer, or empty
	Slope    float64   // the gain that Gradient promises for Step

	// Rotated says that W was turned, so vectors from before do not compare.
	Rotated bool

	covariances []*lingauss.Covariances // of each component of the next EM iterate
	overshot    bool                    // Step has failed, and Fallback is next
}

// Settings control [Maximise].
type Settings struct {
	Columns  *data.Marginals // of the data that the objective reads
	Tol      float64         // the allowed shortfall in the objective per observed cell
	MaxIter  int
	Textbook bool // no extrapolation
	Progress func(best Outcome)
	Workers  int

	// Curvature, unless it is nil, measures that of one component, at the cost of so many iterations.
	Curvature     func(context.Context, lingauss.Component) (*lingauss.Curvature, error)
	CurvatureCost func(k int) float64
}

// An Outcome is the best mixture that a run saw.
type Outcome struct {
	lingauss.Mixture
	Value      float64
	Iterations int // E-steps, after the one at the start
	Converged  bool
	Trace      []Step // iterations 0 to 32, and then 16 for each doubling
}

// A Step is the best value after some iterations.
type Step struct {
	Iteration int
	Value     float64
}

type loop struct {
	Settings
	objective Objective
	stopping  stoppingRule
	history   lbfgs
	best      Outcome
	toBeat    float64 // the value of best.Mixture, or −Inf if it has since been pruned
	move      []float64
}

// Maximise iterates from start. The value that it reports never falls.
func Maximise(ctx context.Context, objective Objective, start lingauss.Mixture, s Settings) (Outcome, error) {
	l := &loop{Settings: s, objective: objective, stopping: newStoppingRule(s), toBeat: math.Inf(-1)}
	l.best.Value, l.history = math.Inf(-1), newLBFGS(s, start)
	for before := math.Inf(-1); ; {
		pruned, err := l.ascend(ctx, &start)
		switch {
		case err != nil:
			return Outcome{}, err
		case l.best.Iterations >= l.MaxIter:
			return l.best, nil
		case pruned:
			l.toBeat = math.Inf(-1)
			continue
		case !l.best.Converged || l.best.Value-before < l.stopping.target:
			return l.best, nil
		}
		var doubtful bool
		if start, doubtful, err = objective.Escape(ctx, l.best.Mixture); err != nil || !doubtful {
			return l.best, err
		}
		before = l.best.Value
	}
}

// ascend runs from *start to a stationary point or to MaxIter. If an axis is
// pruned first, it leaves in *start the mixture to go on from.
func (l *loop) ascend(ctx context.Context, start *lingauss.Mixture) (pruned bool, err error) {
	at, next := &Point{}, &Point{}
	if err := l.objective.Evaluate(ctx, at, *start); err != nil {
		return false, err
	}
	if math.IsNaN(at.Value + at.Slope) {
		return false, ErrUnbounded
	}
	l.record(at, l.best.Components != nil)
	l.move, l.best.Converged, l.stopping.quiet = make([]float64, len(at.Step)), false, 0
	l.history.reset()
	l.history.precondition(nil)

	var (
		crawled float64 // slow iterations since the curvature was measured
		slow    bool    // plain EM has been seen to crawl
		stretch float64 // if positive, go on along the last move, times this
	)
	for l.best.Iterations < l.MaxIter {
		extrapolated := l.propose(at, stretch)
		promised := l.history.dot(at.Gradient, l.move)
		err := l.objective.Evaluate(ctx, next, l.objective.Move(at, l.move))
		if _, far := errors.AsType[*data.CellError](err); err != nil && (!extrapolated || !far) {
			return false, err
		}
		gain := next.Value - at.Value
		if err != nil || math.IsNaN(gain+next.Slope) {
			gain = math.Inf(-1)
		}

		if gain <= 0 {
			l.record(at, true)
			switch {
			case !extrapolated:
				// An EM step cannot lose, except to rounding.
				return false, l.stall(at)
			case stretch == 0 && promised > l.stopping.target:
				stretch = max(shortestRetry, promised/(2*(promised-gain))) // the top of the parabola
			default:
				stretch, at.overshot = 0, at.overshot || len(l.history.pairs) == 0
				l.history.reset()
			}
			continue
		}
		l.record(next, true)
		if l.objective.Vanishing(next.Mixture, 1) {
			return false, ErrUnbounded
		}
		if *start, pruned, err = l.objective.Prune(ctx, next); pruned || err != nil {
			return pruned, err
		}

		rate := math.Abs(next.Slope / at.Slope)
		slow = slow || !l.Textbook && l.best.Iterations > 1 && rate > slowRate && !math.IsInf(gain, 1)
		if stretch = 0; next.Rotated {
			l.history.reset()
			l.history.precondition(nil)
		} else if slow {
			if curvature := promised - l.history.dot(next.Gradient, l.move); curvature > leastCurvature*promised {
				l.history.add(l.move, at, next, curvature)
			} else {
				stretch = longerRetry
			}
		}
		at, next = next, at
		if l.stopping.met(gain, math.Abs(at.Slope), rate, slow) {
			l.best.Converged = true
			return false, nil
		}
		if slow && l.Curvature != nil {
			if crawled++; l.worthMeasuring(at, crawled, rate) {
				newton, err := l.Curvature(ctx, at.Components[0])
				if err != nil {
					return false, err
				}
				l.history.precondition(newton)
				crawled = 0
			}
		}
	}
	return false, nil
}

// worthMeasuring reports whether to measure the curvature at p, given the slow
// iterations since the last time, and the share of the slope that the last one left.
func (l *loop) worthMeasuring(p *Point, crawled, rate float64) bool {
	const (
		dearest = 4 // iterations, beyond which a measurement seldom saves its cost

		// In multiples of that cost: the wait for the first one, that for each later
		// one, and the iterations that must seem to be left.
		first, again, left = 2, 5, 3
	)
	_, k := p.Dims()
	cost := l.CurvatureCost(k)
	wait := first * cost
	if l.history.newton != nil {
		wait = again * cost
	}
	return k > 0 && cost <= dearest && crawled >= wait && math.Abs(p.Slope)*math.Pow(min(rate, 1), left*cost) > l.stopping.target
}

const (
	// slowRate is the share of the slope left after a step, from which
	// extrapolation saves more steps than its failures cost.
	slowRate = 0.1

	// Along a move over which the slope falls by less than the share
	// leastCurvature, no maximum is in sight. The next move is longerRetry times
	// as long. One that loses is cut to no less than shortestRetry of its length.
	leastCurvature, longerRetry, shortestRetry = 0.01, 3, 0.1

	// reach is the most that extrapolation changes the log of a variance or weight.
	reach = 3
)

// propose sets l.move, and reports whether it is other than the EM step.
func (l *loop) propose(at *Point, stretch float64) bool {
	switch {
	case stretch > 0:
		floats.Scale(stretch, l.move)
	case len(l.history.pairs) > 0:
		l.history.direction(l.move, at)
	case len(at.Fallback) > 0 && at.overshot:
		copy(l.move, at.Fallback)
		return false
	default:
		copy(l.move, at.Step)
		return len(at.Fallback) > 0
	}
	if slope := l.history.dot(at.Gradient, l.move); !(slope > 0) || math.IsInf(slope, 0) {
		l.history.reset()
		return l.propose(at, 0)
	}
	if largest := at.LargestLog(l.move); largest > reach {
		floats.Scale(reach/largest, l.move)
	}
	return true
}

// record keeps p if it is the best point yet, and counts an iteration if asked.
func (l *loop) record(p *Point, count bool) {
	if p.Value > l.toBeat || l.best.Components == nil {
		l.best.Mixture, l.toBeat, l.best.Value = p.Mixture, p.Value, max(l.best.Value, p.Value)
	}
	if count {
		l.best.Iterations++
	}
	if i := uint(l.best.Iterations); i == 0 || bits.Len(i)-bits.TrailingZeros(i) <= 5 {
		l.best.Trace = append(l.best.Trace, Step{l.best.Iterations, l.best.Value})
	}
	if count && l.Progress != nil {
		l.Progress(l.best)
	}
}

// stall ends an ascent that rounding error has stopped.
func (l *loop) stall(at *Point) error {
	const (
		finest = 1e-10 // the least tolerance, per cell, that rounding lets the slope meet
		near   = 1e10  // noise within five digits of rounding error explains a stall
	)
	l.best.Converged = math.Abs(at.Slope) < max(l.Tol, finest)*l.Columns.Cells()
	if !l.best.Converged && l.objective.Vanishing(at.Mixture, near) {
		return ErrUnbounded
	}
	return nil
}
