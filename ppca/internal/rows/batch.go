package rows

import (
	"context"
	"slices"

	"github.com/goppca/goppca/internal/dense"
)

// Short is the error with which a batched source hands over data that ended
// within its first batch, and so can be treated as data in memory.
type Short struct{ All Chunk }

func (*Short) Error() string { return "rows: the stream is shorter than one batch" }

// Batched returns src with its small chunks gathered into batches of size rows.
// The first chunk has at least that many; if src has fewer, Each fails with a
// *Short that holds them all.
func Batched(src Source, size int) Source { return &batched{Source: src, size: size} }

type batched struct {
	Source
	size int

	cells, weights []float64 // of the rows in waiting
	numbers        []int
}

func (b *batched) Each(ctx context.Context, f func(Chunk) error) error {
	b.clear()
	started := false
	flush := func() error {
		if len(b.numbers) == 0 {
			return nil
		}
		defer b.clear()
		return f(b.held())
	}
	err := b.Source.Each(ctx, func(c Chunk) error {
		if !started {
			if len(b.numbers)+c.N < b.size {
				b.hold(c)
				return ctx.Err()
			}
			if started = true; len(b.numbers) > 0 {
				take := b.size - len(b.numbers)
				b.hold(c.Slice(0, take))
				c = c.Slice(take, c.N)
			}
		}
		large := 4*c.N >= b.size // enough not to be worth copying
		if large || len(b.numbers)+c.N > b.size {
			if err := flush(); err != nil {
				return err
			}
		}
		if large {
			return f(c)
		}
		b.hold(c)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if !started {
		return &Short{b.held()}
	}
	return flush()
}

func (b *batched) clear() { b.cells, b.weights, b.numbers = b.cells[:0], b.weights[:0], b.numbers[:0] }

// hold copies the rows of c to the batch.
func (b *batched) hold(c Chunk) {
	at, end := len(b.cells), len(b.cells)+c.N*c.D
	if end > cap(b.cells) {
		b.cells = append(make([]float64, 0, min(8*end, b.size*c.D)), b.cells...)
	}
	b.cells = b.cells[:end]
	room := b.cells[at:]
	dense.Copy(dense.Of(c.N, c.D, room), c.Tile(0, c.N, 0, c.D, &room))
	for i := range c.N {
		b.weights, b.numbers = append(b.weights, c.Weight(i)), append(b.numbers, c.Number(i))
	}
}

func (b *batched) held() Chunk {
	_, d := b.Dims()
	c := Chunk{N: len(b.numbers), D: d, raw: dense.Of(len(b.numbers), d, b.cells), numbers: b.numbers}
	if slices.ContainsFunc(b.weights, func(w float64) bool { return w != 1 }) {
		c.Weights = b.weights
	}
	return c
}
