package main

import (
	"encoding/json"
	"fmt"
	"io"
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
	var rows [][]string
	for _, f := range r.Findings {
		name, verdict := f.Name, string(f.Verdict)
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
	for _, failure := range r.Failures {
		fmt.Fprintln(tw, failure)
	}
	fmt.Fprintln(tw, r.conclusion())
	return tw.Flush()
}

func writeMarkdown(w io.Writer, r *report) error {
	var failures strings.Builder
	for _, failure := range r.Failures {
		fmt.Fprintf(&failures, "- %s\n", markdown.Escape(failure))
	}
	_, err := fmt.Fprintf(w, "**%s**\n%s\n%s", r.conclusion(), &failures, markdown.Table(header, r.rows()))
	return err
}

func writeJSON(w io.Writer, r *report) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(r)
}
