package backendtest

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// matrix returns a matrix with the given elements and NaN between its rows.
func matrix(rows, cols int, at func(i, j int) float64) blas64.General {
	const gap = 3
	whole := dense.Of(rows, cols+gap, slices.Repeat([]float64{math.NaN()}, rows*(cols+gap)))
	a := dense.Cols(whole, 0, cols)
	for i := range rows {
		row := dense.Row(a, i)
		for j := range row {
			row[j] = at(i, j)
		}
	}
	return a
}

func at(a blas64.General, i, j int) float64 { return a.Data[i*a.Stride+j] }

func junk(rows, cols int) blas64.General {
	return matrix(rows, cols, func(int, int) float64 { return math.NaN() })
}

// gapsIntact reports whether all between the rows of a is still NaN.
func gapsIntact(a blas64.General) bool {
	for i := a.Cols; i < len(a.Data); i += a.Stride {
		if slices.ContainsFunc(a.Data[i:][:a.Stride-a.Cols], func(x float64) bool { return !math.IsNaN(x) }) {
			return false
		}
	}
	return true
}

// stored returns a copy of a that, once t is applied to it, is a.
func stored(t blas.Transpose, a blas64.General) blas64.General {
	if t == blas.NoTrans {
		return matrix(a.Rows, a.Cols, func(i, j int) float64 { return at(a, i, j) })
	}
	return matrix(a.Cols, a.Rows, func(i, j int) float64 { return at(a, j, i) })
}

func triangle(a blas64.General, uplo blas.Uplo) blas64.Symmetric {
	return blas64.Symmetric{N: a.Rows, Stride: a.Stride, Data: a.Data, Uplo: uplo}
}

func inside(uplo blas.Uplo, i, j int) bool {
	return uplo == blas.All || i == j || (uplo == blas.Upper) == (i < j)
}

// rowProducts returns A·Bᵀ.
func rowProducts(a, b blas64.General) blas64.General {
	return matrix(a.Rows, b.Rows, func(i, j int) float64 { return floats.Dot(dense.Row(a, i), dense.Row(b, j)) })
}

// falling returns n well-separated positive values, largest first.
func falling(n int) []float64 {
	return sequence(n, func(i int) float64 { return 1 / float64(i+1) })
}

func sequence(n int, f func(i int) float64) []float64 {
	x := make([]float64, n)
	for i := range x {
		x[i] = f(i)
	}
	return x
}

func descending(x []float64) []float64 {
	slices.Sort(x)
	slices.Reverse(x)
	return x
}

// A generator makes the same random matrices on every run.
type generator struct{ *rand.Rand }

func newGenerator() generator { return generator{rand.New(rand.NewPCG(1, 2))} }

func (g generator) normal(rows, cols int) blas64.General {
	return matrix(rows, cols, func(int, int) float64 { return g.NormFloat64() })
}

// mirrors returns a few unit vectors, enough to fill a diagonal matrix when it
// is reflected in them.
func (g generator) mirrors(n int) blas64.General {
	v := g.normal(4, n)
	for i := range v.Rows {
		floats.Scale(1/floats.Norm(dense.Row(v, i), 2), dense.Row(v, i))
	}
	return v
}

// rotated returns U·D·Vᵀ, where D has the given diagonal and U and V are
// reflections in the rows of left and right.
func rotated(diagonal []float64, left, right blas64.General) blas64.General {
	a := dense.New(left.Cols, right.Cols)
	for i, d := range diagonal {
		dense.Row(a, i)[i] = d
	}
	for _, mirrors := range []blas64.General{right, left} {
		for m := range mirrors.Rows {
			v := dense.Row(mirrors, m)
			for i := range a.Rows {
				floats.AddScaled(dense.Row(a, i), -2*floats.Dot(dense.Row(a, i), v), v)
			}
		}
		a = dense.Transposed(a)
	}
	return a
}

func (g generator) withEigenvalues(values []float64) blas64.General {
	v := g.mirrors(len(values))
	return rotated(values, v, v)
}

func (g generator) withSingularValues(rows, cols int, values []float64) blas64.General {
	return rotated(values, g.mirrors(rows), g.mirrors(cols))
}

// jacobi returns the singular values of a, largest first, by rotating its rows
// until they are orthogonal. Rescaling rows costs this method no accuracy
// (Demmel and Veselić 1992).
func jacobi(a blas64.General) []float64 {
	a = dense.Clone(a)
	for turned := true; turned; {
		turned = false
		for i := range a.Rows {
			for j := range i {
				x, y := dense.Row(a, i), dense.Row(a, j)
				xx, yy, xy := floats.Dot(x, x), floats.Dot(y, y), floats.Dot(x, y)
				if math.Abs(xy) <= 1e-14*math.Sqrt(xx*yy) {
					continue
				}
				turned = true
				sin, cos := math.Sincos(math.Atan(2*xy/(xx-yy)) / 2)
				for l := range x {
					x[l], y[l] = cos*x[l]+sin*y[l], cos*y[l]-sin*x[l]
				}
			}
		}
	}
	return descending(sequence(a.Rows, func(i int) float64 { return floats.Norm(dense.Row(a, i), 2) }))
}
