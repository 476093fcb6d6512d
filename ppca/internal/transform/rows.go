package transform

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// A Set has a map for each feature, and is immutable. A nil one changes nothing.
type Set struct {
	maps     []Map
	inverses []Inverse
	curved   []int

	// atZero has the log of each map's slope at 0, or is nil unless they all take 0 to 0.
	atZero []float64
}

// NewSet checks and copies the maps of d features: none, one for all, or one for each.
func NewSet(maps []Map, d int) (*Set, error) {
	switch len(maps) {
	case 0:
		return nil, nil
	case 1, d:
	default:
		return nil, fmt.Errorf("there are %d transforms: want 1 or %d", len(maps), d)
	}
	s := &Set{maps: make([]Map, d), inverses: make([]Inverse, d)}
	for j := range d {
		m := maps[min(j, len(maps)-1)].clone()
		if err := m.Check(); err != nil {
			return nil, fmt.Errorf("the transform of feature %d: %w", j, err)
		}
		if s.maps[j], s.inverses[j] = m, m.Inverse(); m.Curved() {
			s.curved = append(s.curved, j)
		}
	}
	if !slices.ContainsFunc(s.maps, func(m Map) bool { return m.Apply(0) != 0 }) {
		for _, m := range s.maps {
			s.atZero = append(s.atZero, math.Log(m.Slope(0)))
		}
	}
	return s, nil
}

func (m Map) clone() Map {
	for _, limit := range []**float64{&m.Min, &m.Max} {
		if *limit != nil {
			*limit = new(**limit)
		}
	}
	return m
}

// Maps returns a copy of the maps.
func (s *Set) Maps() (maps []Map) {
	for j := 0; s != nil && j < len(s.maps); j++ {
		maps = append(maps, s.maps[j].clone())
	}
	return maps
}

// Curved reports whether any value changes on its way into a model.
func (s *Set) Curved() bool { return s != nil && len(s.curved) > 0 }

// Enter transforms a row in place. number is the row's in a [data.CellError]. A cell
// that is too large for any model stays as it is, to be refused as usual.
func (s *Set) Enter(row []float64, number int) (err error) {
	const batch = 64 // cells whose logs are taken together
	var (
		logs   [batch]float64
		places [batch]int
	)
	for features := range slices.Chunk(s.curved, batch) {
		n := 0
		for _, j := range features {
			m, x := &s.maps[j], row[j]
			if shifted := x + m.Shift; m.Curve == Log && shifted >= leastNormal && math.Abs(x) <= data.Largest && m.touching(x) == x {
				logs[n], places[n] = shifted, j
				n++
			} else if row[j], err = m.enter(x, number, j); err != nil {
				return err
			}
		}
		vec.Log(logs[:n])
		for i, j := range places[:n] {
			row[j] = logs[i]
		}
	}
	return nil
}

// enter is [Set.Enter] for one cell.
func (m *Map) enter(x float64, row, column int) (float64, error) {
	if !(math.Abs(x) <= data.Largest) {
		return x, nil
	}
	y := m.Apply(x)
	if !(math.Abs(y) <= data.Largest) {
		return y, &data.CellError{Row: row, Column: column, Value: x, Cause: m.Refusal(x)}
	}
	return y, nil
}

// leastNormal is the least positive float64 that has all its digits.
const leastNormal = 0x1p-1022

// LogJacobian returns what a row's log-density gains in the input's units. It
// multiplies the slopes, and takes a log only before their product leaves its range.
func (s *Set) LogJacobian(row []float64) (sum float64) {
	if !s.Curved() {
		return 0
	}
	product := 1.0
	for _, j := range s.curved {
		if math.IsNaN(row[j]) {
			continue
		}
		slope := s.maps[j].Slope(row[j])
		if next := product * slope; leastNormal <= next && next <= math.MaxFloat64 {
			product = next
		} else {
			sum, product = sum+math.Log(product), slope
		}
	}
	return sum + math.Log(product)
}

// Rows returns the transformed rows of c, and the weighted sum of their LogJacobian.
func (s *Set) Rows(ctx context.Context, c data.Chunk, workers int) (_ data.Chunk, logJacobian float64, _ error) {
	const blockCells, mostSparse = 1 << 14, 1 << 27 // the second is 1 GiB of dense cells
	if !s.Curved() {
		return c, 0, nil
	}
	if s.KeepsSparse(c) {
		return s.sparseRows(ctx, c, workers)
	}
	if c.N*c.D > mostSparse && c.Sparse() != nil {
		return c, 0, fmt.Errorf("ppca: a transform that moves 0 makes a sparse matrix dense, and this one has over %d cells", mostSparse)
	}
	view, lazy := s.view(c)
	var cells blas64.General
	if !lazy {
		cells = dense.New(c.N, c.D)
	}
	sums := make([]float64, max(1, min(workers, c.N*c.D/blockCells)))
	spare := make([][]float64, len(sums))
	err := data.VisitAt(ctx, c, len(sums), 1+blockCells/c.D, func(w int, run data.Chunk, lo, hi, first int) error {
		var block blas64.General
		if lazy {
			block = dense.Reuse(&spare[w], hi-lo, c.D)
		} else {
			block = dense.Rows(cells, first, first+hi-lo)
		}
		run.CopyTo(block, lo, 0)
		sum := sums[w]
		for i := lo; i < hi; i++ {
			row := dense.Row(block, i-lo)
			sum += run.Weight(i) * s.LogJacobian(row)
			if err := s.Enter(row, run.Number(i)); err != nil {
				return err
			}
		}
		sums[w] = sum
		return nil
	})
	if !lazy {
		view = c.Over(cells)
	}
	view.Single = false
	return view, floats.Sum(sums), err
}

