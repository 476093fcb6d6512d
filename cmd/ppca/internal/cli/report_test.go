package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	random, data := rand.New(rand.NewPCG(1, 1)), "kind,day,a,b,c,d\n"
	for i := range 60 {
		z := random.NormFloat64()
		data += fmt.Sprintf("%c,%s,%f,%f,%f,%f\n", "pq"[i%2], []string{"Mon", "Tue", "Wed"}[i%3], z+random.Float64(), z+random.Float64(), random.Float64()-z, random.Float64())
	}
	inTempDir(t, map[string]string{"data.csv": data, "old.html": "kept"})
	succeed(t, "", "fit", "data.csv", "-k", "1", "-o", "m.json")
	path, err := filepath.Abs("data.csv")
	require.NoError(t, err)

	assert.Empty(t, succeed(t, "", "report", "m.json", path, "-o", "r.html"))
	page := readFile(t, "r.html")
	assert.Contains(t, page, "<h1>Probabilistic PCA of data.csv</h1>")
	assert.NotContains(t, page, filepath.Dir(path))
	assert.Contains(t, page, "<li>kind:</li>")
	assert.Equal(t, page, succeed(t, "", "report", "m.json", "data.csv", "-o", "-"))

	page = succeed(t, data, "report", "m.json", "-", "-o", "-", "--batch", "day", "--image", "2x2")
	for _, part := range []string{"<li>day:</li>", "Residuals by batch", "data:image/png"} {
		assert.Contains(t, page, part)
	}
	assert.Contains(t, succeed(t, "", "report", "m.json", "data.csv", "-o", "-", "--batch", "kind", "--colour", "2"), "<li>day:</li>")

	for want, args := range map[string][]string{
		`"output" not set`:                  {},
		"is an input":                       {"-o", "data.csv"},
		"it is 3x2 and the model has 4":     {"-o", "old.html", "--image", "3x2"},
		"as in 8x8":                         {"-o", "old.html", "--image", "4"},
		`--colour: the table has no column`: {"-o", "old.html", "--colour", "shade"},
		`--colour: "a" is a feature`:        {"-o", "old.html", "--color", "a"},
	} {
		r := run("", append([]string{"report", "m.json", "data.csv"}, args...)...)
		assert.Equal(t, exitUsage, r.code, want)
		assert.Contains(t, r.stderr, want)
	}
	assert.Equal(t, exitFailure, run("a,b,c,d\n1,2,3,1e300\n", "report", "m.json", "-", "-o", "old.html").code)
	assert.Equal(t, "kept", readFile(t, "old.html"))
	assert.Equal(t, []string{"data.csv", "m.json", "old.html", "r.html"}, listDir(t))
}

func TestThePageAgreesWithFit(t *testing.T) {
	inTempDir(t, map[string]string{"x.csv": inUnits(1, 1000, 1, 5, 0.01, 2)})
	for _, form := range []string{"", "--scale", "--noise diagonal", "--noise diagonal --scale=false"} {
		var s summary
		require.NoError(t, json.Unmarshal([]byte(succeed(t, "", strings.Fields("fit x.csv -k 2 --json -o m.json "+form)...)), &s))
		page := succeed(t, "", "report", "m.json", "x.csv", "-o", "-")
		for _, share := range []float64{s.Explained[0], s.Explained[1], s.Explained[0] + s.Explained[1]} {
			assert.Contains(t, page, fmt.Sprintf(">%.1f%%</td>", 100*share), form)
		}
	}
}
