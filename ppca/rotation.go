package ppca

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/rotate"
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

var rotations = []rotate.Method{
	Unrotated: {}, Varimax: {Orthomax: true, Gamma: 1}, Quartimax: {Orthomax: true}, Promax: {Orthomax: true, Gamma: 1, Promax: true},
}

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
	shares := c.Variances()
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
	standardised := lingauss.Scaled(c.W, lingauss.Reciprocals(lingauss.Roots(c.Variances())))

	turn, err := rotations[r].Find(m.serial, standardised)
	if err != nil {
		return nil, err
	}
	turned := func(w blas64.General) *mat.Dense { return transposedDense(rotate.Apply(m.serial, turn, w)) }
	f := &Factors{
		Loadings: turned(c.W), Standardised: turned(standardised),
		Correlations: mat.NewSymDense(m.k, nil), FromLatent: transposedDense(turn),
	}
	if r != Promax {
		f.Correlations = mat.NewSymDense(m.k, dense.Identity(m.k).Data)
		return f, nil
	}
	if err := f.FromLatent.Inverse(mat.NewDense(m.k, m.k, turn.Data)); err != nil {
		return nil, rotate.ErrDependent
	}
	f.Correlations.SymOuterK(1, f.FromLatent.T())
	return f, nil
}
