package lingauss

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file multiplies sparse rows as they are stored, and centres the results, so that
// the E-step of any model takes k multiply-adds for each stored cell.

// sparseTimesQ is times for Q, from the stored cells of a sparse block, with each hole
// at its mean. It reports failure for any other block.
func (b *Block) sparseTimesQ(dst blas64.General) bool {
	if b.swept || !b.run.IsSparse() || b.run.ByColumns() {
		return false
	}
	rows := b.run.Slice(b.lo, b.lo+b.N)
	s := rows.Sparse()
	if s == nil || !s.Quicker() {
		return false
	}
	if b.marked {
		clear(b.mask[:cap(b.mask)])
	}
	clear(b.holes)
	b.missing, b.marked = 0, false
	if !b.C.projection().Stored(dst, b.spare, s) {
		for i, j := range rows.Holes() {
			b.rowMask(i)[j/64] |= 1 << (j % 64)
			b.holes[i], b.missing, b.marked = b.holes[i]+1, b.missing+1, true
		}
		if s = data.Filled(rows, b.C.Mean).(data.Chunk).Sparse(); b.missing == 0 || !b.C.projection().Stored(dst, b.spare, s) {
			return false
		}
	}
	copy(b.norms, b.spare)
	b.sparse, b.swept = s, true
	return true
}

// Sparse reports whether the block is complete, and was conditioned from its stored cells.
func (b *Block) Sparse() bool { return b.sparse != nil && b.missing == 0 }

// storedSums are a block's sums of cells as they are stored, until flushStored.
type storedSums struct {
	cross           vec.Table[float64] // d×(k+1): x·vᵀ; no rows if it is empty
	total, squares  []float64          // of v, and of each feature
	storage, perRow []float64
}

// accumulateStored adds the rows, whose weighted v = [u 1] are given.
func (b *Block) accumulateStored(weighted blas64.General, squares bool) {
	t, k := &b.stored, b.C.K
	if t.cross.Rows == 0 {
		t.cross = vec.ReuseTable[float64](&t.storage, b.C.D, k+1)
		clear(t.cross.Data)
		t.total, t.squares = dense.Zeroed(t.total, k+1), dense.Zeroed(t.squares, b.C.D)
	}
	v := vec.ReuseTable[float64](&t.perRow, b.N, k+1)
	for i := range b.N {
		clear(v.Row(i)[copy(v.Row(i), dense.Row(weighted, i)):])
		vec.Axpy(t.total, 1, dense.Row(weighted, i))
	}
	_ = data.AddProduct(context.Background(), t.cross, b.sparse, true, v, 1) // only the context can fail
	if !squares {
		return
	}
	for i, row := range b.sparse.Rows() {
		weight := v.Row(i)[k]
		for e, x := range row.Values {
			t.squares[row.Column(e)] += weight * x * x
		}
	}
}

// flushStored centres and whitens what accumulateStored has kept, and adds it to s.
func (b *Block) flushStored(s *Sums) {
	t := &b.stored
	for j := range t.cross.Rows {
		sums, mean, whiten, k := t.cross.Row(j), b.C.Mean[j], b.C.whiten[j], b.C.K
		for l, total := range t.total {
			s.Cross[l*b.C.D+j] += (sums[l] - total*mean) * whiten
		}
		if s.Squares != nil {
			s.Squares[j] += max(t.squares[j]-mean*(2*sums[k]-t.total[k]*mean), 0) * whiten * whiten
		}
	}
	t.cross.Rows = 0
}
