package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/perf/benchunit"

	"github.com/goppca/goppca/bench/internal/markdown"
)

var formats = map[string]func(io.Writer, *report) error{
	"text":     writeText,
	"markdown": writeMarkdown,
	"json":     writeJSON,
}

var header = []string{"benchmark", "unit", "old", "new", "change", "p", "samples", "verdict"}

func (r *report) rows() [][]string {
	manyPackages := slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Package != r.Findings[0].Package })
	distinct := r.distinctConfig()
	var rows [][]string
	for _, f := range r.Findings {
		name, verdict := f.Name+f.qualifier(distinct), string(f.Verdict)
		if manyPackages {
			name = f.Package + "." + name
		}
		if f.Verdict.fails() {
			verdict = strings.ToUpper(verdict)
		}
		rows = append(rows, []string{
			name, f.Unit, f.Old.format(f.Unit), f.New.format(f.Unit), optional("%+.1f%%", f.Change), optional("%.3f", f.P),
			fmt.Sprintf("%d+%d", f.Old.Samples, f.New.Samples), verdict,
		})
	}
	return rows
}

// distinctConfig returns, for each name, the configuration keys that tell its benchmarks apart.
func (r *report) distinctConfig() map[string][]string {
	first, distinct := map[string]map[string]string{}, map[string][]string{}
	for _, f := range r.Findings {
		name := f.benchmark()
		if first[name] == nil {
			first[name] = f.Config
		}
		keys := slices.AppendSeq(slices.Collect(maps.Keys(f.Config)), maps.Keys(first[name]))
		keys = append(slices.DeleteFunc(keys, func(k string) bool { return f.Config[k] == first[name][k] }), distinct[name]...)
		slices.Sort(keys)
		distinct[name] = slices.Compact(keys)
	}
	return distinct
}

// qualifier returns what must follow the name of f to tell it from its namesakes.
func (f finding) qualifier(distinct map[string][]string) (text string) {
	for _, key := range distinct[f.benchmark()] {
		text += fmt.Sprintf(" (%s: %s)", key, cmp.Or(f.Config[key], "unset"))
	}
	return text
}

// notes returns the failures, and what to do about benchmarks that could not be judged.
func (r *report) notes() []string {
	notes, distinct := slices.Clone(r.Failures), r.distinctConfig()
	for _, f := range r.Findings {
		var note string
		switch {
		case f.Verdict == fewSamples:
			note = "Take more samples: go test -count=10, or with benchgate run a higher -max-rounds or -budget."
		case f.Verdict != vanished || len(r.Failures) > 0:
			continue
		case slices.ContainsFunc(r.Findings, func(g finding) bool { return g.Verdict == added && g.benchmark() == f.benchmark() }):
			note = "Results with different configuration lines are different benchmarks. To compare them, use -ignore " + strings.Join(distinct[f.benchmark()], ",")
		default:
			note = "To allow the removal of a benchmark, match its name with -allow-removed."
		}
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

func (s side) format(unit string) string {
	if s.Samples == 0 {
		return "-"
	}
	return benchunit.Scale(s.Median, benchunit.ClassOf(unit))
}

func optional(format string, v *float64) string {
	if v == nil {
		return "-"
	}
	return fmt.Sprintf(format, *v)
}

func (r *report) conclusion() string {
	word := "FAIL"
	if r.Pass {
		word = "PASS"
	}
	return fmt.Sprintf("%s at a threshold of %g%%: %s", word, r.Threshold, r.tally())
}

func writeText(w io.Writer, r *report) error {
	tw := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, r.rows()...) {
		fmt.Fprintln(tw, strings.Join(row, "\t"))
	}
	fmt.Fprintln(tw)
	for _, note := range r.notes() {
		fmt.Fprintln(tw, note)
	}
	fmt.Fprintln(tw, r.conclusion())
	return tw.Flush()
}

func writeMarkdown(w io.Writer, r *report) error {
	var notes strings.Builder
	for _, note := range r.notes() {
		fmt.Fprintf(&notes, "- %s\n", markdown.Escape(note))
	}
	_, err := fmt.Fprintf(w, "**%s**\n%s\n%s", r.conclusion(), &notes, markdown.Table(header, r.rows()))
	return err
}

func writeJSON(w io.Writer, r *report) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}
