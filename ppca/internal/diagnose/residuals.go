package diagnose

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/anomaly"
)

// Residuals are n rows taken apart by a model that was fitted to them, with NaN in
// the holes. If the model is right they are standard normal, short of the degrees
// of freedom that the fit spent. In a mixture each row's group is drawn from its posterior.
type Residuals struct {
	// Z is n×d: how far each cell is from what the rest of its row predicts, in
	// conditional standard deviations. A row's cells are correlated.
	Z blas64.General

	// Noise is n×d: a draw of the whitened noise from its posterior. Under the
	// model its cells are independent, whatever the leverages and the holes.
	Noise blas64.General

	Latent blas64.General // n×k posterior means
	Group  []int
	Groups int
	Spent  float64 // how many rows' worth of each feature the fit used up

	Seed    uint64
	Backend backend.Backend
	Workers int
}

// leastFreedom is the fewest degrees of freedom on which anything is tested.
const leastFreedom = 3

// powers returns the count and the mean square of each column's observed cells.
func powers(a blas64.General) (counts, squares []float64) {
	counts, squares = make([]float64, a.Cols), make([]float64, a.Cols)
	observed(a, func(_, j int, x float64) { counts[j], squares[j] = counts[j]+1, squares[j]+x*x })
	for j, count := range counts {
		squares[j] /= max(count, 1)
	}
	return counts, squares
}

func observed(a blas64.General, f func(i, j int, x float64)) {
	for i := range a.Rows {
		for j, x := range dense.Row(a, i) {
			if !math.IsNaN(x) {
				f(i, j, x)
			}
		}
	}
}

// Tails describe the cells of Z, after each feature is given unit variance.
type Tails struct {
	Kurtosis float64 // 3 for a Gaussian
	Beyond   float64 // the share of cells beyond ±3
	P        float64 // of so large a share
}

// GaussianBeyond is the share of a Gaussian that lies beyond ±3.
var GaussianBeyond = 2 * anomaly.Normal(3)

// Tails measures the tails of the residuals.
func (r *Residuals) Tails() Tails {
	const rounding = 1e-20 // the variance of a feature that is constant
	_, squares := powers(r.Z)
	var cells, fourth, beyond float64
	observed(r.Z, func(_, j int, z float64) {
		if squares[j] > rounding {
			square := z * z / squares[j]
			cells, fourth = cells+1, fourth+square*square
			if square > 9 {
				beyond++
			}
		}
	})
	if cells == 0 {
		return Tails{Kurtosis: 3, P: 1}
	}
	// Of a row's m residuals only m−k are free, so extreme ones come together.
	m := cells / float64(r.Z.Rows)
	free := max(m-float64(r.Latent.Cols), 1) / max(m, 1)
	t := Tails{Kurtosis: fourth / cells, Beyond: beyond / cells, P: 1}
	if beyond > 0 {
		t.P = 1 - anomaly.ChiSquare(2*GaussianBeyond*cells*free, 2*beyond*free) // Poisson
	}
	return t
}

// Variances returns each feature's residual variance over that of all features,
// and the two-sided p-value of that ratio. Heavy tails, given by their kurtosis,
// widen the range that is put down to chance.
func (r *Residuals) Variances(kurtosis float64) (ratios, p []float64) {
	counts, ratios := powers(r.Z)
	free := make([]float64, len(counts))
	for j, count := range counts {
		if count-r.Spent >= leastFreedom {
			free[j] = count - r.Spent
			ratios[j] *= count / free[j]
		}
	}
	pooled := floats.Dot(ratios, free) / floats.Sum(free)
	p = make([]float64, len(counts))
	for j := range p {
		if free[j] == 0 || !(pooled > 0) {
			ratios[j], p[j] = 1, 1
			continue
		}
		ratios[j] /= pooled
		dof := free[j] * 2 / max(2, kurtosis-1)
		above := anomaly.ChiSquare(ratios[j]*dof, dof)
		p[j] = 2 * min(above, 1-above)
	}
	return ratios, p
}

// unitColumns returns the given columns of Noise as rows of unit length, with
// zeros in the holes.
func (r *Residuals) unitColumns(features []int) blas64.General {
	a := dense.New(len(features), r.Noise.Rows)
	for i := range r.Noise.Rows {
		row := dense.Row(r.Noise, i)
		for at, j := range features {
			if !math.IsNaN(row[j]) {
				a.Data[at*a.Stride+i] = row[j]
			}
		}
	}
	for at := range features {
		if length := floats.Norm(dense.Row(a, at), 2); length > 0 {
			floats.Scale(1/length, dense.Row(a, at))
		}
	}
	return a
}

// noisiest returns at most n features, those with the most residual variance.
func (r *Residuals) noisiest(n int) []int {
	_, squares := powers(r.Noise)
	order := make([]int, len(squares))
	floats.Argsort(squares, order)
	return order[max(0, len(order)-n):]
}
