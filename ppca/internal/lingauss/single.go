package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/blas"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file makes a block's two products with its rows in float32. A word holds two
// neighbouring features, and the sums over each tile are added up in float64.

// narrowed returns a in vec.Float32, in *storage.
func narrowed(storage *[]float64, a blas64.General) blas64.General {
	words := vec.AlignedRows(storage, a.Rows, vec.Float32.Words(a.Cols))
	for i := range a.Rows {
		clear(dense.Row(words, i)[a.Cols/2:])
		vec.Float32.Store(dense.Row(words, i), 0, dense.Row(a, i))
	}
	return words
}

// singleTimesQ is times for Q, in float32.
func (b *Block) singleTimesQ(dst blas64.General) error {
	k := b.C.K
	product, widened := dense.Reuse(&b.pairs, b.N, k), dense.Reuse(&b.scratch, 1, 2*b.N*k).Data
	b.weighted = dense.Zeroed(b.weighted, len(widened))
	halves := b.weighted // the sums over the even features and the odd
	b.sweep(vec.Float32, func(tile blas64.General, j0 int, ahead blas64.General) {
		blas.GemmPairs(plain, transposed, tile, dense.Cols(b.C.singleQ(), j0/2, j0/2+tile.Cols), product, ahead)
		vec.Float32.Load(widened, product.Data, 0)
		vec.Axpy(halves, 1, widened)
	})
	for i := range b.N {
		row, own := dense.Row(dst, i), halves[2*k*i:][:2*k]
		for l := range row {
			row[l] = own[2*l] + own[2*l+1]
		}
	}
	return b.check()
}

// inFormat returns v with each number as a word of the format.
func (b *Block) inFormat(format vec.Format, v blas64.General) blas64.General {
	if format == vec.Float64 {
		return v
	}
	words := dense.Reuse(&b.pairs, v.Rows, v.Cols)
	for at := range words.Data {
		words.Data[at] = format.Word(v.Data[at])
	}
	return words
}

// addSingleCross adds vᵀ·tile to cross. Both are in vec.Float32.
func (b *Block) addSingleCross(cross, v, tile, ahead blas64.General) {
	work := vec.AlignedRows(&b.scratch, v.Cols+2, tile.Cols)
	product, widened := dense.Rows(work, 0, v.Cols), work.Data[v.Cols*work.Stride:][:cross.Cols]
	blas.GemmPairs(transposed, plain, v, tile, product, ahead)
	for l := range v.Cols {
		vec.Float32.Load(widened, dense.Row(product, l), 0)
		vec.Axpy(dense.Row(cross, l), 1, widened)
	}
}

// rounding returns how far float32 would move the block's log-likelihood if all its errors
// had one sign.
func (b *Block) rounding(weights []float64) (sum float64) {
	for i, distance := range b.Distance {
		size := b.norms[i] - distance + float64(b.C.K)
		if r := b.route(i); r.kind == factored {
			size += b.factored.constants[r.slot]
		}
		if weights != nil {
			size *= weights[i]
		}
		sum += size
	}
	return 0x1p-24 * sum
}
