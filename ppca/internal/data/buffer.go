package data

import (
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
)

// leastEntries is the stored cells that outweigh the work for each feature of a batch.
const leastEntries = 1 << 18

// Fills reports whether c is a batch of so many rows and, if sparse, of enough stored cells.
func (c Chunk) Fills(rows int) bool {
	return c.N >= rows && (!c.IsSparse() || c.Cells() >= leastEntries)
}

// A Buffer holds copies of rows, which are sparse once it is given sparse ones.
// The zero value is empty.
type Buffer struct {
	cells, weights  []float64
	numbers         []int
	starts, columns []int // as in a CSR matrix, or empty for dense cells
	single          bool
}

// Len returns the number of rows.
func (b *Buffer) Len() int { return len(b.numbers) }

// Fills is as for a Chunk.
func (b *Buffer) Fills(rows int) bool {
	return b.Len() >= rows && (len(b.starts) == 0 || len(b.cells)+b.Len() >= leastEntries)
}

// Clear empties b, and keeps its storage.
func (b *Buffer) Clear() {
	*b = Buffer{b.cells[:0], b.weights[:0], b.numbers[:0], b.starts[:0], b.columns[:0], false}
}

// Hold copies the rows of c to b, which will never hold more than most dense ones.
func (b *Buffer) Hold(c Chunk, most int) {
	if c.IsSparse() || len(b.starts) > 0 {
		b.holdSparse(c)
	} else {
		b.holdDense(c, most)
	}
}

func (b *Buffer) holdDense(c Chunk, most int) {
	const growth = 8 // so that few copies are made on the way to most
	at, end := len(b.cells), len(b.cells)+c.N*c.D
	if end > cap(b.cells) {
		b.cells = append(make([]float64, 0, min(growth*end, most*c.D)), b.cells...)
	}
	b.cells = b.cells[:end]
	c.CopyTo(dense.Of(c.N, c.D, b.cells[at:]), 0, 0)
	b.label(c)
}

func (b *Buffer) holdSparse(c Chunk) {
	if len(b.starts) == 0 && b.Len() > 0 {
		held := b.Chunk(c.D)
		*b = Buffer{}
		b.holdSparse(held)
	} else if len(b.starts) == 0 {
		b.starts = append(b.starts, 0)
	}
	b.cells, b.columns = slices.Grow(b.cells, c.Cells()), slices.Grow(b.columns, c.Cells())
	for _, row := range c.Rows() {
		for e, x := range row.Values {
			if math.Float64bits(x) != 0 {
				b.cells, b.columns = append(b.cells, x), append(b.columns, row.Column(e))
			}
		}
		b.starts = append(b.starts, len(b.cells))
	}
	b.label(c)
}

func (b *Buffer) label(c Chunk) {
	b.single = b.single || c.Single
	for i := range c.N {
		b.weights, b.numbers = append(b.weights, c.Weight(i)), append(b.numbers, c.Number(i))
	}
}

// Chunk returns the rows, which have d features, until b next changes.
func (b *Buffer) Chunk(d int) Chunk {
	c := Chunk{N: b.Len(), D: d, Single: b.single, numbers: b.numbers}
	if len(b.starts) == 0 {
		c.raw = dense.Of(b.Len(), d, b.cells)
	} else {
		c.other, _ = storage.NewCSR(b.Len(), d, b.starts, b.columns, b.cells) // of rows that were valid
	}
	if slices.ContainsFunc(b.weights, func(w float64) bool { return w != 1 }) {
		c.Weights = b.weights
	}
	return c
}

// packed returns a copy of c in sparse rows.
func (c Chunk) packed() Chunk {
	var b Buffer
	b.holdSparse(c)
	return b.Chunk(c.D)
}
