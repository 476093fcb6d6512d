package spectrum

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca/internal/data"
)

func TestTruncatedTakesAnyRank(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for _, shape := range [][3]int{{1, 1, 1}, {1, 4, 1}, {3, 3, 3}, {40, 7, 7}, {40, 7, 2}, {7, 40, 7}, {7, 40, 3}, {90, 60, 60}, {5, 3, 0}} {
		n, d, rank := shape[0], shape[1], shape[2]
		x := mat.NewDense(n, d, nil)
		if rank > 0 {
			x.Mul(gaussian(rng, n, rank), gaussian(rng, rank, d))
		}
		for _, uncentred := range []bool{false, true} {
			var a, cov mat.Dense
			a.Apply(func(_, j int, v float64) float64 {
				if uncentred {
					return v
				}
				return v - stat.Mean(mat.Col(nil, j, x), nil)
			}, x)
			cov.Mul(a.T(), &a)
			cov.Scale(1/float64(n), &cov)
			var svd mat.SVD
			require.True(t, svd.Factorize(&cov, mat.SVDNone))
			want := svd.Values(nil)
			for name, route := range routes {
				for _, k := range []int{1, min(n, d)/2 + 1, min(n, d)} {
					s := settings(k, route)
					s.Truncated, s.Uncentred = true, uncentred
					r := leading(t, data.Wrap(x, nil, 0), s)
					require.InDeltaSlice(t, want[:k], r.Values, 1e-8*want[0], "%v %s %v", shape, name, uncentred)
					var image, overlap mat.Dense
					v := mat.NewDense(k, d, r.Vectors.Data)
					overlap.Mul(v, v.T())
					image.Product(v, &cov, v.T())
					require.True(t, mat.EqualApprox(&overlap, mat.NewDiagDense(k, series(k, func(float64) float64 { return 1 })), 1e-9), "%v %s", shape, name)
					require.True(t, mat.EqualApprox(&image, mat.NewDiagDense(k, r.Values), 1e-8*want[0]+1e-300), "%v %s", shape, name)
				}
			}
		}
	}
}
