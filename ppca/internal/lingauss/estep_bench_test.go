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

// BenchmarkEStepWithHoles sets each fast path for rows with holes against the plan without it.
func BenchmarkEStepWithHoles(b *testing.B) {
	for _, c := range []struct {
		path    string
		n, d, k int
		missing float64
		without func(*Pass, *Density)
	}{
		{"downdated", 2000, 200, 30, 0.01, func(s *Pass, _ *Density) { clear(s.plan.common) }},
		{"cells", 2000, 2000, 10, 0.95, func(s *Pass, _ *Density) { s.plan.listed = false }},
		{"table", 2000, 200, 10, 0.3, func(s *Pass, _ *Density) { s.plan.fewHoles = true }},
		{"float32", 2000, 200, 30, 0.5, func(_ *Pass, p *Density) { p.Float32 = false }},
	} {
		holey, be := newHoleyCase(b, c.n, c.d, c.k, func(_, _ int) float64 { return c.missing }), backend.Default()
		for _, with := range []bool{true, false} {
			b.Run(fmt.Sprintf("path=%s/with=%t", c.path, with), func(b *testing.B) {
				pass, p := &Pass{Data: holey.rows, Columns: holey.columns, Backend: be, Workers: 1}, NewDensity(be, 1, Single(holey.at))
				pass.prepare(c.d, c.k, 1)
				if p.Float32 = true; !with {
					c.without(pass, p)
				}
				for b.Loop() {
					_, err := pass.Expect(b.Context(), p)
					require.NoError(b, err)
				}
			})
		}
	}
}
