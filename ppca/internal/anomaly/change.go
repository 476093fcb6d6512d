package anomaly

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/order"
)

// This file holds how a monitor learns a lasting change. Fading would not do: the
// variance of a step of 1000 standard deviations takes 20 half-lives to go.

// recentRows returns how many rows of an incident to keep: enough to fit a model
// of this shape roughly to three quarters of them, and to test it on the rest.
func recentRows(k, groups int) int { return max(96, 16*(k+1)*groups) }

// hold keeps a row of an incident, and starts again if that has lasted.
func (m *Monitor) hold(row []float64) error {
	size := recentRows(m.k, len(m.Params.Weights))
	if at := m.Current * m.d; at < len(m.Recent) {
		copy(m.Recent[at:], row)
	} else {
		m.Recent = append(m.Recent, row...)
	}
	m.Current = (m.Current + 1) % size
	if m.Held++; m.Held < m.HalfLife || len(m.Recent) < size*m.d {
		return nil
	}
	rows := dense.Of(size, m.d, m.Recent)
	m.Alarms, m.Held, m.Recent, m.Current = m.Alpha, 0, m.Recent[:0], 0
	m.Batch, m.Scores = m.Batch[:0], m.Scores[:0]
	return m.restart(dense.Rows(rows, size/4, size), dense.Rows(rows, 0, size/4))
}

// withdraw takes the anomalies that began an incident out of the batch.
func (m *Monitor) withdraw() {
	kept := 0
	for i, score := range m.Scores {
		if m.Rule.Curve.beyond(score) > m.Alpha {
			copy(m.Batch[kept*m.d:], m.Batch[i*m.d:][:m.d])
			m.Scores[kept], kept = score, kept+1
		}
	}
	m.Batch, m.Scores = m.Batch[:kept*m.d], m.Scores[:kept]
}

// restart changes no more of the model than it must for the test rows to be
// ordinary: its mean, then its covariance, then the shape of its curve.
func (m *Monitor) restart(train, test blas64.General) error {
	const (
		moves = 3  // of the mean, each of which uncovers smaller outliers
		steps = 20 // of EM, which can find an axis from a thousandth of its length
	)
	for range moves {
		if err := m.moveTo(m.inliers(train)); err != nil {
			return err
		}
	}
	if m.passes(test) {
		return nil
	}
	for range steps {
		err := m.step(m.inliers(train), float64(m.k+1)/m.Weight)
		if m.install(); err != nil {
			return err
		}
	}
	var sample []Distance
	var levels []float64
	for _, v := range m.verdicts(test) {
		sample, levels = append(sample, Distance{v.Distance, 1, v.Cells}), append(levels, v.Distance/float64(v.Cells))
	}
	if m.setLevel(clippedMean(levels)); !m.passes(test) {
		m.adopt(&m.Rule, NewCurve(sample, m.d, false), m.Alpha, m.d)
		m.install()
	}
	return nil
}

// verdicts returns those on rows that have each had one. A row that is now too
// far for the arithmetic gets the greatest distance.
func (m *Monitor) verdicts(rows blas64.General) []Verdict {
	all := make([]Verdict, rows.Rows)
	for i := range all {
		var err error
		if all[i], err = m.judge.Row(dense.Row(rows, i), vec.WantNothing); err != nil {
			all[i] = Verdict{Distance: mostInflation, Cells: m.d}
		}
	}
	return all
}

// passes reports whether the rows are well short of an incident.
func (m *Monitor) passes(rows blas64.General) bool {
	anomalies := slices.DeleteFunc(m.verdicts(rows), func(v Verdict) bool { return v.PValue > m.Alpha })
	return float64(len(anomalies)) < m.quietShare()*float64(rows.Rows)
}

// inliers returns the rows that lie within twice the distance of nine in ten.
func (m *Monitor) inliers(rows blas64.General) blas64.General {
	var distances, kept []float64
	for _, v := range m.verdicts(rows) {
		distances = append(distances, v.Distance/float64(v.Cells))
	}
	limit := 2 * order.Quantile(distances, 0.9)
	for i, distance := range distances {
		if distance <= limit {
			kept = append(kept, dense.Row(rows, i)...)
		}
	}
	return dense.Of(len(kept)/m.d, m.d, kept)
}

// moveTo shifts the model, and its constants, to the mean of the rows.
func (m *Monitor) moveTo(rows blas64.General) error {
	columns, err := data.Describe(context.Background(), data.Of(rows), 1)
	if err != nil {
		return err
	}
	shift := meanOf(m.Params)
	for j, mean := range shift {
		if shift[j] = 0; columns.Seen[j] > 0 {
			shift[j] = columns.Mean[j] - mean
		}
	}
	m.shift(shift)
	m.Rule.Constants = slices.Clone(m.Rule.Constants)
	for i, c := range m.Rule.Constants {
		if mean := columns.Mean[c.Feature]; columns.Seen[c.Feature] > 0 && c.moved(mean) {
			m.Mean[c.Feature] = mean
			m.Rule.Constants[i] = Constant{c.Feature, mean, rounding * math.Abs(mean)}
		}
	}
	m.install()
	return nil
}
