// Package rotate finds, among the loadings that give the same density, those that
// are easiest to read. Loadings are k×d, with a factor in each row.
package rotate

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A Method is a rotation. The zero value only orders the factors and sets their signs.
type Method struct {
	Orthomax bool
	Gamma    float64 // orthomax's weight: 1 is varimax, and 0 quartimax
	Promax   bool    // go on to correlated factors
}

// ErrDependent reports loadings that promax cannot rotate.
var ErrDependent = errors.New("ppca: promax needs k independent factors, and the loadings have fewer: use a smaller k, or varimax")

// tiny stands in for a length of 0, so that zeros stay zeros when divided by it.
const tiny = 1e-300

// Find returns the k×k matrix that rotates the standardised loadings.
func (m Method) Find(be backend.Backend, standardised blas64.General) (turn blas64.General, err error) {
	if turn = dense.Identity(standardised.Rows); m.Orthomax {
		orthomax(turn, standardised, m.Gamma)
	}
	if m.Promax {
		if turn, err = promax(be, turn, standardised); err != nil {
			return turn, err
		}
	}
	return arranged(turn, Apply(be, turn, standardised)), nil
}

// Apply returns turn·a.
func Apply(be backend.Backend, turn, a blas64.General) blas64.General {
	c := dense.New(turn.Rows, a.Cols)
	be.Gemm(blas.NoTrans, blas.NoTrans, 1, turn, a, 0, c)
	return c
}

// orthomax applies to turn the plane rotations that maximise
//
//	Σ a⁴ − γ/d · Σ_factors (Σ_features a²)²
//
// over the k×d loadings a, with each feature's scaled to length 1 (Kaiser 1958).
func orthomax(turn, loadings blas64.General, gamma float64) {
	const sweeps, settled = 1000, 1e-10
	byFeature := dense.Transposed(loadings)
	for j := range byFeature.Rows {
		floats.Scale(1/max(floats.Norm(dense.Row(byFeature, j), 2), tiny), dense.Row(byFeature, j))
	}
	a := dense.Transposed(byFeature)
	for sweep, largest := 0, 1.0; sweep < sweeps && largest > settled; sweep++ {
		largest = 0
		for p := range a.Rows {
			for q := range p {
				angle := bestAngle(dense.Row(a, q), dense.Row(a, p), gamma)
				rotateRows(a, q, p, angle)
				rotateRows(turn, q, p, angle)
				largest = max(largest, math.Abs(angle))
			}
		}
	}
}

// bestAngle returns the turn of two factors that maximises orthomax's
// criterion, or 0 if every turn does.
func bestAngle(x, y []float64, gamma float64) float64 {
	var squares, fourths complex128
	for j := range x {
		z := complex(x[j], y[j])
		z *= z
		squares, fourths = squares+z, fourths+z*z
	}
	d := float64(len(x))
	harmonic := fourths - complex(gamma/d, 0)*squares*squares
	if math.Hypot(real(harmonic), imag(harmonic)) < 1e-13*d {
		return 0
	}
	return math.Atan2(imag(harmonic), real(harmonic)) / 4
}

func rotateRows(a blas64.General, p, q int, angle float64) {
	sin, cos := math.Sincos(angle)
	x, y := dense.Row(a, p), dense.Row(a, q)
	for j := range x {
		x[j], y[j] = cos*x[j]+sin*y[j], cos*y[j]-sin*x[j]
	}
}

// promax continues a varimax turn by regressing the signed fourth powers of the
// loadings on the loadings, and gives each factor unit variance (Hendrickson and
// White 1964).
func promax(be backend.Backend, varimax, standardised blas64.General) (blas64.General, error) {
	const dependent = 1e10 // a condition number
	loadings := mat.NewDense(standardised.Cols, varimax.Rows, dense.Transposed(Apply(be, varimax, standardised)).Data)
	var target, oblique, inverse mat.Dense
	target.Apply(func(_, _ int, a float64) float64 { return a * a * a * math.Abs(a) }, loadings)
	for i := range varimax.Rows {
		column := target.ColView(i).(*mat.VecDense)
		column.ScaleVec(1/max(column.Norm(2), tiny), column)
	}
	if mat.Cond(loadings, 2) > dependent || oblique.Solve(loadings, &target) != nil || inverse.Inverse(&oblique) != nil {
		return varimax, ErrDependent
	}
	turn := dense.Transposed(oblique.RawMatrix())
	for i := range varimax.Rows {
		floats.Scale(floats.Norm(inverse.RawRowView(i), 2), dense.Row(turn, i))
	}
	return Apply(be, turn, varimax), nil
}

// arranged returns turn with its rows in order of the sums of squares of the
// loadings that it gives, and signed so that their sums are positive.
func arranged(turn, loadings blas64.General) blas64.General {
	sizes, order := make([]float64, turn.Rows), make([]int, turn.Rows)
	for i := range sizes {
		sizes[i] = -vec.Dot(dense.Row(loadings, i), dense.Row(loadings, i))
	}
	floats.ArgsortStable(sizes, order)
	sorted := dense.New(turn.Rows, turn.Cols)
	for to, from := range order {
		floats.ScaleTo(dense.Row(sorted, to), math.Copysign(1, floats.Sum(dense.Row(loadings, from))), dense.Row(turn, from))
	}
	return sorted
}
