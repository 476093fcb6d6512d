package data

import (
	"context"

	"github.com/goppca/goppca/internal/parallel"
)

// Visit makes one pass over src. It cuts each chunk into one run of rows per
// worker, and each run into blocks of at most size rows, and calls f for rows
// [lo, hi) of the run; the rest of the run is what that worker reads next. Which
// worker gets a row depends only on the shapes, so per-worker sums are
// reproducible. The error is that of the earliest block that fails.
func Visit(ctx context.Context, src Source, workers, size int, f func(worker int, run Chunk, lo, hi int) error) error {
	return src.Each(ctx, func(c Chunk) error {
		parts := max(1, min(workers, c.N))
		return parallel.Try(parts, func(worker int) error {
			run := c.Slice(parallel.Span(c.N, parts, worker))
			for lo := 0; lo < run.N; lo += size {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := f(worker, run, lo, min(lo+size, run.N)); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// VisitAt is Visit for one chunk. It also gives f the position in c of row lo.
func VisitAt(ctx context.Context, c Chunk, workers, size int, f func(worker int, run Chunk, lo, hi, first int) error) error {
	parts := max(1, min(workers, c.N))
	return Visit(ctx, c, parts, size, func(worker int, run Chunk, lo, hi int) error {
		start, _ := parallel.Span(c.N, parts, worker)
		return f(worker, run, lo, hi, start+lo)
	})
}
