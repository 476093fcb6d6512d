package anomaly

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Monitor judges rows one at a time, and learns from them. It serves one
// goroutine.
//
// An ordinary row joins a small batch, which moves the model by a step of online
// EM and the curve towards the batch's scores. While many rows are anomalies
// there is an incident, and none teaches. An incident that lasts a half-life is
// a lasting change, and the model starts again from its latest rows.
type Monitor struct {
	Subject
	State

	detector Detector
	judge    Judge
	online   lingauss.Online
	limit    int // of the curve
	d, k     int

	levelGain, alarmGain, heldKeep float64 // for one row
}

// A Subject is a calibrated model. A monitor replaces its parts, and changes none
// in place but Residual.
type Subject struct {
	Params   lingauss.Mixture
	Diagonal bool
	Scale    []float64 // nil unless the features are standardised
	Rule     Rule
	Alpha    float64
	Serial   float64     // the correlation of consecutive scores in the calibration
	Residual [][]float64 // as in lingauss.Past
}

// State is the rest of what a monitor knows. It is stored as it stands: a change
// to it needs a new version of the monitor's format.
type State struct {
	HalfLife float64 // in rows that teach
	Rows     int64   // observed so far

	// The faded weight of the rows that taught the model, and the curve.
	Weight, CurveWeight float64

	// For each feature: the faded weight, mean and variance of its cells, and its
	// least noise.
	Seen, Mean, Variance, Floor []float64

	// Level is the mean distance for each cell of the latest rows. The curve's
	// inflation is PerLevel·max(Level, LeastLevel).
	Level, LeastLevel, PerLevel float64
	Last, Previous              float64 // those of the last few rows that taught it, and of the very last

	Lag      []float64 // the mean of the latest rows, less the model's
	Tracking float64   // rows for which the mean is still to keep up with them
	Run      float64   // rows that are worth one independent row

	Batch, Scores []float64 // the rows that are yet to teach, and their scores

	Alarms  float64   // the share of the latest rows that were sudden anomalies
	Held    float64   // rows of incidents, fading between them
	Recent  []float64 // the latest of those rows, in a ring
	Current int       // the row of Recent to replace next
}

const (
	// batchesPerHalfLife and the sizes, in rows, keep a row from waiting for long,
	// and still spread the O(dk²) of a step over many.
	batchesPerHalfLife, usualBatch, largestBatch = 16, 64, 128

	// The level has levelsPerHalfLife half-lives in one of the model's. It must
	// rise as fast as drift leaves the model behind, or all rows would be anomalies.
	levelsPerHalfLife = 64

	// shortHalfLife, in rows, is the least of the level. It adds a hundredth to the
	// spread of the scores.
	shortHalfLife = 16

	// alarmsHalfLife, in independent rows, makes an incident of six anomalies in a row.
	alarmsHalfLife = 12

	lastRows = 8 // that State.Last averages

	// incidentShare of anomalies, beyond those of chance, makes an incident.
	incidentShare = 0.25

	// curveAlarms is the fewest chance alarms in the curve's half-life, which
	// measure their rate to about 15%.
	curveAlarms = 15

	// noiseRange is how far a noise variance may fall, as when a sensor sticks.
	noiseRange = 1e-12
)

// LeastHalfLife returns the fewest rows that can keep up a model of this shape.
func LeastHalfLife(k, groups int) int { return max(shortHalfLife, 4*(k+1)*groups) }

