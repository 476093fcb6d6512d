package data

import (
	"cmp"
	"context"
	"iter"
	"sort"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// Sparse is a chunk whose passes take time in proportion to its stored cells. A
// line is a row of the storage: a row of the chunk, or a column if it is transposed.
type Sparse struct {
	chunk         Chunk
	cells         storage.Sparse
	lines, length int
	span          int // stored cells, from the first line to the last
	Entries       int // about how many of those the lines have

	scratch []scratch // for each worker
}

type scratch struct {
	storage.Scratch
	total, part []float64
}

// IsSparse reports whether c's storage is.
func (c *Chunk) IsSparse() bool {
	_, ok := c.other.(storage.Sparse)
	return ok
}

// Sparse returns c as a Sparse, or nil if its cells must be read by tiles.
func (c Chunk) Sparse() *Sparse {
	cells, ok := c.other.(storage.Sparse)
	if !ok || c.N == 0 {
		return nil
	}
	s := &Sparse{chunk: c, cells: cells, lines: c.N}
	n, length := cells.Dims()
	if s.length = length; c.transposed {
		if c.index != nil || c.N != length {
			return nil
		}
		s.lines = n
	}
	first, end := s.stored(0), s.stored(s.lines-1)+1
	s.span = cells.Entries(end) - cells.Entries(first)
	s.Entries = int(float64(s.span) * float64(s.lines) / float64(end-first))
	return s
}

// Quicker reports whether products are quicker over the stored cells than by tiles.
func (s *Sparse) Quicker() bool { return cellsPerEntry*s.Entries <= s.chunk.N*s.chunk.D }

// Rows is that of the chunk.
func (s *Sparse) Rows() iter.Seq2[int, Row] { return s.chunk.Rows() }

func (s *Sparse) stored(line int) int {
	if s.chunk.transposed {
		return line
	}
	return s.chunk.stored(line)
}

// share returns how many of the workers to use, if each must keep sums of so many
// places, and readies their scratch.
func (s *Sparse) share(workers, places int) int {
	const worthWaking, entriesPerPlace = 1 << 15, 32 // the second bounds the memory, and the time to merge
	workers = max(1, min(workers, s.Entries/max(worthWaking, entriesPerPlace*places)))
	if len(s.scratch) < workers {
		s.scratch = append(s.scratch, make([]scratch, workers-len(s.scratch))...)
	}
	return workers
}

// walk calls f on blocks of about so many lines. The workers get equal numbers of
// entries, however unequal the lines.
func (s *Sparse) walk(ctx context.Context, workers, lines int, f func(worker int, block Range)) error {
	first := s.cells.Entries(s.stored(0))
	line := func(entry int) int {
		return sort.Search(s.lines, func(i int) bool { return s.cells.Entries(s.stored(i))-first >= entry })
	}
	return Walk(ctx, s.span, workers, (s.span/s.lines+1)*lines, false, func(worker int, _, block Range) error {
		f(worker, Range{line(block.Lo), line(block.Hi)})
		return nil
	})
}

// eachRun calls f on the lines of a block, from the given one on, in runs that follow
// one another in the storage and are short enough for one call of a kernel.
func eachRun[T vec.Float](s *Sparse, buf *storage.Scratch, block Range, f func(first int, rows vec.SparseRows[T])) {
	const runEntries = 1 << 14
	most := runEntries/(s.Entries/s.lines+1) + 1
	for lo, hi := block.Lo, 0; lo < block.Hi; lo = hi {
		top := s.stored(lo)
		if hi = min(lo+most, block.Hi); s.stored(hi-1)-top != hi-1-lo {
			for hi = lo + 1; s.stored(hi)-top == hi-lo; {
				hi++
			}
		}
		var rows vec.SparseRows[T]
		switch to := any(&rows).(type) {
		case *vec.SparseRows[float32]:
			*to = s.cells.Rows32(top, top+hi-lo, buf)
		case *vec.SparseRows[float64]:
			*to = s.cells.Rows(top, top+hi-lo, buf)
		}
		f(lo, rows)
	}
}

// blockLines is short enough to cancel soon, and for a float32 sum to keep six digits.
const blockLines = 2048

// SumColumns returns the sums of the columns less shift, above those of their
// squares, with each row's weight divided by unit.
func (s *Sparse) SumColumns(ctx context.Context, shift []float64, unit float64, workers int) (blas64.General, error) {
	type column struct{ shift, sum, squares, weight float64 } // in half a cache line
	c := s.chunk
	workers = s.share(workers, c.D)
	parts, counts := make([][]column, workers), make([][]int, workers)
	parallel.Do(len(parts), func(w int) {
		parts[w], counts[w] = make([]column, c.D), make([]int, c.D)
		for j, origin := range shift {
			parts[w][j].shift = origin
		}
	})
	plain := c.Weights == nil && unit == 1 && !c.transposed // so that the weights are the counts
	err := s.walk(ctx, len(parts), blockLines, func(w int, block Range) {
		eachRun(s, &s.scratch[w].Scratch, block, func(first int, rows vec.SparseRows[float64]) {
			columns, index, step := parts[w], rows.Index, rows.Step
			if plain {
				for e, x := range rows.Values {
					to := &columns[index[e*step]]
					x -= to.shift
					to.sum, to.squares, to.weight = to.sum+x, to.squares+x*x, to.weight+1
				}
				return
			}
			for line, e := first, 0; line < first+rows.N; line++ {
				for end := e + rows.Len(line-first); e < end; e++ {
					i, j := line, int(index[e*step])
					if c.transposed {
						i, j = j, i
					}
					to, weight := &columns[j], 1.0
					if c.Weights != nil {
						weight = c.Weights[i]
					}
					x, weight := rows.Values[e]-to.shift, weight/unit
					to.sum, to.squares, to.weight = to.sum+weight*x, to.squares+weight*x*x, to.weight+weight
					counts[w][j]++
				}
			}
		})
	})
	sums, mass := dense.New(2, c.D), c.TotalWeight()/unit
	for j, origin := range shift {
		var sum, squares, weight float64
		count := 0
		for w, part := range parts {
			sum, squares, weight, count = sum+part[j].sum, squares+part[j].squares, weight+part[j].weight, count+counts[w][j]
		}
		if absent := mass - weight; absent > 0 && count < c.N {
			sum, squares = sum-absent*origin, squares+absent*origin*origin
		}
		dense.Row(sums, 0)[j], dense.Row(sums, 1)[j] = sum, squares
	}
	return sums, err
}

// Mapped returns a sparse copy of the rows, with each stored cell x of row i and column j
// replaced by f of it. There must be under 2³¹ of them. A worker stops at f's first error.
func (s *Sparse) Mapped(ctx context.Context, workers int, f func(worker, i, j int, x float64) (float64, error)) (Chunk, error) {
	starts := make([]int32, s.lines+1)
	for line := range s.lines {
		starts[line+1] = starts[line] + int32(s.cells.Entries(s.stored(line)+1)-s.cells.Entries(s.stored(line)))
	}
	indices, values, failed := make([]int32, starts[s.lines]), make([]float64, starts[s.lines]), make([]error, s.share(workers, 0))
	err := s.walk(ctx, len(failed), blockLines, func(w int, block Range) {
		eachRun(s, &s.scratch[w].Scratch, block, func(first int, rows vec.SparseRows[float64]) {
			for line := first; line < first+rows.N; line++ {
				for to := starts[line]; to < starts[line+1] && failed[w] == nil; to++ {
					e := int(to - starts[first])
					i, j := line, rows.Column(e)
					if indices[to] = int32(j); s.chunk.transposed {
						i, j = j, i
					}
					if x, err := f(w, i, j, rows.Values[e]); err != nil {
						failed[w] = err
					} else {
						values[to] = x
					}
				}
			}
		})
	})
	if err := cmp.Or(err, cmp.Or(failed...)); err != nil {
		return Chunk{}, err
	}
	mapped := s.chunk.Over(blas64.General{})
	mapped.N, mapped.D, mapped.Single, mapped.transposed = s.chunk.N, s.chunk.D, false, s.chunk.transposed
	mapped.other, err = storage.NewCSR(s.lines, s.length, starts, indices, values)
	return mapped, err
}
