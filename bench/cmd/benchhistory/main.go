// Benchhistory lists the commits at which benchmarks got slower or faster, and
// plots the trend.
//
//	benchhistory [-plot PNG] [-match REGEXP] [-threshold PERCENT] HISTORY.csv
//
// "benchgate run -history HISTORY.csv" writes the history.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/history"
	"github.com/goppca/goppca/bench/internal/markdown"
)

func main() { cli.Main(run) }

func run(_ context.Context, args []string, stdout, stderr io.Writer) error {
	flags := cli.Flags("benchhistory [flags] HISTORY.csv", stderr)
	png := flags.String("plot", "", "draw the trend in this PNG `file`")
	match := flags.String("match", "", "show only the benchmarks that this `regexp` matches, each with its own line")
	threshold := flags.Float64("threshold", 10, "the smallest step, in `percent`")
	if err := cli.Parse(flags, args, 1); err != nil {
		return err
	}
	only, err := regexp.Compile(*match)
	if err != nil {
		return fmt.Errorf("-match: %w", err)
	}
	if !(*threshold >= 0) {
		return errors.New("-threshold: want a percentage such as 10")
	}
	h, err := history.Load(flags.Arg(0))
	if err != nil {
		return err
	}
	if h = slices.DeleteFunc(h, func(r history.Record) bool { return !only.MatchString(r.Name) }); len(h) == 0 {
		return fmt.Errorf("%s has no benchmark that matches %q", flags.Arg(0), *match)
	}
	t := newTrend(h, math.Log1p(*threshold/100))
	if *png != "" {
		if err := t.plot(*png, *match != ""); err != nil {
			return err
		}
	}
	if len(t.steps) == 0 {
		_, err = fmt.Fprintf(stdout, "No step of over %g%% in %d commits.\n", *threshold, len(t.commits))
		return err
	}
	var rows [][]string
	for _, s := range t.steps {
		rows = append(rows, []string{t.commits[s.at], t.commits[s.since], s.pkg, s.name, percent(s.size)})
	}
	_, err = io.WriteString(stdout, markdown.Table([]string{"step at", "since", "package", "benchmark", "time"}, rows))
	return err
}

func percent(logRatio float64) string { return fmt.Sprintf("%+.0f%%", 100*math.Expm1(logRatio)) }
