package spectrum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file takes Lanczos from a rounded operator to the true one. Once the wanted vectors
// have had exact products, rounding touches only the small changes that they still need.

// expectedError is about the residual norm that rounding gives to a pair with this value.
func (l *iteration) expectedError(value float64) float64 {
	return math.Sqrt(l.plan.rounding * max(value, 0) / float64(l.lines))
}

// expectedExcess is the excess that the rounding alone is expected to cause.
func (l *iteration) expectedExcess(r ritz) float64 {
	r.norms = slices.Clone(r.norms)
	for j := range l.k {
		r.norms[j] = l.expectedError(r.values[j])
	}
	excess, _ := l.excess(r)
	return excess
}

// leeway returns the excess at which to correct. If the rounding calls for a wide step
// afterwards, that will also do the work of the last narrow ones.
func (l *iteration) leeway(r ritz) float64 {
	const share, least, most = 0.25, 0.9, 20
	return min(max(share*l.expectedExcess(r), least), most)
}

// correct restarts from the Ritz pairs with exact products for the first k, and for those
// so near that rounding may have mixed them in. Their residuals join the next block.
func (l *iteration) correct(ctx context.Context, r ritz) (err error) {
	const (
		near    = 100 // times the expectedError
		swamped = 30  // times the rounding's variance, below which a vector may have been rounded away
	)
	n, last := l.k, r.values[l.k-1]
	for n < min(l.k+guards, len(r.norms)) && last-r.values[n] < near*l.expectedError(last) {
		n++
	}
	if last < swamped*l.plan.rounding {
		return errCoarse
	}
	width := l.width + n
	if keep := min(l.m, l.room-2*width); keep < len(r.norms) || keep > len(r.norms) && l.expectedExcess(r) > 1 { // more help the steps to come
		if r, err = l.ritz(ctx, keep, 0); err != nil {
			return err
		}
	}
	l.restart(r)
	old := l.coupling
	l.width = width
	z := dense.Reuse(&l.images, width, l.size)
	z = dense.Rows(z, 0, n)
	trace, err := l.plan.exact(z, dense.Rows(l.basis, 0, n))
	if err != nil {
		return err
	}
	vec.Scale(z.Data, 1/trace)
	l.steps++
	l.wrong, l.moved = make([]float64, n), make([]float64, n)
	h := l.remove(z, dense.Rows(l.basis, 0, l.m))
	vec.Transpose(dense.Slice(l.projected, 0, l.m, 0, n), h)
	for j := range n {
		dense.Row(h, j)[j] -= r.values[j]
		l.wrong[j] = math.Sqrt(vec.Dot(dense.Row(z, j), dense.Row(z, j)) + vec.Dot(dense.Row(h, j), dense.Row(h, j)))
	}
	added := dense.Rows(l.basis, l.m+old.Rows, l.m+width)
	dense.Copy(added, z)
	l.extend(added, dense.Rows(l.basis, 0, l.m+old.Rows))
	l.coupling = dense.New(width, l.m)
	dense.Copy(l.coupling, old)
	l.be.Gemm(blas.NoTrans, blas.Trans, 1, dense.Rows(l.basis, l.m, l.m+width), z, 0, dense.Cols(l.coupling, 0, n))
	return nil
}

// distances returns how far the first Ritz vectors lie from those that had exact products.
func (l *iteration) distances(r ritz) []float64 {
	distances := slices.Clone(l.moved[:len(l.wrong)])
	for j := range distances {
		outside := dense.Row(r.mix, j)[len(l.wrong):]
		distances[j] += math.Sqrt(vec.Dot(outside, outside))
	}
	return distances
}

// hidden returns the pairErrors that the rounding leaves in the first k pairs, and that their
// residuals do not show. It does no more to a vector's change than it did to the vector,
// which has the greater variance, and it favours a direction only as far as it is uneven.
func (l *iteration) hidden(r ritz) (errs, leans []float64) {
	errs, leans = make([]float64, l.k), make([]float64, l.k)
	for j, distance := range l.distances(r)[:min(l.k, len(l.wrong))] {
		norm, share := distance*(l.wrong[j]+l.plan.rounding), deviations*l.plan.unevenness
		errs[j] = distance * norm
		if n := len(l.wrong); n >= len(r.values) || r.values[j]-r.values[n] < deviations*l.wrong[j] {
			errs[j] += l.wrong[j] // a vector that had no exact product may be the better one
		}
		for b, last := len(l.wrong), false; b < len(r.values) && !last; b++ {
			if last = b == len(r.values)-1 || share >= 1; last {
				share = 1 // for all the rest
			}
			err, lean := pairErrors(r.values[j], share*norm, r.values[b])
			errs[j], leans[j] = errs[j]+err, math.Hypot(leans[j], lean)
		}
	}
	return errs, leans
}

// isLost reports whether what is hidden leaves too little of the goal for more steps to meet it.
func (l *iteration) isLost(r ritz) bool {
	const most = 0.8
	errs, leans := l.hidden(r)
	return l.goal.excessOf(r.values[:l.k+1], errs, leans) > most
}
