package spectrum

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// deviations is how many standard deviations an error may lie beyond its expectation.
const deviations = 4

// A perturbation is the effect on k eigenpairs of random errors in a Gram matrix.
type perturbation struct {
	loadings squareSum // the squared error of WWᵀ
	values   squareSum // that of their sum, in the second order
}

// perturb returns the effect of errors between a kept vector a of e and one that is left
// out, whose variance is given. Such an error enters WWᵀ times (λ₁ − σ²)/(λ₁ − λ₂), and
// λ₁ as its square over λ₁ − λ₂. One between kept vectors enters WWᵀ as it is.
func (t *table) perturb(e *estimate, k int, variance func(a int, other float64) float64) (p perturbation) {
	residual := e.trace - floats.Sum(e.values[:k])
	noise, floor := residual/float64(t.d-k), residual/float64(t.size-k)
	// Past the guards, the eigenvalues are taken to fall at their rate, down to the noise.
	decay := math.Pow(e.values[k+guards-1]/max(e.values[k], tiny), 1.0/(guards-1))
	for a, value := range e.values[:k] {
		// Far from the k-th, a run of values counts as copies of its first.
		for b, other := k, e.values[k]; b < t.size; {
			copies := min(1+(b-k)/guards, t.size-b)
			square, gain := variance(a, other), (value-noise)/max(value-other, clearGap*value)
			p.loadings.addCopies(2*gain*gain*square, copies)
			p.values.addCopies(valueError(math.Sqrt(square), value-other), copies)
			for range copies {
				other *= decay
			}
			b, other = b+copies, max(other, floor)
		}
	}
	return p
}

// forRounding returns what the eigensolver leaves of the promise: nearly all, if it is direct.
func (t *table) forRounding(direct bool) goal {
	g := t.goal(Settings{})
	if direct {
		g.noise, g.loadings = g.noise/5, g.loadings/5
	}
	return g.remainder()
}

// areWithin reports whether the first k pairs of e keep the promise, given a bound on
// the error of the residual in the first order.
func (p *perturbation) areWithin(t *table, e *estimate, k int, inResidual float64) bool {
	g, residual := t.forRounding(e.direct), e.trace-floats.Sum(e.values[:k])
	noise, norm, loadings := residual/float64(t.d-k), t.lockedSquares, g.loadings
	for _, value := range e.values[:k] {
		norm += (value - noise) * (value - noise)
	}
	if t.noiseShare > 0 {
		loadings = g.loadingsAt(e.values[k-1], e.values[k])
	}
	return residual > 0 && inResidual+p.values.bound() <= g.noise*residual && p.loadings.bound() <= loadings*loadings*norm
}

// A squareSum describes a sum of the squares of independent normal errors.
type squareSum struct{ mean, variance float64 }

func (s *squareSum) add(expected float64) { s.addCopies(expected, 1) }

func (s *squareSum) addCopies(expected float64, copies int) {
	s.mean, s.variance = s.mean+float64(copies)*expected, s.variance+2*float64(copies)*expected*expected
}

func (s *squareSum) bound() float64 { return s.mean + deviations*math.Sqrt(s.variance) }
