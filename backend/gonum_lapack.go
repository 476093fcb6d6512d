package backend

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/goppca/goppca/backend/internal/routine"
	"github.com/goppca/goppca/internal/dense"
)

// gonumCore is gonum's LAPACK as a lapack.TriangularCore.
type gonumCore struct{}

var errGonumNoConvergence = errors.New("backend: gonum's LAPACK did not converge")

// Eigen has Dsyev read a lower triangle, which makes it start its reduction at
// the large end of a graded matrix.
func (gonumCore) Eigen(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	n, job := a.Rows, lapack.EVCompute
	if vectors.Rows == 0 {
		job = lapack.EVNone
	}
	z, ascending := dense.Transposed(a), make([]float64, n)
	if !routine.WithWork(func(work []float64, size int) bool {
		return gonum.Implementation{}.Dsyev(job, blas.Lower, n, z.Data, z.Stride, ascending, work, size) || size < 0
	}) {
		return errGonumNoConvergence
	}
	routine.Reverse(values, vectors, ascending, z)
	return ctx.Err()
}

func (gonumCore) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	n, job, vt := a.Rows, lapack.SVDNone, dense.New(0, a.Rows)
	if vectors.Rows > 0 {
		job, vt = lapack.SVDAll, dense.New(n, n)
	}
	if n == 1 {
		a.Stride = 1 // Dgesvd slices a second row whether or not there is one
	}
	if !routine.WithWork(func(work []float64, size int) bool {
		return gonum.Implementation{}.Dgesvd(lapack.SVDNone, job, n, n, a.Data, a.Stride, values, nil, 1, vt.Data, n, work, size)
	}) {
		return errGonumNoConvergence
	}
	dense.Copy(vectors, dense.Rows(vt, 0, vectors.Rows))
	return ctx.Err()
}

// Panel leaves all the blocking to gonum.
func (gonumCore) Panel() int { return math.MaxInt32 }

func (gonumCore) LQ(a blas64.General, tau []float64) {
	routine.WithWork(func(work []float64, size int) bool {
		gonum.Implementation{}.Dgelqf(a.Rows, a.Cols, a.Data, a.Stride, tau, work, size)
		return true
	})
}

func (gonumCore) Cholesky(a blas64.General) bool {
	return gonum.Implementation{}.Dpotrf(blas.Upper, a.Rows, a.Data, a.Stride)
}
