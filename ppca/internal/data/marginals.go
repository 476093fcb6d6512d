package data

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// Marginals describe each feature over its observed cells. The zero value describes no rows.
type Marginals struct {
	Rows    int // of positive weight
	Empty   int // rows with no observed cell
	Missing int // holes

	Weight   float64   // of the rows that are not empty
	Seen     []float64 // the weight of the rows that have the feature; nil where no holes were looked for
	Mean     []float64
	Residue  []float64 // what rounding took from Mean, which counts far from the origin; may be nil
	Variance []float64 // with the weight as divisor
	Rounding []float64 // the variance that DropRounding has set aside; may be nil
	Single   bool      // some rows were stored as float32

	absent int // zeros that sparse rows do not store
}

// cellsPerEntry is the cells that a dense product takes in the time of one stored cell.
const cellsPerEntry = 8

// RowCost returns the time that a product takes for a row, in cells of a dense one.
func (m *Marginals) RowCost() int {
	d := len(m.Mean)
	return min(d, cellsPerEntry*(d-m.absent/max(m.Rows, 1)))
}

// Sparse reports whether products are quicker over the stored cells alone.
func (m *Marginals) Sparse() bool { return m.RowCost() < len(m.Mean) }

// Survey returns the marginals of d features from a pass, which may do other work on the
// way. The pass counts its rows in m, and returns the weighted means of the cells less
// m.Mean, above those of their squares. The first pass sets m.Mean to a Guess before it
// reads a cell, and in the rare case that this cost precision, there is another.
// offset is how far the mean is from where the last pass centred the cells.
func Survey(d int, standard bool, pass func(m *Marginals) (blas64.General, error)) (m Marginals, offset []float64, err error) {
	for shift := make([]float64, d); ; shift = m.Mean {
		m = Marginals{Mean: shift}
		moments, err := pass(&m)
		if err != nil {
			return m, nil, err
		}
		offset = dense.Row(moments, 0)
		m.SetMoments(shift, offset, dense.Row(moments, 1))
		if m.wellCentred(offset, standard) || slices.Equal(m.Mean, shift) {
			return m, offset, nil
		}
	}
}

// SetMoments sets the means and variances from the means of the cells less shift, and
// of their squares, whose storage it takes over.
func (m *Marginals) SetMoments(shift, offset, squares []float64) {
	m.Mean, m.Residue, m.Variance = make([]float64, len(shift)), make([]float64, len(shift)), squares
	for j, x := range offset {
		m.setMean(j, shift[j], x)
		squares[j] = max(squares[j]-x*x, 0)
	}
}

func (m *Marginals) setMean(j int, shift, offset float64) {
	if m.Mean[j] = shift + offset; m.Residue != nil {
		m.Residue[j] = (shift - m.Mean[j]) + offset
	}
}

// wellCentred reports whether taking offset out of the moments lost little: about a
// digit overall, in standard units or the input's, and four in any one feature.
func (m *Marginals) wellCentred(offset []float64, standard bool) bool {
	const overall, anyOne = 16, 1e4 // squared offsets, over the variance
	var offsets, variances float64
	for j, v := range m.Variance {
		square := offset[j] * offset[j]
		if square > anyOne*v {
			return false
		}
		if standard && v > 0 {
			square, v = square/v, 1
		}
		offsets, variances = offsets+square, variances+v
	}
	return offsets <= overall*variances
}

// Merge adds the rows that o describes, and returns the difference of the two means.
func (m *Marginals) Merge(o *Marginals) (gap []float64) {
	d := len(o.Mean)
	if m.Mean == nil && d > 0 {
		zeros := func(like []float64) []float64 { return dense.Zeroed([]float64(nil), len(like)) }
		m.Seen, m.Mean, m.Residue, m.Variance = zeros(o.Seen), zeros(o.Mean), zeros(o.Residue), zeros(o.Variance)
	}
	at := func(x []float64, j int, otherwise float64) float64 {
		if j < len(x) {
			return x[j]
		}
		return otherwise
	}
	gap = make([]float64, d)
	for j := range gap {
		own, other := at(m.Seen, j, m.Weight), at(o.Seen, j, o.Weight)
		if other == 0 {
			continue
		}
		total := own + other
		if own, other = own/total, other/total; m.Seen != nil {
			m.Seen[j] = total
		}
		gap[j] = (o.Mean[j] - m.Mean[j]) + (at(o.Residue, j, 0) - at(m.Residue, j, 0))
		m.Variance[j] = own*m.Variance[j] + other*o.Variance[j] + own*other*gap[j]*gap[j]
		if other > own { // the step from the heavier mean is the shorter
			m.setMean(j, o.Mean[j], at(o.Residue, j, 0)-own*gap[j])
		} else {
			m.setMean(j, m.Mean[j], at(m.Residue, j, 0)+other*gap[j])
		}
	}
	m.Rows, m.Empty, m.Missing, m.Weight = m.Rows+o.Rows, m.Empty+o.Empty, m.Missing+o.Missing, m.Weight+o.Weight
	if m.Single = m.Single || o.Single; o.Rounding != nil {
		m.Rounding = slices.Clone(o.Rounding)
	}
	return gap
}

