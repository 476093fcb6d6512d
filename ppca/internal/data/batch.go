package data

import (
	"context"
	"slices"

	"github.com/goppca/goppca/internal/dense"
)

// Short is the error with which a batched source hands over data that ended
// within its first batch, and so can be treated as data in memory.
type Short struct{ All Chunk }

func (*Short) Error() string { return "data: the stream is shorter than one batch" }

// Batched returns src with its small chunks gathered into batches of up to size
// rows. Chunks of enough rows, which is at most size, are passed on uncopied. If
// src has fewer than size rows, Each fails with a *Short that holds them all.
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
	started := false
	flush := func() error {
		if b.waiting.Len() == 0 {
			return nil
		}
		defer b.waiting.Clear()
		return f(b.waiting.Chunk(d))
	}
	err := b.Source.Each(ctx, func(c Chunk) error {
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
	if !started {
		return &Short{b.waiting.Chunk(d)}
	}
	return flush()
}

// A Buffer holds copies of rows. The zero value is empty.
type Buffer struct {
	cells, weights []float64
	numbers        []int
	single         bool
}

// Len returns the number of rows.
func (b *Buffer) Len() int { return len(b.numbers) }

// Clear empties b, and keeps its storage.
func (b *Buffer) Clear() { b.cells, b.weights, b.numbers = b.cells[:0], b.weights[:0], b.numbers[:0] }

// Hold copies the rows of c to b, which will never hold more than most.
func (b *Buffer) Hold(c Chunk, most int) {
	at, end := len(b.cells), len(b.cells)+c.N*c.D
	if end > cap(b.cells) {
		b.cells = append(make([]float64, 0, min(8*end, most*c.D)), b.cells...)
	}
	b.cells, b.single = b.cells[:end], c.Single || b.single && at > 0
	room := b.cells[at:]
	dense.Copy(dense.Of(c.N, c.D, room), c.Tile(0, c.N, 0, c.D, &room))
	for i := range c.N {
		b.weights, b.numbers = append(b.weights, c.Weight(i)), append(b.numbers, c.Number(i))
	}
}

// Chunk returns the rows, which have d features, until b next changes.
func (b *Buffer) Chunk(d int) Chunk {
	c := Chunk{N: b.Len(), D: d, Single: b.single, raw: dense.Of(b.Len(), d, b.cells), numbers: b.numbers}
	if slices.ContainsFunc(b.weights, func(w float64) bool { return w != 1 }) {
		c.Weights = b.weights
	}
	return c
}
