package spectrum

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file multiplies vectors by sparse data as it is stored, or by dense data in
// float32, and centres and scales the results. The vectors are the columns of a vec.Table.

// multipliesSparse reports whether products may pass over the stored cells alone.
// Centring them afterwards loses as many digits as the mean has over the spread.
func (t *table) multipliesSparse() bool {
	return t.sparse != nil && t.locked.Rows == 0 && (t.Rows == 0 || t.meanSquare() <= 1e10*t.trace)
}

// multipliesSingle reports whether Lanczos may seek k pairs in float32.
func (t *table) multipliesSingle(k int) bool {
	byTiles := !t.multipliesSparse()
	switch {
	case t.coarse[inFloat32] || t.stream || t.locked.Rows > 0:
		return false
	case byTiles && (!narrow.Serves(t.be) || t.chunk.Transposed() || t.size <= 2*(k+guards)):
		return false
	case !byTiles && !t.chunk.Single: // which verify would read by tiles
		return false
	}
	if t.Rows == 0 {
		return true
	}
	if t.standard && slices.ContainsFunc(t.Variance, func(v float64) bool { return v > 0 && !inSingleRange(v) }) {
		return false
	}
	return inSingleRange(t.trace/float64(t.d)) && (byTiles || t.meanSquare() <= data.SingleReach*t.trace)
}

// eachRange shares so many rows of so many cells among the threads.
func (t *table) eachRange(rows, cells int, f func(lo, hi int)) {
	threads := min(t.threads, rows, rows*cells>>16+1)
	parallel.Do(threads, func(w int) { f(parallel.Span(rows, threads, w)) })
}

// asTable returns the rows of v as the columns of a table in *buf.
func asTable[T vec.Float](t *table, buf *[]float64, v blas64.General) vec.Table[T] {
	table := vec.ReuseTable[T](buf, v.Cols, v.Rows)
	t.eachRange(v.Cols, v.Rows, func(lo, hi int) { table.SetColumns(v, lo, hi) })
	return table
}

// lineFactor returns the square of the factor that A gives to a line.
func (t *table) lineFactor(line int) float64 {
	if t.wide {
		return t.unitSquare(line)
	}
	return t.chunk.Weight(line) / t.unit
}

// sparseCoordinates returns a function that gives, in a row for each line of t.chunk, its inner
// products with the rows of v. The line is centred but not yet scaled.
func sparseCoordinates[T vec.Float](ctx context.Context, t *table, v blas64.General) func() (vec.Table[T], error) {
	v, centre := t.forStored(v, t.Mean)
	table := asTable[T](t, &t.tables[0], v)
	start := make([]T, table.Cols)
	for l, x := range centre {
		start[l] = T(-x)
	}
	return func() (vec.Table[T], error) {
		lines := t.chunk.N
		if t.wide {
			lines = t.d
		}
		y := vec.ReuseTable[T](&t.tables[1], lines, v.Rows)
		t.eachRange(y.Rows, y.Cols, func(lo, hi int) { vec.Repeat(y.Data[lo*y.Cols:hi*y.Cols], start) })
		return y, data.AddProduct(ctx, y, t.sparse, t.wide, table, t.threads)
	}
}

// multiplySparse is multiply in two passes over the stored cells of each chunk.
func multiplySparse[T vec.Float](ctx context.Context, t *table, dst, v blas64.General) error {
	coordinates, store, sums := sparseCoordinates[T](ctx, t, v), &t.tables[0], make([]float64, v.Rows)
	if t.stream {
		store = &t.tables[2] // since the next chunk needs the vectors too
	}
	var z vec.Table[T]
	err := t.eachSparse(ctx, func() error {
		y, err := coordinates()
		if err != nil {
			return err
		}
		if t.wide && t.standard || !t.wide && (t.chunk.Weights != nil || t.unit != 1) {
			t.eachRange(y.Rows, y.Cols, func(lo, hi int) {
				for line := lo; line < hi; line++ {
					row, factor := y.Row(line), T(t.lineFactor(line))
					for l := range row {
						row[l] *= factor
					}
				}
			})
		}
		// y sums to zero but for rounding, which a distant mean magnifies.
		for line, far := 0, !t.wide && !t.readsInPlace(data.SingleReach); far && line < y.Rows; line++ {
			for l := range sums {
				sums[l] += float64(y.Row(line)[l])
			}
		}
		if z.Rows == 0 {
			z = vec.ReuseTable[T](store, t.size, v.Rows)
			clear(z.Data)
		}
		return data.AddProduct(ctx, z, t.sparse, !t.wide, y, t.threads)
	})
	if err != nil {
		return err
	}
	t.eachRange(t.size, v.Rows, func(lo, hi int) { z.Columns(dst, lo, hi, 1/t.mass()) })
	for l, sum := range sums {
		if sum != 0 {
			vec.Axpy(dense.Row(dst, l), -sum/t.mass(), t.Mean)
		}
	}
	t.fromStored(dst)
	return nil
}

// liftSparse sets each row of dst to that row of u times a wide A.
func (t *table) liftSparse(ctx context.Context, dst, u blas64.General) error {
	y, err := sparseCoordinates[float64](ctx, t, u)()
	if y.Columns(dst, 0, t.d, 1); t.standard {
		vec.MulRows(dst, dst, t.inverse)
	}
	return err
}

// multiplySingle is multiply for dense data, in float32.
func (t *table) multiplySingle(ctx context.Context, dst, v blas64.General) error {
	origin, rest := data.NewOrigin(t.Mean, data.Stores[float32](t.chunk), t.meanSquare(), t.trace)
	vec.Axpy(rest, 1, t.Residue)
	v, centre := t.forStored(v, rest)
	table := asTable[float32](t, &t.tables[0], v)
	c := t.schedule(table.Cols*t.size, 2*float64(table.Cols), singleSpan)
	c.span = narrow.Padded(c.span)
	err := t.visit(ctx, c, func(w *worker, b block) error {
		w.tile.Load(b.run, b.i0, b.i1, b.j0, b.j1, origin)
		defer w.tile.Return()
		if t.wide {
			b.next = data.Range{} // which are columns
		}
		half := (b.next.Lo + b.next.Hi) / 2
		w.tile.Expect(b.run, b.next.Lo, half)
		y := dense.Reuse(&w.coordinates, narrow.Padded(b.lines), table.Cols)
		w.tile.Multiply(y, t.wide, table, v.Rows, false)
		scaled := vec.ReuseTable[float32](&w.block, b.lines, table.Cols)
		clear(scaled.Data)
		for line := range b.lines {
			from, to, factor := dense.Row(y, line), scaled.Row(line), t.lineFactor(b.i0+b.j0+line)
			for l, x := range centre {
				to[l] = float32((from[l] - x) * factor)
			}
		}
		w.tile.Expect(b.run, half, b.next.Hi)
		if w.sums.Rows == 0 {
			w.sums = dense.Of(narrow.Padded(t.size), table.Cols, vec.Aligned(&w.sumsStore, narrow.Padded(t.size)*table.Cols))
			clear(w.sums.Data)
		}
		w.tile.Multiply(w.sums, !t.wide, scaled, v.Rows, true)
		return nil
	})
	if err != nil {
		return err
	}
	vec.Transpose(dst, dense.Slice(t.total(), 0, t.size, 0, v.Rows))
	t.fromStored(dst)
	return nil
}
