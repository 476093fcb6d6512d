// Package blas provides vectorised, threaded matrix products without cgo.
package blas

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"
)

// Implementation is gonum's BLAS with faster Dgemm and Dsyrk.
type Implementation struct {
	gonum.Implementation

	// Workers bounds the goroutines of one call. Zero means GOMAXPROCS.
	Workers int
}

// Kernel names the instruction set in use: "avx512", "avx2", "neon" or "none".
func Kernel() string { return "none" }

// DgemmAhead is Dgemm, with a hint that the caller reads ahead next.
func (impl Implementation) DgemmAhead(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int, _ blas64.General) {
	impl.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
}

// DsyrkAhead is Dsyrk, with a hint that the caller reads ahead next.
func (impl Implementation) DsyrkAhead(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int, _ blas64.General) {
	impl.Dsyrk(ul, t, n, k, alpha, a, lda, beta, c, ldc)
}

// Dsyrk32 is DsyrkAhead with the products formed in single precision.
func (impl Implementation) Dsyrk32(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int, _ blas64.General) {
	impl.Dsyrk(ul, t, n, k, alpha, a, lda, beta, c, ldc)
}
