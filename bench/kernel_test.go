package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// size shrinks a dimension under -short.
func size(n int) int {
	if testing.Short() {
		return max(n/50, 2)
	}
	return n
}

func random(r, c int) blas64.General {
	a, rng := dense.New(r, c), rand.New(rand.NewPCG(uint64(r), uint64(c)))
	for i := range a.Data {
		a.Data[i] = rng.Float64() - 0.5
	}
	return a
}

// operand returns a matrix that is r×c after t.
func operand(t blas.Transpose, r, c int) blas64.General {
	if t == blas.Trans {
		r, c = c, r
	}
	return random(r, c)
}

func symmetric(n int) blas64.Symmetric { return mat.NewSymDense(n, nil).RawSymmetric() }

func BenchmarkGemm(b *testing.B) {
	eachBackend(b, func(name string, be backend.Backend) {
		for _, s := range []struct {
			tA, tB  blas.Transpose
			m, n, k int
		}{
			{blas.NoTrans, blas.NoTrans, 200, 200, 200},
			{blas.NoTrans, blas.NoTrans, 1500, 1500, 1500},
			{blas.NoTrans, blas.Trans, 10000, 24, 784}, // the two skinny products of an iteration
			{blas.Trans, blas.NoTrans, 24, 784, 10000},
		} {
			m, n, k := size(s.m), size(s.n), size(s.k)
			b.Run(fmt.Sprintf("%s/op=%c%c/m=%d/n=%d/k=%d", name, s.tA, s.tB, m, n, k), func(b *testing.B) {
				x, y, c := operand(s.tA, m, k), operand(s.tB, k, n), random(m, n)
				loop(b, 2*float64(m)*float64(n*k), func() error {
					be.Gemm(s.tA, s.tB, 1, x, y, 0, c)
					return nil
				})
			})
		}
	})
}

func BenchmarkSyrk(b *testing.B) {
	eachBackend(b, func(name string, be backend.Backend) {
		for _, s := range []struct {
			t    blas.Transpose
			n, k int
		}{{blas.Trans, 100, 50000}, {blas.Trans, 784, 6000}, {blas.NoTrans, 500, 10000}} {
			n, k := size(s.n), size(s.k)
			b.Run(fmt.Sprintf("%s/op=%c/n=%d/k=%d", name, s.t, n, k), func(b *testing.B) {
				a, c := operand(s.t, n, k), symmetric(n)
				loop(b, float64(n*(n+1))*float64(k), func() error {
					be.Syrk(s.t, 1, a, 0, c)
					return nil
				})
			})
		}
	})
}

func BenchmarkEigen(b *testing.B) {
	eachBackend(b, func(name string, be backend.Backend) {
		for _, s := range []struct{ n, k int }{{100, 10}, {784, 50}} {
			n, k := size(s.n), size(s.k)
			b.Run(fmt.Sprintf("%s/n=%d/k=%d", name, n, k), func(b *testing.B) {
				original, a, values, vectors := random(n, n), symmetric(n), make([]float64, k), dense.New(k, n)
				loop(b, 4*float64(n*n*n)/3, func() error {
					copy(a.Data, original.Data)
					return be.Eigen(b.Context(), a, values, vectors)
				})
			})
		}
	})
}

func BenchmarkSVD(b *testing.B) {
	eachBackend(b, func(name string, be backend.Backend) {
		for _, s := range []struct{ m, n, k int }{{20000, 100, 10}, {200, 5000, 10}} {
			m, n, k := size(s.m), size(s.n), size(s.k)
			b.Run(fmt.Sprintf("%s/m=%d/n=%d/k=%d", name, m, n, k), func(b *testing.B) {
				original, a, values, vectors := random(m, n), dense.New(m, n), make([]float64, min(m, n)), dense.New(k, n)
				loop(b, 2*float64(m*n)*float64(min(m, n)), func() error {
					copy(a.Data, original.Data)
					return be.SVD(b.Context(), a, values, vectors)
				})
			})
		}
	})
}
