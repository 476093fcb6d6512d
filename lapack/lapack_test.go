package lapack_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/lapack"
)

// The contract is tested through every backend by backendtest. These tests aim
// at the weak points of this package's own methods.

func gemm(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	backend.Default().WithWorkers(workers).Gemm(tA, tB, alpha, a, b, beta, c)
}

var solver = lapack.Solver{Gemm: gemm}

func fill(r, c int, at func(i, j int) float64) blas64.General {
	a := dense.New(r, c)
	for i := range a.Data {
		a.Data[i] = at(i/c, i%c)
	}
	return a
}

func normal(rng *rand.Rand, r, c int) blas64.General {
	return fill(r, c, func(int, int) float64 { return rng.NormFloat64() })
}

// rowProducts returns A·Bᵀ.
func rowProducts(a, b blas64.General) blas64.General {
	c := dense.New(a.Rows, b.Rows)
	gemm(1, blas.NoTrans, blas.Trans, 1, a, b, 0, c)
	return c
}

func upper(a blas64.General) blas64.Symmetric {
	return blas64.Symmetric{N: a.Rows, Stride: a.Stride, Data: a.Data, Uplo: blas.Upper}
}

// banded has d(i) on its diagonal and e(i) just above.
func banded(n int, d, e func(i int) float64) blas64.General {
	a := dense.New(n, n)
	for i := range n {
		a.Data[i*n+i] = d(i)
		if i+1 < n {
			a.Data[i*n+i+1] = e(i)
		}
	}
	return a
}

// hardMatrices have clusters, exact ties and exact zeros. The eigensolver is
// given their upper triangles.
func hardMatrices(rng *rand.Rand, n int) map[string]blas64.General {
	constant := func(x float64) func(int) float64 { return func(int) float64 { return x } }
	small := func(int) float64 { return float64(rng.IntN(3) - 1) }
	wild := func(int) float64 { return rng.NormFloat64() * math.Pow(10, -30*rng.Float64()) }
	glue, period := math.Pow(10, -18*rng.Float64()), 3+2*rng.IntN(10)
	thin, units := normal(rng, n, 1+rng.IntN(5)), fill(1, n, func(int, int) float64 { return math.Pow(1e10, rng.Float64()) }).Data
	lowRank := rowProducts(thin, thin)
	return map[string]blas64.General{
		"glued Wilkinson": banded(n, func(i int) float64 { return math.Abs(float64(i%period - period/2)) }, func(i int) float64 {
			if i%period == period-1 {
				return glue
			}
			return 1
		}),
		"Toeplitz":         banded(n, constant(2), constant(-1)),
		"nearly identity":  banded(n, constant(1), constant(glue)),
		"nearly shift":     banded(n, constant(glue), constant(1)),
		"integer bands":    banded(n, small, small),
		"weak bands":       banded(n, small, func(int) float64 { return glue * rng.Float64() }),
		"wild bands":       banded(n, wild, wild),
		"ones":             fill(n, n, func(int, int) float64 { return 1 }),
		"blocks of ones":   fill(n, n, func(i, j int) float64 { return float64(1 - min((i+n*period-j)%period, 1)) }),
		"low rank":         lowRank,
		"graded low rank":  fill(n, n, func(i, j int) float64 { return units[i] * units[j] * lowRank.Data[i*n+j] }),
		"graded at random": fill(n, n, func(i, j int) float64 { return units[i] * units[j] * rng.NormFloat64() }),
		"identity plus low rank": fill(n, n, func(i, j int) float64 {
			return lowRank.Data[i*n+j]*glue + float64(1-min((i-j)*(i-j), 1))
		}),
	}
}

// checkRebuilds tests that the vectors are orthonormal and that A = Vᵀ·Λ·V.
func checkRebuilds(t *testing.T, a blas64.General, values []float64, vectors blas64.General, name string) {
	t.Helper()
	n, inf := a.Rows, math.Inf(1)
	products := rowProducts(vectors, vectors)
	for i := range n {
		products.Data[i*n+i]--
	}
	assert.Less(t, floats.Norm(products.Data, inf), 1e-13, "%s: orthogonality", name)
	v := dense.Transposed(vectors)
	rebuilt := rowProducts(fill(n, n, func(i, j int) float64 { return v.Data[i*n+j] * values[j] }), v)
	assert.LessOrEqual(t, floats.Distance(rebuilt.Data, a.Data, inf), 1e-12*floats.Norm(values, inf), "%s: residual", name)
}

func TestHardMatrices(t *testing.T) {
	seeds := uint64(48)
	if testing.Short() {
		seeds = 4
	}
	for seed := range seeds {
		rng := rand.New(rand.NewPCG(seed, 0))
		n := 2 + int(seed%4)*rng.IntN(50) + rng.IntN(10)
		for kind, a := range hardMatrices(rng, n) {
			name := fmt.Sprintf("%s, n=%d, seed %d", kind, n, seed)
			values, vectors := make([]float64, n), dense.New(n, n)
			if assert.NoError(t, solver.Eigen(t.Context(), upper(dense.Clone(a)), values, vectors), name) {
				symmetric := fill(n, n, func(i, j int) float64 { return a.Data[min(i, j)*n+max(i, j)] })
				checkRebuilds(t, symmetric, values, vectors, "Eigen of "+name)
			}
			if assert.NoError(t, solver.SVD(t.Context(), dense.Clone(a), values, vectors), "SVD of "+name) {
				floats.Mul(values, values)
				checkRebuilds(t, rowProducts(dense.Transposed(a), dense.Transposed(a)), values, vectors, "SVD of "+name)
			}
		}
	}
}

