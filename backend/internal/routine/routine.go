// Package routine bridges the conventions of any LAPACK's routines and a backend's.
package routine

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// WithWork asks a routine how much workspace it wants, and calls it with that.
func WithWork(routine func(work []float64, size int) bool) bool {
	query := make([]float64, 1)
	if !routine(query, -1) {
		return false
	}
	work := make([]float64, max(int(query[0]), 1))
	return routine(work, len(work))
}

// Reverse turns ascending values w with vectors in the columns of z into
// descending values with vectors in rows.
func Reverse(values []float64, vectors blas64.General, w []float64, z blas64.General) {
	for i := range values {
		values[i] = w[z.Cols-1-i]
	}
	for i := range vectors.Rows {
		row := dense.Row(vectors, i)
		for j := range row {
			row[j] = z.Data[j*z.Stride+z.Cols-1-i]
		}
	}
}
