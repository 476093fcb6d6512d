package lapack

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// Cholesky overwrites A, of which it reads the upper triangle, with the R of
//
//	A = Rᵀ·R
//
// which is zero below the diagonal. It reports whether A is positive definite,
// but for rows and columns of zeros, which stay zero. If not, A holds nothing of use.
func (s Solver) Cholesky(a blas64.General) (ok bool) {
	if a.Rows != a.Cols {
		panic(badShape)
	}
	var empty []int
	for i := range a.Rows {
		if row := dense.Row(a, i); row[i] == 0 {
			row[i], empty = 1, append(empty, i)
		}
	}
	if e := s.engine(); e.triangular != nil && a.Rows > 0 {
		ok = e.triangular.Cholesky(a)
	} else {
		ok = e.cholesky(a)
	}
	for i := range a.Rows {
		row := dense.Row(a, i)
		clear(row[:i])
		ok = ok && row[i] <= math.MaxFloat64 // not every Dpotrf stops at NaN
	}
	nonzero := func(x float64) bool { return x != 0 }
	for _, j := range empty {
		dense.Row(a, j)[j] = 0
		ok = ok && !slices.ContainsFunc(dense.Row(a, j), nonzero)
		for i := range j {
			ok = ok && dense.Row(a, i)[j] == 0
		}
	}
	return ok
}

// cholesky is the left-looking blocked algorithm.
func (e engine) cholesky(a blas64.General) bool {
	const panel = 32 // rows
	for lo := 0; lo < a.Rows; lo += panel {
		hi := min(lo+panel, a.Rows)
		e.gemm(e.workers, blas.Trans, blas.NoTrans, -1, dense.Slice(a, 0, lo, lo, hi), dense.Slice(a, 0, lo, lo, a.Cols), 1, dense.Slice(a, lo, hi, lo, a.Cols))
		for i := lo; i < hi; i++ {
			row := dense.Row(a, i)[i:]
			for j := lo; j < i; j++ {
				above := dense.Row(a, j)[i:]
				vec.Axpy(row, -above[0], above)
			}
			if !(row[0] > 0) {
				return false
			}
			vec.Scale(row, 1/math.Sqrt(row[0]))
		}
	}
	return true
}
