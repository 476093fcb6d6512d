package ppca

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// An Assessment says how unusual a row is. In a mixture, all but LogProb refer
// to the row's likeliest group.
type Assessment struct {
	LogProb float64
	Cells   int // that are observed
	Group   int

	// T2 is Hotelling's statistic: how far out the row lies along the loadings.
	// Residual is how far it lies from them, in units of the noise variance.
	// Their sum is the squared Mahalanobis distance.
	T2, Residual float64

	// PValue is the share of ordinary rows that are at least as unusual, and
	// Anomaly says that it is at most the calibration's Alpha. They are NaN and
	// false unless the model comes from [Calibrate].
	PValue  float64
	Anomaly bool

	// Causes has, for an anomaly, the feature that is most to blame and up to two
	// more with |Z| ≥ 3.
	Causes []Cause
}

// NominalP returns the χ² p-value of the row's distance. It takes the model for
// the exact truth, so on real data it is usually far too small.
func (a Assessment) NominalP() float64 { return anomaly.ChiSquare(a.T2+a.Residual, float64(a.Cells)) }

// A Cause compares a cell with what the rest of its row predicts. Its fields are
//
//	Feature         int      counted from 0
//	Seen, Expected  float64
//	Z               float64  Seen − Expected, in conditional standard deviations
//
// and its method Digits returns the significant digits that tell Seen from Expected.
type Cause = fitted.Cause

// Assess returns an assessment of each row of x, from its observed cells.
func (m *Model) Assess(x mat.Matrix) (_ []Assessment, err error) {
	defer guard(&err)
	rows, err := m.entered(context.Background(), x)
	if err != nil {
		return nil, err
	}
	all, alpha := make([]Assessment, rows.N), m.alpha()
	err = m.detector().Each(context.Background(), m.workers, rows, func(i int, v anomaly.Verdict, j *anomaly.Judge) {
		all[i] = assessment(v, alpha, j)
	})
	if err != nil {
		return nil, err
	}
	var row []float64
	for i, given := 0, data.Wrap(x, nil, 0); m.transforms != nil && i < len(all); i++ {
		m.restate(&all[i], given.Tile(i, i+1, 0, m.d, &row).Data)
	}
	return all, nil
}

// A Verdict is the part of an [Assessment] that costs little more than the
// row's log-density.
type Verdict struct {
	LogProb  float64
	Distance float64 // the squared Mahalanobis distance, T2 + Residual
	PValue   float64
	Anomaly  bool
}

// Verdict returns the verdict of a model from [Calibrate] on one row, which may
// have holes. It sets scores, unless that is nil, to the row's k scores as in
// [Model.ScoresTo]. Once warm, it does not allocate. It fails on a model that is
// not calibrated.
func (m *Model) Verdict(row, scores []float64) (_ Verdict, err error) {
	defer guard(&err)
	j := m.detector().Judge()
	v, err := m.verdict(j, row, scores)
	j.Release()
	return v, err
}

// Verdict32 is [Model.Verdict] for a row in single precision.
func (m *Model) Verdict32(row []float32, scores []float64) (_ Verdict, err error) {
	defer guard(&err)
	j := m.detector().Judge()
	v, err := m.verdict(j, j.Widen(row), scores)
	j.Release()
	return v, err
}

var errNotCalibrated = errors.New("ppca: the model is not calibrated, so it has no threshold for anomalies")

func (m *Model) verdict(j *anomaly.Judge, row, scores []float64) (Verdict, error) {
	if m.calibration == nil {
		return Verdict{}, errNotCalibrated
	}
	v, err := m.judge(j, row, vec.WantNothing)
	switch {
	case err != nil || scores == nil:
	case len(scores) != m.k:
		err = fmt.Errorf("ppca: there is room for %d scores: want %d, or nil", len(scores), m.k)
	case m.k > 0:
		err = j.Block().Project(dense.Of(1, m.k, scores), m.axes()[v.Group].encoder)
	}
	if err != nil {
		return Verdict{}, err
	}
	return Verdict{v.LogProb + m.transforms.LogJacobian(row), v.Distance, v.PValue, v.PValue <= m.calibration.Alpha}, nil
}

// judge has j judge a row, in transformed units.
func (m *Model) judge(j *anomaly.Judge, row []float64, want vec.Want) (anomaly.Verdict, error) {
	row, err := m.enterRow(row, &j.Entered)
	if err != nil {
		return anomaly.Verdict{}, err
	}
	return j.Row(row, want)
}

// restate puts the assessment of a row in the input's units.
func (m *Model) restate(a *Assessment, row []float64) {
	a.LogProb, a.Causes = a.LogProb+m.transforms.LogJacobian(row), m.restated(a.Causes, row)
}

func (m *Model) newDetector() *anomaly.Detector {
	d := &anomaly.Detector{Density: m.density(), Backend: m.serial}
	if m.calibration != nil {
		d.Rule = m.calibration.Rule
	}
	return d
}

// alpha returns the calibration's, or 0.
func (m *Model) alpha() float64 {
	if m.calibration == nil {
		return 0
	}
	return m.calibration.Alpha
}

// assessment completes the verdict on the row that j holds.
func assessment(v anomaly.Verdict, alpha float64, j *anomaly.Judge) Assessment {
	const mostCauses, notable = 3, 3.0
	a := Assessment{LogProb: v.LogProb, Cells: v.Cells, Group: v.Group, T2: j.T2(), PValue: v.PValue, Anomaly: v.PValue <= alpha}
	a.Residual = max(0, v.Distance-a.T2)
	if a.Anomaly {
		a.Causes = j.Causes(mostCauses)
		for last := len(a.Causes) - 1; last > 0 && math.Abs(a.Causes[last].Z) < notable; last-- {
			a.Causes = a.Causes[:last]
		}
	}
	return a
}

// Causes returns the n observed cells of a row that the others predict worst,
// by their conditional z-scores
//
//	(C⁻¹r)ⱼ / √(C⁻¹)ⱼⱼ,   r = x − μ,   C = WWᵀ + Ψ
//
// largest in magnitude first. It needs no calibration.
func (m *Model) Causes(row []float64, n int) (_ []Cause, err error) {
	defer guard(&err)
	j := m.detector().Judge()
	defer j.Release()
	if _, err := m.judge(j, row, vec.WantInverse); err != nil {
		return nil, err
	}
	return m.restated(j.Causes(n), row), nil
}
