package cli

import (
	"bytes"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A tripwire is a stream that acts before its first write.
type tripwire struct {
	bytes.Buffer
	act func()
}

func (w *tripwire) Write(p []byte) (int, error) {
	w.act()
	return w.Buffer.Write(p)
}

func TestAMappedInputThatChangesIsAnError(t *testing.T) {
	inTempDir(t, map[string]string{"t.csv": "a,b,c\n1,2,4\n2,1,3\n5,5,1\n0,3,3\n"})
	succeed(t, "", "fit", "t.csv", "-k", "1", "-o", "m.json")
	for name, size := range map[string]int64{"cut short": 1 << 20, "extended": 1 << 23} {
		succeed(t, "", "sample", "m.json", "-n", "200000", "-o", "x.npy")
		// The first note comes between the reading and the fit.
		stderr := &tripwire{act: sync.OnceFunc(func() { assert.NoError(t, os.Truncate("x.npy", size)) })}
		code := Run(t.Context(), strings.Fields("fit x.npy -k 1 --workers 4 -o new.json"), nil, new(bytes.Buffer), stderr)
		assert.Equal(t, exitFailure, code, name)
		assert.Contains(t, stderr.String(), "x.npy changed while it was in use", name)
		assert.NoFileExists(t, "new.json", name)
	}
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	assert.NotContains(t, string(maps), "x.npy")
}
