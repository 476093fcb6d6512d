package lapack

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A tridiagonal form mixes a matrix's large scales into its small ones, even
// when they are in order. A Cholesky factor keeps them apart (Demmel and Veselić
// 1992), and its singular values span half as many digits as the eigenvalues.

// wantsTinyValues reports whether the first count eigenvalues, judged by the
// diagonal, include one of which a tridiagonal form would lose half the digits.
func wantsTinyValues(diagonal []float64, o order, count int) bool {
	return o != nil && slices.ContainsFunc(o[:count], func(j int) bool {
		return diagonal[j] > 0 && diagonal[j] < 1e-7*diagonal[o[0]]
	})
}

// root returns F such that A = Fᵀ·F, with the error in each element relative to
// its own row's and column's scale. It reports false if there is none, which is
// when A is not positive semidefinite.
func (e engine) root(ctx context.Context, a blas64.General, diagonal []float64) (blas64.General, bool) {
	n := a.Rows
	tolerance := float64(n) * eps
	f := pivotedCholesky(ctx, a, diagonal, tolerance)
	rest := dense.Clone(a)
	e.gemm(e.workers, blas.Trans, blas.NoTrans, -1, f, f, 1, rest)
	for i := range n {
		for j, x := range dense.Row(rest, i) {
			if small := math.Abs(x) <= 8*tolerance*math.Sqrt(diagonal[i]*diagonal[j]); !small {
				return f, false
			}
		}
	}
	return f, true
}

// pivotedCholesky eliminates next the column with the largest share of its
// diagonal element left, until no share exceeds the tolerance.
func pivotedCholesky(ctx context.Context, a blas64.General, diagonal []float64, tolerance float64) blas64.General {
	n := a.Rows
	f, left, column := padded(n, n), slices.Clone(diagonal), make([]float64, n)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		pivot, share := -1, tolerance
		for j, x := range left {
			if x > share*diagonal[j] {
				pivot, share = j, x/diagonal[j]
			}
		}
		if pivot < 0 {
			break
		}
		for l := range i {
			column[l] = f.Data[l*f.Stride+pivot]
		}
		row, length := dense.Row(f, i), math.Sqrt(left[pivot])
		copy(row, dense.Row(a, pivot))
		vec.AddMulVecTrans(row, -1, dense.Rows(f, 0, i), column[:i])
		vec.Scale(row, 1/length)
		for j, x := range row {
			left[j] -= x * x
		}
		row[pivot], left[pivot] = length, 0
	}
	return f
}

// eigenOfRoot solves the eigenproblem of Fᵀ·F.
func (s Solver) eigenOfRoot(ctx context.Context, f blas64.General, values []float64, vectors blas64.General) error {
	singular := make([]float64, f.Rows)
	err := s.SVD(ctx, f, singular, vectors)
	for i := range values {
		values[i] = singular[i] * singular[i]
	}
	return err
}
