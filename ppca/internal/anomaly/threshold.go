package anomaly

import (
	"math"
	"slices"

	"github.com/goppca/goppca/ppca/internal/order"
)

// This file holds how a monitor's curve follows the rows. Its Inflation follows
// their mean distance quickly, and its PValues their shape slowly.

// clipped is the most that one row's distance counts in the mean, as a multiple
// of that mean.
const clipped = 4

// meanDistance returns the clipped mean distance for each cell of an ordinary row.
func (c *Curve) meanDistance(cells int) float64 {
	const quantiles = 32
	distances := make([]float64, quantiles)
	for i := range distances {
		distances[i] = c.Threshold((float64(i)+0.5)/quantiles, cells) / float64(cells)
	}
	return clippedMean(distances)
}

// clippedMean returns the m that is the mean of min(x, clipped·m).
func clippedMean(x []float64) float64 {
	const steps = 20 // from the median, each of which closes most of the gap
	mean := max(order.Quantile(x, 0.5), leastInflation)
	for range steps {
		sum := 0.0
		for _, v := range x {
			sum += min(v, clipped*mean)
		}
		mean = sum / float64(len(x))
	}
	return max(mean, leastInflation)
}

// refined returns the same curve with scores at most a tenth apart, to far beyond
// the threshold for alpha, so that it can take any shape.
func (c Curve) refined(alpha float64) Curve {
	const first, ratio, reach, least = 0.02, 1.1, 200, 1e-300
	scores, last := slices.Clone(c.Scores), reach*max(min(fallsTo(alpha, c.beyond), 1e100), 1)
	for score := first; score < last; score *= ratio {
		scores = append(scores, score)
	}
	slices.Sort(scores)
	next := c
	next.Scores, next.PValues = slices.Compact(scores), nil
	p := 1.0
	for _, score := range next.Scores {
		p = min(p, max(c.beyond(score), least))
		next.PValues = append(next.PValues, p)
	}
	next.TailScale += next.Scores[len(next.Scores)-1] - c.Scores[len(c.Scores)-1]
	next.findSlopes()
	return next
}

// limit returns the place of the score from which a row is a gross anomaly, one
// that teaches nothing. Rows just past the threshold must teach, since ordinary
// rows land there, and without them it would close in for ever. Twice its score
// leaves out about alpha² of them.
func (c *Curve) limit(alpha float64) int {
	threshold := slices.IndexFunc(c.PValues, func(p float64) bool { return p <= alpha })
	if threshold < 0 {
		return len(c.Scores) - 1
	}
	return c.knot(2 * c.Scores[threshold])
}

// learn moves the curve, by the share gain, towards the distribution of some
// scores below its limit. They say nothing of the share beyond it, which stays.
func (c *Curve) learn(scores []float64, gain float64, limit int) {
	p, beyond := slices.Clone(c.PValues), c.PValues[limit]
	clear(p[:limit])
	for _, score := range scores {
		p[min(c.knot(score), limit-1)]++
	}
	above := 0.0
	for i := limit - 1; i > 0; i-- {
		above += p[i]
		seen := beyond + (1-beyond)*above/float64(len(scores))
		p[i] = min(max(c.PValues[i]+gain*(seen-c.PValues[i]), p[i+1]), 1)
	}
	p[0], c.PValues = 1, p
	c.findSlopes()
}

// retained returns the share of its weight that a row keeps after so many more.
func retained(rows, halfLife float64) float64 { return math.Exp2(-rows / halfLife) }
