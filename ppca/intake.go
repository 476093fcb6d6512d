package ppca

import (
	"context"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// This file holds how Moments and Sums take in rows.

// An intake gathers small blocks into batches that are worth a product.
type intake struct{ data.Buffer }

// A sink takes in all the rows of a chunk, or fails and takes in none.
type sink func(context.Context, data.Chunk) error

// add passes c to take, now or as part of a later batch. Rows that are to wait
// are checked first, so that a fault is reported by the call that brought it.
func (in *intake) add(ctx context.Context, c data.Chunk, batch int, allowHoles bool, take sink) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.Fills(batch) {
		return take(ctx, c)
	}
	if missing, err := c.Check(0, c.N); err != nil {
		return err
	} else if missing > 0 && !allowHoles {
		return spectrum.ErrMissing
	}
	if in.Fills(batch) {
		if err := in.flush(ctx, c.D, take); err != nil {
			return err
		}
	}
	in.Hold(c, 2*batch)
	return nil
}

// flush passes the waiting rows, which have d features, to take.
func (in *intake) flush(ctx context.Context, d int, take sink) error {
	if in.Len() == 0 {
		return nil
	}
	err := take(ctx, in.Chunk(d))
	if err == nil {
		in.Clear()
	}
	return err
}
