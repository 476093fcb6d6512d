package choose

import "math"

// A Spectrum is the covariance, with divisor N, of N rows of D features.
type Spectrum struct {
	N        float64
	D        int
	Values   []float64 // the leading eigenvalues, positive and largest first
	Residual float64   // the sum of the others
	LogScale float64   // Σ log of what each feature was divided by
}

// Noise returns σ² for each k up to len(Values), or to D−1 if that is less. It
// is 0 where k leaves no residual.
func (s Spectrum) Noise() []float64 {
	noise, left := make([]float64, len(s.Values)+1), s.Residual
	for k := len(s.Values); k >= 0; k-- {
		if noise[k] = left / float64(max(s.D-k, 1)); k > 0 {
			left += s.Values[k-1]
		}
	}
	return noise[:min(len(noise), s.D)]
}

// LogNorms returns log |2πC| for each k that Noise has.
func (s Spectrum) LogNorms() []float64 {
	norms := s.Noise()
	sum := float64(s.D)*math.Log(2*math.Pi) + 2*s.LogScale
	for k, noise := range norms {
		if k > 0 {
			sum += math.Log(s.Values[k-1])
		}
		norms[k] = sum + float64(s.D-k)*math.Log(noise)
	}
	return norms
}

// Evidence returns, for each k up to most, the Laplace approximation to the log
// evidence of Minka (2000, revised 2008) under the diffuse limit of its prior,
// less a term that does not depend on k. It needs all the eigenvalues that are
// not zero, more than most of them, and N > 1.
func (s Spectrum) Evidence(most int) []float64 {
	n, d := s.N, float64(s.D)
	unbias, noise := math.Log(n/(n-1)), s.Noise()
	evidence := make([]float64, most+1)
	var logValues, logPrior, logHessian float64
	for at := range evidence {
		k := float64(at)
		if at > 0 {
			value := s.Values[at-1]
			logValues += math.Log(value) + unbias
			half, _ := math.Lgamma((d - k + 1) / 2)
			logPrior += half - math.Ln2 - (d-k+1)/2*math.Log(math.Pi)

			// The Hessian has a factor N(λᵢ − λⱼ)(1/λ̂ⱼ − 1/λ̂ᵢ) for each i ≤ k and j > i,
			// in which λ̂ⱼ is the noise for j > k. These parts stay as k grows.
			logHessian += (d-k)*math.Log(n) + (d-float64(len(s.Values)))*math.Log(value)
			for _, smaller := range s.Values[at:] {
				logHessian += math.Log(value * s.gap(value, smaller))
			}
			for _, larger := range s.Values[:at-1] {
				logHessian += math.Log(s.gap(larger, value)/value) - unbias
			}
		}
		if at > 0 && s.tied(s.Values[at-1], noise[at]) {
			evidence[at] = evidence[at-1] // the new axis has no loading, so the model is the same
			continue
		}
		withNoise := logHessian
		for _, value := range s.Values[:at] {
			withNoise += (d - k) * (math.Log(s.gap(value, noise[at])/noise[at]) - unbias)
		}
		angles := d*k - k*(k+1)/2
		evidence[at] = logPrior - (n-1)/2*(logValues+(d-k)*(math.Log(noise[at])+unbias)) - withNoise/2 +
			(angles+k)/2*math.Log(2*math.Pi) - k/2*math.Log(n-1) + 1.5*k*math.Ln2 - math.Log(d-k)/2
	}
	return evidence
}

// gap returns 1 − smaller/larger. Between tied eigenvalues the likelihood is
// flat in the angle, and Laplace's method would give infinity. Then gap returns
// the value at which that method gives the angle's whole range, π.
func (s Spectrum) gap(larger, smaller float64) float64 {
	if s.tied(larger, smaller) {
		return math.Sqrt(2 / (math.Pi * s.N))
	}
	return 1 - smaller/larger
}

// tied reports whether two eigenvalues are far closer than sampling leaves them.
func (s Spectrum) tied(larger, smaller float64) bool {
	return 1-smaller/larger < max(0.02/math.Sqrt(s.N), 1e-9)
}
