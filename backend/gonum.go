package backend

import (
	"context"
	"sync"

	"gonum.org/v1/gonum"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	gonumblas "gonum.org/v1/gonum/blas/gonum"

	"github.com/goppca/goppca/backend/internal/level3"
)

// Gonum returns the backend on gonum's BLAS and LAPACK, which is also a Factoriser.
// It is a check on the others, and far slower. Its factorisations run on the BLAS
// of blas64.Use, whatever the number of workers, and a cancellation waits for the
// one in progress.
func Gonum() Backend { return gonumBackend(0) }

// gonumBackend is its number of workers. Go puts a small integer in an
// interface without allocating, which makes WithWorkers free.
type gonumBackend int

func (gonumBackend) Info() Info {
	return Info{Name: "gonum", Version: gonumVersion(), GemmRate: gonumGemmRate, EigenRate: 1}
}

const gonumGemmRate = 10 // GFLOPS

var gonumVersion = sync.OnceValue(func() string {
	version, _ := gonum.Version()
	return version
})

func (gonumBackend) WithWorkers(n int) Backend { return gonumBackend(max(n, 0)) }

func (w gonumBackend) Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	gonumSerial.SpreadGemm(int(w), level3.Gemm{TA: tA, TB: tB, Alpha: alpha, A: a, B: b, Beta: beta, C: c})
}

func (w gonumBackend) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	gonumSerial.SpreadSyrk(int(w), level3.Syrk{T: t, Alpha: alpha, A: a, Beta: beta, C: c})
}

func (w gonumBackend) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	return solver(w, int(w), gonumCore{}).SVD(ctx, a, values, vectors)
}

func (w gonumBackend) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	return solver(w, int(w), gonumCore{}).Eigen(ctx, a, values, vectors)
}

func (w gonumBackend) QR(ctx context.Context, a blas64.General) error {
	return solver(w, int(w), gonumCore{}).QR(ctx, a)
}

func (w gonumBackend) Cholesky(a blas64.General) bool {
	return solver(w, int(w), gonumCore{}).Cholesky(a)
}

var gonumSerial = level3.Serial{Gemm: tiledGemm, Syrk: tiledSyrk, Grain: 1 << 19}

// gonum starts goroutines of its own for a result of four or more 64×64 blocks.
// Tiles of three blocks keep it on the caller's, and in the cache.
const (
	tileRows  = 64
	tileCols  = 3 * 64
	tileTerms = 256
)

func tiledGemm(g level3.Gemm) {
	m, n, k := g.C.Rows, g.C.Cols, g.Inner()
	for j := 0; j < n; j += tileCols {
		for l := 0; l < k; l += tileTerms {
			strip := g.Cols(j, min(j+tileCols, n)).Terms(l, min(l+tileTerms, k))
			for i := 0; i < m; i += tileRows {
				t := strip.Rows(i, min(i+tileRows, m))
				gonumblas.Implementation{}.Dgemm(t.TA, t.TB, t.C.Rows, t.C.Cols, t.Inner(),
					t.Alpha, t.A.Data, t.A.Stride, t.B.Data, t.B.Stride, t.Beta, t.C.Data, t.C.Stride)
			}
		}
	}
}

func tiledSyrk(s level3.Syrk) {
	if s.C.N > tileCols {
		first, second, between := s.Cut(s.C.N / 2)
		tiledSyrk(first)
		tiledSyrk(second)
		tiledGemm(between)
		return
	}
	for l, k := 0, s.Inner(); l < k; l += tileTerms {
		t := s.Terms(l, min(l+tileTerms, k))
		gonumblas.Implementation{}.Dsyrk(t.C.Uplo, t.T, t.C.N, t.Inner(), t.Alpha, t.A.Data, t.A.Stride, t.Beta, t.C.Data, t.C.Stride)
	}
}
