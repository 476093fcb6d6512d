package report

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

// The squared radius that holds 95% of a standard Gaussian in two dimensions,
// and the radius in one.
const disc95, interval95 = 5.991464547107982, 1.959963984540054

// gap breaks a line.
var gap = chart.Point{X: math.NaN()}

// latent shows where the rows lie.
func (s *study) latent(ctx context.Context) (*section, error) {
	out := &section{ID: "latent", Title: "Latent space"}
	if s.d > 2 && (len(s.groups) > 1 || s.k == 0) {
		f, err := s.overview(ctx)
		if err != nil {
			return nil, err
		}
		out.Figures = append(out.Figures, f)
	}
	if s.k == 0 {
		out.Figures = append(out.Figures, figure{Caption: "With k = 0 the model has no latent coordinates and no loadings: it puts all variation about a mean down to noise."})
		return out, nil
	}

	var f figure
	drawn, all := 0, 0
	for _, g := range s.shownGroups() {
		rows := s.sample(g.rows, mostDots/len(s.shownGroups()))
		if len(rows) == 0 {
			continue
		}
		charts, err := s.latentCharts(g, rows)
		if err != nil {
			return nil, err
		}
		f.Charts, drawn, all = append(f.Charts, charts...), drawn+len(rows), all+len(g.rows)
	}
	shape := "ellipse"
	if s.k == 1 {
		shape = "upright line"
	}
	f.Caption = "Each dot is a row's expected latent position, in standard deviations of the prior. An " + shape +
		" holds 95% of one row's posterior: rows whose posteriors overlap are hard to tell apart, and a row with holes has a larger one. " +
		"Rows that follow the model form one cloud, with about 95% or more inside the prior's dashed bounds." + s.colours.note() + sampleNote(drawn, all) + s.groupsNote()
	out.Figures = append(out.Figures, f)
	return out, nil
}

// posteriors are those of some rows. Only the first few have a covariance.
type posteriors struct {
	rows        []int
	means       mat.Dense
	covariances []mat.SymDense
}

func (s *study) latentCharts(g group, rows []int) ([]*chart.Chart, error) {
	p := &posteriors{rows: rows, covariances: make([]mat.SymDense, len(rows))}
	if len(rows) > 50 {
		p.covariances = p.covariances[:12]
	}
	if err := g.LatentTo(&p.means, s.gather(rows)); err != nil {
		return nil, err
	}
	for i := range p.covariances {
		if err := g.LatentCovarianceTo(&p.covariances[i], s.x.RawRowView(rows[i])); err != nil {
			return nil, err
		}
	}
	switch {
	case s.k == 1:
		return []*chart.Chart{s.latentLine(g, p)}, nil
	case s.k == 2 || len(s.groups) > 1:
		return []*chart.Chart{s.latentPlane(g, p, 0, 1)}, nil
	case s.k == 3:
		return []*chart.Chart{s.latentPlane(g, p, 0, 1), s.latentPlane(g, p, 0, 2)}, nil
	}
	return []*chart.Chart{s.latentPlane(g, p, 0, 1), s.latentPlane(g, p, 2, 3)}, nil
}

// latentPlane draws the posteriors of latent coordinates a and b.
func (s *study) latentPlane(g group, p *posteriors, a, b int) *chart.Chart {
	c := &chart.Chart{
		Title: g.titled(fmt.Sprintf("Components %d and %d", a+1, b+1)), Equal: true,
		X: chart.Axis{Label: fmt.Sprintf("z%d", a+1)}, Y: chart.Axis{Label: fmt.Sprintf("z%d", b+1)},
	}
	dots := s.dots(s.colours, p.rows, func(i int) (x, y float64) { return p.means.At(i, a), p.means.At(i, b) })
	regions := chart.Series{Name: "posterior, 95%", Kind: chart.Area, Colour: ink}
	for i := range p.covariances {
		v := &p.covariances[i]
		regions.Points = append(regions.Points, ellipse(p.means.At(i, a), p.means.At(i, b), v.At(a, a), v.At(a, b), v.At(b, b))...)
	}
	c.Add(dots...)
	c.Add(regions, chart.Series{Name: "prior, 95%", Kind: chart.Line, Colour: grey, Dashed: true, Points: ellipse(0, 0, 1, 0, 1)})
	return c
}

