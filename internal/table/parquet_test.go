package table

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// parquetOf returns a file of n rows in small pages, and their features.
func parquetOf[T any](t testing.TB, n, group int, row func(*rand.Rand) (T, []float64)) (data string, want []float64) {
	rng, rows := rand.New(rand.NewPCG(uint64(n), 1)), make([]T, n)
	for i := range rows {
		var cells []float64
		rows[i], cells = row(rng)
		want = append(want, cells...)
	}
	var buf bytes.Buffer
	require.NoError(t, parquet.Write(&buf, rows, parquet.PageBufferSize(3000), parquet.MaxRowsPerRowGroup(int64(group)), parquet.DataPageVersion(1+n%2)))
	return buf.String(), want
}

func mixedParquet(t testing.TB, n int) (string, []float64) {
	type row struct {
		Plain  *float64 `parquet:"plain"`
		Empty  *float64 `parquet:"empty"`
		Name   string   `parquet:"name"`
		Coded  *float32 `parquet:"coded,dict,snappy"`
		Counts *int32   `parquet:"counts,zstd"`
	}
	return parquetOf(t, n, 1+n/3, func(rng *rand.Rand) (row, []float64) {
		if x, j := rng.NormFloat64(), rng.Int32N(11); j > 2 {
			return row{new(x), nil, "p", new(float32(j)), new(-j)}, []float64{x, float64(j), float64(-j)}
		}
		return row{}, slices.Repeat([]float64{math.NaN()}, 3)
	})
}

func vectorParquet(t testing.TB, n int) (string, []float64) {
	type row struct {
		V []float32 `parquet:"v,list"`
	}
	return parquetOf(t, n, n, func(rng *rand.Rand) (r row, want []float64) {
		for range 3 + n/4 {
			x := rng.Float32()
			r.V, want = append(r.V, x), append(want, float64(x))
		}
		return r, want
	})
}

func pixelParquet(t testing.TB, n int) (string, []float64) {
	type row struct {
		P1, P2, P3 int32
		P4         int64  `parquet:",dict"`
		P5         uint32 `parquet:",delta"`
	}
	return parquetOf(t, n, 1+n/2, func(rng *rand.Rand) (row, []float64) {
		x := rng.Int32N(50)
		return row{x, 2 * x, 3 * x, int64(4 * x), uint32(5 * x)}, []float64{float64(x), float64(2 * x), float64(3 * x), float64(4 * x), float64(5 * x)}
	})
}

func TestParquetReadsAlikeWholeAndInBlocks(t *testing.T) {
	for _, c := range []struct {
		file    func(testing.TB, int) (string, []float64)
		rows    []int // of each shard
		storage string
	}{
		{mixedParquet, []int{2000, 31}, "mat.Transpose"},
		{pixelParquet, []int{27001, 40}, "*matrix.View[uint8]"}, // more than a tile
		{vectorParquet, []int{1451}, "*matrix.View[float32]"},   // enough for two workers
	} {
		var inputs []Input
		var want []float64
		for _, n := range c.rows {
			data, cells := c.file(t, n)
			inputs, want = append(inputs, tempFile(t, data)), append(want, cells...)
		}
		for _, compact := range []bool{false, true} {
			r, err := Open(inputs, Options{Compact: compact, Workers: 3})
			require.NoError(t, err)
			b, err := r.ReadAll(t.Context())
			require.NoError(t, err)
			if compact {
				assert.Equal(t, c.storage, fmt.Sprintf("%T", b.View()))
			}
			assert.True(t, floats.Same(want, b.Matrix().RawMatrix().Data), c.storage)
			assert.Contains(t, b.Place(b.Rows-1), fmt.Sprint("row ", c.rows[len(c.rows)-1]))
		}
	}
}

func TestALaterShardWidensTheTable(t *testing.T) {
	type row struct{ P1, P2, P3, P4, P5 float64 }
	pixels, want := pixelParquet(t, 5)
	fractions, more := parquetOf(t, 1, 1, func(*rand.Rand) (row, []float64) {
		return row{0.5, 300, -1, 4, 5}, []float64{0.5, 300, -1, 4, 5}
	})
	for _, later := range []string{fractions, "P1,P2,P3,P4,P5\n0.5,300,-1,4,5\n"} {
		for _, marks := range [][]string{nil, {"300"}} {
			r, err := Open([]Input{tempFile(t, pixels), tempFile(t, later)}, Options{Compact: true, NA: marks})
			require.NoError(t, err)
			b, err := r.ReadAll(t.Context())
			require.NoError(t, err)
			more[1] = map[bool]float64{true: 300, false: math.NaN()}[marks == nil]
			assert.Equal(t, fmt.Sprint(mat.NewDense(6, 5, slices.Concat(want, more))), fmt.Sprint(b.Matrix()))
		}
	}
}

func TestRaggedListsAreNoVectors(t *testing.T) {
	type row struct {
		V []float64 `parquet:"v,list"`
	}
	for _, last := range [][]row{{{[]float64{1}}, {[]float64{1, 2, 3}}}, {{[]float64{1, 2, 3}}}} {
		var buf bytes.Buffer
		require.NoError(t, parquet.Write(&buf, append(slices.Repeat([]row{{[]float64{1, 2}}}, 2*tileRows), last...)))
		for _, compact := range []bool{false, true} {
			r, err := Open([]Input{tempFile(t, buf.String())}, Options{Compact: compact})
			require.NoError(t, err)
			_, err = r.ReadAll(t.Context())
			assert.ErrorIs(t, err, errRagged)
			r.Close()
		}
	}
}
