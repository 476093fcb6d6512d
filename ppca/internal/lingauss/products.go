package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file serves factored rows where a table of each feature's terms would be far larger
// than the cache. Matrix products of the features' loadings take its place.

// byProducts reports whether p keeps no table of terms, although it could.
func (p *Conditioner) byProducts() bool {
	const fewest, largest = 32, 1 << 23 // axes that repay a product, and numbers in a table
	return p.Covariances == nil && p.K >= fewest && p.D*p.termsWidth() > largest
}

// eachPanel calls f with the loadings of a few of the features at a time, as rows, and
// the place of the first.
func (b *Block) eachPanel(features []int32, f func(first int, q blas64.General)) {
	const size = 256
	for first := 0; first < len(features); first += size {
		q := dense.Reuse(&b.factored.panel, min(size, len(features)-first), b.C.K)
		for r := range q.Rows {
			copy(dense.Row(q, r), dense.Row(b.C.byFeature(), int(features[first+r])))
		}
		f(first, q)
	}
}

// addTerms adds to dst the terms of the features, times sign.
func (b *Block) addTerms(dst []float64, sign float64, features []int32) {
	square := dense.Reuse(&b.factored.square, b.C.K, b.C.K)
	clear(square.Data)
	b.eachPanel(features, func(_ int, q blas64.General) { b.be.Syrk(transposed, 1, q, 1, lower(square)) })
	for i := range b.C.K {
		vec.Axpy(dst[vec.Packed(i):][:i+1], sign, dense.Row(square, i)[:i+1])
	}
	for _, j := range features {
		dst[b.C.constantTerm()] += sign * (b.C.logNoise[j] - b.C.meanLogNoise)
	}
}

// quadratics sets dst to qᵀΣq for the loadings q of each of the features.
func (b *Block) quadratics(dst, packed []float64, features []int32) {
	square := dense.Reuse(&b.factored.square, b.C.K, b.C.K)
	clear(square.Data)
	addPacked(square, packed)
	b.eachPanel(features, func(first int, q blas64.General) {
		products := dense.Reuse(&b.scratch, q.Rows, q.Cols)
		b.be.Gemm(plain, plain, 1, q, square, 0, products)
		vec.RowDots(dst[first:first+q.Rows], q, products)
	})
}
