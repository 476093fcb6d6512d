package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file conditions a component whose k is near d. With P the inverse of its
// covariance, and r a centred row with zeros in its h holes m, those have
//
//	mean μₘ − Pₘₘ⁻¹(Pr)ₘ,   covariance Pₘₘ⁻¹
//
// which costs d² + h³ a row, where the latent route costs k³.

// A Precision is a Gaussian in information form. It is safe for concurrent use.
type Precision struct {
	Mean    []float64
	P       blas64.General
	Inverse blas64.General // L⁻¹, for the Cholesky factor L of the covariance
	LogDet  float64        // of the covariance
}

// Covariance returns the d×d covariance of c.
func (c Component) Covariance(be backend.Backend) blas64.General {
	a := product(be, transposed, plain, c.W, c.W)
	for j, noise := range c.Noise {
		dense.Row(a, j)[j] += noise
	}
	return a
}

// Factored returns the Gaussian with the given covariance as a component with d
// triangular axes and no noise.
func Factored(mean []float64, covariance blas64.General) Component {
	l := dense.Clone(covariance)
	cholesky(l)
	return Component{Mean: mean, W: dense.Transposed(l), Noise: make([]float64, len(mean))}
}

// NewPrecision prepares the Gaussian with the given covariance, in O(d³).
func NewPrecision(be backend.Backend, mean []float64, covariance blas64.General) *Precision {
	l := dense.Clone(covariance)
	cholesky(l)
	return ofFactor(be, mean, l)
}

// FactoredPrecision is NewPrecision for a component from [Factored].
func FactoredPrecision(be backend.Backend, c Component) *Precision {
	return ofFactor(be, c.Mean, dense.Transposed(c.W))
}

func ofFactor(be backend.Backend, mean []float64, l blas64.General) *Precision {
	p := &Precision{Mean: mean, Inverse: lowerInverse(l), LogDet: logDeterminant(l)}
	p.P = product(be, transposed, plain, p.Inverse, p.Inverse)
	return p
}

// Sorted is some rows of a table in the order of their numbers of holes, so that
// neighbours have systems of a like size to solve.
type Sorted struct {
	X     blas64.General
	Rows  []int
	Holes vec.Lists // of each of Rows

	// pairs has, for each of Rows, the place in a d×d matrix of each entry of its packed
	// system. Short rows are gathered three times as fast by it. It is empty if too large.
	pairs vec.Lists
}

// Sort sets s to the given rows of x, or to all of them if that is nil.
func (s *Sorted) Sort(x blas64.General, rows []int) {
	n := len(rows)
	if rows == nil {
		n = x.Rows
	}
	row := func(at int) int {
		if rows == nil {
			return at
		}
		return rows[at]
	}
	counts, starts := make([]int32, n), make([]int, x.Cols+2)
	for at := range n {
		for _, v := range dense.Row(x, row(at)) {
			if math.IsNaN(v) {
				counts[at]++
			}
		}
		starts[counts[at]+1]++
	}
	for h := range x.Cols {
		starts[h+1] += starts[h]
	}
	s.X, s.Rows = x, grown(s.Rows, n)
	for at, h := range counts {
		s.Rows[starts[h]] = row(at)
		starts[h]++
	}
	s.Holes.Reset()
	for _, i := range s.Rows {
		for j, v := range dense.Row(x, i) {
			if math.IsNaN(v) {
				s.Holes.Index = append(s.Holes.Index, int32(j))
			}
		}
		s.Holes.Close()
	}
	const mostPairs = 1 << 21
	s.pairs.Reset()
	total := 0
	for _, h := range counts {
		total += vec.Packed(int(h))
	}
	for at := 0; at < n && total <= mostPairs; at++ {
		s.pairs.Index = appendPairs(slices.Grow(s.pairs.Index, total-len(s.pairs.Index)), s.Holes.List(at), x.Cols)
		s.pairs.Close()
	}
}

func appendPairs(pairs, holes []int32, d int) []int32 {
	for a, j := range holes {
		for _, l := range holes[:a+1] {
			pairs = append(pairs, j*int32(d)+l)
		}
	}
	return pairs
}

// pairsOf returns the pairs of a row, which it lists in *buf if s has not.
func (s *Sorted) pairsOf(at int, buf *[]int32) []int32 {
	if at+1 < len(s.pairs.Start) {
		return s.pairs.List(at)
	}
	*buf = appendPairs((*buf)[:0], s.Holes.List(at), s.X.Cols)
	return *buf
}

