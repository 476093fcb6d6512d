package ppca

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// uniquenessFloor is the least share of a feature's variance that is noise.
const uniquenessFloor = 1e-6

// fitFactors fits factor analysis by EM, from PPCA of the standardised data.
func (f *fitter) fitFactors(ctx context.Context) (*Model, error) {
	if j := slices.Index(f.columns.Variance, 0); j >= 0 {
		return nil, &ColumnError{j, "is constant, and factor analysis needs every feature to vary"}
	}
	var start lingauss.Mixture
	if f.Start != nil {
		start = f.warmStart()
	} else {
		c, err := f.filledStart(ctx, f.data, f.columns, true)
		if err != nil {
			return nil, err
		}
		start = lingauss.Single(c)
	}
	settings := f.loopSettings()
	settings.Floor = floats.ScaleTo(make([]float64, f.d), uniquenessFloor, f.columns.Variance)
	outcome, err := lingauss.Iterate(ctx, start, f.eStep(), settings)
	if err != nil {
		return nil, err
	}
	return f.fromOutcome(ctx, outcome)
}
