package ppca

import (
	"context"
	"slices"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// checkVarying refuses a constant feature under diagonal noise.
func (f *fitter) checkVarying() error {
	if j := slices.Index(f.columns.Variance, 0); j >= 0 && f.Noise == Diagonal {
		return &ColumnError{j, "is constant, and factor analysis needs every feature to vary"}
	}
	return nil
}

// fitFactors fits factor analysis by EM, from PPCA of the standardised data.
func (f *fitter) fitFactors(ctx context.Context) (*Model, error) {
	if err := f.checkVarying(); err != nil {
		return nil, err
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
	outcome, err := f.climb(ctx, start, f.floor())
	if err != nil {
		return nil, err
	}
	return f.fromFloored(ctx, outcome, f.floor())
}
