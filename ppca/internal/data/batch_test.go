package data

import (
	"context"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
)

// pieces is a stream that cuts a chunk at random.
type pieces struct {
	Chunk
	rng *rand.Rand
}

func (p pieces) Each(_ context.Context, f func(Chunk) error) error {
	for lo := 0; lo < p.N; {
		hi := min(lo+p.rng.IntN(30), p.N)
		if err := f(p.Slice(lo, hi)); err != nil {
			return err
		}
		lo = hi
	}
	return nil
}

func TestBatchedKeepsEveryRowInOrder(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		n, size := 1+rng.IntN(90), 1+rng.IntN(40)
		cells := make([]float64, n)
		for i := range cells {
			cells[i] = float64(i + 1)
		}
		next := 0
		check := func(c Chunk) error {
			require.Positive(t, c.N)
			for i := range c.N {
				require.Equal(t, 100+next, c.Number(i))
				require.Equal(t, cells[next], c.Weight(i))
				require.Equal(t, cells[next], c.Tile(i, i+1, 0, 1, new([]float64)).Data[0])
				next++
			}
			return nil
		}
		src := pieces{Wrap(mat.NewDense(n, 1, cells), cells, 100), rng}
		err := Batched(src, size, 1+rng.IntN(size)).Each(t.Context(), check)
		if n < size {
			var short *Short
			require.ErrorAs(t, err, &short)
			err = check(short.All)
		}
		require.NoError(t, err)
		require.Equal(t, n, next)
	}
}
