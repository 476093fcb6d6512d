package ppca

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// FitCovariance is [Fit] for n complete rows known only by their mean, where nil
// means zeros, and their covariance. The covariance is taken to have the divisor
// n: multiply one with the divisor n−1 by (n−1)/n. It must be finite and
// positive semidefinite. Options.Weights and Options.Groups do not apply.
func FitCovariance(ctx context.Context, cov mat.Symmetric, mean []float64, n float64, k int, opt *Options) (_ *Model, err error) {
	defer guard(&err)
	d, _, err := dimsOf(cov)
	if err != nil {
		return nil, err
	}
	f, err := newFitter(d, k, opt)
	if err != nil {
		return nil, err
	}
	if mean = slices.Clone(mean); mean == nil {
		mean = make([]float64, d)
	}
	switch {
	case f.Weights != nil || f.Groups > 1:
		return nil, fmt.Errorf("ppca: row weights and mixtures need the rows, not their covariance")
	case len(mean) != d:
		return nil, fmt.Errorf("ppca: the mean has %d values for %d features", len(mean), d)
	}
	if err := checkMean(mean); err != nil {
		return nil, fmt.Errorf("ppca: %w", err)
	}
	sym, err := checkCovariance(cov, n)
	if err != nil {
		return nil, err
	}
	return f.fitCovariance(ctx, sym, mean, n, false)
}

// checkCovariance checks the covariance of n rows, and returns a copy.
func checkCovariance(cov mat.Symmetric, n float64) (blas64.Symmetric, error) {
	if !(n > 0 && n <= 1<<53) {
		return blas64.Symmetric{}, fmt.Errorf("ppca: the number of rows is %g: it must be positive and finite", n)
	}
	d := cov.SymmetricDim()
	sym := mat.NewSymDense(d, nil)
	sym.CopySym(cov)
	if at := slices.IndexFunc(sym.RawSymmetric().Data, func(x float64) bool { return !(math.Abs(x) <= data.Largest*data.Largest) }); at >= 0 {
		return blas64.Symmetric{}, fmt.Errorf("ppca: row %d, column %d of the covariance is %g", at/d, at%d, sym.At(at/d, at%d))
	}
	return sym.RawSymmetric(), nil
}

// fitCovariance fits the upper triangle of cov, which it may overwrite. single
// says that the rows were float32.
func (f *fitter) fitCovariance(ctx context.Context, cov blas64.Symmetric, mean []float64, n float64, single bool) (*Model, error) {
	ownUnits, variances := f.Scale || f.Noise == Diagonal, make([]float64, f.d)
	for j := range variances {
		variances[j] = math.Abs(cov.Data[j*cov.Stride+j])
		if ownUnits && data.Constant(mean[j], variances[j], single) {
			for i := range f.d {
				cov.Data[min(i, j)*cov.Stride+max(i, j)] = 0
			}
		}
	}
	if err := data.CheckUnderflow(ctx, nil, mean, variances, ownUnits); err != nil {
		return nil, err
	}
	count := int(math.Ceil(n))
	if f.closed() {
		s, err := spectrum.OfCovariance(ctx, cov, f.spectrumSettings())
		if err != nil {
			return nil, err
		}
		s.Rows, s.Weight, s.Mean = count, n, mean
		return f.fromSpectrum(s)
	}

	points, err := f.standIns(ctx, cov)
	if err != nil {
		return nil, err
	}
	f.data, f.unit = data.Of(points), f.unit*n/float64(points.Rows)
	if f.Start != nil {
		f.Start = f.Start.centredOn(make([]float64, f.d))
	}
	restore := func(m *Model, err error) (*Model, error) {
		if err != nil {
			return nil, err
		}
		m = m.centredOn(mean)
		m.summary.Rows = count
		return m, nil
	}
	if report := f.Progress; report != nil {
		f.Progress = func(p Progress) {
			report(Progress{p.Iteration, p.LogLikelihood, func() (*Model, error) { return restore(p.Model()) }})
		}
	}
	return restore(f.fit(ctx))
}

// standIns returns at most d+1 rows with a mean of zero and the covariance cov.
// They have the likelihood per row of any complete data that has those moments.
func (f *fitter) standIns(ctx context.Context, cov blas64.Symmetric) (blas64.General, error) {
	root, ok := spectrum.Triangle(f.Backend.WithWorkers(f.Workers), cov)
	if !ok {
		settings := f.spectrumSettings()
		settings.K, settings.Scale = f.d-1, true
		s, err := spectrum.OfCovariance(ctx, cov, settings)
		if err != nil {
			return root, err
		}
		root = squareRoot(s)
	}
	// The rows of root and a row of zeros, reflected so that they sum to zero.
	points, size := dense.New(root.Rows+1, f.d), math.Sqrt(float64(root.Rows+1))
	last := dense.Row(points, root.Rows)
	for i := range root.Rows {
		floats.Sub(last, dense.Row(root, i))
	}
	for i := range root.Rows {
		floats.ScaleTo(dense.Row(points, i), size, dense.Row(root, i))
		floats.AddScaled(dense.Row(points, i), 1/(size+1), last)
	}
	return points, nil
}

// squareRoot returns R with RᵀR the covariance, from a scaled spectrum that
// leaves out at most one eigenpair.
func squareRoot(s *spectrum.Result) blas64.General {
	d := len(s.Variances)
	root, values := dense.New(s.Rank, d), s.Values
	dense.Copy(root, s.Vectors)
	if s.Rank > len(values) {
		lingauss.CompleteBasis(root, d-1)
		values = append(values, s.Residual)
	}
	for i, value := range values {
		floats.Scale(math.Sqrt(value), dense.Row(root, i))
	}
	for j, variance := range s.Variances {
		if variance == 0 {
			s.Scale[j] = 0
		}
	}
	return lingauss.Scaled(root, s.Scale)
}

// centredOn returns the one-group m with another mean.
func (m *Model) centredOn(mean []float64) *Model {
	c := m.params.Components[0]
	c.Mean = mean
	moved := *m
	moved.params = lingauss.Single(c)
	return moved.Using(m.backend, m.workers)
}
