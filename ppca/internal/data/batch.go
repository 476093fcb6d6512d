package data

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
)

// Short is the error with which a batched source hands over data that ended
// within its first batch, and so can be treated as data in memory.
type Short struct{ All Chunk }

func (*Short) Error() string { return "data: the stream is shorter than one batch" }

// Batched returns src with its small chunks gathered into batches of up to size
// rows. Chunks of enough rows, which is at most size, are passed on uncopied. If
// src has fewer than size rows, Each fails with a *Short that holds them all.
// If src begins with a sparse chunk, every batch is in sparse rows, and Fills size.
func Batched(src Source, size, enough int) Source {
	return &batched{Source: src, size: size, enough: enough}
}

type batched struct {
	Source
	size, enough int
	waiting      Buffer
}

func (b *batched) Each(ctx context.Context, f func(Chunk) error) error {
	b.waiting.Clear()
	_, d := b.Dims()
	started, sparse := false, false
	flush := func() error {
		if b.waiting.Len() == 0 {
			return nil
		}
		defer b.waiting.Clear()
		return f(b.waiting.Chunk(d))
	}
	err := b.Source.Each(ctx, func(c Chunk) error {
		if sparse = sparse || !started && b.waiting.Len() == 0 && c.IsSparse(); sparse {
			passed, err := b.eachSparse(c, f)
			started = started || passed
			return cmp.Or(err, ctx.Err())
		}
		if !started {
			missing := b.size - b.waiting.Len()
			if started = c.N >= missing; !started || b.waiting.Len() > 0 {
				take := min(c.N, missing)
				b.waiting.Hold(c.Slice(0, take), b.size)
				c = c.Slice(take, c.N)
			}
		}
		large := c.N >= b.enough
		if large || b.waiting.Len()+c.N > b.size {
			if err := flush(); err != nil {
				return err
			}
		}
		if large {
			return f(c)
		}
		if c.N > 0 {
			b.waiting.Hold(c, b.size)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if !started && b.size > 0 {
		return &Short{b.waiting.Chunk(d)}
	}
	return flush()
}

// eachSparse is Each for a chunk of a source that began with a sparse one.
func (b *batched) eachSparse(c Chunk, f func(Chunk) error) (passed bool, _ error) {
	if c = c.ByRows(); b.waiting.Len() == 0 && c.IsSparse() && c.Fills(b.size) {
		return true, f(c)
	}
	if b.waiting.holdSparse(c); !b.waiting.Fills(b.size) {
		return false, nil
	}
	defer b.waiting.Clear()
	return true, f(b.waiting.Chunk(c.D))
}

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
		return
	}
	at, end := len(b.cells), len(b.cells)+c.N*c.D
	if end > cap(b.cells) {
		b.cells = append(make([]float64, 0, min(8*end, most*c.D)), b.cells...)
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
