package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// PCAOptions control [FitPCA]. Nil, and each zero field, mean the default.
type PCAOptions struct {
	// Uncentred decomposes the data as it is: a truncated SVD, as in latent
	// semantic analysis.
	Uncentred bool

	// These are as in [Options], except that Method cannot be a kind of EM, and that
	// Scale divides uncentred features by their root mean squares.
	Method  Method
	Scale   bool
	Weights []float64
	Backend backend.Backend
	Workers int
	Seed    uint64
}

// A PCA is the leading k terms of the singular value decomposition
//
//	X − 1μᵀ = U·Σ·Vᵀ
//
// Unlike a [Model] it is no density, so it needs no variance to be left over. It is
// immutable and safe for concurrent use, and its accessors return copies.
type PCA struct {
	s      *spectrum.Result
	weight float64 // of all the rows, in the caller's units

	// These models only carry the axes to the verbs, and are made on first use.
	encoder, decoder func() *Model
}

// FitPCA returns the first k principal components of the complete n×d matrix x,
// for any k from 0 to min(n, d). Past the rank of x the eigenvalues are 0, and the
// axes complete an orthonormal set.
//
// It fails with a [*CellError] on ±Inf, [ErrMissing] on a hole, which [Fit] takes,
// and ctx's error if ctx ends first.
func FitPCA(ctx context.Context, x mat.Matrix, k int, opt *PCAOptions) (_ *PCA, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &PCAOptions{})
	n, d, err := dimsOf(x)
	switch {
	case err != nil:
		return nil, err
	case k < 0 || k > min(n, d):
		return nil, fmt.Errorf("ppca: k is %d, but must satisfy 0 ≤ k ≤ min(n, d), and the matrix is %d×%d", k, n, d)
	case o.Method != MethodAuto && !o.Method.closedForm():
		return nil, fmt.Errorf("ppca: method %v does not give a PCA: use auto, svd, gram or krylov", o.Method)
	case o.Workers < 0:
		return nil, fmt.Errorf("ppca: Workers is %d: it must not be negative", o.Workers)
	}
	weights, unit, err := normaliseWeights(o.Weights, n)
	if err != nil {
		return nil, err
	}
	be, workers := engine(o.Backend, o.Workers)
	src, err := data.Held(ctx, data.Wrap(x, weights, 0), workers)
	if err != nil {
		return nil, err
	}
	s, err := spectrum.Leading(ctx, src, spectrum.Settings{
		K: k, Truncated: true, Uncentred: o.Uncentred, Route: routes[o.Method], Scale: o.Scale, Backend: be, Workers: workers, Seed: o.Seed,
	})
	if errors.Is(err, spectrum.ErrMissing) {
		return nil, fmt.Errorf("%w, and a PCA with no density needs complete data: use Fit", ErrMissing)
	} else if err != nil {
		return nil, err
	}
	orient(s.Vectors, workers)
	return (&PCA{s: s, weight: s.Weight * unit}).Using(be, workers), nil
}

// Using is as [Model.Using].
func (p *PCA) Using(be backend.Backend, workers int) *PCA {
	u, lengths := *p, lingauss.Roots(p.s.Values)
	u.encoder = sync.OnceValue(func() *Model {
		m := u.asModel(lengths).Using(be, workers)
		m.axes = sync.OnceValue(func() []principalAxes {
			return []principalAxes{m.axesAlong(m.density().Groups[0], u.s.Vectors, lengths)}
		})
		return m
	})
	u.decoder = sync.OnceValue(func() *Model { return u.asModel(slices.Repeat([]float64{1}, len(lengths))).Using(be, workers) })
	return &u
}

// orient gives each row its largest entry positive.
func orient(vectors blas64.General, workers int) {
	data.Blocks(vectors.Rows, lingauss.Share(workers, vectors.Rows*vectors.Cols*lingauss.ScalarCost), 1, func(_, i, _ int) {
		if axis := dense.Row(vectors, i); lingauss.Orientation(axis, nil) < 0 {
			vec.Scale(axis, -1)
		}
	})
}

// asModel returns a model whose loadings are the axes at the given lengths. Its
// noise matters only to rows with holes.
func (p *PCA) asModel(lengths []float64) *Model {
	const least = 1e-10 // of the total variance: well above rounding, and far below any signal
	d, k := p.Dims()
	w := dense.Clone(p.s.Vectors)
	for i, length := range lengths {
		floats.Scale(length, dense.Row(w, i))
	}
	if p.s.Scale != nil {
		w = lingauss.Scaled(w, p.s.Scale)
	}
	noise := cmp.Or(max(p.s.Residual/float64(max(d-k, 1)), least*p.total()), 1)
	return newModel(lingauss.Single(lingauss.Component{Mean: p.s.Mean, W: w, Noise: lingauss.Isotropic(noise, p.s.Scale, d)}), Isotropic, p.s.Scale)
}

func (p *PCA) total() float64 { return floats.Sum(p.s.Values) + p.s.Residual }

// Dims returns the numbers of features and of components.
func (p *PCA) Dims() (d, k int) { return len(p.s.Mean), len(p.s.Values) }

// Rank returns how many of the k eigenvalues are more than rounding.
func (p *PCA) Rank() int {
	return floats.Count(func(value float64) bool { return value > 0 }, p.s.Values)
}

// Mean returns μ, which is zeros after PCAOptions.Uncentred.
func (p *PCA) Mean() []float64 { return slices.Clone(p.s.Mean) }

// Scale returns what PCAOptions.Scale divided each feature by, or nil.
func (p *PCA) Scale() []float64 { return slices.Clone(p.s.Scale) }

// Axes returns V: the principal axes, as the orthonormal columns of a d×k matrix.
func (p *PCA) Axes() *mat.Dense { return transposedDense(p.s.Vectors) }

// Eigenvalues returns the mean square of the scores along each axis, with the
// divisor n.
func (p *PCA) Eigenvalues() []float64 { return slices.Clone(p.s.Values) }

// SingularValues returns the diagonal of Σ.
func (p *PCA) SingularValues() []float64 {
	values := lingauss.Roots(p.s.Values)
	floats.Scale(math.Sqrt(p.weight), values)
	return values
}

// ExplainedVariance returns each eigenvalue as a share of the sum of all d.
func (p *PCA) ExplainedVariance() []float64 {
	return floats.ScaleTo(p.Eigenvalues(), 1/cmp.Or(p.total(), 1), p.s.Values)
}

// ScoresTo sets the n×k dst to the scores Vᵀ(x − μ), which for the rows that were
// fitted are U·Σ. A hole takes the value that the axes predict from the rest of its row.
func (p *PCA) ScoresTo(dst *mat.Dense, x mat.Matrix) error { return p.encoder().ScoresTo(dst, x) }

// ProjectTo sets the n×d dst to the reconstruction μ + VVᵀ(x − μ).
func (p *PCA) ProjectTo(dst *mat.Dense, x mat.Matrix) error { return p.encoder().ProjectTo(dst, x) }

// ReconstructTo sets the n×d dst to μ + V·s for each row s of the finite n×k scores.
func (p *PCA) ReconstructTo(dst *mat.Dense, scores mat.Matrix) error {
	return p.decoder().DecodeTo(dst, scores)
}
