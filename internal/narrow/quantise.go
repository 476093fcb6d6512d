package narrow

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// A Quantiser rounds float32 cells to 16 bits.
//
// Each column has its own step in each run of rows, the finest at which no sum
// over the run can overflow, so an outlier coarsens only its neighbours. A uniform
// dither is added before rounding. That makes the errors unbiased and uncorrelated
// (Wannamaker and others 2000) even where values repeat, with a variance of a sixth
// of the step's square on average.
type Quantiser struct {
	Shift []float32 // taken from every row
	Run   int       // rows: a multiple of 8, up to LongestRun
}

// LongestRun is where a longer run no longer saves time.
const LongestRun = 128

// Rows returns how many rows AddQuantised is quickest with.
func (q *Quantiser) Rows() int { return tuned().depth / (q.Run/2 + 1) * q.Run }

// The rows of the matrix in which AddQuantised and AddRounded sum up each column.
const (
	Sums       = iota // of the cells less the shift
	Squares           // of the same
	Errors            // quantised: the variances of their rounding; rounded: the squared errors of the diagonal
	Unevenness        // quantised: the squares of those variances; rounded: the blocks' Squares to the eighth power
	ColumnSums        // the number of rows
)

// AddQuantised adds the products of the rounded rows to sum, and the rows to columns,
// on so many goroutines. The seed chooses the dither. It fails if a cell is NaN or
// too far from the shift for float32 arithmetic. It may append to rows.
func (g *Gram) AddQuantised(sum, columns blas64.General, rows [][]float32, q *Quantiser, seed uint64, workers int) (ok bool) {
	rows = pad(rows, q.Run, func() []float32 { return q.Shift })
	runs, words := len(rows)/q.Run, q.Run/2+1
	states := reset[integerState](g, len(q.Shift), runs*words)
	for i := range states {
		copy(states[i].shift[:], q.Shift[i*group:])
	}
	var failed atomic.Bool
	eachStrip(g, rows, workers, func(s strip[float32]) {
		set, dither, state := isa.Current(), ditherTable(), address(&states[s.first])
		for run := range runs {
			for i := 0; i < q.Run; i += groupRows {
				measureKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state)
			}
			for j := s.first * group; j < (s.first+s.groups)*group; j += group {
				var steps [group]int32
				if !states[j/group].setSteps(&steps, dense.Cols(columns, j, min(j+group, g.d)), q.Run) {
					failed.Store(true)
				}
				for at, width := 0, panelWidth(); at < group; at += width {
					copy(unsafe.Slice(g.at(j+at, (run+1)*words-1), width), steps[at:])
				}
			}
			for i := 0; i < q.Run; i += groupRows {
				var random rand.PCG
				random.Seed(seed, uint64(run*q.Run+i))
				level := (int(random.Uint64()%ditherLevels) + s.first) % ditherLevels
				quantiseKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state, g.at(s.first*group, run*words+i/2), 4*g.stride, &dither[level*group])
			}
		}
	})
	if failed.Load() {
		return false
	}
	g.multiply(sum, workers, packing{cellBytes: 2, runs: runs, k: q.Run / 2, alpha: 1})
	return true
}

// setSteps turns the measures of a run into its scales, writes their reciprocals
// to steps, and moves the measures to columns.
func (s *integerState) setSteps(steps *[group]int32, columns blas64.General, run int) (ok bool) {
	const (
		// A column of this length, with its rounding, has a square below 2³¹, and
		// so has its product with another (Cauchy and Schwarz).
		longest = 46300
		// Within these sizes, squares and their sums are normal in float32.
		least, most = 1e-12, 1e15
	)
	sums, squares := dense.Row(columns, Sums), dense.Row(columns, Squares)
	errors, errorSquares := dense.Row(columns, Errors), dense.Row(columns, Unevenness)
	ok = true
	for j := range sums {
		peak, square := float64(s.peak[j]), float64(s.squares[j])
		ok = ok && square < most*most
		sums[j], squares[j] = sums[j]+float64(s.sum[j]), squares[j]+square
		if s.scale[j] = 0; peak == 0 {
			continue
		}
		if peak < least {
			peak = least
		}
		if square < 2*peak*peak { // which keeps the peak below 2¹⁵
			square = 2 * peak * peak
		}
		step := float32(math.Sqrt(square) * (1.0 / longest))
		s.scale[j], steps[j] = 1/step, int32(math.Float32bits(step))
		variance := square * (1.0 / 6 / longest / longest)
		errors[j] += float64(run) * variance
		errorSquares[j] += float64(run) * variance * variance
	}
	s.sum, s.squares, s.peak = [group]float32{}, [group]float32{}, [group]float32{}
	return ok
}

const ditherLevels = 256

// ditherTable returns vectors in which each lane runs through evenly spaced levels
// between −½ and ½, in an order of its own, for as long as quantiseKernel reads.
var ditherTable = sync.OnceValue(func() []float32 {
	const vectors = ditherLevels + stripGroups + groupRows*groupRows
	table, random := aligned[float32](new([]float64), vectors*group), rand.New(rand.NewPCG(1, 2))
	for lane := range group {
		order := random.Perm(ditherLevels)
		for v := range vectors {
			table[v*group+lane] = (float32(order[v%ditherLevels])+0.5)/ditherLevels - 0.5
		}
	}
	return table
})
