package lapack

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A condensed matrix is a normalised tridiagonal or bidiagonal.
type condensed interface {
	// solve magnifies, in x, the vectors whose values are near shift.
	solve(x []float64, shift float64, work []float64)
	workSize() int

	// residual measures how far a unit x is from being the vector of value.
	residual(x []float64, value float64) float64
}

// panelSize is the number of vectors found together. Making a panel orthogonal
// to all those before it is then a matrix product.
const panelSize = vec.Shifts

// tight is the gap beyond which one sweep separates two vectors well enough for the next.
const tight = 1e-10

// iteration is the state of inverse iteration.
type iteration struct {
	engine
	matrix  condensed
	values  []float64
	vectors blas64.General
	random  rand.PCG
	work    blas64.General // a row for each worker
	overlap []float64
}

// inverseIteration puts in the rows of vectors orthonormal vectors of m for the
// first of its values, which are in descending order.
func (e engine) inverseIteration(ctx context.Context, m condensed, values []float64, vectors blas64.General) error {
	const grain = 16000
	k := vectors.Rows
	if k == 0 {
		return nil
	}
	it := iteration{
		engine: e, matrix: m, values: values, vectors: vectors,
		work: dense.New(max(min(e.workers, min(k, panelSize)*vectors.Cols/grain), 1), m.workSize()),
	}
	it.random.Seed(1, 2)
	panels, done := it.findQuickly(ctx)
	for _, p := range panels[done:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		if it.overlap == nil {
			it.overlap = make([]float64, min(k, panelSize)*k)
		}
		if p.solved {
			it.orthonormalise(0, p.lo, p.hi)
		}
		if found := p.solved && it.haveConverged(p); !found && !it.findPanel(p.lo, p.hi) {
			return errNoConvergence
		}
	}
	return ctx.Err()
}

// findPanel finds vectors [lo, hi), and reports whether their residuals are small.
//
// Two sweeps nearly always do. Within a cluster, though, a shift can magnify a
// vector that is already found so much more than the one sought that only
// rounding is left of the latter (Dhillon 1998). Such a shift is moved up, away
// from the vectors still to be found, until it magnifies the cluster evenly.
func (it *iteration) findPanel(lo, hi int) bool {
	const maxSweeps = 12
	shifts := append([]float64(nil), it.values[lo:hi]...)
	for i := lo; i < hi; i++ {
		it.randomise(dense.Row(it.vectors, i))
	}
	near := lo
	for near > 0 && it.values[near-1]-it.values[lo] < tight {
		near--
	}
	it.solve(lo, shifts)
	it.orthonormalise(near, lo, hi)

	tolerance, perturbation := it.tolerance(), 4*eps
	for range maxSweeps {
		it.solve(lo, shifts)
		it.orthonormalise(0, lo, hi)
		converged := true
		for i := lo; i < hi; i++ {
			if it.matrix.residual(dense.Row(it.vectors, i), it.values[i]) > tolerance {
				converged, shifts[i-lo] = false, it.values[i]+perturbation
			}
		}
		if converged {
			return true
		}
		tolerance, perturbation = 2*tolerance, 2*perturbation
	}
	return false
}

// tolerance is the residual that rounding explains.
func (it *iteration) tolerance() float64 { return 8 * eps * math.Sqrt(float64(it.vectors.Cols)) }

// solve takes one step from each vector of the panel that starts at lo.
func (it *iteration) solve(lo int, shifts []float64) {
	workers := it.work.Rows
	it.each(workers, func(w int) {
		for i := w; i < len(shifts); i += workers {
			it.matrix.solve(dense.Row(it.vectors, lo+i), shifts[i], dense.Row(it.work, w))
		}
	})
	for i := range shifts {
		it.unit(dense.Row(it.vectors, lo+i))
	}
}

// orthonormalise makes the unit vectors [lo, hi) orthogonal to each other and
// to vectors [from, lo). It repeats Gram–Schmidt until nothing much cancels.
// A vector that has nothing at all outside the others' span would cancel for
// ever, so every few passes those that still do start again at random.
func (it *iteration) orthonormalise(from, lo, hi int) {
	earlier, panel := dense.Rows(it.vectors, from, lo), dense.Rows(it.vectors, lo, hi)
	const enough, patience = 0.7, 10
	for pass, shortest := 1, 0.0; shortest < enough; pass++ {
		if earlier.Rows > 0 {
			overlap := dense.Of(panel.Rows, earlier.Rows, it.overlap)
			it.gemm(it.workers, blas.NoTrans, blas.Trans, 1, panel, earlier, 0, overlap)
			it.gemm(it.workers, blas.NoTrans, blas.NoTrans, -1, overlap, earlier, 1, panel)
		}
		shortest = 1
		for i := range panel.Rows {
			x, before, overlap := dense.Row(panel, i), dense.Rows(panel, 0, i), it.overlap[:i]
			vec.MulVec(overlap, before, x)
			vec.AddMulVecTrans(x, -1, before, overlap)
			length := it.unit(x)
			if length < enough && pass%patience == 0 {
				it.randomise(x)
			}
			shortest = min(shortest, length)
		}
	}
}

// unit scales x to length 1 and returns the length it had. A vector that has
// vanished or overflowed starts again at random, and counts as length 0.
func (it *iteration) unit(x []float64) float64 {
	squares := vec.Dot(x, x)
	if squares > 1e-290 && squares <= math.MaxFloat64 {
		length := math.Sqrt(squares)
		vec.Scale(x, 1/length)
		return length
	}
	it.randomise(x)
	return 0
}

// randomise makes x a random unit vector.
func (it *iteration) randomise(x []float64) {
	for i := range x {
		x[i] = float64(int64(it.random.Uint64() | 1))
	}
	it.unit(x)
}
