// Package chart draws the harness's line plots.
package chart

import (
	"bytes"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// A Line is one named series. Lines of one Style look alike in every panel.
type Line struct {
	Name   string
	Style  int
	Points plotter.XYs
}

// A Note rings a point, and says what happens there.
type Note struct {
	At   plotter.XY
	Text string
}

// Plot implements [plot.Plotter]. The text goes above the ring, on the side that has more room.
func (n Note) Plot(c draw.Canvas, p *plot.Plot) {
	const radius = 2 * vg.Millimeter
	x, y := p.Transforms(&c)
	at, style := vg.Point{X: x(n.At.X), Y: y(n.At.Y)}, p.X.Tick.Label
	c.DrawGlyph(draw.GlyphStyle{Color: color.Black, Radius: radius, Shape: draw.RingGlyph{}}, at)
	style.XAlign, style.YAlign = draw.XRight, draw.YBottom
	if at.X-style.Width(n.Text) < c.Min.X {
		style.XAlign = draw.XLeft
	}
	at.Y += radius
	if at.Y+style.Height(n.Text) > c.Max.Y {
		at.Y, style.YAlign = at.Y-2*radius, draw.YTop
	}
	box := style.Rectangle(n.Text).Add(at)
	c.SetColor(color.NRGBA{255, 255, 255, 215})
	c.Fill(box.Path())
	c.FillText(style, at, n.Text)
}

// A Panel is one set of axes, with its lines and notes.
type Panel struct {
	*plot.Plot
	Lines []Line
	Notes []Note
}

// NewPanel returns an empty panel with a grid.
func NewPanel(title, x, y string) *Panel {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 200}, color.Gray{Y: 200}
	p.Add(grid)
	return &Panel{Plot: p}
}

// palette is Okabe and Ito's, which survives colour blindness.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {213, 94, 0, 255},
	{204, 121, 167, 255}, {0, 0, 0, 255}, {86, 180, 233, 255},
}

// PNG draws panels side by side on one vertical scale, with one legend on the right.
func PNG(width vg.Length, panels ...*Panel) ([]byte, error) {
	legend, legendWidth, err := addLines(panels)
	if err != nil {
		return nil, err
	}
	lo, hi := math.Inf(1), math.Inf(-1)
	row := make([]*plot.Plot, len(panels))
	for i, p := range panels {
		row[i], lo, hi = p.Plot, min(lo, p.Y.Min), max(hi, p.Y.Max)
	}
	for _, p := range row {
		p.Y.Min, p.Y.Max = lo, hi
	}
	const pad = 3 * vg.Millimeter
	img := vgimg.New(width*vg.Length(len(panels))+legendWidth, 10*vg.Centimeter)
	whole := draw.New(img)
	tiles := draw.Tiles{Rows: 1, Cols: len(row), PadX: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: legendWidth + pad}
	for i, canvas := range plot.Align([][]*plot.Plot{row}, tiles, whole)[0] {
		row[i].Draw(canvas)
	}
	legend.Draw(draw.Crop(whole, whole.Max.X-legendWidth, 0, 0, -3*pad))
	var png bytes.Buffer
	_, err = vgimg.PngCanvas{Canvas: img}.WriteTo(&png)
	return png.Bytes(), err
}

// addLines plots every panel's lines and returns their legend and its width.
func addLines(panels []*Panel) (legend plot.Legend, width vg.Length, err error) {
	legend = plot.NewLegend()
	legend.Top, legend.Left, legend.Padding = true, true, vg.Millimeter
	listed := map[string]bool{}
	for _, p := range panels {
		for _, l := range p.Lines {
			if len(l.Points) == 0 {
				continue
			}
			line, marks, err := plotter.NewLinePoints(l.Points)
			if err != nil {
				return legend, 0, err
			}
			line.Color, line.Width = palette[l.Style%len(palette)], 1.3
			line.Dashes = plotutil.Dashes(l.Style / len(palette))
			marks.Color, marks.Shape = line.Color, plotutil.Shape(l.Style)
			p.Add(line, marks)
			if !listed[l.Name] {
				listed[l.Name] = true
				legend.Add(l.Name, line, marks)
				width = max(width, legend.TextStyle.Width(l.Name+"    ")+legend.ThumbnailWidth)
			}
		}
		for _, note := range p.Notes {
			p.Add(note)
		}
	}
	return legend, width, nil
}
