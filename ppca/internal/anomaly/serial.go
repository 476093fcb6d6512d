package anomaly

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/order"
)

// This file measures how alike neighbouring rows are.

// mostSerial is the most rows on which to measure autocorrelation, to about 0.01.
const mostSerial = 1 << 14

// flat is the length under which a whitened series is all rounding.
const flat = 1e-6

// memory returns the lag past which the given rows are no longer alike. It is 0
// if their order shows little but a few abrupt steps, as in a table sorted by class.
func (s sketch) memory(rows []int) int {
	x := dense.New(min(len(rows), mostSerial), s.Cols)
	for t := range x.Rows {
		copy(dense.Row(x, t), dense.Row(s.General, rows[t]))
	}
	centre(x)
	last := lastAlike(x)
	if last > 0 && onlySorted(x, last) {
		return 0
	}
	return last
}

// onlySorted reports whether the centred x, which is alike to the given lag, owes
// that to a few abrupt steps: between them its memory is far shorter, and weak.
func onlySorted(x blas64.General, last int) bool {
	const (
		abrupt  = 0.85 // between the 1 of classes, and the third of a random walk
		shorter = 8    // times
		weak    = 3    // rows that are worth one, at a correlation of a half
	)
	flattened := sketch{General: dense.Clone(x)}
	cuts := removeSteps(flattened.General)
	return abruptness(x, cuts) > abrupt && weak*flattened.independent() > float64(x.Rows) && shorter*lastAlike(flattened.General) <= last
}

// centre subtracts from x the means of its columns.
func centre(x blas64.General) {
	sums := make([]float64, x.Cols)
	vec.AddColumns(sums, make([]float64, x.Cols), x, nil)
	for t := range x.Rows {
		vec.Axpy(dense.Row(x, t), -1/float64(x.Rows), sums)
	}
}

// lastAlike returns the greatest lag at which the centred x is correlated with
// itself, in one column or in all together. Each sum of products is measured
// against their own spread, so that a few wild rows prove nothing.
func lastAlike(x blas64.General) (last int) {
	const (
		cycle       = 32   // lags to search, since rows of several sources may take turns
		significant = 4.5  // standard errors, which independent rows pass in 1 table of 300
		faded       = 0.05 // the correlation that no longer matters
	)
	n, m := x.Rows, x.Cols
	sums, squares, variances := make([]float64, m), make([]float64, m), make([]float64, m)
	vec.AddColumns(sums, variances, x, nil)
	products, dots := make([]float64, n*m), make([]float64, n)
	alike := func(sum, squares, variance float64) bool {
		return sum > max(significant*math.Sqrt(squares), faded*variance, flat*flat)
	}
	for lag := 1; lag < n/4 && lag <= max(cycle, 2*last); lag += 1 + lag/cycle {
		early, late, dots := dense.Rows(x, 0, n-lag), dense.Rows(x, lag, n), dots[lag:]
		if vec.RowDots(dots, early, late); alike(floats.Sum(dots), vec.Dot(dots, dots), floats.Sum(variances)) {
			last = lag
			continue
		}
		clear(sums)
		clear(squares)
		vec.Mul(products[lag*m:], x.Data[:(n-lag)*m], x.Data[lag*m:])
		vec.AddColumns(sums, squares, dense.Of(n-lag, m, products[lag*m:]), nil)
		for j := range m {
			if alike(sums[j], squares[j], 2*variances[j]) {
				last = lag
			}
		}
	}
	return last
}

// removeSteps takes the largest steps out of the centred x, by binary
// segmentation, and returns the bounds of the segments.
func removeSteps(x blas64.General) []int {
	const mostSteps, rowsPerStep = 16, 40
	cuts, sum := []int{0, x.Rows}, make([]float64, x.Cols)
	for range min(mostSteps, x.Rows/rowsPerStep) {
		best, segment, at := 0.0, 0, 0
		for s, lo := range cuts[:len(cuts)-1] {
			hi := cuts[s+1]
			clear(sum)
			for t := lo + 1; t < hi; t++ {
				vec.Axpy(sum, 1, dense.Row(x, t-1))
				if gain := vec.Dot(sum, sum) * (1/float64(t-lo) + 1/float64(hi-t)); gain > best {
					best, segment, at = gain, s, t
				}
			}
		}
		if best == 0 {
			break
		}
		centre(dense.Rows(x, cuts[segment], at))
		centre(dense.Rows(x, at, cuts[segment+1]))
		cuts = slices.Insert(cuts, segment+1, at)
	}
	return cuts
}

// abruptness returns the share of the steps between the means of the segments of x
// that is made within a few rows of their bounds, or NaN if there are none.
func abruptness(x blas64.General, cuts []int) float64 {
	const few = 4 // rows
	step := func(lo, at, hi int) []float64 {
		difference := make([]float64, x.Cols)
		for t := lo; t < at; t++ {
			vec.Axpy(difference, -1/float64(at-lo), dense.Row(x, t))
		}
		for t := at; t < hi; t++ {
			vec.Axpy(difference, 1/float64(hi-at), dense.Row(x, t))
		}
		return difference
	}
	var near, all float64
	for s := 2; s < len(cuts); s++ {
		lo, at, hi := cuts[s-2], cuts[s-1], cuts[s]
		whole, weight := step(lo, at, hi), float64((at-lo)*(hi-at))/float64(hi-lo)
		near += weight * vec.Dot(whole, step(max(lo, at-few), at, min(hi, at+few)))
		all += weight * vec.Dot(whole, whole)
	}
	return near / all
}

// independent returns how many independent rows the slowest coordinate is worth,
// n(1−ρ)/(1+ρ) for the correlation ρ between neighbours.
func (s sketch) independent() float64 {
	n, x := float64(s.Rows), make([]float64, s.Rows)
	least := n
	for j := range s.Cols {
		dense.Copy(dense.Of(s.Rows, 1, x), dense.Cols(s.General, j, j+1))
		if standardise(x) {
			step := floats.Distance(x[1:], x[:s.Rows-1], 2) // its square is 2(1−ρ)
			least = min(least, n*step*step/max(4-step*step, 0))
		}
	}
	return least
}

// runLength returns how many high scores come together in a series. That is fewer
// than for scores as a whole, but shows only if there have been several such runs.
func runLength(scores []Distance) float64 {
	const high, several = 0.05, 2 // a share of the scores, and runs among those
	all := make([]float64, min(len(scores), mostSerial))
	for i := range all {
		all[i] = math.Sqrt(max(scores[i].Value, 0)) // which is nearly Gaussian
	}
	level, above := order.Quantile(all, 1-high), make([]float64, len(all))
	for i, score := range all {
		if score > level {
			above[i] = 1
		}
	}
	if run := correlationTime(all); high*float64(len(all)) < several*run {
		return run
	}
	return correlationTime(above)
}

// correlationTime returns how many consecutive values say as much as one
// independent value, from their autocorrelations until one is negative.
func correlationTime(x []float64) float64 {
	standardise(x)
	run := 1.0
	for lag := 1; lag < len(x)/4; lag++ {
		r := vec.Dot(x[lag:], x[:len(x)-lag])
		if r <= 0 {
			break
		}
		run += 2 * r
	}
	return run
}

// standardise gives x mean 0 and length 1, or reports that it is constant but
// for rounding.
func standardise(x []float64) (varies bool) {
	floats.AddConst(-stat.Mean(x, nil), x)
	length := floats.Norm(x, 2)
	if varies = length > flat; varies {
		floats.Scale(1/length, x)
	}
	return varies
}
