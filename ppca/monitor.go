package ppca

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/anomaly"
)

// A Monitor judges a stream one row at a time, with a model and a threshold that
// follow it. A row's weight in both halves with each half-life of later rows.
//
// Gross anomalies teach it nothing, and nor does any row while over a quarter
// are anomalies. If that lasts for a half-life, it takes the latest rows for the
// new normal. Its memory is that of about 16 models, however long the stream.
//
// A Monitor comes from [NewMonitor], or from UnmarshalBinary on the zero value.
// It is safe for concurrent use, and a copy is the same monitor. The same rows in
// the same order give the same bits, across a save too.
type Monitor struct{ *monitor }

type monitor struct {
	mu     sync.Mutex
	start  *Model // for all that does not follow the stream
	state  *anomaly.Monitor
	latest *Model // nil if a row has come since Model
}

var errNoMonitor = errors.New("ppca: the monitor has no model: it comes from NewMonitor or UnmarshalBinary")

// NewMonitor returns a monitor that starts from a model of [Calibrate], and runs
// on that model's backend. The half-life is in rows: finite, and at least 16 and
// 4(k+1) for each group. The model counts as the rows it was fitted to, or as
// many as that half-life remembers.
func NewMonitor(m *Model, halfLife float64) (_ *Monitor, err error) {
	defer guard(&err)
	if m == nil || m.calibration == nil {
		return nil, errNotCalibrated
	}
	if least := anomaly.LeastHalfLife(m.k, m.Groups()); !(halfLife >= float64(least)) || math.IsInf(halfLife, 0) {
		return nil, fmt.Errorf("ppca: the half-life is %g rows: it must be finite, and at least %d for this model", halfLife, least)
	}
	s, rows := m.subject(), float64(max(m.summary.Rows, m.calibration.Rows))
	observed := min(max(1-float64(m.summary.Missing)/rows/float64(m.d), 0), 1)
	state := s.NewState(halfLife, rows, observed, m.floor)
	return &Monitor{&monitor{start: m, state: anomaly.NewMonitor(m.serial, s, state)}}, nil
}

func (m *Model) subject() anomaly.Subject {
	c := m.calibration
	s := anomaly.Subject{Params: m.params, Diagonal: m.noise == Diagonal, Scale: m.scale, Rule: c.Rule, Alpha: c.Alpha, Serial: c.SerialCorrelation}
	if e := m.errors(); e != nil {
		for _, g := range e.Groups {
			s.Residual = append(s.Residual, slices.Clone(g.Noise))
		}
	}
	return s
}

// Observe returns the assessment of a row, which may have holes, as
// [Model.Assess] gives it for the monitor's model, and then learns from the row.
// It fails on the wrong length or with a [*CellError], and then learns nothing.
func (m *Monitor) Observe(row []float64) (Assessment, error) { return m.observe(row, nil) }

// Observe32 is [Monitor.Observe] for a row in single precision.
func (m *Monitor) Observe32(row []float32) (Assessment, error) { return m.observe(nil, row) }

func (m *Monitor) observe(row []float64, narrow []float32) (_ Assessment, err error) {
	defer guard(&err)
	if m.monitor == nil {
		return Assessment{}, errNoMonitor
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	j := m.state.Judge()
	if narrow != nil {
		row = j.Widen(narrow)
	}
	entered, err := m.start.enterRow(row, &j.Entered)
	if err != nil {
		return Assessment{}, err
	}
	v, err := j.Row(entered, vec.WantInverse)
	if err != nil {
		return Assessment{}, err
	}
	a := assessment(v, m.state.Alpha, j)
	m.start.restate(&a, row)
	m.latest = nil
	if err := m.state.Learn(entered, v); err != nil {
		return Assessment{}, err
	}
	return a, nil
}

// Rows returns the number of rows that the monitor has observed.
func (m *Monitor) Rows() int64 {
	if m.monitor == nil {
		return 0
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.Rows
}

// Model returns the calibrated model that will judge the next row, or nil for
// the zero Monitor. Later rows do not change it. Rows teach in batches, so up to
// 128 are not in it yet. As with [Model.Update], its loadings are not put in order.
// Its error bars follow each feature's noise, and keep the uncertainty of the first fit.
func (m *Monitor) Model() *Model {
	if m.monitor == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.model()
}

func (m *monitor) model() *Model {
	if s := m.state; m.latest == nil {
		now := *m.start
		now.params, now.scale, now.floor, now.trace, now.outliers = s.Params, s.Scale, nil, nil, nil
		now.overcomplete = nil
		now.setErrors(m.start.errors().Following(m.start.params, s.Params))
		for g, residual := range s.Residual {
			now.errors().Groups[g].Noise = slices.Clone(residual)
		}
		now.summary = Summary{
			Method: MethodEM, Backend: now.backend.Info().Name, Rows: int(math.Round(s.Weight)), Converged: true,
			Missing: int(math.Round(max(0, s.Weight*float64(now.d)-floats.Sum(s.Seen)))),
		}
		c := now.calibration.Calibration
		c.HalfLife, c.Resolution = s.HalfLife, 1/(1+s.CurveWeight)
		m.latest = now.calibrated(c, s.Rule)
	}
	return m.latest
}

// A monitorFile is what MarshalBinary stores.
type monitorFile struct {
	Model []byte // a model file
	State anomaly.State
}

// MarshalBinary encodes the whole monitor exactly, with a version and a checksum.
// It may hold recent rows as they came, so guard it as you would the data.
func (m Monitor) MarshalBinary() (_ []byte, err error) {
	defer guard(&err)
	if m.monitor == nil {
		return nil, errNoMonitor
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	var model bytes.Buffer
	if err := m.model().Save(&model); err != nil {
		return nil, err
	}
	return encode("monitor", monitorFile{model.Bytes(), m.state.State})
}

// UnmarshalBinary replaces the whole monitor, but for its backend if it has one.
// It refuses data that is damaged or of a later version, and then changes nothing.
func (m *Monitor) UnmarshalBinary(data []byte) (err error) {
	defer guard(&err)
	var (
		file    monitorFile
		model   *Model
		subject anomaly.Subject
		fault   error
	)
	err = decode("monitor", data, &file, func() bool {
		if model, fault = Load(bytes.NewReader(file.Model)); fault != nil || model.calibration == nil {
			return false
		}
		subject = model.subject()
		return file.State.Valid(&subject)
	})
	if err != nil {
		return errors.Join(err, fault)
	}
	if m.monitor == nil {
		m.monitor = new(monitor)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.start != nil {
		model = model.Using(m.start.backend, m.start.workers)
	}
	m.start, m.state, m.latest = model, anomaly.NewMonitor(model.serial, subject, file.State), nil
	return nil
}

// MarshalText gives what MarshalBinary does, in base 64. In JSON that is a string.
func (m Monitor) MarshalText() ([]byte, error) {
	data, err := m.MarshalBinary()
	return base64.StdEncoding.AppendEncode(nil, data), err
}

// UnmarshalText is UnmarshalBinary for what MarshalText gives.
func (m *Monitor) UnmarshalText(text []byte) error { return fromBase64(text, m.UnmarshalBinary) }
