package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// conditionByQR conditions row i without forming its precision, which would
// round away the prior when the noise is low and few cells are observed, or when
// a feature in far larger units is missing. It solves the least-squares problem
//
//	min |Fᵀu|² + Σⱼ (rⱼ − qⱼᵀu)²
//
// in O(k²) for each observed cell. Covariances add a root of their sum as k+1
// more equations.
func (b *Block) conditionByQR(i int, second []float64, want vec.Want) {
	const panel = 256 // features taken in at a time
	c, k := b.C, b.C.K
	work := dense.Reuse(&b.scratch, 3*k+2, k+1+max(k+1, min(panel, c.D)))
	equations, r, inverse := dense.Rows(work, 0, k+1), dense.Slice(work, k+1, 2*k+2, 0, k+1), dense.Slice(work, 2*k+2, 3*k+2, 0, k)
	for l := range k + 1 {
		clear(dense.Row(r, l))
	}
	dense.Transpose(dense.Slice(r, 0, k, 0, k), c.F)
	constant := 0.0 // of the uncertainty's term, which LogProb has
	if c.Covariances != nil {
		packed, root := make([]float64, c.termsWidth()), dense.New(k+1, k+1)
		b.addUncertainty(packed, i)
		addPacked(root, packed)
		cholesky(root)
		vec.Scale(dense.Row(root, k), -1)
		dense.Transpose(dense.Cols(equations, 0, k+1), r)
		dense.Copy(dense.Cols(equations, k+1, 2*k+2), root)
		gramSchmidt(r, dense.Cols(equations, 0, 2*k+2))
		constant = packed[c.constantTerm()]
	}
	row := b.Row(i)
	for lo := 0; lo < c.D; lo += panel {
		dense.Transpose(dense.Cols(equations, 0, k+1), r)
		cells := b.observedEquations(dense.Cols(equations, k+1, equations.Cols), row[:min(lo+panel, c.D)], lo)
		gramSchmidt(r, dense.Cols(equations, 0, k+1+cells))
	}
	b.Distance[i] = dense.Row(r, k)[k]*dense.Row(r, k)[k] - constant

	// With R = [T y], the mean is T⁻¹y and the covariance T⁻¹T⁻ᵀ.
	u := b.Mean(i)
	for j := k - 1; j >= 0; j-- {
		row, out := dense.Row(r, j), dense.Row(inverse, j)
		b.LogProb[i] += 2 * math.Log(row[j])
		u[j] = (row[k] - vec.Dot(row[j+1:k], u[j+1:])) / row[j]
		clear(out)
		out[j] = 1 / row[j]
		for l := j + 1; l < k; l++ {
			vec.Axpy(out, -row[l]/row[j], dense.Row(inverse, l))
		}
	}
	for j := range k {
		vec.MulVec(second[vec.Packed(j):][:j+1], dense.Rows(inverse, 0, j+1), dense.Row(inverse, j))
	}
	if want == vec.WantMoment {
		addOuter(second, u)
	}
}

// observedEquations gives dst a column [qⱼ; rⱼ] for each observed cell of row
// from the first on, and returns how many there are.
func (b *Block) observedEquations(dst blas64.General, row []float64, first int) int {
	c := b.C
	b.list = b.list[:0]
	residuals := dense.Row(dst, c.K)
	for j := first; j < len(row); j++ {
		if !math.IsNaN(row[j]) {
			residuals[len(b.list)] = (row[j] - c.Mean[j]) * c.whiten[j]
			b.list = append(b.list, int32(j))
		}
	}
	for l := range c.K {
		q, out := dense.Row(c.Q, l), dense.Row(dst, l)[:len(b.list)]
		for at, j := range b.list {
			out[at] = q[j]
		}
	}
	return len(b.list)
}

// gramSchmidt sets the upper triangular r so that rᵀr = aaᵀ, and destroys a. In
// this, its modified form, it is as stable as Householder QR (Björck and Paige 1992).
func gramSchmidt(r, a blas64.General) {
	for i := range a.Rows {
		pivot, out := dense.Row(a, i), dense.Row(r, i)
		square := vec.Dot(pivot, pivot)
		clear(out[:i])
		out[i] = math.Sqrt(square)
		for j := i + 1; j < a.Rows; j++ {
			overlap := vec.Dot(pivot, dense.Row(a, j))
			out[j] = overlap / out[i]
			vec.Axpy(dense.Row(a, j), -overlap/square, pivot)
		}
	}
}
