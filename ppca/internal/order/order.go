// Package order finds order statistics.
package order

import (
	"math"
	"slices"
)

// Quantile returns the value of x that has the given share of the others below it,
// or just under. It leaves x as it is.
func Quantile(x []float64, share float64) float64 {
	return Nth(slices.Clone(x), int(share*float64(len(x)-1)))
}

// Nth returns what x[n] would be if x, which it reorders, were sorted. It is quickselect
// (Hoare 1961), with partitions that do not branch, and so are several times as fast.
func Nth(x []float64, n int) float64 {
	for {
		a, b, c := x[0], x[len(x)/2], x[len(x)-1]
		pivot := max(min(a, b), min(max(a, b), c))
		below := partition(x, pivot)
		if below == 0 { // the pivot is the least, so split off its ties
			if below = partition(x, math.Nextafter(pivot, math.Inf(1))); n < below || below == 0 {
				return pivot
			}
		}
		if n < below {
			x = x[:below]
		} else {
			x, n = x[below:], n-below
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
