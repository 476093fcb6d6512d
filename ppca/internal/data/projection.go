package data

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
)

// A Projection is the map from a row x to B·(x − mean), in the forms that multiply
// sparse rows as they are stored, and dense ones in float32 or as bytes. It is safe for concurrent use.
//
// Its methods report failure if a row has a hole or a wild cell, either of which
// shows in the result, and the caller then reads those rows by tiles.
type Projection struct {
	mean, scale   []float64
	meanSquare    float64 // scaled
	near          bool    // the mean is within SingleReach
	double        func() form[float64]
	single, other func() form[float32]      // for rows that are stored as float32, and that are not
	bytes         [2]func() *narrow.ByteMap // for unsigned and signed bytes
}

// A form takes x to (x − origin)·table + offset.
type form[T vec.Float] struct {
	table  vec.Table[T]
	origin Origin
	offset []float64
}

// NewProjection returns the projection whose k×d matrix B is basis times a diagonal
// of scale, for rows whose scaled variances add up to spread. It makes each form when
// that is first used.
func NewProjection(basis blas64.General, scale, mean []float64, spread float64) *Projection {
	scaled := floats.MulTo(make([]float64, len(mean)), mean, scale)
	meanSquare := vec.Dot(scaled, scaled)
	single := func(stored bool) func() form[float32] {
		return sync.OnceValue(func() form[float32] {
			origin, rest := NewOrigin(mean, stored, meanSquare, spread)
			return newForm[float32](basis, scale, origin, rest)
		})
	}
	bytes := func(least float64) func() *narrow.ByteMap {
		return sync.OnceValue(func() *narrow.ByteMap {
			b, centre := dense.New(basis.Rows, basis.Cols), slices.Clone(mean)
			vec.MulRows(b, basis, scale)
			floats.AddConst(-least, centre)
			return narrow.NewByteMap(b, centre)
		})
	}
	return &Projection{
		bytes: [2]func() *narrow.ByteMap{bytes(0), bytes(math.MinInt8)},
		mean:  mean, scale: scale, meanSquare: meanSquare,
		near: meanSquare <= SingleReach*spread, single: single(true), other: single(false),
		double: sync.OnceValue(func() form[float64] { return newForm[float64](basis, scale, Origin{}, mean) }),
	}
}

func newForm[T vec.Float](basis blas64.General, scale []float64, origin Origin, rest []float64) form[T] {
	b := dense.New(basis.Rows, basis.Cols)
	vec.MulRows(b, basis, scale)
	f := form[T]{vec.ReuseTable[T](new([]float64), b.Cols, b.Rows), origin, nil}
	f.table.SetColumns(b, 0, b.Cols)
	f.offset = make([]float64, f.table.Cols)
	vec.MulVec(f.offset, b, rest)
	vec.Scale(f.offset, -1)
	return f
}

// A projecting is the scratch space of one call.
type projecting struct {
	tile        SingleTile
	images, row []float64
	gram        narrow.Gram
	rows        [][]byte
}

var projectings = sync.Pool{New: func() any { return new(projecting) }}

// Sparse sets dst to the images of the rows of s, with products in float32 if single
// allows it and they are stored so. It centres them afterwards, which loses as many
// digits as the mean has over the spread.
func (p *Projection) Sparse(dst blas64.General, s *Sparse, single bool, workers int) (ok bool) {
	if single && p.near && s.chunk.Single {
		return projectSparse(dst, s, p.single(), workers)
	}
	return projectSparse(dst, s, p.double(), workers)
}

