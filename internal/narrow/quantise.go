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
// over the run can overflow, so an outlier coarsens only its neighbours. Each row gets
// a uniform dither before rounding, which is taken out of the products again. That makes
// the errors independent of the cells (Schuchman 1964) even where values repeat, with a
// variance of a twelfth of the step's square. Steps have a random sign, and are
// lengthened a little at random, so that the columns' errors are uncorrelated too.
type Quantiser struct {
	Shift []float32 // taken from every row
	Run   int       // rows: a multiple of 8, up to LongestRun
}

// LongestRun is where a longer run no longer saves time.
const LongestRun = 128

// Rows returns how many rows AddQuantised is quickest with.
func (q *Quantiser) Rows() int { return tuned().depth / (q.Run/2 + 2) * q.Run }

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
	runs, words := len(rows)/q.Run, q.Run/2+2
	states := reset[integerState](g, len(q.Shift), runs*words)
	for i := range states {
		copy(states[i].shift[:], q.Shift[i*group:])
	}
	const least, most = 1e-12, 1e15 // within these sizes, squares and their sums are normal in float32
	eachStrip(g, rows, workers, func(s strip[float32]) {
		set, tables, state, j := isa.Current(), randomTables(), address(&states[s.first]), s.first*group
		for run := range runs {
			for i := 0; i < q.Run; i += groupRows {
				measureKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state)
			}
			var random rand.PCG
			random.Seed(seed, uint64(run))
			dither, ratios := tables.dither[random.Uint64()%tableLength:], tables.ratios[(random.Uint64()+uint64(j))%tableLength:]
			start := g.at(j, run*words)
			stepKernel(set, s.groups, state, g.at(j, (run+1)*words-1), 4*g.stride, &[]float32{least}[0], &ratios[0], start)
			for i := 0; i < q.Run; i += groupRows {
				quantiseKernel(set, s.groups, s.from(run*q.Run+i), 4*s.j0, state, g.at(j, run*words+1+i/2), 4*g.stride, &dither[i], start)
			}
		}
	})
	for i, factor := range [ColumnSums]float64{Sums: 1, Squares: 1, Errors: float64(q.Run) / 12, Unevenness: float64(q.Run) / 144} {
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

// tableLength is the period of the random tables: more than the columns of most matrices.
const tableLength = 1 << 13

// tables hold dither between −½ and ½, and the ratios of steps to the lengths of their
// columns. Each goes on past its period for as long as a kernel reads.
type tables struct {
	dither, ratios [tableLength + stripGroups*group]float32
}

var randomTables = sync.OnceValue(func() *tables {
	const (
		// A column of this length, with its rounding, has a square below 2³¹, and
		// so has its product with another (Cauchy and Schwarz).
		longest = 46300
		jitter  = 0.02 // which moves an ordinary cell by dozens of steps
	)
	t, random := new(tables), rand.New(rand.NewPCG(1, 2))
	for i := range tableLength {
		t.dither[i] = random.Float32() - 0.5
		t.ratios[i] = float32(2*random.IntN(2)-1) * (1 + jitter*random.Float32()) / longest
	}
	copy(t.dither[tableLength:], t.dither[:])
	copy(t.ratios[tableLength:], t.ratios[:])
	return t
})
