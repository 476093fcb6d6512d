package ppca

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// principalAxes are the classical view of one component: the principal axes of
// WWᵀ, in the model's scale.
type principalAxes struct {
	vectors   blas64.General // k×d, orthonormal
	variances []float64      // of the density, along each
	total     float64        // variance of the density

	encoder *lingauss.Encoder // from rows to scores
	stored  *data.Projection  // the same, for complete rows that are sparse, float32 or bytes
	decoder blas64.General    // from [scores 1] to rows
}

// Axes returns the principal axes as the orthonormal columns of a d×k matrix.
// After a fit with Options.Scale they, the eigenvalues and the scores refer to
// the standardised features.
func (m *Model) Axes() *mat.Dense { return transposedDense(m.axes()[0].vectors) }

// Eigenvalues returns the model's variance along each of the k axes. For PPCA
// of complete data these are the leading eigenvalues of the covariance.
func (m *Model) Eigenvalues() []float64 { return slices.Clone(m.axes()[0].variances) }

// ExplainedVariance returns each eigenvalue as a share of the total variance.
func (m *Model) ExplainedVariance() []float64 {
	a := m.axes()[0]
	return floats.ScaleTo(make([]float64, m.k), 1/a.total, a.variances)
}

func (m *Model) findAxes() (all []principalAxes) {
	for _, c := range m.density().Groups {
		vectors, lengths := m.orthonormalise(lingauss.Scaled(c.W, lingauss.Reciprocals(m.units())))
		all = append(all, m.axesAlong(c, vectors, lengths))
	}
	return all
}

// units returns the model's scale, or ones.
func (m *Model) units() []float64 {
	if m.scale == nil {
		return slices.Repeat([]float64{1}, m.d)
	}
	return m.scale
}

// axesAlong returns the axes of c, whose loadings have those singular vectors and lengths.
func (m *Model) axesAlong(c *lingauss.Conditioner, vectors blas64.General, lengths []float64) principalAxes {
	a, scale := principalAxes{vectors: vectors, decoder: dense.New(m.k+1, m.d)}, m.units()
	sd := floats.DivTo(make([]float64, m.d), c.SD, scale)
	a.encoder = lingauss.NewEncoder(m.serial, c, lingauss.Scaled(a.vectors, sd))
	a.total = vec.Dot(sd, sd) + vec.Dot(lengths, lengths)
	a.stored = data.NewProjection(a.vectors, lingauss.Reciprocals(scale), c.Mean, a.total)
	for i, length := range lengths {
		noise := dense.Row(a.encoder.Whitened, i)
		a.variances = append(a.variances, length*length+vec.Dot(noise, noise))
		vec.Mul(dense.Row(a.decoder, i), dense.Row(a.vectors, i), scale)
	}
	copy(dense.Row(a.decoder, m.k), c.Mean)
	return a
}

// orthonormalise returns the right singular vectors and the singular values of
// w, which it overwrites. Rows that are orthogonal and in order already keep
// their directions, so that among tied variances each axis is its own loading's.
func (m *Model) orthonormalise(w blas64.General) (vectors blas64.General, lengths []float64) {
	be := m.backend.WithWorkers(m.workers)
	gram := dense.New(m.k, m.k)
	be.Gemm(blas.NoTrans, blas.Trans, 1, w, w, 0, gram)
	lengths = make([]float64, m.k)
	canonical := true
	for i := range lengths {
		lengths[i] = math.Sqrt(dense.Row(gram, i)[i])
		for j, dot := range dense.Row(gram, i)[:i] {
			canonical = canonical && math.Abs(dot) <= 1e-12*lengths[i]*lengths[j] && lengths[i] <= lengths[j]*(1+1e-12)
		}
	}

	if canonical {
		vectors = w
		for i, length := range lengths {
			if length > 0 {
				floats.Scale(1/length, dense.Row(w, i))
			} else {
				lingauss.CompleteBasis(w, i)
			}
		}
	} else {
		vectors = dense.New(m.k, m.d)
		if err := be.SVD(context.Background(), w, lengths, vectors); err != nil {
			panic(err) // w is finite, so the backend is broken
		}
	}
	for i := range m.k {
		floats.Scale(lingauss.Orientation(dense.Row(vectors, i), nil), dense.Row(vectors, i))
	}
	return vectors, lengths
}