// Valid reports whether m, which came from outside, is what Describe gives for d features.
func (m *Marginals) Valid(d int) bool {
	if m.Rows == 0 {
		return len(m.Seen)+len(m.Mean)+len(m.Residue) == 0
	}
	return min(m.Rows, m.Empty, m.Missing) >= 0 && m.Weight >= 0 && m.Weight <= math.MaxFloat64 && m.Residue == nil &&
		dense.Finite(m.Seen, d) && dense.Finite(m.Mean, d) && dense.Finite(m.Variance, d) &&
		slices.Min(m.Seen) >= 0 && slices.Min(m.Variance) >= 0
}

// Holes reports whether a row that is not empty has a hole.
func (m *Marginals) Holes() bool { return m.Missing > m.Empty*len(m.Seen) }

// Cells returns the total weight of the observed cells.
func (m *Marginals) Cells() float64 { return floats.Sum(m.Seen) }

// RowsPerWeight returns how many rows a weight of 1 stands for, where the caller's
// weights were divided by unit. Weights that sum to less than the rows, as shares
// do, still stand for those rows.
func (m *Marginals) RowsPerWeight(unit float64) float64 {
	return max(unit, float64(m.Rows-m.Empty)/m.Weight)
}

// DropRounding sets aside the variance of each feature that is Constant.
func (m *Marginals) DropRounding() {
	for j, v := range m.Variance {
		if v == 0 || !Constant(m.Mean[j], v, m.Single) {
			continue
		}
		if len(m.Rounding) != len(m.Variance) {
			m.Rounding = make([]float64, len(m.Variance))
		}
		m.Variance[j], m.Rounding[j] = 0, max(m.Rounding[j], v)
	}
}

// Scale returns the standard deviations, with constantScale for a feature without variance.
func (m *Marginals) Scale() []float64 {
	scale := make([]float64, len(m.Variance))
	for j, v := range m.Variance {
		switch {
		case v > 0:
			scale[j] = math.Sqrt(v)
		case len(m.Rounding) == len(scale):
			scale[j] = constantScale(m.Rounding[j])
		default:
			scale[j] = 1
		}
	}
	return scale
}

// Guess sets shift to a point near the mean of c, about which to take sums. It is
// the median of three rows, which is exact for a constant feature and proof against
// an outlier or a trend. Where those have a hole it is an early cell, or else 0.
func Guess(c Chunk, shift []float64) {
	const (
		earlyRows = 16
		bounded   = 1e120 // a cell that is out of range stays so, less the guess
	)
	three := c.Spread(3, 0, c.D)
	x, y, z := dense.Row(three, 0), dense.Row(three, 1), dense.Row(three, 2)
	for j := range shift {
		shift[j] = max(min(x[j], y[j]), min(max(x[j], y[j]), z[j]))
	}
	for i := 0; i < min(c.N, earlyRows) && floats.HasNaN(shift); i++ {
		for j, x := range dense.Row(c.Tile(i, i+1, 0, c.D, &three.Data), 0) {
			if math.IsNaN(shift[j]) {
				shift[j] = x
			}
		}
	}
	for j, x := range shift {
		if !(math.Abs(x) < bounded) {
			shift[j] = 0
		}
	}
}

// Constant reports whether a feature varies by no more than the rounding of its
// cells, as a total of shares does.
func Constant(mean, variance float64, single bool) bool {
	// A short sum is out by a few units in the last place, and text of 15 digits by
	// about five more. A float32 has too few digits to allow as much.
	rounding := 16 * 0x1p-52
	if single {
		rounding = 2 * 0x1p-23
	}
	return !(math.Sqrt(variance) > rounding*math.Abs(mean))
}

// constantScale returns what standardising divides a Constant feature by: 1, or
// as much more as keeps its rounding, of the given variance, out of sight.
func constantScale(variance float64) float64 {
	const unseen = 1e-6 // standard deviations
	return max(1, math.Sqrt(variance)/unseen)
}