// NewState returns the state of a monitor that starts from a model, which was
// fitted to some rows, with a share of their cells observed, and under a floor
// that may be nil. It refines the model's curve.
func (s *Subject) NewState(halfLife, rows, observed float64, floor []float64) State {
	d, _ := s.Params.Dims()
	t := State{HalfLife: halfLife, Weight: min(rows, halfLife/math.Ln2), Alarms: s.Alpha}
	t.Seen, t.Mean, t.Variance = slices.Repeat([]float64{t.Weight * observed}, d), meanOf(s.Params), make([]float64, d)
	if s.Scale != nil {
		floats.MulTo(t.Variance, s.Scale, s.Scale)
	}
	for _, c := range s.Rule.Constants {
		t.Variance[c.Feature] = 0
	}
	for j := range d {
		least := math.Inf(1)
		for _, c := range s.Params.Components {
			least = min(least, c.Noise[j])
		}
		if t.Floor = append(t.Floor, floorUnder(least)); floor != nil {
			t.Floor[j] = max(t.Floor[j], min(floor[j], least))
		}
	}
	t.Lag, t.Run = make([]float64, d), max(1, rows*s.Rule.Curve.Resolution())
	t.adopt(&s.Rule, s.Rule.Curve, s.Alpha, d)
	return t
}

func floorUnder(noise float64) float64 { return max(noiseRange*noise, 1e-290) }

// adopt makes a calibrated curve that of the rule.
func (t *State) adopt(r *Rule, c Curve, alpha float64, d int) {
	t.CurveWeight, t.Level = max(1/c.Resolution(), 1/alpha), c.meanDistance(d)
	// A model that has learnt its rows puts them 1 away for each cell.
	t.LeastLevel, t.PerLevel, t.Last, t.Previous = min(t.Level, 1), c.Inflation/t.Level, t.Level, t.Level
	r.Curve = c.refined(alpha)
}

// meanOf returns the mean of a mixture.
func meanOf(m lingauss.Mixture) []float64 {
	mean := slices.Clone(m.Components[0].Mean)
	for g, c := range m.Components[1:] {
		for j, first := range m.Components[0].Mean {
			mean[j] += m.Weights[g+1] * (c.Mean[j] - first)
		}
	}
	return mean
}

// Valid reports whether a state that comes from outside suits the model.
func (t *State) Valid(s *Subject) bool {
	d, k := s.Params.Dims()
	groups := len(s.Params.Weights)
	within := func(lo, hi float64, x ...float64) bool {
		return !slices.ContainsFunc(x, func(v float64) bool { return !(lo <= v && v <= hi) })
	}
	rows := func(cells []float64, most int) bool {
		_, err := data.Of(dense.Of(len(cells)/d, d, cells)).Check(0, len(cells)/d)
		return err == nil && len(cells)%d == 0 && len(cells)/d <= most
	}
	const huge = math.MaxFloat64
	return within(float64(LeastHalfLife(k, groups)), huge, t.HalfLife) && t.Rows >= 0 &&
		within(1e-200, 1e200, t.Weight, t.CurveWeight, t.Level, t.LeastLevel, t.PerLevel, t.Run) &&
		len(t.Seen) == d && len(t.Variance) == d && len(t.Floor) == d && dense.Finite(t.Mean, d) && dense.Finite(t.Lag, d) &&
		within(0, huge, slices.Concat(t.Seen, t.Variance, []float64{t.Held, t.Tracking, t.Last, t.Previous})...) && within(1e-300, huge, t.Floor...) &&
		rows(t.Batch, largestBatch) && dense.Finite(t.Scores, len(t.Batch)/d) && within(0, 1, t.Alarms) &&
		rows(t.Recent, recentRows(k, groups)) && 0 <= t.Current && t.Current <= min(len(t.Recent)/d, recentRows(k, groups)-1) &&
		len(s.Rule.Curve.Scores) > 2
}

// NewMonitor returns the monitor in a state. be runs on the calling goroutine.
func NewMonitor(be backend.Backend, s Subject, t State) *Monitor {
	m := &Monitor{Subject: s, State: t, online: lingauss.Online{Diagonal: s.Diagonal, Backend: be}}
	m.d, m.k = s.Params.Dims()
	m.levelGain = 1 - retained(1, t.levelHalfLife())
	m.alarmGain, m.heldKeep = 1-retained(1, min(alarmsHalfLife*t.Run, t.HalfLife/2)), retained(1, t.HalfLife)
	m.detector.Backend = be
	m.install()
	return m
}

