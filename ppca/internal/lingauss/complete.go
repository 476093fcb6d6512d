package lingauss

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/rows"
)

// With one component and no holes, every sum of the E-step follows from the
// column summaries and one product with XᵀX. That needs no work for each row, and
// no centred copy as long as centring the product afterwards cancels little.

// readsInPlace reports whether expectInPlace applies and is accurate.
func (s *Pass) readsInPlace(p *Density) bool {
	// Bounds on a feature's mean square over its noise: on average, and for any one.
	const typical, largest = 1e3, 1e5
	if n, _ := s.Data.Dims(); len(p.Groups) > 1 || s.Columns.Missing > 0 || n != s.Columns.Rows {
		return false
	}
	c, sum := p.Groups[0], 0.0
	for j, w := range c.whiten {
		mean := s.Columns.Mean[j] * w
		square := mean*mean + s.Columns.Variance[j]*w*w
		if sum += square; !(square <= largest) {
			return false
		}
	}
	return sum <= typical*float64(c.D)
}

// inPlaceRows returns the rows of a block: enough to outweigh a sweep over the
// k×d sums, and few enough to stay in the cache for the second product.
func inPlaceRows(d, k int) int {
	if d > 16<<10 {
		return 8
	}
	return 24 * max(1+k/32, 100/d)
}

// expectInPlace is Expect for complete data and one component.
func (s *Pass) expectInPlace(ctx context.Context, be backend.Backend, c *Conditioner) (*Expectation, error) {
	d, k := c.D, c.K
	v := dense.Reuse(&s.loadings, k, d)
	scaleColumns(v, c.Q, c.whiten)
	err := rows.Visit(ctx, s.Data, len(s.workers), inPlaceRows(d, k), func(w int, run rows.Chunk, lo, hi int) error {
		worker, n := &s.workers[w], hi-lo
		x, u := run.Tile(lo, hi, 0, d, &worker.tile), dense.Reuse(&worker.scores, n, k)
		backend.GemmAhead(be, plain, transposed, 1, x, v, 0, u, run.View(hi, hi+n/2, 0, d))
		for i := 0; i < n && run.Weights != nil; i++ {
			vec.Scale(dense.Row(u, i), run.Weights[lo+i])
		}
		backend.GemmAhead(be, transposed, plain, 1, u, x, 1, dense.Of(k, d, worker.Groups[0].Cross), run.View(hi+n/2, hi+n, 0, d))
		return nil
	})
	if err != nil {
		return nil, err
	}
	total := s.merge()
	total.LogLikelihood = total.Groups[0].complete(s.Backend.WithWorkers(s.Workers), c, v, s.Columns)
	return total, nil
}

// complete finishes s, whose Cross holds V·XᵀX for V = Q/√ψ, and returns the
// log-likelihood.
func (s *Sums) complete(be backend.Backend, c *Conditioner, v blas64.General, columns *Columns) float64 {
	d, k, weight := c.D, c.K, columns.Weight
	cross, second := dense.Of(k+1, d, s.Cross), dense.Of(k+1, k+1, s.Second)
	total, distance := dense.Row(cross, k), 0.0
	for j, w := range c.whiten {
		offset := (columns.Mean[j] - c.Mean[j]) * w
		square := weight * (columns.Variance[j]*w*w + offset*offset)
		total[j], distance = weight*offset, distance+square
		if s.Squares != nil {
			s.Squares[j] = square
		}
	}
	for i := range k {
		row := dense.Row(cross, i)
		vec.Axpy(row, -weight*vec.Dot(dense.Row(v, i), columns.Mean), columns.Mean)
		floats.Mul(row, c.whiten)
		vec.Axpy(row, vec.Dot(dense.Row(c.Q, i), total)/weight, total)
	}

	// E[u] is Q·r, so the sums of E[v]·E[u]ᵀ are Cross·Qᵀ.
	be.Gemm(plain, transposed, 1, cross, c.Q, 0, dense.Cols(second, 0, k))
	for i := range k {
		distance -= dense.Row(second, i)[i]
		for j := i + 1; j <= k; j++ {
			dense.Row(second, i)[j] = dense.Row(second, j)[i]
		}
	}
	addDiagonal(second, k+1, weight)
	s.Misfit = distance + weight*float64(k)
	return -(weight*c.logNorm + distance) / 2
}
