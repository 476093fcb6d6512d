package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAxesByHand(t *testing.T) {
	const (
		head   = `{"format": "goppca", "version": 1, "features": ["a", "=b"], `
		first  = `"mean": [0, 0], "loadings": [[3], [-4]], "noise_variance": [16, 9]`
		second = `"mean": [9, 9], "loadings": [[2], [0]], "noise_variance": 1`
	)
	inTempDir(t, map[string]string{
		"one.json":  head + first + "}",
		"two.json":  head + `"weights": [0.5, 0.5], "components": [{` + first + "}, {" + second + "}]}",
		"none.json": head + `"mean": [0, 0], "loadings": [[], []], "noise_variance": 1}`,
	})
	assert.InDeltaSlice(t, []float64{-0.6, 0.8}, column(t, succeed(t, "", "axes", "one.json"), "PC1"), 1e-15)
	assert.InDeltaSlice(t, []float64{-0.6, 0.8}, column(t, succeed(t, "", "axes", "one.json", "--as", "factors"), "F1"), 1e-15)
	assert.Equal(t, "feature\na\n'=b\n", succeed(t, "", "axes", "none.json"))
	succeed(t, "", "axes", "two.json", "--as", "loadings", "-o", "w.csv")
	assert.Equal(t, "group,feature,z1\n1,a,3\n1,'=b,-4\n2,a,2\n2,'=b,0\n", readFile(t, "w.csv"))
	for _, name := range []string{"none.npy", "none.parquet"} {
		succeed(t, "", "axes", "none.json", "-o", name)
	}
	assert.Equal(t, exitUsage, run("", "axes", "one.json", "--rotate", "promax").code)
}

func TestLongNamesCanBeToldApart(t *testing.T) {
	header := strings.ReplaceAll("@A.bam,@B.bam,@C.bam", "@", "/data/project/run2024/aligned/sample_")
	inTempDir(t, map[string]string{"x.csv": strings.Replace(inUnits(1, 1, 1), "a,b,c", header, 1)})
	for _, line := range []string{"fit x.csv -k 1 -o m.json", "factors m.json"} {
		out := succeed(t, "", strings.Fields(line)...)
		for _, name := range []string{"sample_A", "sample_B", "sample_C"} {
			assert.Contains(t, out, name, line)
		}
	}
}
