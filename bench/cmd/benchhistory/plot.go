package main

import (
	"maps"
	"math"
	"slices"

	"golang.org/x/perf/benchfmt"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"

	"github.com/goppca/goppca/bench/internal/chart"
)

// line returns the trend of a group of benchmarks. It starts at 1 and moves by
// their geometric mean change, so adding or dropping one makes no step. It
// breaks where no record joins a commit to those before.
func (t *trend) line(group []benchmark) (pieces []plotter.XYs) {
	height, latest := 0.0, map[benchmark]*level{}
	for x := range t.commits {
		var changes []float64
		measured := false
		for _, b := range group {
			if now := t.levels[b][x]; now != nil {
				if size, _, ok := difference(latest[b], now); ok {
					changes = append(changes, size)
				}
				latest[b], measured = now, true
			}
		}
		switch {
		case !measured:
			continue
		case changes == nil:
			pieces = append(pieces, nil)
		default:
			height += stat.Mean(changes, nil)
		}
		pieces[len(pieces)-1] = append(pieces[len(pieces)-1], plotter.XY{X: float64(x), Y: math.Exp(height)})
	}
	return pieces
}

// panel has a line for each family of benchmarks, or for each single one, and
// marks a commit with the largest step there.
func (t *trend) panel(singly bool) *chart.Panel {
	groupOf := func(b benchmark) string {
		if singly {
			return b.name
		}
		return string(benchfmt.Name(b.name).Base())
	}
	groups, largest := map[string][]benchmark{}, map[int]step{}
	for b := range t.levels {
		groups[groupOf(b)] = append(groups[groupOf(b)], b)
	}
	for _, s := range t.steps {
		if math.Abs(s.size) > math.Abs(largest[s.at].size) {
			largest[s.at] = s
		}
	}
	p := chart.NewPanel("", "commit", "time, relative to the first base")
	for style, name := range slices.Sorted(maps.Keys(groups)) {
		for _, piece := range t.line(groups[name]) {
			p.Lines = append(p.Lines, chart.Line{Name: name, Style: style, Points: piece})
			for _, point := range piece {
				if s, ok := largest[int(point.X)]; ok && groupOf(s.benchmark) == name {
					p.Notes = append(p.Notes, chart.Note{At: point, Text: short(t.commits[s.at]) + " " + percent(s.size)})
				}
			}
		}
	}
	return p
}

// short abbreviates a commit as git log does, and keeps any mark after the hash.
func short(commit string) string {
	return commit[:min(7, len(commit))] + commit[min(12, len(commit)):]
}

func (t *trend) plot(path string, singly bool) error {
	const mostLabels = 10
	var ticks plot.ConstantTicks
	for x, commit := range t.commits {
		if (len(t.commits)-1-x)%(1+(len(t.commits)-1)/mostLabels) != 0 {
			commit = ""
		}
		ticks = append(ticks, plot.Tick{Value: float64(x), Label: short(commit)})
	}
	p := t.panel(singly)
	p.X.Tick.Marker = ticks
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = -0.5, float64(len(t.commits))-0.5, 0, 1.1
	return chart.Figure{PanelWidth: 20 * vg.Centimeter, Panels: []*chart.Panel{p}}.Save(path)
}
