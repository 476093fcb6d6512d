package robust

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// negligible is a standard deviation that is only rounding, as a share of the largest.
const negligible = 1e-6

// outlyingness returns the greatest robust z-score of each row of z over some
// projections (Stahel and Donoho). It overwrites z. The directions are the principal
// axes, and those that fixed-point iterations reach from them (Hyvärinen 1999) in
// search of a cluster: extremes of skewness and kurtosis, sharpened by 2-means.
func outlyingness(ctx context.Context, be backend.Backend, z blas64.General) ([]float64, error) {
	const (
		seeking, sharpening = 8, 3 // iterations
		budget              = 3000 // rows times further starts, which few rows need and can afford
	)
	n, scores := z.Rows, make([]float64, z.Rows)
	white, err := whitened(ctx, be, z)
	if err != nil || white.Rows == 0 {
		return scores, err
	}
	q, further := white.Rows, min(n, budget/n)
	directions := dense.New(3*q+further, q)
	for l := range directions.Rows {
		for c := range q {
			if l >= 3*q {
				dense.Row(directions, l)[c] = dense.Row(white, c)[(l-3*q)*n/further]
			} else if c == l%q {
				dense.Row(directions, l)[c] = 1
			}
		}
	}
	along := dense.New(directions.Rows, n)
	for iteration := 0; ; iteration++ {
		for l := range directions.Rows {
			direction := dense.Row(directions, l)
			floats.Scale(1/max(floats.Norm(direction, 2), negligible), direction)
		}
		if be.Gemm(blas.NoTrans, blas.NoTrans, 1, directions, white, 0, along); iteration == seeking+sharpening {
			break
		}
		for l := q; l < along.Rows; l++ {
			if x := dense.Row(along, l); iteration < seeking {
				moment(x, l < 2*q)
			} else {
				split(x)
			}
		}
		be.Gemm(blas.NoTrans, blas.Trans, 1, along, white, 0, directions)
	}
	sorted := make([]float64, n)
	for l := range along.Rows {
		copy(sorted, dense.Row(along, l))
		if centre, sd := shorth(sorted); sd > negligible {
			for i, v := range dense.Row(along, l) {
				scores[i] = max(scores[i], math.Abs(v-centre)/sd)
			}
		}
	}
	return scores, ctx.Err()
}

// whitened returns the principal components of z, which it centres, one in each row
// and of unit variance.
func whitened(ctx context.Context, be backend.Backend, z blas64.General) (blas64.General, error) {
	n, q := z.Rows, min(z.Rows, z.Cols)
	sums, values, white := make([]float64, z.Cols), make([]float64, q), dense.New(q, n)
	if q == 0 {
		return white, nil
	}
	vec.AddColumns(sums, make([]float64, z.Cols), z, nil)
	for i := range n {
		floats.AddScaled(dense.Row(z, i), -1/float64(n), sums)
	}
	err := be.SVD(ctx, dense.Transposed(z), values, white)
	for q > 0 && !(values[q-1] > negligible*values[0]) {
		q--
	}
	floats.Scale(math.Sqrt(float64(n)), white.Data)
	return dense.Rows(white, 0, q), err
}

// moment replaces a standardised projection x by g(x) − x·E g′(x), where g is the
// square or the cube of x, clipped so that a far row cannot hold the direction.
func moment(x []float64, cube bool) {
	const bound = 3
	var first, second float64
	for _, v := range x {
		if math.Abs(v) < bound {
			first, second = first+v, second+v*v
		}
	}
	slope := 2 * first / float64(len(x))
	if cube {
		slope = 3 * second / float64(len(x))
	}
	for i, v := range x {
		c := v
		if math.Abs(v) > bound {
			c = math.Copysign(bound, v)
		}
		g := c * c
		if cube {
			g *= c
		}
		x[i] = g - slope*v
	}
}

// split replaces a projection x by the indicator of one of its two clusters. In white
// data, that cluster's mean is the direction that best tells them apart.
func split(x []float64) {
	const iterations = 3
	skew := 0.0
	for _, v := range x {
		skew += v * v * v
	}
	cut := math.Copysign(min(math.Abs(skew)/float64(2*len(x)), 2), skew) // exact for two points
	for range iterations {
		var above, sum float64
		for _, v := range x {
			step := 0
			if v > cut {
				step = 1
			}
			above, sum = above+float64(step), sum+float64(step)*v
		}
		cut = (sum/max(above, 1) - sum/max(float64(len(x))-above, 1)) / 2
	}
	for i, v := range x {
		x[i] = math.Copysign(1, v-cut)
	}
}
