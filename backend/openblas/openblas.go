//go:build cgo && openblas

package openblas

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/netlib/blas/netlib"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/internal/level3"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/lapack"
)

// New returns the OpenBLAS backend, which is also a backend.RoughSyrker and a
// backend.Factoriser. It fails if the program was built without OpenBLAS, or with
// a build whose integers have 64 bits.
func New() (backend.Backend, error) {
	if err := load(); err != nil {
		return nil, err
	}
	return workers(0), nil
}

// workers is the backend. Go puts a small integer in an interface without
// allocating, which makes WithWorkers free.
type workers int

func (workers) Info() backend.Info { return info }

func (workers) WithWorkers(n int) backend.Backend { return workers(max(n, 0)) }

func (w workers) Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	gemm(int(w), tA, tB, alpha, a, b, beta, c)
}

func (w workers) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	double.SpreadSyrk(int(w), level3.Syrk{T: t, Alpha: alpha, A: a, Beta: beta, C: c})
}

func (w workers) Syrk32(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric, _ blas64.General) {
	single.SpreadSyrk(int(w), level3.Syrk{T: t, Alpha: alpha, A: a, Beta: beta, C: c})
}

func (w workers) SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	return w.solver().SVD(ctx, a, values, vectors)
}

func (w workers) Eigen(ctx context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	return w.solver().Eigen(ctx, a, values, vectors)
}

func (w workers) QR(ctx context.Context, a blas64.General) error { return w.solver().QR(ctx, a) }

func (w workers) Cholesky(a blas64.General) bool { return w.solver().Cholesky(a) }

func (w workers) solver() lapack.Solver {
	return lapack.Solver{Gemm: gemm, Workers: int(w), Core: core{}}
}

func gemm(n int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	double.SpreadGemm(n, level3.Gemm{TA: tA, TB: tB, Alpha: alpha, A: a, B: b, Beta: beta, C: c})
}

var (
	double = level3.Serial{Gemm: dgemm, Syrk: dsyrk, Grain: 1 << 22}
	single = level3.Serial{Gemm: dgemm, Syrk: ssyrk, Grain: 1 << 22}
)

// checkSizes panics on a size that netlib would silently cut to 32 bits.
func checkSizes(sizes ...int) {
	for _, n := range sizes {
		if n > math.MaxInt32 {
			panic("openblas: a dimension or stride exceeds 2147483647")
		}
	}
}

func dgemm(g level3.Gemm) {
	checkSizes(g.C.Rows, g.Inner(), g.A.Stride, g.B.Stride, g.C.Stride)
	enter()
	defer leave()
	netlib.Implementation{}.Dgemm(g.TA, g.TB, g.C.Rows, g.C.Cols, g.Inner(),
		g.Alpha, g.A.Data, g.A.Stride, g.B.Data, g.B.Stride, g.Beta, g.C.Data, g.C.Stride)
}

func dsyrk(s level3.Syrk) {
	checkSizes(s.Inner(), s.A.Stride, s.C.Stride)
	enter()
	defer leave()
	netlib.Implementation{}.Dsyrk(s.C.Uplo, s.T, s.C.N, s.Inner(), s.Alpha, s.A.Data, s.A.Stride, s.Beta, s.C.Data, s.C.Stride)
}

var singles = sync.Pool{New: func() any { return new([]float32) }}

// ssyrk forms s in single precision, a bounded number of terms at a time, and
// adds the parts in double precision.
func ssyrk(s level3.Syrk) {
	const terms = 1024
	n, k := s.C.N, s.Inner()
	buf := singles.Get().(*[]float32)
	defer singles.Put(buf)
	if size := n * (n + min(k, terms)); len(*buf) < size {
		*buf = make([]float32, size)
	}
	c, a := (*buf)[:n*n], (*buf)[n*n:]
	s.ScaleC()
	enter()
	defer leave()
	for l := 0; l < k; l += terms {
		part := s.Terms(l, min(l+terms, k))
		narrow(a, part.A)
		netlib.Implementation{}.Ssyrk(s.C.Uplo, s.T, n, part.Inner(), 1, a, part.A.Cols, 0, c, n)
		addWidened(s.C, s.Alpha, c)
	}
}

// narrow copies src to dst, without gaps between its rows.
func narrow(dst []float32, src blas64.General) {
	for i := range src.Rows {
		row := dense.Row(src, i)
		out := dst[i*src.Cols:][:len(row)]
		for j, x := range row {
			out[j] = float32(x)
		}
	}
}

// addWidened adds alpha times the matching triangle of src to dst.
func addWidened(dst blas64.Symmetric, alpha float64, src []float32) {
	for i := range dst.N {
		out, row := level3.TriangleRow(dst, i), src[i*dst.N:]
		if dst.Uplo == blas.Upper {
			row = row[i:]
		}
		for j, x := range row[:len(out)] {
			out[j] += alpha * float64(x)
		}
	}
}
