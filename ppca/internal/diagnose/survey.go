package diagnose

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// listed is the length of a diagnosis's lists of residuals and correlations.
const listed = 10

// A residualTally sums up the residuals of some rows.
type residualTally struct {
	cells, squares, variances []float64 // by feature; the last in the input's units
	largest                   []Residual

	distance    float64 // summed over the rows
	furthest    float64 // the largest T²
	furthestRow int

	batchCells, batchSums []float64 // by batch and feature
	batchSquares          []float64

	widen, sums, fourths, tile []float64 // for addComplete
}

func (e *diagnosis) newTally() residualTally {
	d, batches := e.m.D, len(e.Batches)
	return residualTally{
		cells: make([]float64, d), squares: make([]float64, d), variances: make([]float64, d),
		batchCells: make([]float64, batches*d), batchSums: make([]float64, batches*d), batchSquares: make([]float64, batches),
	}
}

// survey describes the residuals of all the rows under the model as it is.
func (e *diagnosis) survey(ctx context.Context) error {
	m := *e.m
	m.Workers = max(1, min(m.Workers, mostBatchCells/(1+len(e.Batches)*m.D)))
	tallies := make([]residualTally, m.Workers)
	err := m.Inspect(ctx, e.data, func(p *lingauss.Inspection, i int) {
		if tallies[p.Worker].cells == nil {
			tallies[p.Worker] = e.newTally()
		}
		tallies[p.Worker].add(p, i, e.data, e.batch)
	})
	if err != nil {
		return err
	}
	e.total = tallies[0]
	for _, t := range tallies[1:] {
		if t.cells != nil {
			e.total.merge(t)
		}
	}

	t := e.total
	e.Largest = t.largest
	for j, cells := range t.cells {
		e.Features = append(e.Features, FeatureFit{Cells: int(cells), Variance: finite(t.variances[j] / max(cells, 1)), Ratio: finite(t.squares[j] / max(cells, 1))})
	}
	cells, sums := dense.Of(len(e.Batches), m.D, t.batchCells), dense.Of(len(e.Batches), m.D, t.batchSums)
	for b := range e.Batches {
		fit, best := &e.Batches[b], 0.0
		fit.Ratio = finite(t.batchSquares[b] / floats.Sum(dense.Row(cells, b)))
		for j, sum := range dense.Row(sums, b) {
			if n := dense.Row(cells, b)[j]; sum*sum > best*n {
				best, fit.Feature, fit.Shift = sum*sum/n, j, sum/n
			}
		}
	}
	return nil
}

func (r Residual) size() float64 { return math.Abs(r.Z) }

// finite stops a sum that has overflowed at the largest number.
func finite(x float64) float64 { return min(x, math.MaxFloat64) }

// add takes in row i of a block, which is part of rows.
func (t *residualTally) add(p *lingauss.Inspection, i int, rows data.Chunk, batch []int) {
	g := p.Likeliest(i)
	b := &p.Blocks[g]
	t.distance += b.Distance[i]
	if b.Distance[i] > t.furthest {
		if t2 := p.Groups[g].Hotelling(b, i); t2 > t.furthest {
			t.furthest, t.furthestRow = t2, rows.Number(p.Start+i)
		}
	}
	if len(p.Blocks) == 1 && b.Missing() == 0 && batch == nil {
		if i == 0 {
			t.addComplete(b, rows.Slice(p.Start, p.Start+b.N))
		}
		return
	}
	row := rows.Number(p.Start + i)
	zs, sd := p.Groups[g].Conditionals(b, i)
	for j, z := range zs {
		if math.IsNaN(z) {
			continue
		}
		t.cells[j]++
		t.squares[j] += z * z
		t.variances[j] += z * z * b.C.Noise[j]
		if t.lists(z) {
			t.list(row, j, b.Row(i)[j], z, sd[j])
		}
		if batch != nil {
			t.batchCells[batch[row]*len(zs)+j]++
			t.batchSums[batch[row]*len(zs)+j] += z
			t.batchSquares[batch[row]] += z * z
		}
	}
}

// addComplete takes in the cells of a block of complete rows, by tiles.
func (t *residualTally) addComplete(b *lingauss.Block, rows data.Chunk) {
	if t.widen == nil {
		t.widen = b.C.Studentising()
	}
	b.SweepResiduals(func(tile blas64.General, j0 int) {
		squares, widen := dense.Reuse(&t.tile, b.N, tile.Cols), t.widen[j0:j0+tile.Cols]
		vec.MulRows(tile, tile, widen)
		for i := range b.N {
			vec.Mul(dense.Row(squares, i), dense.Row(tile, i), dense.Row(tile, i))
		}
		t.sums, t.fourths = dense.Zeroed(t.sums, tile.Cols), dense.Zeroed(t.fourths, tile.Cols)
		vec.AddColumns(t.sums, t.fourths, squares, nil)
		for at, sum := range t.sums {
			j := j0 + at
			t.cells[j], t.squares[j], t.variances[j] = t.cells[j]+float64(b.N), t.squares[j]+sum, t.variances[j]+sum*b.C.Noise[j]
			// No cell is larger than the fourth root of the column's fourth powers.
			for i, bound := 0, math.Sqrt(math.Sqrt(t.fourths[at])); i < b.N && t.lists(bound); i++ {
				if z := dense.Row(tile, i)[at]; t.lists(z) {
					t.list(rows.Number(i), j, b.Row(i)[j], z, b.C.SD[j]*widen[at])
				}
			}
		}
	})
}

// lists reports whether a residual is among the largest so far.
func (t *residualTally) lists(z float64) bool {
	return len(t.largest) < listed || math.Abs(z) > t.largest[listed-1].size()
}

func (t *residualTally) list(row, feature int, x, z, sd float64) {
	t.largest = anomaly.KeepLargest(t.largest, listed, Residual{row, fitted.Cause{Feature: feature, Seen: x, Expected: x - z*sd, Z: z}}, Residual.size)
}

func (t *residualTally) merge(o residualTally) {
	floats.Add(t.cells, o.cells)
	floats.Add(t.squares, o.squares)
	floats.Add(t.variances, o.variances)
	floats.Add(t.batchCells, o.batchCells)
	floats.Add(t.batchSums, o.batchSums)
	floats.Add(t.batchSquares, o.batchSquares)
	for _, r := range o.largest {
		t.largest = anomaly.KeepLargest(t.largest, listed, r, Residual.size)
	}
	if t.distance += o.distance; o.furthest > t.furthest {
		t.furthest, t.furthestRow = o.furthest, o.furthestRow
	}
}
