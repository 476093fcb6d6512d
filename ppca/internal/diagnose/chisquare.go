package diagnose

import (
	"context"
	"errors"
	"fmt"

	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// A ChiSquare converts to ppca.ChiSquare.
type ChiSquare struct {
	Statistic        float64
	DegreesOfFreedom int
	PValue           float64
}

// The most features that the test takes. It fits a d×d covariance, by EM if
// there are holes.
const (
	widestTest      = 4096
	widestHoledTest = 128
)

// CheckChiSquare says why the χ² test does not apply to m, if it does not.
func CheckChiSquare(m *fitted.Model) error {
	switch {
	case m.Groups > 1:
		return errors.New("ppca: the χ² test does not apply to a mixture")
	case !m.Diagonal && m.Scaled:
		return errors.New("ppca: the χ² test does not apply to PPCA of standardised features")
	case saturated(m).Parameters(m.D) == m.Parameters(m.D):
		return fmt.Errorf("ppca: k = %d leaves the χ² test of %d features no degrees of freedom", m.K, m.D)
	case m.D > widestTest:
		return fmt.Errorf("ppca: the χ² test takes at most %d features, and there are %d", widestTest, m.D)
	}
	return nil
}

// saturated returns the form that has any covariance: PPCA with k = d−1.
func saturated(m *fitted.Model) fitted.Form { return fitted.Form{K: m.D - 1, Groups: 1, Scaled: true} }

// LikelihoodRatio tests m against the saturated model of rows, in which a weight of
// 1 stands for unit rows.
func LikelihoodRatio(ctx context.Context, m *fitted.Model, rows data.Chunk, unit float64, fit fitted.Fitter) (test ChiSquare, err error) {
	if err := CheckChiSquare(m); err != nil {
		return test, err
	}
	columns, err := data.Describe(ctx, rows, m.Workers)
	if err != nil {
		return test, err
	}
	n, d, k := columns.Weight*unit, float64(m.D), float64(m.K)
	switch {
	case n <= d:
		return test, fmt.Errorf("ppca: the χ² test needs more rows than features, and there are %.6g and %d", n, m.D)
	case columns.Missing > 0 && m.D > widestHoledTest:
		return test, fmt.Errorf("ppca: with missing values the χ² test takes at most %d features, and there are %d", widestHoledTest, m.D)
	}
	free, err := fit(ctx, rows, fitted.Request{Form: saturated(m), Prior: fitted.NoPrior, Workers: m.Workers})
	switch {
	case errors.Is(err, fitted.ErrDegenerate):
		return test, errors.New("ppca: the χ² test needs a covariance of full rank, and some feature is a combination of others, or too seldom seen with them")
	case err != nil:
		return test, err
	case !free.Converged:
		return test, errors.New("ppca: the χ² test could not fit a free covariance: too many cells are missing")
	}
	if m.Bayesian { // the prior has held it back from the maximum nearby
		form := m.Form
		form.Scaled = false
		if m, err = fit(ctx, rows, fitted.Request{Form: form, Prior: fitted.NoPrior, Start: m, Workers: m.Workers}); err != nil {
			return test, err
		}
	}
	own, err := m.LogLikelihoodOf(ctx, rows)
	if err != nil {
		return test, err
	}

	lost := 1 + (2*d+5)/6 + 2*k/3
	if left := d - k; !m.Diagonal {
		lost = 1 + k + (2*left*left+left+2)/(6*left)
	}
	test.Statistic = max(0, 2*(free.LogLikelihood-own)*unit*(1-lost/n))
	test.DegreesOfFreedom = free.Parameters(m.D) - m.Parameters(m.D)
	test.PValue = anomaly.ChiSquare(test.Statistic, float64(test.DegreesOfFreedom))
	return test, nil
}
