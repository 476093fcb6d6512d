package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// CompleteBasis sets row i of a to a unit vector orthogonal to the orthonormal rows
// above it.
func CompleteBasis(a blas64.General, i int) {
	covered := make([]float64, a.Cols)
	for l := range i {
		for j, x := range dense.Row(a, l) {
			covered[j] += x * x
		}
	}
	row := dense.Row(a, i)
	clear(row)
	row[floats.MinIdx(covered)] = 1
	for range 2 {
		for l := range i {
			vec.Axpy(row, -vec.Dot(row, dense.Row(a, l)), dense.Row(a, l))
		}
	}
	floats.Scale(1/floats.Norm(row, 2), row)
}

// Orientation returns the sign that makes the largest entry of axis/units
// positive. Nil units mean ones. Of entries equal but for rounding, the first counts.
func Orientation(axis, units []float64) float64 {
	sign, largest := 1.0, 0.0
	for j, x := range axis {
		if units != nil {
			x /= units[j]
		}
		if x > largest || x < -largest {
			sign, largest = math.Copysign(1, x), math.Abs(x)*(1+1e-9)
		}
	}
	return sign
}
