// Benchgate fails a build whose benchmarks got slower.
//
//	benchgate run [flags] [PACKAGE...] [-args TEST FLAGS]
//	benchgate [flags] OLD NEW
//
// The first form works in any Go repository: it builds a base revision and the
// working tree, and alternates their runs until each result is clear. The second
// compares two files of "go test -bench" output.
//
// The exit status is 1 for a slowdown that is both significant and above the
// threshold, a benchmark that vanished or failed, or too few samples to tell; 2
// when nothing could be compared; and 0 otherwise. docs/gate.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/perf/benchunit"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/results"
)

const runUsage = "benchgate run [flags] [PACKAGE...] [-args TEST FLAGS]"

// namePrefix matches the "Benchmark" that starts a name in a pattern. Results lack it.
var namePrefix = regexp.MustCompile(`(^|[|(^])Benchmark`)

func main() { cli.Main(run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	g := &gate{threshold: 10, alpha: 0.05, units: []string{"sec/op"}}
	write := writeText
	newFlags := func(usage string) *flag.FlagSet {
		flags := cli.Flags(usage, stderr)
		g.declare(flags)
		flags.Func("format", "the report's `format`: text, markdown or json (default text)", func(name string) error {
			if write = formats[name]; write == nil {
				return errors.New("want text, markdown or json")
			}
			return nil
		})
		return flags
	}
	var r *report
	var err error
	if len(args) > 0 && args[0] == "run" {
		r, err = g.compareRevisions(ctx, newFlags(runUsage), args[1:], stderr)
	} else {
		r, err = g.compareFiles(newFlags(runUsage+"\n       benchgate [flags] OLD NEW\n\nbenchgate run -h lists the first form's flags. These are the second's:"), args)
	}
	if r != nil { // a report that could not be stored is still shown
		err = errors.Join(err, write(stdout, r))
	}
	if err == nil && !r.Pass {
		return fmt.Errorf("%w: %s", cli.ErrVerdict, r.tally())
	}
	return err
}

func (g *gate) declare(flags *flag.FlagSet) {
	flags.Func("threshold", "largest slowdown allowed, in `percent` (default 10)", func(text string) (err error) {
		g.threshold, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		if err != nil || !(g.threshold >= 0) || math.IsInf(g.threshold, 0) {
			return errors.New("want a percentage such as 10")
		}
		return nil
	})
	flags.Func("alpha", "significance `level` (default 0.05)", func(text string) (err error) {
		if g.alpha, err = strconv.ParseFloat(text, 64); err != nil || !(g.alpha > 0 && g.alpha < 1) {
			return errors.New("want a number between 0 and 1")
		}
		return nil
	})
	flags.Func("units", "comma-separated `units` to check, such as sec/op,allocs/op (default sec/op)", func(list string) error {
		g.units = nil
		for unit := range strings.SplitSeq(list, ",") {
			_, unit = benchunit.Tidy(1, strings.TrimSpace(unit))
			g.units = append(g.units, unit)
		}
		return nil
	})
	flags.Func("ignore", "compare results that differ in these `keys`, such as cpu,commit or /gomaxprocs", func(keys string) error {
		g.ignore = keys
		_, err := results.Parse("", nil, keys)
		return err
	})
	flags.Func("allow-removed", "pass the removal of benchmarks that this `regexp` matches", func(pattern string) (err error) {
		if g.mayVanish = nil; pattern != "" { // an unset variable in a script must not allow everything
			g.mayVanish, err = regexp.Compile(namePrefix.ReplaceAllString(pattern, "$1"))
		}
		return err
	})
}
