package vec

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// Centre computes
//
//	dst[i][j] = (src[i][j] − shift[j]) · scale[j]
//	norms[i] += Σⱼ dst[i][j]²
//
// A nil scale means ones. A NaN or ±Inf in a row shows in its norm. dst may be
// src.
func Centre(dst, src blas64.General, shift, scale, norms []float64) {
	set, n := isa.Current(), src.Cols
	if set == isa.None || n == 0 {
		for i := range src.Rows {
			norms[i] += centreRow(dense.Row(dst, i), dense.Row(src, i), shift, scale)
		}
		return
	}
	var scales *float64
	if scale != nil {
		scales = first(scale, n)
	}
	for i, rows := 0, 0; i < src.Rows; i += rows {
		rows = batch(&src, i)
		centreKernel(set, rows, n, firstRows(&dst, i, rows, n), dst.Stride, firstRows(&src, i, rows, n), src.Stride,
			first(shift, n), scales, first(norms[i:], rows))
	}
}

func centreRow(dst, src, shift, scale []float64) (norm float64) {
	for j, x := range src {
		x -= shift[j]
		if scale != nil {
			x *= scale[j]
		}
		dst[j] = x
		norm += x * x
	}
	return norm
}

// CentreColumns computes, in one sweep,
//
//	dst[i][j]   = src[i][j] − shift[j]
//	sums[j]    += Σᵢ dst[i][j]
//	squares[j] += Σᵢ dst[i][j]²
//
// dst may be src.
func CentreColumns(dst, src blas64.General, shift, sums, squares []float64) {
	set, n := isa.Current(), src.Cols
	if set == isa.None || n == 0 {
		for i := range src.Rows {
			centreRow(dense.Row(dst, i), dense.Row(src, i), shift, nil)
			addRow(sums, squares, dense.Row(dst, i), 1)
		}
		return
	}
	for i, rows := 0, 0; i < src.Rows; i += rows {
		rows = batch(&src, i)
		centreColumnsKernel(set, rows, n, firstRows(&dst, i, rows, n), dst.Stride, firstRows(&src, i, rows, n), src.Stride,
			first(shift, n), first(sums, n), first(squares, n))
	}
}

// AddColumns computes
//
//	sums[j]    += Σᵢ weights[i] · a[i][j]
//	squares[j] += Σᵢ weights[i] · a[i][j]²
//
// Nil weights mean ones.
func AddColumns(sums, squares []float64, a blas64.General, weights []float64) {
	set, n, step := isa.Current(), a.Cols, 1
	if weights == nil {
		weights, step = []float64{1}, 0
	}
	if set == isa.None || n == 0 {
		for i := range a.Rows {
			addRow(sums, squares, dense.Row(a, i), weights[i*step])
		}
		return
	}
	for i, rows := 0, 0; i < a.Rows; i += rows {
		rows = batch(&a, i)
		columnsKernel(set, rows, n, firstRows(&a, i, rows, n), a.Stride,
			first(weights[i*step:], (rows-1)*step+1), step, first(sums, n), first(squares, n))
	}
}

func addRow(sums, squares, row []float64, weight float64) {
	for j, x := range row {
		sums[j] += weight * x
		squares[j] += weight * x * x
	}
}
