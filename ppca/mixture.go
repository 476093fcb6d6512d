package ppca

import (
	"context"
	"errors"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// fitMixture fits a mixture by EM.
func (f *fitter) fitMixture(ctx context.Context) (*Model, error) {
	if f.Start == nil {
		return nil, errors.New("ppca: a mixture needs Options.Start")
	}
	settings := f.loopSettings()
	settings.Floor = pooledNoise(uniquenessFloor*pooled(f.columns.Variance, f.scale()), f.scale(), f.d)
	outcome, err := lingauss.Iterate(ctx, f.warmStart(), f.eStep(), settings)
	if err != nil {
		return nil, err
	}
	return f.fromOutcome(ctx, outcome)
}
