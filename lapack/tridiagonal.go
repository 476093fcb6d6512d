package lapack

import (
	"math"

	"github.com/goppca/goppca/internal/vec"
)

// A tridiagonal is a symmetric matrix with diagonal d. e[i] joins rows i and
// i+1, and its last element is zero.
type tridiagonal struct{ d, e []float64 }

// normalise scales t by a power of two, which it returns, so that its
// eigenvalues lie well within (−1, 1).
func (t tridiagonal) normalise() float64 {
	norm, above := 0.0, 0.0
	for i, d := range t.d {
		below := math.Abs(t.e[i])
		norm, above = max(norm, above+math.Abs(d)+below), below
	}
	factor := unitFactor(1.01 * norm)
	vec.Scale(t.d, factor)
	vec.Scale(t.e, factor)
	return factor
}

func (t tridiagonal) workSize() int { return 2 * len(t.d) }

// leastPivot is the rounding in a pivot of T − shift·I.
func leastPivot(shift float64) float64 { return eps*math.Abs(shift) + negligible }

// solve overwrites x with (T − shift·I)⁻¹·x by elimination with row exchanges.
// It raises a pivot that is within rounding of zero, since the shift is meant
// to make the matrix all but singular.
func (t tridiagonal) solve(x []float64, shift float64, work []float64) {
	n := len(x)
	d, e, u1, u2 := t.d[:n], t.e[:n], work[:n], work[n:][:n]
	least := leastPivot(shift)
	p, q, b := d[0]-shift, e[0], x[0] // the row that has yet to be a pivot row
	for i := 1; i < n; i++ {
		if math.Abs(p) < least {
			p = math.Copysign(least, p)
		}
		sub, diag := e[i-1], d[i]-shift
		if math.Abs(p) >= math.Abs(sub) {
			r := 1 / p
			u1[i-1], u2[i-1], x[i-1] = q*r, 0, b*r
			p, q, b = diag-sub*q*r, e[i], x[i]-sub*r*b
		} else {
			r := 1 / sub
			m := p * r
			u1[i-1], u2[i-1], x[i-1] = diag*r, e[i]*r, x[i]*r
			p, q, b = q-m*diag, -m*e[i], b-m*x[i]
		}
	}
	x1, x2 := b/math.Copysign(max(math.Abs(p), least), p), 0.0
	x[n-1] = x1
	for i := n - 2; i >= 0; i-- {
		x1, x2 = x[i]-u2[i]*x2-u1[i]*x1, x1
		x[i] = x1
	}
}

// residual returns ‖T·x − value·x‖.
func (t tridiagonal) residual(x []float64, value float64) float64 {
	n := len(x)
	d, e := t.d[:n], t.e[:n]
	squares, above := 0.0, 0.0
	for i := range n - 1 {
		r := above + (d[i]-value)*x[i] + e[i]*x[i+1]
		squares, above = squares+r*r, e[i]*x[i]
	}
	r := above + (d[n-1]-value)*x[n-1]
	return math.Sqrt(squares + r*r)
}

// A bidiagonal is an upper bidiagonal matrix B in the form of Golub and Kahan
// (1965): a tridiagonal of twice the size, with a zero diagonal, whose e
// alternates between B's diagonal and superdiagonal. Its eigenvalues are ±σ,
// and the even elements of its eigenvectors are B's right singular vectors.
type bidiagonal struct{ tridiagonal }

func (b bidiagonal) workSize() int { return 3 * len(b.d) }

// solve overwrites x with a multiple of (Bᵀ·B − shift²·I)⁻¹·x, without forming
// the product, which would lose the small singular values.
func (b bidiagonal) solve(x []float64, shift float64, work []float64) {
	both := work[:len(b.d)]
	for i, v := range x {
		both[2*i], both[2*i+1] = v, 0
	}
	b.tridiagonal.solve(both, max(shift, negligible), work[len(both):])
	for i := range x {
		x[i] = both[2*i]
	}
}

// residual returns the larger of ‖Bᵀ·B·x − value²·x‖ and |‖B·x‖ − value|. The
// first alone would pass any mixture of the small singular vectors.
func (b bidiagonal) residual(x []float64, value float64) float64 {
	var squares, image, above float64
	for i, v := range x {
		u := b.e[2*i] * v
		if i+1 < len(x) {
			u += b.e[2*i+1] * x[i+1]
		}
		r := above + b.e[2*i]*u - value*value*v
		squares, image, above = squares+r*r, image+u*u, b.e[2*i+1]*u
	}
	return max(math.Sqrt(squares), math.Abs(math.Sqrt(image)-value))
}
