package spectrum

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// Ritz pairs are the best approximations to eigenpairs within the basis.
type ritz struct {
	values    []float64
	mix       blas64.General // the vectors, in the basis
	residuals blas64.General // in the next block
	norms     []float64      // their lengths
}

// ritz returns the leading Ritz pairs, and so many more values if there are any.
func (l *iteration) ritz(ctx context.Context, pairs, more int) (ritz, error) {
	if pairs = min(pairs, l.m); l.mix == nil {
		l.scratch, l.mix = make([]float64, 0, (l.basis.Rows+1)*(l.basis.Rows+16)), make([]float64, 0, (l.k+2*guards)*l.basis.Rows)
	}
	r := ritz{
		values: make([]float64, min(pairs+more, l.m)), mix: dense.Reuse(&l.mix, pairs, l.m),
		residuals: dense.New(pairs, l.coupling.Rows), norms: make([]float64, pairs),
	}
	t := padded(&l.scratch, l.m, l.m)
	vec.Transpose(t, dense.Slice(l.projected, 0, l.m, 0, l.m))
	if err := l.be.Eigen(ctx, upper(t), r.values, r.mix); err != nil {
		return r, err
	}
	l.be.Gemm(blas.NoTrans, blas.Trans, 1, dense.Cols(r.mix, l.m-l.coupling.Cols, l.m), l.coupling, 0, r.residuals)
	vec.RowDots(r.norms, r.residuals, r.residuals)
	for j, square := range r.norms {
		r.norms[j] = math.Sqrt(square)
	}
	return r, nil
}

// excess is the goal's for the pairs that estimate gives, at its least over where the unwanted
// values are taken to begin, which it also returns.
func (l *iteration) excess(r ritz) (least, unwanted float64) {
	errs, leans := make([]float64, l.k), make([]float64, l.k)
	hiddenErrs, hiddenLeans := l.hidden(r)
	least = math.Inf(1)
	known := len(r.norms)                 // values, among which no eigenvalue is missing
	if l.plan.start.Rows > 0 || l.rough { // only a random block finds them all, and only in time
		known = 0
	}
	lowest := 0.0 // that the next eigenvalue may be
	if l.k >= l.seen && l.goal.mayHideCopies(r.values[:l.k], r.norms, l.k-l.seen, l.seen) {
		known, lowest = 0, r.values[l.k-1]
	}
	for cut := l.k; cut < max(known, l.k+1); cut++ {
		top := max(r.values[cut]+r.norms[cut], lowest)
		if cut > l.k {
			top += r.norms[cut] // since it is further from converging
		}
		if lo := max(cut-l.seen, 0); cut > l.k && cut >= l.seen && unresolved(r.values[lo:cut], r.norms[lo:cut]) {
			break
		}
		if cut > l.k && !(top < r.values[cut-1]) {
			continue
		}
		for j, value := range r.values[:l.k] {
			errs[j], leans[j] = pairErrors(value, r.norms[j], top)
			if l.plan.spare == 0 && cut < known && top < r.values[l.k-1] {
				leans[j] *= top / (2*value - top)
			}
			// A residual is orthogonal to the Ritz vectors before the cut, so it reaches
			// their eigenvectors only through their own residuals.
			for b := l.k; b < cut && errs[j] > 0; b++ {
				rise := r.norms[b] * r.norms[b] / (r.values[b] - top)
				err, lean := pairErrors(value, r.norms[j]*math.Sqrt(rise/(value-top)), r.values[b]+rise)
				errs[j], leans[j] = errs[j]+err, math.Sqrt(leans[j]*leans[j]+lean*lean)
			}
			errs[j], leans[j] = errs[j]+hiddenErrs[j], math.Hypot(leans[j], hiddenLeans[j])
		}
		if excess := l.goal.excessOf(r.values[:l.k+1], errs, leans); excess < least {
			least, unwanted = excess, top
		}
	}
	return least, unwanted
}

// estimate returns the Ritz pairs. Their residuals give them a step of the power method
// for nothing, shifted to damp the eigenvalues from 0 to unwanted evenly. Spare pairs are
// for verify, which needs them as they are.
func (l *iteration) estimate(r ritz, unwanted float64) *estimate {
	n := l.k + l.plan.spare
	settled := l.k
	for settled < n && r.norms[settled] < 1e-3*r.values[settled] {
		settled++
	}
	mix := dense.New(n, l.m+r.residuals.Cols)
	dense.Copy(mix, dense.Rows(r.mix, 0, n))
	if l.plan.spare == 0 && 0 < unwanted && unwanted < r.values[n-1] {
		for j, value := range r.values[:n] {
			floats.ScaleTo(dense.Row(mix, j)[l.m:], 1/(value-unwanted/2), dense.Row(r.residuals, j))
			r.values[j] += r.norms[j] * r.norms[j] / (value - unwanted/2)
		}
		l.finish(mix, 0)
	}
	vec.Scale(r.values, l.trace)
	e := &estimate{
		values: r.values[:n], vectors: dense.Reuse(&l.images, n, l.size), settled: settled, trace: l.trace,
		residual: l.trace - floats.Sum(r.values[:n]), margin: krylovMargin, route: Krylov, passes: l.steps,
	}
	l.be.Gemm(blas.NoTrans, blas.NoTrans, 1, mix, dense.Rows(l.basis, 0, mix.Cols), 0, e.vectors)
	if len(r.values) > n {
		e.next = r.values[n]
	}
	e.sort()
	return e
}

// restart shrinks the basis, in place, to the Ritz vectors and the next block.
func (l *iteration) restart(r ritz) {
	keep := r.mix.Rows
	l.turn(r.mix, l.basis)
	dense.Copy(dense.Rows(l.basis, keep, keep+l.width), dense.Rows(l.basis, l.m, l.m+l.coupling.Rows))
	clear(l.projected.Data)
	for i, value := range r.values[:keep] {
		dense.Row(l.projected, i)[i] = value
	}
	l.moved = l.distances(r)
	l.m, l.coupled, l.coupling = keep, 0, dense.Transposed(r.residuals)
}