// SweepRows is the most rows that a [Sweep] takes at once.
const SweepRows = 128

// A Sweep conditions Precisions on a few rows. The zero value is ready to use.
type Sweep struct {
	Centred  blas64.General // the rows less the mean, with each hole at its expectation
	LogProb  []float64      // of each row's observed cells
	Distance []float64      // their squared Mahalanobis distance

	centred, products, systems, sides, pivots, work []float64
	pairs                                           []int32
}

// Condition conditions p on rows [lo, hi) of s. Unless it is nil, covariance is
// called with each of those that has holes, and their packed covariance.
func (w *Sweep) Condition(be backend.Backend, p *Precision, s *Sorted, lo, hi int, covariance func(at int, packed []float64)) {
	const lanes = 8 // systems that SolvePacked takes at once
	n, d := hi-lo, len(p.Mean)
	w.Centred, w.LogProb, w.Distance = dense.Reuse(&w.centred, n, d), grown(w.LogProb, n), grown(w.Distance, n)
	for i := range n {
		r := dense.Row(w.Centred, i)
		copy(r, dense.Row(s.X, s.Rows[lo+i]))
		vec.Axpy(r, -1, p.Mean)
		for _, j := range s.Holes.List(lo + i) {
			r[j] = 0
		}
	}
	products := dense.Reuse(&w.products, n, d)
	be.Gemm(plain, plain, 1, w.Centred, p.P, 0, products)
	vec.RowDots(w.Distance, w.Centred, products)

	want := vec.WantNothing
	if covariance != nil {
		want = vec.WantInverse
	}
	for first := 0; first < n; first += lanes {
		rows := min(lanes, n-first)
		h := len(s.Holes.List(lo + first + rows - 1)) // a smaller system is bordered by the identity
		systems, sides, pivots := dense.Reuse(&w.systems, rows, vec.Packed(h)), dense.Reuse(&w.sides, rows, h), dense.Reuse(&w.pivots, rows, h)
		for i := range rows {
			gatherSystem(dense.Row(systems, i), dense.Row(sides, i), p.P.Data, dense.Row(products, first+i), s.Holes.List(lo+first+i), s.pairsOf(lo+first+i, &w.pairs))
		}
		vec.Float64.SolvePacked(systems, sides, pivots, want, &w.work)
		vec.Log(pivots.Data)
		for i := range rows {
			at := first + i
			holes, r, b := s.Holes.List(lo+at), dense.Row(w.Centred, at), dense.Row(products, at)
			fills, sum := dense.Row(sides, i), p.LogDet+float64(d-len(holes))*log2Pi
			for a, j := range holes {
				r[j] = -fills[a]
				w.Distance[at] -= fills[a] * b[j]
			}
			for _, logPivot := range dense.Row(pivots, i) {
				sum += logPivot
			}
			w.LogProb[at] = -(sum + w.Distance[at]) / 2
			if covariance != nil && len(holes) > 0 {
				covariance(lo+at, dense.Row(systems, i)[:vec.Packed(len(holes))])
			}
		}
	}
}

// gatherSystem packs Pₘₘ and bₘ, and borders them to the length of side.
func gatherSystem(system, side, p, b []float64, holes, pairs []int32) {
	packed := system[:len(pairs)]
	for at, from := range pairs {
		packed[at] = p[from]
	}
	for a, j := range holes {
		side[a] = b[j]
	}
	clear(system[vec.Packed(len(holes)):])
	for a := len(holes); a < len(side); a++ {
		system[vec.Packed(a)+a], side[a] = 1, 0
	}
}

// A Scatter is the E-step of a Precision: the expected sums of r and rrᵀ, for the
// rows r less its mean.
type Scatter struct {
	LogLikelihood float64
	Weight        float64 // of the rows
	Sum           []float64
	Squares       blas64.General // the lower triangle

	sweep   Sweep
	squares []float64
	roots   []float64 // of the rows' weights
}

// Reset empties e, for rows of d features.
func (e *Scatter) Reset(d int) {
	e.LogLikelihood, e.Weight, e.Sum, e.Squares = 0, 0, dense.Zeroed(e.Sum, d), dense.Reuse(&e.squares, d, d)
	clear(e.Squares.Data)
}

