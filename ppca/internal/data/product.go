package data

import (
	"context"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Scores calls f, in parallel, on blocks of the complete rows of c, from row first on. It gives
// their coordinates along the orthonormal axes, and their squared distances from those, for the rows
//
//	(x − mean) ∘ scale
//
// A nil scale means ones.
func (c Chunk) Scores(ctx context.Context, be backend.Backend, workers int, axes blas64.General, mean, scale []float64, f func(first int, scores blas64.General, distances []float64)) error {
	const (
		cancels   = 1e-4 // the share of a squared length from which a distance is measured, not subtracted
		leastRows = 48   // in a block, to outweigh a sweep over the axes
	)
	type buffers struct{ raw, centred, scores, lengths []float64 }
	bufs := make([]buffers, parallel.Useful(max(1, min(workers, c.N)), float64(c.Cells())*float64(axes.Rows+parallel.MemoryCost)))
	projection := sync.OnceValue(func() *Projection {
		if scale == nil {
			return NewProjection(axes, slices.Repeat([]float64{1}, c.D), mean, 0)
		}
		return NewProjection(axes, scale, mean, 0)
	})
	be = be.WithWorkers(1)
	return VisitAt(ctx, c, len(bufs), max(leastRows, tileRows(c.D)), func(w int, run Chunk, lo, hi, first int) error {
		r, n := &bufs[w], hi-lo
		scores := dense.Reuse(&r.scores, n, axes.Rows)
		r.lengths = dense.Zeroed(r.lengths, n)
		centre := func(i0, i1 int, lengths []float64) blas64.General {
			centred := dense.Reuse(&r.centred, i1-i0, c.D)
			vec.Centre(centred, run.Tile(lo+i0, lo+i1, 0, c.D, &r.raw), mean, scale, lengths)
			return centred
		}
		if s := run.Slice(lo, hi).Sparse(); s == nil || !projection().Stored(scores, r.lengths, s) {
			clear(r.lengths)
			be.Gemm(blas.NoTrans, blas.Trans, 1, centre(0, n, r.lengths), axes, 0, scores)
		}
		for i, length := range r.lengths {
			t := dense.Row(scores, i)
			if r.lengths[i] -= vec.Dot(t, t); r.lengths[i] < cancels*length {
				row := centre(i, i+1, r.lengths[i:]).Data
				vec.AddMulVecTrans(row, -1, axes, t)
				r.lengths[i] = vec.Dot(row, row)
			}
		}
		f(first, scores, r.lengths)
		return nil
	})
}

// Stored sets dst to the images of the rows of s, and lengths to their squared lengths.
// It fails if that is slower than a dense product, or less accurate.
func (p *Projection) Stored(dst blas64.General, lengths []float64, s *Sparse) (ok bool) {
	return s.Quicker() && p.squaredLengths(lengths, s) && (dst.Cols == 0 || p.Sparse(dst, s, false, 1))
}
