package data

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
)

// mostHeld is the number of cells, 1 GiB of them, up to which Held copies.
const mostHeld = 1 << 27

// Opaque reports whether c can be read only through At, one call for each cell.
func (c Chunk) Opaque() bool {
	_, ok := c.other.(storage.Opaque)
	return ok
}

// Held returns src in a form that is cheap to read many times: a copy of an
// Opaque chunk that is not too large, and otherwise src itself.
func Held(ctx context.Context, src Source, workers int) (Source, error) {
	if c, ok := src.(Chunk); ok && c.Opaque() && c.N*c.D <= mostHeld {
		return c.Compact(ctx, workers)
	}
	return src, nil
}

// Compact returns c in a form for many passes: a copy whose rows follow one another in
// memory, unless they do already, or a copy would be wider than the storage, or a large
// share of narrow or sparse data.
func (c Chunk) Compact(ctx context.Context, workers int) (Chunk, error) {
	const (
		fewCells   = 1 << 18 // 2 MiB, which is little beside any data
		smallShare = 1.0 / 8 // of the storage that c is a part of
	)
	cost := 8 * float64(c.N) * float64(c.D)
	switch {
	case c.IsSparse() && c.Cells() <= fewCells:
		return c.packed(), nil
	case cost == 0 || c.View(0, 1, 0, 1).Rows > 0 || c.IsSparse() || cost > max(8*fewCells, c.Bytes(), smallShare*c.storageBytes()):
		return c, nil
	}
	const blockCells = 1 << 15
	cells := dense.New(c.N, c.D)
	workers = min(workers, c.N*c.D/blockCells)
	err := VisitAt(ctx, c, workers, 1+blockCells/c.D, func(_ int, run Chunk, lo, hi, first int) error {
		run.CopyTo(dense.Rows(cells, first, first+hi-lo), lo, 0)
		return nil
	})
	return c.Over(cells), err
}

func (c Chunk) storageBytes() float64 {
	if c.other == nil {
		return 8 * float64(len(c.raw.Data))
	}
	return float64(c.other.Bytes())
}

// Over returns c read from cells, which is a copy of its rows.
func (c Chunk) Over(cells blas64.General) Chunk {
	over := Of(cells)
	over.Weights, over.Single, over.origin = c.Weights, c.Single, c.origin+c.first
	if c.index != nil || c.numbers != nil {
		over.numbers = make([]int, c.N)
		for i := range over.numbers {
			over.numbers[i] = c.Number(i)
		}
	}
	return over
}
