package diagnose

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/anomaly"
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
		tallies[p.Worker].add(p, i, e.data.Number(p.Start+i), e.batch)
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

// add takes in row i of a block, which is the given row of the data.
func (t *residualTally) add(p *lingauss.Inspection, i, row int, batch []int) {
	g := p.Likeliest(i)
	b := &p.Blocks[g]
	t.distance += b.Distance[i]
	if b.Distance[i] > t.furthest {
		if t2 := p.Groups[g].Hotelling(b, i); t2 > t.furthest {
			t.furthest, t.furthestRow = t2, row
		}
	}
	zs, sd := p.Groups[g].Conditionals(b, i)
	for j, z := range zs {
		if math.IsNaN(z) {
			continue
		}
		t.cells[j]++
		t.squares[j] += z * z
		t.variances[j] += z * z * b.C.Noise[j]
		if len(t.largest) < listed || math.Abs(z) > t.largest[listed-1].size() {
			x := b.Row(i)[j]
			t.largest = anomaly.KeepLargest(t.largest, listed, Residual{row, fitted.Cause{Feature: j, Seen: x, Expected: x - z*sd[j], Z: z}}, Residual.size)
		}
		if batch != nil {
			t.batchCells[batch[row]*len(zs)+j]++
			t.batchSums[batch[row]*len(zs)+j] += z
			t.batchSquares[batch[row]] += z * z
		}
	}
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
