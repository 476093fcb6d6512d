package data

import (
	"cmp"
	"context"
)

// Short is the error with which a batched source hands over data that ended
// within its first batch, and so can be treated as data in memory.
type Short struct{ All Chunk }

func (*Short) Error() string { return "data: the stream is shorter than one batch" }

// Batched returns src with its small chunks gathered into batches of up to size
// rows. Chunks of enough rows, which is at most size, are passed on uncopied. If
// src has fewer than size rows, Each fails with a *Short that holds them all.
// If src begins with a sparse chunk, every batch is in sparse rows, and Fills size.
// Otherwise the first batch is dense.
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
				b.waiting.holdDense(c.Slice(0, take), b.size)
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
			b.waiting.holdDense(c, b.size)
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
