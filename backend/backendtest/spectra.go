package backendtest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

// tolerance is the error allowed in a factorisation, relative to the largest value.
const tolerance = 1e-12

// spectra are lists of n values, largest first, with the patterns that trouble solvers.
func spectra(n int) map[string][]float64 {
	return map[string][]float64{
		"falling":   falling(n),
		"zero":      make([]float64, n),
		"equal":     sequence(n, func(int) float64 { return 3 }),
		"ties":      sequence(n, func(i int) float64 { return float64(4 - 3*i/n) }),
		"spike":     sequence(n, func(i int) float64 { return float64(1 + 8*max(1-i, 0)) }),
		"low rank":  sequence(n, func(i int) float64 { return float64(max(3-i, 0)) }),
		"cluster":   sequence(n, func(i int) float64 { return 1 - 1e-15*float64(i) }),
		"close":     sequence(n, func(i int) float64 { return 1 - 1e-9*float64(i) }),
		"geometric": sequence(n, func(i int) float64 { return math.Pow(0.3, float64(i)) }),
	}
}

// eigen solves a copy of one triangle of a, with junk everywhere else.
func eigen(t *testing.T, be backend.Backend, a blas64.General, uplo blas.Uplo, count, k int) ([]float64, blas64.General) {
	t.Helper()
	half := matrix(a.Rows, a.Cols, func(i, j int) float64 {
		if inside(uplo, i, j) {
			return at(a, i, j)
		}
		return math.NaN()
	})
	values, vectors := dense.Row(junk(1, count), 0), junk(k, a.Cols)
	require.NoError(t, be.Eigen(t.Context(), triangle(half, uplo), values, vectors))
	checkBasis(t, half, values, vectors)
	return values, vectors
}

// svd factorises a copy of a.
func svd(t *testing.T, be backend.Backend, a blas64.General, k int) ([]float64, blas64.General) {
	t.Helper()
	a = stored(blas.NoTrans, a)
	values, vectors := dense.Row(junk(1, min(a.Rows, a.Cols)), 0), junk(k, a.Cols)
	require.NoError(t, be.SVD(t.Context(), a, values, vectors))
	checkBasis(t, a, values, vectors)
	require.False(t, slices.ContainsFunc(values, math.Signbit), "a singular value is negative")
	return values, vectors
}

func checkBasis(t *testing.T, input blas64.General, values []float64, vectors blas64.General) {
	t.Helper()
	require.True(t, gapsIntact(input) && gapsIntact(vectors), "wrote between rows")
	require.True(t, slices.Equal(values, descending(slices.Clone(values))), "values out of order: %v", values)
	products := rowProducts(vectors, vectors)
	for i := range products.Rows {
		row := dense.Row(products, i)
		row[i]--
		require.Less(t, floats.Norm(row, 2), tolerance, "vector %d is not orthonormal", i)
	}
}

// checkPairs tests that row i of images is values[i] times vector i.
func checkPairs(t *testing.T, images blas64.General, values []float64, vectors blas64.General, norm float64) {
	t.Helper()
	for i := range vectors.Rows {
		floats.AddScaled(dense.Row(images, i), -values[i], dense.Row(vectors, i))
		require.LessOrEqual(t, floats.Norm(dense.Row(images, i), 2), tolerance*norm, "residual of vector %d of %d", i, vectors.Rows)
	}
}

// checkEigen asks for len(want) values and k vectors.
func checkEigen(t *testing.T, be backend.Backend, a blas64.General, uplo blas.Uplo, want []float64, k int) {
	t.Helper()
	values, vectors := eigen(t, be, a, uplo, len(want), k)
	norm := floats.Norm(want, math.Inf(1))
	require.InDeltaSlice(t, want, values, tolerance*norm)
	checkPairs(t, rowProducts(vectors, a), values, vectors, norm)
}

func checkSVD(t *testing.T, be backend.Backend, a blas64.General, want []float64, k int) {
	t.Helper()
	values, vectors := svd(t, be, a, k)
	norm := floats.Norm(want, math.Inf(1))
	require.InDeltaSlice(t, want, values, tolerance*norm)
	images := rowProducts(vectors, a)
	for i := range k {
		require.InDelta(t, want[i], floats.Norm(dense.Row(images, i), 2), tolerance*norm, "image of vector %d", i)
	}
	floats.Mul(values, values)
	checkPairs(t, rowProducts(images, dense.Transposed(a)), values, vectors, norm*norm)
}

