package data

import (
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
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

// EachColumn calls f, in parallel, on a copy of the observed cells of each column.
func (c Chunk) EachColumn(ctx context.Context, workers int, f func(j int, cells []float64) error) error {
	strip := min(max(1<<16/(c.N+1), 8), 16) // columns that are read together: one or two cache lines of each row
	bufs := make([][2][]float64, workers)
	return Walk(ctx, c.D, workers, strip, false, func(w int, _, block Range) error {
		columns := dense.Reuse(&bufs[w][0], block.Hi-block.Lo, c.N)
		vec.Transpose(columns, c.Tile(0, c.N, block.Lo, block.Hi, &bufs[w][1]))
		for j := range columns.Rows {
			if err := f(block.Lo+j, slices.DeleteFunc(dense.Row(columns, j), math.IsNaN)); err != nil {
				return err
			}
		}
		return nil
	})
}
