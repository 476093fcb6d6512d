package ensemble

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A cell is a place in a table, and the value that is held out from it.
type cell struct {
	row, column int
	value       float64
}

// holdOut returns cells of x to hide, a tenth of them in each of some folds, by rows.
// A fold leaves each column two cells. Its cells are in the leading rows alone, if
// those have plenty.
func holdOut(x blas64.General, mostFolds int, random *rand.Rand) (folds [][]cell) {
	const (
		parts      = 10
		perFeature = 100  // cells, for its own error bars
		enough     = 4000 // cells in all, which give a coverage to ±0.3%
	)
	seen, total := make([]int, x.Cols), 0
	for i := range x.Rows {
		for j, v := range dense.Row(x, i) {
			if !math.IsNaN(v) {
				seen[j]++
				total++
			}
		}
	}
	folds = make([][]cell, max(1, min(parts, mostFolds, parts*enough/max(total, 1))))
	hidden, count := make([]int, len(folds)*x.Cols), 0
	for i := 0; i < x.Rows && (count < max(enough, perFeature*x.Cols) || i < lingauss.SweepRows); i++ {
		for j, v := range dense.Row(x, i) {
			if f := random.IntN(parts); f < len(folds) && !math.IsNaN(v) && seen[j]-hidden[f*x.Cols+j] > 2 {
				folds[f] = append(folds[f], cell{i, j, v})
				hidden[f*x.Cols+j]++
				count++
			}
		}
	}
	return slices.DeleteFunc(folds, func(f []cell) bool { return len(f) == 0 })
}

// units take a standardised value z to mean + scale·z.
type units struct{ mean, scale []float64 }

func inputUnits(d int) units { return units{make([]float64, d), slices.Repeat([]float64{1}, d)} }

// A table is transformed and standardised rows, less any cells that are held out.
type table struct {
	x blas64.General
	units
	held     []cell
	constant bool // some column is

	sorted, columns func() *lingauss.Sorted // of x, and of its transpose
	blocks          []block                 // the rows that have held cells
}

// A block is a few rows, with the place among their holes of each that is held out.
type block struct {
	lingauss.Sorted
	first  int // index in held
	places []int
}

// newTable overwrites x. A column that does not vary there gets the fallback for its scale.
func newTable(x blas64.General, maps []transform.Map, held []cell, fallback []float64) *table {
	t := &table{x: x, held: held, units: units{make([]float64, x.Cols), make([]float64, x.Cols)}}
	for _, c := range held {
		dense.Row(t.x, c.row)[c.column] = math.NaN()
	}
	seen := make([]float64, x.Cols)
	for i := range x.Rows {
		row := dense.Row(t.x, i)
		for j, v := range row {
			if math.IsNaN(v) {
				continue
			}
			if maps[j].Curved() {
				row[j] = maps[j].Apply(v)
			}
			seen[j]++
			gap := row[j] - t.mean[j] // Welford's update
			t.mean[j] += gap / seen[j]
			t.scale[j] += gap * (row[j] - t.mean[j])
		}
	}
	for j, squares := range t.scale {
		if t.scale[j] = math.Sqrt(squares / max(seen[j]-1, 1)); squares == 0 {
			t.scale[j], t.constant = fallback[j], true
		}
	}
	vec.Centre(t.x, t.x, t.mean, lingauss.Reciprocals(t.scale), make([]float64, x.Rows))
	t.sorted = sync.OnceValue(func() *lingauss.Sorted { return sorted(t.x, nil) })
	t.columns = sync.OnceValue(func() *lingauss.Sorted { return sorted(dense.Transposed(t.x), nil) })
	t.cutBlocks()
	return t
}

func sorted(x blas64.General, rows []int) *lingauss.Sorted {
	s := new(lingauss.Sorted)
	s.Sort(x, rows)
	return s
}

func (t *table) cutBlocks() {
	size := BlockRows(t.x.Cols)
	for next, position := 0, make([]int, size); next < len(t.held); {
		lo := t.held[next].row
		b := block{Sorted: *sorted(dense.Rows(t.x, lo, min(lo+size, t.x.Rows)), nil), first: next}
		for at, i := range b.Rows {
			position[i] = at
		}
		for ; next < len(t.held) && t.held[next].row < lo+size; next++ {
			at := position[t.held[next].row-lo]
			place, _ := slices.BinarySearch(b.Holes.List(at), int32(t.held[next].column))
			b.places = append(b.places, b.Holes.Start[at]+place)
		}
		t.blocks = append(t.blocks, b)
	}
}

// convert returns c, which is in the units u, in those given.
func (u units) convert(c lingauss.Component, to units) lingauss.Component {
	c, ratios := c.Clone(), make([]float64, len(c.Mean))
	for j := range ratios {
		ratios[j] = u.scale[j] / to.scale[j]
		c.Mean[j] = c.Mean[j]*ratios[j] + (u.mean[j]-to.mean[j])/to.scale[j]
		c.Noise[j] *= ratios[j] * ratios[j]
	}
	vec.MulRows(c.W, c.W, ratios)
	return c
}

// smooth reports whether neighbouring columns are far more alike than distant
// ones, as in a spectrum or a series.
func (t *table) smooth() bool {
	const fewest, closer = 6, 0.7 // columns, and the ratio of mean squared differences
	var squares, pairs [2]float64
	for i := range t.x.Rows {
		row := dense.Row(t.x, i)
		for l, lag := range [2]int{1, len(row) / 2} {
			for j, v := range row[lag:] {
				if gap := v - row[j]; !math.IsNaN(gap) {
					squares[l], pairs[l] = squares[l]+gap*gap, pairs[l]+1
				}
			}
		}
	}
	return t.x.Cols >= fewest && squares[0]/pairs[0] < closer*squares[1]/pairs[1]
}
