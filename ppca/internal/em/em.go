// Package em is the one loop of every iterative fit: expectation–maximisation of
// an [Objective], with extrapolation and a stopping rule.
package em

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// ErrUnbounded reports that the noise variance is heading to 0.
var ErrUnbounded = errors.New("em: the likelihood is unbounded")

// An Objective is what the loop maximises. It serves one run.
type Objective interface {
	// Evaluate takes an E-step and an M-step at m. It reuses the vectors of p, and may heed its Request.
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

	Request  lingauss.Request
	Rounding float64 // how far float32 may have moved Value; 0 if the point is exact

	curvature   *lingauss.Curvature     // if it was requested, and could be measured
	covariances []*lingauss.Covariances // of each component of the next EM iterate
	spare       []lingauss.Component    // storage for the next Move from it, or nil
	overshot    bool                    // Step has failed, and Fallback is next
}

// EMStep returns a copy of the step to the next EM iterate.
func (p *Point) EMStep() []float64 {
	if len(p.Fallback) > 0 {
		return slices.Clone(p.Fallback)
	}
	return slices.Clone(p.Step)
}

// Settings control [Maximise].
type Settings struct {
	Columns  *data.Marginals // of the data that the objective reads
	Tol      float64         // the allowed shortfall in the objective per observed cell
	MaxIter  int
	Textbook bool // no extrapolation
	Workers  int

	// Progress may keep best, but for its Covariances, which last only for the call.
	Progress func(best Outcome)

	// Private says that the objective keeps no mixture that it has evaluated, so the loop may reuse their storage.
	Private bool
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
	exact     bool // from now on, nothing is in float32
	best      Outcome
	toBeat    float64 // the least that best.Mixture is worth, or −Inf if it has since been pruned
	inexact   bool    // that is not its exact value
}

// Maximise iterates from start. The value that it reports never falls. That of an
// iterate in float32 is less its Rounding, and the last is exact.
func Maximise(ctx context.Context, objective Objective, start lingauss.Mixture, s Settings) (Outcome, error) {
	l := &loop{Settings: s, objective: objective, stopping: newStoppingRule(s), exact: s.Textbook, toBeat: math.Inf(-1)}
	l.best.Value = math.Inf(-1)
	steps := newAccelerator(s, start, l.stopping.target)
	for before := math.Inf(-1); ; {
		pruned, err := l.ascend(ctx, steps, &start)
		switch {
		case err != nil:
			return Outcome{}, err
		case l.best.Iterations >= l.MaxIter:
			return l.finish(ctx)
		case pruned:
			l.toBeat = math.Inf(-1)
			continue
		case !l.best.Converged || l.best.Value-before < l.stopping.target:
			return l.finish(ctx)
		}
		var doubtful bool
		if start, doubtful, err = objective.Escape(ctx, l.best.Mixture); err != nil {
			return Outcome{}, err
		} else if !doubtful {
			return l.finish(ctx)
		}
		before = l.best.Value
	}
}

// ascend runs from *start to a stationary point or to MaxIter. If an axis is
// pruned first, it leaves in *start the mixture to go on from.
func (l *loop) ascend(ctx context.Context, steps *accelerator, start *lingauss.Mixture) (pruned bool, err error) {
	at, next := &Point{}, &Point{}
	if err := l.evaluate(ctx, at, *start, false); err != nil {
		return false, err
	}
	if math.IsNaN(at.Value + at.Slope) {
		return false, ErrUnbounded
	}
	l.record(at, l.best.Components != nil)
	l.best.Converged, l.stopping.quiet = false, 0
	l.exact = l.exact || l.stopping.needsExact(at, 1, false)
	steps.restart(at)
	made, first := at.fresh(), at.Mixture
	defer func() { l.recycle(made, &Point{Mixture: *start}) }()

	for l.best.Iterations < l.MaxIter {
		move, extrapolated := steps.propose(at)
		made = l.recycle(made, at)
		next.covariances = nil // in case the E-step fails
		if l.Private && l.Progress == nil && !shareStorage(next.Mixture, first) && !shareStorage(next.Mixture, l.best.Mixture) {
			at.spare = next.Components
		}
		moved := l.objective.Move(at, move)
		at.spare = nil
		err := l.evaluate(ctx, next, moved, steps.wantsCurvature)
		made = append(made, next.fresh()...)
		if _, far := errors.AsType[*data.CellError](err); err != nil && (!extrapolated || !far) {
			return false, err
		}
		gain := math.Inf(-1)
		if err == nil {
			gain = steps.gain(at, next)
		}
		switch {
		case gain > 0:
		case extrapolated:
			l.record(at, true)
			steps.reject(at, gain)
			continue
		case at.Rounding+next.Rounding > 0:
			l.exact = true
			if err := l.evaluate(ctx, at, at.Mixture, false); err != nil {
				return false, err
			}
			l.record(at, true)
			continue
		default: // an EM step cannot lose, except to rounding
			l.record(at, true)
			return false, l.stall(at)
		}

		l.record(next, true)
		if l.objective.Vanishing(next.Mixture, 1) {
			return false, ErrUnbounded
		}
		if *start, pruned, err = l.objective.Prune(ctx, next); pruned || err != nil {
			return pruned, err
		}
		rate := math.Abs(next.Slope / at.Slope)
		steps.accept(at, next, rate, !l.Textbook && l.best.Iterations > 1 && !math.IsInf(gain, 1))
		at, next = next, at
		if l.stopping.met(at, gain, rate, steps.extrapolating) {
			l.best.Converged = true
			return false, nil
		}
		l.exact = l.exact || l.stopping.needsExact(at, rate, steps.extrapolating)
	}
	return false, nil
}

