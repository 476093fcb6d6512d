package vec

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/isa/isatest"
)

// The matrix with 2 on its diagonal and −1 beside it has the eigenvalues 2 − 2·cos θ
// and the eigenvectors sin jθ, for θ = π/(n+1), 2π/(n+1), ….
func TestShiftsOfASecondDifference(t *testing.T) {
	const n = 21
	d, e, squares := slices.Repeat([]float64{2}, n), slices.Repeat([]float64{-1}, n), slices.Repeat([]float64{1}, n)
	e[n-1], squares[0] = 0, 0
	angle := func(l int) float64 { return math.Pi * float64(l+1) / (n + 1) }
	isatest.Each(t, func(t *testing.T) {
		for _, count := range []int{1, 9, Shifts} {
			var p Probes
			x := dense.New(count, n)
			for i := range count {
				p.X[i] = 0.131*float64(i) - 0.1
				for j := range n {
					dense.Row(x, i)[j] = math.Sin(float64(j+1) * angle(i%n))
				}
			}
			p.Sturm(d, squares, count)
			solved := dense.Clone(x)
			ok := SolveShiftedTwice(solved, d, e, p.X[:], slices.Repeat([]float64{1e-16}, count), new([]float64))
			assert.Equal(t, isa.Current() != isa.None, ok)
			for i, shift := range p.X[:count] {
				var below, s1, s2 float64
				for l := range n {
					gap := shift - (2 - 2*math.Cos(angle(l)))
					below, s1, s2 = below+max(0, math.Copysign(1, gap)), s1+1/gap, s2+1/(gap*gap)
				}
				assert.InDeltaSlice(t, []float64{below, s1, s2}, []float64{float64(p.Below[i]), p.S1[i], p.S2[i]}, 1e-9*s2)
				if gap := 2 - 2*math.Cos(angle(i%n)) - shift; ok {
					Scale(dense.Row(solved, i), gap*gap)
					assert.InDeltaSlice(t, dense.Row(x, i), dense.Row(solved, i), 1e-8)
				}
			}
		}
	})
}
