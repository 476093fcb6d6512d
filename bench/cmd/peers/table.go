package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/markdown"
)

func milliseconds(seconds float64) string { return markdown.Number(1000*seconds, " ms") }

func percent(share float64) string {
	if math.IsNaN(share) {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func shortfall(v float64) string {
	const rounding = 1e-12
	if v < rounding {
		return "0"
	}
	return markdown.Number(v, "")
}

func (r row) ratio() float64 { return r.peer.seconds / r.ours.seconds }

func (r row) shape() string {
	shape := fmt.Sprintf("%d × %d, %d", r.N, r.D, r.K)
	if r.Decay != 0 && r.Decay != 1 {
		shape += fmt.Sprintf(", decay %g", r.Decay)
	}
	if r.Rank > 0 {
		shape += fmt.Sprintf(", rank %d", r.Rank)
	}
	if r.Density > 0 {
		shape += fmt.Sprintf(", %.2g%% stored", 100*r.Density)
	}
	if r.Missing > 0 {
		shape += fmt.Sprintf(", %.3g%% missing", 100*r.Missing)
	}
	return shape
}

func (r row) extraMemory() string {
	if r.ours.extra == nil || math.IsNaN(*r.ours.extra) {
		return "-"
	}
	return fmt.Sprintf("%.1f MB (%s)", *r.ours.extra/1e6, percent(*r.ours.extra/float64(r.bytes)))
}

// share formats an amount of work as a share of what the limit allows in our time.
func (r row) share(amount, limit float64) string {
	if amount == 0 {
		return "-"
	}
	return percent(amount / r.ours.seconds / limit)
}

type column struct {
	name string
	cell func(row) string
}

func columns(limits machine.Limits) []column {
	return []column{
		{"workload", func(r row) string { return r.Name }},
		{"n × d, k", row.shape},
		{"goppca", func(r row) string { return milliseconds(r.ours.seconds) }},
		{"method", func(r row) string { return r.ours.solver }},
		{"peer", func(r row) string { return milliseconds(r.peer.seconds) }},
		{"solver", func(r row) string { return r.peer.solver }},
		{"ratio", func(r row) string { return markdown.Number(r.ratio(), "×") }},
		{"our shortfall", func(r row) string { return shortfall(r.ourShortfall) }},
		{"peer's shortfall", func(r row) string { return shortfall(r.peerShortfall) }},
		{"our errors in σ², WWᵀ", func(r row) string { return r.ourErrors }},
		{"peer's", func(r row) string { return r.peerErrors }},
		{"extra memory", row.extraMemory},
		{"compute", func(r row) string { return r.share(r.ours.work.Flops, limits.Flops) }},
		{"bandwidth", func(r row) string { return r.share(r.ours.work.Bytes, limits.Bytes) }},
	}
}

// table lays out the columns that say something, then sums up the ratios.
func table(rows []row, limits machine.Limits) string {
	var header []string
	cells := make([][]string, len(rows))
	for _, c := range columns(limits) {
		if !slices.ContainsFunc(rows, func(r row) bool { return strings.Trim(c.cell(r), "-") != "" }) {
			continue
		}
		header = append(header, c.name)
		for i, r := range rows {
			cells[i] = append(cells[i], c.cell(r))
		}
	}
	return markdown.Table(header, cells) + summary(rows)
}

func summary(rows []row) string {
	var ratios []float64
	var library string
	for _, r := range rows {
		if !math.IsNaN(r.ratio()) {
			ratios, library = append(ratios, r.ratio()), r.peer.library
		}
	}
	if ratios == nil {
		return ""
	}
	text := fmt.Sprintf("\nGeometric mean **%s**, least %s.",
		markdown.Number(stat.GeometricMean(ratios, nil), "×"), markdown.Number(slices.Min(ratios), "×"))
	if library != "" {
		text += " Peer: " + markdown.Escape(library) + "."
	}
	return text + "\n"
}
