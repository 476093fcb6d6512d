package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// soundPivot is the least pivot of a posterior precision, whose entries are at
// most 1, that the fast routes trust.
const soundPivot = 1e-5

// downdatedRows are the rows with so few holes that taking each off the complete
// posterior, by the Sherman–Morrison formula, beats a k×k factorisation.
type downdatedRows struct {
	rows    []int
	holes   vec.Lists
	factors []float64 // a k-vector v per hole; a row's covariance is I + Σ vvᵀ
	dots    []float64
}

func (l *downdatedRows) reset() {
	l.rows, l.factors = l.rows[:0], l.factors[:0]
	l.holes.Reset()
}

// factorsOf returns the factors of one row.
func (l *downdatedRows) factorsOf(slot, k int) blas64.General {
	lo, hi := l.holes.Start[slot], l.holes.Start[slot+1]
	return dense.Of(hi-lo, k, l.factors[lo*k:])
}

// applyCovariance computes dst = (I + Σ vvᵀ)·x over the rows v of factors.
func (l *downdatedRows) applyCovariance(dst []float64, factors blas64.General, x []float64) {
	copy(dst, x)
	l.dots = grown(l.dots, factors.Rows)
	vec.MulVec(l.dots, factors, x)
	vec.AddMulVecTrans(dst, 1, factors, l.dots)
}

// downdatedLimit returns the most holes that a downdated row has. Small factorisations
// are cheaper than any downdated row when there are enough to fill the vectors.
func (b *Block) downdatedLimit() int {
	switch k := b.C.K; {
	case b.C.Covariances != nil: // a hole then changes the precision by more than rank one
		return 0
	case k >= 16:
		return k
	case k <= 12 && b.missing > 1+b.N/4:
		return 0
	default:
		return 1 + k/5
	}
}

// conditionDowndated conditions row i in O(h²k) for h holes, or reports that the
// row is not downdated and changes nothing.
func (b *Block) conditionDowndated(i int) bool {
	k, l := b.C.K, &b.downdated
	if b.holes[i] > b.downdatedLimit() {
		return false
	}
	b.list = b.AppendHoles(b.list[:0], i)
	l.factors = slices.Grow(l.factors, len(b.list)*k)
	factors := dense.Of(len(b.list), k, l.factors[len(l.factors):cap(l.factors)])
	byFeature := b.C.byFeature()
	determinant, logNoise := 1.0, 0.0
	for h, j := range b.list {
		if b.common != nil && !b.common[j] {
			return false
		}
		q, v := dense.Row(byFeature, int(j)), dense.Row(factors, h)
		l.applyCovariance(v, dense.Rows(factors, 0, h), q)
		pivot := 1 - vec.Dot(q, v)
		if determinant *= pivot; !(determinant > soundPivot) {
			return false
		}
		vec.Scale(v, 1/math.Sqrt(pivot))
		logNoise += b.C.logNoise[j]
	}

	u := b.Mean(i)
	b.scratch = append(b.scratch[:0], u...)
	l.applyCovariance(u, factors, b.scratch)
	b.Distance[i] = b.norms[i] - vec.Dot(u, b.scratch)
	b.LogProb[i] += math.Log(determinant) - logNoise

	l.rows, l.factors = append(l.rows, i), l.factors[:len(l.factors)+len(factors.Data)]
	l.holes.Index = append(l.holes.Index, b.list...)
	l.holes.Close()
	return true
}
