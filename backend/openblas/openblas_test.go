//go:build cgo && openblas

package openblas

import (
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/backendtest"
	"github.com/goppca/goppca/internal/dense"
)

func open(t testing.TB) backend.Backend {
	be, err := New()
	require.NoError(t, err)
	return be
}

func TestConformance(t *testing.T) { backendtest.Run(t, open(t)) }

func TestInfo(t *testing.T) {
	be := open(t)
	assert.Implements(t, (*backend.RoughSyrker)(nil), be)
	assert.Implements(t, (*backend.Factoriser)(nil), be)
	assert.Equal(t, "openblas", be.Info().Name)
	assert.Regexp(t, `^\d+\.\d+\.\d+`, be.Info().Version)
	assert.NotEmpty(t, be.Info().Kernel)
}

func TestThousandCallers(t *testing.T) {
	const n = 128
	be, ones := open(t), dense.Of(n, n, slices.Repeat([]float64{1}, n*n))
	var wg sync.WaitGroup
	for range 1000 {
		wg.Go(func() {
			c := dense.New(n, n)
			be.Gemm(blas.NoTrans, blas.NoTrans, 1, ones, ones, 0, c)
			assert.Equal(t, float64(n), c.Data[n*n-1])
		})
	}
	wg.Wait()
	assert.Empty(t, callers)
}

func TestSizesBeyond32Bits(t *testing.T) {
	be, one := open(t), dense.New(1, 1)
	far := blas64.General{Rows: 1, Cols: 1, Stride: math.MaxInt32 + 2, Data: []float64{1}}
	assert.Panics(t, func() { be.Gemm(blas.NoTrans, blas.NoTrans, 1, far, one, 0, one) })
	assert.Panics(t, func() {
		be.Syrk(blas.NoTrans, 1, far, 0, blas64.Symmetric{N: 1, Stride: 1, Data: one.Data, Uplo: blas.Upper})
	})

	huge := blas64.General{Rows: 27000, Cols: 27000, Stride: 27000}
	assert.ErrorContains(t, core{}.SVD(t.Context(), huge, nil, blas64.General{}), "order 27000")
	assert.ErrorContains(t, core{}.Eigen(t.Context(), huge, nil, blas64.General{}), "order 27000")
}

// OpenBLAS would print its complaint and carry on with no result.
func TestBadArgumentsStopInGo(t *testing.T) {
	be, a := open(t), dense.New(2, 2)
	narrow, short := a, a
	narrow.Stride, short.Data = 1, a.Data[:3:3]
	assert.Panics(t, func() { be.Gemm(blas.NoTrans, blas.NoTrans, 1, narrow, a, 0, dense.New(2, 2)) })
	assert.Panics(t, func() { be.Gemm(blas.NoTrans, blas.NoTrans, 1, short, a, 0, dense.New(2, 2)) })
	assert.Empty(t, callers, "a panic must give its place back")
}

func TestFallbacks(t *testing.T) {
	open(t)
	fail := func() bool { return false }
	assert.ErrorContains(t, attempt(t.Context(), fail, fail), "did not converge")

	// The eigenvalues are 3 and 1, and the first vector is (1, 1)/√2.
	for name, way := range map[string]func(blas64.General, []float64, blas64.General) bool{"Dsyevd": dsyevd, "Dgesvd": dgesvd} {
		a, values, vectors := dense.Of(2, 2, []float64{2, 1, 1, 2}), make([]float64, 2), dense.New(2, 2)
		require.NoError(t, attempt(t.Context(), fail, func() bool { return way(a, values, vectors) }), name)
		assert.InDeltaSlice(t, []float64{3, 1}, values, 1e-14, name)
		assert.InDelta(t, 0.5, vectors.Data[0]*vectors.Data[1], 1e-14, name)
	}
}

func BenchmarkOpenBLAS(b *testing.B) { backendtest.Benchmark(b, open(b)) }
