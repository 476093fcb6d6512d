package lapack

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A shape returns the part of row i of a matrix that holds data, and the
// column at which that starts.
type shape func(i int) (row []float64, from int)

// normalise makes a matrix safe to square, given the sum of its squares. It
// returns the power of two by which it multiplied the matrix, or an error if
// the matrix is not finite.
func normalise(rows int, at shape, squares float64) (float64, error) {
	if squares > 1e-40 && squares < 1e40 {
		return 1, nil
	}
	largest := 0.0
	for i := range rows {
		row, from := at(i)
		for j, x := range row {
			if math.IsNaN(x) || math.IsInf(x, 0) {
				return 0, fmt.Errorf("lapack: the matrix has %v at index (%d, %d)", x, i, from+j)
			}
			largest = max(largest, math.Abs(x))
		}
	}
	factor := unitFactor(largest)
	for i := range rows {
		row, _ := at(i)
		vec.Scale(row, factor)
	}
	return factor, nil
}

// unitFactor returns the power of two that brings x into [½, 1), or as near as
// one with a finite reciprocal can.
func unitFactor(x float64) float64 {
	_, exp := math.Frexp(x)
	return math.Ldexp(1, min(max(-exp, -1020), 1020))
}

// restore undoes, on its results, the factor by which normalise scaled a matrix.
func restore(values []float64, factor float64) error {
	vec.Scale(values, 1/factor)
	if slices.ContainsFunc(values, func(x float64) bool { return math.IsInf(x, 0) }) {
		return errors.New("lapack: the result is too large for a float64")
	}
	return nil
}

// An order is a permutation of columns: column j comes from column order[j].
// Nil leaves them as they are.
//
// Householder reductions keep the small values of a graded matrix when they
// meet its large scales first, and swamp them otherwise.
type order []int

// largestFirst returns the order that sorts the columns by their squared
// sizes, or nil where these are too alike for it to matter.
func largestFirst(squares []float64) order {
	if slices.Max(squares) <= 1e3*slices.Min(squares) {
		return nil
	}
	o := make(order, len(squares))
	for j := range o {
		o[j] = j
	}
	slices.SortFunc(o, func(i, j int) int { return cmp.Or(cmp.Compare(squares[j], squares[i]), i-j) })
	return o
}

// apply permutes the columns of a.
func (o order) apply(a blas64.General) {
	old := make([]float64, len(o))
	for i := 0; o != nil && i < a.Rows; i++ {
		row := dense.Row(a, i)
		copy(old, row)
		for j, from := range o {
			row[j] = old[from]
		}
	}
}

// undo puts the columns of a back.
func (o order) undo(a blas64.General) {
	inverse := slices.Clone(o)
	for j, from := range o {
		inverse[from] = j
	}
	inverse.apply(a)
}
