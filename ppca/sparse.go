package ppca

import (
	"context"
	"errors"

	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/rows"
)

// restart returns the best of a converged PPCA fit and those from random starts.
// A small table with many holes often has several local maxima. A large one
// seldom does, and gets no restarts unless Options.Starts asks.
func (f *fitter) restart(ctx context.Context, best lingauss.Outcome) (lingauss.Outcome, error) {
	const manyHoles, patience = 0.25, 200
	sparse := f.columns.Cells() < (1-manyHoles)*f.columns.Weight*float64(f.d)
	if f.Starts == 0 && !sparse || f.k == 0 || f.Start != nil || f.Method == MethodTextbookEM || best.Iterations == f.MaxIter {
		return best, nil
	}
	c := &contest{fitter: f}
	first, settings := best, f.loopSettings()
	quiet := settings
	quiet.Progress, quiet.MaxIter = nil, min(f.MaxIter, max(patience, 2*first.Iterations))
	for i := 1; i < f.entrants(1, 8, 3e6); i++ {
		other, err := lingauss.Iterate(ctx, lingauss.Single(f.randomStart(uint64(i))), f.eStep(), quiet)
		if err != nil && !errors.Is(err, lingauss.ErrUnbounded) {
			return best, err
		}
		if other.Converged && other.LogLikelihood > best.LogLikelihood+c.margin() {
			best = other
			best.Iterations, best.Trace = first.Iterations+1, first.Trace
		}
	}
	if best.Iterations > first.Iterations && settings.Progress != nil {
		settings.Progress(best)
	}
	return best, nil
}

// checkDetermined fails if the observed cells are too few to pin down a
// k-dimensional plane, so that one can pass through them all. Each row puts a
// constraint on the plane for each cell beyond its first k. Such data may still
// have a local maximum, so this only explains noise that has kept falling.
func (f *fitter) checkDetermined(ctx context.Context) error {
	constraints := 0
	err := rows.Visit(ctx, f.data, 1, 1, func(_ int, run rows.Chunk, lo, hi int) error {
		missing, err := run.Check(lo, hi)
		constraints += max(0, f.d-missing-f.k)
		return err
	})
	if err == nil && constraints <= (f.k+1)*(f.d-f.k) {
		return unbounded(f.k)
	}
	return err
}
