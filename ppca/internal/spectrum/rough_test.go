package spectrum

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// The signal has more axes of like strength than a narrow block has vectors.
func TestARoughSpectrumMissesNoStrongAxis(t *testing.T) {
	const n, d, k, strength = 2000, 1100, 6, 0.5
	if testing.Short() {
		t.Skip("only a large table takes a narrow block")
	}
	random, be := rand.New(rand.NewPCG(0, 9)), backend.Default()
	normals := func(r, c int) blas64.General {
		a := dense.New(r, c)
		for i := range a.Data {
			a.Data[i] = random.NormFloat64()
		}
		return a
	}
	x, w := normals(n, d), normals(k, d)
	be.Gemm(blas.NoTrans, blas.NoTrans, strength, normals(n, k), w, 1, x)
	s, err := Leading(t.Context(), data.Of(x), Settings{K: k, Rough: true, Backend: be, Workers: 2})
	require.NoError(t, err)
	assert.InDelta(t, 1, s.Residual/(d-k), 0.02, "the noise variance")
}
