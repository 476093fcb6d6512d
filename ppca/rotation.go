package ppca

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Rotation is a rule for choosing, among the loadings that give the same
// density, those that are easiest to read.
type Rotation int

// The rotations. Each weighs the features alike (Kaiser's normalisation).
const (
	Unrotated Rotation = iota // the model's own factors
	Varimax                   // uncorrelated factors, each with few large loadings
	Quartimax                 // uncorrelated factors, few of them to each feature
	Promax                    // correlated factors: varimax, sharpened by the power 4
)

var rotationNames = []string{"none", "varimax", "quartimax", "promax"}

// String returns none, varimax, quartimax or promax.
func (r Rotation) String() string { return nameOf("Rotation", rotationNames, int(r)) }

// Factors are a model's latent dimensions after a rotation. They give the same
// density, with the covariance
//
//	Loadings · Correlations · Loadingsᵀ + diag ψ
//
// They are ordered by their sums of squared standardised loadings, and the
// standardised loadings of each have a positive sum.
type Factors struct {
	Loadings     *mat.Dense    // d×k, in the input's units
	Standardised *mat.Dense    // d×k, with each feature's variance under the model as 1
	Correlations *mat.SymDense // k×k; the identity, except after Promax

	// FromLatent is k×k. The results of [Model.LatentTo], times it, are the
	// expected values of these factors.
	FromLatent *mat.Dense
}

// Communalities returns the share of each feature's variance under the model
// that the factors explain. The rest is its uniqueness. No rotation changes it.
func (m *Model) Communalities() []float64 {
	c := m.params.Components[0]
	shares := variancesOf(c)
	for j, variance := range shares {
		shares[j] = 1 - c.Noise[j]/variance
	}
	return shares
}

// Rotate returns the factors of a model with one group and k > 0. It fails for
// Promax if a factor has no loadings.
func (m *Model) Rotate(r Rotation) (_ *Factors, err error) {
	defer guard(&err)
	switch {
	case r < Unrotated || r > Promax:
		return nil, fmt.Errorf("ppca: unknown rotation %v", r)
	case m.Groups() > 1:
		return nil, errors.New("ppca: each group of a mixture has its own factors: rotate Group(g)")
	case m.k == 0:
		return nil, errors.New("ppca: the model has no factors (k = 0)")
	}
	c := m.params.Components[0]
	standardised := lingauss.Scaled(c.W, lingauss.Reciprocals(lingauss.Roots(variancesOf(c))))

	// The new loadings, a factor to a row, are turn·W.
	turn := dense.Identity(m.k)
	switch r {
	case Varimax, Promax:
		orthomax(turn, standardised, 1)
	case Quartimax:
		orthomax(turn, standardised, 0)
	}
	if r == Promax {
		if turn, err = m.promax(turn, standardised); err != nil {
			return nil, err
		}
	}
	turn = arranged(turn, m.times(turn, standardised))

	f := &Factors{
		Loadings: transposedDense(m.times(turn, c.W)), Standardised: transposedDense(m.times(turn, standardised)),
		Correlations: mat.NewSymDense(m.k, nil), FromLatent: transposedDense(turn),
	}
	if r != Promax {
		f.Correlations = mat.NewSymDense(m.k, dense.Identity(m.k).Data)
		return f, nil
	}
	if err := f.FromLatent.Inverse(mat.NewDense(m.k, m.k, turn.Data)); err != nil {
		return nil, errNoPromax
	}
	f.Correlations.SymOuterK(1, f.FromLatent.T())
	return f, nil
}

var errNoPromax = errors.New("ppca: promax needs k independent factors, and the loadings have fewer: use a smaller k, or varimax")

func (m *Model) times(a, b blas64.General) blas64.General {
	c := dense.New(a.Rows, b.Cols)
	m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, a, b, 0, c)
	return c
}

// orthomax applies to turn the plane rotations that maximise
//
//	Σ a⁴ − γ/d · Σ_factors (Σ_features a²)²
//
// over the k×d loadings a, with each feature's scaled to length 1 (Kaiser 1958).
func orthomax(turn, loadings blas64.General, gamma float64) {
	const sweeps, settled = 1000, 1e-10
	lengths := variancesOf(lingauss.Component{W: loadings, Noise: make([]float64, loadings.Cols)})
	for j, square := range lengths {
		lengths[j] = math.Sqrt(max(square, smallestNoise))
	}
	a := lingauss.Scaled(loadings, lingauss.Reciprocals(lengths))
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
	pull := fourths - complex(gamma/d, 0)*squares*squares
	if math.Hypot(real(pull), imag(pull)) < 1e-13*d {
		return 0
	}
	return math.Atan2(imag(pull), real(pull)) / 4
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
func (m *Model) promax(varimax, standardised blas64.General) (blas64.General, error) {
	const dependent = 1e10
	loadings := transposedDense(m.times(varimax, standardised))
	var target, oblique, inverse mat.Dense
	target.Apply(func(_, _ int, a float64) float64 { return a * a * a * math.Abs(a) }, loadings)
	for i := range m.k {
		column := target.ColView(i).(*mat.VecDense)
		column.ScaleVec(1/max(column.Norm(2), smallestNoise), column)
	}
	if mat.Cond(loadings, 2) > dependent || oblique.Solve(loadings, &target) != nil || inverse.Inverse(&oblique) != nil {
		return varimax, errNoPromax
	}
	turn := dense.Transposed(oblique.RawMatrix())
	for i := range m.k {
		floats.Scale(floats.Norm(inverse.RawRowView(i), 2), dense.Row(turn, i))
	}
	return m.times(turn, varimax), nil
}

// arranged returns turn with its rows in the order, and with the signs, that
// Factors promises for the loadings it gives.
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
