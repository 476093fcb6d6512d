package vec_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

// eachShape runs f on matrices that cover every edge of every kernel, and on one
// that takes several calls.
func eachShape(t *testing.T, f func(t *testing.T, ar *isatest.Arena, a blas64.General)) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for rows := range 19 {
			for cols := range 42 {
				ar.Reset()
				f(t, ar, ar.Matrix(rows, cols, (rows+cols)%3))
			}
		}
		f(t, ar, ar.Matrix(301, 499, 1))
	})
}

// eachEntry calls f on the entries of a, row by row.
func eachEntry(a blas64.General, f func(i, j int, v float64)) {
	for i := range a.Rows {
		for j := range a.Cols {
			f(i, j, a.Data[i*a.Stride+j])
		}
	}
}

func TestDotAxpyScale(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := range 101 {
			if n == 100 {
				n = 300001
			}
			ar.Reset()
			x, y := ar.Vector(n), ar.Vector(n+1)
			dot, axpy, scaled := 0.0, slices.Clone(y), slices.Clone(x)
			for i := range x {
				dot += x[i] * y[i]
				axpy[i] += 3 * x[i]
				scaled[i] *= -2
			}
			assert.Equal(t, dot, vec.Dot(x, y), n)
			vec.Axpy(y, 3, x)
			isatest.Same(t, axpy, y, "Axpy", n)
			vec.Scale(x, -2)
			isatest.Same(t, scaled, x, "Scale", n)
		}
	})
}

func TestCentre(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		shift := ar.Vector(a.Cols)
		for _, scale := range [][]float64{nil, ar.Vector(a.Cols)} {
			for _, dst := range []blas64.General{ar.Matrix(a.Rows, a.Cols, 2), a} {
				norms := ar.Vector(a.Rows)
				want, wantNorms := slices.Clone(dst.Data), slices.Clone(norms)
				eachEntry(a, func(i, j int, v float64) {
					if v -= shift[j]; scale != nil {
						v *= scale[j]
					}
					want[i*dst.Stride+j] = v
					wantNorms[i] += v * v
				})
				vec.Centre(dst, a, shift, scale, norms)
				isatest.Same(t, want, dst.Data, a.Rows, a.Cols)
				isatest.Same(t, wantNorms, norms, a.Rows, a.Cols)
			}
		}
	})
}

func TestCentreShowsBadCellsInTheirOwnRow(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		a, norms := isatest.NewArena(t).Matrix(4, 11, 0), make([]float64, 4)
		clear(a.Data)
		a.Data[10], a.Data[22] = math.NaN(), math.Inf(-1)
		vec.Centre(a, a, make([]float64, 11), nil, norms)
		isatest.Same(t, []float64{math.NaN(), 0, math.Inf(1), 0}, norms)
	})
}

func TestCentreColumns(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		dst, shift, sums, squares := ar.Matrix(a.Rows, a.Cols, 2), ar.Vector(a.Cols), ar.Vector(a.Cols), ar.Vector(a.Cols)
		want, wantSums, wantSquares := slices.Clone(dst.Data), slices.Clone(sums), slices.Clone(squares)
		eachEntry(a, func(i, j int, v float64) {
			v -= shift[j]
			want[i*dst.Stride+j] = v
			wantSums[j] += v
			wantSquares[j] += v * v
		})
		vec.CentreColumns(dst, a, shift, sums, squares)
		isatest.Same(t, slices.Concat(want, wantSums, wantSquares), slices.Concat(dst.Data, sums, squares), a.Rows, a.Cols)
	})
}

func TestAddColumns(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		for _, weights := range [][]float64{nil, ar.Vector(a.Rows)} {
			sums, squares := ar.Vector(a.Cols), ar.Vector(a.Cols)
			want := slices.Concat(sums, squares)
			eachEntry(a, func(i, j int, v float64) {
				w := 1.0
				if weights != nil {
					w = weights[i]
				}
				want[j] += w * v
				want[a.Cols+j] += w * v * v
			})
			vec.AddColumns(sums, squares, a, weights)
			isatest.Same(t, want, slices.Concat(sums, squares), a.Rows, a.Cols)
		}
	})
}

