// Package lingauss is the core that every model shares: conditioning on a
// row's observed cells, the sums of an E-step, the M-step and the loop.
//
// A component is the linear-Gaussian model
//
//	x = μ + Wᵀz + ε,   z ~ N(0, I),   ε ~ N(0, diag ψ)
//
// with W stored k×d. The arithmetic is done on whitened rows r = (x−μ)/√ψ and
// on a latent u with z = Fᵀu, where F is chosen so that the rows of [F Q],
// Q = FW/√ψ, are orthonormal. Then r = Qᵀu + N(0, I), the prior precision of u
// is FFᵀ, and a complete row has the posterior N(Qr, I). Each hole j takes qⱼqⱼᵀ
// off that precision, so a pivot measures lost accuracy in any units.
package lingauss

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A Component is one Gaussian, N(Mean, WᵀW + diag(Noise)).
type Component struct {
	Mean  []float64
	W     blas64.General // k×d
	Noise []float64
}

// A Mixture is one or more components of the same shape. Its weights are
// positive and sum to 1.
type Mixture struct {
	Weights    []float64
	Components []Component
}

// Single returns the mixture whose only component is c.
func Single(c Component) Mixture { return Mixture{[]float64{1}, []Component{c}} }

// Dims returns the numbers of features and of latent dimensions.
func (m Mixture) Dims() (d, k int) { return len(m.Components[0].Mean), m.Components[0].W.Rows }

// Clone returns a copy of c that shares nothing with it.
func (c Component) Clone() Component {
	return Component{slices.Clone(c.Mean), dense.Clone(c.W), slices.Clone(c.Noise)}
}

// Canonical returns the same density with the rows of W/√ψ orthogonal, and
// their lengths, longest first.
func (c Component) Canonical(ctx context.Context, be backend.Backend) (Component, []float64, error) {
	sd := Roots(c.Noise)
	w, lengths := dense.New(c.W.Rows, c.W.Cols), make([]float64, c.W.Rows)
	if err := be.SVD(ctx, Scaled(c.W, Reciprocals(sd)), lengths, w); err != nil {
		return c, nil, err
	}
	for i, s := range lengths {
		floats.Scale(s, dense.Row(w, i))
		floats.Mul(dense.Row(w, i), sd)
	}
	c.W = w
	return c, lengths, nil
}

// Canonical applies Component.Canonical to each component.
func (m Mixture) Canonical(ctx context.Context, be backend.Backend) (_ Mixture, lengths [][]float64, err error) {
	m.Components, lengths = slices.Clone(m.Components), make([][]float64, len(m.Components))
	for g, c := range m.Components {
		if m.Components[g], lengths[g], err = c.Canonical(ctx, be); err != nil {
			return m, nil, err
		}
	}
	return m, lengths, nil
}

// Roots returns the square roots of x.
func Roots(x []float64) []float64 {
	y := make([]float64, len(x))
	for j, v := range x {
		y[j] = math.Sqrt(v)
	}
	return y
}

// Reciprocals returns 1/x.
func Reciprocals(x []float64) []float64 {
	y := make([]float64, len(x))
	for j, v := range x {
		y[j] = 1 / v
	}
	return y
}

// Scaled returns a copy of a with column j multiplied by by[j].
func Scaled(a blas64.General, by []float64) blas64.General {
	s := dense.New(a.Rows, a.Cols)
	vec.MulRows(s, a, by)
	return s
}
