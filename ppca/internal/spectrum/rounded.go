package spectrum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file forms the covariance of a tall table in float32, and measures the rounding as
// it goes. Where that is well inside the promise, no second pass is needed to check it.

// measuresRounding reports whether the table's Gram matrix in float32 is roundedGram.
func (t *table) measuresRounding() bool { return narrow.Serves(t.be) && !t.wide }

// roundsInPlace reports whether roundedGram reads the rows as they are stored.
func (t *table) roundsInPlace() bool {
	return t.chunk.Weights == nil && (data.Stores[float64](t.chunk) || data.Stores[float32](t.chunk))
}

// roundedRows returns how many rows to sum in float32, and whether k pairs are then likely
// to keep the promise unchecked. Fewer rows err less, and more are quicker.
func (t *table) roundedRows(k int, s Settings) (rows int, unchecked bool) {
	const (
		fewest = 128
		cached = 256 // the size of a matrix that stays in L2, and needs no more rows
		spare  = 2   // times the error, which more rows must leave room for
	)
	most := 4 * fewest
	if t.size <= cached {
		most = 2 * fewest
	}
	if s.Rough {
		return most, true
	}
	// The least share of the trace that the pairs must leave, for each unit of spread.
	least := deviations * math.Sqrt(residualVariance(1, float64(k)/float64(t.d))/t.cells())
	least /= t.forRounding(t.costs().onMatrix(t.size, k, false, inFloat64).route == Gram).noise
	if least*narrow.Spread(fewest) > 1 || least*narrow.Spread(fewest) > t.sampleResidual(k, s) {
		return most, false
	}
	for rows = most; rows > fewest && spare*least*narrow.Spread(rows) > t.sampleResidual(k, s); {
		rows /= 2
	}
	return rows, true
}

// A rounding describes the errors of a roundedGram.
type rounding struct {
	// The error of entry (i, j) has a variance of at most spread[i]·spread[j].
	spread []float64

	// bias is what chance does not explain of the error of the trace. Small products
	// that are lost beside a large one cause it.
	bias float64
}

// roundedGram is gram in float32, but for the diagonal, which is exact.
func (t *table) roundedGram(ctx context.Context, k int, s Settings) (g blas64.General, r rounding, err error) {
	rows, _ := t.roundedRows(k, s)
	seed := s.Seed << 32
	var rounder *narrow.Rounder
	columns, err := t.surveyInPanels(ctx, func(shift []float64) (blas64.General, error) {
		if t.chunk.Weights == nil {
			rounder = narrow.NewRounder(shift, seed)
			return t.sumPanels(ctx, rows, narrow.ColumnSums, func(w *worker, b block) error { return t.addRounded(w, b, rounder, seed, nil) })
		}
		rounder = narrow.NewRounder(make([]float64, t.d), seed)
		columns, err := t.sumPanels(ctx, rows, narrow.ColumnSums+2, func(w *worker, b block) error { return t.addRounded(w, b, rounder, seed, shift) })
		copy(dense.Row(columns, narrow.Sums), dense.Row(columns, narrow.ColumnSums))
		return columns, err
	})
	if err != nil {
		return g, r, err
	}
	g = dense.Slice(t.total(), 0, t.d, 0, t.d)
	t.scaleBothSides(g, rounder.Inverses())
	r.spread = make([]float64, t.d)
	for j, squares := range dense.Row(columns, narrow.Squares) {
		// A block that outweighs the rest is one sample of its error, which may be lucky.
		const unlucky = 4 * 0x1p-25 // of that block's sum
		unit, largest := t.unitSquare(j)/t.mass(), math.Sqrt(math.Sqrt(math.Sqrt(dense.Row(columns, narrow.Unevenness)[j])))
		r.spread[j] = unit * math.Sqrt(dense.Row(columns, narrow.Errors)[j]+unlucky*largest*unlucky*largest)
		r.bias += unit * (dense.Row(g, j)[j]*t.mass() - squares)
		dense.Row(g, j)[j] = squares / t.mass()
	}
	r.bias = max(math.Abs(r.bias)-2*floats.Norm(r.spread, 2), 0)
	t.recentre(g)
	t.standardise(g)
	const inRange = 1e-5 // of the trace, which the errors pass only by overflow or underflow
	if !(floats.Sum(r.spread)+r.bias <= inRange*t.trace) || !inSingleRange(t.trace/float64(t.d)) {
		return g, r, errCoarse
	}
	return g, r, nil
}

