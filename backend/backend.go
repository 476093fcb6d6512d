// Package backend defines the linear algebra that a fit asks of its host, and
// provides the two implementations that need no C toolchain.
package backend

import (
	"context"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// A Backend does the dense linear algebra of a fit. Matrices are row-major and
// any dimension may be zero. Mismatched shapes panic, as they do in gonum. A
// Backend is safe for concurrent use, and the same call with the same number
// of workers gives the same bits.
type Backend interface {
	// Info describes the implementation.
	Info() Info

	// WithWorkers returns a backend whose calls each use at most n goroutines,
	// or GOMAXPROCS when n is not positive.
	WithWorkers(n int) Backend

	// Gemm computes
	//
	//	C = alpha·op(A)·op(B) + beta·C
	//
	// When beta is 0, C is not read.
	Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General)

	// Syrk computes the triangle c.Uplo of
	//
	//	C = alpha·A·Aᵀ + beta·C   (t is blas.NoTrans)
	//	C = alpha·Aᵀ·A + beta·C   (t is blas.Trans)
	//
	// When beta is 0, C is not read.
	Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric)

	// SVD puts all min(a.Rows, a.Cols) singular values of A in values, largest
	// first, and the leading vectors.Rows right singular vectors in the rows of
	// vectors. It overwrites A. NaN or ±Inf in A is an error.
	SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error

	// Eigen puts the len(values) largest eigenvalues of A in values, largest
	// first, and the eigenvectors of the first vectors.Rows of them in the rows
	// of vectors. It reads one triangle of A and may overwrite both. NaN or ±Inf
	// in that triangle is an error.
	Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error
}

// Info describes a Backend.
type Info struct {
	Name    string // "gonum", "simd" or "openblas"
	Kernel  string // the instruction set or OpenBLAS core in use
	Version string // of the underlying library, where there is one

	// GemmRate and EigenRate are nominal speeds in GFLOPS, for weighing one
	// method against another. They are constants, never timings. GemmRate is
	// one worker's. EigenRate is a whole call's for a few eigenpairs of an n×n
	// matrix, counted as 4n³/3 operations.
	GemmRate, EigenRate float64
}

// Default returns the backend that a fit uses unless it is given one: SIMD.
func Default() Backend { return SIMD() }
