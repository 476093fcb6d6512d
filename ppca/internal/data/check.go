package data

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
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

// A ColumnError reports a feature that cannot be fitted.
type ColumnError struct {
	Column int    // counted from 0
	Cause  string // a predicate, such as "has no observed value"
}

// Error names the column and the cause.
func (e *ColumnError) Error() string { return fmt.Sprintf("ppca: column %d %s", e.Column, e.Cause) }

// CheckUnderflow fails with a *ColumnError if the squares of the features are too
// small for a float64, so that they would pass for constants: of any one feature
// if each is to have its own scale, and otherwise of them all. src is the data
// that has these means and variances, or nil if it cannot be read again.
func CheckUnderflow(ctx context.Context, src Source, mean, variances []float64, each bool) error {
	const (
		leastVariance = 1e-300 // near the least normal float64
		leastMean     = 1e-130 // from which a lesser variance is only rounding
	)
	fault := func(j int) error {
		return &ColumnError{j, "is too small: its squares underflow, so change the units"}
	}
	largest := floats.Max(variances)
	if !each && largest >= leastVariance {
		return nil
	}
	for j, v := range variances {
		if v < leastVariance && math.Abs(mean[j]) < leastMean && (v > 0 || mean[j] != 0) {
			return fault(j)
		}
	}
	if src == nil || largest > 0 {
		return nil
	}
	// Only the cells can tell zeros from small values that cancel.
	return src.Each(ctx, func(c Chunk) error {
		for _, row := range c.Rows() {
			for e, x := range row.Values {
				if j := row.Column(e); mean[j] == 0 && math.Abs(x) > 0 {
					return fault(j)
				}
			}
		}
		return ctx.Err()
	})
}
