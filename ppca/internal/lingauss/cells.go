package lingauss

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file multiplies rows that are mostly holes through lists of their cells.

// listsCells reports whether products through lists beat dense ones.
func (s *Pass) listsCells() bool {
	const perCell, perRow = 6, 200 // the cost of a list, in cells of a dense product
	d := float64(len(s.Columns.Seen))
	return perCell*(1-s.missing())*d+perRow < d
}

// cellLists hold the whitened observed cells of a block.
type cellLists struct {
	vec.SparseRows[float64]

	cross           vec.Table[float64] // Sums.Cross transposed, until flushCells; no rows if it is empty
	storage, perRow []float64
}

// lines returns n zeros for each row, as a table and as a matrix.
func (l *cellLists) lines(n int) (vec.Table[float64], blas64.General) {
	t := vec.ReuseTable[float64](&l.perRow, l.N, n)
	clear(t.Data)
	return t, dense.Cols(dense.Of(t.Rows, t.Cols, t.Data), 0, n)
}

// listCells takes the place of the first sweep.
func (b *Block) listCells() {
	const together = 3 // rows, as many as the centring kernel takes
	l, d := &b.cells, b.C.D
	l.N, l.Step, l.Starts, l.Index, l.Values = b.N, 1, append(l.Starts[:0], 0), l.Index[:0], l.Values[:0]
	for lo := 0; lo < b.N; lo += together {
		tile := vec.AlignedRows(&b.centred, min(together, b.N-lo), d)
		vec.Float64.CentreMasked(tile, b.run.Tile(b.lo+lo, b.lo+lo+tile.Rows, 0, d, &b.raw), b.shift, b.scale, b.norms[lo:], b.mask[lo*b.words:], b.words)
		for i := range tile.Rows {
			row, at := dense.Row(tile, i), len(l.Index)
			l.Index = vec.AppendBits(l.Index, b.rowMask(lo+i), d, false)
			l.Starts, l.Values = append(l.Starts, int32(len(l.Index))), slices.Grow(l.Values, len(l.Index)-at)[:len(l.Index)]
			values := l.Values[at:]
			for e, j := range l.Index[at:] {
				values[e] = row[j]
			}
		}
	}
	b.swept = true
	b.countHoles()
}

// cellsTimesQ is times for Q.
func (b *Block) cellsTimesQ(dst blas64.General) error {
	b.listCells()
	table, products := b.cells.lines(b.C.K)
	b.cells.Gather(table, b.C.inLines())
	dense.Copy(dst, products)
	return b.check()
}

// accumulateCells adds to s.Squares, and keeps the block's part of s.Cross for flushCells.
func (b *Block) accumulateCells(s *Sums, weighted blas64.General, weights []float64) {
	l := &b.cells
	if l.cross.Rows == 0 {
		l.cross = vec.ReuseTable[float64](&l.storage, b.C.D, weighted.Cols)
		clear(l.cross.Data)
	}
	table, rows := l.lines(weighted.Cols)
	dense.Copy(rows, weighted)
	l.Scatter(l.cross, table)
	for i := 0; i < b.N && s.Squares != nil; i++ {
		w := 1.0
		if weights != nil {
			w = weights[i]
		}
		for e := l.Starts[i]; e < l.Starts[i+1]; e++ {
			s.Squares[l.Index[e]] += w * l.Values[e] * l.Values[e]
		}
	}
}

// flushCells sets s.Cross to what accumulateCells has kept, if it has run.
func (b *Block) flushCells(s *Sums) {
	if t := &b.cells.cross; t.Rows > 0 {
		t.Columns(dense.Of(len(s.Cross)/t.Rows, t.Rows, s.Cross), 0, t.Rows, 1)
		t.Rows = 0
	}
}
