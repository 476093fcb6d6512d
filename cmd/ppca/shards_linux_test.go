package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/ppca"
)

// BenchmarkShards times the whole process on 3 GB of shards in the page cache,
// and reports its peak resident size.
func BenchmarkShards(b *testing.B) {
	const d, k, files, rows = 1200, 20, 12, 26042
	dir := b.TempDir()
	binary, model := filepath.Join(dir, "ppca"), filepath.Join(dir, "model.json")
	run := func(b *testing.B, name string, args ...string) (megabytes float64) {
		cmd := exec.CommandContext(b.Context(), name, args...)
		out, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", out)
		return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	}
	run(b, "go", "build", "-o", binary, ".")

	random, w := rand.New(rand.NewPCG(1, 1)), mat.NewDense(d, 5*k, nil)
	w.Apply(func(_, j int, _ float64) float64 { return random.NormFloat64() / math.Sqrt(float64(j+1)) }, w)
	m, err := ppca.New(make([]float64, d), w, 1)
	require.NoError(b, err)
	require.NoError(b, atomicfile.Write(model, m.Save))
	shards := make([]string, files)
	for i := range shards {
		shards[i] = filepath.Join(dir, fmt.Sprint(i, ".npy"))
		run(b, binary, "sample", model, "-n", fmt.Sprint(rows), "--seed", fmt.Sprint(i), "-o", shards[i])
	}

	for _, c := range []struct {
		name string
		args []string
	}{
		{"held", slices.Concat(shards, []string{"--stream", "no", "--method", "gram"})},
		{"streamed", shards},
		{"streamed-tenfold", slices.Repeat(shards, 10)},
	} {
		b.Run(c.name, func(b *testing.B) {
			peak := 0.0
			for b.Loop() {
				peak = max(peak, run(b, binary, append([]string{"fit", "-k", fmt.Sprint(k)}, c.args...)...))
			}
			b.ReportMetric(peak, "peak-MB")
		})
	}
}
