package data

import (
	"math"
	"math/bits"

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
	parts := make([]Digest, min(workers, 1+c.Cells()/worthWaking))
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

// eachHash calls f on the hash of each row. That of a sparse row is the hash of
// zeros, corrected for each pair of columns that has a stored cell.
func (c Chunk) eachHash(f func(i int, hash uint64)) {
	var cells []float64
	var zeros uint64
	for i, row := range c.Rows() {
		if row.step == 0 {
			f(i, hash(row.Values))
			continue
		}
		if cells == nil {
			cells = make([]float64, c.D)
			zeros, _ = hashTerms(cells[:c.D], golden)
		}
		for e, x := range row.Values {
			cells[row.Column(e)] = x
		}
		sum := zeros
		for e := range row.Values {
			j := row.Column(e) &^ 1
			pair, key := cells[j:min(j+2, c.D)], golden*uint64(1+j/2)
			with, _ := hashTerms(pair, key)
			clear(pair)
			without, _ := hashTerms(pair, key)
			sum += with - without
		}
		f(i, fold(sum^golden*uint64(1+c.D/2), golden))
	}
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
	sum, key := hashTerms(row, golden)
	return fold(sum^key, golden)
}

// hashTerms sums a term for each pair of cells, with keys from the given one on.
func hashTerms(row []float64, key uint64) (sum, next uint64) {
	for ; len(row) >= 2; row = row[2:] {
		sum += fold(math.Float64bits(row[0])^key, math.Float64bits(row[1])^bits.RotateLeft64(key, 29))
		key += golden
	}
	if len(row) == 1 {
		sum += fold(math.Float64bits(row[0])^key, golden)
	}
	return sum, key
}
