package vec_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

func packLower(dst []float64, a mat.Symmetric) {
	for i := range a.SymmetricDim() {
		for j := range i + 1 {
			dst[vec.Packed(i)+j] = a.At(i, j)
		}
	}
}

// solveDensely returns what SolvePacked should, by gonum's Cholesky factorisation.
func solveDensely(t *testing.T, a *mat.SymDense, b []float64, want vec.Want) (second, x, pivots []float64) {
	var (
		chol     mat.Cholesky
		solution mat.VecDense
		inverse  mat.SymDense
	)
	require.True(t, chol.Factorize(a))
	require.NoError(t, chol.SolveVecTo(&solution, mat.NewVecDense(len(b), b)))
	require.NoError(t, chol.InverseTo(&inverse))
	if want == vec.WantMoment {
		inverse.SymRankOne(&inverse, 1, &solution)
	}
	second = make([]float64, vec.Packed(len(b)))
	packLower(second, &inverse)
	for i := range b {
		pivots = append(pivots, math.Pow(chol.RawU().At(i, i), 2))
	}
	return second, solution.RawVector().Data, pivots
}

func TestSolvePacked(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for trial := range 3 * 21 {
			ar.Reset()
			k, want, rows := 1+trial/3, vec.Want(trial%3), 1+trial%19
			size := vec.Packed(k)
			a, x, pivots := ar.Matrix(rows, size+2, 1), ar.Matrix(rows, k, 2), ar.Matrix(rows, k, 0)
			wantA, wantX, wantPivots := dense.Clone(a), dense.Clone(x), dense.Clone(pivots)
			for i := range rows {
				var s mat.SymDense
				s.SymOuterK(1/float64(50*k), mat.NewDense(k, 3*k+9, ar.Vector(k*(3*k+9))))
				packLower(dense.Row(a, i), &s)
				second, solution, d := solveDensely(t, &s, dense.Row(x, i), want)
				copy(dense.Row(wantA, i), second)
				copy(dense.Row(wantX, i), solution)
				copy(dense.Row(wantPivots, i), d)
			}
			work := slices.Repeat([]float64{math.NaN()}, 9000)
			vec.Float64.SolvePacked(a, x, pivots, want, &work)
			if want == vec.WantNothing {
				dense.Copy(dense.Cols(a, 0, size), dense.Cols(wantA, 0, size))
			}
			got := slices.Concat(dense.Clone(a).Data, dense.Clone(x).Data, dense.Clone(pivots).Data)
			require.True(t, floats.EqualApprox(slices.Concat(wantA.Data, wantX.Data, wantPivots.Data), got, 1e-12), "k=%d, want=%d", k, want)
		}
	})
}

func TestBadPivotSpoilsOnlyItsRow(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		const rows = 17
		a, x := dense.Of(rows, 3, slices.Repeat([]float64{2, 2, 4}, rows)), dense.Of(rows, 2, slices.Repeat([]float64{4, 6}, rows))
		pivots := dense.New(rows, 2)
		a.Data[0], a.Data[5] = 0, 1
		vec.Float64.SolvePacked(a, x, pivots, vec.WantInverse, new([]float64))
		assert.Zero(t, pivots.Data[0])
		assert.Equal(t, []float64{2, -1}, dense.Row(pivots, 1))
		assert.Equal(t, slices.Repeat([]float64{1, -0.5, 0.5}, rows-2), a.Data[6:])
		assert.Equal(t, slices.Repeat([]float64{1, 1}, rows-2), x.Data[4:])
	})
}

func BenchmarkSolvePacked(b *testing.B) {
	for _, k := range []int{3, 10, 25, 50, 100} {
		b.Run(fmt.Sprintf("k=%d", k), func(b *testing.B) {
			const rows = 64
			a, x, pivots := dense.New(rows, vec.Packed(k)), dense.New(rows, k), dense.New(rows, k)
			for at := range rows * k {
				dense.Row(a, at/k)[vec.Packed(at%k)+at%k] = 1
			}
			var work []float64
			for b.Loop() {
				vec.Float64.SolvePacked(a, x, pivots, vec.WantMoment, &work)
			}
		})
	}
}
