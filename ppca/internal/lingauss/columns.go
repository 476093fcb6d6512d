package lingauss

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// Columns describes each feature over its observed cells.
type Columns struct {
	Rows    int // of positive weight
	Empty   int // rows with no observed cell
	Missing int // holes

	Weight   float64   // of the rows that are not empty
	Seen     []float64 // the weight of the rows that have the feature; 0 if none do
	Mean     []float64
	Variance []float64 // exactly 0 for a constant feature
	Rounding []float64 // the variance that a constant feature's rounding has; may be nil
	Single   bool      // some rows were stored as float32
}

// Cells returns the total weight of the observed cells.
func (c *Columns) Cells() float64 { return floats.Sum(c.Seen) }

// RowsPerWeight returns how many rows a weight of 1 stands for, where the caller's
// weights were divided by unit. Weights that sum to less than the rows, as shares
// do, still stand for those rows.
func (c *Columns) RowsPerWeight(unit float64) float64 {
	return max(unit, float64(c.Rows-c.Empty)/c.Weight)
}

// Scale returns the standard deviations, with data.ConstantScale for a constant feature.
func (c *Columns) Scale() []float64 {
	scale := Roots(c.Variance)
	for j, s := range scale {
		if s == 0 {
			scale[j] = 1
			if len(c.Rounding) == len(scale) {
				scale[j] = data.ConstantScale(c.Rounding[j])
			}
		}
	}
	return scale
}

// dropRounding sets aside the variance of each feature that is constant.
func (c *Columns) dropRounding() {
	for j, v := range c.Variance {
		if v == 0 || !data.Constant(c.Mean[j], v, c.Single) {
			continue
		}
		if len(c.Rounding) != len(c.Variance) {
			c.Rounding = make([]float64, len(c.Variance))
		}
		c.Variance[j], c.Rounding[j] = 0, max(c.Rounding[j], v)
	}
}

// Describe sums the deviations of src from some early values. If those were far
// from the means, it reads src again for the deviations from the means. It
// fails with a *data.CellError on a value that is out of range.
func Describe(ctx context.Context, src data.Source, workers int) (*Columns, error) {
	n, d := src.Dims()
	if n >= 0 {
		workers = min(Share(workers, n*d*ScalarCost/2), max(1, n/16))
	}
	tallies := make([]tally, workers)
	c := &Columns{Mean: make([]float64, d), Variance: make([]float64, d)}
	ones := slices.Repeat([]float64{1}, d)
	guessed := false
	src = data.Map(src, func(chunk data.Chunk) data.Chunk {
		if !guessed && chunk.N > 0 && chunk.Weights == nil { // a row of small weight may lie anywhere
			data.Guess(chunk, c.Mean)
		}
		guessed, c.Single = true, c.Single || chunk.Single
		return chunk
	})
	for pass := range 2 {
		for w := range tallies {
			tallies[w].sums, tallies[w].squares = zeroed(tallies[w].sums, d), zeroed(tallies[w].squares, d)
		}
		err := data.Visit(ctx, src, workers, BlockRows(d, 0), func(w int, run data.Chunk, lo, hi int) error {
			tallies[w].load(run, lo, hi, c.Mean, ones)
			return tallies[w].add(run.Slice(lo, hi), pass == 0)
		})
		if err != nil {
			return nil, err
		}
		if pass == 0 {
			c.count(tallies)
		}
		if settled := c.update(tallies); settled {
			break
		}
	}
	c.dropRounding()
	return c, nil
}

// A tally is one worker's part of Describe. A feature's count and weight are
// the common part plus its own.
type tally struct {
	reader
	Columns
	sums, squares []float64
	commonCount   int
	commonWeight  float64
	counts        []int
	list          []int32
}

func (t *tally) add(block data.Chunk, count bool) error {
	t.sweep(func(tile blas64.General, j0 int, _ blas64.General) {
		vec.AddColumns(t.sums[j0:j0+tile.Cols], t.squares[j0:j0+tile.Cols], tile, block.Weights)
	})
	if !count {
		return nil
	}
	if t.counts == nil {
		t.counts, t.Seen = make([]int, block.D), make([]float64, block.D)
	}
	t.Rows, t.Columns.Missing = t.Rows+t.N, t.Columns.Missing+t.missing
	if t.missing == 0 && block.Weights == nil && floats.Sum(t.norms) <= data.Largest*data.Largest {
		t.Weight, t.commonWeight, t.commonCount = t.Weight+float64(t.N), t.commonWeight+float64(t.N), t.commonCount+t.N
		return nil
	}
	for i, norm := range t.norms {
		if norm > data.Largest*data.Largest {
			if _, err := block.Check(i, i+1); err != nil {
				return err
			}
		}
		if t.Observed(i) == 0 {
			t.Empty++
			continue
		}
		w, sign := block.Weight(i), -1.0
		t.Weight += w
		if t.list = t.list[:0]; t.holes[i] > 0 {
			t.list, sign = t.minority(t.list, i)
		}
		if sign < 0 {
			t.commonCount, t.commonWeight = t.commonCount+1, t.commonWeight+w
		}
		for _, j := range t.list {
			t.counts[j] += int(sign)
			t.Seen[j] += sign * w
		}
	}
	return nil
}

func (c *Columns) count(tallies []tally) {
	c.Seen = make([]float64, len(c.Mean))
	counts := make([]int, len(c.Mean))
	for w := range tallies {
		t := &tallies[w]
		c.Rows, c.Empty, c.Missing, c.Weight = c.Rows+t.Rows, c.Empty+t.Empty, c.Missing+t.Columns.Missing, c.Weight+t.Weight
		for j, count := range t.counts {
			if count += t.commonCount; count > 0 {
				counts[j] += count
				c.Seen[j] += t.commonWeight + t.Seen[j]
			}
		}
	}
	for j, count := range counts {
		if count > 0 {
			c.Seen[j] = max(c.Seen[j], 0x1p-52*c.Weight)
		}
	}
}

// update moves the means, and reports whether they moved so little that the
// variances have lost under two digits.
func (c *Columns) update(tallies []tally) (settled bool) {
	settled = true
	total := &tallies[0]
	for w := 1; w < len(tallies); w++ {
		floats.Add(total.sums, tallies[w].sums)
		floats.Add(total.squares, tallies[w].squares)
	}
	for j, seen := range c.Seen {
		if seen == 0 {
			continue
		}
		shift := total.sums[j] / seen
		c.Mean[j] += shift
		c.Variance[j] = max(total.squares[j]/seen-shift*shift, 0)
		settled = settled && shift*shift <= 64*c.Variance[j]
	}
	return settled
}
