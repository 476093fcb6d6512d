package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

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
	base   blas64.General // Σ E[vvᵀ] of a feature that has no correction in Sums.Heavy
	ridged []float64      // the same with the ridge, packed and padded
	alone  []int32        // features, in order

	// The inverse of the shared matrix, and that matrix's log-determinant.
	inverse blas64.General
	logDet  float64
}

type systemsWork struct {
	first       int            // in systems.alone
	alone       []int32        // those of the strip
	corrections blas64.General // a row of Sums.Heavy for each
	byFeature   [2][]float64

	correctionCells, inverses, sides, pivots, work []float64
}

// shareSystems sorts the features, given the precision of their prior, and inverts the shared matrix.
func (r *MStep) shareSystems(weights, precision []float64) {
	k, shared := r.c.K, -1
	r.alone = slices.Grow(r.alone[:0], r.c.D)
	some := r.sums.corrects(r.c.D)
	all := some && r.sums.correctsAll()
	for j := 0; j < r.c.D && (some || weights != nil); j++ {
		switch {
		case all, some && r.sums.corrects(j), weights != nil && shared >= 0 && !alike(weights[j], weights[shared]):
			r.alone = append(r.alone, int32(j))
		case shared < 0:
			shared = j
		}
	}
	r.ridged = dense.Zeroed(r.ridged, momentWidth(k))
	pack(r.ridged, r.base)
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

// alike reports whether two weights differ by no more than rounding leaves between those of pooled noise.
func alike(a, b float64) bool { return math.Abs(a-b) <= 1e-13*a }

// subtractFitted takes Σ E[vvᵀ]·θ from t.score, and sets t.counts.
func (r *MStep) subtractFitted(t *strip) {
	k, n := r.c.K, t.j1-t.j0
	r.serial.Gemm(plain, plain, -1, dense.Cols(r.base, 0, k), t.q, 1, t.score)
	t.counts = grown(t.counts, n)
	fill(t.counts, dense.Row(r.base, k)[k])
	t.first, _ = slices.BinarySearch(r.alone, int32(t.j0))
	end, _ := slices.BinarySearch(r.alone, int32(t.j1))
	if t.alone = r.alone[t.first:end]; len(t.alone) == 0 {
		return
	}
	score, theta := dense.Reuse(&t.byFeature[0], n, k+1), dense.Reuse(&t.byFeature[1], n, k+1)
	clear(theta.Data) // the rows are centred
	vec.Transpose(score, t.score)
	vec.Transpose(dense.Cols(theta, 0, k), t.q)
	t.corrections, t.work = dense.Reuse(&t.correctionCells, len(t.alone), len(r.ridged)), grown(t.work, len(r.ridged))
	clear(t.corrections.Data)
	for i, j := range t.alone {
		l, correction := int(j)-t.j0, dense.Row(t.corrections, i)
		r.sums.addCorrection(correction, t.work, int(j))
		subtractProduct(dense.Row(score, l), correction, dense.Row(theta, l))
		t.counts[l] += correction[vec.Packed(k+1)-1]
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
	k, n := r.c.K, hi-lo
	s := solved{
		features: t.alone[lo:hi], first: t.first + lo, pivots: dense.Reuse(&t.pivots, n, k+1),
		moments: dense.Rows(t.corrections, lo, hi), inverses: dense.Reuse(&t.inverses, n, len(r.ridged)),
	}
	x := dense.Reuse(&t.sides, n, k+1)
	for i, j := range s.features {
		copy(dense.Row(x, i), dense.Row(gradient, int(j)-t.j0))
		vec.Axpy(dense.Row(s.moments, i), 1, r.ridged)
	}
	copy(s.inverses.Data, s.moments.Data)
	weights, precision := r.estimator.precision()
	for i := 0; i < n && weights != nil; i++ {
		vec.Axpy(dense.Row(s.inverses, i), weights[s.features[i]], precision)
	}
	vec.Float64.SolvePacked(s.inverses, x, s.pivots, r.estimator.wants(), &t.work)
	for i, j := range s.features {
		if copy(dense.Row(change, int(j)-t.j0), dense.Row(x, i)); !positive(dense.Row(s.pivots, i)) {
			clear(dense.Row(change, int(j)-t.j0))
		}
	}
	r.estimator.record(t, s)
}

// solved holds the systems of a few features, one in each row of its matrices.
type solved struct {
	features                  []int32
	first                     int // the place of the first in systems.alone
	moments, inverses, pivots blas64.General
}

func positive(x []float64) bool {
	for _, v := range x {
		if !(v > 0) {
			return false
		}
	}
	return true
}
