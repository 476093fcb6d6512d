// Package results reads the output of "go test -bench", plain or with -json.
package results

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/perf/benchfmt"
	"golang.org/x/perf/benchproc"
	"golang.org/x/perf/benchunit"
)

// A Key names one metric of one benchmark. As in benchstat, results are samples
// of one benchmark when they share their full name and every configuration line.
type Key struct {
	Package, Name string
	Config        string // the other "key: value" lines, sorted, each with its newline
	Unit          string // tidied: ns/op is sec/op
}

// A File is everything that one file of output says.
type File struct {
	Keys     []Key // in order of first appearance
	Samples  map[Key][]float64
	Units    benchfmt.UnitMetadataMap
	Failures []string // each with its file and line
}

// Read reads the file at path. One with neither a result nor a failure is an error.
func Read(path, ignore string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	f, err := Parse(path, text, ignore)
	if err == nil && len(f.Keys) == 0 && len(f.Failures) == 0 {
		return nil, fmt.Errorf("%s: no benchmark results: want the output of go test -bench, in UTF-8", path)
	}
	return f, err
}

var (
	// failure matches what the go command and the runtime print when a run goes
	// wrong. benchfmt passes over all of it.
	failure = regexp.MustCompile(`^(\s*|Benchmark\S*\s+)(--- FAIL: |panic: |fatal error: )|^FAIL(\s|$)|^signal: `)
	// measured matches a line that go test began as a result.
	measured = regexp.MustCompile(`^Benchmark[^a-z\s]\S*(\s+\d|\s*\t)`)
)

// Parse reads text, which messages call path. The keys that ignore lists, as for
// benchstat's flag of that name, do not tell benchmarks apart.
func Parse(path string, text []byte, ignore string) (*File, error) {
	identify, err := identifier(ignore)
	if err != nil {
		return nil, err
	}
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
			if err := f.add(identify(record), record); err != nil {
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
	f.Units = reader.Units()
	return f, nil
}

// identifier returns a function that gives a result's key, but for the unit, by
// the projections that benchstat uses.
func identifier(ignore string) (func(*benchfmt.Result) Key, error) {
	var parser benchproc.ProjectionParser
	all, _ := benchproc.NewFilter("*")
	identity, _ := parser.Parse(".fullname,.config", all)
	if _, err := parser.Parse(ignore, all); err != nil {
		return nil, err
	}
	return func(r *benchfmt.Result) (key Key) {
		projected := identity.Project(r)
		var config []string
		for _, field := range identity.FlattenedFields() {
			switch value := projected.Get(field); {
			case field.Name == ".fullname":
				key.Name = value
			case field.Name == "pkg":
				key.Package = value
			case value != "":
				config = append(config, field.Name+": "+value+"\n")
			}
		}
		slices.Sort(config)
		key.Config = strings.Join(config, "")
		return key
	}, nil
}

func (f *File) add(key Key, r *benchfmt.Result) error {
	for _, v := range r.Values {
		_, unit := benchunit.Tidy(1, v.Unit) // the reader leaves a zero's unit untidied
		if unit == "sec/op" && (!(v.Value >= 0) || math.IsInf(v.Value, 0)) {
			path, line := r.Pos()
			return fmt.Errorf("%s:%d: %v is not a time", path, line, v.Value)
		}
		if math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			continue
		}
		key.Unit = unit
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
