package data

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// Hiding returns c with holes at the features holes[i] of each row i. It copies
// no cell, and the lists must not change while it is read.
func (c Chunk) Hiding(holes [][]int32) Chunk {
	for _, features := range holes {
		if len(features) > 0 {
			view := c.Over(blas64.General{Rows: c.N, Cols: c.D})
			view.raw, view.other = blas64.General{}, &hidden{c, holes}
			return view
		}
	}
	return c
}

// hidden is the storage.Matrix behind Hiding.
type hidden struct {
	rows  Chunk
	holes [][]int32
}

func (h *hidden) Dims() (n, d int) { return h.rows.Dims() }
func (h *hidden) Bytes() int       { return 8 * h.rows.N * h.rows.D }
func (h *hidden) Single() bool     { return h.rows.Single }

func (h *hidden) Read(dst blas64.General, i0, j0 int) {
	h.rows.CopyTo(dst, i0, j0)
	for i := range dst.Rows {
		row := dense.Row(dst, i)
		for _, j := range h.holes[i0+i] {
			if at := int(j) - j0; 0 <= at && at < len(row) {
				row[at] = math.NaN()
			}
		}
	}
}
