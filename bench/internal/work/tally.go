package work

import (
	"context"
	"sync/atomic"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
)

// A tally adds up the textbook operation counts of a backend's calls.
type tally struct {
	flops atomic.Int64 // a float32 operation counts as half
	gram  atomic.Int64 // operations of either precision in Gram matrices
}

// wrap returns a counting backend that leads a fit down the same route as be.
func (t *tally) wrap(be backend.Backend) backend.Backend {
	if rough, ok := be.(backend.RoughSyrker); ok {
		return countedRough{counted{be, t}, rough}
	}
	return counted{be, t}
}

func (t *tally) addSyrk(a blas64.General, c blas64.Symmetric, perFlop int64) {
	ops := int64(a.Rows) * int64(a.Cols) * int64(c.N)
	t.gram.Add(ops)
	t.flops.Add(ops / perFlop)
}

type counted struct {
	backend.Backend
	*tally
}

func (b counted) WithWorkers(n int) backend.Backend { return b.wrap(b.Backend.WithWorkers(n)) }

func (b counted) Gemm(tA, tB blas.Transpose, alpha float64, x, y blas64.General, beta float64, c blas64.General) {
	b.flops.Add(2 * int64(x.Rows) * int64(x.Cols) * int64(c.Cols))
	b.Backend.Gemm(tA, tB, alpha, x, y, beta, c)
}

func (b counted) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	b.addSyrk(a, c, 1)
	b.Backend.Syrk(t, alpha, a, beta, c)
}

func (b counted) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	short, long := int64(len(values)), int64(max(a.Rows, a.Cols))
	b.flops.Add(2 * short * short * (long + short))
	return b.Backend.SVD(ctx, a, values, vectors)
}

func (b counted) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	n := int64(a.N)
	b.flops.Add(4*n*n*n/3 + 2*n*n*int64(vectors.Rows))
	return b.Backend.Eigen(ctx, a, values, vectors)
}

type countedRough struct {
	counted
	rough backend.RoughSyrker
}

func (b countedRough) Syrk32(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General) {
	b.addSyrk(a, c, 2)
	b.rough.Syrk32(t, alpha, a, beta, c, ahead)
}
