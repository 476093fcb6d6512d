// Package data presents a table, in memory or streamed, as blocks of rows.
package data

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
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

	raw        blas64.General // the storage, unless other is set
	transposed bool           // raw holds one feature per row
	other      mat.Matrix
	origin     int       // the number that errors give to the matrix's row 0
	first      int       // the matrix row of row 0, unless index is set
	index      []int     // the matrix row of each row
	numbers    []int     // the number of each matrix row, in place of origin
	fill       []float64 // stands in for NaN, per feature
}

// Wrap returns x as a chunk, without its rows of zero weight. The weights are
// nil, or finite and not negative. origin is the number of x's first row in the
// whole data.
func Wrap(x mat.Matrix, weights []float64, origin int) Chunk {
	c := Chunk{Weights: weights, origin: origin}
	c.N, c.D = x.Dims()
	stored := x
	if t, ok := x.(mat.Untransposer); ok {
		stored, c.transposed = t.Untranspose(), true
	}
	if r, ok := stored.(mat.RawMatrixer); ok {
		c.raw = r.RawMatrix()
	} else {
		c.other, c.transposed = x, false
	}
	if slices.Contains(weights, 0) {
		return c.Filter(func(i int) bool { return weights[i] != 0 })
	}
	return c
}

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

// Transposed reports whether the caller stores one feature per row.
func (c Chunk) Transposed() bool { return c.transposed && c.index == nil && c.fill == nil }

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
	i1, j1 := i0+dst.Rows, j0+dst.Cols
	switch {
	case c.other != nil || c.index != nil:
		for i := range dst.Rows {
			c.copyRow(dense.Row(dst, i), c.stored(i0+i), j0)
		}
	case c.transposed:
		vec.Transpose(dst, dense.Slice(c.raw, j0, j1, c.first+i0, c.first+i1))
	default:
		dense.Copy(dst, dense.Slice(c.raw, c.first+i0, c.first+i1, j0, j1))
	}
	if c.fill != nil {
		for i := range dst.Rows {
			vec.Fill(dense.Row(dst, i), dense.Row(dst, i), c.fill[j0:])
		}
	}
}

func (c Chunk) copyRow(dst []float64, i, j0 int) {
	switch {
	case c.other != nil:
		for j := range dst {
			dst[j] = c.other.At(i, j0+j)
		}
	case c.transposed:
		for j := range dst {
			dst[j] = c.raw.Data[(j0+j)*c.raw.Stride+i]
		}
	default:
		copy(dst, c.raw.Data[i*c.raw.Stride+j0:])
	}
}

// Of returns the rows of a as a chunk.
func Of(a blas64.General) Chunk { return Chunk{N: a.Rows, D: a.Cols, raw: a} }

// Storage returns the matrix behind c, if it is known, and whether it holds an
// observation, not a feature, in each row.
func (c Chunk) Storage() (a blas64.General, byRows bool) { return c.raw, !c.transposed }

// Filter returns the rows i for which keep(i) is true.
func (c Chunk) Filter(keep func(i int) bool) Chunk {
	kept := c
	kept.index, kept.Weights = []int{}, nil
	for i := range c.N {
		if !keep(i) {
			continue
		}
		if kept.index = append(kept.index, c.stored(i)); c.Weights != nil {
			kept.Weights = append(kept.Weights, c.Weights[i])
		}
	}
	if kept.N = len(kept.index); kept.N == c.N {
		return c
	}
	return kept
}
