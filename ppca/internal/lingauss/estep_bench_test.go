package lingauss

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// BenchmarkEStep sets the fast paths for complete rows against the general one,
// which a pass takes when its rows are only a part of those described.
func BenchmarkEStep(b *testing.B) {
	random, be := rand.New(rand.NewPCG(1, 2)), backend.Default()
	normals := func(n int) []float64 {
		x := make([]float64, n)
		for i := range x {
			x[i] = random.NormFloat64()
		}
		return x
	}
	for _, c := range []struct{ n, d, k, groups int }{{20000, 100, 10, 1}, {200, 20000, 10, 1}, {20000, 12, 2, 5}, {5000, 200, 5, 5}} {
		src := data.Wrap(mat.NewDense(c.n, c.d, normals(c.n*c.d)), nil, 0)
		columns, err := data.Describe(b.Context(), src, 1)
		require.NoError(b, err)
		m := Mixture{Weights: slices.Repeat([]float64{1 / float64(c.groups)}, c.groups)}
		for range c.groups {
			m.Components = append(m.Components, Component{Mean: normals(c.d), W: dense.Of(c.k, c.d, normals(c.k*c.d)), Noise: Isotropic(1, nil, c.d)})
		}
		for left, path := range []string{"fast", "general"} {
			b.Run(fmt.Sprintf("%dx%d/groups=%d/path=%s", c.n, c.d, c.groups, path), func(b *testing.B) {
				pass, p := &Pass{Data: src.Slice(left, c.n), Columns: columns, Backend: be, Workers: 1}, NewDensity(be, 1, m)
				for b.Loop() {
					_, err := pass.Expect(b.Context(), p)
					require.NoError(b, err)
				}
			})
		}
	}
}
