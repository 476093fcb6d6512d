package spectrum

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// A root of a matrix S is any R with RᵀR = S. It keeps the small eigenvalues of
// S to twice as many digits as S itself does.

// triangulate shrinks the root a, in place, to at most a.Cols rows.
func triangulate(ctx context.Context, be backend.Backend, workers int, a blas64.General) (blas64.General, error) {
	if a.Rows <= a.Cols {
		return a, nil
	}
	return dense.Rows(a, 0, a.Cols), backend.QR(ctx, be, workers, a)
}

// Triangle returns the triangular root of the upper triangle of cov, unless a
// feature is so nearly a combination of the others that rounding could be all
// that tells them apart.
func Triangle(be backend.Backend, cov blas64.Symmetric) (root blas64.General, ok bool) {
	const leastPivot = 1e-6
	root = dense.Clone(blas64.General{Rows: cov.N, Cols: cov.N, Stride: cov.Stride, Data: cov.Data})
	ok = backend.Cholesky(be, root)
	for j := 0; ok && j < cov.N; j++ {
		pivot := dense.Row(root, j)[j]
		ok = pivot*pivot > leastPivot*cov.Data[j*cov.Stride+j] && pivot > 0
	}
	return root, ok
}

// safelyDefinite reports whether the correlation matrix of s is so far from
// singular that the rounding of s disturbs no eigenvalue by 1e-9 of itself. A
// constant feature, whose row is zero, takes no part.
func safelyDefinite(be backend.Backend, s blas64.General) bool {
	const leastEigenvalue = 1e-6
	a := dense.Clone(s)
	for i := range a.Rows {
		dense.Row(a, i)[i] *= 1 - leastEigenvalue
	}
	return choleskyOfVarying(be, a)
}

// choleskyOfVarying is backend.Cholesky, except that rows of zeros stay so.
func choleskyOfVarying(be backend.Backend, a blas64.General) (ok bool) {
	var constant []int
	for i := range a.Rows {
		if dense.Row(a, i)[i] == 0 {
			constant, dense.Row(a, i)[i] = append(constant, i), 1
		}
	}
	ok = backend.Cholesky(be, a)
	for _, i := range constant {
		dense.Row(a, i)[i] = 0
	}
	return ok
}
