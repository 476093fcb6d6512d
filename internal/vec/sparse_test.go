package vec_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

func TestCentreMasked(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := range 140 {
			ar.Reset()
			rows, stride := n%8, 4
			src, dst, shift, scale, norms := ar.Matrix(rows, n, 1), ar.Matrix(rows, n, 2), ar.Vector(n), ar.Vector(n), ar.Vector(rows)
			mask := slices.Repeat([]uint64{math.MaxUint64}, rows*stride)
			want, wantNorms, wantMask := slices.Clone(dst.Data), slices.Clone(norms), slices.Clone(mask)
			for i := range rows {
				clear(wantMask[i*stride:][:(n+63)/64])
			}
			eachEntry(src, func(i, j int, v float64) {
				if v == 8 && i == 0 {
					src.Data[j], v = math.Inf(1), math.Inf(1) // not a hole, even where the scale is 0
				}
				x := (v - shift[j]) * scale[j]
				if v < -2 {
					src.Data[i*src.Stride+j], x = math.NaN(), 0
					wantMask[i*stride+j/64] |= 1 << (j % 64)
				}
				want[i*dst.Stride+j] = x
				wantNorms[i] += x * x
			})
			vec.Float64.CentreMasked(dst, src, shift, scale, norms, mask, stride)
			isatest.Same(t, slices.Concat(want, wantNorms), slices.Concat(dst.Data, norms), n)
			require.Equal(t, wantMask, mask, n)
		}
	})
}

func TestFill(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := range 30 {
			src, fill := ar.Vector(n), ar.Vector(n)
			want := make([]float64, n)
			for j, x := range src {
				src[j], fill[j] = 1e-20/x, fill[j]/3 // some are infinite, and none survives rounding against fill
				if want[j] = src[j]; x < 0 {
					src[j], want[j] = math.NaN(), fill[j]
				}
			}
			vec.Fill(src, src, fill)
			isatest.Same(t, want, src, n)
		}
	})
}

func TestAppendBits(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 1))
		for n := range 193 {
			for _, mask := range [][]uint64{{0, 0, 0}, {0, 1 << 9, 0}, {rng.Uint64(), rng.Uint64(), rng.Uint64()}} {
				for _, set := range []bool{false, true} {
					want := []int32{-1}
					for j := range n {
						if (mask[j/64]>>(j%64)&1 == 1) == set {
							want = append(want, int32(j))
						}
					}
					// Nothing may be written past the capacity, however tight.
					storage := slices.Repeat([]int32{-1}, 300)
					limit := len(want) + n%17
					require.Equal(t, want, vec.AppendBits(storage[:1:limit], mask, n, set), n)
					require.EqualValues(t, -1, slices.Max(storage[limit:]), n)
				}
			}
		}
	})
}

func TestGatherAndScatter(t *testing.T) {
	// The last list is long enough to cross bands, and the first is out of order.
	const features = 90
	lists := &vec.Lists{Index: []int32{features - 1, 0, 2, 2}, Start: []int{0, 4, 4}}
	for j := range int32(features) {
		lists.Index = append(lists.Index, j)
	}
	lists.Close()
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := 0; n < 280; n += 8 {
			ar.Reset()
			a, table, coef := ar.Matrix(3, n, 1), ar.Matrix(features, n, 3), ar.Vector(3)
			listed := func(want []float64, f func(want []float64, i, inA, inTable int)) []float64 {
				want = slices.Clone(want)
				eachEntry(a, func(i, col int, _ float64) {
					for _, j := range lists.List(i) {
						f(want, i, i*a.Stride+col, int(j)*table.Stride+col)
					}
				})
				return want
			}
			want := listed(a.Data, func(w []float64, i, inA, inTable int) { w[inA] += coef[i] * table.Data[inTable] })
			vec.Float64.Gather(a, table, lists, coef)
			isatest.Same(t, want, a.Data, "Gather", n)
			want = listed(table.Data, func(w []float64, i, inA, inTable int) { w[inTable] += coef[i] * a.Data[inA] })
			vec.Float64.Scatter(table, a, lists, coef)
			isatest.Same(t, want, table.Data, "Scatter", n)
		}
		a, short := ar.Matrix(3, 8, 0), ar.Matrix(features-1, 8, 0)
		assert.Panics(t, func() { vec.Float64.Gather(a, short, lists, ar.Vector(3)) })
		assert.Panics(t, func() { vec.Float64.Scatter(short, a, lists, ar.Vector(3)) })
		assert.Panics(t, func() { vec.Float64.Gather(blas64.General{Cols: 7}, short, lists, nil) })
	})
}

func TestListDots(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		for n := range 60 {
			ar.Reset()
			count := n * 7 % 20
			table, x, y := ar.Matrix(5, n, 1), ar.Vector(n), ar.Vector(count)
			var dots [5]float64
			eachEntry(table, func(i, j int, v float64) { dots[i] += v * x[j] })
			list, want := make([]int32, count), make([]float64, count)
			for i := range list {
				list[i], want[i] = int32(i*3%5), dots[i*3%5]
			}
			vec.ListDots(y, table, list, x)
			isatest.Same(t, want, y, n)
		}
		assert.Panics(t, func() { vec.ListDots(ar.Vector(1), ar.Matrix(2, 3, 0), []int32{2}, ar.Vector(3)) })
	})
}
