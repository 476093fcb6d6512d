package lingauss

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ErrUnbounded reports that the noise variance is heading to 0.
var ErrUnbounded = errors.New("lingauss: the likelihood is unbounded")

// Settings control Iterate.
type Settings struct {
	Columns  *Columns // of the data that the E-step reads
	Tol      float64  // the allowed shortfall in log-likelihood per observed cell
	Slack    float64  // if over 1, narrows the margin that stopping keeps within Tol by this factor
	MaxIter  int
	Textbook bool // no parameter expansion and no extrapolation

	// Floor is the least noise variance of each feature. For pooled noise it is
	// a multiple of the start's noise. With none, vanishing noise is ErrUnbounded.
	Floor []float64

	Seed     uint64
	Progress func(best Outcome)
	Backend  backend.Backend
	Workers  int
}

// An Outcome is the best mixture that Iterate saw.
type Outcome struct {
	Mixture
	LogLikelihood float64
	Iterations    int // E-steps, after the one at the start
	Converged     bool
	Trace         []Step // iterations 0 to 32, and then 16 for each doubling
}

// A Step is the best log-likelihood after some iterations.
type Step struct {
	Iteration     int
	LogLikelihood float64
}

type loop struct {
	Settings
	expect     EStep
	regression regression
	history    secants
	best       Outcome
	move, work []float64
}

func newLoop(expect EStep, s Settings) *loop {
	l := &loop{Settings: s, expect: expect, history: secants{workers: s.Workers}, best: Outcome{LogLikelihood: math.Inf(-1)}}
	l.regression = regression{Settings: s, serial: s.Backend.WithWorkers(1)}
	return l
}

// Iterate maximises the likelihood from start. The likelihood that it reports
// never falls.
func Iterate(ctx context.Context, start Mixture, expect EStep, s Settings) (Outcome, error) {
	l := newLoop(expect, s)
	random := rand.New(rand.NewPCG(s.Seed, 1))
	for {
		before := l.best.LogLikelihood
		if err := l.climb(ctx, start); err != nil {
			return Outcome{}, err
		}
		if !l.best.Converged || l.best.LogLikelihood-before < l.target() {
			return l.best, nil
		}
		revived, collapsed, err := l.revive(ctx, random)
		if err != nil || !collapsed {
			return l.best, err
		}
		start = revived
	}
}

// target is the estimated shortfall at which to stop. The estimate cannot see a
// slow mode under a faster one, so it has a wide margin over the tolerance, and
// a wider one on small data, where steps are cheap and such modes weigh more.
func (l *loop) target() float64 {
	cells := float64(l.Columns.Rows*len(l.Columns.Seen) - l.Columns.Missing)
	return l.Tol * l.Columns.Cells() * min(1e-3, max(1e-6, 1e-9*cells)) * max(1, l.Slack)
}

// quietSteps is how many extrapolated steps in a row must gain less than the
// target. They give a slow mode time to show, which matters less with much slack.
func (l *loop) quietSteps() int {
	if l.Slack >= 10 {
		return 2
	}
	return 3
}

// climb runs from start to a stationary point or to MaxIter.
func (l *loop) climb(ctx context.Context, start Mixture) error {
	at, next := &point{}, &point{}
	if err := l.evaluate(ctx, at, start); err != nil {
		return err
	}
	if math.IsNaN(at.logLikelihood + at.slope) {
		return ErrUnbounded
	}
	l.record(at, l.best.Components != nil)
	l.move, l.work = grown(l.move, len(at.step)), grown(l.work, len(at.step))
	l.history.reset()
	l.best.Converged = false

	var (
		slow    bool    // plain EM has been seen to crawl
		stretch float64 // if positive, go on along the last move, times this
		quiet   int     // steps in a row that gained less than the target
	)
	for l.best.Iterations < l.MaxIter {
		extrapolated := l.propose(at, stretch)
		promised := vec.Dot(at.gradient, l.move)
		err := l.evaluate(ctx, next, l.moved(at.Mixture, l.move))
		if err != nil && (!extrapolated || !outOfRange(err)) {
			return err
		}
		gain := next.logLikelihood - at.logLikelihood
		if err != nil || math.IsNaN(gain+next.slope) {
			gain = math.Inf(-1)
		}

		if gain <= 0 {
			l.record(at, true)
			switch {
			case !extrapolated:
				// An EM step cannot lose, except to rounding.
				return l.stall(at)
			case stretch == 0 && promised > l.target():
				stretch = max(0.1, promised/(2*(promised-gain)))
			default:
				if stretch = 0; len(l.history.pairs) == 0 {
					at.timid = true
				}
				l.history.reset()
			}
			continue
		}
		l.record(next, true)
		if l.vanishing(next.Mixture, 1) {
			return ErrUnbounded
		}

		rate := math.Abs(next.slope / at.slope)
		slow = slow || !l.Textbook && l.best.Iterations > 1 && rate > 0.1
		if stretch = 0; next.turned {
			l.history.reset()
		} else if slow {
			if curvature := promised - vec.Dot(next.gradient, l.move); curvature > 0.01*promised {
				l.history.add(l.move, at, next, curvature)
			} else {
				stretch = 3
			}
		}
		at, next = next, at

		if quiet++; max(gain, math.Abs(at.slope)) > l.target() {
			quiet = 0
		}
		if slow && quiet >= l.quietSteps() || !slow && math.Abs(at.slope) < (1-rate)*l.target() && gain < 100*l.target() {
			l.best.Converged = true
			return nil
		}
	}
	return nil
}

