package spectrum

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

func (t *table) bySVD(ctx context.Context, k int) (*estimate, error) {
	if err := t.describe(ctx); err != nil {
		return nil, err
	}
	a := dense.New(t.lines(), t.size)
	at := 0
	err := t.sweep(ctx, crew{1, t.threads, 256}, func(_ *worker, b block) {
		if t.wide {
			dense.Transpose(dense.Rows(a, at, at+b.lines), b.General)
		} else {
			dense.Copy(dense.Rows(a, at, at+b.lines), b.General)
		}
		at += b.lines
	})
	if err != nil {
		return nil, err
	}
	scale(a.Data, 1/math.Sqrt(t.mass()))
	return t.ofRoot(ctx, a, k)
}

// ofRoot returns k eigenpairs of AᵀA from the SVD of a, which it overwrites.
func (t *table) ofRoot(ctx context.Context, a blas64.General, k int) (*estimate, error) {
	values := make([]float64, min(a.Rows, a.Cols))
	k = min(k, len(values))
	e := &estimate{values: values[:k], vectors: dense.New(k, a.Cols), route: SVD}
	if err := t.be.SVD(ctx, a, values, e.vectors); err != nil {
		return nil, err
	}
	e.trace, e.residual = vec.Dot(values, values), vec.Dot(values[k:], values[k:])
	for j, x := range e.values {
		e.values[j] = x * x
	}
	return e, nil
}
