package ensemble

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file allows for covariate shift. A held-out cell lies in a row that has its feature, so it
// says nothing of the holes in rows that are unlike all those.

// extrapolation returns, for each feature of t, how many times wider the error bars of its holes
// must be than those of held-out cells. The rows of t are in random order, and m fills them.
//
// A hole's factor is the squared distance from its row to the nearest that has the feature, over
// what that would be if the holes fell at random. A feature's is the root mean square of its holes'.
func (w *Workspace) extrapolation(be backend.Backend, t *table, m member) ([]float64, error) {
	const (
		references, queries = 512, 256 // rows, of which the second have holes
		near                = 0.25     // a squared distance per cell, in variances, over which a model still holds
		most                = 30       // a hole's factor, so that a few wild rows do not decide
		pooled              = 2        // holes' worth of the average feature, in the estimate for each
	)
	x := dense.Rows(t.x, 0, min(t.x.Rows, references))
	filled := dense.Clone(x)
	for lo := 0; lo < x.Rows; lo += BlockRows(x.Cols) {
		if err := w.fill(be.WithWorkers(1), []member{m}, dense.Rows(filled, lo, min(lo+BlockRows(x.Cols), x.Rows)), blas64.General{}, nil); err != nil {
			return nil, err
		}
	}
	var rows []int
	seen := make([]int, x.Cols)
	for i := range x.Rows {
		holes := 0
		for j, v := range dense.Row(x, i) {
			if math.IsNaN(v) {
				holes++
			} else {
				seen[j]++
			}
		}
		if 0 < holes && holes < x.Cols && len(rows) < queries {
			rows = append(rows, i)
		}
	}
	factors := slices.Repeat([]float64{1}, x.Cols)
	if len(rows) == 0 || x.Rows < 2 {
		return factors, nil
	}

	neighbours, nearest := neighboursOf(be, x, filled, rows), make([]float64, len(rows))
	for q := range rows {
		nearest[q] = neighbours[q][0].distance()
	}
	slices.Sort(nearest)
	usual := nearest[len(nearest)/2]
	squares, counts := make([]float64, x.Cols), make([]float64, x.Cols)
	var total, holes float64
	for q, i := range rows {
		for j, v := range dense.Row(x, i) {
			if !math.IsNaN(v) || seen[j] == 0 {
				continue
			}
			found := slices.IndexFunc(neighbours[q], func(r neighbour) bool { return !math.IsNaN(dense.Row(x, r.row())[j]) })
			expected := neighbours[q][(x.Rows-1)/seen[j]-1].distance()
			factor := min(most, max(1, (neighbours[q][found].distance()+near)/(max(expected, usual)+near)))
			squares[j], counts[j], total, holes = squares[j]+factor*factor, counts[j]+1, total+factor*factor, holes+1
		}
	}
	for j, count := range counts {
		if count > 0 {
			factors[j] = math.Sqrt((squares[j] + pooled*total/holes) / (count + pooled))
		}
	}
	return factors, nil
}

// A neighbour is a row and its distance in one word, which sorts by the distance.
type neighbour uint64

func (r neighbour) row() int          { return int(uint32(r)) }
func (r neighbour) distance() float64 { return float64(math.Float32frombits(uint32(r >> 32))) }

// neighboursOf returns, for each of the listed rows of x, the other filled rows from the nearest
// on. A distance is the mean squared difference over the cells that the listed row has.
func neighboursOf(be backend.Backend, x, filled blas64.General, rows []int) [][]neighbour {
	cells, present := dense.New(len(rows), x.Cols), dense.New(len(rows), x.Cols)
	for q, i := range rows {
		for j, v := range dense.Row(x, i) {
			if !math.IsNaN(v) {
				dense.Row(cells, q)[j], dense.Row(present, q)[j] = v, 1
			}
		}
	}
	sums, squares := dense.New(len(rows), x.Rows), dense.New(x.Rows, x.Cols)
	vec.Mul(squares.Data, filled.Data, filled.Data)
	be.Gemm(blas.NoTrans, blas.Trans, 1, present, squares, 0, sums)
	be.Gemm(blas.NoTrans, blas.Trans, -2, cells, filled, 1, sums)

	all := make([][]neighbour, len(rows))
	for q, i := range rows {
		own, count := vec.Dot(dense.Row(cells, q), dense.Row(cells, q)), vec.Dot(dense.Row(present, q), dense.Row(present, q))
		all[q] = make([]neighbour, 0, x.Rows-1)
		for r, sum := range dense.Row(sums, q) {
			if r != i {
				all[q] = append(all[q], neighbour(math.Float32bits(float32(max(0, own+sum)/count)))<<32|neighbour(r))
			}
		}
		slices.Sort(all[q])
	}
	return all
}
