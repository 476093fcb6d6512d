package spectrum

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

func (t *table) bySVD(ctx context.Context, k int) (*estimate, error) {
	root, err := t.root(ctx)
	if err != nil {
		return nil, err
	}
	return t.ofRoot(ctx, root, k, k)
}

// root returns a root of the covariance, or of its counterpart for wide data.
// Each team stacks lines, and shrinks its stack to a triangle when it is full,
// so long data is never copied whole.
func (t *table) root(ctx context.Context) (blas64.General, error) {
	if err := t.describe(ctx); err != nil {
		return blas64.General{}, err
	}
	height := t.size + max(4*t.size, 512)
	c := t.schedule(height*t.size, 2*float64(t.size), productSpan)
	height = min(height+c.span, t.lines())
	errs := make([]error, c.teams)
	err := t.sweep(ctx, c, func(w *worker, b block) {
		stacked := dense.Reuse(&w.sumsStore, height, t.size)
		if w.sums.Rows+b.lines > height {
			w.sums, errs[w.team] = triangulate(ctx, w.be, c.members, w.sums)
		}
		top := w.sums.Rows
		w.sums = dense.Rows(stacked, 0, top+b.lines)
		if t.wide {
			vec.Transpose(dense.Rows(w.sums, top, w.sums.Rows), b.General)
		} else {
			dense.Copy(dense.Rows(w.sums, top, w.sums.Rows), b.General)
		}
	})
	if err = errors.Join(err, errors.Join(errs...)); err != nil {
		return blas64.General{}, err
	}
	stacks := make([]blas64.General, c.teams)
	for i := range stacks {
		stacks[i] = t.workers[i].sums
	}
	root := stack(stacks...)
	vec.Scale(root.Data, 1/math.Sqrt(t.mass()))
	return root, nil
}

// ofRoot returns k eigenvalues of AᵀA, and the vectors of the first few, from
// the SVD of a, which it overwrites.
func (t *table) ofRoot(ctx context.Context, a blas64.General, k, vectors int) (*estimate, error) {
	values := make([]float64, min(a.Rows, a.Cols))
	k = min(k, len(values))
	e := &estimate{values: values[:k], vectors: dense.New(min(vectors, k), a.Cols), route: SVD}
	if err := t.be.SVD(ctx, a, values, e.vectors); err != nil {
		return nil, err
	}
	e.trace, e.residual = vec.Dot(values, values), vec.Dot(values[k:], values[k:])
	for j, x := range e.values {
		e.values[j] = x * x
	}
	return e, nil
}
