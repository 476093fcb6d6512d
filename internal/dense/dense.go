// Package dense makes and slices row-major matrices. Unlike gonum's mat, it
// allows empty ones, which k = 0 needs.
package dense

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
)

// New returns a zeroed r×c matrix.
func New(r, c int) blas64.General { return Of(r, c, make([]float64, r*c)) }

// Identity returns the k×k identity matrix.
func Identity(k int) blas64.General {
	a := New(k, k)
	for i := range k {
		Row(a, i)[i] = 1
	}
	return a
}

// Of returns the r×c matrix stored without gaps at the start of data.
func Of(r, c int, data []float64) blas64.General {
	return blas64.General{Rows: r, Cols: c, Stride: max(c, 1), Data: data[:r*c]}
}

// Reuse returns an r×c matrix of unspecified contents stored in *buf, which it
// replaces when too small.
func Reuse(buf *[]float64, r, c int) blas64.General {
	if cap(*buf) < r*c {
		*buf = make([]float64, r*c)
	}
	return Of(r, c, *buf)
}

// Zeroed returns s with length n and zero contents, in new storage if its own is too small.
func Zeroed[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	clear(s[:n])
	return s[:n]
}

// Row returns row i of a.
func Row(a blas64.General, i int) []float64 {
	if a.Cols == 0 {
		return nil
	}
	return a.Data[i*a.Stride : i*a.Stride+a.Cols]
}

// Slice returns rows [i0, i1) and columns [j0, j1) of a, sharing its storage.
func Slice(a blas64.General, i0, i1, j0, j1 int) blas64.General {
	s := blas64.General{Rows: i1 - i0, Cols: j1 - j0, Stride: a.Stride}
	if s.Rows > 0 && s.Cols > 0 {
		s.Data = a.Data[i0*a.Stride+j0 : (i1-1)*a.Stride+j1]
	}
	return s
}

// Rows returns rows [i0, i1) of a, sharing its storage.
func Rows(a blas64.General, i0, i1 int) blas64.General { return Slice(a, i0, i1, 0, a.Cols) }

// Cols returns columns [j0, j1) of a, sharing its storage.
func Cols(a blas64.General, j0, j1 int) blas64.General { return Slice(a, 0, a.Rows, j0, j1) }

// Copy copies src to dst, which has the same shape.
func Copy(dst, src blas64.General) {
	if dst.Stride == src.Cols && src.Stride == src.Cols {
		copy(dst.Data, src.Data[:src.Rows*src.Cols])
		return
	}
	for i := range src.Rows {
		copy(Row(dst, i), Row(src, i))
	}
}

// Clear sets a to zero.
func Clear(a blas64.General) {
	if a.Stride == a.Cols {
		clear(a.Data[:a.Rows*a.Cols])
		return
	}
	for i := range a.Rows {
		clear(Row(a, i))
	}
}

// Clone returns a copy of a without gaps between its rows.
func Clone(a blas64.General) blas64.General {
	c := New(a.Rows, a.Cols)
	Copy(c, a)
	return c
}

// Transpose writes srcᵀ to dst, in strips that keep both sides in the cache.
func Transpose(dst, src blas64.General) {
	const strip = 8
	for i0 := 0; i0 < src.Rows; i0 += strip {
		n := min(strip, src.Rows-i0)
		for j := range src.Cols {
			out := dst.Data[j*dst.Stride+i0:][:n]
			for i := range out {
				out[i] = src.Data[(i0+i)*src.Stride+j]
			}
		}
	}
}

// Transposed returns aᵀ as a new matrix.
func Transposed(a blas64.General) blas64.General {
	t := New(a.Cols, a.Rows)
	Transpose(t, a)
	return t
}

// Finite reports whether x is n finite numbers.
func Finite(x []float64, n int) bool {
	return len(x) == n && !slices.ContainsFunc(x, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

// Valid reports whether a, which came from outside, is a finite r×c matrix
// without gaps. c is positive.
func Valid(a blas64.General, r, c int) bool {
	return a.Rows == r && a.Cols == c && a.Stride == c && len(a.Data)/c == r && Finite(a.Data, r*c)
}
