package spectrum

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// OfCovariance returns the spectrum of a finite covariance matrix, which it
// leaves unchanged. It fails if the matrix is not positive semidefinite. Rows,
// Weight and Mean are left zero.
func OfCovariance(ctx context.Context, cov blas64.Symmetric, s Settings) (*Result, error) {
	d := cov.N
	g := dense.Clone(blas64.General{Rows: d, Cols: d, Stride: cov.Stride, Data: cov.Data})
	if cov.Uplo == blas.Lower {
		g = dense.Transposed(g)
	}
	m := data.Marginals{Mean: make([]float64, d), Variance: make([]float64, d)}
	for j := range d {
		if m.Variance[j] = dense.Row(g, j)[j]; m.Variance[j] < 0 {
			return nil, fmt.Errorf("ppca: the covariance is not positive semidefinite: variance %d is %g", j, m.Variance[j])
		}
	}
	t := bareTable(m, s)
	t.standardise(g)

	e, floor, err := t.ofCovariance(ctx, g, s.K)
	if err != nil {
		return nil, err
	}
	r, err := t.result(ctx, e, s, floor)
	if err == nil {
		r.Mean = nil
	}
	return r, err
}

// ofCovariance returns k eigenpairs of g, which it overwrites, and the share of
// the trace below which their residual is rounding.
func (t *table) ofCovariance(ctx context.Context, g blas64.General, k int) (e *estimate, floor float64, err error) {
	values := make([]float64, t.d)
	e = &estimate{values: values[:k], vectors: dense.New(k, t.d), trace: t.trace, route: Gram}
	if err := t.be.Eigen(ctx, upper(dense.Clone(g)), values, e.vectors); err != nil {
		return nil, 0, err
	}
	if least := values[t.d-1]; least < -1e-10*t.trace {
		return nil, 0, fmt.Errorf("ppca: the covariance is not positive semidefinite: it has the eigenvalue %g", least)
	}
	e.residual, floor = floats.Sum(values[k:]), 8*float64(t.d)*epsilon
	if e.residual >= gramMargin*e.trace {
		return e, floor, nil
	}
	// Where only the features' units make eigenvalues small, a root keeps them.
	if safelyDefinite(t.be, g) {
		floor = t.arithmeticFloor()
	}
	if backend.Cholesky(t.be, g) {
		e, err = t.ofRoot(ctx, g, k, k)
	}
	return e, floor, err
}
