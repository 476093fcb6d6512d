// Package vec holds the element-wise and per-row loops around the matrix
// products. They are the same on every backend.
package vec

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// Centre computes
//
//	dst[i][j] = (src[i][j] − shift[j]) · scale[j]
//	norms[i] += Σⱼ dst[i][j]²
//
// A nil scale means ones. A NaN or ±Inf in a row shows in its norm. dst may be
// src.
func Centre(dst, src blas64.General, shift, scale, norms []float64) {
	for i := range src.Rows {
		out, sum := dense.Row(dst, i), 0.0
		for j, x := range dense.Row(src, i) {
			x -= shift[j]
			if scale != nil {
				x *= scale[j]
			}
			out[j] = x
			sum += x * x
		}
		norms[i] += sum
	}
}

// AddColumns computes
//
//	sums[j]    += Σᵢ weights[i] · a[i][j]
//	squares[j] += Σᵢ weights[i] · a[i][j]²
//
// Nil weights mean ones.
func AddColumns(sums, squares []float64, a blas64.General, weights []float64) {
	for i := range a.Rows {
		w := 1.0
		if weights != nil {
			w = weights[i]
		}
		for j, x := range dense.Row(a, i) {
			sums[j] += w * x
			squares[j] += w * x * x
		}
	}
}

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float64) float64 {
	sum := 0.0
	for i, v := range x {
		sum += v * y[i]
	}
	return sum
}

// Axpy computes y += alpha·x.
func Axpy(y []float64, alpha float64, x []float64) {
	for i, v := range x {
		y[i] += alpha * v
	}
}

// MulVec computes y = A·x, on the calling goroutine and without allocating.
func MulVec(y []float64, a blas64.General, x []float64) {
	for i := range a.Rows {
		y[i] = Dot(dense.Row(a, i), x)
	}
}
