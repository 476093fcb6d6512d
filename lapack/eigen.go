package lapack

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Eigen solves
//
//	A·v = λ·v
//
// for the len(values) ≤ a.N largest eigenvalues, which it puts in values,
// largest first. The rows of vectors receive orthonormal eigenvectors for the
// first vectors.Rows of them. Eigen reads one triangle of A and overwrites both.
//
// Errors are a small multiple of rounding in the largest eigenvalue. Where A is
// a covariance whose features differ so much in scale that this would swamp the
// eigenvalues wanted, Eigen takes the SVD of a factor of A, which is slower.
func (s Solver) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	n := a.N
	if len(values) > n || vectors.Rows > len(values) || vectors.Rows > 0 && vectors.Cols != n {
		panic(badShape)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	factor, err := normaliseTriangle(a)
	if err != nil || len(values) == 0 {
		return err
	}
	vectors.Cols = n
	if err := s.normalisedEigen(ctx, a, values, vectors); err != nil {
		return err
	}
	return restore(values, factor)
}

func (s Solver) normalisedEigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	n := a.N
	full := blas64.General{Rows: n, Cols: n, Stride: a.Stride, Data: a.Data}
	diagonal := make([]float64, n)
	for i := range diagonal {
		diagonal[i] = math.Abs(a.Data[i*a.Stride+i])
	}
	o := largestFirst(diagonal)
	if o != nil || a.Uplo == blas.Lower {
		vec.Mirror(a)
	}
	if wantsTinyValues(diagonal, o, len(values)) {
		if f, ok := s.engine().root(ctx, full, diagonal); ok {
			return s.eigenOfRoot(ctx, f, values, vectors)
		}
	}
	if o != nil {
		o.apply(full)
		gonum.Implementation{}.Dlapmr(true, n, n, a.Data, a.Stride, o)
	}
	err := s.core().Eigen(ctx, full, values, vectors)
	o.undo(vectors)
	return err
}

func normaliseTriangle(a blas64.Symmetric) (float64, error) {
	at := func(i int) ([]float64, int) {
		if a.Uplo == blas.Lower {
			return a.Data[i*a.Stride:][:i+1], 0
		}
		return a.Data[i*a.Stride:][i:a.N], i
	}
	squares := 0.0
	for i := range a.N {
		row, _ := at(i)
		squares += vec.Dot(row, row)
	}
	return normalise(a.N, at, squares)
}

// Eigen reduces a to tridiagonal form, solves that, and back-transforms the vectors.
func (e engine) Eigen(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) (err error) {
	const leastShared = 3000 // elements of the vectors
	// The steps of a small problem are too short to wake workers for each. They wake during the first.
	if n := a.Rows; e.awake == nil && n*n < 2*poolGrain && e.workers > 1 && n*vectors.Rows >= leastShared {
		e.workers = min(e.workers, max(vectors.Rows/panelSize, 2))
		parallel.WithPool(e.workers, func(p *parallel.Pool) {
			e.awake = p
			err = e.Eigen(ctx, a, values, vectors)
		})
		return err
	}
	t, q, err := e.tridiagonalise(ctx, a)
	if err != nil {
		return err
	}
	factor := t.normalise()
	if err := e.eigenvalues(ctx, t, values); err != nil {
		return err
	}
	if err := e.inverseIteration(ctx, t, values, vectors); err != nil {
		return err
	}
	vec.Scale(values, 1/factor)
	return e.backTransform(ctx, q, dense.Cols(vectors, 1, a.Cols))
}
