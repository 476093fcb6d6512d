package report

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

// plane shows a model of two features whole.
func (s *study) plane(context.Context) (*section, error) {
	if s.d != 2 {
		return nil, nil
	}
	f, err := s.density()
	out := &section{"plane", "The model in the plane", []figure{f}}
	if err != nil || s.k == 0 {
		return out, err
	}
	p, err := s.newProbe(s.groups[0])
	if err != nil {
		return nil, err
	}
	out.Figures = append(out.Figures, figure{
		Charts: []*chart.Chart{s.probeChart(p), p.posteriorChart()},
		Caption: fmt.Sprintf("The probe is an imagined row. Classical PCA projects it on to the axis. The model puts part of any reading down to noise, "+
			"so its expected signal lies %.0f%% as far from the mean as that projection. Seeing the probe narrows the latent coordinate from a standard deviation of 1 to %s, "+
			"if the model's parameters are taken as exact.", 100*p.shrinkage(), number(p.posterior.Sigma)),
	})
	return out, nil
}

func (s *study) planeChart(title string) *chart.Chart {
	axis := func(j int) chart.Axis {
		if s.curves != nil && s.curves[j].Curve != ppca.Identity {
			return chart.Axis{Label: fmt.Sprintf("%s (%v)", s.features[j], s.curves[j].Curve)}
		}
		return chart.Axis{Label: s.features[j]}
	}
	return &chart.Chart{Title: title, X: axis(0), Y: axis(1), Equal: s.sharedUnits()}
}

// density shows the rows beside as many draws from the model, on the same axes.
func (s *study) density() (figure, error) {
	var drawn scatter
	rows := s.scattered(&drawn, s.rows, mostDots/2)
	var draws mat.Dense
	if err := s.m.SampleTo(&draws, max(len(rows), 200), &ppca.SampleOptions{Seed: s.Diagnose.Seed}); err != nil {
		return figure{}, err
	}
	data, model := s.planeChart("The rows and the fitted density"), s.planeChart("Samples from the model")
	cells := s.transformed(s.gather(rows))
	at := func(i int) (x, y float64) { return cells.At(i, 0), cells.At(i, 1) }
	data.Add(s.dots(s.colours, rows, at)...)
	samples := chart.Series{Name: "samples", Colour: grey}
	for i := range s.transformed(&draws).RawMatrix().Rows {
		samples.Points = append(samples.Points, pointAt(draws.RawRowView(i)))
	}
	model.Add(samples)
	outlines := s.outlines(view{[]float64{0, 0}, mat.NewDense(2, 2, []float64{1, 0, 0, 1})}, s.colours)
	data.Add(outlines...)
	data.Add(s.outlying(rows, at, func(i int) float64 { return s.distance(rows[i]) }))
	model.Add(outlines...)
	data.Key, data.Beside, model.Beside = s.colours.by, model, data

	f := figure{Charts: []*chart.Chart{data, model}}
	f.Caption = "If the model is right, the two clouds look alike, and an ellipse holds about 95% of each. The rows furthest from the model are named." + drawn.note()
	if s.missing() > 0 {
		f.Caption += " Rows with a hole are left out."
	}
	return f, nil
}

func pointAt(row []float64) chart.Point { return chart.Point{X: row[0], Y: row[1]} }

// A probe is an imagined row, and what a group with d = 2 and k = 1 makes of it.
type probe struct {
	group                        group
	mean, at, projection, signal chart.Point
	posterior                    distuv.Normal
}

// newProbe places a probe 1.25 standard deviations along the axis, and as many
// across it.
func (s *study) newProbe(g group) (*probe, error) {
	const reach = 1.25
	mean, scale, noise, axes := g.Mean(), s.scale(), g.NoiseVariances(), g.Axes()
	u, v := axes.At(0, 0), axes.At(1, 0)
	along := reach * math.Sqrt(g.Eigenvalues()[0])
	across := reach * math.Hypot(v*math.Sqrt(noise[0])/scale[0], u*math.Sqrt(noise[1])/scale[1])
	row := []float64{mean[0] + (along*u-across*v)*scale[0], mean[1] + (along*v+across*u)*scale[1]}

	var projection, signal, z mat.Dense
	var variance mat.SymDense
	x := mat.NewDense(1, 2, s.restored(row))
	if err := errors.Join(g.ProjectTo(&projection, x), g.DenoiseTo(&signal, x), g.LatentTo(&z, x), g.LatentCovarianceTo(&variance, x.RawRowView(0))); err != nil {
		return nil, err
	}
	return &probe{
		g, pointAt(mean), pointAt(row), pointAt(s.transformed(&projection).RawRowView(0)), pointAt(s.transformed(&signal).RawRowView(0)),
		distuv.Normal{Mu: z.At(0, 0), Sigma: math.Sqrt(variance.At(0, 0))},
	}, nil
}

// shrinkage returns the signal's distance from the mean over the projection's.
func (p *probe) shrinkage() float64 {
	return math.Hypot(p.signal.X-p.mean.X, p.signal.Y-p.mean.Y) / math.Hypot(p.projection.X-p.mean.X, p.projection.Y-p.mean.Y)
}

func (s *study) probeChart(p *probe) *chart.Chart {
	onAxis := func(t float64) chart.Point {
		return chart.Point{X: p.mean.X + t*(p.projection.X-p.mean.X), Y: p.mean.Y + t*(p.projection.Y-p.mean.Y)}
	}
	c := s.planeChart(p.group.titled("A probe's projection and its signal"))
	c.Add(
		chart.Series{Name: "principal axis", Kind: chart.Line, Colour: grey, Points: []chart.Point{onAxis(-0.25), onAxis(1.3)}},
		chart.Series{Kind: chart.Line, Colour: grey, Dashed: true, Points: []chart.Point{p.at, p.projection}},
		chart.Series{Name: "mean", Colour: ink, Radius: 4, Points: []chart.Point{p.mean}},
		chart.Series{Name: "probe", Colour: ink, Marker: chart.Cross, Radius: 5, Points: []chart.Point{p.at}},
		chart.Series{Name: "classical projection", Colour: blue, Marker: chart.Ring, Radius: 7, Points: []chart.Point{p.projection}},
		chart.Series{Name: "expected signal", Colour: vermilion, Marker: chart.Diamond, Radius: 5, Points: []chart.Point{p.signal}})
	return c
}

func (p *probe) posteriorChart() *chart.Chart {
	c := &chart.Chart{Title: "Its latent coordinate, before and after", X: chart.Axis{Label: "z1"}, Y: chart.Axis{Label: "density"}}
	c.Add(
		chart.Series{Name: "prior", Kind: chart.Line, Colour: ink, Dashed: true, Points: normalCurve(distuv.UnitNormal)},
		chart.Series{Name: "posterior for the probe", Kind: chart.Area, Colour: vermilion, Points: normalCurve(p.posterior)})
	return c
}

// normalCurve returns a Gaussian density out to 3.5 standard deviations.
func normalCurve(n distuv.Normal) (curve []chart.Point) {
	for i := -50; i <= 50; i++ {
		z := n.Mu + 0.07*float64(i)*n.Sigma
		curve = append(curve, chart.Point{X: z, Y: n.Prob(z)})
	}
	return curve
}
