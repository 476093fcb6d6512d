package data

import (
	"cmp"
	"fmt"
	"math"
)

// A CellError reports a value that no model can take.
type CellError struct {
	Row, Column int // counted from 0
	Value       float64
	Cause       string // if it is a transform that cannot take the value: a predicate such as "has no log"
}

func (e *CellError) Error() string {
	cause := "is too large: its square overflows; change the units"
	if math.IsInf(e.Value, 0) {
		cause = "is not finite; NaN marks a missing value"
	}
	return fmt.Sprintf("ppca: row %d, column %d: %g %s", e.Row, e.Column, e.Value, cmp.Or(e.Cause, cause))
}

// Largest is the greatest magnitude that a cell may have.
const Largest = 1e145

// Check scans rows [lo, hi). It returns the number of NaN cells, and a
// *CellError for the first cell above Largest in magnitude. It is the slow way
// to explain a sum that came out not finite.
func (c Chunk) Check(lo, hi int) (missing int, err error) {
	for i, row := range c.Slice(lo, hi).Rows() {
		for e, x := range row.Values {
			if math.IsNaN(x) {
				missing++
			} else if math.Abs(x) > Largest {
				return missing, &CellError{Row: c.Number(lo + i), Column: row.Column(e), Value: x}
			}
		}
	}
	return missing, nil
}
