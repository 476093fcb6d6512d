package lapack

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// SVD finds the parts of
//
//	A = U·Σ·Vᵀ
//
// that describe the rows of A. It puts all min(a.Rows, a.Cols) singular values
// in values, largest first, and the first vectors.Rows rows of Vᵀ in vectors.
// It overwrites A.
//
// Errors are a small multiple of rounding in the largest singular value. Where
// the small values are due to the columns' scales, their errors are usually far
// smaller still.
func (s Solver) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	n := min(a.Rows, a.Cols)
	if len(values) != n || vectors.Rows > n || vectors.Rows > 0 && vectors.Cols != a.Cols {
		panic(badShape)
	}
	if err := ctx.Err(); err != nil || n == 0 {
		return err
	}
	vectors.Cols = a.Cols
	e := s.engine()
	factor, squares, err := e.normaliseColumns(a)
	if err != nil {
		return err
	}
	o := largestFirst(squares)
	e.visitRows(a, func(_ int, rows blas64.General) { o.apply(rows) })
	if a.Rows >= a.Cols {
		err = s.tallSVD(ctx, a, values, vectors)
	} else {
		err = s.wideSVD(ctx, a, values, vectors)
	}
	if err != nil {
		return err
	}
	o.undo(vectors)
	return restore(values, factor)
}

func (s Solver) tallSVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	l, err := s.engine().reduceTall(ctx, a)
	if err != nil {
		return err
	}
	r := dense.Rows(a, 0, a.Cols)
	vec.Transpose(r, l)
	return s.core().SVD(ctx, r, values, vectors)
}

func (s Solver) wideSVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	l, q, err := s.engine().reduceWide(ctx, a)
	if err != nil {
		return err
	}
	z := dense.New(vectors.Rows, a.Rows)
	if err := s.core().SVD(ctx, l, values, z); err != nil {
		return err
	}
	return q.backTransform(ctx, vectors, z)
}

// rowParts returns how many workers share a sweep over a.
func (e engine) rowParts(a blas64.General) int {
	const grain = 1 << 18
	return max(min(e.workers, a.Rows*a.Cols/grain, a.Rows/8), 1)
}

func (e engine) visitRows(a blas64.General, f func(part int, rows blas64.General)) {
	parts := e.rowParts(a)
	parallel.Do(parts, func(part int) {
		lo, hi := parallel.Span(a.Rows, parts, part)
		f(part, dense.Rows(a, lo, hi))
	})
}

// normaliseColumns is normalise for a whole matrix. It also returns the sum of
// squares of each column afterwards.
func (e engine) normaliseColumns(a blas64.General) (factor float64, squares []float64, err error) {
	squares = e.columnSquares(a)
	factor, err = normalise(a.Rows, func(i int) ([]float64, int) { return dense.Row(a, i), 0 }, floats.Sum(squares))
	if err == nil && factor != 1 {
		squares = e.columnSquares(a)
	}
	return factor, squares, err
}

func (e engine) columnSquares(a blas64.General) []float64 {
	squares := padded(e.rowParts(a), a.Cols)
	e.visitRows(a, func(part int, rows blas64.General) {
		vec.AddColumns(make([]float64, a.Cols), dense.Row(squares, part), rows, nil)
	})
	for part := 1; part < squares.Rows; part++ {
		vec.Axpy(dense.Row(squares, 0), 1, dense.Row(squares, part))
	}
	return dense.Row(squares, 0)
}

// SVD reduces a to bidiagonal form, solves that, and back-transforms the vectors.
func (e engine) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	b, q, err := e.bidiagonalise(ctx, a)
	if err != nil {
		return err
	}
	factor := b.normalise()
	if err := e.eigenvalues(ctx, b.tridiagonal, values); err != nil {
		return err
	}
	if err := e.inverseIteration(ctx, b, values, vectors); err != nil {
		return err
	}
	vec.Scale(values, 1/factor)
	return e.backTransform(ctx, q, dense.Cols(vectors, 1, a.Cols))
}
