package spectrum

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// errCoarse reports that a plan's precision did not reach the accuracy.
var errCoarse = errors.New("spectrum: the precision is too coarse for this data")

const (
	// guards is the most vectors beyond the k-th that verify may correct the
	// others against, and probes the least that it measures the error on.
	guards, probes = 8, 8

	// Data whose variances average outside 1/singleRange to singleRange could
	// leave the range of a float32 when squared and summed.
	singleRange = 1e20

	// singleMargin is the least share of the trace that the residual must have
	// for a single-precision matrix to be worth checking.
	singleMargin = 1e-3
)

// bySingleGram takes the eigenvectors V of a Gram matrix formed in single precision, at
// half the cost. Unless its rounding is known to be harmless, one light pass in double
// precision then gives V·S·Vᵀ. That has the eigenvalues to second order in the error of the
// Gram matrix, and a sample of that error from which to judge V.
func (t *table) bySingleGram(ctx context.Context, k int, s Settings) (*estimate, error) {
	if t.sampleResidual(k, s) < singleMargin {
		return nil, errCoarse
	}
	gram := t.singleGram
	if t.measuresRounding() {
		gram = t.roundedGram
	}
	g, r, err := gram(ctx, k, s)
	if err != nil {
		return nil, err
	}
	e, err := t.ofMatrix(ctx, g, k, inFloat32, s)
	if err != nil {
		return nil, err
	}
	if r.spread != nil && len(e.values) >= k+guards && r.keepsAccuracy(t, e, k) {
		return e.leading(k, singleMargin), nil
	}
	return t.verified(ctx, e, k, s, true)
}

// singleGram is gram by a backend.RoughSyrker, whose rounding is not known.
func (t *table) singleGram(ctx context.Context, _ int, _ Settings) (g blas64.General, _ rounding, err error) {
	if t.standard {
		err = t.describe(ctx)
	}
	if err == nil {
		g, err = t.gramBy(ctx, func(w *worker, b block) {
			asColumns, _ := b.sides()
			w.be.(backend.RoughSyrker).Syrk32(asColumns, 1, b.General, 1, t.gramSum(w), b.ahead)
		})
	}
	if err == nil && !(inSingleRange(t.trace/float64(t.d)) && math.Abs(diagonalSum(g)/t.trace-1) < 1e-5) {
		err = errCoarse
	}
	return g, rounding{}, err
}

// bearsSingle reports whether k pairs from products in float32 keep the promise unchecked.
// Together their values are out by about 3e-8 of the trace. Each is also out on its own,
// by up to 1e-6 of itself if it comes from one wild row, so that nothing averages out.
func (t *table) bearsSingle(e *estimate, k int) bool {
	if !t.chunk.Single || len(e.values) < k {
		return false
	}
	residual := e.trace - floats.Sum(e.values[:k])
	return residual >= 0.1*e.trace && residual >= 2*floats.Norm(e.values[:k], 2)
}

// leading cuts e down to k pairs, whose residual has the given margin.
func (e *estimate) leading(k int, margin float64) *estimate {
	e.values, e.vectors = e.values[:k], dense.Rows(e.vectors, 0, k)
	e.residual, e.margin = e.trace-floats.Sum(e.values), margin
	return e
}

// roundInPlace rounds the symmetric g, which is stored Padded, to float32. It returns
// a way to multiply by that, and a way to widen it again.
func (t *table) roundInPlace(g blas64.General) (multiply func(dst, v blas64.General), restore func()) {
	cells, stride := vec.AsSingle(g.Data[:cap(g.Data)]), 2*g.Stride
	t.eachRow(g, func(i int, row []float64) { vec.Narrow(cells[i*stride:], row) })
	multiply = func(dst, v blas64.General) {
		table := asTable[float32](t, &t.tables[0], v)
		y, panel := dense.Reuse(&t.tables[1], narrow.Padded(g.Rows), table.Cols), narrow.Padded(1)
		t.eachRange(y.Rows/panel, panel*g.Cols, func(lo, hi int) {
			lo, hi = lo*panel, hi*panel
			var tile narrow.Tile
			if !tile.Borrow(cells[lo*stride:], hi-lo, g.Cols, stride) {
				panic("spectrum: the matrix is not padded")
			}
			tile.Multiply(dense.Rows(y, lo, hi), false, table, v.Rows, false)
		})
		vec.Transpose(dst, dense.Slice(y, 0, g.Rows, 0, v.Rows))
	}
	return multiply, func() {
		t.eachRow(g, func(i int, row []float64) { vec.Widen(row, slices.Clone(cells[i*stride:][:g.Cols])) })
	}
}

