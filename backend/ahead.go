package backend

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// A Prefetcher is a Backend that can draw memory into the cache while it
// multiplies, so that a pass over the data overlaps reading with arithmetic.
type Prefetcher interface {
	// GemmAhead is Gemm, with a hint that the caller reads ahead next.
	GemmAhead(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c, ahead blas64.General)
}

// GemmAhead calls be.GemmAhead if be is a Prefetcher, and be.Gemm otherwise.
func GemmAhead(be Backend, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c, ahead blas64.General) {
	if p, ok := be.(Prefetcher); ok {
		p.GemmAhead(tA, tB, alpha, a, b, beta, c, ahead)
		return
	}
	be.Gemm(tA, tB, alpha, a, b, beta, c)
}
