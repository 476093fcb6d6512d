package storage

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// Edited is a view of a Sparse whose stored cells are changed as they are read.
// Its Entries count the cells that it drops too.
type Edited struct {
	Sparse
	D       int
	Place   []int32   // of each column in the view, or −1 to drop it; nil for the same
	Factors []float64 // for each column of the view; may be nil
	Fill    []float64 // stands in for NaN, for each column of the view; may be nil
}

// Dims implements Matrix.
func (a *Edited) Dims() (n, d int) {
	n, _ = a.Sparse.Dims()
	return n, a.D
}

// Rows implements Sparse.
func (a *Edited) Rows(lo, hi int, buf *Scratch) vec.SparseRows[float64] {
	return edit(a, a.Sparse.Rows(lo, hi, buf.below()), buf, &buf.doubles)
}

// Rows32 implements Sparse.
func (a *Edited) Rows32(lo, hi int, buf *Scratch) vec.SparseRows[float32] {
	return edit(a, a.Sparse.Rows32(lo, hi, buf.below()), buf, &buf.singles)
}

func edit[T vec.Float](a *Edited, rows vec.SparseRows[T], buf *Scratch, store *[]T) vec.SparseRows[T] {
	cells := len(rows.Values)
	*store, buf.index = slices.Grow((*store)[:0], cells)[:cells], slices.Grow(buf.index[:0], cells)[:cells]
	values, index, starts, place, kept := *store, buf.index, append(buf.starts[:0], 0), a.Place, 0
	for i, e := 0, 0; i < rows.N; i++ {
		for end := e + rows.Len(i); e < end; e++ {
			j := rows.Index[e*rows.Step]
			if place != nil {
				j = place[j]
			}
			index[kept], values[kept] = j, rows.Values[e]
			kept += 1 + int(j>>31)
		}
		starts = append(starts, int32(kept))
	}
	for e := 0; e < kept && a.Factors != nil; e++ {
		values[e] *= T(a.Factors[index[e]])
	}
	for e := 0; e < kept && a.Fill != nil; e++ {
		if math.IsNaN(float64(values[e])) {
			values[e] = T(a.Fill[index[e]])
		}
	}
	buf.starts = starts
	return vec.SparseRows[T]{N: rows.N, Starts: starts, Index: index[:kept], Step: 1, Values: values[:kept]}
}

var scratches = sync.Pool{New: func() any { return new(Scratch) }}

// Read implements Matrix.
func (a *Edited) Read(dst blas64.General, i0, j0 int) {
	buf := scratches.Get().(*Scratch)
	defer scratches.Put(buf)
	dense.Clear(dst)
	for i := range dst.Rows {
		out, row := dense.Row(dst, i), a.Rows(i0+i, i0+i+1, buf)
		for e, x := range row.Values {
			if j := row.Column(e) - j0; uint(j) < uint(len(out)) {
				out[j] = x
			}
		}
	}
}
