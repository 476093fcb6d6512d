package spectrum

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file deals with a k beyond the rank of the signal. The eigenvalues of noise crowd
// so closely that Lanczos is slow on them, and its early Ritz values give no warning.

// noiseSteps is about how many steps k pairs take if the last lie among those of noise.
// The gap across a block of them goes as (width/size)^⅔, and the steps as its inverse root.
func noiseSteps(size, k, width int) float64 {
	return 6.5*math.Cbrt(float64(size)/float64(width)) + 2*float64(k)/float64(width)
}

// harmless is the share of the trace at which the signal does not swamp the noise in a lower precision.
const harmless = 0.1

// noiseEdge returns the largest eigenvalue of pure noise over the mean one (Marchenko and Pastur).
func noiseEdge(size, lines int) float64 {
	return math.Pow(1+math.Sqrt(float64(size)/float64(lines)), 2)
}

// countSignals returns how many of the leading values of a matrix of trace 1 lie above
// the noise that they leave.
func countSignals(values []float64, edge float64, size int) (signals int) {
	left := 1.0
	for j, value := range values {
		if left -= value; value > edge*left/float64(size-j-1) {
			signals = j + 1
		}
	}
	return signals
}

// foreseesNoise sets t.noiseShare, and reports true, if a few rows show a signal that ends
// abruptly before the k-th value. That saves the steps in which reachesNoise would find out. It does
// not look if that would add much to the given cost. A wrong guess costs only time.
func (t *table) foreseesNoise(ctx context.Context, k int, s Settings, cost float64) bool {
	const (
		widest = 384 // columns of the sample
		abrupt = 3   // times the noise's reach above its mean, by which the last value must stand out
	)
	n, d, c := min(2*k+32, t.n), min(widest, t.d), t.costs()
	if s.Rough || t.noiseShare > 0 || t.locked.Rows > 0 || n >= d || c.eigen(n, k)+float64(n*n*d)/c.flops > cost/40 {
		return false
	}
	g, err := t.sampleGram(ctx, n, d, s)
	trace, values := diagonalSum(g), make([]float64, k)
	if err != nil || trace < tiny || t.be.Eigen(ctx, upper(g), values, dense.New(0, n)) != nil {
		return false
	}
	vec.Scale(values, 1/trace)
	edge := 1.05 * noiseEdge(n, d) // which so few values overstep by chance
	signals := countSignals(values, edge, n-1)
	share := 1 - floats.Sum(values[:signals])
	if signals == 0 || signals == k || share < harmless || values[signals-1] < (1+abrupt*(edge-1))*share/float64(n-1-signals) {
		return false
	}
	t.noiseShare = share
	return true
}

// reachesNoise reports that the k-th value will be noise, and that another plan then
// costs less than the steps that remain. It works long before there are k Ritz values:
// one well above the noise shows within two steps, so the signal is all in hand when
// two bring none. r is the latest Ritz pairs, if there are as many as k.
func (l *iteration) reachesNoise(ctx context.Context, r ritz) (_ bool, err error) {
	width := l.width
	const largest = 96 // vectors, up to which Ritz pairs cost little
	remaining := (noiseSteps(l.size, l.k, width) - float64(l.steps)) * float64(width)
	if l.edge == 0 || l.m == 0 || l.plan.start.Rows > 0 || l.wrong != nil || l.signals >= l.k || remaining <= cmp.Or(l.plan.noiseBudget, l.plan.budget) {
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
	signals := countSignals(r.values[:len(r.norms)], l.edge, l.size)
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

// keepSignal sets l.signal to the pairs that would swamp the noise, which has the given share of
// the trace, in a lower precision. It fails if they have yet to take shape.
func (l *iteration) keepSignal(r ritz, signals int, share float64) (ok bool) {
	const rough = 1e-4 // the residual norm, over the value, from which sharpen is quick
	strong, left := 0, 1.0
	for ; strong < signals && share < harmless*left; strong++ {
		left -= r.values[strong]
	}
	if strong == 0 {
		return true
	}
	for j := strong + 1; j <= signals; j++ { // end at the widest gap
		if r.values[j]/r.values[j-1] < r.values[strong]/r.values[strong-1] {
			strong = j
		}
	}
	for j, value := range r.values[:strong] {
		if r.norms[j] > rough*value {
			return false
		}
	}
	values := floats.ScaleTo(make([]float64, strong), l.trace, r.values[:strong])
	vectors := dense.New(strong, l.size)
	l.be.Gemm(blas.NoTrans, blas.NoTrans, 1, dense.Rows(r.mix, 0, strong), dense.Rows(l.basis, 0, l.m), 0, vectors)
	l.signal = &estimate{
		values: values, vectors: vectors, next: l.trace * (r.values[strong] + r.norms[strong]),
		trace: l.trace, residual: share * l.trace,
	}
	return true
}

// sharpen takes steps of subspace iteration from the pairs of e until they use up only a
// tenth of the goal. It fails with errSlow if a few do not do.
func (t *table) sharpen(ctx context.Context, e *estimate, g goal) error {
	const (
		steps, margin = 3, 0.1
		faintest      = 100 * residualFloor // share of the trace that is surely more than rounding
	)
	k := len(e.values)
	z, h, mix := dense.New(k, t.size), dense.New(k, k), dense.New(k, k)
	for range steps {
		if err := t.multiply(ctx, z, e.vectors); err != nil {
			return err
		}
		o := t.orthogonaliser(0)
		dense.Copy(h, o.remove(z, e.vectors))
		if err := t.be.Eigen(ctx, upper(h), e.values, mix); err != nil {
			return err
		}
		o.turn(mix, e.vectors)
		o.turn(mix, z)
		e.residual = e.trace - floats.Sum(e.values)
		sharp := e.residual > faintest*e.trace
		for j, value := range e.values {
			slope := dense.Row(z, j)
			vec.Scale(slope, 1/value)
			vec.Axpy(dense.Row(e.vectors, j), 1, slope)
			squares := vec.Dot(slope, slope)
			lean := math.Sqrt(squares) * e.next / (value - e.next) // that the step leaves
			e.values[j], e.residual = value+value*squares, e.residual-value*squares
			sharp = sharp && lean >= 0 && lean*value <= margin*g.loadings*e.values[0] && lean*lean*value <= margin*g.noise*e.residual/float64(k)
		}
		if o.finish(e.vectors, 0); sharp {
			return nil
		}
	}
	return errSlow
}

// besideSignal seeks the rest of k pairs in what t.signal leaves of the data, where a
// lower precision has its digits to spend on the noise.
func (t *table) besideSignal(ctx context.Context, k int, s Settings) (*estimate, error) {
	all, share := t.signal, t.noiseShare
	t.signal = nil
	defer func() {
		t.locked, t.lockedSquares, t.trace, t.noiseShare, t.nearly = blas64.General{}, 0, all.trace, share, blas64.General{}
	}()
	if err := t.sharpen(ctx, all, t.goal(s)); err != nil {
		return nil, err
	}
	t.locked, t.lockedSquares, t.trace = all.vectors, vec.Dot(all.values, all.values), all.residual
	t.noiseShare = min(share*all.trace/all.residual, 1)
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
