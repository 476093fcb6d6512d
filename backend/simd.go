package backend

import (
	"context"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend/internal/level3"
	simdblas "github.com/goppca/goppca/blas"
	"github.com/goppca/goppca/lapack"
)

// SIMD returns the backend on packages blas and lapack. Where the processor has a
// kernel it is also a Prefetcher and a RoughSyrker. Elsewhere its products are gonum's.
func SIMD() Backend {
	if simdblas.Kernel() == "none" {
		return portableBackend(0)
	}
	return simdBackend(0)
}

// simdBackend is its number of workers, as gonumBackend is.
type simdBackend int

func (simdBackend) Info() Info {
	info := Info{Name: "simd", Kernel: simdblas.Kernel()}
	switch info.Kernel {
	case "avx512":
		info.GemmRate, info.EigenRate = 110, 55
	case "avx2":
		info.GemmRate, info.EigenRate = 55, 35
	default:
		info.GemmRate, info.EigenRate = 30, 10
	}
	return info
}

func (simdBackend) WithWorkers(n int) Backend { return simdBackend(max(n, 0)) }

func (w simdBackend) blas() simdblas.Implementation { return simdblas.Implementation{Workers: int(w)} }

func (w simdBackend) Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	w.GemmAhead(tA, tB, alpha, a, b, beta, c, blas64.General{})
}

func (w simdBackend) GemmAhead(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c, ahead blas64.General) {
	if g := (level3.Gemm{TA: tA, TB: tB, Alpha: alpha, A: a, B: b, Beta: beta, C: c}); !g.Trivial() {
		w.blas().DgemmAhead(tA, tB, c.Rows, c.Cols, g.Inner(), alpha, a.Data, a.Stride, b.Data, b.Stride, beta, c.Data, c.Stride, ahead)
	}
}

func (w simdBackend) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	w.SyrkAhead(t, alpha, a, beta, c, blas64.General{})
}

func (w simdBackend) SyrkAhead(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General) {
	if s := (level3.Syrk{T: t, Alpha: alpha, A: a, Beta: beta, C: c}); !s.Trivial() {
		w.blas().DsyrkAhead(c.Uplo, t, c.N, s.Inner(), alpha, a.Data, a.Stride, beta, c.Data, c.Stride, ahead)
	}
}

func (w simdBackend) Syrk32(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, ahead blas64.General) {
	if s := (level3.Syrk{T: t, Alpha: alpha, A: a, Beta: beta, C: c}); !s.Trivial() {
		w.blas().Dsyrk32(c.Uplo, t, c.N, s.Inner(), alpha, a.Data, a.Stride, beta, c.Data, c.Stride, ahead)
	}
}

func (w simdBackend) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	return lapack.Solver{Gemm: simdGemm, Workers: int(w)}.SVD(ctx, a, values, vectors)
}

func (w simdBackend) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	return lapack.Solver{Gemm: simdGemm, Workers: int(w)}.Eigen(ctx, a, values, vectors)
}

func simdGemm(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	simdBackend(workers).Gemm(tA, tB, alpha, a, b, beta, c)
}

// portableBackend is simdBackend without a kernel.
type portableBackend int

func (portableBackend) Info() Info {
	return Info{Name: "simd", Kernel: "none", GemmRate: gonumGemmRate, EigenRate: 12}
}

func (portableBackend) WithWorkers(n int) Backend { return portableBackend(max(n, 0)) }

func (w portableBackend) Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	gonumBackend(w).Gemm(tA, tB, alpha, a, b, beta, c)
}

func (w portableBackend) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	gonumBackend(w).Syrk(t, alpha, a, beta, c)
}

func (w portableBackend) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	return solver(w, int(w), nil).SVD(ctx, a, values, vectors)
}

func (w portableBackend) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	return solver(w, int(w), nil).Eigen(ctx, a, values, vectors)
}
