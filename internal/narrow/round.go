package narrow

import (
	"math"
	"math/rand/v2"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// A Rounder rounds cells to float32, and measures what that does to their products.
//
// It first multiplies them by a random factor for each column and another for each block.
// That makes the errors of different entries and blocks independent, even where rows,
// columns or values repeat. The diagonal is also summed in float64, so its errors are
// known. They are the largest, since rounding is in proportion to the sum so far.
type Rounder struct {
	shift, scale, inverse []float64
}

// floatRun returns how many products are added up before they join the sum of a block of
// so many rows. That keeps most additions small.
func floatRun(rows int) int { return 32 * (1 + rows/512) }

// Spread returns the usual error of a sum of squares in blocks of so many rows, relative
// to the sum and times the root of its number of terms.
func Spread(rows int) float64 {
	const perAddition = 3.5e-8 // of the sum so far
	run, block := float64(floatRun(rows)), float64(rows)
	return perAddition * math.Sqrt((run*run+block*block/run)/3)
}

// NewRounder returns a Rounder that takes shift from every row. For rows of float32,
// shift must be float32 too.
func NewRounder(shift []float64, seed uint64) *Rounder {
	r, random := &Rounder{shift, make([]float64, len(shift)), make([]float64, len(shift))}, rand.New(rand.NewPCG(seed, 0))
	for j := range shift {
		r.scale[j] = 1 + random.Float64()
		r.inverse[j] = 1 / r.scale[j]
	}
	return r
}

// Inverses returns the factors for each row and column of a sum that undo the Rounder's.
func (r *Rounder) Inverses() []float64 { return r.inverse }

// A roundingState is what rounding keeps for a group of columns. The layout is repeated in
// blas/_gen/gram.go.
type roundingState struct{ shift, scale, sum, squares, diagonal [group]float64 }

// AddRounded adds the products of the rounded rows to sum, and the rows to columns, on so
// many goroutines. The seed chooses the block's factor. It may append to rows.
func AddRounded[T vec.Float](g *Gram, sum, columns blas64.General, rows [][]T, r *Rounder, seed uint64, workers int) {
	run := floatRun(len(rows))
	rows = pad(rows, run, func() []T {
		blank := make([]T, len(r.shift))
		for j, x := range r.shift {
			blank[j] = T(x)
		}
		return blank
	})
	var random rand.PCG
	random.Seed(seed, seed)
	factor := 1 + float64(random.Uint64()>>11)*0x1p-53
	states := reset[roundingState](g, len(r.shift), len(rows))
	for at := range states {
		s, first := &states[at], at*group
		for l := range copy(s.shift[:], r.shift[first:]) {
			s.scale[l], s.diagonal[l] = factor*r.scale[first+l], sum.Data[(first+l)*(sum.Stride+1)]
		}
	}
	kernel, size := roundKernel, int(unsafe.Sizeof(T(0)))
	if size == 4 {
		kernel = roundKernel32
	}
	eachStrip(g, rows, workers, func(s strip[T]) {
		set, state := isa.Current(), address(&states[s.first])
		for i := 0; i < len(rows); i += groupRows {
			kernel(set, s.groups, s.from(i), size*s.j0, state, g.at(s.first*group, i), 4*g.stride)
		}
	})
	g.multiply(sum, workers, packing{cellBytes: 4, runs: len(rows) / run, k: run, alpha: 1 / (factor * factor)})

	sums, squares := dense.Row(columns, Sums), dense.Row(columns, Squares)
	errors, powers := dense.Row(columns, Errors), dense.Row(columns, Unevenness)
	for j, inverse := range r.inverse {
		s, l := &states[uint(j)/group], uint(j)%group
		off := (sum.Data[j*(sum.Stride+1)]-s.diagonal[l])*inverse*inverse - s.squares[l]
		fourth := s.squares[l] * s.squares[l] * s.squares[l] * s.squares[l]
		sums[j], squares[j] = sums[j]+s.sum[l], squares[j]+s.squares[l]
		errors[j], powers[j] = errors[j]+off*off, powers[j]+fourth*fourth
	}
}