// evaluate takes the E-step and the M-step at m.
func (l *loop) evaluate(ctx context.Context, p *Point, m lingauss.Mixture, curvature bool) error {
	p.Request = lingauss.Request{Float32: !l.exact && l.best.Iterations+1 < l.MaxIter, Residuals: curvature}
	err := l.objective.Evaluate(ctx, p, m)
	if err == nil && p.Rounding != 0 && !p.finite() {
		l.exact = true
		return l.evaluate(ctx, p, m, false)
	}
	return err
}

// fresh returns the covariances that p's M-step has made, and not merely passed on.
func (p *Point) fresh() []*lingauss.Covariances {
	given := covariancesOf(p.Mixture)
	return slices.DeleteFunc(slices.Clone(p.covariances), func(v *lingauss.Covariances) bool { return v == nil || v.SharesTable(given) })
}

// recycle frees those of the covariances that neither at nor the best point needs, and returns the rest.
func (l *loop) recycle(made []*lingauss.Covariances, at *Point) (kept []*lingauss.Covariances) {
	needed := slices.Concat(at.covariances, covariancesOf(at.Mixture), covariancesOf(l.best.Mixture))
	for _, v := range made {
		if v.SharesTable(needed) {
			kept = append(kept, v)
		} else {
			v.Recycle()
		}
	}
	return kept
}

// shareStorage reports whether two mixtures of the loop do. Those that do have the same means.
func shareStorage(a, b lingauss.Mixture) bool {
	return a.Components != nil && &a.Components[0].Mean[0] == &b.Components[0].Mean[0]
}

func covariancesOf(m lingauss.Mixture) (all []*lingauss.Covariances) {
	for _, c := range m.Components {
		all = append(all, c.Covariances)
	}
	return all
}

// finite reports whether the steps at p have given numbers.
func (p *Point) finite() bool {
	return !math.IsNaN(p.Value+p.Slope+0*p.Rounding) && !slices.ContainsFunc(p.covariances, func(v *lingauss.Covariances) bool { return v != nil && math.IsNaN(v.LogDet) })
}

// finish returns the best outcome, with its exact value.
func (l *loop) finish(ctx context.Context) (Outcome, error) {
	if l.inexact {
		var p Point
		if err := l.objective.Evaluate(ctx, &p, l.best.Mixture); err != nil {
			return Outcome{}, err
		}
		l.best.Value = max(l.best.Value, p.Value)
	}
	return l.best, nil
}

// record keeps p if it is the best point yet, and counts an iteration if asked.
func (l *loop) record(p *Point, count bool) {
	if p.Value+p.Rounding > l.toBeat || l.best.Components == nil {
		l.best.Mixture, l.toBeat, l.inexact = p.Mixture, p.Value-p.Rounding, p.Rounding > 0
		l.best.Value = max(l.best.Value, l.toBeat)
	}
	if count {
		l.best.Iterations++
	}
	const tracedBits = 5 // significant, in the number of an iteration that the trace keeps
	if i := uint(l.best.Iterations); i == 0 || bits.Len(i)-bits.TrailingZeros(i) <= tracedBits {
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
