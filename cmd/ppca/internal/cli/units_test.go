package cli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// inUnits returns a table of one factor and noise, with columns a, b, … in the given units.
func inUnits(units ...float64) string {
	random := rand.New(rand.NewPCG(3, 4))
	var text strings.Builder
	text.WriteString("a")
	for j := range units[1:] {
		fmt.Fprintf(&text, ",%c", 'b'+j)
	}
	for range 200 {
		z, before := random.NormFloat64(), "\n"
		for _, unit := range units {
			fmt.Fprintf(&text, "%s%g", before, unit*(z+random.NormFloat64()))
			before = ","
		}
	}
	return text.String()
}

func TestDominant(t *testing.T) {
	for _, c := range []struct {
		variances []float64
		want      []int
	}{
		{[]float64{1, 1000}, []int{1}},
		{[]float64{1, 900, 1, 1000, 800}, []int{3, 1, 4}},
		{[]float64{1e6, 200, 1, 1, 1, 1}, []int{0}},
		{[]float64{9, 7, 5, 3, 2, 1}, nil},
		{[]float64{1, 1, 1, 1, 1, 1e-6}, nil},
		{[]float64{2, 1, 0, 0, 0, 0, 0}, nil},
		{[]float64{5}, nil},
	} {
		got, _ := dominant(c.variances)
		assert.Equal(t, c.want, got, c.variances)
	}
}

func TestTheNoteOnUnitsDoesNotDependOnKOrTheRoute(t *testing.T) {
	data := inUnits(1, 1000, 1, 900, 800, 1, 1, 1)
	for _, line := range []string{"fit - -k 0", "fit - -k 1", "fit - -k 4", "fit - -k 1 --stream yes", "select -"} {
		r := run(data, strings.Fields(line)...)
		require.Zero(t, r.code, r.stderr)
		assert.Regexp(t, `columns "[bde]", "[bde]", "[bde]" have about 100.0% of the variance`, r.stderr, line)
		for _, remedy := range []string{" --scale", " --noise diagonal"} {
			assert.NotContains(t, run(data, strings.Fields(line+remedy)...).stderr, "--scale", line+remedy)
		}
	}
}

func TestTheSharesOfAFactorAnalysisDoNotDependOnUnits(t *testing.T) {
	shares := func(data string, more ...string) []float64 {
		var s summary
		require.NoError(t, json.Unmarshal([]byte(succeed(t, data, append(strings.Fields("fit - -k 1 --noise diagonal --json"), more...)...)), &s))
		return s.Explained
	}
	even, uneven := inUnits(1, 1, 1, 1, 1), inUnits(1, 1000, 1, 1, 0.01)
	assert.InDelta(t, 3.0/5, shares(even)[0], 0.05) // all correlations are 1/2
	assert.InDeltaSlice(t, shares(even), shares(uneven), 1e-6)
	assert.Greater(t, shares(uneven, "--scale=false")[0], 0.999)
}
