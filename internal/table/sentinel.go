package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
)

var nines = regexp.MustCompile(`^-9+(?:\.9+)?$|^99+(?:\.9+)?$`)

// sentinelNotes points to the numbers that seem to stand for missing: a column's
// extreme, further from its other values than they are from each other, which is
// all nines or is a round number that comes again and again.
func sentinelNotes(b *Block, names []string) (notes []string) {
	const (
		cellsSeen  = 1 << 16
		fewestRows = 8
		repeats    = 3
	)
	columns := map[float64][]string{}
	var order []float64
	rows := min(b.Rows, max(32, cellsSeen/b.Width), 2048)
	values := make([]float64, 0, rows)
	for j := 0; j < min(b.Width, cellsSeen/32) && rows >= fewestRows; j++ {
		values = values[:0]
		for i := range rows {
			if x := b.Values[i*b.Rows/rows*b.Width+j]; !math.IsNaN(x) {
				values = append(values, x)
			}
		}
		for _, sign := range []float64{-1, 1} {
			x, count, rest := extreme(values, sign)
			isolated := rest.values >= 3 && rest.least < rest.most && sign*x-rest.most > rest.most-rest.least
			if text := numberLabel(x); isolated && (nines.MatchString(text) || count >= repeats && (x == -1 || x != 0 && math.Mod(x, 100) == 0)) {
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

// extreme returns the greatest of the values, or for a sign of -1 the least, how
// often it comes, and the profile of the others times sign.
func extreme(values []float64, sign float64) (x float64, count int, rest profile) {
	top := math.Inf(-1)
	for _, v := range values {
		top = max(top, sign*v)
	}
	for _, v := range values {
		if sign*v < top {
			rest.see(sign * v)
		}
	}
	return sign * top, len(values) - rest.values, rest
}
