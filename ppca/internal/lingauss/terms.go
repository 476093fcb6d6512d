package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A feature's terms are what observing it adds to a row's posterior precision, packed,
// then to its bias if there is one, and then to its normalising constant, beyond the
// features' mean log 2πψ. They are the same for every row, and so are tabulated.

// MaxTable is the most numbers that the d×k(k+1)/2 tables for rows with holes
// may hold.
const MaxTable = 1 << 29

// constantTerm is the position of the last of a feature's terms.
func (p *Conditioner) constantTerm() int { return vec.Packed(p.K) + len(p.bias) }

// termsWidth is the length of a feature's terms in float64.
func (p *Conditioner) termsWidth() int { return vec.Padded(p.constantTerm() + 1) }

// tabulate returns a row of terms for each feature.
func (p *Conditioner) tabulate(workers int, format vec.Format) blas64.General {
	const stripCells = 4 << 10 // numbers, so that a strip's terms stay in the L1 cache
	width := p.termsWidth()
	table := vec.AlignedRows(p.storage(int(format)), p.D, format.Words(width))
	workers = Share(workers, p.D*width*ScalarCost/2)
	if p.Covariances != nil {
		p.uncertainty() // while all the workers are free to help
	}
	data.Blocks(p.D, workers, max(32, stripCells/width&^7), func(_, j0, j1 int) {
		buf := newScratch()
		defer buf.free()
		q, byEntry := dense.Cols(p.Q, j0, j1), dense.Reuse(&buf[0], width, j1-j0)
		for a := range p.K {
			vec.MulRows(dense.Rows(byEntry, vec.Packed(a), vec.Packed(a+1)), dense.Rows(q, 0, a+1), dense.Row(q, a))
		}
		clear(dense.Rows(byEntry, vec.Packed(p.K), width).Data)
		byFeature := dense.Reuse(&buf[1], j1-j0, width)
		vec.Transpose(byFeature, byEntry)
		for j := j0; j < j1; j++ {
			terms, row := dense.Row(byFeature, j-j0), dense.Row(table, j)
			p.addOwnTerms(terms, 1, j)
			clear(row[width>>format:])
			format.Store(row, 0, terms)
		}
	})
	return table
}

// addOwnTerms adds to dst feature j's terms, but for qqᵀ, times sign.
func (p *Conditioner) addOwnTerms(dst []float64, sign float64, j int) {
	if p.Covariances != nil {
		factor, packed := p.uncertaintyOf(j)
		vec.Axpy(dst, sign*factor, packed)
	}
	dst[p.constantTerm()] += sign * (p.logNoise[j] - p.meanLogNoise)
}

// tabulates reports whether rows take the features' terms from a table. That is not so where
// the holes are few, or where it would be far larger than the cache and the axes are enough
// for matrix products of the loadings to take its place.
func (p plan) tabulates(c *Conditioner) bool {
	const fewest, largest = 32, 1 << 23 // axes that repay a product, and numbers in a table
	size := c.D * c.termsWidth()
	return !p.fewHoles && size <= MaxTable && (c.Covariances != nil || c.K < fewest || size <= largest)
}

// factoredFormat returns the format of the factored rows.
func (p plan) factoredFormat(c *Conditioner) vec.Format {
	if p.tabulates(c) {
		return p.format
	}
	return vec.Float64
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
		b.C.addOwnTerms(dst, sign, int(j))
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
