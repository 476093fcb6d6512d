package main

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/work"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/ppca"
)

func runTiny(t *testing.T, flags ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	err := run(t.Context(), append([]string{"-workloads=60x8x2", "-budget=0", "-stream=1"}, flags...), &out, io.Discard)
	return out.String(), err
}

// fakePython returns a flag for an interpreter that runs the given shell commands.
func fakePython(t *testing.T, commands string) string {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	path := filepath.Join(t.TempDir(), "python")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+commands), 0o700))
	return "-python=" + path
}

func TestScriptProtocol(t *testing.T) {
	out, err := runTiny(t, fakePython(t, `echo Core: Test >&2; printf 'slow\t9\tlib\n%s-%s\t2\tlib\n' "$2" $(wc -c <x)`))
	require.NoError(t, err)
	assert.Contains(t, out, "| 2000 ms | fit-3840 |")
	assert.Contains(t, out, "Peer: lib, OpenBLAS core Test.")

	out, err = runTiny(t, fakePython(t, "exit 3"))
	require.NoError(t, err)
	assert.NotContains(t, out, "ratio")

	_, err = runTiny(t, fakePython(t, "echo out of memory >&2; exit 1"))
	assert.ErrorContains(t, err, "out of memory")
}

func TestShortfallSeparatesRightFromWrong(t *testing.T) {
	j := job{settings: &settings{}, Workload: workload.Shape(50, 80, 3), backend: backend.Default()}
	var err error
	j.x, err = j.Matrix()
	require.NoError(t, err)
	j.View = j.x
	ours, err := fit(ppca.Options{})(t.Context(), j)
	require.NoError(t, err)
	exact, err := statPC(t.Context(), j)
	require.NoError(t, err)
	r, err := j.judge(t.Context(), ours, exact)
	require.NoError(t, err)
	assert.Less(t, max(r.ourShortfall, r.peerShortfall), 1e-10)

	// Doubling the covariance costs (ln 2 − ½)/2 per cell.
	loadings := ours.model.Loadings()
	loadings.Scale(math.Sqrt2, loadings)
	wrong, err := ppca.New(ours.model.Mean(), loadings, 2*ours.model.NoiseVariances()[0])
	require.NoError(t, err)
	r, err = j.judge(t.Context(), ours, []result{{model: wrong}})
	require.NoError(t, err)
	assert.InDelta(t, (math.Ln2-0.5)/2, r.peerShortfall, 1e-9)
}

func TestTable(t *testing.T) {
	timed := func(name string, ours, peer float64) row {
		w := workload.Shape(9, 4, 1)
		w.Name = name
		return row{
			Workload: w, ours: result{seconds: ours, work: work.Count{Flops: 50}}, peer: result{seconds: peer},
			ourShortfall: math.NaN(), peerShortfall: math.NaN(),
		}
	}
	assert.Equal(t, `| workload | n × d, k | goppca  | peer    | ratio | compute |
|----------|----------|---------|---------|-------|---------|
| a        | 9 × 4, 1 | 1000 ms | 2000 ms | 2×    | 50%     |
| b        | 9 × 4, 1 | 500 ms  | 4000 ms | 8×    | 100%    |
| c        | 9 × 4, 1 | 2000 ms | -       | -     | 25%     |

Geometric mean **4×**, least 2×.
`, table([]row{timed("a", 1, 2), timed("b", 0.5, 4), timed("c", 2, math.NaN())}, machine.Limits{Flops: 100, Bytes: 1}))
}

func TestRefusals(t *testing.T) {
	for flag, want := range map[string]string{"-suites=fits": "unknown suite", "-backends=gpu": "gpu", "-workloads=9x3x5": "9x3x5"} {
		_, err := runTiny(t, flag)
		assert.ErrorContains(t, err, want)
	}
}
