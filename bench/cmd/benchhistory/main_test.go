package main

import (
	"image/png"
	"io"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/bench/internal/history"
)

// record is known to within a factor of spread.
func record(commit, base, name string, ratio, spread float64) history.Record {
	return history.Record{Commit: commit, Base: base, Package: "p", Name: name, Ratio: ratio, Low: ratio / spread, High: ratio * spread}
}

func TestSteps(t *testing.T) {
	for name, c := range map[string]struct {
		h    history.History
		want []string
	}{
		"each against its parent": {history.History{record("b", "a", "X", 1, 1.02), record("c", "b", "X", 1.3, 1.02), record("d", "c", "X", 1, 1.02)}, []string{"b..c +30%"}},
		"each against one base":   {history.History{record("b", "a", "X", 2, 1.02), record("c", "a", "X", 2, 1.02), record("d", "a", "X", 1, 1.02)}, []string{"a..b +100%", "c..d -50%"}},
		"small":                   {history.History{record("b", "a", "X", 1.09, 1.01)}, nil},
		"within its error":        {history.History{record("b", "a", "X", 1.3, 1.4)}, nil},
		"within both errors":      {history.History{record("b", "a", "X", 1, 1.25), record("c", "a", "X", 1.3, 1.25)}, nil},
		"after a noisy record":    {history.History{record("b", "a", "X", 1, 3), record("c", "b", "X", 1.3, 1.02)}, []string{"b..c +30%"}},
		"not joined":              {history.History{record("b", "a", "X", 7, 1.02), record("z", "y", "X", 1, 1.02)}, []string{"a..b +600%"}},
		"first seen uncommitted":  {history.History{record("a+", "a", "X", 2, 1.02), record("b", "a", "X", 2, 1.02)}, []string{"a..a+ +100%", "a..b +100%"}},
	} {
		trend := newTrend(c.h, math.Log(1.1))
		var got []string
		for _, s := range trend.steps {
			got = append(got, trend.commits[s.since]+".."+trend.commits[s.at]+" "+percent(s.size))
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestPlot(t *testing.T) {
	h := history.History{
		record("b", "a", "Fit/x", 0.25, 1.02), record("b", "a", "Fit/y", 1, 1.02),
		record("c", "b", "Fit/x", 1, 1.02), record("c", "b", "Fit/new", 1, 1.02),
		record("z", "y", "Fit/x", 1, 1.02),
	}
	p := newTrend(h, math.Log(1.1)).panel(false)
	require.Len(t, p.Lines, 2, "the line breaks between c and y")
	for i, want := range []float64{1, 0.5, 0.5} { // √(¼·1)
		assert.InDelta(t, want, p.Lines[0].Points[i].Y, 1e-12)
	}
	require.Len(t, p.Notes, 1)
	assert.Equal(t, "b -75%", p.Notes[0].Text)

	t.Chdir(t.TempDir())
	require.NoError(t, h.Save("history.csv"))
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-plot=trend.png", "-match=/x", "history.csv"}, &out, io.Discard))
	assert.Regexp(t, `\| b +\| a +\| p +\| Fit/x +\| -75% \|`, out.String())
	f, err := os.Open("trend.png")
	require.NoError(t, err)
	defer f.Close()
	_, err = png.Decode(f)
	assert.NoError(t, err)
	assert.ErrorContains(t, run(t.Context(), []string{"-match=Other", "history.csv"}, &out, io.Discard), "no benchmark")
}
