package lingauss

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A Curvature lengthens an EM step in W towards Newton's.
//
// EM takes the latents as seen, and so overstates the curvature by their missing
// information (Louis 1982). Let a latent direction keep the share ρ of its variance
// in the posterior, and a direction of the residuals have R times their mean variance.
// Turning the one towards the other, EM goes only 1 − ρR of the way. For complete
// rows that is 1 − λⱼ/λₐ, as in the power method. With holes it is approximate, so it
// serves only as a preconditioner.
type Curvature struct {
	be         backend.Backend
	latent     blas64.General // k×k: the latent directions
	into, back blas64.General // d×d: the residual directions, over the features' units and times them
	factors    blas64.General // k×d
}

// CurvatureCost returns about what share of an E-step it adds to gather the sums for
// a Curvature and to make it, on data with holes.
func CurvatureCost(columns *data.Marginals, k int) float64 {
	const perEigen = 12 // multiply-adds for each of d³
	n, d := float64(columns.Rows), float64(len(columns.Seen))
	// In multiply-adds, a term of a sum over holes costs about one, and no more than a quarter of the cells are terms.
	terms := min(float64(columns.Missing), n*d-float64(columns.Missing), n*d/4)
	eStep := 2*n*d*float64(k+8) + (2*terms+n*float64(k))*float64(vec.Packed(k+1))
	return (n*d*(d/2+float64(k+8)) + perEigen*d*d*d) / eStep
}

// residualSums approximate the missing information, Σ S⊗eeᵀ over the rows, by the product of
// its two partial traces. S is a row's posterior covariance of z, and e its whitened residual,
// with zeros in the holes. They are empty unless an E-step was asked for them.
type residualSums struct {
	residuals []float64 // the upper triangle of Σ tr(S)·eeᵀ
	latents   []float64 // Σ |e|²·S
	squares   float64   // Σ |e|²

	e, z, moment, moments, traceOf []float64
}

func (s *residualSums) reset() { s.residuals, s.latents, s.squares = s.residuals[:0], s.latents[:0], 0 }

// add adds a block of rows, after Condition(vec.WantMoment).
func (s *residualSums) add(b *Block, rows data.Chunk) {
	c, d, k := b.C, b.C.D, b.C.K
	if len(s.residuals) == 0 {
		s.residuals, s.latents = dense.Zeroed(s.residuals, d*d), dense.Zeroed(s.latents, k*k)
		s.traceOf = grown(s.traceOf, vec.Packed(k))
		pack(s.traceOf, c.prior)
		vec.Mul(s.traceOf, s.traceOf, doubling(k))
	}
	e, z := dense.Reuse(&s.e, b.N, d), dense.Reuse(&s.z, b.N, k)
	b.Latent(z)
	b.SweepResiduals(func(tile blas64.General, j0 int) { dense.Copy(dense.Cols(e, j0, j0+tile.Cols), tile) })

	// A row with few holes counts as complete, and so has the identity as its covariance of u.
	s.moment, s.moments = grown(s.moment, vec.Packed(k)), dense.Zeroed(s.moments, vec.Packed(k))
	ofU, complete := dense.New(k, k), vec.Dot(c.F.Data, c.F.Data)
	for i := range b.N {
		residual, mean := dense.Row(e, i), dense.Row(z, i)
		square, trace := rows.Weight(i)*vec.Dot(residual, residual), complete
		if r := b.route(i); r.kind == factored {
			b.factored.format.Load(s.moment, dense.Row(b.factored.second, r.slot), 0)
			trace = max(0, vec.Dot(s.moment, s.traceOf)-vec.Dot(mean, mean))
			vec.Axpy(s.moments, square, s.moment)
			vec.Scale(mean, math.Sqrt(square))
		} else {
			addDiagonal(ofU, k, square)
			clear(mean)
		}
		vec.Scale(residual, math.Sqrt(rows.Weight(i)*trace))
		s.squares += square
	}
	addPacked(ofU, s.moments)
	b.be.Gemm(transposed, plain, 1, c.F, product(b.be, plain, plain, ofU, c.F), 1, dense.Of(k, k, s.latents))
	b.be.Syrk(transposed, -1, z, 1, upper(k, s.latents))
	b.be.Syrk(transposed, 1, e, 1, upper(d, s.residuals))
}

