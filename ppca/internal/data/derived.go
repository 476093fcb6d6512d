package data

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// This file holds the views whose cells are worked out each time that they are read.

// derived is the storage.Matrix of such a view.
type derived struct {
	from Chunk
	d    int
	read func(dst blas64.General, i0, j0 int)
}

func (a *derived) Dims() (n, d int)                    { return a.from.N, a.d }
func (a *derived) Bytes() int                          { return int(a.from.Bytes()) }
func (a *derived) Single() bool                        { return a.from.Single }
func (a *derived) Read(dst blas64.General, i0, j0 int) { a.read(dst, i0, j0) }

func (c Chunk) derive(d int, read func(dst blas64.General, i0, j0 int)) Chunk {
	view := c.Over(blas64.General{Rows: c.N, Cols: d})
	view.raw, view.other = blas64.General{}, &derived{c, d, read}
	return view
}

// Edited returns a view of c in which edit changes each tile, whose corner is at
// row i0 and column j0. It may be called from any goroutine.
func (c Chunk) Edited(edit func(tile blas64.General, i0, j0 int)) Chunk {
	return c.derive(c.D, func(dst blas64.General, i0, j0 int) {
		c.CopyTo(dst, i0, j0)
		edit(dst, i0, j0)
	})
}

// Hiding returns c with holes at the features holes[i] of each row i. The lists
// must not change while it is read.
func (c Chunk) Hiding(holes [][]int32) Chunk {
	if !slices.ContainsFunc(holes, func(features []int32) bool { return len(features) > 0 }) {
		return c
	}
	return c.Edited(func(tile blas64.General, i0, j0 int) {
		for i := range tile.Rows {
			row := dense.Row(tile, i)
			for _, j := range holes[i0+i] {
				if at := int(j) - j0; 0 <= at && at < len(row) {
					row[at] = math.NaN()
				}
			}
		}
	})
}

// editSparse returns c read through e, if c has sparse rows.
func (c Chunk) editSparse(e storage.Edited) (_ Chunk, ok bool) {
	if e.Sparse, ok = c.other.(storage.Sparse); !ok || c.transposed {
		return c, false
	}
	c.other, c.D = &e, e.D
	return c, true
}

// Scaled returns a view of c with each column multiplied by its factor.
func (c Chunk) Scaled(factors []float64) Chunk {
	c.Single = false
	if view, ok := c.editSparse(storage.Edited{D: c.D, Factors: factors}); ok {
		return view
	}
	return c.Edited(func(tile blas64.General, _, j0 int) { vec.MulRows(tile, tile, factors[j0:j0+tile.Cols]) })
}

// Columns returns a view of the listed columns, which are in order.
func (c Chunk) Columns(kept []int) Chunk {
	if c.N == 0 || len(kept) == 0 {
		return c.Over(dense.New(c.N, len(kept)))
	}
	place := slices.Repeat([]int32{-1}, c.D)
	for at, j := range kept {
		place[j] = int32(at)
	}
	if view, ok := c.editSparse(storage.Edited{D: len(kept), Place: place}); ok {
		return view
	}
	return c.derive(len(kept), func(dst blas64.General, i0, j0 int) {
		buf, wanted := tiles.Get().(*[]float64), kept[j0:j0+dst.Cols]
		defer tiles.Put(buf)
		for i := range dst.Rows {
			from, to := c.Tile(i0+i, i0+i+1, wanted[0], wanted[dst.Cols-1]+1, buf).Data, dense.Row(dst, i)
			for at, j := range wanted {
				to[at] = from[j-wanted[0]]
			}
		}
	})
}

var tiles = sync.Pool{New: func() any { return new([]float64) }}
