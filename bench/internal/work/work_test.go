package work

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/ppca"
)

func TestGramFitCountsAsOneSymmetricProduct(t *testing.T) {
	w := workload.Shape(4000, 40, 2)
	x, err := w.Matrix()
	require.NoError(t, err)
	_, count, err := Fit(t.Context(), w, x, ppca.Options{Method: ppca.MethodGram, Backend: backend.Gonum()})
	require.NoError(t, err)
	assert.InEpsilon(t, 4000*40*40, count.Flops, 0.1)
	assert.Equal(t, 8.0*4000*40, count.Bytes)
}
