package data

import (
	"context"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
)

// Sample returns a copy of some rows of src, whose weights stand for them all.
// A row is taken with the probability rate × its weight, or for certain if that
// is over 1. The choice does not depend on how src is cut into chunks.
func Sample(ctx context.Context, src Source, workers int, rate float64, random *rand.Rand) (Chunk, error) {
	_, d := src.Dims()
	var cells, weights []float64
	err := src.Each(ctx, func(c Chunk) error {
		var taken []int
		for i := range c.N {
			if chance := min(1, rate*c.Weight(i)); random.Float64() < chance {
				taken, weights = append(taken, i), append(weights, c.Weight(i)/chance)
			}
		}
		at := len(cells)
		cells = append(cells, make([]float64, len(taken)*d)...)
		parallel.Each(parallel.Useful(workers, parallel.MemoryCost*float64(len(taken)*d)), len(taken), func(i int) {
			c.CopyTo(dense.Of(1, d, cells[at+i*d:]), taken[i], 0)
		})
		return ctx.Err()
	})
	sample := Of(dense.Of(len(weights), d, cells))
	sample.Weights = weights
	return sample, err
}

// Spread returns a copy of n evenly spaced rows of c, with d columns from j0 on.
func (c Chunk) Spread(n, j0, d int) blas64.General {
	rows := dense.New(n, d)
	for i := range n {
		c.CopyTo(dense.Rows(rows, i, i+1), (2*i+1)*c.N/(2*n), j0)
	}
	return rows
}
