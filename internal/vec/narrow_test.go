package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/isa/isatest"
)

func checkWiden[T Number](t *testing.T) {
	random, arena := rand.New(rand.NewPCG(1, 1)), isatest.NewArena(t)
	for n := range 40 {
		src, want, got := make([]T, n), make([]float64, n), arena.Vector(n)
		for j := range src {
			src[j] = T(random.Int32())
			want[j] = float64(src[j])
		}
		Widen(got, src)
		isatest.Same(t, want, got, n)
	}
}

func TestWiden(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		for _, check := range []func(*testing.T){
			checkWiden[float64], checkWiden[float32], checkWiden[int8], checkWiden[uint8], checkWiden[int16], checkWiden[uint16],
		} {
			check(t)
		}
	})
}

func TestNarrowInPlace(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		for n := 1; n < 40; n++ {
			x, want := isatest.NewArena(t).Vector(n), make([]float32, n)
			for j := range x {
				x[j] /= 3
				want[j] = float32(x[j])
			}
			Narrow(AsSingle(x), x)
			require.Equal(t, want, AsSingle(x)[:n])
		}
	})
}

func checkSparseRows[T Float](t *testing.T) {
	random, arena := rand.New(rand.NewPCG(1, 2)), isatest.NewArena(t)
	table := func(rows, cols int) Table[T] {
		a := ReuseTable[T](new([]float64), rows, cols)
		for j := range a.Data {
			a.Data[j] = T(random.IntN(9) - 4)
		}
		return a
	}
	for cols := 1; cols < 170; cols += 7 {
		for n := range 6 {
			arena.Reset()
			rows, start := SparseRows[T]{N: n, Step: 1 + n%2}, int32(math.MaxInt32-9) // which wraps round
			for i := range n + 1 {
				rows.Starts = append(rows.Starts, slices.Repeat([]int32{start}, rows.Step)...)
				for count := random.IntN(12); count > 0 && i < n; count-- {
					rows.Values, start = append(rows.Values, T(random.IntN(9)-4)), start+1
				}
			}
			room := arena.Vector((len(rows.Values) + random.IntN(20) + 1) * rows.Step)
			rows.Index = unsafe.Slice((*int32)(unsafe.Pointer(&room[0])), 2*len(room))[len(room):]
			for e := range rows.Index {
				rows.Index[e] = random.Int32N(13)
			}
			a, y := table(13, cols), table(n, cols)
			wantA, wantY := slices.Clone(a.Data), slices.Clone(y.Data)
			eachTerm := func(f func(inY, inA int, v T)) {
				for i, e := 0, 0; i < n; i++ {
					for end := e + rows.Len(i); e < end; e++ {
						for l := range y.Cols {
							f(i*y.Cols+l, rows.Column(e)*y.Cols+l, rows.Values[e])
						}
					}
				}
			}
			eachTerm(func(inY, inA int, v T) { wantY[inY] += v * wantA[inA] })
			eachTerm(func(inY, inA int, v T) { wantA[inA] += v * wantY[inY] })
			rows.Gather(y, a)
			rows.Scatter(a, y)
			require.True(t, slices.Equal(wantY, y.Data) && slices.Equal(wantA, a.Data), "%d rows, %d columns", n, cols)
			if len(rows.Values) > 0 {
				rows.Index[0] = []int32{13, -1}[n%2]
				require.Panics(t, func() { rows.Gather(y, a) })
				require.Panics(t, func() { rows.Scatter(a, y) })
			}
		}
	}
}

func TestSparseRows(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		checkSparseRows[float64](t)
		checkSparseRows[float32](t)
	})
}
