package main

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goppca/goppca/bench/internal/results"
)

// A gate holds the rules that a change must meet.
type gate struct {
	threshold float64 // in percent
	alpha     float64
	units     []string
	ignore    string         // keys that do not tell benchmarks apart
	mayVanish *regexp.Regexp // nil if no benchmark may
}

type verdict string

const (
	same       verdict = "ok"
	improved   verdict = "improved"
	added      verdict = "added"
	removed    verdict = "removed" // vanished, with the user's leave
	noisy      verdict = "not significant"
	regressed  verdict = "regressed"
	vanished   verdict = "vanished"
	fewSamples verdict = "too few samples"
)

func (v verdict) fails() bool { return v == regressed || v == vanished || v == fewSamples }

// A side summarises one benchmark on one side.
type side struct {
	Median  float64 `json:"median"`
	Samples int     `json:"samples"`
}

// A finding is the verdict on one metric of one benchmark.
type finding struct {
	Package string            `json:"package"`
	Name    string            `json:"name"`
	Config  map[string]string `json:"config"`
	Unit    string            `json:"unit"`
	Old     side              `json:"old,omitzero"`
	New     side              `json:"new,omitzero"`
	Change  *float64          `json:"change_percent,omitempty"` // nil without two sides, or from zero
	P       *float64          `json:"p,omitempty"`
	Verdict verdict           `json:"verdict"`
}

func (f finding) benchmark() string { return f.Package + "." + f.Name }

type report struct {
	Pass      bool      `json:"pass"`
	Threshold float64   `json:"threshold_percent"`
	Findings  []finding `json:"benchmarks"`
	Failures  []string  `json:"failures"`
}

// A metric is the samples of one unit of one benchmark, on both sides.
type metric struct {
	results.Key
	old, new []float64
	better   int // +1 if higher is better, and -1 if lower
}

// metrics matches two files' results in the gate's units.
func (g *gate) metrics(before, after *results.File) ([]*metric, error) {
	keys := slices.Concat(before.Keys, slices.DeleteFunc(slices.Clone(after.Keys), func(k results.Key) bool {
		return before.Samples[k] != nil
	}))
	var all []*metric
	for _, key := range keys {
		if !slices.Contains(g.units, key.Unit) {
			continue
		}
		better := cmp.Or(after.Units.GetBetter(key.Unit), before.Units.GetBetter(key.Unit))
		if better == 0 {
			return nil, fmt.Errorf("cannot tell which way is worse in %s: add a line such as \"Unit %[1]s better=higher\" to the results", key.Unit)
		}
		all = append(all, &metric{key, before.Samples[key], after.Samples[key], better})
	}
	return all, nil
}

// checkUnits refuses a unit that would leave the gate nothing to check.
func (g *gate) checkUnits(keys []results.Key) error {
	for _, unit := range g.units {
		if !slices.ContainsFunc(keys, func(k results.Key) bool { return k.Unit == unit }) {
			return fmt.Errorf("no benchmark to compare with reports %s", unit)
		}
	}
	return nil
}

// loss returns how much worse after is than before, in percent of the smaller
// magnitude. A time that doubles, a rate that halves and a log-likelihood that
// goes from -1 to -2 all lose 100, and the reverse of each loses -100.
func (m *metric) loss(before, after float64) float64 {
	if before == after {
		return 0
	}
	return 100 * float64(m.better) * (before - after) / min(math.Abs(before), math.Abs(after))
}

// change returns after less before, in percent of the magnitude of before.
func change(before, after float64) float64 { return 100 * (after - before) / math.Abs(before) }

// limit is the threshold, with a margin that keeps a loss of exactly that from being rounded above it.
func (g *gate) limit() float64 { return g.threshold + 1e-9 }

// A comparison is what a statistical test says of a metric that both sides have.
type comparison struct {
	change, p float64
	verdict   verdict
}

// judge gives each metric its verdict. A failed run on either side fails the
// gate, since it leaves benchmarks unmeasured.
func (g *gate) judge(metrics []*metric, failures []string, test func(*metric) comparison) *report {
	r := &report{Threshold: g.threshold, Findings: []finding{}, Failures: append([]string{}, failures...)}
	for _, m := range metrics {
		f := finding{Package: m.Package, Name: m.Name, Config: map[string]string{}, Unit: m.Unit, Old: summarise(m.old), New: summarise(m.new)}
		for line := range strings.Lines(m.Config) {
			key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
			f.Config[key] = value
		}
		switch {
		case m.old == nil:
			f.Verdict = added
		case m.new != nil:
			c := test(m)
			f.P, f.Verdict = &c.p, c.verdict
			if !math.IsNaN(c.change) && !math.IsInf(c.change, 0) {
				f.Change = &c.change
			}
		case g.mayVanish != nil && (g.mayVanish.MatchString(m.Name) || g.mayVanish.MatchString(procsSuffix.ReplaceAllString(m.Name, ""))):
			f.Verdict = removed
		default:
			f.Verdict = vanished
		}
		r.Findings = append(r.Findings, f)
	}
	r.Pass = len(r.Failures) == 0 && !slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Verdict.fails() })
	return r
}

func summarise(values []float64) side {
	if values == nil {
		return side{}
	}
	return side{median(values), len(values)}
}

func median(values []float64) float64 {
	sorted, n := slices.Sorted(slices.Values(values)), len(values)
	return (sorted[(n-1)/2] + sorted[n/2]) / 2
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
	for _, v := range []verdict{regressed, vanished, fewSamples, noisy, improved, added, removed, same} {
		switch {
		case counts[v] == 0:
		case v == fewSamples:
			parts = append(parts, fmt.Sprintf("%d with %s", counts[v], v))
		default:
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], v))
		}
	}
	return strings.Join(parts, ", ")
}

// direction is the verdict on a significant loss beyond the threshold, either way.
func direction(loss float64) verdict {
	if loss > 0 {
		return regressed
	}
	return improved
}
