package ppca

import (
	"errors"
	"fmt"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// ErrDegenerate is wrapped by the error of a fit whose likelihood has no
// maximum, because k dimensions explain the data exactly, or because a mixture
// has too few rows for its groups.
var ErrDegenerate = fitted.ErrDegenerate

// A DegenerateError is the [ErrDegenerate] of data whose rank is known, as that of
// complete data is. Its fields are K, which was asked for, and Rank, that of the
// centred data. [Fit] works up to k = Rank − 1, and [FitPCA] at any k.
type DegenerateError = fitted.DegenerateError

// ErrMissing is wrapped by the error of a closed-form method on data with holes.
var ErrMissing = errors.New("ppca: the data has missing values")

// A CellError reports a value that is infinite, or above 1e145 in magnitude,
// where sums of squares could overflow, or outside the domain of its [Transform].
// Its fields are Row and Column, counted from 0, Value, and Cause, which is empty
// but for the last kind.
type CellError = data.CellError

// LargestCell is the greatest magnitude that a cell may have.
const LargestCell = data.Largest

// A ColumnError reports a feature that cannot be fitted. Its fields are Column,
// counted from 0, and Cause, a predicate such as "has no observed value".
type ColumnError = data.ColumnError

func degenerate(rank, k int) error { return &DegenerateError{K: k, Rank: rank} }

func unbounded(k int) error {
	if k == 0 {
		return degenerate(0, 0)
	}
	return fmt.Errorf("%w: k = %d fits the observed cells exactly, so the noise variance heads to 0 and the likelihood is unbounded; use a smaller k", ErrDegenerate, k)
}

// guard, when deferred, turns a panic into an error. Panics come from what the
// caller supplies: a matrix, a backend or a callback.
func guard(err *error) {
	switch r := recover().(type) {
	case nil:
	case error:
		*err = fmt.Errorf("ppca: panic: %w", r)
	default:
		*err = fmt.Errorf("ppca: panic: %v", r)
	}
}
