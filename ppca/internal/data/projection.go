package data

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
)

// A Projection is the map from a row x to B·(x − mean), in the forms that multiply
// sparse and float32 rows as they are stored. It is safe for concurrent use.
//
// Its methods report failure if a row has a hole or a wild cell, either of which
// shows in the result, and the caller then reads those rows by tiles.
type Projection struct {
	sparse func() form[float64]
	single func() form[float32]
}

// A form takes x to (x − shift)·table + offset.
type form[T vec.Float] struct {
	table  vec.Table[T]
	shift  []T
	offset []float64
}

// NewProjection returns the projection whose k×d matrix B is basis times a diagonal
// of scale. It does no work until it is used.
func NewProjection(basis blas64.General, scale, mean []float64) *Projection {
	return &Projection{
		sparse: sync.OnceValue(func() form[float64] { return newForm[float64](basis, scale, nil, mean) }),
		single: sync.OnceValue(func() form[float32] {
			shift, rest := vec.Split(mean)
			return newForm(basis, scale, shift, rest)
		}),
	}
}

func newForm[T vec.Float](basis blas64.General, scale []float64, shift []T, rest []float64) form[T] {
	b := dense.New(basis.Rows, basis.Cols)
	vec.MulRows(b, basis, scale)
	f := form[T]{vec.ReuseTable[T](new([]float64), b.Cols, b.Rows), shift, nil}
	f.table.SetColumns(b, 0, b.Cols)
	f.offset = make([]float64, f.table.Cols)
	vec.MulVec(f.offset, b, rest)
	vec.Scale(f.offset, -1)
	return f
}

// A projecting is the scratch space of one call.
type projecting struct {
	tile   narrow.Tile
	rows   [][]float32
	images []float64
}

var projectings = sync.Pool{New: func() any { return new(projecting) }}

// Sparse sets dst to the images of the rows of s. It centres them afterwards, which
// loses as many digits as the mean has over the spread.
func (p *Projection) Sparse(dst blas64.General, s *Sparse, workers int) (ok bool) {
	f, w := p.sparse(), projectings.Get().(*projecting)
	defer projectings.Put(w)
	y := vec.ReuseTable[float64](&w.images, dst.Rows, dst.Cols)
	vec.Repeat(y.Data, f.offset)
	err := AddProduct(context.Background(), y, s, false, f.table, workers)
	return err == nil && copyIfTame(dst, dense.Of(y.Rows, y.Cols, y.Data))
}

// Single sets dst to the images of the rows from lo on of a run that Stores float32,
// with products in that precision. It prefetches the rows that follow.
func (p *Projection) Single(dst blas64.General, run Chunk, lo int) (ok bool) {
	const width = 512 // columns at a time, whose part of the table stays in L2
	f, w := p.single(), projectings.Get().(*projecting)
	defer projectings.Put(w)
	n := dst.Rows
	w.rows, _ = AppendRows(w.rows[:0], run, lo, min(lo+2*n, run.N))
	defer clear(w.rows) // which are the caller's
	y := dense.Of(narrow.Padded(n), f.table.Cols, vec.Aligned(&w.images, narrow.Padded(n)*f.table.Cols))
	vec.Repeat(y.Data, f.offset)
	next := w.rows[n:]
	for j0 := 0; j0 < run.D; j0 += width {
		j1 := min(j0+width, run.D)
		w.tile.Load(w.rows[:n], j0, f.shift[j0:j1])
		if from, to := len(next)*j0/run.D, len(next)*j1/run.D; from < to {
			w.tile.Expect(next[from], (to-from)*run.D)
		}
		w.tile.Multiply(y, false, vec.Table[float32]{Rows: j1 - j0, Cols: f.table.Cols, Data: f.table.Data[j0*f.table.Cols:]}, true)
	}
	return copyIfTame(dst, dense.Rows(y, 0, n))
}

// copyIfTame copies the leading columns of y to dst, unless y is NaN or huge.
func copyIfTame(dst, y blas64.General) bool {
	if !(math.Sqrt(vec.Dot(y.Data, y.Data)) < 1e100) {
		return false
	}
	dense.Copy(dst, dense.Cols(y, 0, dst.Cols))
	return true
}
