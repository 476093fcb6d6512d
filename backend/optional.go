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
