package data

import (
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
)

// Map returns src with f applied to each chunk. f may drop rows.
func Map(src Source, f func(Chunk) Chunk) Source {
	if c, ok := src.(Chunk); ok {
		return f(c)
	}
	return mapped{src, f}
}

type mapped struct {
	src Source
	f   func(Chunk) Chunk
}

func (s mapped) Dims() (n, d int) {
	_, d = s.src.Dims()
	return -1, d
}

func (s mapped) Each(ctx context.Context, f func(Chunk) error) error {
	return s.src.Each(ctx, func(c Chunk) error { return f(s.f(c)) })
}

// Filled returns src with fill[j] in place of each NaN in column j.
func Filled(src Source, fill []float64) Source {
	return Map(src, func(c Chunk) Chunk {
		if view, ok := c.ByRows().editSparse(storage.Edited{D: c.D, Fill: fill}); ok {
			return view
		}
		c.fill = fill
		return c
	})
}

// WithoutEmpty returns the rows of src that have an observed cell.
func WithoutEmpty(src Source) Source {
	observed := func(x float64) bool { return !math.IsNaN(x) }
	return Map(src, func(c Chunk) Chunk {
		// One cell settles most rows.
		var buf []float64
		first := c.Tile(0, c.N, 0, min(c.D, 1), &buf)
		return c.Filter(func(i int) bool {
			if slices.ContainsFunc(dense.Row(first, i), observed) {
				return true
			}
			row := tiles.Get().(*[]float64)
			defer tiles.Put(row)
			return slices.ContainsFunc(c.Tile(i, i+1, 0, c.D, row).Data, observed)
		})
	})
}
