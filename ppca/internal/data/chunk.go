// Package data presents a table, in memory or streamed, as blocks of rows.
package data

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// A Source is data that can be read any number of times, in the same order.
type Source interface {
	// Dims returns the shape. A stream that does not know its length returns a
	// negative n.
	Dims() (n, d int)

	// Each calls f on consecutive chunks until one call fails. A chunk is valid
	// until f returns.
	Each(ctx context.Context, f func(Chunk) error) error
}

// A Chunk is a read-only run of rows in memory, and a Source of itself. Its
// rows all have positive weight.
type Chunk struct {
	N, D    int
	Weights []float64 // one per row, or nil for ones
	Single  bool      // the caller's cells were float32

	raw        blas64.General // the storage, unless other is set
	other      storage.Matrix // storage that products cannot read in place
	transposed bool           // the storage holds one feature per row
	origin     int            // the number that errors give to the matrix's row 0
	first      int            // the matrix row of row 0, unless index is set
	index      []int          // the matrix row of each row
	numbers    []int          // the number of each matrix row, in place of origin
	fill       []float64      // stands in for NaN, per feature
}

// Wrap returns x as a chunk, without its rows of zero weight. The weights are
// nil, or finite and not negative. origin is the number of x's first row in the
// whole data.
func Wrap(x mat.Matrix, weights []float64, origin int) Chunk {
	var c Chunk
	if own, ok := x.(*asMatrix); ok {
		c = own.c
	} else {
		c.N, c.D = x.Dims()
		c.other, c.transposed = storage.Of(x)
		c.Single = c.other.Single()
	}
	if raw, ok := c.other.(storage.Float64); ok {
		c.raw, c.other = blas64.General(raw), nil
	}
	c.Weights, c.origin = weights, origin-c.first
	if slices.Contains(weights, 0) {
		return c.ByRows().Filter(func(i int) bool { return weights[i] != 0 })
	}
	return c
}

// Matrix returns a Slice of a wrapped matrix as a matrix that Wrap reads as quickly.
func (c Chunk) Matrix() mat.Matrix { return &asMatrix{c} }

type asMatrix struct{ c Chunk }

func (m *asMatrix) Dims() (n, d int)    { return m.c.Dims() }
func (m *asMatrix) T() mat.Matrix       { return mat.Transpose{Matrix: m} }
func (m *asMatrix) At(i, j int) float64 { return m.c.Tile(i, i+1, j, j+1, new([]float64)).Data[0] }

// Dims implements Source.
func (c Chunk) Dims() (n, d int) { return c.N, c.D }

// Each implements Source.
func (c Chunk) Each(_ context.Context, f func(Chunk) error) error { return f(c) }

// Number returns the position of row i in the whole data.
func (c Chunk) Number(i int) int {
	if c.numbers != nil {
		return c.numbers[c.stored(i)]
	}
	return c.origin + c.stored(i)
}

func (c Chunk) stored(i int) int {
	if c.index != nil {
		return c.index[i]
	}
	return c.first + i
}

// Weight returns the weight of row i.
func (c Chunk) Weight(i int) float64 {
	if c.Weights == nil {
		return 1
	}
	return c.Weights[i]
}

// Cells returns about how many cells a pass reads: the stored ones of sparse rows.
func (c Chunk) Cells() int {
	if s := c.Sparse(); s != nil {
		return s.Entries + c.N
	}
	return c.N * c.D
}

// TotalWeight returns the sum of the weights.
func (c Chunk) TotalWeight() float64 {
	if c.Weights == nil {
		return float64(c.N)
	}
	return floats.SumCompensated(c.Weights)
}

func (c Chunk) leastWeight() float64 {
	if c.Weights == nil {
		return 1
	}
	return floats.Min(c.Weights)
}

// Slice returns rows [lo, hi).
func (c Chunk) Slice(lo, hi int) Chunk {
	c.N, c.first = hi-lo, c.first+lo
	if c.index != nil {
		c.index = c.index[lo:hi]
	}
	if c.Weights != nil {
		c.Weights = c.Weights[lo:hi]
	}
	return c
}

// View returns the caller's own storage for rows [i0, i1) and columns [j0, j1),
// cut off at the chunk's edges. It is empty unless the rows are stored as such.
func (c Chunk) View(i0, i1, j0, j1 int) blas64.General {
	i1, j1 = min(i1, c.N), min(j1, c.D)
	if c.other != nil || c.transposed || c.index != nil || c.fill != nil || i0 >= i1 || j0 >= j1 {
		return blas64.General{}
	}
	return dense.Slice(c.raw, c.first+i0, c.first+i1, j0, j1)
}