// propose sets l.move, and reports whether it is other than the EM step.
func (l *loop) propose(at *point, stretch float64) bool {
	// No extrapolation changes a variance or a weight by more than e^reach.
	const reach = 3
	switch {
	case stretch > 0:
		floats.Scale(stretch, l.move)
	case len(l.history.pairs) > 0:
		l.history.direction(l.move, l.work, at)
	case len(at.plain) > 0 && at.timid:
		copy(l.move, at.plain)
		return false
	case len(at.plain) > 0:
		copy(l.move, at.step)
		return true
	default:
		copy(l.move, at.step)
		return false
	}
	if slope := vec.Dot(at.gradient, l.move); !(slope > 0) || math.IsInf(slope, 0) {
		l.history.reset()
		return l.propose(at, 0)
	}
	if largest := largestLog(at.Mixture, l.move); largest > reach {
		floats.Scale(reach/largest, l.move)
	}
	return true
}

// record keeps p if it is the best point yet, and counts an iteration if asked.
func (l *loop) record(p *point, count bool) {
	if p.logLikelihood > l.best.LogLikelihood {
		l.best.Mixture, l.best.LogLikelihood = p.Mixture, p.logLikelihood
	}
	if count {
		l.best.Iterations++
	}
	if i := uint(l.best.Iterations); i == 0 || bits.Len(i)-bits.TrailingZeros(i) <= 5 {
		l.best.Trace = append(l.best.Trace, Step{l.best.Iterations, l.best.LogLikelihood})
	}
	if count && l.Progress != nil {
		l.Progress(l.best)
	}
}

// stall ends a climb that rounding error has stopped.
func (l *loop) stall(at *point) error {
	l.best.Converged = math.Abs(at.slope) < max(l.Tol, 1e-10)*l.Columns.Cells()
	if !l.best.Converged && l.vanishing(at.Mixture, 1e10) {
		return ErrUnbounded
	}
	return nil
}

// vanishing reports whether unfloored noise is within a factor of the rounding
// error of the data.
func (l *loop) vanishing(m Mixture, factor float64) bool {
	if l.Floor != nil {
		return false
	}
	const ulp, arithmetic = 0x1p-52, 1e-26
	rounding := 0.0
	for j, noise := range m.Components[0].Noise {
		spacing := ulp * l.Columns.Mean[j]
		rounding += (spacing*spacing + factor*arithmetic*l.Columns.Variance[j]) / noise
	}
	return rounding > float64(len(l.Columns.Mean))
}

// revive looks for axes of the best mixture that have shrunk to almost nothing.
// The likelihood is nearly flat there, even if they ought to grow, so it returns
// the mixture with each of them as long as the noise, and tilted at random.
func (l *loop) revive(ctx context.Context, random *rand.Rand) (m Mixture, collapsed bool, err error) {
	const short = 0.1
	m, lengths, err := l.best.Canonical(ctx, l.Backend.WithWorkers(l.Workers))
	if err != nil {
		return m, false, err
	}
	for g, c := range m.Components {
		for i, length := range lengths[g] {
			if length > short {
				continue
			}
			collapsed = true
			axis := dense.Row(c.W, i)
			for j, noise := range c.Noise {
				axis[j] = axis[j]/max(length, 1e-100) + random.NormFloat64()*math.Sqrt(noise/float64(len(axis)))/2
			}
		}
	}
	return m, collapsed && l.best.Iterations < l.MaxIter, nil
}
