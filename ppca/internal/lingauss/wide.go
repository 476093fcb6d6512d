package lingauss

import (
	"context"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// On wide data with many holes, a worker's own d×k² sums would outweigh its rows. So the
// workers condition by rows, keep the posteriors, and then each adds all of those to its
// own features of one set of sums.

// posteriors hold the weighted expectations of some rows.
type posteriors struct {
	format  vec.Format     // of moments
	means   blas64.General // E[v]
	moments blas64.General // E[vvᵀ], packed; zero for a row that is not factored
	weights []float64
	cells   [2][]float64
}

// slice returns rows [lo, hi).
func (p *posteriors) slice(lo, hi int) *posteriors {
	return &posteriors{format: p.format, means: dense.Rows(p.means, lo, hi), moments: dense.Rows(p.moments, lo, hi), weights: p.weights[lo:hi]}
}

// canSumByFeatures reports whether expectByFeatures applies. The rows must be so long that they
// are centred twice in any case, and the holes so many that they are summed through a mask.
func (s *Pass) canSumByFeatures(d, groups int) bool {
	missing := s.missing()
	return groups == 1 && d > tileWidth(d) && min(missing, 1-missing) > longLists && !s.listsCells() && !s.Columns.Sparse()
}

// expectByFeatures is expectByRows for one component. Only the first worker's Sums have any features.
func (s *Pass) expectByFeatures(ctx context.Context, be backend.Backend, p *Density) error {
	c, all, sums := p.Groups[0], &s.posteriors, &s.workers[0].Groups[0]
	all.format = s.plan.factoredFormat(c)
	return s.Data.Each(ctx, func(x data.Chunk) error {
		for lo := 0; lo < x.N; lo += longestSum {
			x := x.Slice(lo, min(lo+longestSum, x.N))
			all.means, all.weights = dense.Reuse(&all.cells[0], x.N, c.K+1), grown(all.weights, x.N)
			all.moments = vec.AlignedRows(&all.cells[1], x.N, all.format.Words(vec.Packed(c.K+1)))
			err := data.VisitAt(ctx, x, len(s.workers), s.blockRows(c.D, c.K), func(w int, run data.Chunk, lo, hi, first int) error {
				plan := s.plan
				plan.posteriors = all.slice(first, first+hi-lo)
				s.workers[w].batch.Load(be, p, run, lo, hi)
				return s.workers[w].add(run.Slice(lo, hi), plan, p.Residuals)
			})
			if err == nil {
				err = s.addByFeatures(ctx, be, sums, c, x)
			}
			if err != nil {
				return err
			}
			sums.countSingle(x.N)
		}
		return nil
	})
}

// keepPosteriors copies the block's to b.posteriors.
func (b *Block) keepPosteriors(weighted blas64.General, weights []float64) {
	p := b.posteriors
	dense.Copy(p.means, weighted)
	if copy(p.weights, weights); weights == nil {
		fill(p.weights, 1)
	}
	for i, weight := range p.weights {
		moment, r := dense.Row(p.moments, i), b.route(i)
		if r.kind != factored {
			clear(moment)
		} else if copy(moment, dense.Row(b.factored.second, r.slot)); weight != 1 {
			p.format.Scale(moment, weight)
		}
	}
}

// addByFeatures adds the rows of x to sums, given s.posteriors.
func (s *Pass) addByFeatures(ctx context.Context, be backend.Backend, sums *Sums, c *Conditioner, x data.Chunk) error {
	const width = 256 // features, whose tile and sums stay in the L2 cache at a usual k
	all := &s.posteriors
	table, format := sums.table(all.format), sums.crossFormat(s.plan.format)
	sums.corrected = nil
	return data.Walk(ctx, c.D, len(s.workers), width, false, func(w int, run, strip data.Range) error {
		b, j0, j1 := &s.workers[w].strips, strip.Lo, strip.Hi
		b.be = be
		observed, m := &b.factored.observed, &b.factored.byFeature
		for lo := 0; lo < x.N; lo += maskedRows {
			hi := min(lo+maskedRows, x.N)
			rows, ahead := all.slice(lo, hi), x.View(hi, hi+maskedRows, j0, j1)
			if hi == x.N {
				ahead = x.View(0, maskedRows, j1, min(j1+width, run.Hi))
			}
			tile := vec.AlignedRows(&b.centred, hi-lo, (j1-j0+int(format))>>format)
			observed.Reshape(hi-lo, j1-j0)
			b.spare = grown(b.spare, hi-lo)
			format.CentreMasked(tile, x.Tile(lo, hi, j0, j1, &b.raw), c.Mean[j0:j1], c.whiten[j0:j1], b.spare, observed.Words, observed.Stride())
			b.addTile(sums, j0, j1, format, b.inFormat(format, rows.means), rows.weights, tile, ahead)

			for at, holes := range observed.Words {
				observed.Words[at] = ^holes
			}
			m.Transpose(observed)
			end := j1
			if j1 == c.D {
				end += appendTotals(m)
			}
			all.format.AddMasked(dense.Rows(table, j0, end), m, rows.moments)
		}
		return nil
	})
}
