package main

import (
	"flag"
	"io"
	"os"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/ppca"
)

func TestCommand(t *testing.T) {
	beam.Init()
	t.Chdir(t.TempDir())
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	require.NoError(t, os.WriteFile("0.csv", nil, 0o600))
	require.NoError(t, os.WriteFile("3.csv", []byte("a,b,c,class\n"), 0o600))
	// Together these have variances 3, 4/3 and 1/3 along the coordinate axes.
	require.NoError(t, os.WriteFile("1.csv", []byte("a,b,c,class\n3,0,0,1\n-3,0,0,2\n0,2,0,1\n"), 0o600))
	require.NoError(t, os.WriteFile("2.csv", []byte("class,c,b,a\n1,0,-2,0\n2,1,0,0\n1,-1,0,0\n"), 0o600))
	command := func(args ...string) error {
		var j job
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		j.declare(flags)
		require.NoError(t, flags.Parse(append([]string{"--input", "*.csv", "--k", "1", "--drop", "4", "--output", "m.json"}, args...)))
		return j.run(t.Context(), io.Discard)
	}

	assert.ErrorContains(t, command("--input", "*.npy"), "no file matches *.npy")
	assert.ErrorContains(t, command("--output", "./2.csv"), "is an input")
	assert.ErrorContains(t, command("--k", "3"), "0 ≤ k < d")
	assert.NoFileExists(t, "m.json")

	require.NoError(t, command("--prior", "none"))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
	f, err := os.Open("m.json")
	require.NoError(t, err)
	defer f.Close()
	m, err := ppca.Load(f)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "c"}, m.Features())
	assert.InEpsilon(t, 5.0/6, m.NoiseVariances()[0], 1e-12)
	assert.InDelta(t, 6*-4.6238, m.Summary().LogLikelihood, 1e-5)
}
