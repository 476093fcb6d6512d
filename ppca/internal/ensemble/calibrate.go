package ensemble

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/ppca/internal/transform"
)

// An Outcome is a held-out cell and what was predicted of it, in the input's units.
type Outcome struct {
	Column       int
	Value, Fill  float64
	Lower, Upper float64 // the limits of its 95% interval
	Baseline     float64 // the mean of the cells of its column that were not held out
	Spread       float64 // the standard deviation of its column
}

// level is the coverage at which the error bars are made to be right.
const level = 0.95

var quantile = distuv.UnitNormal.Quantile((1 + level) / 2)

func (t *trial) inverses() []transform.Inverse {
	inverses := make([]transform.Inverse, t.d)
	for j := range inverses {
		inverses[j] = t.maps[j].Inverse()
	}
	return inverses
}

// huber returns Huber's loss for an error in standard deviations of its column. Unlike
// the square, it does not let one cell in a long tail decide.
func huber(miss float64) float64 {
	const bend = 2
	inner := min(math.Abs(miss), bend)
	return inner * (2*math.Abs(miss) - inner)
}

// inputLosses returns the loss of each fill in the input's units.
func (t *trial) inputLosses(means, sds []float64) (losses []float64) {
	inverses := t.inverses()
	for i, c := range slices.Concat(t.held...) {
		fill, _ := inverses[c.column].Moments(means[i], sds[i])
		losses = append(losses, huber((fill-c.value)/t.spread[c.column]))
	}
	return losses
}

// logWidth returns, but for a constant, minus the mean log-density of the cells in the
// input's units, under Laplace errors whose common scale is at its best.
func (t *trial) logWidth(means, sds []float64) float64 {
	var logs, misses float64
	for i, c := range slices.Concat(t.held...) {
		logs += math.Log(sds[i] / t.maps[c.column].Slope(c.value))
		misses += math.Abs(t.truth[i]-means[i]) / sds[i]
	}
	return logs/float64(len(means)) + math.Log(misses)
}

// calibrate multiplies r.Spread by what gives the intervals of the held-out cells their stated
// coverage, and then sets r.HeldOut.
func (t *trial) calibrate(ctx context.Context, r *Result, picks []*candidate) error {
	const (
		pooled   = 20   // cells' worth of the average feature, in the estimate for each
		outlying = 5    // times the average error, beyond which one counts no more
		least    = 1e-3 // a multiplier, for a table whose cells are all predicted exactly
	)
	means, sds, err := t.predict(ctx, picks, true)
	if err != nil {
		return err
	}
	cells, misses, total, varying := slices.Concat(t.held...), make([]float64, len(means)), 0.0, 0.0
	for i, c := range cells {
		m, miss := &t.maps[c.column], (t.truth[i]-means[i])/sds[i]
		// An interval that passes a limit ends there, and so holds a cell that is at it.
		if m.Min != nil && c.value <= *m.Min {
			miss = min(miss, 0)
		}
		if m.Max != nil && c.value >= *m.Max {
			miss = max(miss, 0)
		}
		if misses[i] = math.Abs(miss); misses[i] > 0 {
			total, varying = total+misses[i], varying+1
		}
	}
	usual, counts := max(total/max(varying, 1), least), slices.Repeat([]float64{pooled}, t.d)
	spread, typical := slices.Repeat([]float64{pooled}, t.d), make([]float64, t.d)
	for i, c := range cells {
		if misses[i] > 0 {
			spread[c.column] += min(misses[i]/usual, outlying)
			counts[c.column]++
			typical[c.column] += sds[i] * t.weights[i]
		}
	}
	// A cell's own error is left out of the multiplier by which it is judged.
	factors, needed := make([]float64, len(cells)), make([]float64, 0, len(cells))
	for i, c := range cells {
		m, j := &t.maps[c.column], c.column
		if factors[i] = spread[j] / counts[j]; misses[i] > 0 {
			factors[i] = (spread[j] - min(misses[i]/usual, outlying)) / (counts[j] - 1)
		}
		if factors[i] *= doubt(t.seen[j]); m.Min == nil || m.Max == nil || *m.Min < *m.Max {
			needed = append(needed, misses[i]/factors[i]/quantile)
		}
	}
	overall := 1.0
	if slices.Sort(needed); len(needed) > 0 {
		overall = max(least, needed[min(len(needed), int(math.Ceil(level*float64(len(needed)+1))))-1])
	}
	for j := range spread {
		spread[j] *= overall * doubt(t.seen[j]) / counts[j]
		if t.maps[j].Curved() { // a wider interval also raises the fill, so it stops at the feature's own width
			r.Spread[j] = min(r.Spread[j], max(1, (counts[j]-pooled+1)/(spread[j]*(typical[j]+1))))
		}
		r.Spread[j] *= spread[j]
		r.Shared = append(r.Shared, 1/float64(t.seen[j]+1))
	}

	inverses, baselines := t.inverses(), t.baselines()
	for i, c := range cells {
		back, sd := &inverses[c.column], sds[i]*factors[i]*overall
		fill, _ := back.Moments(means[i], sd)
		r.HeldOut = append(r.HeldOut, Outcome{c.column, c.value, fill, back.At(means[i] - quantile*sd), back.At(means[i] + quantile*sd), baselines[i], t.spread[c.column]})
	}
	return nil
}

// doubt returns how much wider an interval is for a mean and variance that come from so
// many cells: about the ratio of Student's quantile to the normal one, times √(1 + 1/n).
func doubt(cells int) float64 {
	freedom := float64(max(cells-1, 1))
	return (1 + 1.2/freedom + 1.6/(freedom*freedom)) * math.Sqrt(1+1/float64(cells))
}

// baselines returns, for each held-out cell, the mean of its column in its fold.
func (t *trial) baselines() (baselines []float64) {
	sums, counts := make([]float64, t.d), make([]float64, t.d)
	for at, v := range t.rows.Data {
		if !math.IsNaN(v) {
			sums[at%t.d] += v
			counts[at%t.d]++
		}
	}
	for _, fold := range t.held {
		sums, counts := slices.Clone(sums), slices.Clone(counts)
		for _, c := range fold {
			sums[c.column] -= c.value
			counts[c.column]--
		}
		for _, c := range fold {
			baselines = append(baselines, sums[c.column]/counts[c.column])
		}
	}
	return baselines
}
