package choose

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// This file tells components from noise by a spectrum's shape.

// noiseEigenvalue returns the mean and the standard deviation of eigenvalue j,
// counted from 1, of the Gram matrix of a rank×length matrix of white noise, over
// the mean of all of them. It needs j ≤ rank ≤ length.
func noiseEigenvalue(rank, length float64, j int) (mean, sd float64) {
	r := math.Sqrt(rank / length)
	// This is the share of the Marchenko–Pastur law above 1 + r² + 2r·cos θ.
	above := func(theta float64) float64 {
		sin, cos := math.Sincos(theta)
		return (theta - sin/r + (1-r*r)/(r*r)*math.Atan2(r*sin, 1+r*cos)) / math.Pi
	}
	// Eigenvalue j has j − ½ of them above it; the further term serves ranks near 1.
	theta := math.Pi / 2
	for step := theta / 2; step > 1e-7; step /= 2 {
		theta += math.Copysign(step, (float64(j)-0.5-0.25/rank)/rank-above(theta))
	}
	// The first follows the Tracy–Widom law, of deviation 1.27 in this unit (Johnstone
	// 2001). Later ones are more rigid, and so are a few that share a fixed trace.
	unit := (1 + r) * math.Cbrt((1+r)/math.Sqrt(rank)) / math.Sqrt(length)
	return 1 + r*r + 2*r*math.Cos(theta), 1.27 * unit / math.Cbrt(float64(j)) * rank / (rank + 2)
}

// parallelRatios returns each leading eigenvalue of a correlation matrix over the
// 95th percentile of its counterpart in independent features (Horn 1965; Glorfeld
// 1995). In a common-factor model only unique variance is noise, and that is taken
// to be what one factor leaves.
func (s Spectrum) parallelRatios(commonFactors bool) []float64 {
	const z95 = 1.645
	d := float64(s.D)
	rank := min(s.N-1, d)
	ratios := make([]float64, max(0, min(len(s.Values), int(rank-1))))
	unique := s.Noise()
	for j := range ratios {
		// The fixed diagonal spreads the eigenvalues as a rank of one less would.
		mean, sd := noiseEigenvalue(rank-1, max(s.N-1, d), j+1)
		if ratios[j] = s.Values[j] / (d / rank * (mean + z95*sd)); commonFactors && j > 0 {
			ratios[j] /= unique[1]
		}
	}
	return ratios
}

// parallelCount returns how many ratios exceed 1 before one does not.
func parallelCount(ratios []float64) int {
	return slices.IndexFunc(append(slices.Clip(ratios), 0), func(r float64) bool { return r <= 1 })
}

// edgeValues is how many eigenvalues after a gap show the spacing of the noise.
const edgeValues = 5

// gapRatios returns λₖ − λₖ₊₁ for k = 1, 2, … over the most that noise of any
// covariance leaves there. Near its edge such a spectrum is linear in j^⅔, and
// the bound is twice the slope (Onatski 2010). The last fifth of the spectrum is
// left out: near copies among the features make gaps there.
func (s Spectrum) gapRatios() []float64 {
	ratios := make([]float64, max(0, min(len(s.Values)-edgeValues, 4*min(s.D, int(s.N))/5)))
	for at := range ratios {
		var x [edgeValues]float64
		for i := range x {
			x[i] = math.Pow(float64(at+1+i), 2.0/3)
		}
		_, slope := stat.LinearRegression(x[:], s.Values[at+1:][:edgeValues], nil, false)
		// The least divisor stands for the accuracy of the eigenvalues, which may tie.
		ratios[at] = (s.Values[at] - s.Values[at+1]) / max(-2*slope, 1e-5*s.Values[at])
	}
	return ratios
}

// gapCount returns the last k whose ratio exceeds 1, or 0.
func gapCount(ratios []float64) int {
	k := len(ratios)
	for k > 0 && ratios[k-1] <= 1 {
		k--
	}
	return k
}

// overNoise returns how many standard deviations eigenvalue k+j lies above where it
// would be if all after the first k were white noise, if the spectrum reaches it.
func (s Spectrum) overNoise(k, j int) (excess float64, ok bool) {
	n, left := s.N-1-float64(k), float64(s.D-k)
	rank := min(n, left)
	if len(s.Values) < k+j || rank < float64(j) {
		return 0, false
	}
	mean, sd := noiseEigenvalue(rank, max(n, left), j)
	return (s.Values[k+j-1]/(s.Noise()[k]*left/rank) - mean) / sd, true
}

// hasFloor reports whether k components leave a noise floor: eigenvalues that are
// as flat as white noise's, and that either fill most of the space or lie well
// below the components. The spectrum is in units of the model's noise.
func (s Spectrum) hasFloor(k int, commonFactors bool) bool {
	const flat = 5 // standard deviations above the mean under white noise
	left := s.D - k
	// The second is tested, since the first may be a component that was too weak to choose.
	if excess, ok := s.overNoise(k, min(2, left)); !ok || excess > flat {
		return false
	}
	// A common factor needs three features to be identified (Anderson and Rubin 1956).
	if 3*k <= s.D || !commonFactors && 2*k <= s.D {
		return true
	}
	// The narrower the floor, the larger the step that it needs: near copies among
	// the features put one or two low eigenvalues under a spectrum of any shape.
	step := s.Values[k-1] / s.Values[k]
	return (step >= 2 || !commonFactors && s.hasElbowAt(k)) && 5*left >= s.D && left > 1 || step >= 10 && 10*left >= s.D
}

// hasElbowAt reports whether the log of a whole spectrum falls much faster just before
// eigenvalue k+1 than from there to its end. One with no floor falls fastest at the end.
func (s Spectrum) hasElbowAt(k int) bool {
	const sharp = 2 // the ratio of the falls, over the same number of eigenvalues
	steps := s.D - 1 - k
	return len(s.Values) == s.D && steps <= k && math.Log(s.Values[k-steps]/s.Values[k]) >= sharp*math.Log(s.Values[k]/s.Values[s.D-1])
}