// view returns narrow cells that are transformed each time that they are read, if that is as
// quick as a large copy, since integers with one map can be looked up, or if a copy would be huge.
func (s *Set) view(c data.Chunk) (_ data.Chunk, ok bool) {
	const (
		large, huge = 1 << 21, 1 << 27 // cells: 16 MiB and 1 GiB of float64
		least       = math.MinInt16
	)
	cells := float64(c.N) * float64(c.D)
	if cells < large || c.Bytes() >= 8*cells || c.IsSparse() {
		return c, false
	}
	if !c.Integers() || slices.ContainsFunc(s.maps, func(m Map) bool { return !m.sameCurve(s.maps[0]) }) {
		return c.Edited(func(tile blas64.General, _, j0 int) {
			for i := range tile.Rows {
				for at, x := range dense.Row(tile, i) {
					dense.Row(tile, i)[at], _ = s.maps[j0+at].enter(x, 0, 0) // Rows has checked the cells
				}
			}
		}), cells > huge
	}
	table := make([]float64, math.MaxUint16+1-least)
	for at := range table {
		table[at] = s.maps[0].Apply(float64(at + least))
	}
	return c.Edited(func(tile blas64.General, _, _ int) {
		for i := range tile.Rows {
			row := dense.Row(tile, i)
			for j, x := range row {
				if !math.IsNaN(x) {
					row[j] = table[int(x)-least]
				}
			}
		}
	}), true
}

// sameCurve reports whether m and o differ at most in their limits.
func (m Map) sameCurve(o Map) bool {
	m.Min, m.Max = o.Min, o.Max
	return m == o
}

// KeepsSparse reports whether c is sparse, and its absent cells stay 0 while others change.
func (s *Set) KeepsSparse(c data.Chunk) bool {
	if !s.Curved() || s.atZero == nil {
		return false
	}
	sparse := c.Sparse()
	return sparse != nil && sparse.Entries < math.MaxInt32
}

// sparseRows is Rows for the stored cells alone. Each corrects the Jacobian of a table of zeros.
func (s *Set) sparseRows(ctx context.Context, c data.Chunk, workers int) (_ data.Chunk, logJacobian float64, _ error) {
	const apart = 16 // values between the workers' sums, which keeps them off one cache line
	sums := make([]float64, apart*max(1, workers))
	entered, err := c.Sparse().Mapped(ctx, workers, func(w, i, j int, x float64) (float64, error) {
		change := -s.atZero[j]
		if !math.IsNaN(x) {
			change += math.Log(s.maps[j].Slope(x))
		}
		sums[apart*w] += c.Weight(i) * change
		return s.maps[j].enter(x, c.Number(i), j)
	})
	return entered, c.TotalWeight()*floats.Sum(s.atZero) + floats.Sum(sums), err
}

// Back takes rows of transformed values to the input's units, in place.
func (s *Set) Back(rows blas64.General) {
	for i := 0; s != nil && i < rows.Rows; i++ {
		row := dense.Row(rows, i)
		for j, y := range row {
			row[j] = s.inverses[j].At(y)
		}
	}
}

// Inverse returns that of feature j.
func (s *Set) Inverse(j int) *Inverse {
	if s == nil {
		return &identity
	}
	return &s.inverses[j]
}

var identity = new(Map).Inverse()

// Restate puts c in the input's units, in which its cell is given. Z stays as it is.
func (s *Set) Restate(c *fitted.Cause, seen float64) {
	if s != nil {
		c.Seen, c.Expected = seen, s.inverses[c.Feature].At(c.Expected)
	}
}

// Equal reports whether two sets give a model the same values.
func (s *Set) Equal(t *Set) bool {
	if !s.Curved() || !t.Curved() {
		return s.Curved() == t.Curved()
	}
	return slices.EqualFunc(s.maps, t.maps, func(a, b Map) bool {
		return a.Curve == b.Curve && a.Shift == b.Shift && a.From == b.From && a.To == b.To
	})
}
