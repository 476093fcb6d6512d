package lapack

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// householder finds the reflection H = I − tau·v·vᵀ that takes x to a multiple
// beta of the first axis. It overwrites x with v, whose first element is 1.
func householder(x []float64) (beta, tau float64) {
	alpha, tail := x[0], x[1:]
	x[0] = 1
	squares := vec.Dot(tail, tail)
	if squares < 1e-290 { // too near underflow to give a true length, and negligible
		clear(tail)
		return alpha, 0
	}
	beta = -math.Copysign(math.Sqrt(alpha*alpha+squares), alpha)
	vec.Scale(tail, 1/(alpha-beta))
	return beta, (beta - alpha) / beta
}

// reflectRows computes C = C·H. It needs a work element for each row.
func reflectRows(c blas64.General, v []float64, tau float64, work []float64) {
	vec.MulVec(work[:c.Rows], c, v)
	for i := range c.Rows {
		vec.Axpy(dense.Row(c, i), -tau*work[i], v)
	}
}

// reflections is the orthogonal matrix Q = H₀·H₁·…. Row i of v holds the vector
// of Hᵢ from column i on. What lies to the left of that is scratch.
type reflections struct {
	v   blas64.General
	tau []float64
}

// slice returns the product of reflections [lo, hi), on columns from lo on.
func (q reflections) slice(lo, hi int) reflections {
	return reflections{dense.Slice(q.v, lo, hi, lo, q.v.Cols), q.tau[lo:hi]}
}

// reflectBlock computes C = C·op(Q) by matrix products. It grows work as it needs.
func (e engine) reflectBlock(c blas64.General, t blas.Transpose, q reflections, work *[]float64) {
	b := len(q.tau)
	buf := dense.Reuse(work, b+2*c.Rows, b)
	e.blockFactor(dense.Rows(buf, 0, b), q)
	e.applyBlock(c, t, q, dense.Rows(buf, 0, b), dense.Rows(buf, b, buf.Rows))
}

// blockFactor finds the T of Q = I − Vᵀ·T·V (Schreiber and Van Loan 1989).
func (e engine) blockFactor(factor blas64.General, q reflections) {
	for i := range q.tau {
		clear(dense.Row(q.v, i)[:i])
	}
	e.gemm(e.workers, blas.NoTrans, blas.Trans, 1, q.v, q.v, 0, factor)
	triangularFactor(factor, q.tau)
}

// applyBlock is reflectBlock, given the factor and two rows of work for each of C.
func (e engine) applyBlock(c blas64.General, t blas.Transpose, q reflections, factor, work blas64.General) {
	y, yt := dense.Rows(work, 0, c.Rows), dense.Rows(work, c.Rows, 2*c.Rows)
	e.gemm(e.workers, blas.NoTrans, blas.Trans, 1, c, q.v, 0, y)
	e.gemm(e.workers, blas.NoTrans, t, 1, y, factor, 0, yt)
	e.gemm(e.workers, blas.NoTrans, blas.NoTrans, -1, yt, q.v, 1, c)
}

// triangularFactor turns V·Vᵀ into the upper triangular T.
func triangularFactor(t blas64.General, tau []float64) {
	for j := range tau {
		products := dense.Row(t, j)
		for i := range j {
			row := dense.Row(t, i)
			row[j] = -tau[j] * vec.Dot(row[i:j], products[i:j])
		}
		clear(products[:j])
		products[j] = tau[j]
	}
}

// backTransform computes Z = Z·Qᵀ, which takes each row from the reduced matrix's
// coordinates to the original's.
func (e engine) backTransform(ctx context.Context, q reflections, z blas64.General) error {
	if z.Rows == 0 {
		return nil
	}
	if z.Rows <= 12 {
		work := make([]float64, z.Rows)
		for i := len(q.tau) - 1; i >= 0; i-- {
			reflectRows(dense.Cols(z, i, z.Cols), dense.Row(q.v, i)[i:], q.tau[i], work)
		}
		return ctx.Err()
	}
	// Each worker takes its own rows through all the blocks. Only those of a long matrix are shared again.
	const leastRows = 12
	size, count := min(max(z.Rows/32*8, 16), 48), len(q.tau)
	blocks, factors := (count+size-1)/size, dense.New(count, size)
	block := func(i int) (_ reflections, factor blas64.General, from int) {
		lo, hi := i*size, min((i+1)*size, count)
		return q.slice(lo, hi), dense.Slice(factors, lo, hi, 0, hi-lo), lo
	}
	workers, each := min(e.share(4e-5*float64(z.Rows*count*z.Cols)), z.Rows/leastRows), e
	if each.workers /= workers; e.awake != nil {
		each.workers = 1
	}
	e.each(workers, func(w int) {
		for i := w; i < blocks; i += workers {
			own, factor, _ := block(i)
			each.blockFactor(factor, own)
		}
	})
	e.each(workers, func(w int) {
		lo, hi := parallel.Span(z.Rows, workers, w)
		store := spare()
		defer spares.Put(store)
		work := dense.Reuse(store, 2*(hi-lo), size)
		for i := blocks - 1; i >= 0 && ctx.Err() == nil; i-- {
			own, factor, from := block(i)
			each.applyBlock(dense.Slice(z, lo, hi, from, z.Cols), blas.Trans, own, factor, dense.Cols(work, 0, factor.Cols))
		}
	})
	return ctx.Err()
}
