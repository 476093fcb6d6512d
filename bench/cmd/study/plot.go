package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/goppca/goppca/bench/internal/chart"
)

func (m method) style() int { return slices.Index(allMethods, m) }

// timeFigure carries the answer, and marks the crossovers and the capped points.
func (s *study) timeFigure() chart.Figure {
	f := s.figure("seconds", seconds, s.limit.Seconds())
	if f.Caption = s.answer(s.sweeps[0]); s.base.Missing == 0 {
		f.Caption = append(f.Caption, "Why: for each cell, EM costs 4k operations an iteration, the SVD over 2·min(n, d), and the covariance route over d. "+
			"gram costs min(n, d) in one fast product, and krylov is like EM but keeps every direction that it finds.")
	}
	f.Caption = append(f.Caption, "Bars are intervals, rings are crossovers, and an arrow is a fit that ran, or would run, over the cap.")
	f.Caption[0] = fmt.Sprintf("On %s: %s", s.sweeps[0].name(), f.Caption[0])
	for i, w := range s.sweeps {
		for _, pair := range s.pairs() {
			if c := s.crossover(w, pair.challenger, pair.incumbent); pair.challenger == em && c.found() {
				at := plotter.XY{X: c.mid, Y: timeAt(w.series(s.base.N, em), c.mid)}
				below := len(f.Panels[i].Notes)%2 == 1 // neighbours take turns
				f.Panels[i].Notes = append(f.Panels[i].Notes, chart.Note{At: at, Text: fmt.Sprintf("%s: %.0f", pair, c.mid), Below: below})
			}
		}
	}
	return f
}

// timeAt interpolates a series, which has a measured point, on log-log axes.
func timeAt(series []*point, d float64) float64 {
	series = onlyMeasured(series)
	i := slices.IndexFunc(series, func(p *point) bool { return float64(p.d) >= d })
	if i <= 0 {
		return series[(i+len(series))%len(series)].seconds.mid
	}
	a, b := series[i-1], series[i]
	return a.seconds.mid * math.Pow(b.seconds.mid/a.seconds.mid, math.Log(d/float64(a.d))/math.Log(float64(b.d)/float64(a.d)))
}

// figure draws value against d on log-log axes, a panel for each backend. Unless
// limit is 0, each method's capped points, or else its first skipped one, go there.
func (s *study) figure(label string, value quantity, limit float64) chart.Figure {
	var ticks plot.ConstantTicks
	for i, d := 0, s.minD; d <= s.maxD; i, d = i+1, 2*d {
		ticks = append(ticks, plot.Tick{Value: float64(d)})
		if i%2 == 0 {
			ticks[i].Label = fmt.Sprint(d)
		}
	}
	f := chart.Figure{PanelWidth: max(13, 22/vg.Length(len(s.sweeps))) * vg.Centimeter}
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, w := range s.sweeps {
		panel := chart.NewPanel(fmt.Sprintf("%s (n = %d, k = %d)", w.name(), s.base.N, s.base.K), "features, d", label)
		for _, m := range s.methods() {
			line := chart.Line{Name: string(m), Style: m.style()}
			for _, p := range w.series(s.base.N, m) {
				switch y := value(p); {
				case p.status == measured && y.low > 0:
					line.Points = append(line.Points, plotter.XY{X: float64(p.d), Y: y.mid})
					line.Errors = append(line.Errors, struct{ Low, High float64 }{y.mid - y.low, y.high - y.mid})
					lo, hi = min(lo, y.low), max(hi, y.high)
				case limit > 0 && (p.status == capped || p.status == skipped && line.AtLeast == nil):
					line.AtLeast = append(line.AtLeast, plotter.XY{X: float64(p.d), Y: limit})
					lo, hi = min(lo, limit), max(hi, limit)
				}
			}
			panel.Lines = append(panel.Lines, line)
		}
		f.Panels = append(f.Panels, panel)
	}
	if lo > hi { // nothing was measured
		lo, hi = 1, 1
	}
	for _, p := range f.Panels {
		p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
		p.X.Tick.Marker, p.Y.Tick.Marker = ticks, plot.LogTicks{Prec: -1}
		p.X.Min, p.X.Max = float64(s.minD)/1.3, float64(s.maxD)*1.3
		p.Y.Min, p.Y.Max = lo/2, max(3*hi, 10*lo)
	}
	return f
}

// mapFigure shows the winners over n and d: of all methods, and of EM and the SVD.
func (s *study) mapFigure() chart.Figure {
	w, rows, columns := s.sweeps[0], s.mapRows(), s.mapSizes()
	f := chart.Figure{
		PanelWidth: vg.Length(max(12, 2+2*len(columns))) * vg.Centimeter,
		Caption:    []string{fmt.Sprintf("On %s with k = %d: %s", w.name(), s.base.K, againstTheBest(w)), s.againstTheSVD(w), "Grey marks a result that is too close or too noisy to tell, and > the least ratio that noisy times allow."},
	}
	for _, contest := range []struct {
		title   string
		methods []method
	}{{"The fastest method, and EM's time over it", mapped}, {"EM against the SVD, and the loser's time over the winner's", []method{em, svd}}} {
		panel := chart.NewTiled(contest.title, "features, d", "rows, n", columns, rows)
		for y, n := range rows {
			for x, d := range columns {
				points := slices.DeleteFunc(w.at(shape{n, d}), func(p *point) bool { return !slices.Contains(contest.methods, p.method) })
				if len(points) > 0 {
					text, style := describeWinner(points)
					panel.Add(chart.Tile{X: x, Y: y, Text: text, Style: style})
				}
			}
		}
		f.Panels = append(f.Panels, panel)
	}
	return f
}

// describeWinner names the fastest of points, which include EM, or the two that
// cannot be told apart. It adds the margin over EM or, where EM wins, over the runner-up.
func describeWinner(points []*point) (text string, style int) {
	best := fastest(points)
	if best == nil {
		return "capped", chart.Grey
	}
	others := slices.DeleteFunc(slices.Clone(points), func(p *point) bool { return p == best || p.status == measured && p.ran == best.ran })
	rival := slices.MinFunc(others, func(a, b *point) int { return cmp.Compare(a.seconds.low, b.seconds.low) })
	if text, style = string(best.ran), best.ran.style(); !best.seconds.below(rival.seconds) {
		text, style = fmt.Sprintf("%s or\n%s", best.ran, cmp.Or(rival.ran, rival.method)), chart.Grey
	}
	if i := slices.IndexFunc(others, func(p *point) bool { return p.method == em }); i >= 0 {
		rival = others[i]
	}
	switch ratio := rival.seconds.over(best.seconds); {
	case !best.seconds.below(rival.seconds):
	case rival.status != measured:
		text += fmt.Sprintf("\n%s capped", rival.method)
	case rival.seconds.steady() && best.seconds.steady():
		text += fmt.Sprintf("\n%s %s", rival.method, times(ratio.mid))
	default:
		text += fmt.Sprintf("\n%s >%s", rival.method, times(ratio.low))
	}
	return text, style
}

func times(ratio float64) string {
	if ratio < 10 {
		return fmt.Sprintf("%.1f×", ratio)
	}
	return fmt.Sprintf("%.0f×", ratio)
}
