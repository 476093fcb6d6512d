// Package chart draws the harness's plots.
package chart

import (
	"bytes"
	"image/color"
	"math"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/goppca/goppca/bench/internal/cli"
)

// A Line is one named series. Lines of one Style look alike in every panel.
type Line struct {
	Name    string
	Style   int
	Points  plotter.XYs
	Errors  plotter.YErrors // one for each point, or none
	AtLeast plotter.XYs     // points that lie somewhere above these
}

// A Panel is one set of axes, with its lines and notes.
type Panel struct {
	*plot.Plot
	Lines []Line
	Notes []Note
}

func labelled(title, x, y string) *Panel {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	return &Panel{Plot: p}
}

// NewPanel returns an empty panel with a grid.
func NewPanel(title, x, y string) *Panel {
	p := labelled(title, x, y)
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = color.Gray{Y: 200}, color.Gray{Y: 200}
	p.Add(grid)
	return p
}

// palette is Okabe and Ito's, which survives colour blindness.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {213, 94, 0, 255},
	{204, 121, 167, 255}, {0, 0, 0, 255}, {86, 180, 233, 255},
}

// A Figure is panels side by side on one vertical scale, with a caption above
// and one legend on the right.
type Figure struct {
	Caption    []string // paragraphs
	PanelWidth vg.Length
	Panels     []*Panel
}

// Save draws the figure in a PNG file.
func (f Figure) Save(path string) error {
	panels := f.Panels
	legend, legendWidth, err := addLines(panels)
	if err != nil {
		return err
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
	width, style := f.PanelWidth*vg.Length(len(panels))+legendWidth, legend.TextStyle
	style.XAlign, style.YAlign = draw.XLeft, draw.YTop
	caption := wrap(f.Caption, style, width-2*pad)
	top := style.Height(caption) + pad
	img := vgimg.New(width, 11*vg.Centimeter+top)
	whole := draw.New(img)
	whole.FillText(style, vg.Point{X: pad, Y: whole.Max.Y - pad}, caption)
	whole = draw.Crop(whole, 0, 0, 0, -top)
	tiles := draw.Tiles{Rows: 1, Cols: len(row), PadX: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: legendWidth + pad}
	for i, canvas := range plot.Align([][]*plot.Plot{row}, tiles, whole)[0] {
		row[i].Draw(canvas)
	}
	legend.Draw(draw.Crop(whole, whole.Max.X-legendWidth, 0, 0, -3*pad))
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: img}).WriteTo(&png); err != nil {
		return err
	}
	return cli.WriteFile(path, png.Bytes())
}

// wrap breaks paragraphs into lines that fit a width.
func wrap(paragraphs []string, style draw.TextStyle, width vg.Length) string {
	var lines []string
	for _, paragraph := range paragraphs {
		for i, word := range strings.Fields(paragraph) {
			if last := len(lines) - 1; i > 0 && style.Width(lines[last]+" "+word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
	}
	return strings.Join(lines, "\n")
}

// addLines plots every panel's lines and returns their legend and its width.
func addLines(panels []*Panel) (legend plot.Legend, width vg.Length, err error) {
	legend = plot.NewLegend()
	legend.Top, legend.Left, legend.Padding = true, true, vg.Millimeter
	listed := map[string]bool{}
	for _, p := range panels {
		for _, l := range p.Lines {
			if len(l.Points)+len(l.AtLeast) == 0 {
				continue
			}
			line, marks, err := plotter.NewLinePoints(l.Points)
			if err != nil {
				return legend, 0, err
			}
			line.Color, line.Width = palette[l.Style%len(palette)], 1.3
			line.Dashes = plotutil.Dashes(l.Style / len(palette))
			marks.Color, marks.Shape = line.Color, plotutil.Shape(l.Style)
			if len(l.Points) > 0 {
				p.Add(line, marks)
			}
			p.Add(bounds{l, line.LineStyle})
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
