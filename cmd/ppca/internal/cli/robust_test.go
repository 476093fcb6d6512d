package cli

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mistyped returns a table of one factor with a wild cell on line 12 and a bad row on line 32.
func mistyped() string {
	text, random := "name,a,b,c,d,e,f\n", rand.New(rand.NewPCG(1, 1))
	for i := range 100 {
		z, cells := 3*random.NormFloat64(), make([]string, 6)
		for j := range cells {
			cells[j] = fmt.Sprintf("%.2f", z+random.NormFloat64())
		}
		switch i {
		case 10:
			cells[2] = "9999"
		case 30:
			cells = strings.Fields("300 -300 300 -300 300 -300")
		}
		text += fmt.Sprintf("r%d,%s\n", i+1, strings.Join(cells, ","))
	}
	return text
}

func TestFitNamesWhatDecidesAComponent(t *testing.T) {
	inTempDir(t, map[string]string{"t.csv": mistyped()})
	r := run("", "fit", "t.csv", "-k", "2")
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stderr, `t.csv: line 12, column "c": the value 9999 decides a component alone; if it is a mistake, correct it or use --robust`)
	assert.Contains(t, r.stderr, "t.csv: line 32: this row decides a component alone")
}

func TestRobustNamesWhatItSetsAside(t *testing.T) {
	inTempDir(t, map[string]string{"t.csv": mistyped()})
	for _, command := range []string{"fit", "calibrate"} {
		args := []string{command, "t.csv", "-k", "auto", "--robust", "-o", "m.json"}
		r := run("", args...)
		require.Zero(t, r.code, r.stderr)
		assert.NotContains(t, r.stderr, "dominates")
		for _, want := range []string{"99 rows × 6 features, 1 missing", "k = 1,", "Rows set aside\nt.csv: line 32 (\"r31\")\n", `t.csv: line 12 ("r11"), column "c": 9999, expected `} {
			assert.Contains(t, r.stdout, want)
		}
		aside := object(t, succeed(t, "", append(args, "--json")...))["set_aside"].(map[string]any)
		assert.Equal(t, []any{map[string]any{"row": 31.0, "place": "t.csv: line 32", "label": "r31"}}, aside["rows"])
		assert.Subset(t, aside["cells"].([]any)[0], map[string]any{"row": 11.0, "column": "c", "seen": 9999.0})
		assert.NotContains(t, readFile(t, "m.json"), ":9999")
		assert.Contains(t, run("", "factors", "m.json", "t.csv").stderr, "--robust set part of this one aside")
	}
	for _, flag := range []string{"--groups=2", "--groups=auto", "--stream=yes", "--covariance=9"} {
		r := run("", "fit", "t.csv", "-k", "1", "--robust", flag)
		assert.Equal(t, 2, r.code)
		assert.Contains(t, r.stderr, "--robust")
	}
}
