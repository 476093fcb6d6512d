package main

import (
	"errors"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/perf/benchfmt"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/goppca/goppca/bench/internal/chart"
	"github.com/goppca/goppca/bench/internal/cli"
)

// trend returns the commits measured on the processor of the latest record, and
// a line for each family of benchmarks, or for each benchmark when only is not
// the empty pattern. A line starts at 1 and moves by the geometric mean change
// of the benchmarks measured before, so adding or dropping one makes no step.
func (h history) trend(only *regexp.Regexp) (commits []string, lines []chart.Line) {
	type times map[string]float64 // by benchmark
	groups := map[string]map[string]times{}
	for _, r := range h {
		if r.cpu != h[len(h)-1].cpu || !only.MatchString(r.name) {
			continue
		}
		if !slices.Contains(commits, r.commit) {
			commits = append(commits, r.commit)
		}
		group := r.name
		if only.String() == "" {
			group = string(benchfmt.Name(r.name).Base())
		}
		if groups[group] == nil {
			groups[group] = map[string]times{}
		}
		if groups[group][r.commit] == nil {
			groups[group][r.commit] = times{}
		}
		groups[group][r.commit][r.pkg+"."+r.name] = r.seconds
	}
	for style, group := range slices.Sorted(maps.Keys(groups)) {
		line, level, latest := chart.Line{Name: group, Style: style}, 1.0, times{}
		for x, commit := range commits {
			now := groups[group][commit]
			if now == nil {
				continue
			}
			level *= change(latest, now)
			maps.Copy(latest, now)
			line.Points = append(line.Points, plotter.XY{X: float64(x), Y: level})
		}
		lines = append(lines, line)
	}
	return commits, lines
}

// change returns the geometric mean of after over before on the keys they share.
func change(before, after map[string]float64) float64 {
	var ratios []float64
	for name, seconds := range after {
		if before[name] > 0 {
			ratios = append(ratios, seconds/before[name])
		}
	}
	if ratios == nil {
		return 1
	}
	return stat.GeometricMean(ratios, nil)
}

func (h history) plot(path string, only *regexp.Regexp) error {
	commits, lines := h.trend(only)
	if lines == nil {
		return errors.New("no benchmark to plot")
	}
	const mostLabels = 10
	var ticks plot.ConstantTicks
	for x, commit := range commits {
		if (len(commits)-1-x)%(1+(len(commits)-1)/mostLabels) != 0 {
			commit = ""
		}
		ticks = append(ticks, plot.Tick{Value: float64(x), Label: commit})
	}
	p := chart.NewPanel(h[len(h)-1].cpu, "commit", "time, relative to the first record")
	p.Lines, p.X.Tick.Marker = lines, ticks
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -0.5, float64(len(commits))-0.5, 0, 1.1
	png, err := chart.PNG(20*vg.Centimeter, p)
	if err != nil {
		return err
	}
	return cli.WriteFile(path, png)
}