func TestMulVec(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		long, short := ar.Vector(a.Cols), ar.Vector(a.Rows)
		want := make([]float64, a.Rows)
		eachEntry(a, func(i, j int, v float64) { want[i] += v * long[j] })
		vec.MulVec(short, a, long)
		isatest.Same(t, want, short, "MulVec", a.Rows, a.Cols)

		b := ar.Matrix(a.Rows, a.Cols, 2)
		clear(want)
		eachEntry(a, func(i, j int, v float64) { want[i] += v * b.Data[i*b.Stride+j] })
		vec.RowDots(short, a, b)
		isatest.Same(t, want, short, "RowDots", a.Rows, a.Cols)

		want = slices.Clone(long)
		eachEntry(a, func(i, j int, v float64) { want[j] -= 2 * v * short[i] })
		vec.AddMulVecTrans(long, -2, a, short)
		isatest.Same(t, want, long, "AddMulVecTrans", a.Rows, a.Cols)

		eachEntry(a, func(i, j int, v float64) { want[j] += 3 * v * b.Data[i*b.Stride+j] })
		vec.AddColumnDots(long, 3, a, b)
		isatest.Same(t, want, long, "AddColumnDots", a.Rows, a.Cols)
	})
}

func TestAddSymMulVec(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		a.Rows = min(a.Rows, a.Cols)
		x, y := ar.Vector(a.Cols), ar.Vector(a.Cols)
		want := slices.Clone(y)
		eachEntry(a, func(i, j int, v float64) {
			switch {
			case j < i:
				a.Data[i*a.Stride+j] = math.NaN()
			case j == i:
				want[i] += v * x[i]
			default:
				want[i] += v * x[j]
				want[j] += v * x[i]
			}
		})
		vec.AddSymMulVec(y, a, x)
		isatest.Same(t, want, y, a.Rows, a.Cols)
	})
}

func TestShortArgumentsPanic(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		a, full, short := ar.Matrix(9, 9, 0), ar.Vector(9), ar.Vector(8)
		for name, f := range map[string]func(){
			"Dot":            func() { vec.Dot(full, short) },
			"Axpy":           func() { vec.Axpy(short, 1, full) },
			"MulVec":         func() { vec.MulVec(short, a, full) },
			"AddMulVecTrans": func() { vec.AddMulVecTrans(short, 1, a, full) },
			"AddSymMulVec":   func() { vec.AddSymMulVec(short, a, full) },
			"Centre":         func() { vec.Centre(ar.Matrix(8, 9, 0), a, full, nil, full) },
			"AddColumns":     func() { vec.AddColumns(full, short, a, nil) },
		} {
			assert.Panics(t, f, name)
		}
	})
}

func TestArgumentsStayOnTheStack(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			var x, y, z [9]float64
			a := blas64.General{Rows: 9, Cols: 9, Stride: 9, Data: make([]float64, 81)}
			vec.Centre(a, a, x[:], y[:], z[:])
			vec.CentreColumns(a, a, x[:], y[:], z[:])
			vec.AddColumns(x[:], y[:], a, nil)
			vec.MulVec(y[:], a, x[:])
			vec.AddMulVecTrans(y[:], 1, a, x[:])
			vec.AddSymMulVec(y[:], a, x[:])
			vec.Axpy(y[:], vec.Dot(x[:], y[:]), x[:])
			vec.Scale(x[:], 2)
		}))
	})
}

func TestTranspose(t *testing.T) {
	eachShape(t, func(t *testing.T, ar *isatest.Arena, a blas64.General) {
		dst := ar.Matrix(a.Cols, a.Rows, 1)
		want := slices.Clone(dst.Data)
		eachEntry(a, func(i, j int, v float64) { want[j*dst.Stride+i] = v })
		vec.Transpose(dst, a)
		isatest.Same(t, want, dst.Data, a.Rows, a.Cols)
	})
}

func TestMirror(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for _, n := range []int{0, 1, 7, 64, 65, 131} {
			for _, uplo := range []blas.Uplo{blas.Upper, blas.Lower} {
				ar.Reset()
				a := ar.Matrix(n, n, 1)
				want := slices.Clone(a.Data)
				eachEntry(a, func(i, j int, v float64) {
					if (i < j) == (uplo == blas.Upper) {
						want[j*a.Stride+i] = v
					}
				})
				vec.Mirror(blas64.Symmetric{Uplo: uplo, N: n, Stride: a.Stride, Data: a.Data})
				isatest.Same(t, want, a.Data, n, uplo)
			}
		}
	})
}

func TestMul(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := range 80 {
			ar.Reset()
			dst, x, y, want := ar.Vector(n), ar.Vector(n), ar.Vector(n), make([]float64, n)
			for i := range want {
				want[i] = x[i] * y[i]
			}
			vec.Mul(dst, x, y)
			isatest.Same(t, want, dst, n)
		}
	})
}
