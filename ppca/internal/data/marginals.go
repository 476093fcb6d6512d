package data

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// Marginals are the weighted mean and variance of each feature. The mean is
// Shift + Offset, kept apart so that a distant origin costs no precision.
type Marginals struct {
	Rows          int
	Weight        float64
	Shift, Offset []float64
	Variances     []float64 // with Weight as divisor
	Single        bool      // some rows were stored as float32
}

// Mean returns the mean.
func (m *Marginals) Mean() []float64 {
	return floats.AddTo(make([]float64, len(m.Shift)), m.Shift, m.Offset)
}

// Merge adds the rows of o. It returns the shares of the total weight that m
// and o had, and the difference of their means.
func (m *Marginals) Merge(o *Marginals) (own, other float64, gap []float64) {
	d := len(o.Shift)
	if m.Rows == 0 {
		*m = Marginals{o.Rows, o.Weight, slices.Clone(o.Shift), slices.Clone(o.Offset), slices.Clone(o.Variances), o.Single}
		return 0, 1, make([]float64, d)
	}
	total := m.Weight + o.Weight
	own, other, gap = m.Weight/total, o.Weight/total, make([]float64, d)
	for j := range gap {
		gap[j] = (o.Shift[j] - m.Shift[j]) + (o.Offset[j] - m.Offset[j])
		m.Variances[j] = own*m.Variances[j] + other*o.Variances[j] + own*other*gap[j]*gap[j]
		shift, offset := m.Shift[j], m.Offset[j]+other*gap[j]
		if other > own { // the step from the heavier mean is the shorter
			shift, offset = o.Shift[j], o.Offset[j]-own*gap[j]
		}
		m.Shift[j] = shift + offset
		m.Offset[j] = (shift - m.Shift[j]) + offset
	}
	m.Rows, m.Weight, m.Single = m.Rows+o.Rows, total, m.Single || o.Single
	return own, other, gap
}

// Guess sets shift to a point near the mean of c, about which to take sums. It is
// the median of three rows, which is exact for a constant feature and proof against
// an outlier or a trend. Where those have a hole it is an early cell, or else 0.
func Guess(c Chunk, shift []float64) {
	const (
		earlyRows = 16
		bounded   = 1e120 // a cell that is out of range stays so, less the guess
	)
	three := c.Spread(3, 0, c.D)
	x, y, z := dense.Row(three, 0), dense.Row(three, 1), dense.Row(three, 2)
	for j := range shift {
		shift[j] = max(min(x[j], y[j]), min(max(x[j], y[j]), z[j]))
	}
	for i := 0; i < min(c.N, earlyRows) && floats.HasNaN(shift); i++ {
		for j, x := range dense.Row(c.Tile(i, i+1, 0, c.D, &three.Data), 0) {
			if math.IsNaN(shift[j]) {
				shift[j] = x
			}
		}
	}
	for j, x := range shift {
		if !(math.Abs(x) < bounded) {
			shift[j] = 0
		}
	}
}

// Constant reports whether a feature varies by no more than the rounding of its
// cells, as a total of shares does.
func Constant(mean, variance float64, single bool) bool {
	// A short sum is out by a few units in the last place, and text of 15 digits by
	// about five more. A float32 has too few digits to allow as much.
	rounding := 16 * 0x1p-52
	if single {
		rounding = 2 * 0x1p-23
	}
	return !(math.Sqrt(variance) > rounding*math.Abs(mean))
}

// ConstantScale returns what standardising divides a Constant feature by: 1, or
// as much more as keeps its rounding, of the given variance, out of sight.
func ConstantScale(variance float64) float64 {
	const unseen = 1e-6 // standard deviations
	return max(1, math.Sqrt(variance)/unseen)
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
	var buf []float64
	return Visit(ctx, src, 1, 1, func(_ int, run Chunk, lo, hi int) error {
		for j, x := range dense.Row(run.Tile(lo, hi, 0, run.D, &buf), 0) {
			if mean[j] == 0 && math.Abs(x) > 0 {
				return fault(j)
			}
		}
		return nil
	})
}
