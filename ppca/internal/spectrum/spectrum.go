// Package spectrum finds the leading eigenpairs of the covariance of complete
// data, and the variance that they leave.
package spectrum

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/rows"
)

// A Route is a way to the spectrum.
type Route int

// The routes.
const (
	Auto Route = iota
	SVD
	Gram
	Krylov
)

// ErrMissing reports a NaN in the data.
var ErrMissing = errors.New("spectrum: the data has missing values")

// Settings say what to find, and how.
type Settings struct {
	K       int // 0 ≤ K < d; it may exceed the number of rows
	Route   Route
	Scale   bool // use the correlation matrix; a constant feature keeps scale 1
	Rough   bool // a start for EM: two or three digits will do, as cheaply as possible
	Backend backend.Backend
	Workers int // positive
	Seed    uint64
}

// A Result describes the weighted covariance, with the total weight as divisor.
type Result struct {
	Rows      int
	Weight    float64
	Mean      []float64
	Variances []float64 // in the input's units; exactly 0 for a constant feature
	Scale     []float64 // what each feature was divided by; nil without Settings.Scale

	// Values and the rows of Vectors are the leading min(K, Rank) eigenpairs of
	// the scaled covariance, largest first. Signs are arbitrary.
	Values  []float64
	Vectors blas64.General

	// Residual is the sum of all the other eigenvalues, to 1e-8 of itself.
	Residual float64

	// Rank is K+1 when Residual is more than the rounding of the data explains.
	// Otherwise it is the numerical rank, at most K, and Residual is 0.
	Rank int

	Route  Route // the route that gave the result, never Auto
	Passes int   // Krylov steps, or 0
}

// Leading returns the spectrum of src. It fails with ErrMissing soon after it
// meets a NaN, and with a *rows.CellError on a value above rows.Largest.
func Leading(ctx context.Context, src rows.Source, s Settings) (*Result, error) {
	return nil, errors.ErrUnsupported
}

// OfCovariance returns the spectrum of a finite covariance matrix, which it
// leaves unchanged. It fails if the matrix is not positive semidefinite. Rows,
// Weight and Mean are left zero.
func OfCovariance(ctx context.Context, cov blas64.Symmetric, s Settings) (*Result, error) {
	return nil, errors.ErrUnsupported
}
