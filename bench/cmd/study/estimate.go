package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/bench/internal/markdown"
)

const tooNoisy = "too noisy"

// An interval is an estimate between its bounds. A fit that did not finish has
// only the lower one.
type interval struct{ low, mid, high float64 }

// spread returns the median of rounds, between their least and their upper
// quartile. Interference only adds, so the worst rounds say little.
func spread(rounds []float64) interval {
	sorted, n := slices.Sorted(slices.Values(rounds)), len(rounds)
	return interval{sorted[0], (sorted[(n-1)/2] + sorted[n/2]) / 2, sorted[3*n/4]}
}

// below reports whether a is surely less than b.
func (a interval) below(b interval) bool { return a.high < b.low }

// over returns a/b.
func (a interval) over(b interval) interval {
	return interval{a.low / b.high, a.mid / b.mid, a.high / b.low}
}

// steady reports whether a time is known well enough to quote a ratio of it.
func (a interval) steady() bool {
	const widest = 1.5 // high over low
	return a.high <= widest*a.low
}

func onlyMeasured(series []*point) []*point {
	return slices.DeleteFunc(slices.Clone(series), func(p *point) bool { return p.status != measured })
}

// fastest returns the measured point of least time, or nil.
func fastest(points []*point) (best *point) {
	for _, p := range onlyMeasured(points) {
		if best == nil || p.seconds.mid < best.seconds.mid {
			best = p
		}
	}
	return best
}

// A quantity is what a point measures.
type quantity func(*point) interval

func seconds(p *point) interval { return p.seconds }

// megabytes is at least 0.1: resident memory moves in pages, and the runtime's
// own use hides anything smaller.
func megabytes(p *point) interval {
	convert := func(bytes float64) float64 { return max(bytes/1e6, 0.1) }
	return interval{convert(p.memory.low), convert(p.memory.mid), convert(p.memory.high)}
}

// exponent fits value ∝ d^e to the last four measured points, where fixed costs
// matter least. Its bounds are the least and greatest slopes that the points'
// intervals allow. It is NaN without three points.
func exponent(series []*point, value quantity) (e interval) {
	series = onlyMeasured(series)
	if series = series[max(0, len(series)-4):]; len(series) < 3 {
		return interval{mid: math.NaN()}
	}
	x := make([]float64, len(series))
	for i, p := range series {
		x[i] = math.Log(float64(p.d))
	}
	mean, variance := stat.MeanVariance(x, nil)
	for i, p := range series {
		weight, y := (x[i]-mean)/variance/float64(len(x)-1), value(p)
		low, high := weight*math.Log(y.low), weight*math.Log(y.high)
		e = interval{e.low + min(low, high), e.mid + weight*math.Log(y.mid), e.high + max(low, high)}
	}
	return e
}

func describeExponent(e interval) string {
	const widest = 0.5 // any wider, and the interval may not tell one power of d from the next
	switch {
	case math.IsNaN(e.mid):
		return "-"
	case e.high-e.low > widest:
		return tooNoisy
	}
	return fmt.Sprintf("%.2f (%.2f to %.2f)", e.mid, e.low, e.high)
}

// A crossover is the d from which one method stays faster than another. It is 0
// for one that is faster throughout, and +Inf for one that is not by the end.
type crossover struct {
	interval
	first, last int  // the range of d over which the two could be compared
	steady      bool // both times are, at the last d
}

// rankable reports whether two points can be set against each other: both
// finished, or one did well within the time that the other ran over.
func rankable(a, b *point) bool {
	return a.status == measured && b.status == measured || a.seconds.below(b.seconds) || b.seconds.below(a.seconds)
}

// findCrossover compares two series that share their d. The bounds take the ends
// of the times' intervals that most favour the challenger, and the incumbent.
func findCrossover(challenger, incumbent []*point) (c crossover) {
	var sizes, low, mid, high []float64
	for i, p := range challenger {
		if q := incumbent[i]; rankable(p, q) {
			ratio := p.seconds.over(q.seconds)
			sizes, low, mid, high = append(sizes, float64(p.d)), append(low, ratio.low), append(mid, ratio.mid), append(high, ratio.high)
			c.first, c.last, c.steady = int(sizes[0]), p.d, p.seconds.steady() && q.seconds.steady()
		}
	}
	c.interval = interval{lastFall(sizes, low, 0), lastFall(sizes, mid, 0.5), lastFall(sizes, high, 1)}
	c.mid = max(c.low, min(c.mid, c.high)) // a guess may lie outside what the cap implies
	return c
}

// lastFall returns the size at which the ratios last fall through 1, interpolated
// on log-log axes. Beside a fit that did not finish there is no line to follow,
// and it goes the fraction guess of the way.
func lastFall(sizes, ratios []float64, guess float64) float64 {
	for i, ratio := range slices.Backward(ratios) {
		if ratio < 1 {
			continue
		}
		if i == len(ratios)-1 {
			return math.Inf(1)
		}
		above, below := math.Log(ratio), math.Log(ratios[i+1])
		if !math.IsInf(above-below, 0) {
			guess = above / (above - below)
		}
		return sizes[i] * math.Pow(sizes[i+1]/sizes[i], guess)
	}
	return 0
}

func (c crossover) always() bool { return c.last > 0 && c.high == 0 }
func (c crossover) never() bool  { return math.IsInf(c.low, 1) }

// found reports whether the methods cross, at a d known to within two doublings.
func (c crossover) found() bool {
	return c.mid > 0 && c.high <= 4*max(c.low, float64(c.first))
}

func (c crossover) String() string {
	number := func(d float64) string { return markdown.Number(math.Round(max(d, float64(c.first))), "") }
	switch {
	case c.last == 0:
		return "-"
	case c.always():
		return "always"
	case c.never():
		return fmt.Sprintf("not by %d", c.last)
	case c.found():
		return fmt.Sprintf("%s (%s to %s)", number(c.mid), number(c.low), number(c.high))
	case c.high <= float64(c.last):
		return fmt.Sprintf("by %s; %s below", number(c.high), tooNoisy)
	case c.steady:
		return fmt.Sprintf("a tie at %d", c.last)
	}
	return tooNoisy
}