// ByColumns reports whether the caller stores one feature per row.
func (c Chunk) ByColumns() bool { return c.transposed }

// Transposed reports whether those rows are float64, and can be read in place.
func (c Chunk) Transposed() bool {
	return c.other == nil && c.transposed && c.index == nil && c.fill == nil
}

// Stored is View, except that for a Transposed chunk it returns the transpose.
func (c Chunk) Stored(i0, i1, j0, j1 int) blas64.General {
	if !c.Transposed() {
		return c.View(i0, i1, j0, j1)
	}
	i1, j1 = min(i1, c.N), min(j1, c.D)
	return dense.Slice(c.raw, min(j0, j1), j1, c.first+min(i0, i1), c.first+i1)
}

// Tile returns rows [i0, i1) and columns [j0, j1), for reading only: a View
// where there is one, and otherwise a copy in *buf.
func (c Chunk) Tile(i0, i1, j0, j1 int, buf *[]float64) blas64.General {
	if v := c.View(i0, i1, j0, j1); v.Rows > 0 {
		return v
	}
	t := dense.Reuse(buf, i1-i0, j1-j0)
	c.CopyTo(t, i0, j0)
	return t
}

// CopyTo fills dst with the cells from row i0 and column j0 on.
func (c Chunk) CopyTo(dst blas64.General, i0, j0 int) {
	for i, end := 0, 0; i < dst.Rows; i = end {
		// Rows that follow one another in the storage are read together.
		top := c.stored(i0 + i)
		if end = dst.Rows; c.index != nil {
			for end = i + 1; end < dst.Rows && c.index[i0+end] == top+end-i; {
				end++
			}
		}
		c.read(dense.Rows(dst, i, end), top, j0)
	}
	if c.fill != nil {
		for i := range dst.Rows {
			vec.Fill(dense.Row(dst, i), dense.Row(dst, i), c.fill[j0:])
		}
	}
}

// read fills dst from row i0 and column j0 of the matrix.
func (c *Chunk) read(dst blas64.General, i0, j0 int) {
	switch {
	case c.other == nil && c.transposed:
		vec.Transpose(dst, dense.Slice(c.raw, j0, j0+dst.Cols, i0, i0+dst.Rows))
	case c.other == nil:
		storage.Float64(c.raw).Read(dst, i0, j0)
	case c.transposed:
		buf := tiles.Get().(*[]float64)
		defer tiles.Put(buf)
		const strip = 64 // columns, which stay in the cache between the two steps
		for j := 0; j < dst.Cols; j += strip {
			part := dense.Reuse(buf, min(strip, dst.Cols-j), dst.Rows)
			c.other.Read(part, j0+j, i0)
			vec.Transpose(dense.Cols(dst, j, j+part.Rows), part)
		}
	default:
		c.other.Read(dst, i0, j0)
	}
}

// Of returns the rows of a as a chunk.
func Of(a blas64.General) Chunk { return Chunk{N: a.Rows, D: a.Cols, raw: a} }

// Storage returns the float64 matrix behind c, if there is one.
func (c Chunk) Storage() blas64.General { return c.raw }

// Pick returns a view of the listed rows, which are in order.
func (c Chunk) Pick(rows []int) Chunk {
	picked := c
	picked.N, picked.index, picked.Weights = len(rows), make([]int, len(rows)), nil
	for at, i := range rows {
		if picked.index[at] = c.stored(i); c.Weights != nil {
			picked.Weights = append(picked.Weights, c.Weights[i])
		}
	}
	return picked
}

// Filter returns the rows i for which keep(i) is true.
func (c Chunk) Filter(keep func(i int) bool) Chunk {
	var rows []int
	for i := range c.N {
		if keep(i) {
			rows = append(rows, i)
		}
	}
	if len(rows) == c.N {
		return c
	}
	return c.Pick(rows)
}

// Spread returns a copy of n evenly spaced rows of c, with d columns from j0 on.
func (c Chunk) Spread(n, j0, d int) blas64.General {
	rows := dense.New(n, d)
	for i := range n {
		c.CopyTo(dense.Rows(rows, i, i+1), (2*i+1)*c.N/(2*n), j0)
	}
	return rows
}
