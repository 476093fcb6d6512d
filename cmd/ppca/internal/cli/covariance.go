package cli

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func covarianceFlag(cmd *cobra.Command, rows *uint) {
	cmd.Flags().UintVar(rows, "covariance", 0, "the table is the covariance or correlation matrix of `N` rows")
}

// fitCovariance fits a table that is a covariance matrix.
func (j *fitJob) fitCovariance(ctx context.Context) (*ppca.Model, error) {
	if j.flags.auto.k || j.flags.auto.groups {
		return nil, usagef("auto needs the rows themselves, so it does not go with --covariance")
	}
	data, err := j.readAll(ctx, j.table)
	if err != nil {
		return nil, err
	}
	cov, err := data.symmetric()
	if err != nil {
		return nil, err
	}
	if dependsOnUnits(&j.flags.options) {
		variances := make([]float64, data.Width)
		for i := range variances {
			variances[i] = cov.At(i, i)
		}
		j.warnOfDominance(variances, data.features)
	}
	opt, err := j.fitOptions(&j.flags, j.table.Features())
	if err != nil {
		return nil, err
	}
	m, err := ppca.FitCovariance(ctx, cov, nil, float64(j.flags.covariance), j.flags.k, opt)
	if j.console.clear(); err != nil {
		return nil, data.locate(err)
	}
	return m.WithFeatures(data.features)
}

// symmetric returns a square table as a symmetric matrix. Of each pair of cells
// across the diagonal, one may be missing.
func (d dataset) symmetric() (*mat.SymDense, error) {
	const rounding = 1e-6
	if d.Rows != d.Width {
		return nil, fmt.Errorf("a covariance matrix is square, and the table has %d rows and %d features", d.Rows, d.Width)
	}
	x, cov := d.Matrix(), mat.NewSymDense(d.Rows, nil)
	for i := range d.Rows {
		for j := range i + 1 {
			value, mirror := x.At(i, j), x.At(j, i)
			if math.IsNaN(value) {
				value = mirror
			}
			switch {
			case math.IsNaN(value):
				return nil, fmt.Errorf("%s, column %q: the covariance is missing", d.Place(i), d.features[j])
			case math.Abs(value-mirror) > rounding*math.Sqrt(x.At(i, i))*math.Sqrt(x.At(j, j)):
				return nil, fmt.Errorf("%s, column %q: the covariance is %v, but %v across the diagonal; the rows must be in the order of the features",
					d.Place(i), d.features[j], value, mirror)
			}
			cov.SetSym(i, j, value)
		}
	}
	return cov, nil
}
