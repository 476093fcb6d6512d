package lingauss

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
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
	found observedCells

	cross           vec.Table[float64] // Sums.Cross transposed, until flushCells; no rows if it is empty
	storage, perRow []float64
}

// lines returns n zeros for each row, as a table and as a matrix.
func (l *cellLists) lines(n int) (vec.Table[float64], blas64.General) {
	t := vec.ReuseTable[float64](&l.perRow, l.N, n)
	clear(t.Data)
	return t, dense.Cols(dense.Of(t.Rows, t.Cols, t.Data), 0, n)
}

// observedCells are those of a block, as they are in the data.
type observedCells struct {
	starts, index []int32
	values        []float64
	mask          []uint64
}

// keepsCells reports whether the lists may be kept between E-steps, which saves reading the holes.
func (s *Pass) keepsCells() bool {
	const perCell, mostShare = 12, 0.25 // bytes; of the data's own size
	rows, held := s.Data.(data.Chunk)
	return held && perCell*(1-s.missing())*float64(rows.N)*float64(rows.D) <= mostShare*rows.Bytes()
}

// findCells sets o, and b's mask, from the data.
func (b *Block) findCells(o *observedCells) {
	const together = 3 // rows, as many as the centring kernel takes
	d := b.C.D
	o.starts, o.index, o.values = append(o.starts[:0], 0), o.index[:0], o.values[:0]
	for lo := 0; lo < b.N; lo += together {
		tile := b.run.Tile(b.lo+lo, b.lo+min(lo+together, b.N), 0, d, &b.raw)
		vec.Float64.CentreMasked(vec.AlignedRows(&b.centred, tile.Rows, d), tile, b.shift, b.scale, b.spare[lo:], b.mask[lo*b.words:], b.words)
		for i := range tile.Rows {
			row, at := dense.Row(tile, i), len(o.index)
			o.index = vec.AppendBits(o.index, b.rowMask(lo+i), d, false)
			o.starts, o.values = append(o.starts, int32(len(o.index))), slices.Grow(o.values, len(o.index)-at)[:len(o.index)]
			values := o.values[at:]
			for e, j := range o.index[at:] {
				values[e] = row[j]
			}
		}
	}
}

// listCells takes the place of the first sweep.
func (b *Block) listCells() {
	l, o := &b.cells, b.kept
	if o != nil && o.starts != nil {
		copy(b.mask, o.mask)
	} else {
		o = &l.found
		if b.findCells(o); b.kept != nil {
			*b.kept = observedCells{slices.Clone(o.starts), slices.Clone(o.index), slices.Clone(o.values), slices.Clone(b.mask)}
		}
	}
	l.N, l.Step, l.Starts, l.Index, l.Values = b.N, 1, o.starts, o.index, grown(l.Values, len(o.index))
	shift, scale, values, cells := b.shift, b.scale[:len(b.shift)], l.Values[:len(o.index)], o.values[:len(o.index)]
	for e, j := range o.index {
		values[e] = (cells[e] - shift[j]) * scale[j]
	}
	for i := range b.N {
		row := values[o.starts[i]:o.starts[i+1]]
		b.norms[i] = vec.Dot(row, row)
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
