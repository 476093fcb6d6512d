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

// CurvatureCost returns about how many E-steps [MeasureCurvature] costs, on data with holes.
func CurvatureCost(columns *data.Marginals, k int) float64 {
	const conditioning, perEigen = 0.6, 20 // of an E-step; multiply-adds for each of d³
	n, d := float64(columns.Rows), float64(len(columns.Seen))
	// In multiply-adds, a term of a sum over holes costs about two, and no more than a quarter of the cells are terms.
	terms := min(float64(columns.Missing), n*d-float64(columns.Missing), n*d/4)
	eStep := 2*n*d*float64(k+8) + (4*terms+n*float64(k))*float64(vec.Packed(k+1))
	return conditioning + (n*d*d/2+perEigen*d*d*d)/eStep
}

// MeasureCurvature takes a pass over src, which the columns describe.
func MeasureCurvature(ctx context.Context, be backend.Backend, workers int, src data.Source, columns *data.Marginals, at Component) (*Curvature, error) {
	const leastShare = 0.1 // of the way, below which the estimate is mostly error
	d, k, serial := len(at.Mean), at.W.Rows, be.WithWorkers(1)
	c := NewConditioner(be, workers, at.Known(k))
	sums := make([]struct {
		Block
		residuals, latents, e, z []float64
	}, Share(min(workers, 1+columns.Rows/d), columns.Rows*d*(d+k*k)))
	err := data.Visit(ctx, src, len(sums), maskedRows, func(w int, run data.Chunk, lo, hi int) error {
		s := &sums[w]
		if s.residuals == nil {
			s.residuals, s.latents = make([]float64, d*d), make([]float64, k*k)
		}
		s.Load(serial, c, run, lo, hi)
		if err := s.Condition(vec.WantNothing); err != nil {
			return err
		}
		e, z := dense.Reuse(&s.e, s.N, d), dense.Reuse(&s.z, s.N, k)
		s.Latent(z)
		s.sweepResiduals(func(tile blas64.General, j0 int) { dense.Copy(dense.Cols(e, j0, j0+tile.Cols), tile) })
		for i := 0; i < s.N && run.Weights != nil; i++ {
			vec.Scale(dense.Row(e, i), math.Sqrt(run.Weight(lo+i)))
			vec.Scale(dense.Row(z, i), math.Sqrt(run.Weight(lo+i)))
		}
		serial.Syrk(transposed, 1, e, 1, upper(d, s.residuals))
		serial.Syrk(transposed, 1/columns.Weight, z, 1, upper(k, s.latents))
		return nil
	})
	if err != nil {
		return nil, err
	}
	residuals, latents := dense.New(d, d), dense.New(k, k)
	for w := range sums {
		vec.Axpy(residuals.Data[:len(sums[w].residuals)], 1, sums[w].residuals)
		vec.Axpy(latents.Data[:len(sums[w].latents)], 1, sums[w].latents)
	}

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
	h := &Curvature{be: be.WithWorkers(workers), latent: dense.New(k, k), back: dense.New(d, d), factors: dense.New(k, d)}
	explained, variances := make([]float64, k), make([]float64, d)
	if err := h.be.Eigen(ctx, upper(k, latents.Data), explained, h.latent); err != nil {
		return nil, err
	}
	if err := h.be.Eigen(ctx, upper(d, residuals.Data), variances, h.back); err != nil {
		return nil, err
	}
	h.into = Scaled(h.back, Reciprocals(units))
	vec.MulRows(h.back, h.back, units)
	mean := max(trace/float64(d-k), SmallestNoise) // they have little along the axes
	for a, share := range explained {
		for j, variance := range variances {
			dense.Row(h.factors, a)[j] = 1 / max(math.Abs(1-max(0, 1-share)*variance/mean), leastShare)
		}
	}
	return h, nil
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