// install has the judge use the model as it now is.
func (m *Monitor) install() {
	m.detector.Density, m.detector.Rule = lingauss.NewDensity(m.detector.Backend, 1, m.Params), m.Rule
	m.limit = max(1, m.Rule.Curve.limit(m.Alpha))
	m.judge.serve(&m.detector)
}

// setLevel sets the level, and the inflation that follows from it.
func (m *Monitor) setLevel(level float64) {
	m.Level = max(level, m.LeastLevel/2)
	m.Rule.Curve.Inflation = min(max(m.PerLevel*max(level, m.LeastLevel), leastInflation), mostInflation)
	m.detector.Rule.Curve.Inflation = m.Rule.Curve.Inflation
}

// Judge returns the judge of the model as it now is.
func (m *Monitor) Judge() *Judge { return &m.judge }

// Learn takes in a row, given the judge's verdict on it. It fails, and changes
// nothing, on a cell that is out of range.
func (m *Monitor) Learn(row []float64, v Verdict) error {
	if _, err := data.Of(dense.Of(1, m.d, row)).Check(0, 1); err != nil {
		return err
	}
	if m.Rows++; v.Cells == 0 {
		return nil
	}
	leapt, before := v.PValue <= m.Alpha && !m.wandering(v), m.Alarms
	gross := leapt && v.Score >= m.Rule.Curve.Scores[m.limit]
	sudden := gross || leapt && !m.drifting()
	if m.Alarms -= m.alarmGain * m.Alarms; sudden {
		m.Alarms += m.alarmGain
	}
	if m.Alarms > m.incident() {
		if before <= m.incident() {
			m.withdraw()
		}
		return m.hold(row)
	}
	if m.Held *= m.heldKeep; gross {
		return nil
	}
	if !sudden { // or the start of an incident would lift the threshold over the rest
		level := min(v.Distance/float64(v.Cells), clipped*m.Level)
		m.Previous = level
		m.Last += (level - m.Last) / lastRows
		m.setLevel(m.Level + m.levelGain*(level-m.Level))
	}
	m.Batch, m.Scores = append(m.Batch, row...), append(m.Scores, v.Score)
	n := float64(len(m.Scores))
	unsettled := sudden || m.Alarms > m.quietShare() // an incident may be starting
	if n < min(m.HalfLife/batchesPerHalfLife, usualBatch) || unsettled && n < largestBatch {
		return nil
	}

	m.CurveWeight = m.CurveWeight*retained(n, max(m.HalfLife, curveAlarms/m.Alpha)) + n
	m.Rule.Curve.learn(m.Scores, n/m.CurveWeight, m.limit)
	rows := dense.Of(len(m.Scores), m.d, m.Batch)
	m.Batch, m.Scores = m.Batch[:0], m.Scores[:0]
	err := m.step(rows, retained(n, m.HalfLife))
	if err == nil {
		m.correctLag(n)
	}
	m.install()
	return err
}

// correctLag has the mean move as fast as the level, for a half-life, once a drift has
// left it so far behind that a step of that size would raise alarms. Otherwise the
// lag would take an axis and swell the noise, and so hide anomalies.
func (m *Monitor) correctLag(rows float64) {
	gain, square := 1-retained(rows, m.levelHalfLife()), 0.0
	floats.Scale(1-gain, m.Lag)
	floats.AddScaled(m.Lag, gain/rows, m.online.Deviation)
	for g, c := range m.detector.Density.Groups {
		square += m.Params.Weights[g] * c.SquaredLength(m.Lag)
	}
	d := float64(m.d)
	if chance := d * min(2*m.Run*gain/rows, 1); square > chance+math.Sqrt(2*d) { // the spread of a row's distance
		m.Tracking = m.HalfLife
	}
	if m.Tracking > 0 {
		m.shift(m.Lag)
		m.Tracking = max(m.Tracking-rows, 0)
	}
}

// shift moves the model, which is then not behind.
func (m *Monitor) shift(by []float64) {
	floats.Add(m.Mean, by)
	m.Params.Components = slices.Clone(m.Params.Components)
	for g, c := range m.Params.Components {
		m.Params.Components[g].Mean = floats.AddTo(make([]float64, m.d), c.Mean, by)
	}
	clear(m.Lag)
}

