// Package history keeps each commit's benchmark times as ratios to a base that
// was measured in the same run, so that records from any machine form one trend.
package history

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/goppca/goppca/bench/internal/cli"
)

// Dirty ends the name of a commit that was measured with uncommitted changes.
const Dirty = "+"

// A Record is the time of one benchmark at Commit, over its time at Base.
type Record struct {
	Commit, Base     string
	Package, Name    string
	Ratio, Low, High float64 // the median, and its confidence interval
}

// A History is records, oldest first.
type History []Record

var header = []string{"commit", "base", "package", "benchmark", "ratio", "low", "high"}

// Load reads the CSV file at path.
func Load(path string) (History, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	h, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}

func parse(text []byte) (h History, err error) {
	reader := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if row, err := reader.Read(); !errors.Is(err, io.EOF) && !slices.Equal(row, header) {
		return nil, fmt.Errorf("not a history of ratios: want the comma-separated columns %q", header)
	}
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return h, nil
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		r := Record{Commit: row[0], Base: row[1], Package: row[2], Name: row[3]}
		for i, v := range []*float64{&r.Ratio, &r.Low, &r.High} {
			if *v, err = strconv.ParseFloat(row[4+i], 64); err != nil {
				return nil, fmt.Errorf("line %d: %q is not a ratio", line, row[4+i])
			}
		}
		if !r.Valid() {
			return nil, fmt.Errorf("line %d: want two different commits, and 0 < low ≤ ratio ≤ high", line)
		}
		h = append(h, r)
	}
}

// Valid reports whether r can be part of a trend.
func (r Record) Valid() bool {
	return r.Commit != r.Base && 0 < r.Low && r.Low <= r.Ratio && r.Ratio <= r.High && !math.IsInf(r.High, 0)
}

// Save replaces the file at path.
func (h History) Save(path string) error {
	rows := [][]string{header}
	number := func(v float64) string { return strconv.FormatFloat(v, 'g', 5, 64) }
	for _, r := range h {
		rows = append(rows, []string{r.Commit, r.Base, r.Package, r.Name, number(r.Ratio), number(r.Low), number(r.High)})
	}
	return cli.WriteCSV(path, rows)
}

// With returns h with the records of one run. A commit that h already names
// keeps its place, and a benchmark measured again there takes the new ratio.
func (h History) With(run []Record) History {
	if len(run) == 0 {
		return h
	}
	commit, measured := run[0].Commit, map[[2]string]bool{}
	for _, r := range run {
		measured[[2]string{r.Package, r.Name}] = true
	}
	at := slices.IndexFunc(h, func(r Record) bool { return r.Commit == commit || r.Base == commit })
	if at < 0 {
		at = len(h)
	}
	return slices.Concat(h[:at], run, slices.DeleteFunc(slices.Clone(h[at:]), func(r Record) bool {
		return r.Commit == commit && measured[[2]string{r.Package, r.Name}]
	}))
}

// Commits returns the commits and bases that h names, oldest first.
func (h History) Commits() (commits []string) {
	seen := map[string]bool{}
	for _, r := range h {
		for _, commit := range []string{r.Base, r.Commit} {
			if !seen[commit] {
				seen[commit], commits = true, append(commits, commit)
			}
		}
	}
	return commits
}
