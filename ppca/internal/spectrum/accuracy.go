package spectrum

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A goal is the relative accuracy wanted of the noise variance and of WWᵀ.
type goal struct {
	noise, loadings float64
	single          bool    // the promise is that for float32
	locked          float64 // the sum of the squares of the values found before, which WWᵀ also has
	features        int     // the noise variance is the residual shared among these, less k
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

// pairErrors bounds the error of a Rayleigh quotient, in a matrix of trace 1, and how far its
// vector leans on eigenvalues up to unwanted (Davis and Kahan), given its residual norm.
func pairErrors(value, norm, unwanted float64) (err, lean float64) {
	if norm <= normFloor {
		return 0, 0
	}
	return valueError(norm, value-unwanted), norm / max(value-unwanted, clearGap*value, normFloor)
}

// excess returns the factor by which the residual norms of k approximate eigenpairs, of
// a matrix of trace 1, must fall to meet the goal. values holds one more than
// k, and the vectors can lean only on eigenvalues up to unwanted.
func (g goal) excess(values, norms []float64, unwanted float64) float64 {
	errs, leans := make([]float64, len(norms)), make([]float64, len(norms))
	for j, norm := range norms {
		errs[j], leans[j] = pairErrors(values[j], norm, unwanted)
	}
	return g.excessOf(values, errs, leans)
}

// excessOf is excess, given each pair's pairErrors.
func (g goal) excessOf(values, errs, leans []float64) float64 {
	k := len(errs)
	residual := residualOf(values[:k])
	noise := residual / float64(g.features-k)
	wrong, norm := 0.0, g.locked
	for j, value := range values[:k] {
		square := (value - noise) * (value - noise)
		wrong, norm = wrong+2*square*leans[j]*leans[j], norm+square
	}
	loadings := g.loadingsAt(values[k-1], values[k])
	return math.Sqrt(max(floats.Sum(errs)/(g.noise*residual), wrong/(loadings*loadings*max(norm, normFloor))))
}

// residualOf returns what some eigenvalues leave of a trace of 1.
func residualOf(values []float64) float64 { return max(1-floats.Sum(values), residualFloor) }

// loadingsAt returns the goal for WWᵀ, given the last eigenvalue kept and the next.
func (g goal) loadingsAt(last, next float64) float64 {
	if next > (1-0.9*clearGap)*last {
		return max(g.loadings, 1e-4) // the data itself barely settles the last axis
	}
	return g.loadings
}

// mayHideCopies reports whether width of the values, from the i-th on, are so nearly equal that
// there may be more of them, which would displace the last by enough to matter.
func (g goal) mayHideCopies(values, norms []float64, i, width int) bool {
	negligible := max(g.noise*(1-floats.Sum(values))/float64(len(values)), normFloor)
	least, last := values[i+width-1], values[len(values)-1]
	// Far above the last, a loose goal is met before even a broad cluster has been told apart.
	suspect := least > (1-1e-3)*values[i] || least > 2*last
	return suspect && unresolved(values[i:i+width], norms[i:i+width]) && values[i]-last > negligible
}

// unresolved reports whether as many Ritz values as a block has vectors may stand for more
// eigenvalues. Those that lie far further apart than their residual norms have been told
// apart, and another among them would have been too.
func unresolved(values, norms []float64) bool {
	return values[0]-values[len(values)-1] < max(10*floats.Max(norms), 1e-5*values[0])
}
