// Package accuracy judges fitted models by one rule, whoever fitted them.
package accuracy

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca"
)

// PerCell returns the log-likelihood of x under m, per observed cell.
func PerCell(m *ppca.Model, x *mat.Dense) (float64, error) {
	var rows mat.VecDense
	if err := m.Using(backend.Default(), 0).LogProbTo(&rows, x); err != nil {
		return 0, err
	}
	cells := x.RawMatrix().Data
	return floats.SumCompensated(rows.RawVector().Data) / float64(len(cells)-floats.Count(math.IsNaN, cells)), nil
}

// Refine iterates from m far past the default tolerance, to find what a fit left undone.
func Refine(ctx context.Context, x *mat.Dense, m *ppca.Model, noise ppca.Noise) (*ppca.Model, error) {
	_, k := m.Dims()
	return ppca.Fit(ctx, x, k, &ppca.Options{Method: ppca.MethodEM, Noise: noise, Prior: ppca.PriorNone, Start: m, Tol: 1e-11, MaxIter: 60})
}
