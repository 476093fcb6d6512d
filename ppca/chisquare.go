package ppca

import (
	"cmp"
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/diagnose"
)

// A ChiSquare is the likelihood-ratio test that k factors are enough, against a
// Gaussian with any covariance. A small PValue says that they are not.
type ChiSquare struct {
	Statistic        float64 `json:"statistic"` // with Bartlett's correction
	DegreesOfFreedom int     `json:"degrees_of_freedom"`
	PValue           float64 `json:"p_value"`
}

// ChiSquare tests m on the rows, and the weights or nil, that it was fitted to.
// The weights count as numbers of rows. The statistic is
//
//	2·(ℓ₁ − ℓ)/n · (n − 1 − (2d+5)/6 − 2k/3)
//
// for factor analysis, where ℓ is the log-likelihood of m and ℓ₁ the greatest of
// any Gaussian. For PPCA it tests that the last d−k eigenvalues are equal.
//
// It fails for a mixture, for PPCA with Options.Scale, if k leaves no degrees of
// freedom, if n ≤ d or the covariance is singular, and above 4096 features, or
// 128 with holes.
func (m *Model) ChiSquare(ctx context.Context, x mat.Matrix, weights []float64) (_ ChiSquare, err error) {
	defer guard(&err)
	if _, err := prepare(x, m.d); err != nil {
		return ChiSquare{}, err
	}
	rows, unit, err := usableRows(ctx, x, &Options{Weights: weights, Transforms: m.Transforms(), Workers: m.workers})
	if err != nil {
		return ChiSquare{}, err
	}
	return m.chiSquare(ctx, rows, unit)
}

// ChiSquareCovariance is [Model.ChiSquare] for a model from [FitCovariance].
func (m *Model) ChiSquareCovariance(ctx context.Context, cov mat.Symmetric, n float64) (_ ChiSquare, err error) {
	defer guard(&err)
	if _, err := prepare(cov, m.d); err != nil {
		return ChiSquare{}, err
	}
	if m.transforms.Curved() {
		return ChiSquare{}, errTransformsNeedRows
	}
	f, err := newFitter(m.d, m.k, &Options{Backend: m.backend, Workers: m.workers})
	if err = cmp.Or(err, diagnose.CheckChiSquare(m.view())); err != nil {
		return ChiSquare{}, err
	}
	sym, err := checkCovariance(cov, n)
	if err != nil {
		return ChiSquare{}, err
	}
	points, err := f.standIns(ctx, sym)
	if err != nil {
		return ChiSquare{}, err
	}
	return m.centredOn(make([]float64, m.d)).chiSquare(ctx, data.Of(points), n/float64(points.Rows))
}

func (m *Model) chiSquare(ctx context.Context, rows data.Chunk, unit float64) (ChiSquare, error) {
	test, err := diagnose.LikelihoodRatio(ctx, m.view(), rows, unit, Options{Backend: m.backend}.refitter())
	return ChiSquare(test), err
}
