package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/chart"
	"github.com/goppca/goppca/bench/internal/workload"
)

// timed returns points at n = 100 and d = 16, 32, … whose times are known to
// within a factor. A time of 0 means over a cap of 100.
func timed(m method, factor float64, times ...float64) (series []*point) {
	for i, t := range times {
		p := &point{shape: shape{100, 16 << i}, method: m, ran: m, status: measured, seconds: interval{t / factor, t, t * factor}}
		if t == 0 {
			p.status, p.seconds = capped, interval{100, math.Inf(1), math.Inf(1)}
		}
		series = append(series, p)
	}
	return series
}

func TestExponent(t *testing.T) {
	describe := func(series []*point) string { return describeExponent(exponent(series, seconds)) }
	// The weights of four doublings are (-3, -1, 1, 3)/(10 ln 2), so a factor f moves the slope by 0.8 log₂ f.
	assert.Equal(t, "2.00 (1.89 to 2.11)", describe(timed(em, 1.1, 5, 5, 1, 4, 16, 64, 0)))
	assert.Equal(t, tooNoisy, describe(timed(em, 1.3, 1, 4, 16, 64)))
	assert.Equal(t, "-", describe(timed(em, 1, 1, 2, 0)))
}

func TestCrossover(t *testing.T) {
	flat := timed(svd, 1, 4, 4, 4, 4)
	for want, c := range map[string]crossover{
		"45 (41 to 50)":          findCrossover(timed(em, 1.2, 1, 8, 2, 1), flat), // 32·2^(½ ± log₄ 1.2)
		"always":                 findCrossover(timed(em, 2, 1, 1, 1, 1), flat),
		"not by 128":             findCrossover(timed(em, 1, 1, 1, 1, 0), flat),
		"38 (32 to 38)":          findCrossover(timed(em, 1, 9, 9, 9, 0), timed(svd, 1, 4, 4, 0, 0)), // at the latest, where the line from 9/4 to 9/100 meets 1
		"not by 32":              findCrossover(timed(em, 2, 9, 9, 90), timed(svd, 1, 4, 4, 0)),      // 90 may be over the cap too
		"a tie at 128":           findCrossover(timed(em, 1.1, 9, 6, 5, 3.9), flat),
		tooNoisy:                 findCrossover(timed(em, 2, 9, 6, 5, 3), flat),
		"by 91; too noisy below": findCrossover(timed(em, 2, 4, 4, 4, 1), flat),
		"-":                      findCrossover(timed(em, 1, 0), timed(svd, 1, 0)),
	} {
		assert.Equal(t, want, c.String())
	}
}

func TestOneSlowRoundMovesNothingAndASteadyLoadWidensAll(t *testing.T) {
	p := &point{status: measured, times: []float64{1.1, 22, 1, 1.2, 1.05}, peaks: []float64{1}}
	new(study).summarise(&sweep{points: []*point{p}, shares: []float64{1, 0.2, 1}})
	assert.Equal(t, interval{1, 1.1, 1.2}, p.seconds)
	new(study).summarise(&sweep{points: []*point{p}, shares: []float64{0.5, 0.5, 1}})
	assert.Equal(t, interval{0.5, 1.1, 1.2}, p.seconds)
}

func TestTheAnswerFollowsThePoints(t *testing.T) {
	s := &study{base: workload.Shape(100, 0, 2), minD: 16, maxD: 64, step: 2, withMap: true}
	sweepWith := func(gramSeries []*point) *sweep {
		w := &sweep{backend: backend.Gonum(), shares: []float64{1}}
		for _, series := range [][]*point{timed(em, 1, 4, 4, 4), timed(svd, 1, 2, 8, 32), timed(covariance, 1, 1, 2, 8),
			timed(auto, 1, 1, 1, 1), timed(krylov, 1, 9, 9, 9), timed(textbookEM, 1, 9, 9, 9), gramSeries} {
			w.points = append(w.points, series...)
		}
		s.sweeps = []*sweep{w}
		return w
	}
	w := sweepWith(timed(gram, 1, 1, 1, 2))
	assert.Equal(t, []string{
		"At n = 100, EM beats the SVD from d = 23 (23 to 23). Over all n, its clear wins against the SVD have n ≥ 100 and d ≥ 32.",
		"At n = 100, EM beats the textbook d×d covariance route from d = 45 (45 to 45).",
		"EM never beats the best closed form, at any of 3 shapes. It comes nearest at 100 × 64, taking 2.0 (2.0 to 2.0) times as long as gram.",
	}, s.answer(w))
	notes := s.timeFigure().Panels[0].Notes
	assert.Equal(t, "em over svd: 23", notes[0].Text)
	assert.InDelta(t, 4, notes[0].At.Y, 1e-12)
	text, style := describeWinner(w.at(shape{100, 16})[:2])
	assert.Equal(t, []any{"svd\nem 2.0×", svd.style()}, []any{text, style})

	assert.Contains(t, againstTheBest(sweepWith(timed(gram, 1, 1, 1, 6))), "EM beats the best closed form at 1 of 3 shapes (100 × 64)")

	w = sweepWith(timed(gram, 3, 1, 0.5, 3))
	assert.Contains(t, againstTheBest(w), "the other 1 are too close or too noisy")
	assert.Contains(t, s.autoTable(), "| 32 | auto, too noisy |")
	_, style = describeWinner(w.at(shape{100, 16}))
	assert.Equal(t, chart.Grey, style)
}
