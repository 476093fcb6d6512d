package vec_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

// sumAndSolve takes seeded systems through every operation of a format, and returns the results.
func sumAndSolve(f vec.Format, rows, k int, want vec.Want) (results []float64) {
	const terms = 70
	random, size := rand.New(rand.NewPCG(uint64(rows), uint64(k))), vec.Packed(k)
	packed := func(rows int, diagonal float64) blas64.General {
		a := dense.New(rows, f.Words(size))
		for i := range rows {
			entries := make([]float64, size)
			for e := range entries {
				entries[e] = random.NormFloat64() / 500
			}
			for l := range k {
				entries[vec.Packed(l)+l] += diagonal
			}
			f.Store(dense.Row(a, i), 0, entries)
		}
		return a
	}
	a, table, x, pivots := packed(rows, 1), packed(terms, 0), dense.New(rows, k), dense.New(rows, k)
	var mask vec.Mask
	var lists vec.Lists
	randomise(&mask, rows, terms)
	lists.Reset()
	coef := make([]float64, rows)
	for i := range rows {
		lists.Index, coef[i] = vec.AppendBits(lists.Index, mask.Row(i), terms, false), random.Float64()
		lists.Close()
		dense.Row(x, i)[i%k] = 1
	}
	f.AddMasked(a, &mask, table)
	f.Gather(a, table, &lists, coef)
	f.SolvePacked(a, x, pivots, want, new([]float64))
	f.Scale(a.Data, 0.3)
	f.Scatter(table, a, &lists, coef)
	results = slices.Concat(x.Data, pivots.Data)
	for j := 0; j < terms && want != vec.WantNothing; j++ {
		entries := make([]float64, size)
		f.Load(entries, dense.Row(table, j), 0)
		results = append(results, entries...)
	}
	return results
}

func TestFloat32AgreesWithFloat64(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		if isa.Current() == isa.None {
			t.Skip("Float32 needs kernels")
		}
		for trial := range 36 {
			rows, k, want := 1+trial, 1+trial*7%25, vec.Want(trial%3)
			require.InDeltaSlice(t, sumAndSolve(vec.Float64, rows, k, want), sumAndSolve(vec.Float32, rows, k, want), 4e-6, "%d rows, k=%d", rows, k)
		}
	})
}

func TestCentreMaskedRoundsToFloat32(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for d := 1; d < 70 && isa.Current() != isa.None; d++ {
			ar.Reset()
			n := 1 + d%7
			src, shift, scale := ar.Matrix(n, d, 1), ar.Vector(d), ar.Vector(d)
			src.Data[d/2] = math.NaN()
			var results [2][]float64
			var masks [2][]uint64
			for _, f := range []vec.Format{vec.Float64, vec.Float32} {
				dst, norms, row := ar.Matrix(n, f.Words(d), 0), make([]float64, n), make([]float64, d)
				masks[f] = make([]uint64, 2*n)
				f.CentreMasked(dst, src, shift, scale, norms, masks[f], 2)
				for i := range n {
					f.Load(row, dense.Row(dst, i), 0)
					results[f] = append(append(results[f], row...), norms[i])
				}
				if f == vec.Float32 && d%2 == 1 {
					require.Zero(t, vec.AsSingle(dst.Data)[d])
				}
			}
			require.Equal(t, results[vec.Float64], results[vec.Float32]) // they are whole numbers
			require.Equal(t, masks[vec.Float64], masks[vec.Float32])
		}
	})
}
