package ppca

import (
	"context"
	"errors"

	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/rows"
)

// restart returns the best of a converged PPCA fit and those from other starts.
// A small table with many holes often has several local maxima. A large one gets
// other starts only if its holes are patterned and the first was far from a
// maximum, and then more of them if one does better.
func (f *fitter) restart(ctx context.Context, best lingauss.Outcome, patterned bool) (lingauss.Outcome, error) {
	const manyHoles, longClimb, patience, usual, most, budget = 0.25, 20, 200, 3, 8, 3e6
	sparse := f.columns.Cells() < (1-manyHoles)*f.columns.Weight*float64(f.d)
	doubtful := patterned && best.Iterations > longClimb
	if f.Starts == 0 && !sparse && !doubtful || f.k == 0 || f.Start != nil || f.Method == MethodTextbookEM || best.Iterations == f.MaxIter {
		return best, nil
	}
	margin, starts := (&contest{fitter: f}).margin(), f.entrants(1, most, budget)
	if doubtful {
		starts = f.entrants(usual, most, budget)
	}
	first, settings := best, f.loopSettings()
	for i := 1; i < starts; i++ {
		start, err := f.otherStart(ctx, i, patterned)
		if err != nil {
			return best, err
		}
		other, err := f.challenge(ctx, lingauss.Single(start), best.LogLikelihood+margin, max(patience, 2*first.Iterations))
		if err != nil && !errors.Is(err, lingauss.ErrUnbounded) {
			return best, err
		}
		if other.Converged && other.LogLikelihood > best.LogLikelihood+margin {
			best, starts = other, f.entrants(most, most, budget)
			best.Iterations, best.Trace = first.Iterations+1, first.Trace
		}
	}
	if best.Iterations > first.Iterations && settings.Progress != nil {
		settings.Progress(best)
	}
	return best, nil
}

// challenge climbs from start, but stops short of the top unless it has passed bar.
func (f *fitter) challenge(ctx context.Context, start lingauss.Mixture, bar float64, iterations int) (lingauss.Outcome, error) {
	const loose = 0.02
	settings := f.loopSettings()
	settings.Progress, settings.MaxIter, settings.Tol = nil, min(f.MaxIter, iterations), max(f.Tol, loose)
	outcome, err := lingauss.Iterate(ctx, start, f.eStep(), settings)
	if err != nil || outcome.LogLikelihood <= bar {
		return outcome, err
	}
	settings.Tol = f.Tol
	return lingauss.Iterate(ctx, outcome.Mixture, f.eStep(), settings)
}

// otherStart returns start i, for i ≥ 1. Patterned holes get two with fewer spare
// axes than the first had, and the rest are random.
func (f *fitter) otherStart(ctx context.Context, i int, patterned bool) (lingauss.Component, error) {
	if patterned && i <= 2 {
		return f.roomyStart(ctx, (2-i)*(f.spareAxes()+1)/3)
	}
	return f.randomStart(uint64(i)), nil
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
