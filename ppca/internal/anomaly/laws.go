package anomaly

import (
	"math"

	"gonum.org/v1/gonum/mathext"
)

// ChiSquare returns P(X > x) for X ~ χ²(dof).
func ChiSquare(x, dof float64) float64 {
	if !(x > 0 && dof > 0) {
		return 1
	}
	return mathext.GammaIncRegComp(dof/2, min(x, math.MaxFloat64)/2)
}

// Normal returns P(Z > z) for a standard normal Z.
func Normal(z float64) float64 { return math.Erfc(z/math.Sqrt2) / 2 }

// F returns P(X > x) for X ~ F(d1, d2).
func F(x, d1, d2 float64) float64 { return math.Exp(LogF(x, d1, d2)) }

// LogF returns the logarithm of F, which stays finite where F underflows.
func LogF(x, d1, d2 float64) float64 {
	if !(x > 0 && d1 > 0 && d2 > 0) {
		return 0
	}
	odds, a, b := min(x*d1/d2, 1e300), d2/2, d1/2
	logFront := -(a+b)*math.Log1p(odds) + b*math.Log(odds) - mathext.Lbeta(a, b)
	if odds > (b+1)/(a+1) {
		return logFront - math.Log(a*betaFraction(1/(1+odds), a, b))
	}
	return math.Log1p(-math.Exp(logFront) / (b * betaFraction(odds/(1+odds), b, a)))
}

// betaFraction evaluates, by Lentz's method, the continued fraction that divides
// xᵃ(1−x)ᵇ/(a·B(a, b)) in the incomplete beta function (DLMF 8.17.22).
func betaFraction(x, a, b float64) float64 {
	const tiny, mostTerms = 1e-300, 1 << 16
	value, upper, lower := 1.0, 1.0, 0.0
	for m := 0.0; m < mostTerms; m++ {
		before := value
		odd := -(a + m) * (a + b + m) * x / ((a + 2*m) * (a + 2*m + 1))
		even := (m + 1) * (b - m - 1) * x / ((a + 2*m + 1) * (a + 2*m + 2))
		for _, term := range [2]float64{odd, even} {
			upper, lower = 1+term/upper+tiny, 1/(1+term*lower+tiny)
			value *= upper * lower
		}
		if math.Abs(value-before) < 1e-13*math.Abs(value) {
			break
		}
	}
	return value
}
