package anomaly

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// A Rule gives a row its p-value.
type Rule struct {
	Curve Curve `json:"curve"`

	// Constants are the features of a scaled model that never varied. They have no
	// standard deviation to measure a move in, so one that moves adds Jump to the
	// row's distance, however far it goes and in whatever unit.
	Constants []Constant `json:"constants,omitempty"`
	Jump      float64    `json:"jump,omitempty"`
}

// A Constant is a feature that kept one value, but for rounding.
type Constant struct {
	Feature   int     `json:"feature"`
	Value     float64 `json:"value"`
	Tolerance float64 `json:"tolerance"`
}

// rounding is the share of a value that a sum of some thousands of terms may lose.
const rounding = 0x1p-46

// moved reports whether x is another value, in single precision too. NaN is not.
func (c Constant) moved(x float64) bool {
	return math.Abs(x-c.Value) > c.Tolerance && x != float64(float32(c.Value))
}

// moves returns the number of constants that have another value in row.
func (r *Rule) moves(row []float64) (n int) {
	for _, c := range r.Constants {
		if c.moved(row[c.Feature]) {
			n++
		}
	}
	return n
}

// findConstants returns the features that a scaled fit to src takes for constants:
// those that it divides by 1 although they vary less.
func findConstants(ctx context.Context, m *fitted.Model, src data.Chunk) (constants []Constant, err error) {
	if !m.Scaled || m.Diagonal {
		return nil, nil
	}
	columns, err := data.Describe(ctx, src, m.Workers)
	if err != nil {
		return nil, err
	}
	for j, scale := range columns.Scale() {
		if mean, variance := columns.Mean[j], columns.Variance[j]; scale == 1 && variance < 0.25 {
			constants = append(constants, Constant{j, mean, 8*math.Sqrt(variance) + rounding*math.Abs(mean)})
		}
	}
	return constants, nil
}

// For returns the rule for a successor of its model, which has the given mean
// and puts new rows further out by a factor.
func (r Rule) For(mean []float64, factor float64) Rule {
	r.Curve.Inflation = min(max(r.Curve.Inflation*factor, leastInflation), mostInflation)
	r.Constants = slices.DeleteFunc(slices.Clone(r.Constants), func(c Constant) bool { return c.moved(mean[c.Feature]) })
	return r
}

// Restore checks a rule that comes from outside, and readies it for a model of d
// features.
func (r *Rule) Restore(d int) error {
	last := -1
	for _, c := range r.Constants {
		if !(last < c.Feature && c.Feature < d && math.Abs(c.Value) <= data.Largest && c.Tolerance >= 0 && r.Jump > 0) {
			return errors.New("constants must be features in rising order, with a value, a tolerance and a positive jump")
		}
		last = c.Feature
	}
	return r.Curve.restore(d)
}
