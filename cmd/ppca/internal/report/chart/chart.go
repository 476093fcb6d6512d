// Package chart draws charts as HTML with inline SVG. All text passes through
// html/template.
package chart

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Templates defines "chart", which takes a [*Drawing], and "chart-style" and
// "chart-markers", which a page needs once each.
//
//go:embed chart.tmpl
var Templates string

// A Chart is some series on a pair of axes, which span them all.
type Chart struct {
	Title  string
	Key    string // heads the legend
	X, Y   Axis
	Equal  bool     // a unit has the same length on both axes
	Series []Series // from the back to the front
	Beside *Chart   // if not nil, the axes span its series too
}

// A Kind is a way to draw points.
type Kind int

// The kinds. A point that an axis cannot place, such as NaN, is left out, and
// breaks a Line or an Area.
const (
	Dots  Kind = iota
	Line       // joins the points
	Area       // outlines them and tints the inside
	Level      // a line across the chart at one point's Y, or a band between two
	Text       // each point's Note beside it, unless earlier ones are in the way
)

// A Marker is the shape of a dot.
type Marker int

// The markers. Those before Ring are solid, and about equally heavy.
const (
	Circle Marker = iota
	Triangle
	Square
	Diamond
	Wedge
	Ring
	Cross
)

// A Series is points that are drawn alike.
type Series struct {
	Name   string // in the legend, unless empty
	Kind   Kind
	Colour string
	Marker Marker
	Radius float64 // of a dot; 0 suits the number of dots in the chart
	Dashed bool
	Points []Point
}

// A Point is a position in the units of the axes. The Note of a dot shows when
// the pointer is over it, whatever else is drawn there.
type Point struct {
	X, Y float64
	Note string
}

// Add puts series in front of the others.
func (c *Chart) Add(series ...Series) { c.Series = append(c.Series, series...) }

// A Drawing is a chart in pixels.
type Drawing struct {
	Title, Key, XLabel, YLabel string
	Width, Height              float64
	Left, Top, Right, Bottom   float64 // of the plot
	MidX, MidY                 float64
	XTicks, YTicks             []tick
	Layers, Legend             []layer
}

// A layer is a series in pixels.
type layer struct {
	Series
	Class, Path string
	Scale       float64 // of the markers, whose own radius is 1
	Opacity     float64
	Dots        []dot
	Texts       []Point
}

const (
	width, height = 520, 360
	letterWidth   = 7.2 // about, in pixels
)

// Draw lays the chart out.
func (c *Chart) Draw() *Drawing {
	d := &Drawing{Title: c.Title, Key: c.Key, XLabel: c.X.Label, YLabel: c.Y.Label, Width: width, Height: height, Top: 8, Right: width - 16, Bottom: height - 44}
	x, y := c.extent()
	y.from, y.to = d.Bottom, d.Top
	d.Left = 32 + letterWidth*float64(max(3, longest(y.ticks())))
	x.from, x.to = d.Left, d.Right
	if c.Equal {
		unit := max(x.perPixel(), y.perPixel())
		x.widen(unit / x.perPixel())
		y.widen(unit / y.perPixel())
	}
	d.XTicks, d.YTicks = x.ticksAcross(), y.ticks()
	d.MidX, d.MidY = (d.Left+d.Right)/2, (d.Top+d.Bottom)/2

	dots := 0
	for _, s := range c.Series {
		if s.Kind == Dots {
			dots += len(s.Points)
		}
	}
	for _, s := range c.Series {
		if len(s.Points) == 0 {
			continue
		}
		l := d.place(s, x, y, dots)
		if d.Layers = append(d.Layers, l); s.Name != "" {
			d.Legend = append(d.Legend, l)
		}
	}
	d.shareThePointer()
	return d
}

// extent returns scales that span every point.
func (c *Chart) extent() (x, y scale) {
	x, y = newScale(c.X), newScale(c.Y)
	all := c.Series
	if c.Beside != nil {
		all = slices.Concat(all, c.Beside.Series)
	}
	for _, s := range all {
		for _, p := range s.Points {
			if s.Kind == Level {
				y.include(p.Y)
			} else if x.places(p.X) && y.places(p.Y) {
				x.include(p.X)
				y.include(p.Y)
			}
		}
	}
	x.pad()
	y.pad()
	return x, y
}

// place draws a series in a chart that has the given number of dots.
func (d *Drawing) place(s Series, x, y scale, dots int) layer {
	l := layer{Series: s, Class: [...]string{"dots", "line", "area", "line", "notes"}[s.Kind], Opacity: 1}
	points := make([]Point, len(s.Points))
	for i, p := range s.Points {
		points[i] = Point{x.pixel(p.X), y.pixel(p.Y), p.Note}
	}
	switch {
	case s.Kind == Dots:
		if l.Scale = s.Radius; s.Radius == 0 {
			l.Scale, l.Opacity = tenths(min(4, max(2.2, 12/math.Pow(float64(dots), 0.22)))), 0.75
		}
		for _, p := range slices.DeleteFunc(points, unplaced) {
			l.Dots = append(l.Dots, dot{Point: Point{hundredths(p.X / l.Scale), hundredths(p.Y / l.Scale), p.Note}})
		}
	case s.Kind == Text:
		l.Texts = d.apart(slices.DeleteFunc(points, unplaced))
	case s.Kind == Level && len(points) == 1:
		l.Path = path([]Point{{X: d.Left, Y: points[0].Y}, {X: d.Right, Y: points[0].Y}})
	case s.Kind == Level:
		low, high := points[0].Y, points[1].Y
		l.Class, l.Path = "band", path([]Point{{X: d.Left, Y: low}, {X: d.Right, Y: low}, {X: d.Right, Y: high}, {X: d.Left, Y: high}})
	default:
		l.Path = path(points)
	}
	return l
}

func unplaced(p Point) bool { return math.IsNaN(p.X + p.Y) }

// path returns the SVG path data that joins the points.
func path(points []Point) string {
	var b strings.Builder
	command := 'M'
	for _, p := range points {
		if unplaced(p) {
			command = 'M'
			continue
		}
		fmt.Fprintf(&b, "%c%.1f,%.1f", command, p.X, p.Y)
		command = 'L'
	}
	return b.String()
}

func tenths(x float64) float64 { return math.Round(10*x) / 10 }

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }
