package ppca

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// Fit returns the model of the n×d matrix x with k latent dimensions. Complete
// data gives the maximum of the likelihood, which for PPCA is
//
//	σ² = (λₖ₊₁ + … + λ_d) / (d − k),   W = V·(Λ − σ²I)^½
//
// for the leading eigenpairs Λ, V of the covariance. Otherwise it is found by EM.
// Data with holes is fitted under a [Prior].
//
// Fit fails with a [*CellError] on ±Inf, a [*ColumnError] on a feature that is
// never observed or, with [Diagonal] noise, is constant, [ErrDegenerate] if k
// dimensions leave no residual, [ErrMissing] if a closed-form method meets a
// hole, and ctx's error if ctx ends first. Reaching Options.MaxIter is not an
// error: see [Summary].
func Fit(ctx context.Context, x mat.Matrix, k int, opt *Options) (_ *Model, err error) {
	defer guard(&err)
	n, d, err := dimsOf(x)
	if err != nil {
		return nil, err
	}
	transforms, opt, err := takeTransforms(opt, d)
	if err != nil {
		return nil, err
	}
	f, err := newRowFitter(d, k, opt)
	if err != nil {
		return nil, err
	}
	weights, unit, err := normaliseWeights(f.Weights, n)
	if err != nil {
		return nil, err
	}
	rows, logJacobian, err := transforms.Rows(ctx, data.Wrap(x, weights, 0), f.Workers)
	if err != nil {
		return nil, err
	}
	f.transforms, f.logJacobian = transforms, logJacobian*unit
	if f.data, f.unit = rows, unit; f.Robust {
		return f.fitBulk(ctx, rows.ByRows(), x)
	}
	return f.fit(ctx)
}

// A fitter is one fit in progress.
type fitter struct {
	Options // resolved
	d, k    int
	data    data.Source
	unit    float64         // the caller's weight of a row that has weight 1 in data
	columns *data.Marginals // nil until describe

	wholePrior bool // at full strength, however few the holes

	// data has been through the transforms, which add this to the caller's log-likelihood.
	transforms  *transform.Set
	logJacobian float64

	// remote stands in for data, which is then nil.
	remote func(lingauss.Wanted) lingauss.EStep
}

func newFitter(d, k int, opt *Options) (*fitter, error) {
	if opt != nil && opt.Robust {
		return nil, errors.New("ppca: a robust fit needs the rows themselves, in memory: use Fit, on a sample if they are too many")
	}
	return newRowFitter(d, k, opt)
}

// newRowFitter is newFitter for rows in memory, which alone can be fitted robustly.
func newRowFitter(d, k int, opt *Options) (*fitter, error) {
	o, err := opt.resolved()
	if err != nil {
		return nil, err
	}
	if o.Transforms != nil {
		return nil, errTransformsNeedRows
	}
	if k < 0 || k >= d {
		return nil, fmt.Errorf("ppca: k is %d, but must satisfy 0 ≤ k < d, and d is %d", k, d)
	}
	if s := o.Start; s != nil && (s.d != d || s.k != k || s.Groups() != o.Groups) {
		return nil, fmt.Errorf("ppca: Start has d = %d, k = %d and %d groups, but the fit has d = %d, k = %d and %d", s.d, s.k, s.Groups(), d, k, o.Groups)
	}
	return &fitter{Options: o, d: d, k: k, unit: 1}, nil
}

// inInputUnits returns a log-likelihood of f.data as that of the caller's rows and weights.
func (f *fitter) inInputUnits(logLikelihood float64) float64 {
	return logLikelihood*f.unit + f.logJacobian
}

func (f *fitter) fit(ctx context.Context) (*Model, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if f.closed() {
		if err := f.holdUnlessNarrow(ctx); err != nil {
			return nil, err
		}
		if m, err := f.closedForm(ctx, f.data); !errors.Is(err, spectrum.ErrMissing) {
			return m, err
		}
	}
	return f.describeAndFit(ctx)
}

// holdUnlessNarrow copies data that is slow to read, unless its closed form is
// likely to take one pass.
func (f *fitter) holdUnlessNarrow(ctx context.Context) (err error) {
	const narrow = 1000
	if n, _ := f.data.Dims(); f.d > min(n, narrow) || f.Method == MethodKrylov || f.Method == MethodSVD {
		f.data, err = data.Held(ctx, f.data, f.Workers)
	}
	return err
}

// closed reports whether complete data would take the closed form.
func (f *fitter) closed() bool {
	return f.Groups == 1 && f.Noise == Isotropic && (f.Method == MethodAuto || f.Method.closedForm())
}

// describeAndFit fits data that needs EM or has shown a NaN.
func (f *fitter) describeAndFit(ctx context.Context) (*Model, error) {
	if err := f.describe(ctx); err != nil {
		return nil, err
	}
	if f.closed() && !f.columns.Holes() {
		return f.closedForm(ctx, data.WithoutEmpty(f.data))
	}
	return f.iterate(ctx)
}

// describe sets f.columns, and refuses data that EM cannot take.
func (f *fitter) describe(ctx context.Context) (err error) {
	if c, ok := f.data.(data.Chunk); ok {
		f.data = c.ByRows()
	}
	if f.data, err = data.Held(ctx, f.data, f.Workers); err != nil {
		return err
	}
	if f.columns, err = data.Describe(ctx, f.data, f.Workers); err != nil {
		return err
	}
	if err := f.checkColumns(); err != nil {
		return err
	}
	return data.CheckUnderflow(ctx, f.data, f.columns.Mean, f.columns.Variance, f.Scale || f.Noise == Diagonal)
}

func (f *fitter) checkColumns() error {
	if f.columns.Rows == 0 {
		return spectrum.ErrEmpty
	}
	if j := slices.Index(f.columns.Seen, 0); j >= 0 {
		return &ColumnError{Column: j, Cause: "has no observed value"}
	}
	return nil
}

func dimsOf(x mat.Matrix) (n, d int, err error) {
	if x == nil {
		return 0, 0, errors.New("ppca: the matrix is nil")
	}
	if n, d = x.Dims(); n == 0 || d == 0 {
		return 0, 0, errors.New("ppca: the matrix is empty")
	}
	return n, d, nil
}

// checkWeights checks the weights of n rows that are numbered from first.
func checkWeights(weights []float64, n, first int) error {
	if len(weights) != n {
		return fmt.Errorf("ppca: there are %d weights for %d rows", len(weights), n)
	}
	for i, w := range weights {
		if !(w >= 0 && w <= math.MaxFloat64) {
			return fmt.Errorf("ppca: the weight of row %d is %g: it must be finite and not negative", first+i, w)
		}
	}
	return nil
}

// normaliseWeights checks the weights and returns them divided by unit, a power
// of two that keeps weighted sums in range.
func normaliseWeights(weights []float64, n int) (_ []float64, unit float64, err error) {
	if weights == nil {
		return nil, 1, nil
	}
	if err := checkWeights(weights, n, 0); err != nil {
		return nil, 0, err
	}
	_, exponent := math.Frexp(floats.Max(weights))
	if -8 < exponent && exponent < 16 {
		return weights, 1, nil
	}
	unit = math.Ldexp(1, exponent-1)
	scaled := make([]float64, n)
	for i, w := range weights {
		scaled[i] = w / unit
	}
	return scaled, unit, nil
}
