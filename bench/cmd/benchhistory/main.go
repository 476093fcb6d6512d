// Benchhistory keeps the median time of each benchmark by commit, and plots the trend.
//
//	benchhistory [-add RESULTS -commit ID] [-plot PNG] HISTORY.csv
//
// The history has a row per commit, processor and benchmark, oldest first.
package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/results"
)

func main() { cli.Main(run) }

func run(_ context.Context, args []string, _, stderr io.Writer) error {
	flags := cli.Flags("benchhistory [flags] HISTORY.csv", stderr)
	add := flags.String("add", "", "record this `file` of go test -bench output")
	commit := flags.String("commit", "", "the `commit` that -add measured")
	png := flags.String("plot", "", "draw the trend in this PNG `file`")
	match := flags.String("match", "", "plot each benchmark that this `regexp` matches, not one line a family")
	if err := cli.Parse(flags, args, 1); err != nil {
		return err
	}
	if (*add == "") != (*commit == "") || *add == "" && *png == "" {
		return errors.New("give -add with -commit, or -plot, or all three")
	}
	only, err := regexp.Compile(*match)
	if err != nil {
		return fmt.Errorf("-match: %w", err)
	}
	h, err := load(flags.Arg(0))
	if err != nil && (*add == "" || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	if *add != "" {
		if h, err = h.with(*add, *commit); err != nil {
			return err
		}
		if err := h.save(flags.Arg(0)); err != nil {
			return err
		}
	}
	if *png == "" {
		return nil
	}
	return h.plot(*png, only)
}

type record struct {
	commit, cpu, pkg, name string
	seconds                float64
}

type history []record

var header = []string{"commit", "cpu", "package", "benchmark", "seconds"}

func load(path string) (history, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rows, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var h history
	for i, row := range rows {
		if i == 0 {
			if !slices.Equal(row, header) {
				return nil, fmt.Errorf("%s: not a history: want the columns %q", path, header)
			}
			continue
		}
		seconds, err := strconv.ParseFloat(row[4], 64)
		if err != nil || !(seconds > 0) || math.IsInf(seconds, 0) {
			return nil, fmt.Errorf("%s:%d: %q is not a time", path, i+1, row[4])
		}
		h = append(h, record{row[0], row[1], row[2], row[3], seconds})
	}
	return h, nil
}

// with returns h with the results at path. A benchmark measured again at one
// commit on one processor keeps its place and takes the new time.
func (h history) with(path, commit string) (history, error) {
	f, err := results.Read(path)
	if err != nil {
		return nil, err
	}
	if len(f.Failures) > 0 {
		return nil, fmt.Errorf("a failed run is not recorded: %s", f.Failures[0])
	}
	place := map[record]int{}
	for i, r := range h {
		r.seconds = 0
		place[r] = i
	}
	for _, key := range f.Keys {
		if key.Unit != "sec/op" || f.Median(key) == 0 {
			continue
		}
		r := record{commit: commit, cpu: f.CPU, pkg: key.Package, name: key.Name}
		i, ok := place[r]
		if !ok {
			i, h = len(h), append(h, r)
		}
		h[i].seconds = f.Median(key)
	}
	return h, nil
}

func (h history) save(path string) error {
	rows := [][]string{header}
	for _, r := range h {
		rows = append(rows, []string{r.commit, r.cpu, r.pkg, r.name, strconv.FormatFloat(r.seconds, 'g', 5, 64)})
	}
	return cli.WriteCSV(path, rows)
}
