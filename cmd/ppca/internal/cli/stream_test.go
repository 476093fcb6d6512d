package cli

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// shard returns a table of one factor in four features, with an empty column.
func shard(seed uint64, rows int, missing float64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var text strings.Builder
	text.WriteString("name,a,b,c,d,blank\n")
	for i := range rows {
		fmt.Fprintf(&text, "r%d,", i)
		z := random.NormFloat64()
		for j := range 4 {
			if x := float64(j+1)*z + random.NormFloat64(); random.Float64() >= missing {
				fmt.Fprintf(&text, "%.4f", x)
			}
			text.WriteByte(',')
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func inShards(t *testing.T, missing float64) {
	inTempDir(t, map[string]string{"1.csv": shard(1, 300, 0), "2.csv": shard(2, 20, 0), "3.csv": shard(3, 200, missing), "4.csv": shard(4, 100, 0)})
}

func fitShards(options ...string) []string {
	return append([]string{"fit", "1.csv", "2.csv", "3.csv", "4.csv", "-k", "1", "--json"}, options...)
}

func requireSameFit(t *testing.T, want, got string) {
	t.Helper()
	w, g := object(t, want), object(t, got)
	for _, field := range []string{"rows", "missing", "feature_names", "converged"} {
		require.Equal(t, w[field], g[field], field)
	}
	require.InEpsilon(t, w["log_likelihood"], g["log_likelihood"], 1e-8)
}

func TestStreamedFitEqualsHeldFit(t *testing.T) {
	for _, missing := range []float64{0, 0.2} {
		inShards(t, missing)
		for _, options := range [][]string{nil, {"--scale"}, {"--noise", "diagonal"}, {"--method", "em"}} {
			want := succeed(t, "", fitShards(options...)...)
			requireSameFit(t, want, succeed(t, "", fitShards(append(options, "--stream", "yes")...)...))
		}
	}
}

func TestLargeTablesStreamByThemselves(t *testing.T) {
	defer func(cells int64) { heldCells = cells }(heldCells)
	heldCells = 1000
	for _, missing := range []float64{0, 0.2} {
		text := shard(1, 400, missing)
		inTempDir(t, map[string]string{"x.csv": text})
		held := run("", "fit", "x.csv", "-k", "1", "--json", "--stream", "no")
		assert.NotContains(t, held.stderr, "streaming")
		for _, path := range []string{"x.csv", "-"} {
			r := run(text, "fit", path, "-k", "1", "--json")
			assert.Contains(t, r.stderr, "streaming")
			assert.Contains(t, r.stderr, "read 400 rows × 4 features")
			requireSameFit(t, held.stdout, r.stdout)
		}
	}
}

func TestStreamedFitNamesABadCell(t *testing.T) {
	for _, missing := range []float64{0, 0.2} {
		inShards(t, missing)
		require.NoError(t, os.WriteFile("4.csv", []byte(shard(4, 100, 0)+"last,1,1e200,1,1,\n"), 0o600))
		r := run("", fitShards("--stream", "yes")...)
		assert.Equal(t, exitFailure, r.code)
		assert.Contains(t, r.stderr, `4.csv: line 102, column "b"`)
	}
}

// interrupt leaves the checkpoint of a fit of the shards that was stopped on
// reaching the given row or iteration.
func interrupt(t *testing.T, row int64, iteration int) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	a := &app{console: newConsole(io.Discard)}
	flags := fitFlags{k: 1, options: ppca.Options{Groups: 1}, long: longFitFlags{streamAlways, "", time.Nanosecond}}
	j, err := a.openFit([]string{"1.csv", "2.csv", "3.csv", "4.csv"}, flags)
	require.NoError(t, err)
	defer j.close()
	j.checkpoint, err = j.openCheckpoint("m.json")
	require.NoError(t, err)
	j.flags.observe = func(p ppca.Progress) {
		j.checkpoint.due = time.Time{}
		if j.checkpoint.offerModel(p); p.Iteration == iteration {
			stop()
		}
	}
	j.table.Close()
	j.table, err = table.Open(j.inputs, table.Options{Progress: func(rows int64) {
		j.checkpoint.due = time.Time{}
		if rows > row && len(j.table.Features()) == 4 {
			stop()
		}
	}})
	require.NoError(t, err)
	defer j.table.Close()
	_, err = j.stream(ctx)
	require.ErrorIs(t, err, context.Canceled)
	require.FileExists(t, "m.json.checkpoint")
}

// interruptions has one for each kind of progress that a checkpoint keeps.
var interruptions = map[string]struct {
	missing   float64
	row       int64
	iteration int
	note      string
}{
	"moments": {0, 520, 0, "after 520 rows"},
	"model":   {0.2, 1000, 2, "at log-likelihood"},
}

func TestResume(t *testing.T) {
	for name, c := range interruptions {
		t.Run(name, func(t *testing.T) {
			inShards(t, c.missing)
			want := succeed(t, "", fitShards()...)
			interrupt(t, c.row, c.iteration)
			r := run("", fitShards("-o", "m.json", "--stream", "yes")...)
			assert.Contains(t, r.stderr, "resuming from m.json.checkpoint, "+c.note)
			requireSameFit(t, want, r.stdout)
			assert.NoFileExists(t, "m.json.checkpoint")
			if c.iteration > 0 {
				assert.Less(t, object(t, r.stdout)["iterations"], object(t, want)["iterations"])
			}
		})
	}
}

func TestNoResumeFromAnotherFit(t *testing.T) {
	for name, change := range map[string]func() (options []string){
		"k":       func() []string { return []string{"-k", "2"} },
		"scale":   func() []string { return []string{"--scale"} },
		"reading": func() []string { return []string{"--drop", "a"} },
		"files":   func() []string { return []string{"1.csv"} },
		"data of the same size and date": func() []string {
			info, err := os.Stat("1.csv")
			require.NoError(t, err)
			require.NoError(t, os.WriteFile("new", []byte(strings.ReplaceAll(readFile(t, "1.csv"), "1", "7")), 0o600))
			require.NoError(t, os.Rename("new", "1.csv"))
			require.NoError(t, os.Chtimes("1.csv", info.ModTime(), info.ModTime()))
			return nil
		},
		"damage": func() []string {
			data := []byte(readFile(t, "m.json.checkpoint"))
			data[len(data)/2] ^= 1
			require.NoError(t, os.WriteFile("m.json.checkpoint", data, 0o600))
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inShards(t, 0)
			interrupt(t, 520, 0)
			options := change()
			r := run("", fitShards(append(options, "-o", "m.json", "--stream", "yes")...)...)
			assert.Contains(t, r.stderr, "starting afresh")
			requireSameFit(t, succeed(t, "", fitShards(options...)...), r.stdout)
			_, err := os.Stat("m.json.checkpoint")
			assert.Equal(t, name != "damage", err == nil, "only its own checkpoint is a fit's to remove")
		})
	}
}

func TestCheckpointOverwritesNothingElse(t *testing.T) {
	inTempDir(t, map[string]string{"x.csv": shard(1, 50, 0.2), "m.json.checkpoint": "notes"})
	fit := func(options ...string) result {
		return run(axes, append([]string{"fit", "-k", "1", "--checkpoint-every", "1ns", "-o", "m.json"}, options...)...)
	}
	assert.Contains(t, fit("x.csv", "--checkpoint", "x.csv").stderr, "x.csv is not a checkpoint")
	assert.Contains(t, fit("x.csv", "--checkpoint", "m.json").stderr, "cannot both go")
	assert.Contains(t, fit("x.csv", "--checkpoint", "nowhere/c").stderr, "nowhere/c")
	assert.Contains(t, fit("-", "--checkpoint", "c").stderr, "standard input is not a file")
	r := fit("x.csv")
	assert.Zero(t, r.code)
	assert.Contains(t, r.stderr, "this fit keeps none")
	assert.Equal(t, "notes", readFile(t, "m.json.checkpoint"))
	assert.Equal(t, []string{"m.json", "m.json.checkpoint", "x.csv"}, listDir(t))
}
