package data

import (
	"iter"
	"math"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// A Row is the stored cells of one row. Any others are 0.
type Row struct {
	Values []float64
	index  []int32
	step   int // between indices, or 0 if every cell is stored
}

// Column returns that of Values[e].
func (r *Row) Column(e int) int {
	if r.step == 0 {
		return e
	}
	return int(r.index[e*r.step])
}

// Rows gives each row in order, in a time that goes as its stored cells. A row is
// valid, for reading, until the next.
func (c Chunk) Rows() iter.Seq2[int, Row] {
	return func(yield func(int, Row) bool) {
		if s := c.Sparse(); s != nil && !c.transposed {
			more := true
			eachRun(s, new(storage.Scratch), Range{0, c.N}, func(first int, rows vec.SparseRows[float64]) {
				for i, e := 0, 0; i < rows.N && more; i++ {
					end := e + rows.Len(i)
					more, e = yield(first+i, Row{rows.Values[e:end], rows.Index[e*rows.Step:], rows.Step}), end
				}
			})
			return
		}
		const stepCells, leastRows = 1 << 13, 8 // 64 KiB at a time, and a cache line of a transposed matrix
		buf := tiles.Get().(*[]float64)
		defer tiles.Put(buf)
		for lo, step := 0, max(leastRows, stepCells/max(c.D, 1)); lo < c.N; lo += step {
			tile := c.Tile(lo, min(lo+step, c.N), 0, c.D, buf)
			for i := range tile.Rows {
				if !yield(lo+i, Row{Values: dense.Row(tile, i)}) {
					return
				}
			}
		}
	}
}

// Holes gives the row and the column of each hole, by rows.
func (c Chunk) Holes() iter.Seq2[int, int] {
	return func(yield func(i, j int) bool) {
		for i, row := range c.Rows() {
			for e, x := range row.Values {
				if math.IsNaN(x) && !yield(i, row.Column(e)) {
					return
				}
			}
		}
	}
}

// ByRows returns c, or if it is in compressed columns, a copy of its storage in compressed rows.
func (c Chunk) ByRows() Chunk {
	if cells, ok := c.other.(storage.Sparse); ok && c.transposed {
		c.other, c.transposed = storage.Transpose(cells), false
	}
	return c
}
