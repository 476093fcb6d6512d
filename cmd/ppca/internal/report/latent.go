package report

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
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
	var drawn scatter
	for _, g := range s.shownGroups() {
		rows := s.scattered(&drawn, g.rows, mostDots/len(s.shownGroups()))
		if len(rows) == 0 {
			continue
		}
		charts, err := s.latentCharts(g, rows)
		if err != nil {
			return nil, err
		}
		f.Charts = append(f.Charts, charts...)
	}
	shape := "ellipse"
	if s.k == 1 {
		shape = "upright line"
	}
	f.Caption = "Each dot is a row's expected latent position, in standard deviations of the prior. Some rows have an " + shape +
		" that holds 95% of their posterior, which shows how finely the model tells rows apart; holes make it larger, and many features can make it smaller than the dot. " +
		"Rows that follow the model form one cloud, with about 95% or more inside the prior's dashed bounds. The furthest out are named." + drawn.note() + s.membersNote()
	out.Figures = append(out.Figures, f)
	return out, nil
}

// posteriors are those of some rows. Only the first few have a covariance.
type posteriors struct {
	rows        []int
	means       mat.Dense
	covariances []mat.SymDense
}

// apart returns some of the rows with a covariance, among which clash holds for
// no pair. That is all of them if they are few and it never does.
func (p *posteriors) apart(clash func(i, j int) bool) (chosen []int) {
	most := len(p.covariances)
	if len(p.rows) > most {
		most = 10
	}
	for i := range p.covariances {
		if len(chosen) < most && !slices.ContainsFunc(chosen, func(j int) bool { return clash(i, j) }) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

func (s *study) latentCharts(g group, rows []int) ([]*chart.Chart, error) {
	p := &posteriors{rows: rows, covariances: make([]mat.SymDense, min(len(rows), 50))}
	if err := g.LatentTo(&p.means, s.gather(rows)); err != nil {
		return nil, err
	}
	for i := range p.covariances {
		if err := g.LatentCovarianceTo(&p.covariances[i], s.row(rows[i])); err != nil {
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
		Title: g.titled(fmt.Sprintf("Components %d and %d", a+1, b+1)), Equal: true, Key: s.colours.by,
		X: chart.Axis{Label: fmt.Sprintf("z%d", a+1)}, Y: chart.Axis{Label: fmt.Sprintf("z%d", b+1)},
	}
	at := func(i int) (x, y float64) { return p.means.At(i, a), p.means.At(i, b) }
	regions := chart.Series{Name: "posterior, 95%", Kind: chart.Area, Colour: ink}
	centres := chart.Series{Colour: ink, Marker: chart.Cross, Radius: 2}
	separation := func(i, j, l int) float64 {
		return (p.means.At(i, l) - p.means.At(j, l)) / (math.Sqrt(p.covariances[i].At(l, l)) + math.Sqrt(p.covariances[j].At(l, l)))
	}
	for _, i := range p.apart(func(i, j int) bool { return math.Hypot(separation(i, j, a), separation(i, j, b)) < math.Sqrt(disc95) }) {
		v, centre := &p.covariances[i], chart.Point{X: p.means.At(i, a), Y: p.means.At(i, b)}
		regions.Points = append(regions.Points, ellipse(centre.X, centre.Y, v.At(a, a), v.At(a, b), v.At(b, b))...)
		if len(p.rows) > len(p.covariances) {
			centres.Points = append(centres.Points, centre)
		}
	}
	c.Add(s.dots(s.colours, p.rows, at)...)
	c.Add(regions, centres, chart.Series{Name: "prior, 95%", Kind: chart.Line, Colour: grey, Dashed: true, Points: ellipse(0, 0, 1, 0, 1)})
	c.Add(s.outlying(p.rows, at, func(i int) float64 { return math.Hypot(at(i)) }))
	return c
}

// latentLine draws the posteriors of the only latent coordinate, by row.
func (s *study) latentLine(g group, p *posteriors) *chart.Chart {
	c := &chart.Chart{Title: g.titled("Component 1 by row"), Key: s.colours.by, X: chart.Axis{Label: "row", Whole: true}, Y: chart.Axis{Label: "z1"}}
	at := func(i int) (x, y float64) { return float64(p.rows[i] + 1), p.means.At(i, 0) }
	c.Add(s.dots(s.colours, p.rows, at)...)
	intervals := chart.Series{Name: "posterior, 95%", Kind: chart.Line, Colour: ink}
	for _, i := range p.apart(func(i, j int) bool { return max(p.rows[i]-p.rows[j], p.rows[j]-p.rows[i]) < s.n/50 }) {
		x, z, reach := float64(p.rows[i]+1), p.means.At(i, 0), interval95*math.Sqrt(p.covariances[i].At(0, 0))
		intervals.Points = append(intervals.Points, chart.Point{X: x, Y: z - reach}, chart.Point{X: x, Y: z + reach}, gap)
	}
	c.Add(intervals,
		chart.Series{Name: "prior, 95%", Kind: chart.Level, Colour: grey, Dashed: true, Points: []chart.Point{{Y: interval95}}},
		chart.Series{Kind: chart.Level, Colour: grey, Dashed: true, Points: []chart.Point{{Y: -interval95}}},
		s.outlying(p.rows, at, func(i int) float64 { return math.Abs(p.means.At(i, 0)) }))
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

// outlines returns the ellipse that holds 95% of each group, as v shows it. The
// ellipses take the rows' colours if those go by group.
func (s *study) outlines(v view, c colouring) (all []chart.Series) {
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
		line := chart.Series{Kind: chart.Line, Colour: ink, Points: ellipse(x, y, cov.At(0, 0), cov.At(0, 1), cov.At(1, 1))}
		if c.by == byGroup {
			line.Colour = c.classes[min(i, len(c.classes)-1)].Colour
		} else if i == 0 {
			line.Name = "model, 95%"
		}
		all = append(all, line)
	}
	return all
}

// overview shows all the rows on the two leading axes of the data, for a model
// that has no one latent space.
func (s *study) overview(ctx context.Context) (figure, error) {
	var drawn scatter
	rows := s.scattered(&drawn, s.rows, mostDots/2)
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
		" Groups that overlap here may lie apart in other directions." + drawn.note()}
	if len(s.groups) == 1 {
		f.Caption = "The rows on their two leading principal axes. Chance alone spreads them somewhat beyond the model's ellipse, " +
			"and far beyond if the features are many; clusters or streaks are structure that k = 0 leaves out." + drawn.note()
	}
	at := func(i int) (float64, float64) { return v.of(x.RawRowView(i)) }
	for _, colours := range slices.CompactFunc([]colouring{s.colourByGroup(), s.colours}, func(a, b colouring) bool { return a.by == b.by }) {
		c := &chart.Chart{Title: "All rows", Key: colours.by, Equal: true, X: chart.Axis{Label: "principal axis 1"}, Y: chart.Axis{Label: "principal axis 2"}}
		if colours.by != "" {
			c.Title += ", by " + colours.by
		}
		if c.Add(s.dots(colours, rows, at)...); f.Charts == nil {
			c.Add(s.outlines(v, colours)...)
		}
		c.Add(s.outlying(rows, at, func(i int) float64 { return s.distance(rows[i]) }))
		f.Charts = append(f.Charts, c)
	}
	f.Caption += " The rows furthest from the model are named."
	return f, nil
}
