//go:build cgo && openblas

package openblas

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/netlib/lapack/lapacke"

	"github.com/goppca/goppca/backend/internal/routine"
	"github.com/goppca/goppca/internal/dense"
)

// core is LAPACK as a lapack.TriangularCore. The Solver around it keeps out the
// NaN and ±Inf that would hang LAPACK, and reduces a long matrix before LAPACKE
// makes its hidden copy. A call in progress cannot be cancelled.
type core struct{}

// maxOrder is the largest matrix whose workspace, at most 5n² + 7n elements,
// LAPACK can count in 32 bits. Beyond it a query overflows and yet succeeds.
const maxOrder = 20000

func checkOrder(n int) error {
	if n > maxOrder {
		return fmt.Errorf("openblas: a matrix of order %d is beyond LAPACK's limit of %d: use the simd backend", n, maxOrder)
	}
	return nil
}

// attempt tries each way to a result until one succeeds.
func attempt(ctx context.Context, ways ...func() bool) error {
	enter()
	defer leave()
	for _, way := range ways {
		if ctx.Err() != nil || way() {
			return ctx.Err()
		}
	}
	return errors.New("openblas: LAPACK did not converge")
}

func (core) Eigen(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	if err := checkOrder(a.Rows); err != nil {
		return err
	}
	return attempt(ctx,
		func() bool { return dsyevr(a, values, vectors) },
		func() bool { return dsyevd(a, values, vectors) })
}

// The eigensolvers are given the transpose and told to read its lower triangle,
// which makes them start their reduction at the large end of a graded matrix.

func dsyevr(a blas64.General, values []float64, vectors blas64.General) bool {
	const fullAccuracy = 0x1p-1021 // twice the smallest normal number
	n, k := a.Rows, len(values)
	job := byte('V')
	if vectors.Rows == 0 {
		job = 'N'
	}
	lower, w, z := dense.Transposed(a), make([]float64, n), dense.New(n, k)
	found, support, iwork := make([]int32, 1), make([]int32, 2*n), make([]int32, 10*n)
	ok := routine.WithWork(func(work []float64, size int) bool {
		return lapacke.Dsyevr(job, 'I', 'L', n, lower.Data, n, 0, 0, n-k+1, n, fullAccuracy,
			found, w, z.Data, k, support, work, size, iwork, len(iwork))
	})
	if !ok || int(found[0]) != k {
		return false
	}
	routine.Reverse(values, vectors, w, z)
	return true
}

func dsyevd(a blas64.General, values []float64, vectors blas64.General) bool {
	n := a.Rows
	z, w, iwork := dense.Transposed(a), make([]float64, n), make([]int32, 3+5*n)
	ok := routine.WithWork(func(work []float64, size int) bool {
		return lapacke.Dsyevd('V', 'L', n, z.Data, n, w, work, size, iwork, len(iwork))
	})
	routine.Reverse(values, vectors, w, z)
	return ok
}

// SVD finds the values in a call of their own. Along with vectors, Dgesdd gives
// the small ones only to within rounding in the largest.
func (core) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	n := a.Rows
	if err := checkOrder(n); err != nil {
		return err
	}
	vt := dense.New(n, n)
	if vectors.Rows > 0 {
		err := attempt(ctx,
			func() bool { return dgesdd('O', a, values, vt) },
			func() bool { return dgesvd(a, values, vt) })
		if err != nil {
			return err
		}
		dense.Copy(vectors, dense.Rows(vt, 0, vectors.Rows))
	}
	return attempt(ctx,
		func() bool { return dgesdd('N', a, values, vt) },
		func() bool { return dgesvd(a, values, vt) })
}

// The SVDs are given a leading dimension of n even for factors that they do not
// compute, since some builds insist.

func dgesdd(job byte, a blas64.General, values []float64, vt blas64.General) bool {
	n := a.Rows
	a, iwork := dense.Clone(a), make([]int32, 8*n)
	return routine.WithWork(func(work []float64, size int) bool {
		return lapacke.Dgesdd(job, n, n, a.Data, n, values, nil, n, vt.Data, n, work, size, iwork)
	})
}

func dgesvd(a blas64.General, values []float64, vt blas64.General) bool {
	n := a.Rows
	a = dense.Clone(a)
	return routine.WithWork(func(work []float64, size int) bool {
		return lapacke.Dgesvd('N', 'A', n, n, a.Data, n, values, nil, n, vt.Data, n, work, size)
	})
}