// Add adds rows [lo, hi) of s. With positive degrees of freedom they follow Student's t
// with p's scale, so that a far row weighs less (Little 1988), and LogLikelihood lacks a constant.
func (e *Scatter) Add(be backend.Backend, p *Precision, s *Sorted, lo, hi int, freedom float64) {
	e.sweep.Condition(be, p, s, lo, hi, func(at int, packed []float64) {
		squares, pairs := e.Squares.Data, s.pairsOf(at, &e.sweep.pairs)
		for from, v := range packed[:len(pairs)] {
			squares[pairs[from]] += v
		}
	})
	r := e.sweep.Centred
	e.roots = grown(e.roots, r.Rows)
	fill(e.roots, 1)
	e.LogLikelihood += vec.Dot(e.roots, e.sweep.LogProb)
	for i := 0; freedom > 0 && i < r.Rows; i++ {
		cells, distance := float64(r.Cols-len(s.Holes.List(lo+i))), max(0, e.sweep.Distance[i])
		e.roots[i] = math.Sqrt((freedom + cells) / (freedom + distance))
		e.LogLikelihood += (e.sweep.Distance[i] - (freedom+cells)*math.Log1p(distance/freedom)) / 2
		vec.Scale(dense.Row(r, i), e.roots[i])
	}
	be.Syrk(transposed, 1, r, 1, lower(e.Squares))
	vec.AddMulVecTrans(e.Sum, 1, r, e.roots)
	e.Weight += vec.Dot(e.roots, e.roots)
}

// Merge adds f to e.
func (e *Scatter) Merge(f *Scatter) {
	e.LogLikelihood, e.Weight = e.LogLikelihood+f.LogLikelihood, e.Weight+f.Weight
	vec.Axpy(e.Sum, 1, f.Sum)
	vec.Axpy(e.Squares.Data, 1, f.Squares.Data)
}

func lower(a blas64.General) blas64.Symmetric {
	return blas64.Symmetric{N: a.Rows, Stride: a.Stride, Data: a.Data, Uplo: blas.Lower}
}

// A Shrinkage is the conjugate prior of a Gaussian with a full covariance. It counts
// as Rows further rows for the covariance, and as one for the mean.
type Shrinkage struct {
	Rows       float64
	Mean       []float64
	Covariance blas64.General
}

// Solve takes the M-step of the [Factored] c, whose Precision p gave e over n rows.
// It sets the step to there and the gradient, and returns the log posterior at c.
func (s Shrinkage) Solve(be backend.Backend, c Component, p *Precision, e *Scatter, n int, gradient, step Part) float64 {
	d, weight := len(c.Mean), float64(n)+s.Rows
	offset, prior := make([]float64, d), 0.0
	copy(offset, s.Mean)
	vec.Axpy(offset, -1, c.Mean)
	vec.Axpy(e.Sum, 1, offset)
	move := dense.Row(step.Linear, d)
	for j := range d {
		move[j] = e.Sum[j] / (e.Weight + 1)
	}
	vec.MulVec(dense.Row(gradient.Linear, d), p.P, e.Sum)

	// e.Squares becomes the covariance about the old mean, and next that about the new.
	vec.Mirror(lower(e.Squares))
	next := dense.New(d, d)
	for j := range d {
		about, target, precision := dense.Row(e.Squares, j), dense.Row(s.Covariance, j), dense.Row(p.P, j)
		prior += s.Rows*vec.Dot(target, precision) + offset[j]*vec.Dot(offset, precision)
		vec.Axpy(about, s.Rows, target)
		vec.Axpy(about, offset[j], offset)
		vec.Scale(about, 1/weight)
		copy(dense.Row(next, j), about)
		vec.Axpy(dense.Row(next, j), -e.Sum[j]/weight, move)
	}
	cholesky(next)
	axes, slopes := dense.Rows(step.Linear, 0, d), dense.Rows(gradient.Linear, 0, d)
	vec.Transpose(axes, next)
	vec.Axpy(axes.Data, -1, c.W.Data)

	// For W = Lᵀ the gradient is weight·L⁻¹(SP − I), of which the upper triangle is free.
	be.Gemm(plain, plain, 1, e.Squares, p.P, 0, next)
	addDiagonal(next, d, -1)
	be.Gemm(plain, plain, weight, p.Inverse, next, 0, slopes)
	for j := range d {
		clear(dense.Row(slopes, j)[:j])
	}
	clear(gradient.LogNoise)
	clear(step.LogNoise)
	return e.LogLikelihood - (s.Rows*p.LogDet+prior)/2
}
