// Package backendtest checks that an implementation of backend.Backend keeps
// its contract. Every answer is checked against plain loops or a known spectrum,
// never against another backend.
package backendtest

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// Run tests be, and whichever optional interfaces it has. With -short it tries
// fewer sizes and numbers of workers.
func Run(t *testing.T, be backend.Backend) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, backend.Backend)
	}{
		{"Info", testInfo},
		{"Gemm", testGemm},
		{"Syrk", testSyrk},
		{"Shapes", testShapes},
		{"Eigen", testEigen},
		{"SVD", testSVD},
		{"QR", testQR},
		{"Cholesky", testCholesky},
		{"Graded", testGraded},
		{"Scale", testScale},
		{"NotFinite", testNotFinite},
		{"Cancelled", testCancelled},
		{"Workers", testWorkers},
		{"Concurrent", testConcurrentCalls},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, be) })
	}
}

func testInfo(t *testing.T, be backend.Backend) {
	info := be.Info()
	assert.NotEmpty(t, info.Name)
	assert.Positive(t, info.GemmRate)
	assert.Positive(t, info.EigenRate)
	for _, n := range []int{-1, 0, 1, 1000} {
		assert.Equal(t, info, be.WithWorkers(n).Info())
		assert.IsType(t, be, be.WithWorkers(n), "the optional interfaces must survive WithWorkers")
	}
}

func testShapes(t *testing.T, be backend.Backend) {
	ctx, m := t.Context(), dense.New
	for name, call := range map[string]func(){
		"Gemm inner":    func() { be.Gemm(blas.NoTrans, blas.NoTrans, 1, m(2, 3), m(4, 2), 0, m(2, 2)) },
		"Gemm rows":     func() { be.Gemm(blas.NoTrans, blas.NoTrans, 1, m(3, 3), m(3, 2), 0, m(2, 2)) },
		"Gemm columns":  func() { be.Gemm(blas.NoTrans, blas.Trans, 1, m(2, 3), m(3, 3), 0, m(2, 2)) },
		"Syrk":          func() { be.Syrk(blas.Trans, 1, m(2, 3), 0, triangle(m(2, 2), blas.Upper)) },
		"Eigen values":  func() { _ = be.Eigen(ctx, triangle(m(2, 2), blas.Upper), make([]float64, 3), m(0, 2)) },
		"Eigen vectors": func() { _ = be.Eigen(ctx, triangle(m(2, 2), blas.Upper), make([]float64, 1), m(2, 2)) },
		"SVD values":    func() { _ = be.SVD(ctx, m(3, 2), make([]float64, 1), m(1, 2)) },
		"SVD vectors":   func() { _ = be.SVD(ctx, m(3, 2), make([]float64, 2), m(1, 3)) },
	} {
		assert.Panics(t, call, name)
	}
}

func testNotFinite(t *testing.T, be backend.Backend) {
	g := newGenerator()
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, at := range [][2]int{{0, 0}, {3, 17}, {19, 19}} {
			for _, k := range []int{0, 2} {
				for _, shape := range [][2]int{{20, 20}, {50, 20}, {20, 50}} {
					a := g.normal(shape[0], shape[1])
					dense.Row(a, at[0])[at[1]] = bad
					assert.Error(t, be.SVD(t.Context(), a, make([]float64, 20), dense.New(k, a.Cols)), "SVD with %v at %v", bad, at)
				}
				a := g.normal(20, 20)
				dense.Row(a, at[0])[at[1]] = bad
				assert.Error(t, be.Eigen(t.Context(), triangle(dense.Transposed(a), blas.Lower), make([]float64, 2), dense.New(k, 20)))
				assert.Error(t, be.Eigen(t.Context(), triangle(a, blas.Upper), make([]float64, 2), dense.New(k, 20)))
			}
		}
	}
	huge := func(int, int) float64 { return math.MaxFloat64 }
	assert.Error(t, be.Eigen(t.Context(), triangle(matrix(3, 3, huge), blas.Upper), make([]float64, 1), dense.New(1, 3)), "overflow")
	assert.Error(t, be.SVD(t.Context(), matrix(3, 3, huge), make([]float64, 3), dense.New(1, 3)), "overflow")
}

func testCancelled(t *testing.T, be backend.Backend) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g := newGenerator()
	assert.ErrorIs(t, be.Eigen(ctx, triangle(g.normal(40, 40), blas.Upper), make([]float64, 2), dense.New(2, 40)), context.Canceled)
	assert.ErrorIs(t, be.SVD(ctx, g.normal(90, 40), make([]float64, 40), dense.New(2, 40)), context.Canceled)
}

// everything returns the results of every method of be on matrices made from
// the same n×d data.
func everything(ctx context.Context, be backend.Backend, n, d int) ([]float64, error) {
	const k = 3
	x := newGenerator().normal(n, d)
	product, gram := dense.New(d, d), dense.New(d, d)
	be.Gemm(blas.Trans, blas.NoTrans, 1, x, x, 0, product)
	be.Syrk(blas.Trans, 1, x, 0, triangle(gram, blas.Upper))
	results := append(product.Data, gram.Data...)
	values, vectors := make([]float64, d), dense.New(k, d)
	if err := be.Eigen(ctx, triangle(gram, blas.Upper), values, vectors); err != nil {
		return nil, err
	}
	results = append(append(results, values...), vectors.Data...)
	err := be.SVD(ctx, x, values, vectors)
	return append(append(results, values...), vectors.Data...), err
}

// testWorkers uses matrices large enough for a backend to share them out.
func testWorkers(t *testing.T, be backend.Backend) {
	g := newGenerator()
	products := []product{g.product(300, 290, 210), g.product(40, 50, 9000), g.product(9000, 24, 80), g.product(24, 9000, 80)}
	grams := []product{g.gram(430, 200), g.gram(70, 7000)}
	spectrum := falling(430)
	symmetric := g.withEigenvalues(spectrum)
	tall, wide := g.withSingularValues(5000, 40, spectrum[:40]), g.withSingularValues(40, 5000, spectrum[:40])
	counts := []int{7, 1, 2, 64}
	if testing.Short() {
		counts = counts[:1]
	}
	for i, workers := range counts {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			be := be.WithWorkers(workers)
			for j, p := range products {
				p.checkGemm(t, be.Gemm, transposes[(i+j)%2], transposes[(i+j)/2%2], scalars[2])
			}
			for j, p := range grams {
				p.checkSyrk(t, be.Syrk, transposes[(i+j)%2], triangles[i/2], scalars[2], doublePrecision)
			}
			checkEigen(t, be, symmetric, blas.Upper, spectrum, 5)
			checkSVD(t, be, tall, spectrum[:40], 3)
			checkSVD(t, be, wide, spectrum[:40], 3)

			first, err := everything(t.Context(), be, 3000, 50)
			require.NoError(t, err)
			second, err := everything(t.Context(), be, 3000, 50)
			require.NoError(t, err)
			assert.Equal(t, first, second, "the same call must give the same bits")
		})
	}
	checkSVD(t, be.WithWorkers(3), g.withSingularValues(300, 300, spectrum[:300]), spectrum[:300], 20)
}

func testConcurrentCalls(t *testing.T, be backend.Backend) {
	want, err := everything(t.Context(), be, 40, 18)
	require.NoError(t, err)
	var wg sync.WaitGroup
	for range 200 {
		wg.Go(func() {
			got, err := everything(t.Context(), be, 40, 18)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
	wg.Wait()
}
