package spectrum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file forms Gram matrices exactly, by integer dot products, of data that is
// bytes or that keeps to 256 evenly spaced levels.

// takesIntegers reports whether integer products may be used on the table.
func (t *table) takesIntegers() bool {
	return isa.IntegerDots() && narrow.Serves(t.be) && !t.stream && (t.locked.Rows == 0 || t.lockedSquares > 0)
}

// takesBytes reports whether the cells seem to keep to t.levels, which it sets.
func (t *table) takesBytes() bool {
	const leastSize, leastCells = 96, 1 << 19                                                                           // from which rounding the cells to bytes is repaid
	if !t.takesIntegers() || t.coarse[inBytes] || t.locked.Rows > 0 || t.chunk.Weights != nil || t.wide && t.standard { // a line takes no factor
		return false
	}
	origin, stored := t.chunk.ByteOrigin()
	switch {
	case stored:
		t.levels = narrow.Levels{Origin: origin, Step: 1}
	case t.levels.Step == 0 && t.size >= leastSize && t.cells() >= leastCells:
		t.guessLevels()
	}
	return t.levels.Step > 0
}

// guessLevels sets t.levels from a sample, or rules them out.
func (t *table) guessLevels() {
	const rows, run = 32, 64 // of the sample: enough cells to meet most of the levels
	if levels, ok := narrow.GuessLevels(t.chunk.Spread(rows, (t.d-run)/2, run).Data); ok {
		t.levels = levels
	} else {
		t.coarse[inBytes] = true
	}
}

// gramOfBytes is gram for a table that takesBytes. It fails with errCoarse at a cell
// that is off the levels.
func (t *table) gramOfBytes(ctx context.Context) (blas64.General, error) {
	if t.wide {
		if err := t.describe(ctx); err != nil {
			return blas64.General{}, err
		}
	}
	_, stored := t.chunk.ByteOrigin()
	columns, err := t.sumPanels(ctx, narrow.ByteRows(), narrow.ByteSums, func(w *worker, b block) error {
		flip, ok := byte(-t.levels.Origin), false
		if !stored {
			if err := t.roundToLevels(w, b); err != nil {
				return err
			}
			flip = 0
		} else if w.bytes, ok = b.run.AppendBytes(w.bytes[:0], b.i0, b.i1, b.j0, b.j1); !ok {
			return ErrMissing
		}
		if stored && t.wide {
			w.gram.AddByteColumns(w.sums, w.columns, w.bytes, flip, len(w.members))
		} else {
			w.gram.AddBytes(w.sums, w.columns, w.bytes, flip, len(w.members))
		}
		return nil
	})
	if err != nil {
		return blas64.General{}, err
	}
	totals, rounded := dense.Row(columns, narrow.Sums), t.totalSquares() > 0
	g, shift := dense.Slice(t.merged(1), 0, t.size, 0, t.size), make([]float64, t.size)
	for j, total := range totals {
		if t.uncentred {
			shift[j] = -t.levels.Origin / t.levels.Step
		} else if !t.wide {
			shift[j] = math.Round(total / float64(t.n))
		}
	}
	t.eachRow(g, func(i int, _ []float64) { narrow.CentreBytes(g, columns, i, shift, t.lines()) })
	if t.wide && !t.uncentred {
		t.centreBothSides(g)
	}
	t.eachRow(g, func(i int, row []float64) { vec.Scale(row[i:], t.levels.Step*t.levels.Step/float64(t.n)) })
	if !t.wide {
		m, offset := t.marginalsOfBytes(g, totals, shift)
		if rounded && slices.Contains(m.Variance, 0) { // which may be a feature in far smaller units
			if g = dense.Clone(g); t.describe(ctx) != nil || !slices.EqualFunc(m.Variance, t.Variance, func(a, b float64) bool { return (a == 0) == (b == 0) }) {
				return g, errCoarse
			}
		}
		t.offset = offset
		t.adopt(m)
	}
	t.recentre(g)
	t.standardise(g)
	return g, nil
}

// roundToLevels sets w.bytes to the levels of the lines of b, and adds their
// distance from the cells to w.squares.
func (t *table) roundToLevels(w *worker, b block) error {
	w.byteStore = slices.Grow(w.byteStore[:0], b.lines*t.size)[:b.lines*t.size]
	w.bytes = slices.AppendSeq(w.bytes[:0], slices.Chunk(w.byteStore, t.size))
	offs := make([]float64, b.lines)
	t.eachLine(w, b, false, func(i int, line []float64) { offs[i] = t.levels.Round(w.bytes[i], line) })
	if w.squares += floats.Sum(offs); !(slices.Max(offs) <= narrow.OffLevel*float64(t.size)) {
		return errCoarse
	}
	return nil
}

// centreBothSides takes the means of its rows and columns from the whole numbers in
// the upper triangle of g. All that it rounds is a constant, which recentre removes.
func (t *table) centreBothSides(g blas64.General) {
	n, sums := float64(t.n), make([]float64, t.n)
	vec.AddSymMulVec(sums, g, slices.Repeat([]float64{1}, t.n))
	mean := math.Round(floats.Sum(sums) / n)
	t.eachRow(g, func(i int, row []float64) {
		vec.Scale(row[i:], n)
		vec.Axpy(row[i:], -1, sums[i:])
		floats.AddConst(mean-sums[i], row[i:])
		vec.Scale(row[i:], 1/n)
	})
}

// marginalsOfBytes returns what data.Survey would, given the totals of the levels, and the
// covariance g about the levels in shift.
func (t *table) marginalsOfBytes(g blas64.General, totals, shift []float64) (m data.Marginals, offset []float64) {
	n := float64(t.n)
	origin, squares := make([]float64, t.d), make([]float64, t.d)
	offset = make([]float64, t.d)
	for j, total := range totals {
		if squares[j] = dense.Row(g, j)[j]; !t.uncentred {
			origin[j], offset[j] = t.levels.Origin+t.levels.Step*shift[j], t.levels.Step*(total-n*shift[j])/n
		}
	}
	m = data.Marginals{Rows: t.n, Weight: n, Single: t.chunk.Single}
	m.SetMoments(origin, offset, squares)
	return m, offset
}
