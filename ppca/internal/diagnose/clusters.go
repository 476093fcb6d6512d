package diagnose

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/anomaly"
)

// Clusters describe a split of one group's latent scores into two Gaussians
// with the same covariance.
type Clusters struct {
	Share      float64 // of the group's rows in the smaller one
	Separation float64 // between the centres, in standard deviations within
	Gain       float64 // in log-likelihood per row, over one Gaussian
	P          float64
}

const (
	// Splits that are more lopsided, or closer, describe outliers and skew.
	leastClusterShare = 0.05
	leastSeparation   = 3

	clusterAxes = 12   // the leading axes, in which clusters are sought
	clusterRows = 2000 // of each group
)

// Clusters returns the most significant split of any group.
func (r *Residuals) Clusters() Clusters {
	best := Clusters{P: 1}
	for g := range r.Groups {
		points := r.whitened(g)
		for _, direction := range directions(points) {
			c := divide(points, direction)
			// The likelihood ratio has no χ² law, but this one lies above it.
			ratio := 2 * c.Gain * float64(points.Rows-points.Cols-2)
			c.P = min(1, float64(r.Groups)*anomaly.ChiSquare(ratio, float64(2*points.Cols+1)))
			if c.Share >= leastClusterShare && c.Separation >= leastSeparation && (c.P < best.P || c.P == best.P && c.Gain > best.Gain) {
				best = c
			}
		}
	}
	return best
}

// whitened returns group g's leading latent scores with mean 0 and covariance I,
// and no columns if there are too few rows.
func (r *Residuals) whitened(g int) blas64.General {
	var members []int
	for i, group := range r.Group {
		if group == g {
			members = append(members, i)
		}
	}
	n := min(len(members), clusterRows)
	k := min(r.Latent.Cols, clusterAxes, n/8)
	byAxis, rank := dense.New(k, n), 0
	for l := range k {
		axis := dense.Row(byAxis, rank)
		for i := range axis {
			axis[i] = dense.Row(r.Latent, members[i*len(members)/n])[l]
		}
		whole := floats.Norm(axis, 2)
		floats.AddConst(-stat.Mean(axis, nil), axis)
		for before := range rank {
			vec.Axpy(axis, -vec.Dot(axis, dense.Row(byAxis, before))/float64(n), dense.Row(byAxis, before))
		}
		if left := floats.Norm(axis, 2); left > 1e-6*whole {
			floats.Scale(math.Sqrt(float64(n))/left, axis)
			rank++
		}
	}
	return dense.Transposed(dense.Rows(byAxis, 0, rank))
}

// directions returns where to start looking: along each axis, and where the
// points are most skewed, as unequal clusters make them.
func directions(points blas64.General) (all [][]float64) {
	skew := make([]float64, points.Cols)
	for l := range skew {
		all = append(all, make([]float64, points.Cols))
		all[l][l] = 1
	}
	if points.Cols < 2 {
		return all
	}
	for i := range points.Rows {
		row := dense.Row(points, i)
		vec.Axpy(skew, vec.Dot(row, row), row)
	}
	return append(all, skew)
}

// divide fits the two Gaussians by EM, from the best cut across a direction. As
// the points are whitened, the Gaussians differ from N(0, I) only along the line
// between their centres.
func divide(points blas64.General, direction []float64) (c Clusters) {
	const steps, settled = 40, 1e-4
	n := float64(points.Rows)
	along, upper := make([]float64, points.Rows), make([]float64, points.Rows)
	vec.MulVec(along, points, direction)
	cut := bestCut(along)
	for i, t := range along {
		if t > cut {
			upper[i] = 1
		}
	}
	for step := range steps {
		share, gap := floats.Sum(upper)/n, make([]float64, points.Cols)
		vec.AddMulVecTrans(gap, 1/(n*share*(1-share)), points, upper)
		length := floats.Norm(gap, 2)
		if !(share > 0 && share < 1 && length > 0) {
			return Clusters{}
		}
		floats.Scale(1/length, gap)
		vec.MulVec(along, points, gap)

		within := max(1-share*(1-share)*length*length, 1e-12)
		odds, sum := math.Log(share/(1-share)), 0.0
		for i, t := range along {
			low, high := t+share*length, t-(1-share)*length
			logit := odds + (low*low-high*high)/(2*within)
			e := math.Exp(-math.Abs(logit))
			sum += max(logit, 0) + math.Log1p(e) - low*low/(2*within)
			upper[i] = 0.5 + math.Copysign(1/(1+e)-0.5, logit)
		}
		before := c.Gain
		c = Clusters{Share: min(share, 1-share), Separation: length / math.Sqrt(within), Gain: sum/n + math.Log(1-share) + (1-math.Log(within))/2}
		if step > 0 && c.Gain-before < settled {
			break
		}
	}
	return c
}

// bestCut returns the value at which to cut centred values for the most variance
// between the two parts.
func bestCut(values []float64) (cut float64) {
	sorted := slices.Sorted(slices.Values(values))
	best, sum := 0.0, 0.0
	for i, x := range sorted[:len(sorted)-1] {
		sum += x
		if between := sum * sum / float64((i+1)*(len(sorted)-i-1)); between > best {
			best, cut = between, x
		}
	}
	return cut
}
