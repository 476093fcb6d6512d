package spectrum

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file runs Lanczos on a copy of the data in 12 or 16 bits. A narrow block needs
// the fewest products, but on the data itself it would wait for memory.

// packedBits returns the size of a cell in the precision's copy, or 0 if it makes none.
func (in precision) packedBits() int { return [precisions]int{packed16: 16, packed12: 12}[in] }

// A packedCopy is the lines of a table, rounded.
type packedCopy struct {
	*table
	blocks    []narrow.Packed
	offCentre bool    // the lines are those of the first sweep
	unit      float64 // that keeps sums in the range of a float32
	rounding  float64 // the variance that it adds
	bits      int
	operand   narrow.Operand
}

// byPackedKrylov is byKrylov on a packedCopy, corrected by one product with the data.
func (t *table) byPackedKrylov(ctx context.Context, k int, s Settings, p plan) (*estimate, error) {
	const leastVariance = 1e-200 // far above that of the lines that Pack takes for zeros
	c, err := t.pack(ctx, p.precision.packedBits())
	if err != nil {
		return nil, err
	}
	if t.trace < leastVariance {
		return nil, errCoarse
	}
	shares := 1 / float64(t.size)
	for i := range c.blocks {
		share := c.blocks[i].Rounding / t.mass() / c.rounding
		shares += share * share
	}
	if p.rounding, p.unevenness = c.rounding/t.trace, math.Sqrt(shares); !s.Rough {
		p.exact = func(dst, v blas64.General) (float64, error) { return t.trace, t.multiply(ctx, dst, v) }
	}
	e, err := t.lanczos(ctx, k, s, p, func(dst, v blas64.General) (float64, error) {
		c.multiply(dst, v)
		return t.trace, ctx.Err()
	})
	if errors.Is(err, errCoarse) && e != nil {
		t.nearly = e.vectors
	}
	return e, err
}

// pack makes the copy in one sweep, which may be the first.
func (t *table) pack(ctx context.Context, bits int) (*packedCopy, error) {
	const (
		blockWords = 24 << 10 // so that a block and the next stay in L2
		leastLines = 24       // in a block, which repay adding to the sums
	)
	if t.standard {
		if err := t.describe(ctx); err != nil {
			return nil, err
		}
	}
	t.rounds = true
	c := &packedCopy{table: t, bits: bits, offCentre: t.Rows == 0}
	height := min(max(blockWords*32/bits/t.size/narrow.GroupLines*narrow.GroupLines, leastLines), narrow.MostLines)
	plan := t.schedule(0, 1, readSpan)
	plan.span = (plan.span + height - 1) / height * height
	packers := make([]narrow.Packer, plan.teams*plan.members)
	byFirstLine := make([][]narrow.Packed, t.lines()) // which a sweep that starts over replaces
	err := t.sweep(ctx, plan, func(w *worker, b block) {
		own := make([]narrow.Packed, (b.lines+height-1)/height)
		data.Blocks(len(own), len(w.members), 1, func(member, i, _ int) {
			h, lo, hi := &w.members[member], i*height, min((i+1)*height, b.lines)
			var lines blas64.General
			if b.upright {
				lines = padded(&h.lines, hi-lo, t.size)
				vec.Transpose(lines, dense.Cols(b.General, lo, hi))
			} else {
				lines = dense.Rows(b.General, lo, hi)
			}
			own[i] = packers[w.team*plan.members+member].Pack(lines, bits)
		})
		byFirstLine[b.i0+b.j0] = own
	})
	if err != nil {
		return nil, err
	}
	for _, w := range t.workers { // whose later passes need sums, and seldom a block
		if cap(w.block) > cap(w.sumsStore) {
			w.block, w.sumsStore = w.sumsStore, w.block
		}
	}
	c.blocks = slices.Concat(byFirstLine...)
	for i := range c.blocks {
		c.unit, c.rounding = max(c.unit, c.blocks[i].Peak()), c.rounding+c.blocks[i].Rounding/t.mass()
	}
	return c, nil
}

// multiply is the table's multiply.
func (c *packedCopy) multiply(dst, v blas64.General) {
	rows := (v.Rows + narrow.Vectors - 1) / narrow.Vectors * narrow.Vectors
	if c.wide {
		dense.Copy(dst, v)
		v = dst
		reject(v, c.meanDirection())
	}
	c.operand.Reset(rows, c.size)
	for first := 0; first < rows; first += narrow.Vectors {
		c.operand.Set(v, first, c.bits)
	}
	threads := min(parallel.Useful(c.threads, c.cells()*float64(rows)), len(c.blocks))
	c.ready(schedule{teams: threads, members: 1})
	c.backwards = !c.backwards
	sums := make([]vec.Table[float32], threads)
	parallel.Do(threads, func(w int) {
		sums[w] = vec.ReuseTable[float32](&c.workers[w].sumsStore, rows, c.size)
		clear(sums[w].Data)
		lo, hi := parallel.Span(len(c.blocks), threads, w)
		at, step := lo, 1
		if c.backwards { // start with what is still in the cache
			at, step = hi-1, -1
		}
		for ; lo <= at && at < hi; at += step {
			c.blocks[at].Multiply(sums[w], &c.operand, c.unit, &c.blocks[min(max(at+step, lo), hi-1)])
		}
	})
	c.eachRange(v.Rows, threads*c.size/8, func(lo, hi int) {
		for i := lo; i < hi; i++ {
			for _, other := range sums[1:] {
				vec.AddLines(sums[0].Row(i), other.Row(i))
			}
			vec.Widen(dense.Row(dst, i), sums[0].Row(i)[:c.size])
			vec.Scale(dense.Row(dst, i), c.unit*c.unit/c.mass())
		}
	})
	c.recentreProducts(dst, v, c.offCentre)
}
