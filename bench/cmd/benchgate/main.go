// Benchgate fails a build whose benchmarks got slower.
//
//	benchgate [flags] OLD NEW
//
// OLD and NEW hold the output of "go test -bench" from any project, best with
// -count=10. The exit status is 1 for a slowdown that is both significant and
// above the threshold, a benchmark that vanished or failed, or too few samples
// to tell; 2 when the files could not be compared; and 0 otherwise.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"golang.org/x/perf/benchunit"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/results"
)

func main() { cli.Main(run) }

func run(_ context.Context, args []string, stdout, stderr io.Writer) error {
	g := gate{threshold: 10}
	flags := cli.Flags("benchgate [flags] OLD NEW", stderr)
	flags.Func("threshold", "largest slowdown allowed, in `percent` (default 10)", g.setThreshold)
	flags.Float64Var(&g.alpha, "alpha", 0.05, "significance `level` of the Mann-Whitney test")
	flags.IntVar(&g.minSamples, "min-samples", 6, "fewest samples accepted on each side")
	units := flags.String("units", "sec/op", "comma-separated `units` to check, such as sec/op,allocs/op")
	format := flags.String("format", "text", "text, markdown or json")
	if err := cli.Parse(flags, args, 2); err != nil {
		return err
	}
	write, ok := formats[*format]
	if !ok {
		return fmt.Errorf("unknown format %q: want text, markdown or json", *format)
	}
	if !(g.alpha > 0 && g.alpha < 1) {
		return fmt.Errorf("-alpha is %v: want a number between 0 and 1", g.alpha)
	}
	for unit := range strings.SplitSeq(*units, ",") {
		_, unit = benchunit.Tidy(1, strings.TrimSpace(unit))
		g.units = append(g.units, unit)
	}

	before, err := results.Read(flags.Arg(0))
	if err != nil {
		return err
	}
	after, err := results.Read(flags.Arg(1))
	if err != nil {
		return err
	}
	if before.CPU != after.CPU {
		fmt.Fprintf(stderr, "benchgate: the files come from different processors: %q and %q\n", before.CPU, after.CPU)
	}
	r, err := g.judge(before, after)
	if err != nil {
		return err
	}
	if err := write(stdout, r); err != nil {
		return err
	}
	if !r.Pass {
		return fmt.Errorf("%w: %s", cli.ErrVerdict, r.tally())
	}
	return nil
}

func (g *gate) setThreshold(text string) (err error) {
	g.threshold, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if err != nil || !(g.threshold >= 0) || math.IsInf(g.threshold, 0) {
		return errors.New("want a percentage such as 10")
	}
	return nil
}
