package narrow

import (
	"math/rand/v2"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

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
	const (
		// A column of this length, with its rounding, has a square below 2³¹, and
		// so has its product with another (Cauchy and Schwarz).
		longest = 46300
		// Within these sizes, squares and their sums are normal in float32.
		least, most = 1e-12, 1e15
	)
	eachStrip(g, rows, workers, func(s strip[float32]) {
		set, dither, state := isa.Current(), ditherTable(), address(&states[s.first])
		for run := range runs {
			for i := 0; i < q.Run; i += groupRows {
				measureKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state)
			}
			stepKernel(set, s.groups, state, g.at(s.first*group, (run+1)*words-1), 4*g.stride, &[]float32{least, 1.0 / longest}[0])
			for i := 0; i < q.Run; i += groupRows {
				var random rand.PCG
				random.Seed(seed, uint64(run*q.Run+i))
				level := (int(random.Uint64()%ditherLevels) + s.first) % ditherLevels
				quantiseKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state, g.at(s.first*group, run*words+i/2), 4*g.stride, &dither[level*group])
			}
		}
	})
	for i, factor := range [ColumnSums]float64{Sums: 1, Squares: 1, Errors: float64(q.Run) / 6, Unevenness: float64(q.Run) / 36} {
		row := dense.Row(columns, i)
		for j := range row {
			row[j] += factor * states[uint(j)/group].totals[i][uint(j)%group]
		}
	}
	if !(floats.Sum(dense.Row(columns, Squares)) < most*most) {
		return false
	}
	g.multiply(sum, workers, packing{cellBytes: 2, runs: runs, k: q.Run / 2, alpha: 1})
	return true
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
