package lingauss

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// With one component and no holes, every sum of the E-step follows from the
// column summaries and one product with XᵀX. That needs no work for each row, and
// no centred copy as long as centring the product afterwards cancels little.

// fusedWidth is the most features at which a block of rows stays in the cache
// for a second product.
const fusedWidth = 16 << 10

// complete reports whether the pass is over all the rows that Columns describes,
// and every one of them has the same posterior covariance, from known coefficients.
func (s *Pass) complete(p *Density) bool {
	n, _ := s.Data.Dims()
	return s.Columns.Missing == 0 && n == s.Columns.Rows && p.Groups[0].Covariances == nil
}

// readsInPlace reports whether expectInPlace applies and is accurate.
func (s *Pass) readsInPlace(p *Density) bool {
	// Bounds on a feature's mean square over its noise: on average, and for any one.
	const typical, largest = 1e3, 1e5
	if len(p.Groups) > 1 || !s.complete(p) || s.Columns.Sparse() {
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

// expectInPlace is Expect for complete data and one component.
func (s *Pass) expectInPlace(ctx context.Context, be backend.Backend, c *Conditioner) (*Expectation, error) {
	v := dense.Reuse(&s.loadings, c.K, c.D)
	workers := shareFeatures(s.Workers, c.D, c.K)
	total := &s.workers[0].Expectation
	group, weight := &total.Groups[0], s.Columns.Weight
	cross := dense.Of(c.K+1, c.D, group.Cross)
	// Three sums over the features: V times the data's mean, Q times the total of the rows, and their squares.
	sums := sumStrips(workers, c.D, c.K, 1, 2*c.K+1, func(sum blas64.General, j0, j1 int) {
		q, v, totals := dense.Cols(c.Q, j0, j1), dense.Cols(v, j0, j1), dense.Row(cross, c.K)[j0:j1]
		vec.MulRows(v, q, c.whiten[j0:j1])
		sum.Data[2*c.K] += group.setTotals(c, s.Columns, j0, j1)
		for i := range c.K {
			sum.Data[i] += vec.Dot(dense.Row(v, i), s.Columns.Mean[j0:j1])
			sum.Data[c.K+i] += vec.Dot(dense.Row(q, i), totals)
		}
	}).Data
	var err error
	if c.D <= fusedWidth {
		err = s.multiplyFused(ctx, be, v)
		s.merge()
	} else {
		err = s.Data.Each(ctx, func(x data.Chunk) error { return s.multiplyTwice(ctx, be, dense.Rows(cross, 0, c.K), v, x) })
	}
	if err != nil {
		return nil, err
	}
	serial := be.WithWorkers(1)
	products := sumStrips(workers, c.D, c.K, c.K+1, c.K, func(sum blas64.General, j0, j1 int) {
		for i := range c.K { // centre and whiten V·XᵀX
			row := dense.Row(cross, i)[j0:j1]
			vec.Axpy(row, -weight*sums[i], s.Columns.Mean[j0:j1])
			vec.Mul(row, row, c.whiten[j0:j1])
			vec.Axpy(row, sums[c.K+i]/weight, dense.Row(cross, c.K)[j0:j1])
		}
		serial.Gemm(plain, transposed, 1, dense.Cols(cross, j0, j1), dense.Cols(c.Q, j0, j1), 1, sum)
	})
	distance := sums[2*c.K] - group.setSecond(products, weight)
	group.Misfit, total.LogLikelihood = distance+weight*float64(c.K), -(weight*c.logNorm+distance)/2
	return total, nil
}

// multiplyFused adds V·XᵀX to the workers' Cross, reading the data once.
func (s *Pass) multiplyFused(ctx context.Context, be backend.Backend, v blas64.General) error {
	d, k := v.Cols, v.Rows
	// A block is whole tiles of the kernels. It has enough of them to outweigh a sweep over the
	// k×d sums and, where rows are short, the cost of a call.
	const tileRows, axesPerTile, leastFeatures = 24, 32, 100
	size := tileRows * max(1+k/axesPerTile, leastFeatures/d)
	return data.Visit(ctx, s.Data, len(s.workers), size, func(w int, run data.Chunk, lo, hi int) error {
		worker, n := &s.workers[w], hi-lo
		x, u := run.Tile(lo, hi, 0, d, &worker.tile), dense.Reuse(&worker.scores, n, k)
		backend.GemmAhead(be, plain, transposed, 1, x, v, 0, u, run.View(hi, hi+n/2, 0, d))
		weighRows(u, run.Slice(lo, hi).Weights)
		backend.GemmAhead(be, transposed, plain, 1, u, x, 1, dense.Of(k, d, worker.Groups[0].Cross), run.View(hi+n/2, hi+n, 0, d))
		return nil
	})
}

// multiplyTwice adds V·XᵀX to cross, for long rows. It reads x by rows for XVᵀ,
// and then by columns, so that each worker owns a strip of cross.
func (s *Pass) multiplyTwice(ctx context.Context, be backend.Backend, cross, v blas64.General, x data.Chunk) error {
	const height, width = 24, 384 // of a tile, which with the next one is well within the L2 cache
	u := dense.Reuse(&s.scores, x.N, v.Rows)
	clear(u.Data)
	// down calls f on the tiles of a strip of columns, and fetches the top of the next strip of the run.
	down := func(w int, rows, strip, run data.Range, f func(tile, u, ahead blas64.General)) error {
		part := x.Slice(rows.Lo, rows.Hi)
		return data.Walk(ctx, part.N, 1, height, false, func(_ int, _, block data.Range) error {
			ahead := part.View(block.Hi, block.Hi+height, strip.Lo, strip.Hi)
			if block.Hi == part.N {
				ahead = part.View(0, height, strip.Hi, min(strip.Hi+width, run.Hi))
			}
			f(part.Tile(block.Lo, block.Hi, strip.Lo, strip.Hi, &s.workers[w].tile), dense.Rows(u, rows.Lo+block.Lo, rows.Lo+block.Hi), ahead)
			return nil
		})
	}
	err := data.Walk(ctx, x.N, len(s.workers), x.N, false, func(w int, rows, _ data.Range) error {
		return data.Walk(ctx, x.D, 1, width, false, func(_ int, all, strip data.Range) error {
			return down(w, rows, strip, all, func(tile, u, ahead blas64.General) {
				backend.GemmAhead(be, plain, transposed, 1, tile, dense.Cols(v, strip.Lo, strip.Hi), 1, u, ahead)
			})
		})
	})
	if err != nil {
		return err
	}
	weighRows(u, x.Weights)
	return data.Walk(ctx, x.D, len(s.workers), width, false, func(w int, run, strip data.Range) error {
		return down(w, data.Range{Hi: x.N}, strip, run, func(tile, u, ahead blas64.General) {
			backend.GemmAhead(be, transposed, plain, 1, u, tile, 1, dense.Cols(cross, strip.Lo, strip.Hi), ahead)
		})
	})
}

func weighRows(a blas64.General, weights []float64) {
	for i, w := range weights {
		vec.Scale(dense.Row(a, i), w)
	}
}

// setTotals sets the last row of s.Cross, and s.Squares, for features [j0, j1) of complete
// rows. It returns the sum of their squares.
func (s *Sums) setTotals(c *Conditioner, columns *data.Marginals, j0, j1 int) (sum float64) {
	weight, totals := columns.Weight, s.Cross[c.K*c.D:]
	for j := j0; j < j1; j++ {
		w := c.whiten[j]
		offset := (columns.Mean[j] - c.Mean[j]) * w
		square := weight * (columns.Variance[j]*w*w + offset*offset)
		totals[j], sum = weight*offset, sum+square
		if s.Squares != nil {
			s.Squares[j] = square
		}
	}
	return sum
}

// setSecond sets s.Second for complete rows of the given total weight, and returns the
// sum of |E[u]|². E[u] is Q·r, so the sums of E[v]·E[u]ᵀ are the products Cross·Qᵀ.
func (s *Sums) setSecond(products blas64.General, weight float64) (explained float64) {
	k := products.Cols
	second := dense.Of(k+1, k+1, s.Second)
	dense.Copy(dense.Cols(second, 0, k), products)
	for i := range k {
		explained += dense.Row(second, i)[i]
		for j := i + 1; j <= k; j++ {
			dense.Row(second, i)[j] = dense.Row(second, j)[i]
		}
	}
	addDiagonal(second, k+1, weight)
	return explained
}
