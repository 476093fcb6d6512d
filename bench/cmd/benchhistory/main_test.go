package main

import (
	"image/png"
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/plot/plotter"
)

func add(t *testing.T, commit, output string) error {
	t.Helper()
	require.NoError(t, os.WriteFile("results", []byte(output), 0o600))
	return run(t.Context(), []string{"-add=results", "-commit=" + commit, "-plot=trend.png", "history.csv"}, io.Discard, io.Discard)
}

func TestRecordAndPlot(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, add(t, "z", "cpu: other\nBenchmarkFit/a 1 7 ns/op\n"))
	require.NoError(t, add(t, "a", "BenchmarkFit/a 1 999 ns/op\nBenchmarkFit/b 1 100 ns/op\n"))
	require.NoError(t, add(t, "b", "BenchmarkFit/a 1 25 ns/op\nBenchmarkFit/b 1 100 ns/op\nBenchmarkFit/new 1 5000 ns/op\n"))
	require.NoError(t, add(t, "a", "BenchmarkFit/a 1 90 ns/op\nBenchmarkFit/a 1 100 ns/op\nBenchmarkFit/a 1 500 ns/op\n"))
	assert.ErrorContains(t, add(t, "c", "BenchmarkFit/a 1 1 ns/op\nFAIL\n"), "failed run")

	h, err := load("history.csv")
	require.NoError(t, err)
	commits, lines := h.trend(regexp.MustCompile(""))
	assert.Equal(t, []string{"a", "b"}, commits)
	require.Len(t, lines, 1)
	assert.InDelta(t, 0.5, lines[0].Points[1].Y, 1e-12) // √(¼·1)

	_, lines = h.trend(regexp.MustCompile("/a"))
	assert.Equal(t, plotter.XYs{{X: 0, Y: 1}, {X: 1, Y: 0.25}}, lines[0].Points)

	f, err := os.Open("trend.png")
	require.NoError(t, err)
	defer f.Close()
	_, err = png.Decode(f)
	assert.NoError(t, err)
}

func TestAnotherFileIsNotOverwritten(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("history.csv", []byte("a,b\n1,2\n"), 0o600))
	assert.ErrorContains(t, add(t, "a", "BenchmarkFit 1 1 ns/op\n"), "not a history")
	text, err := os.ReadFile("history.csv")
	require.NoError(t, err)
	assert.Equal(t, "a,b\n1,2\n", string(text))
}
