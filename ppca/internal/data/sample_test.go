package data

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/dense"
)

func TestAtRandomIsUniform(t *testing.T) {
	const n, size, draws = 10, 3, 3000
	random, counts := rand.New(rand.NewPCG(1, 2)), make([]float64, n)
	for range draws {
		rows := AtRandom(n, size, random)
		require.Len(t, rows, size)
		require.True(t, slices.IsSorted(rows))
		for _, i := range rows {
			counts[i]++
		}
	}
	for _, count := range counts {
		require.InDelta(t, 0.3*draws, count, 4*math.Sqrt(0.3*0.7*draws))
	}
}

func TestSampleOfAStreamIsThatOfItsRows(t *testing.T) {
	all := Of(dense.New(2000, 1))
	for i := range all.N {
		all.raw.Data[i], all.Weights = float64(i), append(all.Weights, float64(1+i%7*i%5))
	}
	view, err := Sample(t.Context(), all, 0.1, rand.New(rand.NewPCG(1, 2)))
	require.NoError(t, err)
	copied, err := Sample(t.Context(), Batched(all, 64, 64), 0.1, rand.New(rand.NewPCG(1, 2)))
	require.NoError(t, err)
	require.Equal(t, view.Weights, copied.Weights)
	require.Equal(t, view.Tile(0, view.N, 0, 1, new([]float64)), copied.raw)
	require.InEpsilon(t, all.TotalWeight(), view.TotalWeight(), 0.15)
}
