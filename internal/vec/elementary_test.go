package vec_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

func TestLog(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar, random := isatest.NewArena(t), rand.New(rand.NewPCG(1, 2))
		for n := range 200 {
			ar.Reset()
			x := ar.Vector(n)
			for i := range x {
				x[i] = math.Exp((2*random.Float64() - 1) * []float64{700, 1, 1e-9}[i%3])
			}
			copy(x, []float64{1, 0x1p-1022, math.MaxFloat64, math.Sqrt2, math.Sqrt2 / 2})
			before := slices.Clone(x)
			vec.Log(x)
			for i, v := range before {
				require.InDelta(t, math.Log(v), x[i], 7e-16*math.Abs(math.Log(v)), v)
			}
		}
	})
}

func TestSoftmax(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		ar, random := isatest.NewArena(t), rand.New(rand.NewPCG(1, 2))
		for n := range 70 {
			ar.Reset()
			a, totals := ar.Matrix(1+n%5, n, 1), ar.Vector(n)
			columns := make([][]float64, n)
			eachEntry(a, func(i, j int, _ float64) {
				x := random.NormFloat64()*[]float64{1, 100, 1e100}[j%3] - 1000
				if i == 3 {
					x = math.Inf(-1)
				}
				a.Data[i*a.Stride+j], columns[j] = x, append(columns[j], x)
			})
			vec.Softmax(totals, a)
			eachEntry(a, func(i, j int, share float64) {
				require.InEpsilon(t, floats.LogSumExp(columns[j]), totals[j], 1e-15)
				odds := 0.0
				for _, x := range columns[j] {
					odds += math.Exp(x - columns[j][i])
				}
				if columns[j][i]-floats.Max(columns[j]) <= -200 {
					require.Zero(t, share)
				} else {
					require.InEpsilon(t, 1/odds, share, 2e-15)
				}
			})
		}
	})
}
