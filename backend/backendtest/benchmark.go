package backendtest

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// Benchmark times the factorisations of be, and the allocations of its products
// on one worker, at the sizes that fits ask for.
func Benchmark(b *testing.B, be backend.Backend) {
	b.Run("Block", func(b *testing.B) {
		x, gram := newGenerator().normal(128, 200), dense.New(200, 200)
		b.ReportAllocs()
		for b.Loop() {
			be.WithWorkers(1).Gemm(blas.Trans, blas.NoTrans, 1, x, x, 0, gram)
			be.WithWorkers(1).Syrk(blas.Trans, 1, x, 1, triangle(gram, blas.Upper))
		}
	})
	for _, s := range [][2]int{{64, 10}, {100, 10}, {256, 20}, {784, 50}, {784, 784}, {2000, 20}, {5000, 20}} {
		n, k := s[0], s[1]
		b.Run(fmt.Sprintf("Eigen/n=%d,k=%d", n, k), func(b *testing.B) {
			gram, values, vectors := dense.New(n, n), make([]float64, k), dense.New(k, n)
			be.Syrk(blas.Trans, 1, newGenerator().normal(n+n/2, n), 0, triangle(gram, blas.Upper))
			timeOnCopies(b, gram, func(a blas64.General) error {
				return be.Eigen(b.Context(), triangle(a, blas.Upper), values, vectors)
			})
		})
	}
	for _, s := range [][3]int{{2000, 64, 10}, {200000, 100, 10}, {784, 784, 50}, {2000, 2000, 20}, {50000, 500, 10}, {500, 50000, 10}} {
		n, d, k := s[0], s[1], s[2]
		b.Run(fmt.Sprintf("SVD/n=%d,d=%d,k=%d", n, d, k), func(b *testing.B) {
			values, vectors := make([]float64, min(n, d)), dense.New(k, d)
			timeOnCopies(b, newGenerator().normal(n, d), func(a blas64.General) error {
				return be.SVD(b.Context(), a, values, vectors)
			})
		})
	}
}

// timeOnCopies times factorise together with the copy that it destroys.
func timeOnCopies(b *testing.B, input blas64.General, factorise func(blas64.General) error) {
	a := dense.Clone(input)
	b.ReportAllocs()
	for b.Loop() {
		dense.Copy(a, input)
		require.NoError(b, factorise(a))
	}
}
