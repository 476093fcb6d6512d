package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/goppca/goppca/bench/internal/results"
)

// A gate holds the rules that a change must meet.
type gate struct {
	threshold  float64 // in percent
	alpha      float64
	minSamples int
	units      []string
}

type verdict string

const (
	same       verdict = "ok"
	improved   verdict = "improved"
	added      verdict = "added"
	noisy      verdict = "not significant"
	regressed  verdict = "regressed"
	vanished   verdict = "vanished"
	fewSamples verdict = "too few samples"
)

func (v verdict) fails() bool { return v == regressed || v == vanished || v == fewSamples }

// A side summarises one benchmark in one file.
type side struct {
	Median  float64 `json:"median"`
	Samples int     `json:"samples"`
}

// A finding is the verdict on one metric of one benchmark.
type finding struct {
	Package string   `json:"package"`
	Name    string   `json:"name"`
	Unit    string   `json:"unit"`
	Old     side     `json:"old,omitzero"`
	New     side     `json:"new,omitzero"`
	Change  *float64 `json:"change_percent,omitempty"` // nil without two sides, or from zero
	P       *float64 `json:"p,omitempty"`
	Verdict verdict  `json:"verdict"`
}

type report struct {
	Pass      bool      `json:"pass"`
	Threshold float64   `json:"threshold_percent"`
	Findings  []finding `json:"benchmarks"`
	Failures  []string  `json:"failures"`
}

// judge compares two files. A failed run on either side fails the gate, since
// it leaves benchmarks unmeasured.
func (g gate) judge(before, after *results.File) (*report, error) {
	r := &report{Threshold: g.threshold, Findings: []finding{}}
	r.Failures = append(append([]string{}, before.Failures...), after.Failures...)
	keys := slices.Concat(before.Keys, slices.DeleteFunc(slices.Clone(after.Keys), func(k results.Key) bool {
		return before.Samples[k] != nil
	}))
	for _, unit := range g.units {
		if len(r.Failures) == 0 && !slices.ContainsFunc(before.Keys, func(k results.Key) bool { return k.Unit == unit }) {
			return nil, fmt.Errorf("no benchmark in the old file reports %s", unit)
		}
		better := cmp.Or(after.Units.GetBetter(unit), before.Units.GetBetter(unit))
		if better == 0 {
			return nil, fmt.Errorf("cannot tell which way is worse in %s: add a line such as \"Unit %[1]s better=higher\" to the results", unit)
		}
		for _, key := range keys {
			if key.Unit == unit {
				r.Findings = append(r.Findings, g.compare(key, before, after, better > 0))
			}
		}
	}
	r.Pass = len(r.Failures) == 0 && !slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Verdict.fails() })
	return r, nil
}

func summarise(f *results.File, key results.Key) side {
	if f.Samples[key] == nil {
		return side{}
	}
	return side{f.Median(key), len(f.Samples[key])}
}

func (g gate) compare(key results.Key, before, after *results.File, higherIsBetter bool) finding {
	f := finding{Package: key.Package, Name: key.Name, Unit: key.Unit, Old: summarise(before, key), New: summarise(after, key)}
	if f.Old.Samples == 0 {
		f.Verdict = added
		return f
	}
	if f.New.Samples == 0 {
		f.Verdict = vanished
		return f
	}
	p := benchmath.AssumeNothing.Compare(before.Sample(key), after.Sample(key)).P
	f.P = &p
	if change := 100 * (f.New.Median/f.Old.Median - 1); !math.IsNaN(change) && !math.IsInf(change, 0) {
		f.Change = &change
	}
	cost := f.New.Median / f.Old.Median
	if higherIsBetter {
		cost = 1 / cost
	}
	// The margin keeps a change of exactly the threshold from being rounded above it.
	limit := (1 + g.threshold/100) * (1 + 1e-12)
	switch {
	case !g.canTell(f.Old.Samples, f.New.Samples):
		f.Verdict = fewSamples
	case p < g.alpha && cost > limit:
		f.Verdict = regressed
	case cost > limit:
		f.Verdict = noisy
	case p < g.alpha && cost < 1/limit:
		f.Verdict = improved
	default:
		f.Verdict = same
	}
	return f
}

// canTell reports whether samples of these sizes are enough, and could be
// significant at all: wholly separate samples give p = 2/C(m+n, m).
func (g gate) canTell(m, n int) bool {
	return min(m, n) >= g.minSamples && combin.GeneralizedBinomial(float64(m+n), float64(m)) > 2/g.alpha*(1+1e-9)
}

// tally counts the verdicts, as in "1 regressed, 7 ok".
func (r *report) tally() string {
	counts := map[verdict]int{}
	for _, f := range r.Findings {
		counts[f.Verdict]++
	}
	var parts []string
	if len(r.Failures) > 0 {
		parts = append(parts, "a run failed")
	}
	for _, v := range []verdict{regressed, vanished, fewSamples, noisy, improved, added, same} {
		switch {
		case counts[v] == 0:
		case v == fewSamples:
			parts = append(parts, fmt.Sprintf("%d with %s (use -count=10)", counts[v], v))
		default:
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], v))
		}
	}
	return strings.Join(parts, ", ")
}
