//go:build cgo && openblas

package openblas

/*
#define LAPACK_COL_MAJOR 102

int LAPACKE_dgeqrt_work(int layout, int m, int n, int nb, double *a, int lda, double *t, int ldt, double *work);
int LAPACKE_dpotrf_work(int layout, char uplo, int n, double *a, int lda);
*/
import "C"

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// A row-major matrix is its transpose in column-major order. These routines are
// called in that order, which the Go binding lacks, and so make no copy.

// LQ is the QR of the transpose. Dgeqrt factorises its panels recursively, and so
// is faster than Dgeqrf on a long matrix.
func (core) LQ(a blas64.General, tau []float64) {
	const panel = 32 // columns
	size := min(panel, len(tau))
	t, work := dense.New(len(tau), size), make([]float64, size*a.Rows)
	checkSizes(a.Rows, a.Stride)
	enter()
	defer leave()
	if C.LAPACKE_dgeqrt_work(C.LAPACK_COL_MAJOR, C.int(a.Cols), C.int(a.Rows), C.int(size),
		first(a), C.int(a.Stride), first(t), C.int(size), (*C.double)(&work[0])) != 0 {
		panic("openblas: Dgeqrt refused its arguments")
	}
	for i := range tau {
		tau[i] = dense.Row(t, i)[i%size]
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
