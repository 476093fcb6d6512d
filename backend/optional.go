package backend

import (
	"context"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/lapack"
)

// A Prefetcher is a Backend that can draw memory into the cache while it
// multiplies, so that a pass over the data overlaps reading with arithmetic.
type Prefetcher interface {
	// GemmAhead is Gemm, with a hint that the caller reads ahead next.
	GemmAhead(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c, ahead blas64.General)

	// SyrkAhead is Syrk, with the same hint.
	SyrkAhead(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General)
}

// GemmAhead calls be.GemmAhead if be is a Prefetcher, and be.Gemm otherwise.
func GemmAhead(be Backend, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c, ahead blas64.General) {
	if p, ok := be.(Prefetcher); ok {
		p.GemmAhead(tA, tB, alpha, a, b, beta, c, ahead)
		return
	}
	be.Gemm(tA, tB, alpha, a, b, beta, c)
}

// SyrkAhead calls be.SyrkAhead if be is a Prefetcher, and be.Syrk otherwise.
func SyrkAhead(be Backend, t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General) {
	if p, ok := be.(Prefetcher); ok {
		p.SyrkAhead(t, alpha, a, beta, c, ahead)
		return
	}
	be.Syrk(t, alpha, a, beta, c)
}

// A RoughSyrker is a Backend that can trade digits for speed in a Gram matrix,
// as a first stage that the caller refines.
type RoughSyrker interface {
	// Syrk32 is SyrkAhead with the products formed in single precision. The
	// caller keeps A·Aᵀ within the range of a float32.
	Syrk32(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General)
}

// A Factoriser is a Backend with triangular factorisations of its own. Their
// contracts are those of [lapack.Solver.QR] and [lapack.Solver.Cholesky].
type Factoriser interface {
	QR(ctx context.Context, a blas64.General) error
	Cholesky(a blas64.General) (ok bool)
}

// QR calls be.QR if be is a Factoriser, and otherwise that of package lapack on
// the products of be. workers is as for WithWorkers.
func QR(ctx context.Context, be Backend, workers int, a blas64.General) error {
	if f, ok := be.WithWorkers(workers).(Factoriser); ok {
		return f.QR(ctx, a)
	}
	return solver(be, workers, nil).QR(ctx, a)
}

// Cholesky is to be.Cholesky as QR is to be.QR, on the workers that be has.
func Cholesky(be Backend, a blas64.General) (ok bool) {
	if f, ok := be.(Factoriser); ok {
		return f.Cholesky(a)
	}
	return lapack.Solver{Gemm: func(_ int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
		be.Gemm(tA, tB, alpha, a, b, beta, c)
	}}.Cholesky(a)
}

// solver returns the solver whose products are those of be.
func solver(be Backend, workers int, core lapack.Core) lapack.Solver {
	return lapack.Solver{Workers: workers, Core: core, Gemm: func(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
		be.WithWorkers(workers).Gemm(tA, tB, alpha, a, b, beta, c)
	}}
}
