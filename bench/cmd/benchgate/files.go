package main

import (
	"flag"
	"math"
	"slices"

	"golang.org/x/perf/benchmath"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/results"
)

// compareFiles judges two files of results that were measured apart.
func (g *gate) compareFiles(flags *flag.FlagSet, args []string) (*report, error) {
	minSamples := flags.Int("min-samples", 6, "fewest `samples` accepted on each side")
	if err := cli.Parse(flags, args, 2); err != nil {
		return nil, err
	}
	before, err := results.Read(flags.Arg(0), g.ignore)
	if err != nil {
		return nil, err
	}
	after, err := results.Read(flags.Arg(1), g.ignore)
	if err != nil {
		return nil, err
	}
	failures := slices.Concat(before.Failures, after.Failures)
	if err := g.checkUnits(before.Keys); err != nil && len(failures) == 0 {
		return nil, err
	}
	metrics, err := g.metrics(before, after)
	if err != nil {
		return nil, err
	}
	return g.judge(metrics, failures, func(m *metric) comparison { return g.mannWhitney(m, *minSamples) }), nil
}

// mannWhitney compares the medians of independent samples, as benchstat does.
func (g *gate) mannWhitney(m *metric, minSamples int) comparison {
	sample := func(values []float64) *benchmath.Sample {
		return benchmath.NewSample(values, &benchmath.DefaultThresholds)
	}
	before, after := median(m.old), median(m.new)
	c := comparison{change: change(before, after), p: benchmath.AssumeNothing.Compare(sample(m.old), sample(m.new)).P}
	// Wholly separate samples give the least p, which is 2/C(m+n, m).
	leastP := 2 / combin.GeneralizedBinomial(float64(len(m.old)+len(m.new)), float64(len(m.old)))
	switch loss := m.loss(before, after); {
	case min(len(m.old), len(m.new)) < minSamples || leastP*(1+1e-9) >= g.alpha:
		c.verdict = fewSamples
	case c.p < g.alpha && math.Abs(loss) > g.limit():
		c.verdict = direction(loss)
	case loss > g.limit():
		c.verdict = noisy
	default:
		c.verdict = same
	}
	return c
}
