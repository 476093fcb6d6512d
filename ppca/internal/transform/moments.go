package transform

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/integrate/quad"
)

// hermite returns the Gauss–Hermite rule for a standard normal variable. It has the
// variance of a log-normal one to five digits up to σ = 3, and the mean at a limit
// to σ/100.
var hermite = sync.OnceValues(func() (nodes, weights []float64) {
	const points = 32
	nodes, weights = make([]float64, points), make([]float64, points)
	quad.Hermite{}.FixedLocations(nodes, weights, math.Inf(-1), math.Inf(1))
	for i := range nodes {
		nodes[i], weights[i] = nodes[i]*math.Sqrt2, weights[i]/math.SqrtPi
	}
	return nodes, weights
})

// Moments returns a fill and its standard deviation, for a normal y with the given mean
// and standard deviation. The fill is the mean before the limits, brought within them:
// a model that was fitted to cells within its limits already allows for those.
func (v *Inverse) Moments(mean, sd float64) (float64, float64) {
	return v.CappedMoments(mean, sd, sd)
}

// CappedMoments is Moments with the fill that a standard deviation of at most widest
// gives. The mean of a skewed law grows without bound with its spread: a log-normal one
// as exp(sd²/2), which passes the top of its 95% interval at sd = 4.
func (v *Inverse) CappedMoments(mean, sd, widest float64) (float64, float64) {
	const far = 6 // standard deviations, beyond which a limit moves nothing by 1e-9 of one
	centre := v.unlimited(mean)
	if v.curve == nil && min(centre-v.min, v.max-centre) > far*sd {
		return centre, sd
	}
	var free, first, second float64
	nodes, weights := hermite()
	for i, z := range nodes {
		x := v.unlimited(mean + sd*z)
		offset := v.limited(x) - v.limited(centre)
		if widest < sd {
			x = v.unlimited(mean + widest*z)
		}
		free, first, second = free+weights[i]*(x-centre), first+weights[i]*offset, second+weights[i]*offset*offset
	}
	fill := v.limited(centre + free)
	shift := fill - v.limited(centre)
	return fill, math.Sqrt(max(0, second-2*shift*first+shift*shift))
}
