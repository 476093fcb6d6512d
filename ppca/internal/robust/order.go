package robust

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/goppca/goppca/ppca/internal/order"
)

// madToSD is the standard deviation of a Gaussian over its median absolute deviation.
const madToSD = 1.482602218505602

// median returns the upper median of x, which it reorders, or 0 if x is empty.
func median(x []float64) float64 {
	if len(x) == 0 {
		return 0
	}
	return order.Nth(x, len(x)/2)
}

// locate returns the median of x and the standard deviation that its median
// absolute deviation implies. It leaves the absolute deviations in x, in any order.
func locate(x []float64) (centre, sd float64) {
	centre = median(x)
	for i, v := range x {
		x[i] = math.Abs(v - centre)
	}
	return centre, madToSD * median(x)
}

// shorth returns the middle of the shortest half of x, which it sorts, and the
// standard deviation of a Gaussian whose shortest half is as long. Unlike the
// median, it hardly moves for a large cluster on one side (Rousseeuw and Leroy 1988).
func shorth(x []float64) (centre, sd float64) {
	slices.Sort(x)
	length, half := math.Inf(1), len(x)/2
	for i, top := range x[half:] {
		if top-x[i] < length {
			length, centre = top-x[i], (top+x[i])/2
		}
	}
	return centre, madToSD * length / 2
}

// falseShare is the share of ordinary rows or cells allowed among those set aside.
// It is also the chance that a test finds anything in a clean Gaussian table.
const falseShare = 0.01

// remote is the score from which a discovery does not lower the cutoff. Outliers
// that far away do not suggest that others lie near it, and ordinary ones do.
const remote = 7

// cutoff returns the normal score above which one of so many one-sided tests is a
// discovery, given the number found so far (Benjamini and Hochberg 1995). It is
// widened as Student's t is, for a standard deviation taken from so many values.
func cutoff(found, tests, values int) float64 {
	const efficiency = 0.37 // of the median absolute deviation
	z := -mathext.NormalQuantile(falseShare * float64(found+1) / float64(tests+1))
	return z * (1 + (z*z+1)/(4*efficiency*float64(max(values, 1))))
}

// over counts the scores above a limit.
func over(scores []float64, limit float64) (count int) {
	for _, s := range scores {
		if s > limit {
			count++
		}
	}
	return count
}

// discover returns the cutoff for normal scores, of which NaN is not a test.
func discover(scores []float64, values int) float64 {
	for found, far := len(scores), over(scores, remote); ; {
		limit := cutoff(found, len(scores), values)
		others := max(over(scores, limit)-far-1, 0)
		if others >= found {
			return limit
		}
		found = others
	}
}

// plausible returns the most wild cells that chance puts among so many, at a rate.
func plausible(cells int, rate float64) int {
	const sds = 3.1 // one row in a thousand has more
	mean := rate * float64(cells)
	return int(mean + sds*math.Sqrt(mean*(1-rate)) + (sds*sds-1)/6*(1-2*rate) + 0.5) // with the binomial's skew (Cornish and Fisher)
}
