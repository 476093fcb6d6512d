package chart

import (
	"image/color"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A Note rings a point, and says what happens there.
type Note struct {
	At    plotter.XY
	Text  string
	Below bool // the text goes below and to the right, rather than above and to the left
}

// Plot implements [plot.Plotter]. Text that would leave the panel changes sides.
func (n Note) Plot(c draw.Canvas, p *plot.Plot) {
	const radius, reach = 1.8 * vg.Millimeter, 7 * vg.Millimeter
	x, y := p.Transforms(&c)
	at, style := vg.Point{X: x(n.At.X), Y: y(n.At.Y)}, p.X.Tick.Label
	width, height := style.Width(n.Text), style.Height(n.Text)
	up := vg.Length(1)
	style.XAlign, style.YAlign = draw.XRight, draw.YBottom
	if n.Below && at.X+width < c.Max.X || at.X-width < c.Min.X {
		style.XAlign = draw.XLeft
	}
	if n.Below || at.Y+reach+height > c.Max.Y {
		up, style.YAlign = -1, draw.YTop
	}
	c.DrawGlyph(draw.GlyphStyle{Color: color.Black, Radius: radius, Shape: draw.RingGlyph{}}, at)
	c.StrokeLine2(draw.LineStyle{Color: color.Black, Width: 0.5}, at.X, at.Y+up*radius, at.X, at.Y+up*reach)
	at.Y += up * reach
	c.SetColor(color.NRGBA{255, 255, 255, 215})
	c.Fill(style.Rectangle(n.Text).Add(at).Path())
	c.FillText(style, at, n.Text)
}

// bounds draws a line's error bars, and an arrow up from each point that is only a lower bound.
type bounds struct {
	Line
	style draw.LineStyle
}

func (b bounds) Plot(c draw.Canvas, p *plot.Plot) {
	const shaft, head = 4 * vg.Millimeter, vg.Millimeter
	x, y := p.Transforms(&c)
	for i, e := range b.Errors {
		at := b.Points[i]
		c.StrokeLine2(b.style, x(at.X), y(at.Y-e.Low), x(at.X), y(at.Y+e.High))
	}
	for _, at := range b.AtLeast {
		foot := vg.Point{X: x(at.X) + vg.Length(b.Style%len(palette)-len(palette)/2)*head/2, Y: y(at.Y)} // so that arrows do not hide each other
		tip := foot.Add(vg.Point{Y: shaft})
		c.StrokeLines(b.style, []vg.Point{foot, tip}, []vg.Point{tip.Sub(vg.Point{X: head, Y: head}), tip, tip.Add(vg.Point{X: head, Y: -head})})
	}
}

// Grey is the Style of a Tile that has none of the lines' colours.
const Grey = -1

// A Tile is one coloured and labelled cell of a panel from NewTiled.
type Tile struct {
	X, Y, Style int
	Text        string
}

// NewTiled returns a panel for tiles, whose columns and rows have these labels.
func NewTiled(title, x, y string, columns, rows []int) *Panel {
	p := labelled(title, x, y)
	for axis, labels := range map[*plot.Axis][]int{&p.X: columns, &p.Y: rows} {
		var ticks plot.ConstantTicks
		for i, label := range labels {
			ticks = append(ticks, plot.Tick{Value: float64(i), Label: strconv.Itoa(label)})
		}
		axis.Tick.Marker, axis.Min, axis.Max = ticks, -0.5, float64(len(labels))-0.5
	}
	return p
}

// Plot implements [plot.Plotter].
func (t Tile) Plot(c draw.Canvas, p *plot.Plot) {
	const half = 0.48 // of a cell, which leaves a seam
	x, y := p.Transforms(&c)
	corner := func(by float64) vg.Point { return vg.Point{X: x(float64(t.X) + by), Y: y(float64(t.Y) + by)} }
	hue := color.RGBA{R: 170, G: 170, B: 170}
	if t.Style != Grey {
		hue = palette[t.Style%len(palette)]
	}
	c.SetColor(color.NRGBA{hue.R, hue.G, hue.B, 130})
	c.Fill(vg.Rectangle{Min: corner(-half), Max: corner(half)}.Path())
	style := p.X.Tick.Label
	style.XAlign, style.YAlign = draw.XCenter, draw.YCenter
	c.FillText(style, corner(0), t.Text)
}
