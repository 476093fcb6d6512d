package ensemble

import (
	"math"
	"slices"

	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Fence is the least value that is plausible for a feature, a typical one, and the greatest.
type Fence [3]float64

var noFence = Fence{-1e300, 0, 1e300}

// newFence takes a column's cells in order. From the bulk of them it goes outwards, on
// the scale that makes the bulk least skewed, until the next cell is further off than
// all those so far are wide. A long tail has no such gap, and a slipped decimal point has.
func newFence(sorted []float64) Fence {
	const (
		fewest  = 8  // cells that show a column's width
		trimmed = 50 // one cell in so many, at each end, is not of the bulk
		rare    = 10 // times the gap, where most cells have one value and say little of the rest
	)
	n := len(sorted)
	lo, hi := 1+n/trimmed, n-2-n/trimmed
	if n < fewest || sorted[lo] == sorted[hi] {
		return noFence
	}
	gap := 1 + fewest/float64(n)
	if mostlyTied(sorted) {
		gap *= rare
	}
	m := transform.Straightest(transform.Map{}, sorted[lo:hi+1], 1)
	if m.Curved() {
		m.To = math.MaxFloat32 * m.To // the curve goes on upwards
	}
	at := func(i int) float64 { return m.Apply(sorted[i]) }
	for hi+1 < n && at(hi+1)-at(hi) <= gap*(at(hi)-at(lo)) {
		hi++
	}
	for lo > 0 && at(lo)-at(lo-1) <= gap*(at(hi)-at(lo)) {
		lo--
	}
	back, margin := m.Inverse(), gap*(at(hi)-at(lo))
	f := Fence{max(noFence[0], min(back.At(at(lo)-margin), sorted[lo])), sorted[n/2], min(noFence[2], max(back.At(at(hi)+margin), sorted[hi]))}
	if !f.valid() {
		return noFence
	}
	return f
}

// mostlyTied reports whether about half of a column's cells, or more, have one value.
func mostlyTied(sorted []float64) bool {
	n := len(sorted)
	return sorted[0] == sorted[n/2] || sorted[n/4] == sorted[n-1-n/4] || sorted[n/2] == sorted[n-1]
}

func (f Fence) valid() bool { return f[0] < f[1] && f[1] < f[2] }

func (f Fence) excludes(x float64) bool { return x < f[0] || x > f[2] }

// reach returns how far x is from the typical value, where the fence is at 1. A hole is at 0.
func (f Fence) reach(x float64) float64 {
	switch {
	case x > f[1]:
		return (x - f[1]) / (f[2] - f[1])
	case x < f[1]:
		return (f[1] - x) / (f[1] - f[0])
	}
	return 0
}

// suspects appends to list the cells of a row that look mistyped. They are outside their
// fences, and far further out than the rest of the row, which does not bear them out.
func suspects(list []int, row []float64, fences []Fence) []int {
	const (
		further = 4   // times the reach of the rest
		several = 8   // features, from which two cells of a row may be mistyped
		each    = 100 // features, for each one more
	)
	if !anyOutside(row, fences) {
		return list
	}
	reaches := make([]float64, len(row))
	for j, f := range fences {
		reaches[j] = f.reach(row[j])
	}
	rest := 0.0
	if most := 1 + min(len(row)/several, 1) + len(row)/each; most < len(row) {
		rest = slices.Sorted(slices.Values(reaches))[len(row)-1-most]
	}
	for j, reach := range reaches {
		if reach > max(1, further*rest) {
			list = append(list, j)
		}
	}
	return list
}

func anyOutside(row []float64, fences []Fence) bool {
	for j := range fences {
		if fences[j].excludes(row[j]) {
			return true
		}
	}
	return false
}

// unfit appends to list the cells of a row that no fit should see: the suspects, and
// any that lie so far out that they would be most of their column's variance.
func unfit(list []int, row []float64, fences []Fence) []int {
	const far = 6 // times as far as the fence
	list = suspects(list, row, fences)
	for j, f := range fences {
		if f.excludes(row[j]) && f.reach(row[j]) > far {
			list = append(list, j)
		}
	}
	return list
}
