package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// With unit noise and a signal of variance about 2.7, the least error is 0.5 to 0.7 of a column's spread.
func TestRunsWithoutPeers(t *testing.T) {
	var out, log strings.Builder
	require.NoError(t, run(t.Context(), []string{"-only", "Gaussian|yarn", "-masks", "1", "-python", "", "-rscript", ""}, &out, &log))
	assert.Regexp(t, `Gaussian *\| 1000 × 50 *\| 10(\.0)?% *\| 9[3-6]\.?\d?% .*\| [01][.\d]* *\| 0\.[56]\d+ `, out.String())
	assert.Contains(t, log.String(), "skipping yarn")
}
