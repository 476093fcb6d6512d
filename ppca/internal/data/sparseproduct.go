package data

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// This file multiplies the stored cells of a Sparse.

// AddProduct adds X·v to dst, or Xᵀ·v if transposed is set, for the cells X of s
// as they are stored. T may be float32 only if they are.
func AddProduct[T vec.Float](ctx context.Context, dst vec.Table[T], s *Sparse, transposed bool, v vec.Table[T], workers int) error {
	if transposed == s.chunk.transposed {
		return s.walk(ctx, s.share(workers, 0), blockLines, func(w int, block Range) {
			eachRun(s, &s.scratch[w].Scratch, block, func(first int, rows vec.SparseRows[T]) { rows.Gather(dst.From(first), v) })
		})
	}
	totals := make([]vec.Table[T], s.share(workers, s.length))
	totals[0] = dst
	parallel.Do(len(totals), func(w int) {
		if w > 0 {
			totals[w] = vec.ReuseTable[T](&s.scratch[w].total, dst.Rows, dst.Cols)
			clear(totals[w].Data)
		}
	})
	// In float32 each block is summed apart, so blocks must outweigh the table.
	const entriesPerPlace, longest = 16, 8 * blockLines // the second in lines
	_, single := any(T(0)).(float32)
	lines := min(max(blockLines, entriesPerPlace*s.length*s.lines/(s.Entries+1)), longest)
	err := s.walk(ctx, len(totals), lines, func(w int, block Range) {
		part := totals[w]
		if single {
			part = vec.ReuseTable[T](&s.scratch[w].part, dst.Rows, dst.Cols)
			clear(part.Data)
			defer vec.AddLines(totals[w].Data, part.Data)
		}
		eachRun(s, &s.scratch[w].Scratch, block, func(first int, rows vec.SparseRows[T]) { rows.Scatter(part, v.From(first)) })
	})
	parallel.Do(len(totals), func(w int) {
		lo, hi := parallel.Span(dst.Rows, len(totals), w)
		for _, total := range totals[1:] {
			vec.AddLines(dst.Data[lo*dst.Cols:hi*dst.Cols], total.Data[lo*dst.Cols:hi*dst.Cols])
		}
	})
	return err
}

// Products returns about how many multiply-adds Gram takes.
func (s *Sparse) Products(byColumns bool) float64 {
	const uneven = 2 // the mean square of the lines' lengths, over the square of their mean
	lines := s.chunk.N
	if byColumns {
		lines = s.chunk.D
	}
	return uneven * float64(s.Entries) * (float64(s.Entries)/float64(lines) + 1) / 2
}

// Gram adds to the upper triangle of g, which is zero, the outer product of each row
// with itself, or of each column, times its factor. Each worker owns some rows of g.
func (s *Sparse) Gram(ctx context.Context, g blas64.General, byColumns bool, factor func(line int) float64, workers int) error {
	lines := s.chunk
	if byColumns {
		if !lines.transposed {
			lines = lines.packed() // which has no other rows
		}
		lines = Chunk{N: lines.D, D: lines.N, other: lines.other, transposed: !lines.transposed}
	}
	lines, workers = lines.ByRows(), parallel.Useful(workers, parallel.MemoryCost*s.Products(byColumns))
	parallel.Do(workers, func(w int) {
		for i, row := range lines.Rows() {
			if i%blockLines == 0 && ctx.Err() != nil {
				return
			}
			by := factor(i)
			for e, x := range row.Values {
				if j := row.Column(e); j%workers == w {
					sums, index, x := dense.Row(g, j), row.index[e*row.step:], by*x
					for f, y := range row.Values[e:] {
						sums[index[f*row.step]] += x * y
					}
				}
			}
		}
	})
	for i := range g.Rows { // cells that were out of order have added to the lower triangle
		for j, x := range dense.Row(g, i)[:i] {
			if x != 0 {
				dense.Row(g, j)[i] += x
			}
		}
	}
	return ctx.Err()
}
