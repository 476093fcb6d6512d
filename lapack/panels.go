package lapack

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// This file is the usual case of inverse iteration, in which the values lie apart. Their
// vectors then come out all but orthogonal, so every panel can be found at once.

// A panel is vectors [lo, hi).
type panel struct {
	lo, hi int
	solved bool // they have small residuals, but may not be orthogonal
}

// findQuickly cuts the vectors into panels, and returns how many of the first it has completed.
func (it *iteration) findQuickly(ctx context.Context) (panels []panel, done int) {
	k, n := it.vectors.Rows, it.vectors.Cols
	workers := min(it.share(float64(k*n)*(0.008+4e-5*float64(k))), (k+7)/8)
	panels = make([]panel, ((k-1)/(panelSize*workers)+1)*workers)
	for i := range panels {
		panels[i].lo, panels[i].hi = parallel.Span(k, len(panels), i)
	}
	t, ok := it.matrix.(tridiagonal)
	if !ok {
		return panels, 0
	}
	// eachPanel goes to and fro among the workers, since later panels take longer.
	eachPanel := func(f func(i int, scratch *[]float64)) {
		it.each(workers, func(w int) {
			scratch := spare()
			defer spares.Put(scratch)
			for i := 0; i < done && ctx.Err() == nil; i++ {
				if place := i % (2 * workers); min(place, 2*workers-1-place) == w {
					f(i, scratch)
				}
			}
		})
	}
	start, store := make([]float64, n), spare()
	defer spares.Put(store)
	it.randomise(start)
	done = len(panels)
	eachPanel(func(i int, scratch *[]float64) { panels[i].solved = it.solveApart(t, panels[i], start, scratch) })
	if i := slices.IndexFunc(panels, func(p panel) bool { return !p.solved }); i >= 0 {
		done = i
	}

	// Gram–Schmidt to first order, where the second would be only rounding.
	changes, small := dense.Reuse(store, k, n), make([]bool, done)
	eachPanel(func(i int, scratch *[]float64) {
		p := panels[i]
		all, overlap := dense.Rows(it.vectors, 0, p.hi), dense.Reuse(scratch, p.hi-p.lo, p.hi)
		it.gemm(1, blas.NoTrans, blas.Trans, 1, dense.Rows(all, p.lo, p.hi), all, 0, overlap)
		for row := range overlap.Rows {
			clear(dense.Row(overlap, row)[p.lo+row:])
		}
		small[i] = vec.Dot(overlap.Data, overlap.Data) < eps
		it.gemm(1, blas.NoTrans, blas.NoTrans, 1, overlap, all, 0, dense.Rows(changes, p.lo, p.hi))
	})
	if i := slices.Index(small, false); i >= 0 {
		done = i
	}
	eachPanel(func(i int, _ *[]float64) {
		for row := panels[i].lo; row < panels[i].hi; row++ {
			vec.Axpy(dense.Row(it.vectors, row), -1, dense.Row(changes, row))
		}
	})
	return panels, done
}

// solveApart tries findPanel's two sweeps on all of p at once, from one start and with no
// row exchanges. It reports success, which is the rule.
func (it *iteration) solveApart(t tridiagonal, p panel, start []float64, scratch *[]float64) bool {
	var least [panelSize]float64
	for i := p.lo; i < p.hi; i++ {
		if i > 0 && it.values[i-1]-it.values[i] < tight {
			return false
		}
		least[i-p.lo] = leastPivot(it.values[i])
		copy(dense.Row(it.vectors, i), start)
	}
	if !vec.SolveShiftedTwice(dense.Rows(it.vectors, p.lo, p.hi), t.d, t.e, it.values[p.lo:p.hi], least[:], scratch) {
		return false
	}
	for i := p.lo; i < p.hi; i++ {
		x := dense.Row(it.vectors, i)
		squares := vec.Dot(x, x)
		if !(squares > 1e-290 && squares <= math.MaxFloat64) {
			return false
		}
		vec.Scale(x, 1/math.Sqrt(squares))
	}
	return it.haveConverged(p)
}

func (it *iteration) haveConverged(p panel) bool {
	for i := p.lo; i < p.hi; i++ {
		if !(it.matrix.residual(dense.Row(it.vectors, i), it.values[i]) <= it.tolerance()) {
			return false
		}
	}
	return true
}
