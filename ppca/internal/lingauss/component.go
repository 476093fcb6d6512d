// Package lingauss is the core that every model shares: conditioning on a
// row's observed cells, the E-step and the M-step.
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
//
// In the order of an iteration:
//
//	conditioner.go  a component in that basis
//	block.go        the posterior of each row of a block, by the route for its holes:
//	                none, a few (downdated.go), more (factored.go, terms.go), or
//	                ill-conditioned (qr.go)
//	estep.go        the E-step, which adds those up (sums.go, moments.go)
//	mstep.go        the M-step: a regression for each feature (systems.go), and its
//	                noise (noise.go); variational.go adds the prior (prior.go)
//
// Six files hold only faster ways to the same sums, which tests hold to
// the general one: complete.go, stacked.go, cells.go, stored.go, single.go and wide.go.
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

	// Covariances is nil if Mean and W are taken as known. Otherwise they are the
	// means of a variational posterior, over which conditioning averages: a row's
	// log-density is then its term in the variational lower bound.
	Covariances *Covariances
}

// A Mixture is one or more components, whose weights are positive and sum to 1.
// They differ in their number of axes only where a prior has pruned some.
type Mixture struct {
	Weights    []float64
	Components []Component
}

// Single returns the mixture whose only component is c.
func Single(c Component) Mixture { return Mixture{[]float64{1}, []Component{c}} }

// Dims returns the number of features, and the most axes that a component has.
func (m Mixture) Dims() (d, k int) {
	for _, c := range m.Components {
		k = max(k, c.W.Rows)
	}
	return len(m.Components[0].Mean), k
}

// Mapped returns m with each component g replaced by f(g, component).
func (m Mixture) Mapped(f func(g int, c Component) Component) Mixture {
	m.Components = slices.Clone(m.Components)
	for g, c := range m.Components {
		m.Components[g] = f(g, c)
	}
	return m
}

// Known returns c without its Covariances, and with k axes: its first, and then zeros.
func (c Component) Known(k int) Component {
	if c.Covariances = nil; k != c.W.Rows {
		w := dense.New(k, c.W.Cols)
		dense.Copy(w, dense.Rows(c.W, 0, min(k, c.W.Rows)))
		c.W = w
	}
	return c
}

// Axes returns the number of axes of c, less any zero ones at the end.
func (c Component) Axes() int {
	k := c.W.Rows
	for k > 0 && !slices.ContainsFunc(dense.Row(c.W, k-1), func(w float64) bool { return w != 0 }) {
		k--
	}
	return k
}

// Variances returns the variance of each feature under c.
func (c Component) Variances() []float64 {
	variances := slices.Clone(c.Noise)
	vec.AddColumns(make([]float64, len(variances)), variances, c.W, nil)
	return variances
}

// ShorterThan reports whether W/√ψ has a singular value under length. be runs on one goroutine.
func (c Component) ShorterThan(be backend.Backend, workers int, length float64) bool {
	k, d := c.W.Rows, c.W.Cols
	workers = shareFeatures(workers, d, k)
	gram := sumStrips(workers, d, k, k, k, func(sum blas64.General, j0, j1 int) {
		buf := newScratch()
		defer buf.free()
		axes, scaled := dense.Cols(c.W, j0, j1), dense.Reuse(&buf[0], k, j1-j0)
		vec.MulRows(scaled, axes, Reciprocals(c.Noise[j0:j1]))
		be.Gemm(plain, transposed, 1, scaled, axes, 1, sum)
	})
	addDiagonal(gram, gram.Rows, -length*length)
	return cholesky(gram) <= 2*smallestPivot
}

// Raised returns c with no noise variance under its floor, which may be nil.
func (c Component) Raised(floor []float64) Component {
	c.Noise = slices.Clone(c.Noise)
	for j, least := range floor {
		c.Noise[j] = max(c.Noise[j], least)
	}
	return c
}

// Clone returns a copy of c that may be modified.
func (c Component) Clone() Component {
	return Component{slices.Clone(c.Mean), dense.Clone(c.W), slices.Clone(c.Noise), c.Covariances}
}

// Canonical returns the same density with the rows of W/√ψ orthogonal, and
// their lengths, longest first.
func (c Component) Canonical(ctx context.Context, be backend.Backend) (Component, []float64, error) {
	sd := Roots(c.Noise)
	w, lengths := dense.New(c.W.Rows, c.W.Cols), make([]float64, c.W.Rows)
	if err := be.SVD(ctx, Scaled(c.W, Reciprocals(sd)), lengths, w); err != nil {
		return c, nil, err
	}
	if c.Covariances != nil {
		// They must turn too, by the left singular vectors of W/√ψ.
		scores, rotation := product(be, plain, transposed, w, Scaled(c.W, Reciprocals(sd))), dense.New(w.Rows, w.Rows)
		err := be.SVD(ctx, scores, lengths, rotation)
		return c.Transformed(be, rotation), lengths, err
	}
	for i, s := range lengths {
		vec.Scale(dense.Row(w, i), s)
		vec.Mul(dense.Row(w, i), dense.Row(w, i), sd)
	}
	c.W = w
	return c, lengths, nil
}

// Truncated returns the closed form at k of the covariance of c, which has pooled
// noise and is canonical, with the given lengths.
func (c Component) Truncated(be backend.Backend, lengths []float64, k int) Component {
	if k >= len(lengths) {
		return c
	}
	excess, kept := vec.Dot(lengths[k:], lengths[k:])/float64(len(c.Noise)-k), dense.New(k, len(lengths))
	for i, length := range lengths[:k] {
		if square := length*length - excess; square > 0 {
			dense.Row(kept, i)[i] = math.Sqrt(square) / length
		}
	}
	c.Noise = floats.ScaleTo(make([]float64, len(c.Noise)), 1+excess, c.Noise)
	return c.Transformed(be, kept)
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
