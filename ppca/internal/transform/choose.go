package transform

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// This file reads from a column alone which maps might suit it. Each function takes
// the column's observed cells in order, and there is at least one.

// Limits returns the map that keeps values where the column shows that they belong:
// on its side of 0, on its rating scale, under 1 or 100 if it comes right up to that,
// and on this side of an end at which many cells are tied.
func Limits(sorted []float64) (m Map) {
	const (
		longestScale = 11   // points: 0 to 10
		repeats      = 3    // cells, for a value to be no accident
		tiedShare    = 0.05 // share of the cells
		near         = 0.98 // share of a whole
	)
	n, least, most := len(sorted), sorted[0], sorted[len(sorted)-1]
	scale := most-least < longestScale && float64(n) >= repeats*(most-least+1) && !slices.ContainsFunc(sorted, func(x float64) bool { return x != math.Round(x) })
	tied := max(repeats, int(tiedShare*float64(n)))
	switch {
	case scale || tied <= n && sorted[tied-1] == least:
		m.Min = &least
	case least >= 0 && n >= repeats:
		m.Min = new(0.0)
	}
	switch {
	case scale || tied <= n && sorted[n-tied] == most:
		m.Max = &most
	case most <= 0 && n >= repeats:
		m.Max = new(0.0)
	case least >= 0 && near <= most && most <= 1:
		m.Max = new(1.0)
	case least >= 0 && near*100 <= most && most <= 100:
		m.Max = new(100.0)
	}
	return m
}

// Bent returns m with the curve over the column's range, shifted if it must be so that
// the least cell lies as far from 0 as from the next value. A column of two values
// stays straight, since every curve leaves it the same shape.
func Bent(m Map, curve Curve, sorted []float64) Map {
	least, most := sorted[0], sorted[len(sorted)-1]
	next := slices.IndexFunc(sorted, func(x float64) bool { return x > least })
	if next < 0 || sorted[next] == most {
		return m
	}
	bent := m
	if bent.Curve, bent.From, bent.To = curve, least, most; least <= 0 {
		// A low quantile of the cells above the least is steadier than the first of them.
		bent.Shift = sorted[next+(len(sorted)-next)/10] - 2*least
	}
	if bent.Check() != nil || bent.Apply(least) == bent.Apply(most) {
		return m
	}
	return bent
}

// Skew returns the skewness of the column under m, from some evenly spaced cells,
// in standard errors of that of normal cells, and as it is.
func Skew(m *Map, sorted []float64) (significance, skew float64) {
	const mostCells = 256
	n := min(len(sorted), mostCells)
	if n < 3 {
		return 0, 0
	}
	var buffer [mostCells]float64
	least, width := m.Apply(sorted[0]), m.Apply(sorted[len(sorted)-1])-m.Apply(sorted[0])
	for i := range n {
		buffer[i] = (m.Apply(sorted[(2*i+1)*len(sorted)/(2*n)]) - least) / width
	}
	if skew = stat.Skew(buffer[:n], nil); math.IsNaN(skew) {
		return 0, 0
	}
	return skew / math.Sqrt(6/float64(len(sorted))), skew
}

// Straightest returns m with the curve under which the column is least skewed, if its
// skewness is more than so many standard errors.
func Straightest(m Map, sorted []float64, chance float64) Map {
	const slight = 0.5 // a skewness that is not worth a curve
	significance, least := Skew(&m, sorted)
	if least < slight || significance < chance {
		return m
	}
	best := m
	for _, curve := range []Curve{Sqrt, Log} {
		bent := Bent(m, curve, sorted)
		if _, skew := Skew(&bent, sorted); math.Abs(skew) < least {
			best, least = bent, math.Abs(skew)
		}
	}
	return best
}