func (t *State) levelHalfLife() float64 { return max(t.HalfLife/levelsPerHalfLife, shortHalfLife) }

// drifting reports whether the rows have crept up to the threshold, rather than
// leapt over it: whether the last few have, on average, been among the highest.
func (m *Monitor) drifting() bool {
	const highest = 0.15 // a share of ordinary rows, which a mean of several seldom joins
	return m.Rule.Curve.PValue(m.Last*float64(m.d), m.d) < highest
}

// wandering reports whether a row of a slow series merely carries on from the last,
// no faster than the level can follow. Were such rows to stop teaching, the series
// would leave the model ever further behind.
func (m *Monitor) wandering(v Verdict) bool {
	const (
		slow = 0.8 // the correlation from which a step is much less than the spread
		step = 1.5 // times the last distance, which such a series seldom passes
	)
	return m.Serial > slow && v.Distance/float64(v.Cells) < min(step*m.Previous, clipped*m.Level)
}

// incident returns the share of anomalies that makes one.
func (m *Monitor) incident() float64 { return m.Alpha + incidentShare*(1-m.Alpha) }

// quietShare returns the share of anomalies that is well short of an incident.
func (m *Monitor) quietShare() float64 { return (m.Alpha + m.incident()) / 2 }

// step fades the past to the share keep, and adds rows to the model, which is
// then to be installed.
func (m *Monitor) step(rows blas64.General, keep float64) error {
	columns, err := data.Describe(context.Background(), data.Of(rows), 1)
	if err != nil {
		return err
	}
	floats.Scale(keep, m.Seen)
	m.Weight *= keep
	if m.Scale != nil {
		m.rescale(columns)
		m.detector.Density = lingauss.NewDensity(m.detector.Backend, 1, m.Params)
	}
	next, err := m.online.Step(m.detector.Density, lingauss.Past{Rows: m.Weight, Seen: m.Seen, Residual: m.Residual}, rows, m.Floor)
	if err != nil {
		return err
	}
	m.Params, m.Weight = next, m.Weight+float64(rows.Rows)
	floats.Add(m.Seen, columns.Seen)
	return nil
}

// rescale adds new columns to the features' means and variances, and has the scale
// follow, with any noise that is pooled in it. A constant that has varied gets a
// scale of its own.
func (m *Monitor) rescale(columns *data.Marginals) {
	for j, seen := range columns.Seen {
		if seen > 0 {
			share, gap := seen/(seen+m.Seen[j]), columns.Mean[j]-m.Mean[j]
			m.Mean[j] += share * gap
			m.Variance[j] += share * (columns.Variance[j] - m.Variance[j] + (1-share)*gap*gap)
		}
	}
	pooled := make([]float64, len(m.Params.Components))
	for g, c := range m.Params.Components {
		pooled[g] = c.Noise[0] / (m.Scale[0] * m.Scale[0])
	}
	m.Rule.Constants = slices.DeleteFunc(slices.Clone(m.Rule.Constants), func(c Constant) bool {
		varied := m.Variance[c.Feature] > c.Tolerance*c.Tolerance
		if varied {
			m.Floor[c.Feature] = floorUnder(pooled[0] * m.Variance[c.Feature])
		}
		return varied
	})
	m.Scale = make([]float64, m.d)
	for j, variance := range m.Variance {
		if m.Diagonal {
			m.Scale[j] = math.Sqrt(max(variance, m.Floor[j]))
		} else {
			m.Scale[j] = math.Sqrt(max(variance, m.Floor[j]/pooled[0]))
		}
	}
	for _, c := range m.Rule.Constants {
		m.Scale[c.Feature] = 1
	}
	if m.Diagonal {
		return
	}
	m.Params.Components = slices.Clone(m.Params.Components)
	for g := range m.Params.Components {
		noise := floats.MulTo(make([]float64, m.d), m.Scale, m.Scale)
		floats.Scale(pooled[g], noise)
		m.Params.Components[g].Noise = noise
	}
}
