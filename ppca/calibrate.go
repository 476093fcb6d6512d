package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/crossval"
)

// CalibrateOptions control [Calibrate]. Nil, and each zero field, mean the default.
type CalibrateOptions struct {
	Options

	// Alpha is the share of ordinary rows to flag. 0 means 0.01.
	Alpha float64

	// Rows that resemble their neighbours are held out in runs, so that none is
	// judged by a model of its neighbours. TimeSeries does so whatever the rows
	// show. AnyOrder never does, and is for a table that was merely sorted.
	TimeSeries, AnyOrder bool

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

	Rows       int  `json:"rows"`             // that were held out
	Copies     int  `json:"copies,omitempty"` // those of them that repeat another, or nearly
	Folds      int  `json:"folds"`
	TimeSeries bool `json:"time_series"` // as asked for, or as found

	// Resolution is the least p-value that the held-out rows measure, about
	// 1/Rows if they are independent. Smaller ones are extrapolated from the largest distances.
	Resolution float64 `json:"resolution"`

	// SerialCorrelation is that of the log p-values of consecutive held-out rows.
	// Well above 1/√Rows, it shows that the order of the rows matters.
	SerialCorrelation float64 `json:"serial_correlation"`

	// HalfLife is that of the [Monitor] that the model comes from, or 0. Threshold
	// and Resolution are then the monitor's, and the rest tell how it started.
	HalfLife float64 `json:"half_life,omitempty"`
}

// A calibration is what a model, and its file, keep of Calibrate.
type calibration struct {
	Calibration
	anomaly.Rule
}

// Calibration returns the model's calibration, if it has one.
func (m *Model) Calibration() (c Calibration, ok bool) {
	if m.calibration == nil {
		return c, false
	}
	return m.calibration.Calibration, true
}

// calibrated returns m with a calibration, whose threshold it takes from the rule.
func (m *Model) calibrated(c Calibration, rule anomaly.Rule) *Model {
	c.Threshold = rule.Curve.Threshold(c.Alpha, m.d)
	with := *m
	with.calibration = &calibration{c, rule}
	return with.Using(m.backend, m.workers)
}

// succeeding returns m, which was derived from before, with any calibration of
// before. It allows for how much further new rows lie from a fit to fewer rows.
func (m *Model) succeeding(before *Model) *Model {
	c := before.calibration
	if c == nil {
		return m
	}
	optimism := func(m *Model) float64 {
		v := m.view()
		return v.Optimism(v.RowsPerFeature(1 / float64(v.Groups)))
	}
	factor := 1.0
	if m.summary.Rows > 0 && before.summary.Rows > 0 {
		factor = optimism(m) / optimism(before)
	}
	return m.calibrated(c.Calibration, c.For(m.params.Components[0].Mean, factor))
}

// ErrTrend is the error of [Calibrate] on rows in time order that are worth under
// three independent ones, as those of a random walk or a counter are.
var ErrTrend = anomaly.ErrTrend

// Calibrate is [Fit] for a model that also tells anomalies from ordinary rows,
// such as those of x: see [Model.Assess]. The p-values come from the distance of
// each row to a model fitted without it, so they hold whether or not the data
// is Gaussian. Copies of a row, and its neighbours in a time series, are held out
// with it.
//
// It fails as Fit does, on any fold, if there are under 10 distinct rows, and with
// [ErrTrend].
func Calibrate(ctx context.Context, x mat.Matrix, k int, opt *CalibrateOptions) (_ *Model, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &CalibrateOptions{})
	if o.Alpha = cmp.Or(o.Alpha, 0.01); !(o.Alpha > 0 && o.Alpha < 1) {
		return nil, fmt.Errorf("ppca: alpha is %g: it must lie between 0 and 1", o.Alpha)
	}
	if o.TimeSeries && o.AnyOrder {
		return nil, errors.New("ppca: TimeSeries and AnyOrder contradict each other")
	}
	if err := crossval.CheckFolds(o.Folds); err != nil {
		return nil, err
	}
	m, err := Fit(ctx, x, k, &o.Options)
	if err != nil {
		return nil, err
	}
	rows, _, err := usableRows(ctx, x, &o.Options)
	if err != nil {
		return nil, err
	}
	if o.Robust {
		rows = m.outliers.Bulk(rows)
	}
	settings := anomaly.Settings{Alpha: o.Alpha, Folds: o.Folds, TimeSeries: o.TimeSeries, AnyOrder: o.AnyOrder, Seed: o.Seed, Warm: m.summary.Method >= MethodEM}
	r, err := anomaly.Calibrate(ctx, m.view(), rows, o.refitter(), settings)
	if err != nil {
		return nil, err
	}
	return m.calibrated(Calibration{
		Alpha: o.Alpha, Rows: r.Rows, Copies: r.Copies, Folds: r.Folds, TimeSeries: r.TimeSeries,
		Resolution: r.Curve.Resolution(), SerialCorrelation: r.SerialCorrelation,
	}, r.Rule), nil
}

// check reports what is wrong with the calibration in the file of a model with
// d features.
func (c *calibration) check(d int) error {
	if err := c.Restore(d); err != nil {
		return err
	}
	switch {
	case !(c.Alpha > 0 && c.Alpha < 1):
		return errors.New("alpha must lie between 0 and 1")
	case c.Folds < 2 || c.Rows < anomaly.LeastRows:
		return errors.New("it has too few folds or rows")
	case c.HalfLife == 0 && c.Resolution != c.Curve.Resolution() || !(c.Resolution > 0 && c.Resolution <= 1) || math.Abs(c.SerialCorrelation) > 1:
		return errors.New("resolution or serial_correlation is out of range")
	case !(math.Abs(c.Threshold/c.Curve.Threshold(c.Alpha, d)-1) < 1e-6):
		return errors.New("threshold does not follow from alpha and the curve; calibrate again to change them")
	}
	return nil
}
