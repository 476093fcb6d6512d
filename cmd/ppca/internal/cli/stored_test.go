package cli

import (
	"crypto/sha256"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

var store = flag.Bool("store", false, "write the checkpoints that testdata lacks")

// A checkpoint's key holds the paths and times of its files, so the stored ones
// are given the key of this run.
func TestStoredCheckpoints(t *testing.T) {
	for name, c := range interruptions {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("testdata", "checkpoint-v1-"+name+".bin"))
			require.NoError(t, err)
			inShards(t, c.missing)
			interrupt(t, c.row, c.iteration)
			fresh := readFile(t, "m.json.checkpoint")
			if _, err := os.Stat(path); err != nil && *store {
				require.NoError(t, os.WriteFile(path, []byte(fresh), 0o644))
			}
			data, key := []byte(readFile(t, path)), len(checkpointHeader)+1
			copy(data[key:], fresh[key:key+sha256.Size])
			resume := func(note string) {
				require.NoError(t, os.WriteFile("m.json.checkpoint", data, 0o600))
				r := run("", fitShards("-o", "m.json", "--stream", "yes")...)
				assert.Contains(t, r.stderr, note)
				requireSameFit(t, succeed(t, "", fitShards()...), r.stdout)
			}
			resume("resuming from m.json.checkpoint, " + c.note)
			data[key-1]++
			resume("is from another release; starting afresh")
		})
	}
}

// A stored checkpoint resumes only if its key, a hash of this text, is the same.
func TestOptionsInACheckpointsKey(t *testing.T) {
	const version1 = `3 {false false} ppca.Options{Method:0, Noise:0, Groups:1, Backend:backend.Backend(nil), Scale:false, Weights:[]float64(nil), Tol:0, MaxIter:0, Workers:0, Seed:0x7, Starts:0, Start:(*ppca.Model)(nil), Progress:(func(ppca.Progress))(nil)} ` +
		`table.Options{Drop:[]string(nil), ID:[]string(nil), Keep:[]string(nil), NA:[]string{"-200"}, Transpose:false, Separator:0x3b, Decimal:0x0, Header:0, Skip:[]table.LineRange(nil), Sheet:"", Features:[]string(nil), Labels:false, Workers:0, Mappings:(*table.Mappings)(nil), Progress:(func(int64))(nil)}`
	f := fitFlags{k: 3, options: ppca.Options{Groups: 1, Seed: 7}, reading: table.Options{NA: []string{"-200"}, Separator: ';'}}
	assert.Equal(t, version1, f.spelt())
	f.options.Prior = ppca.PriorNone
	assert.NotEqual(t, version1, f.spelt())
}
