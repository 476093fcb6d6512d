package blas

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/blas/testblas"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

var transposes = []blas.Transpose{blas.NoTrans, blas.Trans}

func TestGonumSuite(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		testblas.TestDgemm(t, Implementation{})
		testblas.DsyrkTest(t, Implementation{})
	})
}

// A checker compares products with gonum's, bit for bit, on whole numbers. It
// draws the strides, scalars and prefetch hint at random.
type checker struct {
	*testing.T
	arena   *isatest.Arena
	rng     *rand.Rand
	workers int
}

func newChecker(t *testing.T) *checker {
	return &checker{t, isatest.NewArena(t), rand.New(rand.NewPCG(3, 4)), 1}
}

// operand returns a matrix A for which op(A) is rows×cols.
func (c *checker) operand(t blas.Transpose, rows, cols int) blas64.General {
	if t == blas.Trans {
		rows, cols = cols, rows
	}
	return c.arena.Matrix(rows, cols, []int{0, 0, 1, 5, -cols & 127}[c.rng.IntN(5)])
}

// result returns the scalars, C, and a copy of C's storage for the reference.
// The gaps between rows hold a finite mark, in which a stray addition shows.
func (c *checker) result(m, n int, ul blas.Uplo) (alpha, beta float64, out blas64.General, want []float64) {
	alpha, beta = []float64{1, 1, -2, 0.5, 0}[c.rng.IntN(5)], []float64{0, 0, 1, 1, -3}[c.rng.IntN(5)]
	out = c.operand(blas.NoTrans, m, n)
	want = slices.Clone(out.Data)
	for at := range want {
		switch i, j := at/out.Stride, at%out.Stride; {
		case j >= n:
			out.Data[at], want[at] = 77, 77
		case beta == 0 && (ul == blas.All || i == j || (i < j) == (ul == blas.Upper)):
			out.Data[at], want[at] = math.NaN(), 0
		}
	}
	return alpha, beta, out, want
}

func (c *checker) ahead() blas64.General {
	return c.operand(blas.NoTrans, c.rng.IntN(4), c.rng.IntN(99))
}

func (c *checker) gemm(m, n, k int) {
	for _, tA := range transposes {
		for _, tB := range transposes {
			c.arena.Reset()
			a, b := c.operand(tA, m, k), c.operand(tB, k, n)
			alpha, beta, out, want := c.result(m, n, blas.All)
			gonum.Implementation{}.Dgemm(tA, tB, m, n, k, alpha, a.Data, a.Stride, b.Data, b.Stride, beta, want, out.Stride)
			Implementation{Workers: c.workers}.DgemmAhead(tA, tB, m, n, k, alpha, a.Data, a.Stride, b.Data, b.Stride, beta, out.Data, out.Stride, c.ahead())
			isatest.Same(c, want, out.Data, string(tA), string(tB), m, n, k, alpha, beta, c.workers)
		}
	}
}

func (c *checker) syrk(n, k int) {
	impl := Implementation{Workers: c.workers}
	for _, t := range transposes {
		for _, ul := range []blas.Uplo{blas.Upper, blas.Lower} {
			c.arena.Reset()
			a := c.operand(t, n, k)
			alpha, beta, out, want := c.result(n, n, ul)
			single := c.arena.Vector(len(want))
			copy(single, out.Data)
			gonum.Implementation{}.Dsyrk(ul, t, n, k, alpha, a.Data, a.Stride, beta, want, out.Stride)
			impl.DsyrkAhead(ul, t, n, k, alpha, a.Data, a.Stride, beta, out.Data, out.Stride, c.ahead())
			isatest.Same(c, want, out.Data, string(ul), string(t), n, k, alpha, beta, c.workers)
			impl.Dsyrk32(ul, t, n, k, alpha, a.Data, a.Stride, beta, single, out.Stride, c.ahead())
			isatest.Same(c, want, single, "float32", string(ul), string(t), n, k, alpha, beta, c.workers)
		}
	}
}

