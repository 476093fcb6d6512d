package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/data"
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
// and large enough to matter.
type Check struct {
	// Name is drift, batch, clusters, dimensions, noise, correlation, tails or
	// outliers.
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	PValue  float64 `json:"p_value"`
	Finding string  `json:"finding"`
	Advice  string  `json:"advice,omitempty"` // empty if the check passed
}

// A FeatureFit describes the residuals of one feature.
type FeatureFit struct {
	Cells int `json:"cells"`

	// Variance is the residual variance in the input's units, corrected for the
	// feature's leverage. Ratio is that over the model's noise variance.
	Variance float64 `json:"variance"`
	Ratio    float64 `json:"ratio"`

	// Flagged says that the feature fails the noise check.
	Flagged bool `json:"flagged"`
}

// A Residual is a cell that the rest of its row predicts badly.
type Residual struct {
	Row int `json:"row"`
	Cause
}

// A Correlation is that between the noise of two features, which the model
// takes to be 0. Its p-value allows for the number of pairs.
type Correlation struct {
	A      int     `json:"a"`
	B      int     `json:"b"`
	R      float64 `json:"r"`
	PValue float64 `json:"p_value"`
}

// A BatchFit describes the residuals of the rows with one label.
type BatchFit struct {
	Label string  `json:"label"`
	Rows  int     `json:"rows"`
	Ratio float64 `json:"ratio"` // of their variance to the model's

	// Feature has the most significant mean residual, which is Shift in
	// conditional standard deviations.
	Feature int     `json:"feature"`
	Shift   float64 `json:"shift"`
}

// A Comparison gives the mean log-density of held-out rows under each noise
// model, with the k and the groups of the model diagnosed.
type Comparison struct {
	Isotropic float64 `json:"isotropic"`
	Diagonal  float64 `json:"diagonal"`
	SE        float64 `json:"se"` // of the difference
}

// Diagnose checks the model's assumptions on x, which may be the rows that it
// was fitted to or new ones. Features, Largest and Batches describe the
// residuals under the model as it is. So that errors in its parameters are not
// taken for a wrong shape, the checks other than drift and outliers use a copy
// refitted to x. Nothing d×d is allocated.
func (m *Model) Diagnose(ctx context.Context, x mat.Matrix, opt *DiagnoseOptions) (_ *Diagnosis, err error) {
	defer guard(&err)
	e, err := m.newExam(x, *cmp.Or(opt, &DiagnoseOptions{}))
	if err != nil {
		return nil, err
	}
	if err := e.survey(ctx); err != nil {
		return nil, err
	}
	if err := e.testShape(ctx); err != nil {
		return nil, err
	}
	e.checkDrift()
	e.checkOutliers()
	e.conclude()
	return e.Diagnosis, nil
}

// An exam is a diagnosis in progress.
type exam struct {
	*Diagnosis
	m     *Model
	names []string
	data  data.Chunk
	seed  uint64
	batch []int // of each row of x, or nil

	total residualTally // under m, of all the rows
	refit *refit        // nil if the rows are too few

	// gains is the log-likelihood per row to be had from mending a finding.
	gains struct{ noise, clusters, dimensions float64 }
}

// mostBatchCells bounds the number of labels times the number of features.
const mostBatchCells = 1 << 25

func (m *Model) newExam(x mat.Matrix, o DiagnoseOptions) (*exam, error) {
	if o.Alpha = cmp.Or(o.Alpha, 0.01); !(o.Alpha > 0 && o.Alpha < 1) {
		return nil, fmt.Errorf("ppca: alpha is %g: it must lie between 0 and 1", o.Alpha)
	}
	all, err := prepare(x, m.d)
	if err != nil {
		return nil, err
	}
	if o.Batch != nil && len(o.Batch) != all.N {
		return nil, fmt.Errorf("ppca: there are %d batch labels for %d rows", len(o.Batch), all.N)
	}
	e := &exam{Diagnosis: &Diagnosis{Alpha: o.Alpha}, m: m, names: m.Features(), data: withCells(all), seed: o.Seed}
	if e.Rows = e.data.N; e.Rows == 0 {
		return nil, errors.New("ppca: the data has no observed value")
	}
	if o.Batch == nil {
		return e, nil
	}
	return e, e.label(o.Batch)
}

// label numbers the batches.
func (e *exam) label(labels []string) error {
	numbers := map[string]int{}
	e.batch = make([]int, len(labels))
	for i := range e.data.N {
		row := e.data.Number(i)
		number, ok := numbers[labels[row]]
		if !ok {
			number, numbers[labels[row]] = len(numbers), len(numbers)
			e.Batches = append(e.Batches, BatchFit{Label: labels[row]})
		}
		e.batch[row] = number
		e.Batches[number].Rows++
	}
	switch n := len(e.Batches); {
	case n == 1:
		return fmt.Errorf("ppca: every row is in the batch %q, so there is nothing to compare", e.Batches[0].Label)
	case e.Rows-n < 3:
		return fmt.Errorf("ppca: there are %d batch labels for %d rows: a batch must hold several rows", n, e.Rows)
	case n*e.m.d > mostBatchCells:
		return fmt.Errorf("ppca: there are %d batch labels, and the limit for %d features is %d", n, e.m.d, mostBatchCells/e.m.d)
	}
	return nil
}
