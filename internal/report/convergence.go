package report

import (
	"context"
	"fmt"

	"github.com/goppca/goppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

// convergence shows the likelihood of the fit by iteration.
func (s *study) convergence(context.Context) (*section, error) {
	const mostSteps = 500 // more than a fit records
	var f figure
	fit, trace := s.m.Summary(), s.m.Trace()
	switch {
	case len(trace) > 0:
		f = s.traceFigure(trace[max(0, len(trace)-mostSteps):])
	case fit.Rows > 0 && fit.Method < ppca.MethodEM:
		f.Caption = fmt.Sprintf("The fit took the maximum of the likelihood in closed form (method %v), so it needed no EM iterations.", fit.Method)
	default:
		f.Caption = "The model has no record of its iterations."
	}
	return &section{"convergence", "Convergence", []figure{f}}, nil
}

func (s *study) traceFigure(trace []ppca.Step) figure {
	last := trace[len(trace)-1]
	var levels, gaps []chart.Point
	for _, step := range trace {
		levels = append(levels, chart.Point{X: float64(step.Iteration), Y: step.LogLikelihood})
		if gap := last.LogLikelihood - step.LogLikelihood; gap > 0 {
			gaps = append(gaps, chart.Point{X: float64(step.Iteration), Y: gap})
		}
	}
	draw := func(title string, y chart.Axis, points []chart.Point) *chart.Chart {
		return &chart.Chart{Title: title, X: chart.Axis{Label: "iteration", Whole: true}, Y: y, Series: []chart.Series{
			{Kind: chart.Line, Colour: blue, Points: points}, {Colour: blue, Radius: 2.6, Points: points},
		}}
	}

	f := figure{Caption: "EM converged in " + counted(last.Iteration, "iteration") + "."}
	if !s.m.Summary().Converged {
		f.Caption = "EM stopped after " + counted(last.Iteration, "iteration") + " without converging."
	}
	f.Charts = append(f.Charts, draw("Log-likelihood of the fit", chart.Axis{Label: "log-likelihood"}, levels))
	if len(gaps) > 1 {
		f.Charts = append(f.Charts, draw("What was still to gain", chart.Axis{Label: "below the final value (log scale)", Log: true}, gaps))
		f.Caption += " The likelihood never falls. In a sound fit it levels off, and what is still to gain drops by many powers of ten."
	}
	if len(s.groups) > 1 || s.m.Noise() == ppca.Diagonal {
		f.Caption += " Where the fit raced several starts, iteration 0 is where the winner ended, so there may be little left to gain."
	}
	return f
}
