package vec

import (
	"math/rand/v2"
	"testing"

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

func checkSparseRow[T Float](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	whole := func(x []T) []T {
		for j := range x {
			x[j] = T(random.IntN(9) - 4)
		}
		return x
	}
	for cols := 1; cols < 170; cols += 7 {
		for count := range 11 {
			table := ReuseTable[T](new([]float64), 13, cols)
			row := SparseRow[T]{Step: 1 + count%2, Values: whole(make([]T, count))}
			for range count * row.Step {
				row.Index = append(row.Index, random.Int32N(13))
			}
			y := whole(make([]T, table.Cols))
			wantY, wantTable := append([]T{}, y...), append([]T{}, whole(table.Data)...)
			for e, v := range row.Values {
				for l := range y {
					wantY[l] += v * table.Row(row.Column(e))[l]
				}
			}
			for e, v := range row.Values {
				for l := range y {
					wantTable[row.Column(e)*table.Cols+l] += v * wantY[l]
				}
			}
			row.Gather(y, &table)
			row.Scatter(&table, y)
			require.Equal(t, wantY, y)
			require.Equal(t, wantTable, table.Data)
			if count > 0 {
				row.Index[0] = []int32{13, -1}[count%2]
				require.Panics(t, func() { row.Gather(y, &table) })
				require.Panics(t, func() { row.Scatter(&table, y) })
			}
		}
	}
}

func TestSparseRow(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		checkSparseRow[float64](t)
		checkSparseRow[float32](t)
	})
}
