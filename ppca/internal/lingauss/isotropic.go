package lingauss

import "slices"

// Isotropic noise is the same for every feature, after division by a scale that
// is nil for ones.

// SmallestNoise keeps whitening, and products of variances, in range.
const SmallestNoise = 1e-300

// Isotropic returns the noise of each of d features in the input's units.
func Isotropic(variance float64, scale []float64, d int) []float64 {
	noise := slices.Repeat([]float64{variance}, d)
	for j, s := range scale {
		noise[j] *= s * s
	}
	return noise
}

// MeanVariance returns the mean of the variances after division by scale.
func MeanVariance(variances, scale []float64) float64 {
	sum := 0.0
	for j, v := range variances {
		if scale != nil {
			v /= scale[j] * scale[j]
		}
		sum += v
	}
	return sum / float64(len(variances))
}

// Pool returns the isotropic noise that has the same mean as the variances.
func Pool(variances, scale []float64) []float64 {
	return Isotropic(MeanVariance(variances, scale), scale, len(variances))
}
