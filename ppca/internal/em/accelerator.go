package em

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// An accelerator chooses each move: the EM step while that converges quickly, and then
// the quasi-Newton step, with a line search of one retry.
type accelerator struct {
	history lbfgs
	columns *data.Marginals
	target  float64 // the gain that is too small to matter

	extrapolating bool // plain EM has been seen to converge slowly
	move          []float64
	promised      float64 // the gain that the gradient promises for move
	retry         float64 // if positive, the next move is the last one times this

	wantsCurvature bool    // at the next point
	sinceCurvature float64 // iterations of extrapolation
}

const (
	// slowRate is the share of the slope left after a step, from which
	// extrapolation saves more steps than its failures cost.
	slowRate = 0.1

	// Along a move over which the slope falls by less than the share
	// leastCurvature, no maximum is in sight. The next move is longerRetry times
	// as long. One that loses is cut to no less than shortestRetry of its length.
	leastCurvature, longerRetry, shortestRetry = 0.01, 3, 0.1

	// largestLog is the most that extrapolation changes the log of a variance or weight.
	largestLog = 3
)

func newAccelerator(s Settings, m lingauss.Mixture, target float64) *accelerator {
	return &accelerator{history: newLBFGS(s, m), columns: s.Columns, target: target}
}

// restart begins a run from p.
func (a *accelerator) restart(p *Point) {
	*a = accelerator{history: a.history, columns: a.columns, target: a.target, move: make([]float64, len(p.Step))}
	a.history.forget()
}

// propose returns the move from at, and whether it is other than the EM step.
func (a *accelerator) propose(at *Point) (move []float64, extrapolated bool) {
	switch {
	case a.retry > 0:
		floats.Scale(a.retry, a.move)
		a.promised = a.history.dot(at.Gradient, a.move)
	case len(a.history.pairs) > 0:
		a.promised = a.history.direction(a.move, at)
	default:
		step, lengthened := at.Step, len(at.Fallback) > 0
		if lengthened && at.overshot {
			step, lengthened = at.Fallback, false
		}
		a.promised = a.history.sweep(len(step), 1, func(lo, hi int, dots []float64) {
			copy(a.move[lo:hi], step[lo:hi])
			dots[0] += vec.Dot(at.Gradient[lo:hi], step[lo:hi])
		})[0]
		return a.move, lengthened
	}
	if !(a.promised > 0) || math.IsInf(a.promised, 0) {
		a.retry = 0
		a.history.reset()
		return a.propose(at)
	}
	if largest := at.LargestLog(a.move); largest > largestLog {
		floats.Scale(largestLog/largest, a.move)
		a.promised *= largestLog / largest
	}
	return a.move, true
}

// gain returns what the move from at to next has gained. Within the rounding of their
// values it goes by their gradients, which is exact for a quadratic (Hager and Zhang 2005).
func (a *accelerator) gain(at, next *Point) float64 {
	gain := next.Value - at.Value
	if rounding := at.Rounding + next.Rounding; rounding > 0 && !next.Rotated {
		mean := a.history.sweep(len(a.move), 1, func(lo, hi int, dots []float64) {
			dots[0] += vec.Dot(at.Gradient[lo:hi], a.move[lo:hi]) + vec.Dot(next.Gradient[lo:hi], a.move[lo:hi])
		})[0] / 2
		gain = min(max(mean, gain-rounding), gain+rounding)
	}
	if math.IsNaN(gain + next.Slope) {
		return math.Inf(-1)
	}
	return gain
}

// reject follows an extrapolation from at that has not gained.
func (a *accelerator) reject(at *Point, gain float64) {
	if a.retry == 0 && a.promised > a.target {
		a.retry = max(shortestRetry, a.promised/(2*(a.promised-gain))) // the top of the parabola
		return
	}
	a.retry, at.overshot = 0, at.overshot || len(a.history.pairs) == 0
	a.history.reset()
}

// accept follows a move that has gained, and has left the share rate of the slope. That
// may start extrapolation, if it is typical of the run.
func (a *accelerator) accept(from, to *Point, rate float64, typical bool) {
	a.retry, a.extrapolating = 0, a.extrapolating || typical && rate > slowRate
	if !a.extrapolating {
		return
	}
	if to.Rotated {
		a.history.forget()
	} else if curvature := a.promised - a.history.dot(to.Gradient, a.move); curvature > leastCurvature*a.promised {
		a.move = a.history.add(a.move, from, to, curvature)
	} else {
		a.retry = longerRetry
	}
	if a.sinceCurvature++; to.curvature != nil {
		a.history.precondition(to.curvature)
		a.sinceCurvature = 0
	}
	a.wantsCurvature = a.worthMeasuring(to, rate)
}

// worthMeasuring reports whether to measure the curvature at the point after p.
func (a *accelerator) worthMeasuring(p *Point, rate float64) bool {
	const (
		dearest = 4    // iterations, beyond which a measurement seldom saves its cost
		near    = 1e-3 // the slope for each cell, above which the residuals are mostly the error of the fit
		fresh   = 4    // iterations, within which a second measurement finds little new

		// In multiples of that cost: the wait for the first one, that for each later
		// one, and the iterations that must seem to be left.
		first, again, left = 1, 8, 2
	)
	_, k := p.Dims()
	if k == 0 || len(p.Weights) > 1 || !a.columns.Holes() || math.Abs(p.Slope) > near*a.columns.Cells() {
		return false
	}
	cost := lingauss.CurvatureCost(a.columns, k)
	wait := first * cost
	if a.history.newton != nil {
		wait = again*cost + fresh
	}
	return cost <= dearest && a.sinceCurvature+1 >= wait && math.Abs(p.Slope)*math.Pow(min(rate, 1), 1+left*cost) > a.target
}