// verified returns the first k pairs of e, which come from products in float32, as
// verify leaves them.
func (t *table) verified(ctx context.Context, e *estimate, k int, s Settings, judge bool) (*estimate, error) {
	if len(e.values) < k || e.trace-floats.Sum(e.values[:k]) < singleMargin*e.trace {
		return nil, errCoarse
	}
	if !s.Rough {
		if err := t.verify(ctx, e, k, t.goal(s), judge); err != nil {
			return nil, err
		}
	}
	e.trace = t.trace
	return e.leading(k, singleMargin/2), nil
}

func inSingleRange(variance float64) bool { return 1/singleRange < variance && variance < singleRange }

// sampleResidual estimates from a small part of the data what share of the trace k pairs
// leave, or returns 0 if float32 stands no chance. A wrong guess costs only time.
func (t *table) sampleResidual(k int, s Settings) float64 {
	if share, ok := t.residualShares[k]; ok {
		return share
	}
	t.residualShares = map[int]float64{k: 0}
	n, d := min(k+k/2+16, t.n), min(4*k+128, t.d)
	g, err := t.sampleGram(context.Background(), n, d, s)
	if err != nil {
		return 0
	}
	if trace, values := diagonalSum(g), make([]float64, k); trace == 0 {
		t.residualShares[k] = 1
	} else if inSingleRange(trace/float64(d)) && t.be.Eigen(context.Background(), upper(g), values, dense.New(0, g.Rows)) == nil {
		t.residualShares[k] = (1 - floats.Sum(values)/trace) * float64(n) / float64(max(n-k-1, 1)) // the pairs fit k rows
	}
	return t.residualShares[k]
}

// sampleGram is gram for n evenly spaced rows, and the middle d of their columns.
func (t *table) sampleGram(ctx context.Context, n, d int, s Settings) (blas64.General, error) {
	sample := newTable(data.Of(t.chunk.Spread(n, (t.d-d)/2, d)), s)
	defer sample.release()
	g, err := sample.gram(ctx)
	return dense.Clone(g), err
}

// verify replaces the first k pairs of e by the Ritz pairs of the true covariance
// within e's vectors. If it is to judge, it fails with errCoarse unless they meet the goal.
func (t *table) verify(ctx context.Context, e *estimate, k int, g goal, judge bool) error {
	// A narrow gap magnifies errors, so take in the vectors up to a wide one.
	cut := k
	for cut < e.settled && e.values[cut] > 0.93*e.values[k-1] {
		cut++
	}
	shares := append(slices.Clone(e.values), e.next)
	vec.Scale(shares, 1/t.trace)
	m, all := max(cut, probes), e.vectors
	e.values = e.values[:m]
	u := dense.Rows(e.vectors, 0, m)
	e.vectors = u
	lifts := t.wide && t.locked.Rows == 0
	if lifts {
		e.vectors = dense.New(m, t.d) // the same pass lifts them
	}
	err := t.project(ctx, t.schedule(m*m, 2*float64(m), productSpan), u, t.readsInPlace(denseReach), func(w *worker, b block, y blas64.General) {
		if lifts {
			dense.Copy(dense.Cols(e.vectors, b.j0, b.j1), y)
		}
		w.be.Syrk(blas.NoTrans, 1, y, 1, upper(w.sum(m, m)))
	})
	if err != nil {
		return err
	}
	h := t.total()
	vec.Mirror(upper(h))
	if judge && !(g.excess(shares[:k+1], sampledNorms(h, t.trace, shares, k, cut, t.size), shares[cut]) <= 1) {
		t.nearly = all
		return errCoarse
	}
	mix := dense.New(k, m)
	if err := t.be.Eigen(ctx, upper(h), e.values[:k], mix); err != nil {
		return err
	}
	t.orthogonaliser(0).turn(mix, e.vectors)
	e.vectors = dense.Rows(e.vectors, 0, k)
	return nil
}

// sampledNorms estimates the residual norms of the first k vectors, relative to the
// trace. But for the error, their Rayleigh quotient h would be diagonal. What
// else is in row j samples the components of vector j's residual, and samples the
// largest, since rounding is in proportion to the variance.
//
// A component counts in full only along an eigenvalue as high as shares[cut],
// and the residual has room for only so many of those.
func sampledNorms(h blas64.General, trace float64, shares []float64, k, cut, size int) []float64 {
	samples := float64(h.Rows - 1)
	near := (1 - floats.Sum(shares[:cut])) / max(shares[cut], normFloor)
	norms, row := make([]float64, k), make([]float64, h.Rows)
	for j := range norms {
		floats.ScaleTo(row, 1/trace, dense.Row(h, j))
		row[j] = 0
		square := vec.Dot(row, row) / samples * (1 + 16/samples) // allowing for an unlucky sample
		gap := 1 - shares[cut]/shares[j]
		norms[j] = math.Sqrt(square * min(float64(size), max(near, 1)+float64(size)*gap*gap))
	}
	return norms
}
