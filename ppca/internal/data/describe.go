package data

import (
	"context"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Describe returns the marginals of src, which may have holes, in which a Constant
// feature has no variance. It fails with a *CellError on a value that is out of range.
func Describe(ctx context.Context, src Source, workers int) (*Marginals, error) {
	const leastRows = 16 // that outweigh a worker's own sums
	n, d := src.Dims()
	if n >= 0 {
		workers = min(parallel.Useful(workers, float64(n)*float64(d)*parallel.MemoryCost/2), max(1, n/leastRows))
	} else {
		src = Batched(src, 0, 0) // which gathers only sparse chunks
	}
	tallies, guessed := make([]tally, workers), false
	m, _, err := Survey(d, true, func(m *Marginals) (blas64.General, error) {
		parallel.Each(parallel.Useful(workers, float64(workers*d*parallel.MemoryCost)), workers, func(w int) { tallies[w].reset(d) })
		err := src.Each(ctx, func(c Chunk) error {
			if m.Single = m.Single || c.Single; !guessed && c.N > 0 {
				guessed = true
				Guess(c, m.Mean)
			}
			if s := c.Sparse(); s != nil && tallies[0].addSparse(ctx, s, m.Mean, workers) {
				return ctx.Err()
			}
			return VisitAt(ctx, c, workers, tileRows(min(d, tileWidth)), func(w int, run Chunk, lo, hi, _ int) error { return tallies[w].add(run.Slice(lo, hi), m.Mean) })
		})
		return m.total(tallies), err
	})
	if err != nil {
		return nil, err
	}
	m.Residue = nil // a model's mean is one number
	m.DropRounding()
	return &m, nil
}

// Describe centres a tile at a time, which stays in the L2 cache. It is a whole number of mask words wide.
const tileCells, tileWidth = 24 << 10, 1024

// tileRows returns the height of such a tile, in whole groups of rows.
func tileRows(width int) int {
	const group, most = 8, 256 // rows: those that the kernels take together, and beyond which they gain nothing
	return max(group, min(most, tileCells/width)/group*group)
}

// A tally is one worker's part of Describe. A feature's count and weight are
// the common part plus its own.
type tally struct {
	Marginals
	sums         blas64.General // above the squares
	commonCount  int
	commonWeight float64
	counts       []int

	mask                      vec.Mask
	list                      []int32
	ones, raw, centred, norms []float64
}

func (t *tally) reset(d int) {
	t.Marginals, t.commonCount, t.commonWeight = Marginals{Seen: dense.Zeroed(t.Seen, d)}, 0, 0
	t.sums, t.counts = dense.Of(2, d, dense.Zeroed(t.sums.Data, 2*d)), dense.Zeroed(t.counts, d)
	if t.ones == nil {
		t.ones = slices.Repeat([]float64{1}, min(d, tileWidth))
	}
}

func (t *tally) addComplete(c Chunk) {
	weight := c.TotalWeight()
	t.Rows, t.Weight, t.commonWeight, t.commonCount = t.Rows+c.N, t.Weight+weight, t.commonWeight+weight, t.commonCount+c.N
}

// addSparse is add for the stored cells alone. It declines rows with a cell out of range, or with holes and few zeros.
func (t *tally) addSparse(ctx context.Context, s *Sparse, shift []float64, workers int) (ok bool) {
	c := s.chunk
	sums, _ := s.SumColumns(ctx, shift, 1, workers)
	holes := floats.HasNaN(sums.Data)
	if holes && s.Quicker() && !c.transposed {
		sums, _ = Filled(c, shift).(Chunk).Sparse().SumColumns(ctx, shift, 1, workers)
	}
	if !(floats.Sum(dense.Row(sums, 1)) < Largest*Largest*min(1, c.leastWeight())) {
		return false
	}
	floats.Add(t.sums.Data, sums.Data)
	t.addComplete(c)
	if t.absent += c.N*c.D - s.Entries; !holes {
		return true
	}
	last, inRow := -1, 0
	for i, j := range c.Holes() {
		if inRow++; i != last {
			last, inRow = i, 1
		}
		if t.Missing, t.counts[j], t.Seen[j] = t.Missing+1, t.counts[j]-1, t.Seen[j]-c.Weight(i); inRow == c.D {
			t.Empty, t.Weight = t.Empty+1, t.Weight-c.Weight(i)
		}
	}
	return true
}

// add takes in a block of rows, less shift.
func (t *tally) add(block Chunk, shift []float64) error {
	n, d := block.Dims()
	t.mask.Reshape(n, d)
	t.norms = dense.Zeroed(t.norms, n)
	for j0 := 0; j0 < d; j0 += tileWidth {
		j1 := min(j0+tileWidth, d)
		tile := vec.AlignedRows(&t.centred, n, j1-j0)
		vec.Float64.CentreMasked(tile, block.Tile(0, n, j0, j1, &t.raw), shift[j0:j1], t.ones, t.norms, t.mask.Words[j0/64:], t.mask.Stride())
		vec.AddColumns(dense.Row(t.sums, 0)[j0:j1], dense.Row(t.sums, 1)[j0:j1], tile, block.Weights)
	}
	if !(floats.Sum(t.norms) <= Largest*Largest) {
		if _, err := block.Check(0, n); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(t.mask.Words, func(word uint64) bool { return word != 0 }) {
		t.addComplete(block)
		return nil
	}
	for i := range n {
		holes := 0
		for _, word := range t.mask.Row(i) {
			holes += bits.OnesCount64(word)
		}
		if t.Rows, t.Missing = t.Rows+1, t.Missing+holes; holes == d {
			t.Empty++
			continue
		}
		// List the holes or the observed features, whichever are fewer.
		w, sign := block.Weight(i), 1
		if t.Weight += w; 2*holes <= d {
			t.commonCount, t.commonWeight, sign = t.commonCount+1, t.commonWeight+w, -1
		}
		t.list = vec.AppendBits(t.list[:0], t.mask.Row(i), d, sign < 0)
		for _, j := range t.list {
			t.counts[j] += sign
			t.Seen[j] += float64(sign) * w
		}
	}
	return nil
}

// total adds up the counts of the tallies in m, and returns their moments.
func (m *Marginals) total(tallies []tally) blas64.General {
	m.Seen = make([]float64, len(m.Mean))
	sums, seen := tallies[0].sums, make([]bool, len(m.Mean))
	for w := range tallies {
		t := &tallies[w]
		m.Rows, m.Empty, m.Missing, m.Weight = m.Rows+t.Rows, m.Empty+t.Empty, m.Missing+t.Missing, m.Weight+t.Weight
		m.absent += t.absent
	}
	const vectors = 4 // in a tally
	Blocks(len(seen), parallel.Useful(len(tallies), float64(vectors*len(tallies)*len(seen)*parallel.MemoryCost)), tileWidth, func(_, j0, j1 int) {
		for w := range tallies {
			t := &tallies[w]
			for j := j0; j < j1; j++ {
				if t.counts[j]+t.commonCount > 0 {
					seen[j], m.Seen[j] = true, m.Seen[j]+(t.commonWeight+t.Seen[j])
				}
			}
			for i := 0; i < sums.Rows && w > 0; i++ {
				floats.Add(dense.Row(sums, i)[j0:j1], dense.Row(t.sums, i)[j0:j1])
			}
		}
		for j := j0; j < j1; j++ {
			if seen[j] {
				m.Seen[j] = max(m.Seen[j], 0x1p-52*m.Weight)
				dense.Row(sums, 0)[j] /= m.Seen[j]
				dense.Row(sums, 1)[j] /= m.Seen[j]
			}
		}
	})
	return sums
}
