package main

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/goppca/goppca/bench/internal/chart"
	"github.com/goppca/goppca/bench/internal/cli"
)

func (s *study) plot(dir string) error {
	// Resident memory moves in pages, and the runtime's own use hides anything smaller.
	const leastMB = 0.1
	return errors.Join(
		s.plotValue(filepath.Join(dir, "time.png"), "seconds", seconds),
		s.plotValue(filepath.Join(dir, "memory.png"), "extra memory, MB", func(p point) float64 { return max(p.memory/1e6, leastMB) }))
}

// plotValue draws value against d on log-log axes, a panel for each backend.
func (s *study) plotValue(path, label string, value func(point) float64) error {
	var ticks plot.ConstantTicks
	for i, d := 0, s.minD; d <= s.maxD; i, d = i+1, 2*d {
		ticks = append(ticks, plot.Tick{Value: float64(d)})
		if i%2 == 0 {
			ticks[i].Label = fmt.Sprint(d)
		}
	}
	var panels []*chart.Panel
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, be := range s.backends {
		p := chart.NewPanel(fmt.Sprintf("%s (n = %d, k = %d)", be.Info().Name, s.base.N, s.base.K), "features, d", label)
		for _, method := range s.methods() {
			line := chart.Line{Name: method.String(), Style: (int(method) + 5) % 6} // auto in black
			for _, pt := range onlyMeasured(s.series(be.Info().Name, method)) {
				if y := value(pt); y > 0 {
					line.Points = append(line.Points, plotter.XY{X: float64(pt.d), Y: y})
					lo, hi = min(lo, y), max(hi, y)
				}
			}
			p.Lines = append(p.Lines, line)
		}
		panels = append(panels, p)
	}
	if lo > hi { // nothing was measured
		lo, hi = 1, 1
	}
	for _, p := range panels {
		p.X.Scale, p.Y.Scale = plot.LogScale{}, plot.LogScale{}
		p.X.Tick.Marker, p.Y.Tick.Marker = ticks, plot.LogTicks{Prec: -1}
		p.X.Min, p.X.Max = float64(s.minD)/1.3, float64(s.maxD)*1.3
		p.Y.Min, p.Y.Max = lo/2, max(2*hi, 10*lo)
	}
	png, err := chart.PNG(10*vg.Centimeter, panels...)
	if err != nil {
		return err
	}
	return cli.WriteFile(path, png)
}
