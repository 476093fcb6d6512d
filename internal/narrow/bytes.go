package narrow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// ByteRows returns the most rows that AddBytes takes.
func ByteRows() int { return tuned().wordBytes * tuned().depth }

// AddBytes adds rows of len(totals) cells exactly, on so many goroutines. With u the
// cells xor flip, it adds uⱼ to totals[j], and to sum the products from which
// CentreBytes makes a scatter matrix. It may append to rows.
func (g *Gram) AddBytes(sum blas64.General, totals []float64, rows [][]byte, flip byte, workers int) {
	set, perWord := isa.Current(), tuned().wordBytes
	flips := int(uint(flip) * (^uint(0) / (1<<(32/perWord) - 1))) // in every cell of a word
	rows = pad(rows, group, func() []byte { return slices.Repeat([]byte{flip}, len(totals)) })
	reset(g, sum, rows, len(totals), len(rows)/perWord)
	eachStrip(g, rows, workers, func(s strip[byte]) {
		for i := 0; i < len(rows); i += group {
			interleaveKernel(set, s.panels, groupAt(s.rows, i), s.j0, g.state(s.first), &g.words[s.first*g.stride+i/perWord*panel], 4*g.stride, flips)
		}
	})
	for j := range totals {
		totals[j] += float64(g.states[j/panel].total[j%panel])
	}
	g.multiply(sum, workers, 1, len(rows)/perWord, true)
}

// CentreBytes turns the sums that AddBytes made of n rows into Σ(u − shift)(u − shift)ᵀ.
// For a shift of whole numbers, nothing is rounded.
func CentreBytes(sum blas64.General, totals, shift []float64, n int) {
	for i, total := range totals {
		row := dense.Row(sum, i)[i:len(totals)]
		floats.AddConst(tuned().byteBias*total, row)
		vec.Axpy(row, -shift[i], totals[i:])
		vec.Axpy(row, float64(n)*shift[i]-total, shift[i:])
	}
}

// Levels are the 256 values Origin + Step·u for a byte u. Pixels, genotypes and
// ratings keep to such levels whatever type they are stored in.
type Levels struct{ Origin, Step float64 }

// OffLevel is how far from its level, in steps, rounding may leave the average cell.
const OffLevel = 4 * 256 * 0x1p-52

// GuessLevels returns levels that hold a sample of cells, if it finds any.
func GuessLevels(sample []float64) (l Levels, ok bool) {
	var values []float64
	for _, x := range sample {
		if at, found := slices.BinarySearch(values, x); !found {
			if values = slices.Insert(values, at, x); len(values) > 256 {
				return l, false
			}
		}
	}
	if len(values) < 2 {
		return l, false
	}
	least, most, gap := values[0], values[len(values)-1], math.Inf(1)
	for i, x := range values[1:] {
		gap = min(gap, x-values[i])
	}
	steps := math.Round((most - least) / gap)
	l.Step = (most - least) / steps
	// The levels that the sample leaves unused are those of an unsigned or a signed
	// byte if that fits, and otherwise half on each side.
	below, first := math.Floor((255-steps)/2), math.Round(least/l.Step)
	for _, lowest := range []float64{math.MinInt8, 0} {
		if first >= lowest && first+steps <= lowest+255 && math.Abs(least/l.Step-first) < 1e-9 {
			below = first - lowest
		}
	}
	l.Origin = least - below*l.Step
	const extreme = 1e100 // a step whose square, times any count, is far within range
	return l, 1/extreme < l.Step && l.Step < extreme && l.Round(make([]byte, len(values)), values) <= OffLevel*float64(len(values))
}

// Round sets dst to the level of each cell of src. It returns their total distance from
// those levels, in steps, which is 1 or more, or NaN, if any is out of range. It needs
// isa.IntegerDots.
func (l Levels) Round(dst []byte, src []float64) (off float64) {
	whole := len(src) &^ (panel - 1)
	if whole > 0 {
		levelsKernel(isa.AVX2, whole, &dst[:whole][0], &src[0], l.Origin, l.Step, 1/l.Step, &off)
	}
	for j := whole; j < len(src); j++ {
		dst[j] = byte(int(math.Round((src[j] - l.Origin) / l.Step)))
		off += math.Abs(math.FMA(float64(dst[j]), l.Step, l.Origin) - src[j])
	}
	return off / l.Step
}
