package spectrum

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/vec"
)

// This file deals with a k beyond the rank of the signal. The eigenvalues of noise crowd
// so closely that Lanczos is slow on them, and its early Ritz values give no warning.

// noiseSteps is about how many steps k pairs take if the last lie among those of noise.
// The gap across a block of them goes as (width/size)^⅔, and the steps as its inverse root.
func noiseSteps(size, k, width int) float64 {
	return 6.5*math.Cbrt(float64(size)/float64(width)) + 2*float64(k)/float64(width)
}

// reachesNoise reports that the k-th value will be noise, and that another plan then
// costs less than the steps that remain. It works long before there are k Ritz values:
// one well above the noise shows within two steps, so the signal is all in hand when
// two bring none. r is the latest Ritz pairs, if there are as many as k.
func (l *iteration) reachesNoise(ctx context.Context, r ritz, width int) (_ bool, err error) {
	const largest = 96 // vectors, up to which Ritz pairs cost little
	remaining := (noiseSteps(l.size, l.k, width) - float64(l.steps)) * float64(width)
	if l.edge == 0 || l.plan.start.Rows > 0 || l.signals >= l.k || remaining <= cmp.Or(l.plan.noiseBudget, l.plan.budget) {
		return false, nil
	}
	if r.values == nil {
		if l.m > largest {
			return false, nil
		}
		if r, err = l.ritz(ctx, l.m, 0); err != nil {
			return false, err
		}
	}
	signals, left := 0, 1.0
	for j, value := range r.values[:len(r.norms)] {
		if left -= value; value > l.edge*left/float64(l.size-j-1) {
			signals = j + 1
		}
	}
	if signals > l.signals {
		l.signals, l.lastSignal = signals, l.steps
	}
	if l.signals >= l.k || l.steps < max(l.lastSignal, 1)+2 || l.signals+2*width > l.m {
		return false, nil
	}
	share := 1 - floats.Sum(r.values[:signals])
	if !l.keepSignal(r, signals, share) {
		return false, nil
	}
	l.noiseShare = share
	return true, nil
}

// keepSignal sets l.signal to the pairs that would swamp the noise, which has the
// given share of the trace, in a lower precision. It fails if they have yet to converge.
func (l *iteration) keepSignal(r ritz, signals int, share float64) (ok bool) {
	const (
		harmless = 0.2 // share of the trace at which the noise is not swamped
		margin   = 0.1 // of the goal, which these pairs may use up
	)
	strong, left := 0, 1.0
	for ; strong < signals && share < harmless*left; strong++ {
		value, norm := r.values[strong], r.norms[strong]
		gap := value - l.edge*share/float64(l.size-signals)
		if norm > margin*l.goal.loadings*gap*r.values[0]/value || valueError(norm, gap) > margin*l.goal.noise*share/float64(signals) {
			return false
		}
		left -= value
	}
	if strong > 0 {
		values := floats.ScaleTo(make([]float64, strong), l.trace, r.values[:strong])
		l.signal = &estimate{values: values, vectors: l.vectors(r, strong), trace: l.trace, residual: left * l.trace}
	}
	return true
}

// besideSignal seeks the rest of k pairs in what t.signal leaves of the data, where a
// lower precision has its digits to spend on the noise.
func (t *table) besideSignal(ctx context.Context, k int, s Settings) (*estimate, error) {
	all, share := t.signal, t.noiseShare
	t.signal = nil
	defer func() {
		t.locked, t.lockedSquares, t.trace, t.noiseShare, t.nearly = blas64.General{}, 0, all.trace, share, blas64.General{}
	}()
	if t.signalIsSingle {
		if err := t.polish(ctx, all); err != nil {
			return nil, err
		}
	}
	t.locked, t.lockedSquares, t.trace = all.vectors, vec.Dot(all.values, all.values), all.residual
	t.noiseShare, t.slow = min(share*all.trace/all.residual, 1), true
	e, err := t.solve(ctx, k-len(all.values), s)
	if err != nil {
		return nil, err
	}
	if !e.trusted(s) || len(e.values) < k-len(all.values) {
		return nil, errSlow
	}
	all.apart, all.route, all.passes = len(all.values), e.route, e.passes
	t.append(all, e)
	return all, nil
}
