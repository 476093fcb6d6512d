package cli

import (
	"crypto/sha256"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
