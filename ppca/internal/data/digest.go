package data

import (
	"math"
	"math/bits"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
)

// A Digest tells one set of weighted rows from another, whatever their order and
// however they are cut up. It detects accidents, not forgery.
type Digest struct {
	Rows     int
	Sum      uint64
	Heaviest float64 // the greatest weight
}

// Merge adds the rows of o.
func (g *Digest) Merge(o Digest) {
	*g = Digest{g.Rows + o.Rows, g.Sum + o.Sum, max(g.Heaviest, o.Heaviest)}
}

// Add adds the rows of c.
func (g *Digest) Add(c Chunk, workers int) {
	const worthWaking = 1 << 17 // cells
	parts := make([]Digest, min(workers, 1+c.N*c.D/worthWaking))
	parallel.Do(len(parts), func(w int) {
		run := c.Slice(parallel.Span(c.N, len(parts), w))
		part := Digest{Rows: run.N}
		run.eachHash(func(i int, hash uint64) {
			part.Sum += fold(hash, math.Float64bits(run.Weight(i))^golden)
			part.Heaviest = max(part.Heaviest, run.Weight(i))
		})
		parts[w] = part
	})
	for _, part := range parts {
		g.Merge(part)
	}
}

// eachHash calls f on the hash of each row.
func (c Chunk) eachHash(f func(i int, hash uint64)) {
	var buf []float64
	Blocks(c.N, 1, max(8, 1<<13/c.D), func(_, lo, hi int) {
		tile := c.Tile(lo, hi, 0, c.D, &buf)
		for i := range tile.Rows {
			f(lo+i, hash(dense.Row(tile, i)))
		}
	})
}

// golden is 2⁶⁴ over the golden ratio, whose multiples are spread evenly.
const golden = 0x9e3779b97f4a7c15

// fold mixes two words by their 128-bit product.
func fold(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

// hash is the same in every process, unlike hash/maphash. Its terms do not
// depend on each other, so it runs near the speed of memory.
func hash(row []float64) uint64 {
	sum, key := uint64(0), uint64(golden)
	for ; len(row) >= 2; row = row[2:] {
		sum += fold(math.Float64bits(row[0])^key, math.Float64bits(row[1])^bits.RotateLeft64(key, 29))
		key += golden
	}
	if len(row) == 1 {
		sum += fold(math.Float64bits(row[0])^key, golden)
	}
	return fold(sum^key, golden)
}