func TestEveryTileEdge(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		c := newChecker(t)
		for n := 1; n <= 50; n++ {
			for m := 1; m <= 17; m++ {
				c.gemm(m, n, 1+c.rng.IntN(20))
			}
			c.syrk(n, 1+c.rng.IntN(20))
			c.syrk(n+50, 1+c.rng.IntN(20))
		}
		for k := 90; k < 99; k++ { // long enough for dot products
			for shape := range 9 * 10 {
				c.gemm(1+shape%9, 1+shape/9, k)
			}
		}
	})
}

// withKernels is isatest.Each without the fallback, which has no blocks or threads.
func withKernels(t *testing.T, f func(t *testing.T)) {
	isatest.Each(t, func(t *testing.T) {
		if isa.Current() != isa.None {
			f(t)
		}
	})
}

func TestEveryBlockEdge(t *testing.T) {
	withKernels(t, func(t *testing.T) {
		c := newChecker(t)
		for _, s := range [][3]int{{70, 333, 401}, {2071, 101, 9}, {3, 5, 9001}, {301, 10, 530}, {9, 1501, 101}, {30, 128, 256}} {
			c.gemm(s[0], s[1], s[2])
		}
		c.syrk(291, 515)
		c.syrk(11, 1100)
	})
}

func TestWorkers(t *testing.T) {
	withKernels(t, func(t *testing.T) {
		c := newChecker(t)
		for _, c.workers = range []int{2, 7} {
			c.gemm(203, 197, 171)
			c.gemm(17, 19, 25001)
			c.syrk(301, 141)
			c.syrk(67, 2900)
		}
	})
}

// Products large enough for 64 workers are slow to check, so this cuts up small ones.
func TestManyWorkers(t *testing.T) {
	withKernels(t, func(t *testing.T) {
		arena := isatest.NewArena(t)
		for _, s := range [][2]int{{1, 1}, {150, 9}, {5, 9000}, {70, 700}} {
			for _, part := range []blas.Uplo{blas.All, blas.Upper, blas.Lower} {
				n, k := s[0], s[1]
				a, want := view{arena.Vector(n * k), k, 1}, arena.Vector(n*n)
				got := slices.Clone(want)
				p := product{set: isa.Current(), m: n, n: n, k: k, a: a, b: a, c: view{want, n, 1}, alpha: 2, keep: 1, part: part}
				p.serial(nil)
				p.c.data = got
				p.threaded(64)
				isatest.Same(t, want, got, n, k, string(part))
			}
		}
	})
}

func normals(n int) []float64 {
	rng, x := rand.New(rand.NewPCG(5, 6)), make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}

func TestRounding(t *testing.T) {
	const n, k = 60, 6000
	a, want := normals(n*k), make([]float64, n*n)
	gonum.Implementation{}.Dsyrk(blas.Upper, blas.Trans, n, k, 1.0/k, a, n, 0, want, n)
	isatest.Each(t, func(t *testing.T) {
		impl, got, again := Implementation{Workers: 3}, make([]float64, n*n), make([]float64, n*n)
		impl.Dsyrk(blas.Upper, blas.Trans, n, k, 1.0/k, a, n, 0, got, n)
		assert.InDeltaSlice(t, want, got, 2e-14)
		impl.Dsyrk(blas.Upper, blas.Trans, n, k, 1.0/k, a, n, 0, again, n)
		isatest.Same(t, got, again, "second call")
		impl.Dsyrk32(blas.Upper, blas.Trans, n, k, 1.0/k, a, n, 0, got, n, blas64.General{})
		assert.InDeltaSlice(t, want, got, 1e-6)
	})
}

func TestEmptyInnerDimension(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		c := []float64{1, 2, 3, 4}
		Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, 2, 2, 0, 1, nil, 1, nil, 2, 2, c, 2)
		Implementation{}.Dsyrk(blas.Lower, blas.Trans, 2, 0, 1, nil, 2, 0, c, 2)
		Implementation{}.Dgemm(blas.NoTrans, blas.NoTrans, 0, 0, 3, 1, nil, 3, nil, 1, 0, nil, 1)
		assert.Equal(t, []float64{0, 4, 0, 0}, c)
	})
}

