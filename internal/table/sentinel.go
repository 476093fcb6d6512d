package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"gonum.org/v1/gonum/mat"
)

var nines = regexp.MustCompile(`^-9+(?:\.9+)?$|^99+(?:\.9+)?$`)

// sentinelNotes points to the numbers that seem to stand for missing: a column's
// extreme, further from its other values than they are from each other, which is
// all nines or is a round negative number that comes again and again.
func sentinelNotes(sample *mat.Dense, names []string) (notes []string) {
	const (
		columnsSeen = 1 << 11
		fewestRows  = 8
		repeats     = 3
	)
	columns := map[float64][]string{}
	var order []float64
	rows, d := sample.Dims()
	values := make([]float64, 0, rows)
	for j := 0; j < min(d, columnsSeen) && rows >= fewestRows; j++ {
		values = values[:0]
		for i := range rows {
			if x := sample.At(i, j); !math.IsNaN(x) {
				values = append(values, x)
			}
		}
		for _, sign := range []float64{-1, 1} {
			if x, count, isolated := extreme(values, sign); isolated && (nines.MatchString(numberLabel(x)) || count >= repeats && (x == -1 || x < 0 && math.Mod(x, 100) == 0)) {
				if columns[x] = append(columns[x], names[j]); !slices.Contains(order, x) {
					order = append(order, x)
				}
			}
		}
	}
	for _, x := range order[:min(len(order), 2)] {
		notes = append(notes, fmt.Sprintf("%s lies far from the other values of %s; if it stands for missing, give --na %[1]s", numberLabel(x), List(columns[x])))
	}
	return notes
}

// extreme returns the greatest of the values, or for a sign of -1 the least, and how
// often it comes. isolated says that it is further from the others, which are three
// or more, than they are from each other.
func extreme(values []float64, sign float64) (x float64, count int, isolated bool) {
	top, next, least := math.Inf(-1), math.Inf(-1), math.Inf(1)
	for _, v := range values {
		switch v *= sign; {
		case v > top:
			top, next, count = v, top, 1
		case v == top:
			count++
		case v > next:
			next = v
		}
		if v < least {
			least = v
		}
	}
	return sign * top, count, len(values)-count >= 3 && least < next && top-next > next-least
}
