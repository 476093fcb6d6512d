package ppca

import (
	"cmp"
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// mostRestarts is the most starts that a PPCA fit takes by default.
const mostRestarts = 8

// restart returns the best of a converged PPCA fit and those from other starts.
// Once one of those does better, it tries as many as it may.
func (f *fitter) restart(ctx context.Context, best lingauss.Outcome, patterned bool) (lingauss.Outcome, error) {
	const patience = 200
	if f.k == 0 || f.Start != nil || f.Method == MethodTextbookEM || best.Iterations == f.MaxIter {
		return best, nil
	}
	margin, starts := f.margin(), f.startsAfter(best, patterned)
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
			best, starts = other, cmp.Or(f.Starts, mostRestarts)
			best.Iterations, best.Trace = first.Iterations+1, first.Trace
		}
	}
	if best.Iterations > first.Iterations && settings.Progress != nil {
		settings.Progress(best)
	}
	return best, nil
}

// startsAfter returns how many starts to take, counting the one that led to first.
// A small table with many holes often has several local maxima. A large one has
// them when its holes are patterned or an axis hangs on one feature, and then
// the first climb is seldom short.
func (f *fitter) startsAfter(first lingauss.Outcome, patterned bool) int {
	const manyHoles, longClimb, whenDoubtful = 0.25, 20, 3
	long, budget := first.Iterations > longClimb, 3e6
	if long {
		budget *= whenDoubtful
	}
	switch {
	case long && (patterned || f.lopsided(first.Components[0])):
		return f.entrants(whenDoubtful, mostRestarts, budget)
	case f.columns.Cells() < (1-manyHoles)*f.columns.Weight*float64(f.d):
		return f.entrants(1, mostRestarts, budget)
	}
	return max(1, f.Starts)
}

// lopsided reports whether an axis of c hangs on one feature, as an outlier or
// large units make it. Rows that lack the feature leave such an axis free to
// explain something else, and each choice is a local maximum.
func (f *fitter) lopsided(c lingauss.Component) bool {
	const mostLeverage = 0.8
	q := lingauss.NewConditioner(f.Backend, f.Workers, c).Q
	leverages := make([]float64, f.d)
	for i := range q.Rows {
		for j, x := range dense.Row(q, i) {
			leverages[j] += x * x
		}
	}
	return floats.Max(leverages) > mostLeverage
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
