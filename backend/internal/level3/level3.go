// Package level3 stands between a backend's products and the BLAS under them.
// It checks shapes, deals with empty matrices, and spreads one product over
// goroutines for a BLAS that does not do so itself.
package level3

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// Gemm is the product C = Alpha·op(A)·op(B) + Beta·C.
type Gemm struct {
	TA, TB      blas.Transpose
	Alpha, Beta float64
	A, B, C     blas64.General
}

// Syrk is the triangle C.Uplo of the product C = Alpha·op(A)·op(A)ᵀ + Beta·C.
type Syrk struct {
	T           blas.Transpose
	Alpha, Beta float64
	A           blas64.General
	C           blas64.Symmetric
}

const badShape = "backend: mismatched shapes"

// Inner returns the length of the sums.
func (g *Gemm) Inner() int {
	_, k := dims(g.TA, g.A)
	return k
}

// Inner returns the length of the sums.
func (s *Syrk) Inner() int {
	_, k := dims(s.T, s.A)
	return k
}

// Trivial completes a product that multiplies nothing, and reports whether this
// was one. It panics on mismatched shapes.
func (g *Gemm) Trivial() bool {
	m, k := dims(g.TA, g.A)
	if kb, n := dims(g.TB, g.B); m != g.C.Rows || n != g.C.Cols || kb != k {
		panic(badShape)
	}
	if m > 0 && g.C.Cols > 0 && k > 0 && g.Alpha != 0 {
		return false
	}
	for i := range m {
		scale(dense.Row(g.C, i), g.Beta)
	}
	return true
}

// Trivial completes a product that multiplies nothing, and reports whether this
// was one. It panics on mismatched shapes.
func (s *Syrk) Trivial() bool {
	n, k := dims(s.T, s.A)
	if n != s.C.N {
		panic(badShape)
	}
	if n > 0 && k > 0 && s.Alpha != 0 {
		return false
	}
	s.ScaleC()
	return true
}

// ScaleC multiplies the triangle of C by Beta, and sets Beta to 1.
func (s *Syrk) ScaleC() {
	for i := range s.C.N {
		scale(TriangleRow(s.C, i), s.Beta)
	}
	s.Beta = 1
}

// Rows returns the product that gives rows [lo, hi) of C.
func (g Gemm) Rows(lo, hi int) Gemm {
	g.A, g.C = rows(g.TA, g.A, lo, hi), dense.Rows(g.C, lo, hi)
	return g
}

// Cols returns the product that gives columns [lo, hi) of C.
func (g Gemm) Cols(lo, hi int) Gemm {
	g.B, g.C = rows(flip(g.TB), g.B, lo, hi), dense.Cols(g.C, lo, hi)
	return g
}

// Terms returns the product of terms [lo, hi) of each sum. Only the part that
// starts the sums applies Beta.
func (g Gemm) Terms(lo, hi int) Gemm {
	g.A, g.B = rows(flip(g.TA), g.A, lo, hi), rows(g.TB, g.B, lo, hi)
	if lo > 0 {
		g.Beta = 1
	}
	return g
}

// Terms is as for Gemm.
func (s Syrk) Terms(lo, hi int) Syrk {
	s.A = rows(flip(s.T), s.A, lo, hi)
	if lo > 0 {
		s.Beta = 1
	}
	return s
}

// Cut divides the triangle at row h into two triangles and a rectangle.
func (s Syrk) Cut(h int) (first, second Syrk, between Gemm) {
	n, c := s.C.N, square(s.C)
	first, second = s, s
	first.A, first.C.N = rows(s.T, s.A, 0, h), h
	second.A, second.C.N, second.C.Data = rows(s.T, s.A, h, n), n-h, c.Data[h*c.Stride+h:]
	between = Gemm{s.T, flip(s.T), s.Alpha, s.Beta, first.A, second.A, dense.Slice(c, 0, h, h, n)}
	if s.C.Uplo == blas.Lower {
		between.A, between.B, between.C = second.A, first.A, dense.Slice(c, h, n, 0, h)
	}
	return first, second, between
}

// TriangleRow returns the stored part of row i of c.
func TriangleRow(c blas64.Symmetric, i int) []float64 {
	if c.Uplo == blas.Lower {
		return c.Data[i*c.Stride:][:i+1]
	}
	return c.Data[i*c.Stride:][i:c.N]
}

func square(c blas64.Symmetric) blas64.General {
	return blas64.General{Rows: c.N, Cols: c.N, Stride: c.Stride, Data: c.Data}
}

// dims returns the shape of op(a).
func dims(t blas.Transpose, a blas64.General) (r, c int) {
	if t == blas.NoTrans {
		return a.Rows, a.Cols
	}
	return a.Cols, a.Rows
}

// rows returns the part of a that holds rows [lo, hi) of op(a).
func rows(t blas.Transpose, a blas64.General, lo, hi int) blas64.General {
	if t == blas.NoTrans {
		return dense.Rows(a, lo, hi)
	}
	return dense.Cols(a, lo, hi)
}

func flip(t blas.Transpose) blas.Transpose {
	if t == blas.NoTrans {
		return blas.Trans
	}
	return blas.NoTrans
}

// scale multiplies x by beta. A beta of 0 also clears NaN.
func scale(x []float64, beta float64) {
	switch beta {
	case 0:
		clear(x)
	case 1:
	default:
		for i := range x {
			x[i] *= beta
		}
	}
}