func TestInvalidArgumentsPanic(t *testing.T) {
	x, impl := make([]float64, 9), Implementation{}
	const N = blas.NoTrans
	for want, f := range map[string]func(){
		"illegal transpose":          func() { impl.Dgemm(0, N, 3, 3, 3, 1, x, 3, x, 3, 0, x, 3) },
		"illegal triangle":           func() { impl.Dsyrk(blas.All, N, 3, 3, 1, x, 3, 0, x, 3) },
		"negative dimension":         func() { impl.Dsyrk(blas.Upper, N, 3, -1, 1, x, 3, 0, x, 3) },
		"bad leading dimension of b": func() { impl.Dgemm(N, N, 3, 3, 3, 1, x, 3, x, 2, 0, x, 3) },
		"insufficient length of c":   func() { impl.Dgemm(N, N, 3, 3, 3, 1, x, 3, x, 3, 0, x[:8], 3) },
		"insufficient length of a":   func() { impl.Dgemm(N, N, 3, 3, 3, 1, x, math.MaxInt, x, 3, 0, x, 3) },
	} {
		assert.PanicsWithValue(t, "blas: "+want, f)
	}
}

func TestOneWorkerDoesNotAllocate(t *testing.T) {
	const n = 100
	a, c, impl := normals(n*n), make([]float64, n*n), Implementation{Workers: 1}
	withKernels(t, func(t *testing.T) {
		// The race detector makes a pool drop some of its items, so take the best run.
		least := math.Inf(1)
		for range 30 {
			least = min(least, testing.AllocsPerRun(1, func() {
				impl.Dgemm(blas.NoTrans, blas.Trans, n, 3, n, 1, a, n, a, n, 0, c, n)
				impl.Dsyrk(blas.Upper, blas.NoTrans, n, n, 1, a, n, 0, c, n)
			}))
		}
		assert.Zero(t, least)
	})
}

// gonum's blocked factorisations call Dgemm and Dsyrk on parts of one matrix.
func TestUnderGonum(t *testing.T) {
	const n = 150
	a := mat.NewDense(n, n, normals(n*n))
	var want mat.Dense
	want.Mul(a, a.T())

	defer blas64.Use(blas64.Implementation())
	blas64.Use(Implementation{})
	withKernels(t, func(t *testing.T) {
		var (
			gram, rebuilt     mat.SymDense
			chol              mat.Cholesky
			inverse, identity mat.Dense
		)
		gram.SymOuterK(1, a)
		require.True(t, chol.Factorize(&gram))
		chol.ToSym(&rebuilt)
		assert.True(t, mat.EqualApprox(&want, &rebuilt, 1e-11))

		require.NoError(t, inverse.Inverse(a))
		identity.Mul(a, &inverse)
		assert.True(t, mat.EqualApprox(mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)), &identity, 1e-10))
	})
}

func TestGemmPairs(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		if isa.Current() == isa.None {
			assert.Panics(t, func() {
				GemmPairs(blas.NoTrans, blas.NoTrans, dense.New(1, 1), dense.New(1, 1), dense.New(1, 1), blas64.General{})
			})
			return
		}
		ar := isatest.NewArena(t)
		pairs := func(low, high blas64.General) blas64.General {
			words := dense.New(low.Rows, low.Cols)
			for at := range words.Data {
				vec.Float32.Store(words.Data, 2*at, []float64{low.Data[at], high.Data[at]})
			}
			return words
		}
		for trial := range 40 {
			ar.Reset()
			m, n, k, tA, tB := 1+trial*7%29, 1+trial*5%31, 1+trial*11%67, transposes[trial%2], transposes[trial/2%2]
			operand := func(t blas.Transpose, rows, cols int) blas64.General {
				if t == blas.Trans {
					rows, cols = cols, rows
				}
				return dense.Of(rows, cols, ar.Vector(rows*cols))
			}
			var a, b, want [2]blas64.General
			for half := range 2 {
				a[half], b[half], want[half] = operand(tA, m, k), operand(tB, k, n), dense.New(m, n)
				blas64.Gemm(tA, tB, 1, a[half], b[half], 0, want[half])
			}
			got := operand(blas.NoTrans, m, n)
			GemmPairs(tA, tB, pairs(a[0], a[1]), pairs(b[0], b[1]), got, a[0])
			require.Equal(t, vec.AsSingle(pairs(want[0], want[1]).Data), vec.AsSingle(got.Data), "%d×%d×%d", m, n, k)
		}
	})
}
