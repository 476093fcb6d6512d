package cli

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// counts returns one table of small counts as text and in Matrix Market form, with
// the given value in the first cell of its fifth row.
func counts(first int) (text, market string) {
	const n, d = 80, 8
	var entries []string
	text, random := "V1,V2,V3,V4,V5,V6,V7,V8\n", rand.New(rand.NewPCG(1, 1))
	for i := range n {
		z, cells := random.NormFloat64(), make([]string, d)
		for j := range cells {
			count := max(0, int(3*z+2*random.NormFloat64()))
			if i == 4 && j == 0 {
				count = first
			}
			if cells[j] = fmt.Sprint(count); count != 0 {
				entries = append(entries, fmt.Sprintln(i+1, j+1, count))
			}
		}
		text += strings.Join(cells, ",") + "\n"
	}
	return text, fmt.Sprintln("%%MatrixMarket matrix coordinate integer general\n", n, d, len(entries)) + strings.Join(entries, "")
}

func TestASparseFileGivesWhatItsTextDoes(t *testing.T) {
	text, market := counts(1)
	_, negative := counts(-4)
	inTempDir(t, map[string]string{"t.csv": text, "t.mtx": market, "negative.mtx": negative})
	for _, flag := range []string{"--scale", "--log1p"} {
		succeed(t, "", "calibrate", "t.csv", "-k", "1", flag, "-o", "text.json")
		succeed(t, "", "calibrate", "t.mtx", "-k", "1", flag, "-o", "m.json")
		for _, c := range [][2]string{{"score", "log_prob"}, {"score", "p_value"}, {"transform", "PC1"}} {
			want := column(t, succeed(t, "", c[0], "text.json", "t.csv"), c[1])
			assert.InDeltaSlice(t, want, column(t, succeed(t, "", c[0], "m.json", "t.mtx"), c[1]), 1e-6, "%s %v", flag, c)
		}
	}
	succeed(t, "", "fit", "t.csv", "-k", "1", "-o", "plain.json")
	assert.Equal(t, succeed(t, "", "diagnose", "plain.json", "t.csv"), succeed(t, "", "diagnose", "plain.json", "t.mtx"))
	assert.Equal(t, succeed(t, "", "select", "t.csv"), succeed(t, "", "select", "t.mtx"))
	assert.Contains(t, succeed(t, "", "report", "plain.json", "t.mtx", "-o", "-"), "</html>")
	for _, command := range []string{"score", "transform"} {
		assert.Contains(t, run("", command, "m.json", "negative.mtx").stderr, `row 5, column "V1": -4`)
		r := run("", command, "m.json", "negative.mtx", "--keep-going")
		require.Zero(t, r.code, r.stderr)
		assert.Contains(t, r.stderr, "1 of 80 rows were bad")
	}
}
