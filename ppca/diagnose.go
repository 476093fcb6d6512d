package ppca

import (
	"cmp"
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/diagnose"
)

// DiagnoseOptions control [Model.Diagnose]. Nil, and each zero field, mean the
// default.
type DiagnoseOptions struct {
	// Batch has a label for each row, such as the day or the instrument, that
	// should make no difference. Nil leaves out that check.
	Batch []string

	// Alpha bounds the chance that data drawn from the model fails any check.
	// 0 means 0.01.
	Alpha float64

	// Prior is that of the copy which is refitted to the rows, if they have holes.
	Prior Prior

	// Seed is the only source of randomness.
	Seed uint64
}

// A Diagnosis says whether a model suits some data. Its numbers are all finite.
// Fields count rows and features from 0, and sentences count rows from 1.
type Diagnosis struct {
	Passed  bool    `json:"passed"`
	Verdict string  `json:"verdict"` // the main finding and the next step
	Alpha   float64 `json:"alpha"`
	Checks  []Check `json:"checks"` // failures first, in the order to mend them

	// Rows counts those with an observed cell. The shape of the model is tested
	// on Tested of them: a sample of large data, and none if they are too few.
	Rows   int `json:"rows"`
	Tested int `json:"tested"`

	Features []FeatureFit `json:"features"`
	Largest  []Residual   `json:"largest_residuals"` // ten, the largest first
	Batches  []BatchFit   `json:"batches,omitempty"` // in order of first appearance

	// Correlations are the ten most significant among Searched features: all of
	// them, or on very wide data those with the most residual variance.
	Correlations []Correlation `json:"correlations"`
	Searched     int           `json:"searched"`

	// Kurtosis is that of the residuals: 3 for a Gaussian, and 0 if untested.
	Kurtosis float64 `json:"kurtosis"`

	// Comparison is nil if one of the two models cannot be fitted.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// A Check tests one assumption. It fails if the departure is both significant
// and large enough to matter. Its fields are
//
//	Name     string  overfit, drift, batch, clusters, dimensions, noise, correlation, tails or outliers
//	Passed   bool
//	PValue   float64
//	Finding  string
//	Advice   string  the next step; empty if the check passed
//	Remedy   string  a fixed name for that step, such as "larger-k"
type Check = diagnose.Check

// A FeatureFit describes the residuals of one feature. Its fields are
//
//	Cells     int
//	Variance  float64  in the input's units, corrected for the feature's leverage
//	Ratio     float64  of that to the model's noise variance
//	Flagged   bool     the feature fails the noise check
type FeatureFit = diagnose.FeatureFit

// A Residual is a cell that the rest of its row predicts badly. It has the field
// Row, and embeds a [Cause].
type Residual = diagnose.Residual

// A Correlation is R, that between the noise of the features A and B, which the
// model takes to be 0. Its PValue allows for the number of pairs.
type Correlation = diagnose.Correlation

// A BatchFit describes the residuals of the rows with one label. Its fields are
//
//	Label    string
//	Rows     int
//	Ratio    float64  of their variance to the model's
//	Feature  int      the one with the most significant mean residual
//	Shift    float64  that mean, in conditional standard deviations
type BatchFit = diagnose.BatchFit

// A Comparison gives the mean log-density of held-out rows under each noise
// model, Isotropic and Diagonal, with the k and the groups of the model diagnosed.
// SE is the standard error of their difference.
type Comparison = diagnose.Comparison

// Diagnose checks the model's assumptions on x, which may be the rows that it
// was fitted to or new ones. Features, Largest and Batches describe the
// residuals under the model as it is. So that errors in its parameters are not
// taken for a wrong shape, the checks other than overfit, drift and outliers use a copy
// refitted to x. Nothing d×d is allocated.
func (m *Model) Diagnose(ctx context.Context, x mat.Matrix, opt *DiagnoseOptions) (_ *Diagnosis, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &DiagnoseOptions{})
	if o.Alpha = cmp.Or(o.Alpha, 0.01); !(o.Alpha > 0 && o.Alpha < 1) {
		return nil, fmt.Errorf("ppca: alpha is %g: it must lie between 0 and 1", o.Alpha)
	}
	fit := Options{Backend: m.backend, Prior: o.Prior, Seed: o.Seed}
	if _, err := fit.resolved(); err != nil {
		return nil, err
	}
	if m.ensemble != nil {
		return nil, errImputer
	}
	all, err := m.entered(ctx, x)
	if err != nil {
		return nil, err
	}
	if o.Batch != nil && len(o.Batch) != all.N {
		return nil, fmt.Errorf("ppca: there are %d batch labels for %d rows", len(o.Batch), all.N)
	}
	d, err := diagnose.Run(ctx, m.view(), withCells(all), diagnose.Settings{
		Names: m.Features(), Batch: o.Batch, Alpha: o.Alpha, Seed: o.Seed, Fit: fit.refitter(),
	})
	for i := 0; err == nil && i < len(d.Largest); i++ {
		m.transforms.Restate(&d.Largest[i].Cause, x.At(d.Largest[i].Row, d.Largest[i].Feature))
	}
	return (*Diagnosis)(d), err
}
