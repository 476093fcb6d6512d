package ppca

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/ppca/internal/data"
)

// A ChiSquare is the likelihood-ratio test that k factors are enough, against a
// Gaussian with any covariance. A small PValue says that they are not.
type ChiSquare struct {
	Statistic        float64 `json:"statistic"` // with Bartlett's correction
	DegreesOfFreedom int     `json:"degrees_of_freedom"`
	PValue           float64 `json:"p_value"`
}

// The most features that the test takes. It fits a d×d covariance, by EM if
// there are holes.
const (
	widestTest      = 4096
	widestHoledTest = 128
)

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
	src, err := prepare(x, m.d)
	if err != nil {
		return ChiSquare{}, err
	}
	f, err := m.rival()
	if err != nil {
		return ChiSquare{}, err
	}
	if weights, f.unit, err = normaliseWeights(weights, src.N); err != nil {
		return ChiSquare{}, err
	}
	f.data = data.Wrap(x, weights, 0)
	return m.chiSquare(ctx, f)
}

// ChiSquareCovariance is [Model.ChiSquare] for a model from [FitCovariance].
func (m *Model) ChiSquareCovariance(ctx context.Context, cov mat.Symmetric, n float64) (_ ChiSquare, err error) {
	defer guard(&err)
	if _, err := prepare(cov, m.d); err != nil {
		return ChiSquare{}, err
	}
	f, err := m.rival()
	if err != nil {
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
	f.data, f.unit = data.Of(points), n/float64(points.Rows)
	return m.centredOn(make([]float64, m.d)).chiSquare(ctx, f)
}

// rival returns the fitter of the Gaussian that m is tested against, which is
// PPCA with k = d−1.
func (m *Model) rival() (*fitter, error) {
	switch {
	case m.Groups() > 1:
		return nil, errors.New("ppca: the χ² test does not apply to a mixture")
	case m.noise == Isotropic && m.scale != nil:
		return nil, errors.New("ppca: the χ² test does not apply to PPCA of standardised features")
	case m.freedom() <= 0:
		return nil, fmt.Errorf("ppca: k = %d leaves the χ² test of %d features no degrees of freedom", m.k, m.d)
	case m.d > widestTest:
		return nil, fmt.Errorf("ppca: the χ² test takes at most %d features, and there are %d", widestTest, m.d)
	}
	return newFitter(m.d, m.d-1, &Options{Scale: true, Prior: PriorNone, Backend: m.backend, Workers: m.workers})
}

// freedom returns how many more parameters a free covariance has than m's.
func (m *Model) freedom() int {
	left, variances := m.d-m.k, 1
	if m.noise == Diagonal {
		variances = m.d
	}
	return left*(left+1)/2 - variances
}

func (m *Model) chiSquare(ctx context.Context, f *fitter) (test ChiSquare, err error) {
	if err := f.describe(ctx); err != nil {
		return test, err
	}
	n, d, k := f.columns.Weight*f.unit, float64(m.d), float64(m.k)
	switch {
	case n <= d:
		return test, fmt.Errorf("ppca: the χ² test needs more rows than features, and there are %.6g and %d", n, m.d)
	case f.columns.Holes() && m.d > widestHoledTest:
		return test, fmt.Errorf("ppca: with missing values the χ² test takes at most %d features, and there are %d", widestHoledTest, m.d)
	}
	free, err := f.fit(ctx)
	switch {
	case errors.Is(err, ErrDegenerate):
		return test, errors.New("ppca: the χ² test needs a covariance of full rank, and some feature is a combination of others, or too seldom seen with them")
	case err != nil:
		return test, err
	case !free.summary.Converged:
		return test, errors.New("ppca: the χ² test could not fit a free covariance: too many cells are missing")
	}
	own, err := m.greatestLikelihood(ctx, *f)
	if err != nil {
		return test, err
	}

	lost := 1 + (2*d+5)/6 + 2*k/3
	if left := d - k; m.noise == Isotropic {
		lost = 1 + k + (2*left*left+left+2)/(6*left)
	}
	test.Statistic = max(0, 2*(free.summary.LogLikelihood-own)*(1-lost/n))
	test.DegreesOfFreedom = m.freedom()
	test.PValue = distuv.ChiSquared{K: float64(test.DegreesOfFreedom)}.Survival(test.Statistic)
	return test, nil
}

// greatestLikelihood returns the log-likelihood of f's rows under m or, if a prior
// has held m back, at the maximum nearby.
func (m *Model) greatestLikelihood(ctx context.Context, f fitter) (float64, error) {
	if !m.summary.Bayesian {
		own, err := f.problem().LogLikelihood(ctx, m.density())
		return own * f.unit, err
	}
	f.k, f.Noise, f.Scale, f.Start = m.k, m.noise, false, m
	refit, err := f.iterate(ctx)
	if err != nil {
		return 0, err
	}
	return refit.summary.LogLikelihood, nil
}