// latentLine draws the posteriors of the only latent coordinate, by row.
func (s *study) latentLine(g group, p *posteriors) *chart.Chart {
	c := &chart.Chart{Title: g.titled("Component 1 by row"), X: chart.Axis{Label: "row", Whole: true}, Y: chart.Axis{Label: "z1"}}
	c.Add(s.dots(s.colours, p.rows, func(i int) (x, y float64) { return float64(p.rows[i] + 1), p.means.At(i, 0) })...)
	intervals := chart.Series{Name: "posterior, 95%", Kind: chart.Line, Colour: ink}
	for i := range p.covariances {
		x, z, reach := float64(p.rows[i]+1), p.means.At(i, 0), interval95*math.Sqrt(p.covariances[i].At(0, 0))
		intervals.Points = append(intervals.Points, chart.Point{X: x, Y: z - reach}, chart.Point{X: x, Y: z + reach}, gap)
	}
	c.Add(intervals,
		chart.Series{Name: "prior, 95%", Kind: chart.Level, Colour: grey, Dashed: true, Points: []chart.Point{{Y: interval95}}},
		chart.Series{Kind: chart.Level, Colour: grey, Dashed: true, Points: []chart.Point{{Y: -interval95}}})
	return c
}

// ellipse returns the outline, and then a gap, of the region that holds 95% of
// the Gaussian with the given mean and covariance.
func ellipse(x, y, xx, xy, yy float64) (outline []chart.Point) {
	const sides = 60
	a := math.Sqrt(xx) // a, b and c make up the Cholesky factor
	b := xy / a
	c := math.Sqrt(max(0, yy-b*b))
	for i := range sides + 1 {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / sides)
		outline = append(outline, chart.Point{X: x + math.Sqrt(disc95)*a*cos, Y: y + math.Sqrt(disc95)*(b*cos+c*sin)})
	}
	return append(outline, gap)
}

// A view maps a row to a plane, as (row − origin)·basis.
type view struct {
	origin []float64
	basis  *mat.Dense // d×2
}

func (v view) of(row []float64) (x, y float64) {
	for j, value := range row {
		x, y = x+(value-v.origin[j])*v.basis.At(j, 0), y+(value-v.origin[j])*v.basis.At(j, 1)
	}
	return x, y
}

// outlines returns the ellipse that holds 95% of each group, as v shows it, and
// in a mixture the group's number.
func (s *study) outlines(v view) []chart.Series {
	lines, numbers := chart.Series{Name: "model, 95%", Kind: chart.Line, Colour: ink}, chart.Series{Kind: chart.Text, Colour: ink}
	for i, g := range first(s.groups, 50) {
		var root, cov mat.Dense // cov is rootᵀ·root
		noise := g.NoiseVariances()
		root.Apply(func(j, _ int, value float64) float64 { return value * math.Sqrt(noise[j]) }, v.basis)
		if cov.Mul(root.T(), &root); s.k > 0 {
			var w, signal mat.Dense
			w.Mul(g.Loadings().T(), v.basis)
			signal.Mul(w.T(), &w)
			cov.Add(&cov, &signal)
		}
		x, y := v.of(g.Mean())
		if lines.Points = append(lines.Points, ellipse(x, y, cov.At(0, 0), cov.At(0, 1), cov.At(1, 1))...); len(s.groups) > 1 {
			numbers.Points = append(numbers.Points, chart.Point{X: x, Y: y, Note: fmt.Sprint(i + 1)})
		}
	}
	return []chart.Series{lines, numbers}
}

// overview shows all the rows on the two leading axes of the data, for a model
// that has no one latent space.
func (s *study) overview(ctx context.Context) (figure, error) {
	rows := s.sample(s.rows, mostDots/2)
	x, err := s.completed(s.m, rows)
	if err != nil {
		return figure{}, err
	}
	pca, err := ppca.Fit(ctx, x, 2, &ppca.Options{Scale: !s.sharedUnits(), Backend: s.Backend, Seed: s.Diagnose.Seed})
	if errors.Is(err, ppca.ErrDegenerate) {
		return figure{Caption: "The rows are too few or too alike for a view of them all."}, nil
	} else if err != nil {
		return figure{}, err
	}
	v := view{pca.Mean(), pca.Axes()}
	if scale := pca.Scale(); scale != nil {
		v.basis.Apply(func(j, _ int, value float64) float64 { return value / scale[j] }, v.basis)
	}
	f := figure{Caption: "The rows on the two leading principal axes of the whole table, with the ellipse that should hold 95% of each group." +
		" Groups that overlap here may lie apart in other directions." + sampleNote(len(rows), len(s.rows))}
	if len(s.groups) == 1 {
		f.Caption = "The rows on their two leading principal axes. Spread well beyond the model's ellipse is structure that k = 0 leaves out." + sampleNote(len(rows), len(s.rows))
	}
	for _, colours := range slices.CompactFunc([]colouring{s.groupColours(), s.colours}, func(a, b colouring) bool { return a.by == b.by }) {
		c := &chart.Chart{Title: "All rows", Equal: true, X: chart.Axis{Label: "principal axis 1"}, Y: chart.Axis{Label: "principal axis 2"}}
		if colours.by != "" {
			c.Title += ", by " + colours.by
		}
		c.Add(s.dots(colours, rows, func(i int) (float64, float64) { return v.of(x.RawRowView(i)) })...)
		c.Add(s.outlines(v)...)
		f.Charts = append(f.Charts, c)
	}
	return f, nil
}
