package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ridge, relative to the diagonal of the second moment, keeps the regression of
// a barely observed feature from amplifying rounding error. It shortens a step,
// and so moves no fixed point.
const ridge = 1e-12

// systems are the normal equations of an M-step. Features that are seen in the same
// rows and have the same prior share a matrix, and are solved by matrix products. Each of
// the others is solved alone, in O(k³).
type systems struct {
	base               blas64.General // Σ E[vvᵀ] of a feature that has no correction in Sums.Heavy
	packedBase, ridged []float64      // the same, and with the ridge
	alone              []int32        // features, in order

	// The inverse of the shared matrix, and that matrix's log-determinant.
	inverse blas64.General
	logDet  float64
}

type systemsWork struct {
	first     int     // in systems.alone
	alone     []int32 // those of the strip
	byFeature [2][]float64

	moments, matrices, sides, pivots, work []float64
}

// shareSystems sorts the features, given the precision of their prior, and inverts the shared matrix.
func (r *MStep) shareSystems(weights, precision []float64) {
	const alike = 1e-12 // of a weight: what rounding leaves between those of pooled noise
	k, shared := r.c.K, -1
	r.alone = r.alone[:0]
	for j := 0; j < r.c.D && (r.sums.Heavy != nil || weights != nil); j++ {
		switch {
		case r.sums.corrects(j), weights != nil && shared >= 0 && math.Abs(weights[j]-weights[shared]) > alike*weights[j]:
			r.alone = append(r.alone, int32(j))
		case shared < 0:
			shared = j
		}
	}
	r.packedBase = grown(r.packedBase, vec.Packed(k+1))
	pack(r.packedBase, r.base)
	r.ridged = append(r.ridged[:0], r.packedBase...)
	for l := range k + 1 {
		r.ridged[vec.Packed(l)+l] += ridge * dense.Row(r.second, l)[l]
	}
	if len(r.alone) == r.c.D {
		return
	}
	system, l := slices.Clone(r.ridged), dense.New(k+1, k+1)
	if weights != nil {
		vec.Axpy(system, weights[shared], precision)
	}
	addPacked(l, system)
	r.inverse, r.logDet = invert(r.serial, l)
}

// subtractFitted takes Σ E[vvᵀ]·θ from t.score, and sets t.counts.
func (r *MStep) subtractFitted(t *strip) {
	k, n := r.c.K, t.j1-t.j0
	r.serial.Gemm(plain, plain, -1, dense.Cols(r.base, 0, k), t.q, 1, t.score)
	t.counts = grown(t.counts, n)
	fill(t.counts, dense.Row(r.base, k)[k])
	t.first, _ = slices.BinarySearch(r.alone, int32(t.j0))
	end, _ := slices.BinarySearch(r.alone, int32(t.j1))
	if t.alone = r.alone[t.first:end]; len(t.alone) == 0 || r.sums.Heavy == nil {
		return
	}
	score, q := dense.Reuse(&t.byFeature[0], n, k+1), dense.Reuse(&t.byFeature[1], n, k)
	vec.Transpose(score, t.score)
	vec.Transpose(q, t.q)
	for _, j := range t.alone {
		l, correction := int(j)-t.j0, r.sums.correction(int(j), k)
		subtractProduct(dense.Row(score, l), correction, dense.Row(q, l))
		dense.Row(score, l)[k] -= vec.Dot(dense.Row(q, l), correction[vec.Packed(k):])
		t.counts[l] += correction[len(correction)-1]
	}
	vec.Transpose(t.score, score)
}

// solveSystems sets t.change from t.gradient.
func (r *MStep) solveSystems(t *strip) {
	const batch = 16 // features, whose matrices stay in the L1 cache at a usual k
	k, n := r.c.K, t.j1-t.j0
	if len(t.alone) < n {
		r.serial.Gemm(plain, plain, 1, r.inverse, t.gradient, 0, t.change)
	}
	if len(t.alone) == 0 {
		return
	}
	gradient, change := dense.Reuse(&t.byFeature[0], n, k+1), dense.Reuse(&t.byFeature[1], n, k+1)
	vec.Transpose(gradient, t.gradient)
	if len(t.alone) < n {
		vec.Transpose(change, t.change)
	}
	for lo := 0; lo < len(t.alone); lo += batch {
		r.solveAlone(t, lo, min(lo+batch, len(t.alone)), gradient, change)
	}
	vec.Transpose(t.change, change)
}

// solveAlone solves the systems of t.alone[lo:hi]. The matrices have a row for each feature.
func (r *MStep) solveAlone(t *strip, lo, hi int, gradient, change blas64.General) {
	k, features := r.c.K, t.alone[lo:hi]
	a, x, pivots := dense.Reuse(&t.matrices, hi-lo, len(r.ridged)), dense.Reuse(&t.sides, hi-lo, k+1), dense.Reuse(&t.pivots, hi-lo, k+1)
	moments := dense.Reuse(&t.moments, hi-lo, a.Cols)
	weights, precision := r.estimator.precision()
	for i, j := range features {
		system, moment := dense.Row(a, i), dense.Row(moments, i)
		copy(system, r.ridged)
		copy(moment, r.packedBase)
		if r.sums.Heavy != nil {
			vec.Axpy(system, 1, r.sums.correction(int(j), k))
			vec.Axpy(moment, 1, r.sums.correction(int(j), k))
		}
		if weights != nil {
			vec.Axpy(system, weights[j], precision)
		}
		copy(dense.Row(x, i), dense.Row(gradient, int(j)-t.j0))
	}
	vec.Float64.SolvePacked(a, x, pivots, r.estimator.wants(), &t.work)
	for i, j := range features {
		l, pivots := int(j)-t.j0, dense.Row(pivots, i)
		if copy(dense.Row(change, l), dense.Row(x, i)); floats.HasNaN(pivots) || floats.Min(pivots) <= 0 {
			clear(dense.Row(change, l))
		}
		r.estimator.record(t, l, t.first+lo+i, dense.Row(moments, i), dense.Row(a, i), pivots)
	}
}
