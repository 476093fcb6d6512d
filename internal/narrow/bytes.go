package narrow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// ByteRows returns the most rows that AddBytes takes.
func ByteRows() int { return tuned().wordBytes * tuned().depth }

// The rows of the matrix in which AddBytes sums up each column, after its Sums.
const (
	excess   = Sums + 1 + iota // that the products have, for each of their two columns
	ByteSums                   // the number of rows
)

// AddBytes adds rows of columns.Cols cells exactly, on so many goroutines. With u the
// cells xor flip, it adds them to the Sums of columns, and to sum the products from which
// CentreBytes makes a scatter matrix. It may append to rows.
func (g *Gram) AddBytes(sum, columns blas64.General, rows [][]byte, flip byte, workers int) {
	set, perWord, flips := isa.Current(), tuned().wordBytes, inEveryCell(flip)
	rows = pad(rows, 2*groupRows, func() []byte { return slices.Repeat([]byte{flip}, columns.Cols) })
	states := reset[integerState](g, columns.Cols, len(rows)/perWord)
	eachStrip(g, rows, workers, func(s strip[byte]) {
		for i := 0; i < len(rows); i += groupRows {
			interleaveKernel(set, s.groups, s.from(i), s.j0, address(&states[s.first]), g.at(s.first*group, i/perWord), 4*g.stride, flips)
		}
	})
	g.multiplyBytes(sum, columns, states, len(rows), workers)
}

// AddByteColumns is AddBytes for the transpose of the rows, which are all as long.
func (g *Gram) AddByteColumns(sum, columns blas64.General, rows [][]byte, flip byte, workers int) {
	states, cells := g.turn(rows, 0, len(rows[0]), flip, workers)
	g.multiplyBytes(sum, columns, states, cells, workers)
}

// squareCells returns the cells of a row that turn takes at a time.
func squareCells() int { return panelWidth() * tuned().wordBytes }

// turn packs cells [lo, hi) of each row as a column. It returns how many cells that is
// with the zeros that follow.
func (g *Gram) turn(rows [][]byte, lo, hi int, flip byte, workers int) (_ []integerState, cells int) {
	set, width, perWord, flips, unit := isa.Current(), panelWidth(), tuned().wordBytes, inEveryCell(flip), squareCells()
	whole, cells := (hi-lo)/unit*unit, (hi-lo+unit-1)/unit*unit
	states := reset[integerState](g, len(rows), cells/perWord)
	for _, row := range rows {
		_ = row[hi-1]
	}
	rows = pad(rows, group, func() []byte { return rows[0] })
	var tails [][]byte
	if whole < cells {
		tails = copyTails(g, rows, lo+whole, hi, unit, flip)
	}
	parallel.Each(workers, len(states), func(at int) {
		for j := at * group; j < (at+1)*group; j += width {
			state := address(&states[at].shift[j%group])
			if turnKernel(set, whole, address(&rows[j]), lo, state, g.at(j, 0), flips); tails != nil {
				turnKernel(set, unit, address(&tails[j]), 0, state, g.at(j, whole/perWord), flips)
			}
		}
	})
	return states, cells
}

// inEveryCell returns two words that have b in every cell.
func inEveryCell(b byte) int { return int(uint(b) * (^uint(0) / (1<<(32/tuned().wordBytes) - 1))) }

func (g *Gram) multiplyBytes(sum, columns blas64.General, states []integerState, rows, workers int) {
	totals, excesses := dense.Row(columns, Sums), dense.Row(columns, excess)
	for j := range totals {
		totals[j] += float64(states[j/group].total[j%group])
		excesses[j] += float64(states[j/group].excess[j%group])
	}
	g.multiply(sum, workers, packing{cellBytes: 1, runs: 1, k: rows / tuned().wordBytes, alpha: 1})
}

// CentreBytes turns row i of the sum that AddBytes made of n rows into that of
// Σ(u − shift)(u − shift)ᵀ. For a shift of whole numbers, nothing is rounded.
func CentreBytes(sum, columns blas64.General, i int, shift []float64, n int) {
	totals, excesses := dense.Row(columns, Sums), dense.Row(columns, excess)
	row := dense.Row(sum, i)[i:len(totals)]
	floats.AddConst(tuned().byteBias*totals[i]-excesses[i], row)
	vec.Axpy(row, -1, excesses[i:])
	vec.Axpy(row, -shift[i], totals[i:])
	vec.Axpy(row, float64(n)*shift[i]-totals[i], shift[i:])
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
	whole := len(src) &^ (group - 1)
	if whole > 0 {
		levelsKernel(isa.AVX2, whole, &dst[:whole][0], &src[0], l.Origin, l.Step, 1/l.Step, &off)
	}
	for j := whole; j < len(src); j++ {
		dst[j] = byte(int(math.Round((src[j] - l.Origin) / l.Step)))
		off += math.Abs(math.FMA(float64(dst[j]), l.Step, l.Origin) - src[j])
	}
	return off / l.Step
}
