// Package diagnose tests whether a model suits some rows, and says what to do if
// it does not. Package ppca documents the fields of its results.
package diagnose

import (
	"context"
	"errors"
	"fmt"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// Settings are what a diagnosis needs besides the model and the rows.
type Settings struct {
	Names []string // of the features
	Batch []string // a label for each row number, or nil
	Alpha float64
	Seed  uint64
	Fit   fitted.Fitter
}

// A Diagnosis converts to ppca.Diagnosis.
type Diagnosis struct {
	Passed       bool
	Verdict      string
	Alpha        float64
	Checks       []Check
	Rows, Tested int
	Features     []FeatureFit
	Largest      []Residual
	Batches      []BatchFit
	Correlations []Correlation
	Searched     int
	Kurtosis     float64
	Comparison   *Comparison
}

// A Check tests one assumption. It fails if the departure is both significant
// and large enough to matter.
type Check struct {
	Name    string  `json:"name"`
	Passed  bool    `json:"passed"`
	PValue  float64 `json:"p_value"`
	Finding string  `json:"finding"`
	Advice  string  `json:"advice,omitempty"`
	Remedy  string  `json:"remedy,omitempty"`
}

// A FeatureFit describes the residuals of one feature.
type FeatureFit struct {
	Cells    int     `json:"cells"`
	Variance float64 `json:"variance"`
	Ratio    float64 `json:"ratio"`
	Flagged  bool    `json:"flagged"`
}

// A Residual is a cell that the rest of its row predicts badly.
type Residual struct {
	Row int `json:"row"`
	fitted.Cause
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
	Label   string  `json:"label"`
	Rows    int     `json:"rows"`
	Ratio   float64 `json:"ratio"` // of their variance to the model's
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

// A diagnosis is one in progress.
type diagnosis struct {
	*Diagnosis
	m     *fitted.Model
	names []string
	data  data.Chunk
	fit   fitted.Fitter
	seed  uint64
	batch []int // of each row of x, or nil

	total residualTally // under m, of all the rows
	refit *refit        // nil if the rows are too few

	// gains is the log-likelihood per row to be had from mending a finding.
	gains struct{ noise, clusters, dimensions float64 }

	// wildCell says that one cell is far beyond the rest. It can then fail any
	// check, so it is the first thing to mend.
	wildCell bool
}

// mostBatchCells bounds the number of labels times the number of features.
const mostBatchCells = 1 << 25

// Run checks m on rows, none of which is empty. Axes that a prior has pruned take no part.
func Run(ctx context.Context, m *fitted.Model, rows data.Chunk, s Settings) (*Diagnosis, error) {
	if rows.N == 0 {
		return nil, errors.New("ppca: the data has no observed value")
	}
	e := &diagnosis{Diagnosis: &Diagnosis{Alpha: s.Alpha, Rows: rows.N}, m: m.Truncated(m.Axes()), names: s.Names, data: rows, fit: s.Fit, seed: s.Seed}
	if s.Batch != nil {
		if err := e.label(s.Batch); err != nil {
			return nil, err
		}
	}
	if err := e.survey(ctx); err != nil {
		return nil, err
	}
	if err := e.testShape(ctx); err != nil {
		return nil, err
	}
	if err := e.checkOverfit(ctx); err != nil {
		return nil, err
	}
	e.checkDrift()
	e.checkOutliers()
	e.conclude()
	return e.Diagnosis, nil
}

// label numbers the batches.
func (e *diagnosis) label(labels []string) error {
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
	case n*e.m.D > mostBatchCells:
		return fmt.Errorf("ppca: there are %d batch labels, and the limit for %d features is %d", n, e.m.D, mostBatchCells/e.m.D)
	}
	return nil
}
