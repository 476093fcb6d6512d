package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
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

	// Rough says that about four digits will do, and that the features are standardised.
	Rough bool

	largest float64 // entry of P
}

// formatFor returns the format in which to solve a system of so many holes.
func (p *Precision) formatFor(holes int) vec.Format {
	const (
		fewest  = 48  // holes, from which the solution is most of a row's cost
		largest = 1e3 // the reciprocal of a feature's residual variance, at which float32 still keeps four digits
	)
	if p.Rough && holes >= fewest && p.largest < largest && isa.Current() != isa.None {
		return vec.Float32
	}
	return vec.Float64
}

// Covariance returns the d×d covariance of c.
func (c Component) Covariance(be backend.Backend) blas64.General {
	a := product(be, transposed, plain, c.W, c.W)
	for j, noise := range c.Noise {
		dense.Row(a, j)[j] += noise
	}
	return a
}

// panelRows is the height of the panels in which a triangular matrix is multiplied: enough
// for a product to run at full speed, and so few that it meets few of the zeros.
const panelRows = 48

// Factored returns the Gaussian with the given covariance as a component with d
// triangular axes and no noise.
func Factored(be backend.Backend, mean []float64, covariance blas64.General) Component {
	c := Component{Mean: mean, W: dense.New(len(mean), len(mean)), Noise: make([]float64, len(mean))}
	upperFactor(be, c.W, covariance)
	return c
}

// upperFactor sets r to Lᵀ, for the L that cholesky gives of the symmetric a.
func upperFactor(be backend.Backend, r, a blas64.General) {
	dense.Copy(r, a)
	sound := a.Rows > panelRows && backend.Cholesky(be, r)
	for j := 0; sound && j < a.Rows; j++ {
		pivot := dense.Row(r, j)[j]
		sound = pivot*pivot > smallestPivot*dense.Row(a, j)[j]
	}
	if !sound {
		l := dense.Clone(a)
		cholesky(l)
		vec.Transpose(r, l)
	}
}

// NewPrecision prepares the Gaussian with the given covariance, in O(d³).
func NewPrecision(be backend.Backend, mean []float64, covariance blas64.General) *Precision {
	return FactoredPrecision(be, Factored(be, mean, covariance))
}

// FactoredPrecision is NewPrecision for a component from [Factored].
func FactoredPrecision(be backend.Backend, c Component) *Precision {
	p := new(Precision)
	p.Set(be, c)
	return p
}

// Set makes p the [FactoredPrecision] of c, in the memory that p has.
func (p *Precision) Set(be backend.Backend, c Component) {
	d := len(c.Mean)
	p.Mean, p.LogDet, p.P, p.Inverse = c.Mean, logDeterminant(c.W), dense.Reuse(&p.P.Data, d, d), dense.Reuse(&p.Inverse.Data, d, d)
	dense.Clear(p.Inverse)
	for lo := 0; lo < d; lo += panelRows {
		hi := min(d, lo+panelRows)
		corner, left := lowerInverse(dense.Transposed(dense.Slice(c.W, lo, hi, lo, hi))), dense.Slice(p.P, 0, hi-lo, 0, lo)
		dense.Copy(dense.Slice(p.Inverse, lo, hi, lo, hi), corner)
		be.Gemm(transposed, plain, 1, dense.Slice(c.W, 0, lo, lo, hi), dense.Slice(p.Inverse, 0, lo, 0, lo), 0, left)
		be.Gemm(plain, plain, -1, corner, left, 0, dense.Slice(p.Inverse, lo, hi, 0, lo))
	}
	dense.Clear(p.P)
	for lo := 0; lo < d; lo += panelRows {
		hi := min(d, lo+panelRows)
		be.Syrk(transposed, 1, dense.Slice(p.Inverse, lo, hi, 0, hi), 1, lower(dense.Slice(p.P, 0, hi, 0, hi)))
	}
	vec.Mirror(lower(p.P))
	p.largest = 0
	for j := range d {
		p.largest = max(p.largest, dense.Row(p.P, j)[j])
	}
}

// Sorted is some rows of a table in the order of their numbers of holes, so that
// neighbours have systems of a like size to solve.
type Sorted struct {
	X     blas64.General
	Rows  []int
	Holes vec.Lists // of each of Rows

	// pairs has, for the first of Rows, the place in a d×d matrix of each entry of their packed
	// systems. Short rows are gathered three times as fast by it.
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
	const mostPairs, mostHoles = 1 << 21, 48 // in all, and in a row that gains by them
	listed, total := 0, 0
	for ; listed < n && total < mostPairs && len(s.Holes.List(listed)) <= mostHoles; listed++ {
		total += vec.Packed(len(s.Holes.List(listed)))
	}
	s.pairs.Reset()
	s.pairs.Index = slices.Grow(s.pairs.Index, total)
	for at := range listed {
		holes := s.Holes.List(at)
		for a, j := range holes {
			for _, l := range holes[:a+1] {
				s.pairs.Index = append(s.pairs.Index, j*int32(x.Cols)+l)
			}
		}
		s.pairs.Close()
	}
}

// gather packs the entries of the d×d matrix a that lie between the holes of a row, and
// extends them to order h by the identity.
func gather[T float32 | float64](s *Sorted, packed []T, a []float64, at, h int) {
	holes := s.Holes.List(at)
	clear(packed[vec.Packed(len(holes)):vec.Packed(h)])
	for i := len(holes); i < h; i++ {
		packed[vec.Packed(i)+i] = 1
	}
	if at+1 < len(s.pairs.Start) {
		pairs := s.pairs.List(at)
		packed = packed[:len(pairs)]
		for to, from := range pairs {
			packed[to] = T(a[from])
		}
		return
	}
	for i, j := range holes {
		row, out := a[int(j)*s.X.Cols:], packed[vec.Packed(i):][:i+1]
		for to, from := range holes[:len(out)] {
			out[to] = T(row[from])
		}
	}
}

