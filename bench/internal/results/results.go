// Package results reads the output of "go test -bench", plain or with -json.
package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchmath"
	"golang.org/x/perf/benchunit"
)

// A Key names one metric of one benchmark.
type Key struct {
	Package, Name string
	Unit          string // tidied: ns/op is sec/op
}

// A File is everything that one file of output says.
type File struct {
	Keys     []Key // in order of first appearance
	Samples  map[Key][]float64
	Units    benchfmt.UnitMetadataMap
	CPU      string
	Failures []string // each with its file and line
}

// Sample returns the measurements of key, ready for benchmath.
func (f *File) Sample(key Key) *benchmath.Sample {
	return benchmath.NewSample(f.Samples[key], &benchmath.DefaultThresholds)
}

// Median returns the median of the measurements of key, which must exist.
func (f *File) Median(key Key) float64 {
	return benchmath.AssumeNothing.Summary(f.Sample(key), 0.95).Center
}

// Read reads the file at path. One with neither a result nor a failure is an error.
func Read(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

var (
	// failure matches what the go command and the runtime print when a run goes
	// wrong. benchfmt passes over all of it.
	failure = regexp.MustCompile(`^(\s*|Benchmark\S*\s+)(--- FAIL: |panic: |fatal error: )|^FAIL(\s|$)|^signal: `)
	// measured matches a line that go test began as a result.
	measured = regexp.MustCompile(`^Benchmark[^a-z\s]\S*(\s+\d|\s*\t)`)
)

func parse(path string, text []byte) (*File, error) {
	text = unwrapJSON(bytes.TrimPrefix(text, []byte("\ufeff")))
	lines := strings.Split(string(text), "\n")
	f := &File{Samples: map[Key][]float64{}}
	fail := func(line int, why string) {
		f.Failures = append(f.Failures, fmt.Sprintf("%s:%d: %s", path, line, strings.Join(strings.Fields(why), " ")))
	}
	for i, line := range lines {
		if failure.MatchString(line) {
			fail(i+1, line)
		}
	}
	reader := benchfmt.NewReader(bytes.NewReader(text), path)
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.Result:
			if err := f.add(record); err != nil {
				return nil, err
			}
		case *benchfmt.SyntaxError:
			// A benchmark that prints breaks its own result line, and must not go unchecked.
			line := lines[record.Line-1]
			if measured.MatchString(line) && !failure.MatchString(line) && !strings.Contains(line, "--- SKIP") {
				fail(record.Line, "unreadable result: "+line)
			}
		}
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}
	if len(f.Keys) == 0 && len(f.Failures) == 0 {
		return nil, fmt.Errorf("%s: no benchmark results: want the output of go test -bench, in UTF-8", path)
	}
	f.Units = reader.Units()
	return f, nil
}

func (f *File) add(r *benchfmt.Result) error {
	f.CPU = r.GetConfig("cpu")
	for _, v := range r.Values {
		_, unit := benchunit.Tidy(1, v.Unit) // the reader leaves a zero's unit untidied
		if unit == "sec/op" && (!(v.Value >= 0) || math.IsInf(v.Value, 0)) {
			path, line := r.Pos()
			return fmt.Errorf("%s:%d: %v is not a time", path, line, v.Value)
		}
		if math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			continue
		}
		key := Key{r.GetConfig("pkg"), r.Name.String(), unit}
		if f.Samples[key] == nil {
			f.Keys = append(f.Keys, key)
		}
		f.Samples[key] = append(f.Samples[key], v.Value)
	}
	return nil
}

// unwrapJSON replaces each event of "go test -json" by the output it carries.
func unwrapJSON(text []byte) []byte {
	var plain []byte
	for line := range bytes.Lines(text) {
		var event struct{ Action, Output string }
		if line[0] == '{' && json.Unmarshal(line, &event) == nil && event.Action != "" {
			line = []byte(event.Output)
		}
		plain = append(plain, line...)
	}
	return plain
}
