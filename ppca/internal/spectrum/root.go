package spectrum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/lapack"
)

// A root of a matrix S is any R with RᵀR = S. It keeps the small eigenvalues of
// S to twice as many digits as S itself does.

// triangulate shrinks the root a, in place, to at most a.Cols rows.
func triangulate(ctx context.Context, be backend.Backend, workers int, a blas64.General) (blas64.General, error) {
	if a.Rows <= a.Cols {
		return a, nil
	}
	solver := lapack.Solver{Workers: workers, Gemm: func(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
		be.WithWorkers(workers).Gemm(tA, tB, alpha, a, b, beta, c)
	}}
	return dense.Rows(a, 0, a.Cols), solver.QR(ctx, a)
}

// cholesky overwrites the symmetric matrix in the upper triangle of a with a
// triangular root, and reports whether it is positive definite. A feature whose
// row and column are zero is passed over.
func cholesky(be backend.Backend, a blas64.General) bool {
	const panel = 32
	for lo := 0; lo < a.Rows; lo += panel {
		hi := min(lo+panel, a.Rows)
		be.Gemm(blas.Trans, blas.NoTrans, -1, dense.Slice(a, 0, lo, lo, hi), dense.Slice(a, 0, lo, lo, a.Cols), 1, dense.Slice(a, lo, hi, lo, a.Cols))
		for i := lo; i < hi; i++ {
			clear(dense.Row(a, i)[:i])
			row := dense.Row(a, i)[i:]
			for j := lo; j < i; j++ {
				above := dense.Row(a, j)[i:]
				vec.Axpy(row, -above[0], above)
			}
			if row[0] > 0 {
				vec.Scale(row, 1/math.Sqrt(row[0]))
			} else if slices.ContainsFunc(row, func(x float64) bool { return x != 0 }) {
				return false
			}
		}
	}
	return true
}

// Triangle returns the triangular root of the upper triangle of cov, unless a
// feature is so nearly a combination of the others that rounding could be all
// that tells them apart.
func Triangle(be backend.Backend, cov blas64.Symmetric) (root blas64.General, ok bool) {
	const leastPivot = 1e-6
	root = dense.Clone(blas64.General{Rows: cov.N, Cols: cov.N, Stride: cov.Stride, Data: cov.Data})
	ok = cholesky(be, root)
	for j := 0; ok && j < cov.N; j++ {
		pivot := dense.Row(root, j)[j]
		ok = pivot*pivot > leastPivot*cov.Data[j*cov.Stride+j] && pivot > 0
	}
	return root, ok
}

// safelyDefinite reports whether the correlation matrix of s is so far from
// singular that the rounding of s disturbs no eigenvalue by 1e-9 of itself.
func safelyDefinite(be backend.Backend, s blas64.General) bool {
	const leastEigenvalue = 1e-6
	a := dense.Clone(s)
	for i := range a.Rows {
		dense.Row(a, i)[i] *= 1 - leastEigenvalue
	}
	return cholesky(be, a)
}
