package spectrum

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A goal is the relative accuracy wanted of the noise variance and of WWᵀ.
type goal struct {
	noise, loadings float64
	single          bool // the promise is that for float32
	features        int  // the noise variance is the residual shared among these, less k
}

// goal leaves room within the promise for rounding, and in float32 for quantising.
func (t *table) goal(s Settings) goal {
	switch {
	case s.Rough:
		return goal{noise: 1e-2, loadings: 0.3, features: t.d}
	case t.chunk.Single:
		return goal{noise: 3e-7, loadings: 4e-6, single: true, features: t.d}
	}
	return goal{noise: 5e-9, loadings: 7e-7, features: t.d}
}

// remainder returns what is left of the promise when the eigensolver has met g. Errors
// in σ² add up, and those in WWᵀ, which are independent, add in squares.
func (g goal) remainder() goal {
	noise, loadings := 1e-8, 1e-6
	if g.single {
		noise, loadings = 1e-6, 1e-5
	}
	g.noise, g.loadings = noise-g.noise, math.Sqrt(loadings*loadings-g.loadings*g.loadings)
	return g
}

const (
	// clearGap is the relative gap after the k-th eigenvalue from which the
	// leading subspace counts as determined.
	clearGap = 0.01

	// normFloor is the residual norm |Sv − λv| that rounding alone causes in a matrix of trace 1.
	normFloor = 8 * epsilon

	// residualFloor is the least residual that can be told from the rounding of
	// a trace of 1.
	residualFloor = 1e-12
)

// valueError bounds the error of a Rayleigh quotient that lies gap above the
// unwanted eigenvalues, and whose vector has the given residual norm.
func valueError(norm, gap float64) float64 {
	if gap <= norm {
		return norm
	}
	return norm * norm / gap
}

// excess returns the factor by which the residual norms of k approximate eigenpairs, of
// a matrix of trace 1, must fall to meet the goal. values holds one more than
// k, and the vectors can lean only on eigenvalues up to unwanted.
//
// A vector with residual norm r leans by at most r/gap (Davis and Kahan), and its value
// is out by at most r²/gap.
func (g goal) excess(values, norms []float64, unwanted float64) float64 {
	k := len(norms)
	residual := max(1-floats.Sum(values[:k]), residualFloor)
	noise := residual / float64(g.features-k)
	var valueErrors, leans, norm float64
	for j, value := range values[:k] {
		norm += (value - noise) * (value - noise)
		if norms[j] <= normFloor {
			continue
		}
		valueErrors += valueError(norms[j], value-unwanted)
		lean := norms[j] * (value - noise) / max(value-unwanted, clearGap*value, normFloor)
		leans += 2 * lean * lean
	}
	loadings := g.loadingsAt(values[k-1], values[k])
	return math.Sqrt(max(valueErrors/(g.noise*residual), leans/(loadings*loadings*max(norm, normFloor))))
}

// loadingsAt returns the goal for WWᵀ, given the last eigenvalue kept and the next.
func (g goal) loadingsAt(last, next float64) float64 {
	if next > (1-0.9*clearGap)*last {
		return max(g.loadings, 1e-4) // the data itself barely settles the last axis
	}
	return g.loadings
}

// mayHideCopies reports whether width of the values are so nearly equal that
// there may be more of them, which would displace the last by enough to matter.
func (g goal) mayHideCopies(values []float64, width int) bool {
	k := len(values)
	negligible := max(g.noise*(1-floats.Sum(values))/float64(k), normFloor)
	for i := range k - width {
		if values[i+width-1] > (1-1e-3)*values[i] && values[i]-values[k-1] > negligible {
			return true
		}
	}
	return false
}
