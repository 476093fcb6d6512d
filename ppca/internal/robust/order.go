package robust

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
)

// madToSD is the standard deviation of a Gaussian over its median absolute deviation.
const madToSD = 1.482602218505602

// median returns the upper median of x, which it reorders, or 0 if x is empty.
func median(x []float64) float64 {
	if len(x) == 0 {
		return 0
	}
	// Quickselect. The partitions do not branch, which makes them several times as fast.
	for at := len(x) / 2; ; {
		a, b, c := x[0], x[len(x)/2], x[len(x)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(x, pivot)
		if below == 0 { // the pivot is the least, so split off its ties
			if below = partition(x, math.Nextafter(pivot, math.Inf(1))); at < below || below == 0 {
				return pivot
			}
		}
		if at < below {
			x = x[:below]
		} else {
			x, at = x[below:], at-below
		}
	}
}

// partition moves the values under pivot to the front, and counts them.
func partition(x []float64, pivot float64) (below int) {
	for i, v := range x {
		x[i], x[below] = x[below], v
		step := 0
		if v < pivot {
			step = 1
		}
		below += step
	}
	return below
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
