//go:build cgo && openblas

package openblas

/*
#define LAPACK_COL_MAJOR 102

int LAPACKE_dgeqrf_work(int layout, int m, int n, double *a, int lda, double *tau, double *work, int lwork);
int LAPACKE_dpotrf_work(int layout, char uplo, int n, double *a, int lda);
*/
import "C"

import "gonum.org/v1/gonum/blas/blas64"

// A row-major matrix is its transpose in column-major order. These routines are
// called in that order, which the Go binding lacks, and so make no copy.

// panel is the rows of an LQ. Given more, LAPACK would work on one core, could not be
// cancelled, and on a long matrix would spend its time in small triangular products.
const panel = 8

func (core) Panel() int { return panel }

// LQ is the QR of the transpose.
func (core) LQ(a blas64.General, tau []float64) {
	var work [panel]C.double
	checkSizes(a.Stride)
	enter()
	defer leave()
	if C.LAPACKE_dgeqrf_work(C.LAPACK_COL_MAJOR, C.int(a.Cols), C.int(a.Rows), first(a), C.int(a.Stride),
		(*C.double)(&tau[:a.Rows][0]), &work[0], panel) != 0 {
		panic("openblas: Dgeqrf refused its arguments")
	}
}

func (core) Cholesky(a blas64.General) bool {
	checkSizes(a.Stride)
	enter()
	defer leave()
	return C.LAPACKE_dpotrf_work(C.LAPACK_COL_MAJOR, 'L', C.int(a.Rows), first(a), C.int(a.Stride)) == 0
}

// first returns the address of a's elements, and panics if any lies out of bounds.
func first(a blas64.General) *C.double {
	return (*C.double)(&a.Data[:(a.Rows-1)*a.Stride+a.Cols][0])
}