// addRounded adds the rows of b to the worker's sums and columns. Rows with weights are
// first shifted here, and their weighted sums go in two more rows of the columns.
func (t *table) addRounded(w *worker, b block, r *narrow.Rounder, seed uint64, shift []float64) error {
	switch seed += uint64(b.i0); {
	case t.roundsInPlace() && data.Stores[float32](t.chunk):
		w.rows = data.AppendRows(w.rows[:0], b.run, b.i0, b.i1)
		narrow.AddRounded(&w.gram, w.sums, w.columns, w.rows, r, seed, len(w.members))
	case t.roundsInPlace():
		w.doubles = data.AppendRows(w.doubles[:0], b.run, b.i0, b.i1)
		narrow.AddRounded(&w.gram, w.sums, w.columns, w.doubles, r, seed, len(w.members))
	default:
		cells := padded(&w.block, b.lines+1, t.d) // a row to spare gives the last some capacity
		b.General = dense.Rows(cells, 0, b.lines)
		w.share(b, func(h *member, part block) {
			if shift == nil {
				part.run.CopyTo(part.General, part.i0, part.j0)
			} else {
				t.shiftAndSum(h, part, shift[part.j0:part.j1], dense.Slice(w.columns, narrow.ColumnSums, w.columns.Rows, part.j0, part.j1))
			}
		})
		w.doubles = data.AppendRows(w.doubles[:0], data.Of(cells), 0, b.lines)
		narrow.AddRounded(&w.gram, w.sums, w.columns, w.doubles, r, seed, len(w.members))
	}
	if !(floats.Sum(dense.Row(w.columns, narrow.Squares)) < data.Largest*data.Largest) {
		return errCoarse // and float64 finds the cause
	}
	return nil
}

// residualVariance returns the variance of the error that an entry of the diagonal, of the
// given spread, stands for in the residual. kept is the feature's share in the kept axes.
//
// With P the projector on those, the error is Σ Pᵢⱼ·Eᵢⱼ off the diagonal, whose variance
// is at most 2·Σ Pᵢᵢ(1 − Pᵢᵢ)·spreadᵢ². The rounding of a cell is common to its products,
// so it counts apart. It is under half of the spread, which has that of the sums too.
func residualVariance(spread, kept float64) float64 {
	return spread * spread * (2*kept*max(1-kept, 0) + 0.25)
}

// inResidual bounds the error that the rounding makes in what the vectors leave.
func (r rounding) inResidual(vectors blas64.General) float64 {
	kept, variance := make([]float64, vectors.Cols), 0.0
	vec.AddColumnDots(kept, 1, vectors, vectors)
	for j, spread := range r.spread {
		variance += residualVariance(spread, kept[j])
	}
	return r.bias + deviations*math.Sqrt(variance)
}

// keepsAccuracy reports whether the first k pairs of e keep the promise. Between two
// eigenvectors the matrix is out by a variance of at most 2·H₁·H₂, for H = Σⱼ vⱼ²·spreadⱼ.
func (r rounding) keepsAccuracy(t *table, e *estimate, k int) bool {
	along, squares := make([]float64, k+guards), make([]float64, t.d)
	for a := range along {
		vec.Mul(squares, dense.Row(e.vectors, a), dense.Row(e.vectors, a))
		along[a] = vec.Dot(squares, r.spread)
	}
	inside := floats.Sum(along[:k])
	beside := max(slices.Max(along[k:]), (floats.Sum(r.spread)-inside)/float64(t.d-k))
	errs := t.perturb(e, k, func(a int, _ float64) float64 { return 2 * along[a] * beside })
	errs.loadings.add(2*inside*inside + r.bias*r.bias/clearGap/clearGap)
	return errs.areWithin(t, e, k, r.inResidual(dense.Rows(e.vectors, 0, k)))
}
