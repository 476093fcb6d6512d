package blas

import (
	"fmt"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

func timeFlops(b *testing.B, flops float64, f func()) {
	for b.Loop() {
		f()
	}
	b.ReportMetric(flops*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOPS")
}

// BenchmarkDenseMul shows what an application gains from blas64.Use.
func BenchmarkDenseMul(b *testing.B) {
	const n = 1000
	x, product := mat.NewDense(n, n, normals(n*n)), mat.NewDense(n, n, nil)
	defer blas64.Use(blas64.Implementation())
	for _, impl := range []blas.Float64{gonum.Implementation{}, Implementation{}} {
		blas64.Use(impl)
		b.Run(fmt.Sprintf("%T", impl), func(b *testing.B) { timeFlops(b, 2*n*n*n, func() { product.Mul(x, x) }) })
	}
}

// BenchmarkBlock times the serial products that a fit makes of each block of rows.
func BenchmarkBlock(b *testing.B) {
	const N, T = blas.NoTrans, blas.Trans
	impl := Implementation{Workers: 1}
	isatest.Each(b, func(b *testing.B) {
		for _, s := range [][3]int{{96, 100, 10}, {48, 784, 50}, {24, 2000, 8}} {
			n, d, k := s[0], s[1], s[2]
			x, v, t, out := normals(n*d), normals(k*d), normals(n*k), make([]float64, d*d)
			run := func(name string, flops float64, f func()) {
				b.Run(fmt.Sprintf("%s/%dx%dx%d", name, n, d, k), func(b *testing.B) { timeFlops(b, flops, f) })
			}
			run("XVt", 2*float64(n*d*k), func() { impl.Dgemm(N, T, n, k, d, 1, x, d, v, d, 0, out, k) })
			run("TtX", 2*float64(n*d*k), func() { impl.Dgemm(T, N, k, d, n, 1, t, k, x, d, 1, out, d) })
			run("TV", 2*float64(n*d*k), func() { impl.Dgemm(N, N, n, d, k, 1, t, k, v, d, 0, out, d) })
			run("XtX", float64(n*d*d), func() { impl.Dsyrk(blas.Upper, T, d, n, 1, x, d, 1, out, d) })
			run("XtX32", float64(n*d*d), func() { impl.Dsyrk32(blas.Upper, T, d, n, 1, x, d, 1, out, d, blas64.General{}) })
		}
	})
}

// BenchmarkPass times Xᵀ(XVᵀ) over data in memory, with and without the hint.
func BenchmarkPass(b *testing.B) {
	const n, d, k, rows = 200000, 100, 10, 80
	impl, x := Implementation{Workers: 1}, dense.Of(n, d, normals(n*d))
	block, v, y, t := dense.New(rows, d), normals(k*d), make([]float64, k*d), make([]float64, rows*k)
	mean, norms := normals(d), make([]float64, rows)
	for _, half := range []int{0, rows / 2} {
		b.Run(fmt.Sprintf("ahead=%t", half > 0), func(b *testing.B) {
			b.SetBytes(8 * n * d)
			timeFlops(b, 4*n*d*k, func() {
				for i := 0; i < n; i += rows {
					next := (i + rows) % n
					vec.Centre(block, dense.Rows(x, i, i+rows), mean, nil, norms)
					impl.DgemmAhead(blas.NoTrans, blas.Trans, rows, k, d, 1, block.Data, d, v, d, 0, t, k, dense.Rows(x, next, next+half))
					impl.DgemmAhead(blas.Trans, blas.NoTrans, k, d, rows, 1, t, k, block.Data, d, 1, y, d, dense.Rows(x, next+half, next+2*half))
				}
			})
		})
	}
}
