package ensemble

import "github.com/goppca/goppca/ppca/internal/lingauss"

// The search spends by a count of operations, never by the clock, so that its result
// does not depend on the machine. One is a flop of a matrix product; a core does 5e10 a second.
const (
	// widestFull is the most features of a full covariance, and mostNumbers what those of
	// a model may hold in all, which is 40 MB of its file.
	widestFull, mostNumbers = 768, 1 << 21

	trialPass = 1e9  // an E-step over the rows on which candidates are tried
	finalPass = 1e10 // one over the rows to which those chosen are fitted
	dearest   = 5e10 // one that is not worth taking
	filling   = 1e12 // the filling of the whole table
)

// A shape is a table's size, with the share of its cells that a fold has missing.
type shape struct {
	n, d    int
	missing float64
}

func (s shape) transposed() shape { return shape{s.d, s.n, s.missing} }

// rowCost is the cost of conditioning a full covariance on a row.
func (s shape) rowCost() float64 {
	d, h := float64(s.d), s.missing*float64(s.d)
	return 4*d*(d+lingauss.ScalarCost) + h*h*(3*h+2*lingauss.ScalarCost)
}

// passCost is the cost of an iteration for a full covariance.
func (s shape) passCost() float64 {
	d := float64(s.d)
	return float64(s.n)*s.rowCost() + 20*d*d*d
}

// rowsFor returns how many rows an E-step of the given cost takes. They are never so
// few as to leave a full covariance in doubt.
func (s shape) rowsFor(cost float64) int {
	const perFeature = 10
	return min(s.n, max(perFeature*s.d, int(cost/s.rowCost())))
}

// affordsFull reports whether a full covariance can be tried, and can fill the table.
func (s shape) affordsFull() bool {
	return s.d <= widestFull && shape{s.rowsFor(trialPass), s.d, s.missing}.passCost() <= dearest && float64(s.n)*s.rowCost() <= 2*filling
}

// mostFull returns how many full covariances a model may have.
func (s shape) mostFull() int {
	return max(1, min(mostNumbers/(s.d*s.d), int(filling/(float64(s.n)*s.rowCost()))))
}

// mostPartitions returns how many mixtures to average. That evens out the chance in their
// fits, which is less where there are more cells, and dearer.
func (s shape) mostPartitions() int {
	const fewest, cells = 2, 1 << 17
	return max(fewest, cells/(s.n*s.d))
}

// mostAxes returns how many axes a component of low rank may have. Filling factorises a
// k×k matrix for each row.
func (s shape) mostAxes() int {
	const most = 192 // beyond which the factorisations leave the cache
	k := min(most, s.n-1, s.d-1)
	for k > 1 && (s.d*k > 2*mostNumbers || float64(s.n)*float64(k*k)*(float64(3*k)+2*s.missing*float64(s.d)) > filling) {
		k--
	}
	return k
}

// bayesAxes returns how many axes to fit by variational Bayes, which keeps a few packed
// matrices for each feature, and adds one for each cell or hole in a pass of the given cost.
func (s shape) bayesAxes(pass float64) int {
	const generous, perFeature = 48, 500 // axes, and the cost of an entry of those, which is mostly memory
	listed := float64(s.n) * float64(s.d) * min(s.missing, 1-s.missing)
	k := min(generous, s.mostAxes(), min(s.n, s.d)/2)
	for k > 1 && float64(k*k)*(8*listed+3*float64(k*s.n)+perFeature*float64(s.d)) > pass {
		k--
	}
	return k
}
