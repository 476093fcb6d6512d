package data

import (
	"context"

	"github.com/goppca/goppca/internal/parallel"
)

// A Range is the rows, or the columns, from Lo up to but not including Hi.
type Range struct{ Lo, Hi int }

// Walk cuts [0, n) into one run for each worker and each run into blocks of at
// most size, and calls f on the blocks of a run in order, or backwards. Which
// worker gets a block depends only on the arguments, so sums kept by each worker
// are reproducible. The error is that of the earliest run that fails.
func Walk(ctx context.Context, n, workers, size int, backwards bool, f func(worker int, run, block Range) error) error {
	parts := max(1, min(workers, n))
	return parallel.Try(parts, func(worker int) error {
		first, end := parallel.Span(n, parts, worker)
		lo, step := first, size
		if backwards {
			lo, step = first+(end-first-1)/size*size, -size
		}
		for ; first <= lo && lo < end; lo += step {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := f(worker, Range{first, end}, Range{lo, min(lo+size, end)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Blocks is Walk, forwards, for work that neither fails nor is cancelled.
func Blocks(n, workers, size int, f func(worker, lo, hi int)) {
	_ = Walk(context.Background(), n, workers, size, false, func(worker int, _, block Range) error {
		f(worker, block.Lo, block.Hi)
		return nil
	})
}

// Visit makes one pass over src, with a Walk over the rows of each chunk. It calls
// f for rows [lo, hi) of a run, the rest of which is what that worker reads next.
func Visit(ctx context.Context, src Source, workers, size int, f func(worker int, run Chunk, lo, hi int) error) error {
	return src.Each(ctx, func(c Chunk) error {
		return VisitAt(ctx, c, workers, size, func(worker int, run Chunk, lo, hi, _ int) error { return f(worker, run, lo, hi) })
	})
}

// VisitAt is Visit for one chunk. It also gives f the position in c of row lo.
func VisitAt(ctx context.Context, c Chunk, workers, size int, f func(worker int, run Chunk, lo, hi, first int) error) error {
	return Walk(ctx, c.N, workers, size, false, func(worker int, run, block Range) error {
		return f(worker, c.Slice(run.Lo, run.Hi), block.Lo-run.Lo, block.Hi-run.Lo, block.Lo)
	})
}
