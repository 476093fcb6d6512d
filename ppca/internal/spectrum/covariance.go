package spectrum

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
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
	m := Marginals{Shift: make([]float64, d), Offset: make([]float64, d), Variances: make([]float64, d)}
	for j := range d {
		if m.Variances[j] = dense.Row(g, j)[j]; m.Variances[j] < 0 {
			return nil, fmt.Errorf("ppca: the covariance is not positive semidefinite: variance %d is %g", j, m.Variances[j])
		}
	}
	t := bareTable(m, s)
	t.standardise(g)

	values := make([]float64, d)
	e := &estimate{values: values[:s.K], vectors: dense.New(s.K, d), trace: t.trace, route: Gram}
	if err := t.be.Eigen(ctx, upper(g), values, e.vectors); err != nil {
		return nil, err
	}
	if least := values[d-1]; least < -1e-10*t.trace {
		return nil, fmt.Errorf("ppca: the covariance is not positive semidefinite: it has the eigenvalue %g", least)
	}
	e.residual = floats.Sum(values[s.K:])
	r := t.result(e, s, 8*float64(d)*epsilon)
	r.Mean = nil
	return r, nil
}