func testEigen(t *testing.T, be backend.Backend) {
	g := newGenerator()
	for i, n := range []int{0, 1, 2, 3, 9, 34, 75} {
		if n > 34 && testing.Short() {
			continue
		}
		all := spectra(n)
		all["indefinite"] = sequence(n, func(i int) float64 { return float64(n/2-i) + 0.5 })
		all["negative"] = sequence(n, func(i int) float64 { return float64(-1 - i/2) })
		for _, name := range slices.Sorted(maps.Keys(all)) {
			t.Run(fmt.Sprintf("%s/%d", name, n), func(t *testing.T) {
				want := all[name]
				full, diagonal := g.withEigenvalues(want), rotated(want, dense.New(0, n), dense.New(0, n))
				for j, ask := range [][2]int{{n, n}, {n, 0}, {0, 0}, {(n + 2) / 3, (n + 2) / 3}, {n / 2, n / 8}} {
					checkEigen(t, be, full, triangles[(i+j)%2], want[:ask[0]], ask[1])
				}
				checkEigen(t, be, diagonal, blas.Upper, want, n)
			})
		}
	}
}

func testSVD(t *testing.T, be backend.Backend) {
	g := newGenerator()
	for _, s := range [][2]int{{0, 0}, {0, 3}, {3, 0}, {1, 1}, {7, 1}, {1, 7}, {2, 2}, {9, 3}, {3, 9}, {37, 37}, {38, 37}, {37, 38}, {150, 21}, {21, 150}} {
		n := min(s[0], s[1])
		if n > 21 && testing.Short() {
			continue
		}
		all := spectra(n)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			t.Run(fmt.Sprintf("%s/%dx%d", name, s[0], s[1]), func(t *testing.T) {
				want := all[name]
				full, diagonal := g.withSingularValues(s[0], s[1], want), rotated(want, dense.New(0, s[0]), dense.New(0, s[1]))
				for _, k := range []int{0, (n + 2) / 3, n} {
					checkSVD(t, be, full, want, k)
				}
				checkSVD(t, be, diagonal, want, n)
			})
		}
	}
}

// testGraded gives features units that differ by up to 1e8, in no order, and
// asks for every value to nearly full precision.
func testGraded(t *testing.T, be backend.Backend) {
	const n, d, precision = 150, 40, 1e-10
	g := newGenerator()
	for _, units := range [][]float64{
		sequence(d, func(int) float64 { return math.Pow(1e8, g.Float64()) }),
		sequence(d, func(j int) float64 { return math.Pow(1e8, float64(j)/d) }),
		sequence(d, func(j int) float64 { return math.Pow(1e8, float64(j%7/6)) }),
	} {
		shared := g.normal(n, 1)
		x := matrix(n, d, func(i, j int) float64 { return units[j] * (at(shared, i, 0) + g.NormFloat64()) })
		features := dense.Transposed(x)
		want := jacobi(features)
		lengths := func(vectors blas64.General) []float64 {
			images := rowProducts(vectors, x)
			return sequence(vectors.Rows, func(i int) float64 { return floats.Norm(dense.Row(images, i), 2) })
		}

		values, vectors := svd(t, be, x, d/2)
		assert.InEpsilonSlice(t, want, values, precision, "singular values")
		assert.InEpsilonSlice(t, want[:d/2], lengths(vectors), precision, "singular vectors")

		values, vectors = eigen(t, be, rowProducts(features, features), blas.Upper, d-1, d/2)
		assert.InEpsilonSlice(t, floats.MulTo(make([]float64, d), want, want)[:d-1], values, precision, "eigenvalues")
		assert.InEpsilonSlice(t, want[:d/2], lengths(vectors), precision, "eigenvectors")
	}
}

func testScale(t *testing.T, be backend.Backend) {
	const n = 20
	g := newGenerator()
	want := falling(n)
	a := g.withEigenvalues(want)
	for _, scale := range []float64{1e-290, 1e-160, 1e-19, 1e19, 1e160, 1e290} {
		scaled := matrix(n, n, func(i, j int) float64 { return scale * at(a, i, j) })
		check := func(values []float64, vectors blas64.General) {
			floats.Scale(1/scale, values)
			assert.InDeltaSlice(t, want, values, tolerance, "scale %g", scale)
			checkPairs(t, rowProducts(vectors, a), want, vectors, 1)
		}
		check(eigen(t, be, scaled, blas.Upper, n, 4))
		check(svd(t, be, scaled, 4))
	}
}
