package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// CalibrateOptions control [Calibrate]. Nil, and each zero field, mean the default.
type CalibrateOptions struct {
	Options

	// Alpha is the share of ordinary rows to flag. 0 means 0.01.
	Alpha float64

	// TimeSeries holds out runs of consecutive rows, so that a row is not judged
	// by a model of its neighbours.
	TimeSeries bool

	// Folds is the number of parts that are held out in turn. 0 means 5 for a time
	// series or over 1000 rows, and otherwise 10.
	Folds int
}

// A Calibration describes a model's anomaly threshold.
type Calibration struct {
	Alpha float64 `json:"alpha"`

	// Threshold is the squared Mahalanobis distance, T2 + Residual, from which a
	// complete row is an anomaly.
	Threshold float64 `json:"threshold"`

	Rows       int  `json:"rows"` // that were held out
	Folds      int  `json:"folds"`
	TimeSeries bool `json:"time_series"`

	// Resolution is the least p-value that the held-out rows measure, about
	// 1/Rows. Smaller ones are extrapolated from the largest distances.
	Resolution float64 `json:"resolution"`

	// SerialCorrelation is that of the log p-values of consecutive held-out rows.
	// Well above 1/√Rows, it shows that the order of the rows matters.
	SerialCorrelation float64 `json:"serial_correlation"`
}

// A calibration is what a model, and its file, keep of Calibrate.
type calibration struct {
	Calibration
	Curve anomaly.Curve `json:"curve"`
}

// Calibration returns the model's calibration, if it has one.
func (m *Model) Calibration() (c Calibration, ok bool) {
	if m.calibration == nil {
		return c, false
	}
	return m.calibration.Calibration, true
}

// leastCalibrationRows is the fewest rows that say anything about a tail.
const leastCalibrationRows = 10

// Calibrate is [Fit] for a model that also tells anomalies from ordinary rows,
// such as those of x: see [Model.Assess]. The p-values come from the distance of
// each row to a model fitted without it, so they hold whether or not the data
// is Gaussian.
//
// It fails as Fit does, on any fold, and if there are under 10 rows.
func Calibrate(ctx context.Context, x mat.Matrix, k int, opt *CalibrateOptions) (_ *Model, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &CalibrateOptions{})
	if o.Alpha = cmp.Or(o.Alpha, 0.01); !(o.Alpha > 0 && o.Alpha < 1) {
		return nil, fmt.Errorf("ppca: alpha is %g: it must lie between 0 and 1", o.Alpha)
	}
	if err := crossval.CheckFolds(o.Folds); err != nil {
		return nil, err
	}
	m, err := Fit(ctx, x, k, &o.Options)
	if err != nil {
		return nil, err
	}
	data, _, err := usableRows(x, o.Weights)
	if err != nil {
		return nil, err
	}
	if data.N < leastCalibrationRows {
		return nil, fmt.Errorf("ppca: calibration needs at least %d rows, and there are %d", leastCalibrationRows, data.N)
	}
	if o.TimeSeries || data.N > 1000 {
		o.Folds = cmp.Or(o.Folds, 5)
	}
	o.Folds = min(cmp.Or(o.Folds, 10), data.N)
	sample, err := m.heldOutDistances(ctx, data, o)
	if err != nil {
		return nil, err
	}

	curve := anomaly.NewCurve(sample)
	m.calibration = &calibration{Calibration{
		Alpha: o.Alpha, Threshold: curve.Threshold(o.Alpha, float64(m.d)), Rows: len(sample), Folds: o.Folds,
		TimeSeries: o.TimeSeries, Resolution: curve.Resolution(), SerialCorrelation: curve.SerialCorrelation(sample),
	}, curve}
	if math.IsInf(m.calibration.Threshold, 0) {
		return nil, fmt.Errorf("ppca: %d rows cannot set a threshold for alpha = %g: use a larger alpha or more rows", len(sample), o.Alpha)
	}
	return m, nil
}

// heldOutDistances returns, in the order of the rows, the distance of each from
// m refitted without its fold.
func (m *Model) heldOutDistances(ctx context.Context, src data.Chunk, o CalibrateOptions) ([]anomaly.Distance, error) {
	whole, fit := m.view(), o.Options.refitter()
	r := fitted.Request{Form: whole.Form}
	if m.summary.Method >= MethodEM {
		r.Start = whole
	}
	sample := make([]anomaly.Distance, src.N)
	err := crossval.EachFold(src, crossval.Deal(src.N, o.Folds, o.TimeSeries, o.Seed), m.workers, func(s crossval.Split, workers int) error {
		own := r
		own.Workers = workers
		return foldDistances(ctx, whole, s, fit, own, sample)
	})
	if err != nil {
		return nil, err
	}
	if sample = slices.DeleteFunc(sample, func(d anomaly.Distance) bool { return d.Cells == 0 }); len(sample) < leastCalibrationRows {
		return nil, fmt.Errorf("ppca: calibration needs at least %d rows that share features with other rows, and there are %d", leastCalibrationRows, len(sample))
	}
	return sample, nil
}

// foldDistances sets the test rows' distances in sample, less what is due to the
// fold's model having had fewer rows than m.
func foldDistances(ctx context.Context, m *fitted.Model, s crossval.Split, fit fitted.Fitter, r fitted.Request, sample []anomaly.Distance) (err error) {
	if m.Missing > 0 || m.Diagonal {
		if s, err = s.Fittable(ctx, m.Diagonal, r.Workers); err != nil {
			return err
		}
	}
	partial, err := s.Fit(ctx, fit, r)
	if err != nil {
		return err
	}
	share := float64(s.Train.N) / float64(s.Train.N+s.Test.N)
	return partial.Inspect(ctx, s.Test, func(p *lingauss.Inspection, i int) {
		g := p.Likeliest(i)
		b, n := &p.Blocks[g], m.RowsPerFeature(partial.Params.Weights[g])
		sample[s.Held[p.Start+i]] = anomaly.Distance{
			Value: max(0, b.Distance[i]) * m.Optimism(n) / m.Optimism(share*n),
			Cells: float64(b.Observed(i)), Weight: s.Test.Weight(p.Start + i),
		}
	})
}

// check reports what is wrong with the calibration in the file of a model with
// d features.
func (c *calibration) check(d int) error {
	if err := c.Curve.Check(); err != nil {
		return err
	}
	switch {
	case !(c.Alpha > 0 && c.Alpha < 1):
		return errors.New("alpha must lie between 0 and 1")
	case c.Folds < 2 || c.Rows < leastCalibrationRows:
		return errors.New("it has too few folds or rows")
	case c.Resolution != c.Curve.Resolution() || math.Abs(c.SerialCorrelation) > 1:
		return errors.New("resolution or serial_correlation is out of range")
	case !(math.Abs(c.Threshold/c.Curve.Threshold(c.Alpha, float64(d))-1) < 1e-6):
		return errors.New("threshold does not follow from alpha and the curve; calibrate again to change them")
	}
	return nil
}
