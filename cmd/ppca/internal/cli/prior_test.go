package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestThePriorOnAProteomicsTable(t *testing.T) {
	dir := os.Getenv("PPCA_TESTDATA")
	if dir == "" {
		t.Skip("PPCA_TESTDATA is not set")
	}
	file := filepath.Join(dir, "diubi.tsv")
	inTempDir(t, nil)
	fit := []string{"fit", file, "--transpose", "-k", "3", "--starts", "1", "-o", "m.json", "--json"}
	r := run("", fit...)
	s := object(t, r.stdout)
	assert.Equal(t, true, s["bayesian"])
	assert.InDelta(t, 0.4, s["explained_variance"].([]any)[0], 0.1)
	assert.NotContains(t, r.stderr, "extrapolating")

	assert.Contains(t, run("", append(fit, "--prior", "none")...).stderr, "the model is extrapolating")
	assert.Contains(t, run("", "impute", "m.json", file, "--transpose").stderr, "the model is extrapolating")
}

func TestPrunedComponentsAreNamed(t *testing.T) {
	inTempDir(t, map[string]string{"t.csv": "a,b,c,d\n1,2.1,3,\n2,3.9,,8.1\n,6,9.1,12\n4,8.1,12,15.9\n5,,15.1,20\n6,12,17.9,24.1\n7,14.1,21,28\n"})
	require.Contains(t, succeed(t, "", "fit", "t.csv", "-k", "3", "-o", "m.json"), "does not support the last 2 of the 3 components")
	for _, args := range [][]string{{"axes", "m.json"}, {"transform", "m.json", "t.csv"}} {
		assert.Contains(t, run("", args...).stderr, "supported only 1 of the model's 3 components")
	}
}