// squaredLengths sets dst to those of the rows of s, centred and scaled. It fails for
// storage by columns, and if taking the mean out afterwards would cost four digits.
func (p *Projection) squaredLengths(dst []float64, s *Sparse) (ok bool) {
	if s.chunk.transposed {
		return false
	}
	ok = true
	s.share(1, 0)
	eachRun(s, &s.scratch[0].Scratch, Range{0, s.lines}, func(first int, rows vec.SparseRows[float64]) {
		for i, e := 0, 0; i < rows.N; i++ {
			sum := p.meanSquare
			for end := e + rows.Len(i); e < end; e++ {
				j := rows.Column(e)
				x := rows.Values[e] * p.scale[j]
				sum += x * (x - 2*p.mean[j]*p.scale[j])
			}
			dst[first+i], ok = sum, ok && p.meanSquare <= 1e4*sum && sum <= math.MaxFloat64
		}
	})
	return ok
}

func projectSparse[T vec.Float](dst blas64.General, s *Sparse, f form[T], workers int) (ok bool) {
	w := projectings.Get().(*projecting)
	defer projectings.Put(w)
	y, row := vec.ReuseTable[T](&w.images, dst.Rows, dst.Cols), dense.Reuse(&w.row, 1, dst.Cols)
	clear(y.Data)
	if AddProduct(context.Background(), y, s, false, f.table, workers) != nil {
		return false
	}
	for i := range dst.Rows {
		vec.Widen(row.Data, y.Row(i)[:dst.Cols])
		if vec.Axpy(row.Data, 1, f.offset[:dst.Cols]); !copyIfBounded(dense.Rows(dst, i, i+1), row) {
			return false
		}
	}
	return true
}

// Single sets dst to the images of the rows from lo on of a run, with products in
// float32. It prefetches the rows that follow.
func (p *Projection) Single(dst blas64.General, run Chunk, lo int) (ok bool) {
	const width = 512 // columns at a time, whose part of the table stays in L2
	form := p.other
	if Stores[float32](run) {
		form = p.single
	}
	f, w := form(), projectings.Get().(*projecting)
	defer projectings.Put(w)
	defer w.tile.Return()
	n := dst.Rows
	y := dense.Of(narrow.Padded(n), f.table.Cols, vec.Aligned(&w.images, narrow.Padded(n)*f.table.Cols))
	vec.Repeat(y.Data, f.offset)
	for j0 := 0; j0 < run.D; j0 += width {
		j1 := min(j0+width, run.D)
		w.tile.Load(run, lo, lo+n, j0, j1, f.origin)
		w.tile.Expect(run, lo+n+n*j0/run.D, lo+n+n*j1/run.D)
		w.tile.Multiply(y, false, f.table.From(j0), dst.Cols, true)
	}
	return copyIfBounded(dst, dense.Rows(y, 0, n))
}

// TakesBytes reports whether Bytes suits c. It does not where some features are scaled
// far more than others, whose entries in B would then keep few digits.
func (p *Projection) TakesBytes(c Chunk) bool {
	const (
		leastRows = 32 // that fill the kernel's tiles
		widest    = 16 // ratio of scales
	)
	_, stored := c.ByteOrigin()
	return stored && isa.IntegerDots() && c.N >= leastRows && floats.Max(p.scale) <= widest*floats.Min(p.scale)
}

// Bytes is Single for a run that p TakesBytes, and keeps about nine digits.
func (p *Projection) Bytes(dst blas64.General, run Chunk, lo int) (ok bool) {
	w, n := projectings.Get().(*projecting), dst.Rows
	defer projectings.Put(w)
	defer func() { clear(w.rows[:cap(w.rows)]) }() // which are the caller's
	if w.rows, ok = run.AppendBytes(w.rows[:0], lo, lo+n, 0, run.D); !ok {
		return false
	}
	least, _ := run.ByteOrigin()
	w.gram.Expect(run.Memory(lo+n, lo+2*n))
	return p.bytes[byte(-least)>>7]().Apply(dst, &w.gram, w.rows, byte(-least))
}

// copyIfBounded copies the leading columns of y to dst, unless y is NaN or huge.
func copyIfBounded(dst, y blas64.General) bool {
	if !(vec.Dot(y.Data, y.Data) < 1e200) {
		return false
	}
	dense.Copy(dst, dense.Cols(y, 0, dst.Cols))
	return true
}