// The second difference matrix has the eigenvalues 4·cos²(πj/(2n+2)).
func TestEigenvaluesInClosedForm(t *testing.T) {
	const n = 500
	a := banded(n, func(int) float64 { return 2 }, func(int) float64 { return -1 })
	values := make([]float64, n)
	require.NoError(t, solver.Eigen(t.Context(), upper(a), values, blas64.General{}))
	for j, got := range values {
		assert.InDelta(t, 4*math.Pow(math.Cos(math.Pi*float64(j+1)/(2*n+2)), 2), got, 1e-14)
	}
}

func TestQRMatchesGonum(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for _, s := range [][2]int{{1, 1}, {5, 1}, {9, 9}, {140, 100}, {300, 290}, {90000, 5}, {9000, 20}} {
		m, n := s[0], s[1]
		a := normal(rng, m, n)
		want := dense.Clone(a)
		gonum.Implementation{}.Dgeqr2(m, n, want.Data, n, make([]float64, n), make([]float64, n))
		for _, workers := range []int{1, 7} {
			r := dense.Clone(a)
			require.NoError(t, lapack.Solver{Gemm: gemm, Workers: workers}.QR(t.Context(), r))
			signed := fill(m, n, func(i, j int) float64 {
				if i > j {
					return 0
				}
				return want.Data[i*n+j] * math.Copysign(1, want.Data[i*n+i]*r.Data[i*n+i])
			})
			assert.True(t, floats.EqualApprox(signed.Data, r.Data, 1e-11), "%d×%d on %d workers", m, n, workers)
		}
	}
}

func TestQRByHand(t *testing.T) {
	for _, scale := range []float64{1, 1e-290, 1e290} {
		a := dense.Of(2, 3, []float64{3, 0, 5, 4, 5, 0})
		floats.Scale(scale, a.Data)
		require.NoError(t, solver.QR(t.Context(), a))
		got := fill(2, 3, func(i, j int) float64 { return math.Abs(a.Data[3*i+j]) / scale })
		assert.InDeltaSlice(t, []float64{5, 4, 3, 0, 3, 4}, got.Data, 1e-14)
	}
	assert.NoError(t, solver.QR(t.Context(), dense.New(0, 3)))
}

func TestErrorsNameThePlace(t *testing.T) {
	a := dense.New(4, 4)
	a.Data[1*4+3] = math.Inf(-1)
	const want = "-Inf at index (1, 3)"
	assert.ErrorContains(t, solver.QR(t.Context(), a), want)
	assert.ErrorContains(t, solver.SVD(t.Context(), a, make([]float64, 4), blas64.General{}), want)
	assert.ErrorContains(t, solver.Eigen(t.Context(), upper(a), make([]float64, 1), blas64.General{}), want)
}

// Cancelling during a product must stop the work within a few more.
func TestCancellationMidway(t *testing.T) {
	const n = 420
	x := normal(rand.New(rand.NewPCG(1, 0)), n, n)
	values, vectors := make([]float64, n), dense.New(n, n)
	for name, call := range map[string]func(context.Context, lapack.Solver) error{
		"Eigen": func(ctx context.Context, s lapack.Solver) error {
			return s.Eigen(ctx, upper(dense.Clone(x)), values, vectors)
		},
		"SVD": func(ctx context.Context, s lapack.Solver) error { return s.SVD(ctx, dense.Clone(x), values, vectors) },
	} {
		cancelAt := func(stop int64) (int64, error) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var products atomic.Int64
			counted := func(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
				if products.Add(1) == stop {
					cancel()
				}
				gemm(workers, tA, tB, alpha, a, b, beta, c)
			}
			err := call(ctx, lapack.Solver{Gemm: counted, Workers: 2})
			return products.Load(), err
		}
		total, err := cancelAt(0)
		require.NoError(t, err)
		for _, stop := range []int64{1, total / 2, total * 3 / 4, total - 20} {
			products, err := cancelAt(stop)
			assert.ErrorIs(t, err, context.Canceled, name)
			assert.Less(t, products, stop+16, name)
		}
	}
}

func TestPanicInGemmReachesTheCaller(t *testing.T) {
	const n = 500
	broken := lapack.Solver{Workers: 2, Gemm: func(int, blas.Transpose, blas.Transpose, float64, blas64.General, blas64.General, float64, blas64.General) {
		panic("broken")
	}}
	a := dense.Of(n, n, slices.Repeat([]float64{1}, n*n))
	assert.PanicsWithValue(t, "broken", func() { _ = broken.Eigen(t.Context(), upper(a), make([]float64, 1), blas64.General{}) })
}
