package lapack

import (
	"context"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// QR overwrites A with the R of
//
//	A = Q·R
//
// which is zero below the diagonal, and drops Q. The errors in each column are
// relative to that column.
func (s Solver) QR(ctx context.Context, a blas64.General) error {
	if err := ctx.Err(); err != nil || a.Rows == 0 || a.Cols == 0 {
		return err
	}
	e := s.engine()
	factor, _, err := e.normaliseColumns(a)
	if err != nil {
		return err
	}
	l, err := e.reduceTall(ctx, a)
	if err != nil {
		return err
	}
	for i := range a.Rows {
		clear(dense.Row(a, i))
	}
	err = restore(l.Data, factor)
	vec.Transpose(dense.Rows(a, 0, l.Cols), l)
	return err
}

// An lq is a factorisation A = L·Qᵀ in progress. Rows are contiguous, so this
// is the natural form of QR for a row-major matrix.
type lq struct {
	engine
	a, l blas64.General
	q    reflections
	work []float64
}

// factorLQ puts the lower trapezoid L in l, which is zero on entry and has
// min(a.Rows, a.Cols) columns. Q takes over the storage of A.
func (e engine) factorLQ(ctx context.Context, a, l blas64.General) (reflections, error) {
	n := l.Cols
	f := lq{engine: e, a: a, l: l, q: reflections{dense.Rows(a, 0, n), make([]float64, n)}}
	f.factor(ctx, 0, n, a.Rows)
	dense.Copy(dense.Rows(l, n, l.Rows), dense.Slice(a, n, a.Rows, 0, n))
	return f.q, ctx.Err()
}

// factor finds reflections [lo, hi) and applies them to the rows before end. It
// recurses on its panels, as in Elmroth and Gustavson (2000), so that all but a
// sliver of the work is matrix products.
func (f *lq) factor(ctx context.Context, lo, hi, end int) {
	const widest = 64
	leaf := 8
	if f.triangular != nil {
		leaf = f.triangular.Panel()
	}
	for lo < hi && ctx.Err() == nil {
		mid := min(lo+max(min((end-lo)/4, widest)/leaf*leaf, leaf), hi)
		if mid-lo > leaf {
			f.factor(ctx, lo, mid, mid)
		} else {
			f.factorRows(lo, mid)
		}
		if mid < end {
			f.reflectBlock(dense.Slice(f.a, mid, end, lo, f.a.Cols), blas.NoTrans, f.q.slice(lo, mid), &f.work)
		}
		lo = mid
	}
}

func (f *lq) factorRows(lo, hi int) {
	if f.triangular != nil {
		f.triangular.LQ(dense.Slice(f.a, lo, hi, lo, f.a.Cols), f.q.tau[lo:hi])
		for i := lo; i < hi; i++ {
			copy(dense.Row(f.l, i), dense.Row(f.a, i)[:i+1])
			dense.Row(f.a, i)[i] = 1
		}
		return
	}
	work := dense.Reuse(&f.work, 1, hi-lo).Data
	for i := lo; i < hi; i++ {
		row, out := dense.Row(f.a, i), dense.Row(f.l, i)
		copy(out, row[:i])
		out[i], f.q.tau[i] = householder(row[i:])
		reflectRows(dense.Slice(f.a, i+1, hi, i, f.a.Cols), row[i:], f.q.tau[i], work)
	}
}

// A split cuts the long side of a matrix into blocks that are factorised apart.
// Their triangles, side by side, make a much shorter matrix with the same L.
// This is the TSQR of Demmel, Grigori, Hoemmen and Langou (2012).
type split struct {
	long, short int
	blocks      int
	groups      int    // the blocks in progress at once
	each        engine // what one of those has to work with
}

func (e engine) split(long, short int) split {
	const cache = 1 << 16 // elements of a block that stays in a core's own cache
	blocks := max(long/max(8*short, cache/short), min(e.workers, long/(4*short), long*short/cache), 1)
	groups := min(blocks, e.workers)
	e.workers /= groups
	return split{long, short, blocks / groups * groups, groups, e}
}

// visit calls f with each block and its span of the long side. Calls with the
// same group are made one after another.
func (s split) visit(f func(group, block, lo, hi int) error) error {
	return parallel.Try(s.groups, func(group int) error {
		for block := group; block < s.blocks; block += s.groups {
			lo, hi := parallel.Span(s.long, s.blocks, block)
			if err := f(group, block, lo, hi); err != nil {
				return err
			}
		}
		return nil
	})
}

// triangle returns the columns of a that belong to a block's triangle.
func (s split) triangle(a blas64.General, block int) blas64.General {
	width := a.Cols / s.blocks
	return dense.Cols(a, block*width, (block+1)*width)
}

// reduceTall returns the Rᵀ of A = Q·R, and leaves A as it is.
func (e engine) reduceTall(ctx context.Context, a blas64.General) (blas64.General, error) {
	n := a.Cols
	s := e.split(a.Rows, n)
	triangles := dense.New(n, s.blocks*min(n, a.Rows))
	buffers := make([][]float64, s.groups)
	err := s.visit(func(group, block, lo, hi int) error {
		t := dense.Cols(dense.Reuse(&buffers[group], n, vec.OddStride(hi-lo)), 0, hi-lo)
		vec.Transpose(t, dense.Rows(a, lo, hi))
		_, err := s.each.factorLQ(ctx, t, s.triangle(triangles, block))
		return err
	})
	if err != nil || s.blocks == 1 {
		return triangles, err
	}
	l, _, err := e.reduceWide(ctx, triangles)
	return l, err
}

// A wideQ is the Q of a matrix that was factorised in blocks.
type wideQ struct {
	split  split
	blocks []reflections
	next   *wideQ // of the blocks' triangles; nil where there is one block
}

// reduceWide finds A = L·Qᵀ, where A has no more rows than columns. Q takes
// over the storage of A.
func (e engine) reduceWide(ctx context.Context, a blas64.General) (l blas64.General, q *wideQ, err error) {
	s := e.split(a.Cols, a.Rows)
	l, q = dense.New(a.Rows, s.blocks*a.Rows), &wideQ{split: s, blocks: make([]reflections, s.blocks)}
	err = s.visit(func(_, block, lo, hi int) (err error) {
		q.blocks[block], err = s.each.factorLQ(ctx, dense.Cols(a, lo, hi), s.triangle(l, block))
		return err
	})
	if err == nil && s.blocks > 1 {
		l, q.next, err = e.reduceWide(ctx, l)
	}
	return l, q, err
}

// backTransform computes dst = Z·Qᵀ.
func (q *wideQ) backTransform(ctx context.Context, dst, z blas64.General) error {
	s := q.split
	if q.next != nil {
		longer := dense.New(z.Rows, s.blocks*s.short)
		if err := q.next.backTransform(ctx, longer, z); err != nil {
			return err
		}
		z = longer
	}
	return s.visit(func(_, block, lo, hi int) error {
		out, in := dense.Cols(dst, lo, hi), s.triangle(z, block)
		for i := range out.Rows {
			row := dense.Row(out, i)
			clear(row[copy(row, dense.Row(in, i)):])
		}
		return s.each.backTransform(ctx, q.blocks[block], out)
	})
}
