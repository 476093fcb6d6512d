package report

import (
	"context"
	"fmt"
	"math"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

// convergence shows the likelihood of the fit by iteration.
func (s *study) convergence(context.Context) (*section, error) {
	const mostSteps = 2000 // more than a fit records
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
	start, last := min(trace[0].Iteration, 0), trace[len(trace)-1]
	var levels, gaps []chart.Point
	for _, step := range trace {
		levels = append(levels, chart.Point{X: float64(step.Iteration - start), Y: step.LogLikelihood})
		if gap := last.LogLikelihood - step.LogLikelihood; gap > 0 {
			gaps = append(gaps, chart.Point{X: float64(step.Iteration - start), Y: gap})
		}
	}
	draw := func(title string, y chart.Axis, points []chart.Point) *chart.Chart {
		return &chart.Chart{Title: title, X: chart.Axis{Label: "iteration", Whole: true}, Y: y, Series: []chart.Series{
			{Kind: chart.Line, Colour: blue, Points: points}, {Colour: blue, Radius: 2.6, Points: points},
		}}
	}

	title, axis, objective := "Log-likelihood of the fit", "log-likelihood", "likelihood"
	if s.m.Summary().Bayesian {
		title, axis, objective = "Lower bound on the log evidence", "bound", "bound"
	}
	iterations := counted(last.Iteration-start, "iteration")
	f := figure{Caption: "EM converged in " + iterations + "."}
	if !s.m.Summary().Converged {
		f.Caption = "EM stopped after " + iterations + " without converging."
	}
	if start < 0 {
		f.Caption += fmt.Sprintf(" It took the first %d in a race of starts, which this one won.", -start)
	}
	if len(gaps) == 0 || gaps[0].Y < 1e-8*math.Abs(last.LogLikelihood) {
		f.Caption += " The " + objective + " all but stood still from the start."
		return f
	}
	f.Charts = []*chart.Chart{
		draw(title, chart.Axis{Label: axis}, levels),
		draw("What was still to gain", chart.Axis{Label: "below the final value (log scale)", Log: true}, gaps),
	}
	f.Caption += " In a sound fit the " + objective + " levels off, and what is still to gain drops by many powers of ten."
	return f
}
