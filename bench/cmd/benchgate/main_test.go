package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/bench/internal/cli"
)

// lines returns n results of a benchmark, spread evenly within ±2% of value.
func lines(name string, n int, value float64, unit string) string {
	var out strings.Builder
	for i := range n {
		fmt.Fprintf(&out, "Benchmark%s-2 \t100\t%g %s\n", name, value*(1+0.04*(float64(i)-float64(n-1)/2)/float64(n)), unit)
	}
	return out.String()
}

func times(name string, ns float64) string { return lines(name, 10, ns, "ns/op") }

func gateOn(t *testing.T, before, after string, flags ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"old": before, "new": after} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var out strings.Builder
	err := run(t.Context(), append(flags, filepath.Join(dir, "old"), filepath.Join(dir, "new")), &out, io.Discard)
	return out.String(), err
}

func TestVerdicts(t *testing.T) {
	const speed = "Unit GFLOPS better=higher\n"
	for _, c := range []struct {
		name, before, after, flags string
		pass                       bool
		want                       string
	}{
		{"same", times("A", 100), times("A", 100), "", true, "1 ok"},
		{"slower", times("A", 100), times("A", 120), "", false, "+20.0%"},
		{"at the threshold", times("A", 100), times("A", 110), "", true, "+10.0%"},
		{"lower threshold", times("A", 100), times("A", 108), "-threshold=5%", false, "REGRESSED"},
		{"faster", times("A", 100), times("A", 50), "", true, "1 improved"},
		{"large but not significant", lines("A", 6, 100, "ns/op") + lines("A", 4, 200, "ns/op"),
			lines("A", 4, 100, "ns/op") + lines("A", 6, 200, "ns/op"), "", true, "1 not significant"},
		{"vanished", times("A", 1) + times("B", 1), times("A", 1), "", false, "VANISHED"},
		{"added", times("A", 1), times("A", 1) + times("B", 1), "", true, "1 added"},
		{"failed", times("A", 1), times("A", 1) + "--- FAIL: BenchmarkB\n", "", false, "new:11: --- FAIL: BenchmarkB"},
		{"baseline did not build", "FAIL\tp [build failed]\n", times("A", 1), "", false, "old:1: FAIL"},
		{"few samples", times("A", 1), lines("A", 3, 1, "ns/op"), "", false, "TOO FEW SAMPLES"},
		{"alpha out of reach", times("A", 1), times("A", 9), "-alpha=1e-9", false, "TOO FEW SAMPLES"},
		{"packages stay apart", "pkg: p\n" + times("A", 1) + "pkg: q\n" + times("A", 9),
			"pkg: p\n" + times("A", 9) + "pkg: q\n" + times("A", 1), "", false, "1 regressed, 1 improved"},
		{"configurations stay apart", "backend: a\n" + times("A", 1) + "backend: b\n" + times("A", 30),
			"backend: a\n" + times("A", 3) + "backend: b\n" + times("A", 30), "", false, "A-2 (backend: a)  sec/op  1.000n  3.000n  +200.0%"},
		{"configuration in any order", "a: 1\nb: 2\n" + times("A", 1), "c: 3\nb: 2\na: 1\nc:\n" + times("A", 1), "", true, "1 ok"},
		{"another processor", "cpu: a\n" + times("A", 1), "cpu: b\n" + times("A", 1), "", false, "use -ignore cpu"},
		{"processor ignored", "cpu: a\n" + times("A", 1), "cpu: b\n" + times("A", 2), "-ignore=cpu", false, "1 regressed"},
		{"cores ignored", times("A", 1), strings.ReplaceAll(times("A", 1), "-2", "-8"), "-ignore=/gomaxprocs", true, "1 ok"},
		{"removal allowed", times("A", 1) + times("B", 1), times("A", 1), "-allow-removed=^BenchmarkB$", true, "1 removed"},
		{"another removal allowed", times("A", 1) + times("C", 1), times("A", 1), "-allow-removed=^B", false, "1 vanished"},
		{"no removal allowed", times("A", 1) + times("B", 1), times("A", 1), "-allow-removed=", false, "1 vanished"},
		{"more negative", speed + lines("A", 10, -100, "GFLOPS"), lines("A", 10, -200, "GFLOPS"), "-units=GFLOPS", false, "-100.0%"},
		{"less negative", speed + lines("A", 10, -200, "GFLOPS"), lines("A", 10, -100, "GFLOPS"), "-units=GFLOPS", true, "1 improved"},
		{"through zero", speed + lines("A", 10, 5, "GFLOPS"), lines("A", 10, -5, "GFLOPS"), "-units=GFLOPS", false, "1 regressed"},
		{"first allocation", lines("A", 10, 0, "allocs/op"), lines("A", 10, 1, "allocs/op"), "-units=allocs/op", false, "REGRESSED"},
		{"no allocation", lines("A", 10, 0, "allocs/op"), lines("A", 10, 0, "allocs/op"), "-units=allocs/op", true, "1 ok"},
		{"lower rate", speed + lines("A", 10, 100, "GFLOPS"), lines("A", 10, 80, "GFLOPS"), "-units=GFLOPS", false, "-20.0%"},
	} {
		t.Run(c.name, func(t *testing.T) {
			out, err := gateOn(t, c.before, c.after, strings.Fields(c.flags)...)
			assert.Contains(t, out, c.want)
			if c.pass {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, cli.ErrVerdict)
			}
		})
	}
}

func TestNoiseRaisesNoAlarmAndHidesNoSlowdown(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	noisy := func(ns float64) (text string) {
		for range 10 {
			text += lines("A", 1, ns*(1+0.04*rng.ExpFloat64()), "ns/op")
		}
		return text
	}
	for range 50 {
		_, err := gateOn(t, noisy(100), noisy(100))
		require.NoError(t, err)
		_, err = gateOn(t, noisy(100), noisy(120))
		require.ErrorIs(t, err, cli.ErrVerdict)
	}
}

func TestFormats(t *testing.T) {
	const name = "A/x=<b>|*c*"
	out, _ := gateOn(t, times(name, 100), times(name, 150), "-format=markdown")
	assert.Contains(t, out, `| A/x=\<b\>\|\*c\*-2 | sec/op | 100.0n | 150.0n | +50.0% | 0.000 | 10+10   | REGRESSED |`)

	out, _ = gateOn(t, times(name, 100), times(name, 150), "-format=json")
	var r report
	require.NoError(t, json.Unmarshal([]byte(out), &r))
	assert.False(t, r.Pass)
	assert.InDelta(t, 50, *r.Findings[0].Change, 1e-9)
	assert.InEpsilon(t, 2.0/184756, *r.Findings[0].P, 1e-6) // 2/C(20, 10)
}

func TestBadUsage(t *testing.T) {
	for flag, want := range map[string]string{
		"-format=xml": "xml", "-threshold=-1": "percentage", "-threshold=NaN": "percentage",
		"-alpha=0": "alpha", "-units=B/op": "reports B/op", "-units=widgets": "which way", "third": "want 2 arguments",
	} {
		text := times("A", 1) + lines("A", 10, 1, "widgets")
		_, err := gateOn(t, text, text, flag)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, cli.ErrVerdict)
	}
}
