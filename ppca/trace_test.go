package ppca_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/ppca"
)

func TestTrace(t *testing.T) {
	x := planted(1, 60, 8, 2, 0.01)
	assert.Nil(t, fit(t, x, 2, ppca.Options{}).Trace())

	for name, opt := range map[string]ppca.Options{
		"long":    {Method: ppca.MethodTextbookEM, MaxIter: 301, Weights: slices.Repeat([]float64{1e9}, 60)},
		"factors": {Noise: ppca.Diagonal, Starts: 2, MaxIter: 40},
		"mixture": {Groups: 2, Starts: 1, MaxIter: 20},
	} {
		t.Run(name, func(t *testing.T) {
			seen := map[int]float64{}
			opt.Progress = func(p ppca.Progress) { seen[p.Iteration] = p.LogLikelihood }
			m, err := ppca.Fit(t.Context(), x, 2, &opt)
			require.NoError(t, err)
			trace := m.Trace()
			assert.Equal(t, name != "long", trace[0].Iteration < 0, "the winner of a race comes first")
			assert.Equal(t, ppca.Step{Iteration: m.Summary().Iterations, LogLikelihood: m.Summary().LogLikelihood}, trace[len(trace)-1])
			for i, s := range trace[1:] {
				assert.Greater(t, s.Iteration, trace[i].Iteration)
				assert.GreaterOrEqual(t, s.LogLikelihood, trace[i].LogLikelihood-1e-6)
				if s.Iteration > 0 {
					assert.Equal(t, seen[s.Iteration], s.LogLikelihood)
				}
			}
			if name == "long" {
				assert.Len(t, trace, 33+3*16+2+1) // to 32, to 256, 272 and 288, 301
			}

			var file bytes.Buffer
			require.NoError(t, m.Save(&file))
			loaded, err := ppca.Load(&file)
			require.NoError(t, err)
			assert.Equal(t, trace, loaded.Trace())
		})
	}
}