func (s *residualSums) merge(t *residualSums) {
	if s.squares += t.squares; len(s.residuals) == 0 {
		s.residuals, s.latents = append(s.residuals, t.residuals...), append(s.latents, t.latents...)
		return
	}
	vec.Axpy(s.residuals, 1, t.residuals)
	vec.Axpy(s.latents, 1, t.latents)
}

// Curvature returns that of c, at which an E-step over the rows that the columns describe gave e.
// It is nil unless that E-step gathered the residuals. It may be called once.
func (e *Expectation) Curvature(ctx context.Context, be backend.Backend, c *Conditioner, columns *data.Marginals) (*Curvature, error) {
	const leastShare = 0.1 // of the way, below which the estimate is mostly error
	if !(e.scatter.squares > 0) {
		return nil, nil
	}
	d, k := c.D, c.K
	residuals, latents := dense.Of(d, d, e.scatter.residuals), dense.Of(k, k, e.scatter.latents)
	vec.Scale(latents.Data, 1/e.scatter.squares)

	// EM has each feature's information in proportion to its cells, over its noise.
	perCell, units, trace := make([]float64, d), make([]float64, d), 0.0
	for j, seen := range columns.Seen {
		perCell[j] = 1 / math.Sqrt(max(seen, ridge*columns.Weight))
		units[j] = c.SD[j] * perCell[j]
	}
	vec.MulRows(residuals, residuals, perCell)
	for j := range d {
		vec.Scale(dense.Row(residuals, j), perCell[j])
		trace += dense.Row(residuals, j)[j]
	}
	h := &Curvature{be: be, latent: dense.New(k, k), back: dense.New(d, d), factors: dense.New(k, d)}
	shares, variances := make([]float64, k), make([]float64, d)
	if err := h.be.Eigen(ctx, upper(k, latents.Data), shares, h.latent); err != nil {
		return nil, err
	}
	if err := h.be.Eigen(ctx, upper(d, residuals.Data), variances, h.back); err != nil {
		return nil, err
	}
	h.into = Scaled(h.back, Reciprocals(units))
	vec.MulRows(h.back, h.back, units)
	mean := max(trace/float64(d-k), SmallestNoise) // they have little along the axes
	for a, share := range shares {
		kept := min(max(0, share), 1) * c.determined(be, dense.Rows(h.latent, a, a+1))
		for j, variance := range variances {
			dense.Row(h.factors, a)[j] = 1 / max(math.Abs(1-kept*variance/mean), leastShare)
		}
	}
	return h, nil
}

// determined returns the share of the loadings' precision, along a direction of z, that comes
// from the data and not from a prior (MacKay 1992).
func (p *Conditioner) determined(be backend.Backend, direction blas64.General) float64 {
	// For the whitened loadings W and their summed covariances V, F⁻¹F⁻ᵀ = I + V + WWᵀ.
	whole := product(be, plain, plain, direction, p.FInverse)
	loadings := product(be, plain, plain, whole, p.Q).Data
	known := vec.Dot(loadings, loadings)
	return known / max(vec.Dot(whole.Data, whole.Data)-1, known, SmallestNoise)
}

func upper(n int, cells []float64) blas64.Symmetric {
	return blas64.Symmetric{N: n, Stride: max(n, 1), Uplo: blas.Upper, Data: cells}
}

// Lengthen applies h to a step of one component.
func (h *Curvature) Lengthen(step []float64) {
	w := dense.Of(h.factors.Rows, h.factors.Cols, step)
	turned := product(h.be, plain, transposed, product(h.be, plain, plain, h.latent, w), h.into)
	vec.Mul(turned.Data, turned.Data, h.factors.Data)
	h.be.Gemm(plain, plain, 1, product(h.be, transposed, plain, h.latent, turned), h.back, 0, w)
}
