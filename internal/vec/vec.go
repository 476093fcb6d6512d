// Package vec holds the element-wise and per-row loops around the matrix
// products. They are the same on every backend, run on the calling goroutine
// and do not allocate. Each has an assembly kernel, which blas/_gen generates,
// and a plain loop for builds without one.
package vec

import (
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// callLimit bounds the values that one call of a kernel covers, because
// assembly cannot be preempted.
const callLimit = 1 << 17

// short is the length below which a plain loop beats the call of a kernel.
const short = 8

// first returns the address of x's first n > 0 values. It panics if there are
// fewer, since the kernels check no bounds.
func first(x []float64, n int) *float64 {
	_ = x[n-1]
	return &x[0]
}

// firstRows is first for rows [i, i+rows) of a matrix with cols > 0 columns.
func firstRows(a *blas64.General, i, rows, cols int) *float64 {
	return first(a.Data[i*a.Stride:], (rows-1)*a.Stride+cols)
}

// batch returns how many rows of a, from row i on, one call of a kernel covers.
func batch(a *blas64.General, i int) int {
	if rows := a.Rows - i; rows <= 8 || rows*a.Cols <= callLimit {
		return rows
	}
	return max(8, callLimit/a.Cols&^7)
}

// Aligned returns n values of unspecified contents that start on a cache line,
// where vector loads and stores are fastest. It takes them from *buf, which it
// replaces when too small.
func Aligned(buf *[]float64, n int) []float64 {
	const line = 8
	if cap(*buf) < n+line {
		*buf = make([]float64, n+line)
	}
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(*buf))) / 8 % line)
	return (*buf)[skip : skip+n]
}

// OddStride returns the least stride for rows of n values that is an odd number
// of cache lines, so that a column spreads over the sets of the cache.
func OddStride(n int) int { return Padded(n) | 8 }

// AlignedRows is dense.Reuse with rows that start on cache lines, OddStride apart.
func AlignedRows(buf *[]float64, rows, cols int) blas64.General {
	stride := OddStride(cols)
	return blas64.General{Rows: rows, Cols: cols, Stride: stride, Data: Aligned(buf, rows*stride)}
}

// Dot returns Σ x[i]·y[i].
func Dot(x, y []float64) float64 {
	set, sum := isa.Current(), 0.0
	if set == isa.None || len(x) < short {
		for i, v := range x {
			sum += v * y[i]
		}
		return sum
	}
	for i := 0; i < len(x); i += callLimit {
		n := min(callLimit, len(x)-i)
		dotKernel(set, n, &x[i], first(y[i:], n), &sum)
	}
	return sum
}

// Axpy computes y += alpha·x.
func Axpy(y []float64, alpha float64, x []float64) {
	set := isa.Current()
	if set == isa.None || len(x) < short {
		for i, v := range x {
			y[i] += alpha * v
		}
		return
	}
	for i := 0; i < len(x); i += callLimit {
		n := min(callLimit, len(x)-i)
		axpyKernel(set, n, first(y[i:], n), alpha, &x[i])
	}
}

// Scale computes x *= alpha.
func Scale(x []float64, alpha float64) {
	set := isa.Current()
	if set == isa.None || len(x) < short {
		for i := range x {
			x[i] *= alpha
		}
		return
	}
	for i := 0; i < len(x); i += callLimit {
		scaleKernel(set, min(callLimit, len(x)-i), &x[i], alpha)
	}
}

// Mul computes dst[i] = x[i]·y[i]. dst may be x.
func Mul(dst, x, y []float64) {
	set := isa.Current()
	if set == isa.None || len(x) < short {
		for i, v := range x {
			dst[i] = v * y[i]
		}
		return
	}
	for i := 0; i < len(x); i += callLimit {
		n := min(callLimit, len(x)-i)
		mulKernel(set, n, first(dst[i:], n), &x[i], first(y[i:], n))
	}
}

// MulRows is Mul of each row of src and y, which scales the columns.
func MulRows(dst, src blas64.General, y []float64) {
	for i := range src.Rows {
		Mul(dense.Row(dst, i), dense.Row(src, i), y)
	}
}

// Transpose is dense.Transpose, vectorised.
func Transpose(dst, src blas64.General) {
	set := isa.Current()
	if set == isa.None || src.Cols == 0 {
		dense.Transpose(dst, src)
		return
	}
	for i, rows := 0, 0; i < src.Rows; i += rows {
		rows = batch(&src, i)
		to := first(dst.Data[i:], (src.Cols-1)*dst.Stride+rows)
		transposeKernel(set, rows, src.Cols, to, dst.Stride, firstRows(&src, i, rows, src.Cols), src.Stride)
	}
}

// Mirror copies the stored triangle of a to the other.
func Mirror(a blas64.Symmetric) {
	const strip = 64
	full := blas64.General{Rows: a.N, Cols: a.N, Stride: a.Stride, Data: a.Data}
	down, across := a.Stride, 1
	if a.Uplo == blas.Lower {
		down, across = across, down
	}
	for lo := 0; lo < a.N; lo += strip {
		hi := min(lo+strip, a.N)
		for i := lo; i < hi; i++ {
			for j := lo; j < i; j++ {
				a.Data[i*down+j*across] = a.Data[j*down+i*across]
			}
		}
		dst, src := dense.Slice(full, hi, a.N, lo, hi), dense.Slice(full, lo, hi, hi, a.N)
		if a.Uplo == blas.Lower {
			dst, src = src, dst
		}
		Transpose(dst, src)
	}
}