// scatter adds packed to the entries that gather takes.
func (s *Sorted) scatter(a, packed []float64, at int) {
	if at+1 < len(s.pairs.Start) {
		pairs := s.pairs.List(at)
		packed = packed[:len(pairs)]
		for from, to := range pairs {
			a[to] += packed[from]
		}
		return
	}
	holes := s.Holes.List(at)
	for i, j := range holes {
		row, in := a[int(j)*s.X.Cols:], packed[vec.Packed(i):][:i+1]
		for from, to := range holes[:len(in)] {
			row[to] += in[from]
		}
	}
}

// SweepRows is the most rows that a [Sweep] takes at once.
const SweepRows = 128

// A Sweep conditions Precisions on a few rows. The zero value is ready to use.
type Sweep struct {
	Centred  blas64.General // the rows less the mean, with each hole at its expectation
	LogProb  []float64      // of each row's observed cells
	Distance []float64      // their squared Mahalanobis distance

	centred, products, systems, sides, pivots, widened, work []float64
}

// Condition conditions p on rows [lo, hi) of s. Unless it is nil, covariance is
// called with each of those that has holes, and their packed covariance.
func (w *Sweep) Condition(be backend.Backend, p *Precision, s *Sorted, lo, hi int, covariance func(at int, packed []float64)) {
	const lanes = 8 // systems that SolvePacked takes at once in float64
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
	for first, rows := 0, 0; first < n; first += rows {
		format := p.formatFor(len(s.Holes.List(lo + first)))
		rows = min(lanes<<format, n-first)
		h := len(s.Holes.List(lo + first + rows - 1))
		systems, sides, pivots := dense.Reuse(&w.systems, rows, format.Words(vec.Packed(h))), dense.Reuse(&w.sides, rows, h), dense.Reuse(&w.pivots, rows, h)
		clear(sides.Data)
		for i := range rows {
			if format == vec.Float32 {
				gather(s, vec.AsSingle(dense.Row(systems, i)), p.P.Data, lo+first+i, h)
			} else {
				gather(s, dense.Row(systems, i), p.P.Data, lo+first+i, h)
			}
			side, b := dense.Row(sides, i), dense.Row(products, first+i)
			for a, j := range s.Holes.List(lo + first + i) {
				side[a] = b[j]
			}
		}
		format.SolvePacked(systems, sides, pivots, want, &w.work)
		vec.Log(pivots.Data)
		for i := range rows {
			at := first + i
			holes, r, b := s.Holes.List(lo+at), dense.Row(w.Centred, at), dense.Row(products, at)
			fills, sum := dense.Row(sides, i), p.LogDet+float64(d-len(holes))*log2Pi
			distance := w.Distance[at]
			for a, j := range holes {
				r[j] = -fills[a]
				distance -= fills[a] * b[j]
			}
			for _, logPivot := range dense.Row(pivots, i) {
				sum += logPivot
			}
			w.Distance[at], w.LogProb[at] = distance, -(sum+distance)/2
			if covariance != nil && len(holes) > 0 {
				packed := dense.Row(systems, i)
				if format == vec.Float32 {
					packed = dense.Reuse(&w.widened, 1, vec.Packed(len(holes))).Data
					format.Load(packed, dense.Row(systems, i), 0)
				}
				covariance(lo+at, packed[:vec.Packed(len(holes))])
			}
		}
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
	e.sweep.Condition(be, p, s, lo, hi, func(at int, packed []float64) { s.scatter(e.Squares.Data, packed, at) })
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
	axes, slopes := dense.Rows(step.Linear, 0, d), dense.Rows(gradient.Linear, 0, d)
	next := slopes // until they are found
	for j := range d {
		about, target, precision := dense.Row(e.Squares, j), dense.Row(s.Covariance, j), dense.Row(p.P, j)
		prior += s.Rows*vec.Dot(target, precision) + offset[j]*vec.Dot(offset, precision)
		vec.Axpy(about, s.Rows, target)
		vec.Axpy(about, offset[j], offset)
		vec.Scale(about, 1/weight)
		copy(dense.Row(next, j), about)
		vec.Axpy(dense.Row(next, j), -e.Sum[j]/weight, move)
	}
	upperFactor(be, axes, next)
	vec.Axpy(axes.Data, -1, c.W.Data)

	// For W = Lᵀ the gradient is weight·L⁻¹(SP − I), of which the upper triangle is free.
	for lo := 0; lo < d; lo += panelRows {
		hi := min(d, lo+panelRows)
		panel := dense.Reuse(&e.sweep.products, hi-lo, d)
		be.Gemm(plain, plain, 1, dense.Slice(p.Inverse, lo, hi, 0, hi), dense.Rows(e.Squares, 0, hi), 0, panel)
		be.Gemm(plain, plain, weight, panel, dense.Cols(p.P, lo, d), 0, dense.Slice(slopes, lo, hi, lo, d))
	}
	for j := range d {
		clear(dense.Row(slopes, j)[:j])
		dense.Row(slopes, j)[j] -= weight * dense.Row(p.Inverse, j)[j]
	}
	clear(gradient.LogNoise)
	clear(step.LogNoise)
	return e.LogLikelihood - (s.Rows*p.LogDet+prior)/2
}
