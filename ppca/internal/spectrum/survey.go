package spectrum

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// survey is the first sweep, which validates the data and finds its marginals.
func (t *table) survey(ctx context.Context, c schedule, f func(*worker, block)) error {
	return t.findMarginals(ctx, func(shift []float64, onChunk func(data.Chunk) error) (blas64.General, error) {
		c.onChunk = onChunk
		return t.sumColumns(ctx, c, shift, f)
	})
}

// A summer makes a pass, in which it calls onChunk before it reads each chunk. It
// returns the weighted sums of the columns less shift, above those of their squares.
type summer func(shift []float64, onChunk func(data.Chunk) error) (blas64.General, error)

// findMarginals is data.Survey of the table, by sum.
func (t *table) findMarginals(ctx context.Context, sum summer) error {
	guessed := false
	m, offset, err := data.Survey(t.d, t.standard, func(m *data.Marginals) (blas64.General, error) {
		columns, err := sum(m.Mean, func(chunk data.Chunk) error {
			m.Rows, m.Weight, m.Single = m.Rows+chunk.N, m.Weight+chunk.TotalWeight(), m.Single || chunk.Single
			if guessed {
				return nil
			}
			guessed = true
			return t.guess(ctx, chunk, m.Mean)
		})
		if vec.Scale(columns.Data, t.unit/m.Weight); t.uncentred && err == nil {
			clear(dense.Row(columns, 0))
		}
		return columns, err
	})
	if t.offset = offset; err == nil {
		t.adopt(m)
	}
	return err
}

// guess sets shift and the unit of weight from the first chunk. A second pass
// over a stream is dear, so there it takes the trouble to find the chunk's mean.
func (t *table) guess(ctx context.Context, c data.Chunk, shift []float64) error {
	if c.Weights != nil {
		t.unit = floats.Max(c.Weights)
	}
	if t.uncentred {
		return nil
	}
	if !t.stream {
		if data.Guess(c, shift); t.rounds {
			t.improveGuess(shift)
		}
		return nil
	}
	first := newRowTable(c, t.be, t.threads)
	defer first.release()
	err := first.describe(ctx)
	copy(shift, first.Mean)
	return err
}

// improveGuess moves shift to the mean of some rows, unless they have a bad cell.
func (t *table) improveGuess(shift []float64) {
	const width = 2048 // features, whose sums stay in the L1 cache
	rows := min(64, t.n)
	sums := dense.New(3, t.d) // the cells less shift, their sums and their squares
	data.Blocks(t.d, parallel.Useful(t.threads, float64(rows*t.d*parallel.MemoryCost)), width, func(_, j0, j1 int) {
		own, tile := dense.Cols(sums, j0, j1), new([]float64)
		for r := range rows {
			i := r * t.n / rows
			vec.CentreColumns(dense.Rows(own, 0, 1), t.chunk.Tile(i, i+1, j0, j1, tile), shift[j0:j1], dense.Row(own, 1), dense.Row(own, 2))
		}
	})
	if floats.Sum(dense.Row(sums, 2)) < data.Largest*data.Largest {
		vec.Axpy(shift, 1/float64(rows), dense.Row(sums, 1))
	}
}

// sumColumns is a summer that also calls f on each block of the data less shift.
func (t *table) sumColumns(ctx context.Context, c schedule, shift []float64, f func(*worker, block)) (blas64.General, error) {
	total := dense.New(2, t.d)
	err := t.visit(ctx, c, func(w *worker, b block) error {
		columns := total // the blocks of wide data have their columns to themselves
		if !t.wide {
			columns = w.columnSums(2, t.d)
		}
		b.General = padded(&w.block, b.i1-b.i0, b.j1-b.j0)
		w.share(b, func(h *member, part block) {
			t.shiftAndSum(h, part, shift[part.j0:part.j1], dense.Cols(columns, part.j0, part.j1))
		})
		if !(floats.Sum(dense.Row(columns, 1)[b.j0:b.j1]) < data.Largest*data.Largest) {
			if err := explain(b, &w.members[0].tile); err != nil {
				return err
			}
		}
		f(w, b)
		return nil
	})
	return t.addColumns(total), err
}

// shiftAndSum fills b with its weighted cells less shift, and adds to the sums
// and the squares in the two rows of columns.
func (t *table) shiftAndSum(h *member, b block, shift []float64, columns blas64.General) {
	sums, squares := dense.Row(columns, 0), dense.Row(columns, 1)
	cells := b.run.Tile(b.i0, b.i1, b.j0, b.j1, &h.tile)
	if t.unweighted(b) {
		vec.CentreColumns(b.General, cells, shift, sums, squares)
		return
	}
	weights := dense.Reuse(&h.weights, 1, b.Rows).Data
	for i := range weights {
		weights[i] = b.run.Weight(b.i0+i) / t.unit
	}
	vec.Centre(b.General, cells, shift, nil, dense.Reuse(&h.norms, 1, b.Rows).Data)
	vec.AddColumns(sums, squares, b.General, weights)
	t.weigh(b)
}

// explain returns the fault, if any, in a block whose squares are out of range.
func explain(b block, buf *[]float64) error {
	cells := b.run.Tile(b.i0, b.i1, b.j0, b.j1, buf)
	for i := range cells.Rows {
		for _, x := range dense.Row(cells, i) {
			if math.IsNaN(x) {
				return ErrMissing
			}
			if math.Abs(x) > data.Largest {
				_, err := b.run.Check(b.i0, b.i0+i+1)
				return err
			}
		}
	}
	return nil
}

// describe surveys the data, unless that has been done.
func (t *table) describe(ctx context.Context) error {
	if t.Rows > 0 {
		return nil
	}
	if t.sparse == nil {
		c := t.schedule(0, 1, readSpan)
		err := t.findMarginals(ctx, func(shift []float64, onChunk func(data.Chunk) error) (blas64.General, error) {
			first := t.stream
			c.onChunk = func(chunk data.Chunk) error {
				if first && chunk.IsSparse() {
					return errSparse
				}
				first = false
				return onChunk(chunk)
			}
			return t.sumColumns(ctx, c, shift, func(*worker, block) {})
		})
		if !errors.Is(err, errSparse) {
			return err
		}
		t.sparse = new(data.Sparse)
	}
	return t.findMarginals(ctx, t.sumSparse(ctx))
}

// adopt makes m the table's marginals. Standardising leaves a constant feature
// out, since it would blow its rounding up into an axis.
func (t *table) adopt(m data.Marginals) {
	t.Marginals, t.n = m, m.Rows
	t.trace = floats.Sum(m.Variance)
	if !t.standard {
		return
	}
	t.DropRounding()
	t.scale, t.inverse, t.trace = t.Scale(), make([]float64, t.d), 0
	for j, v := range t.Variance {
		if v > 0 {
			t.inverse[j] = 1 / t.scale[j]
			t.trace++
		}
	}
}
