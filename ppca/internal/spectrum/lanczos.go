package spectrum

import (
	"cmp"
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// An operator sets each row of dst to a positive semidefinite matrix times that
// row of v, and returns the matrix's trace.
type operator func(dst, v blas64.General) (trace float64, err error)

var (
	errSlow   = errors.New("spectrum: a direct route is quicker from here")
	errHidden = errors.New("spectrum: an eigenvalue may be repeated more often than the block is wide")
)

// lanczos estimates k eigenpairs of op, which acts on lines, by block Lanczos with full
// reorthogonalisation and thick restarts. It fails with errSlow when it expects
// to need more products than p allows.
func (t *table) lanczos(ctx context.Context, k int, s Settings, p plan, op operator) (*estimate, error) {
	l := &iteration{
		orthogonaliser: t.orthogonaliser(s.Seed),
		op:             op, size: t.size, lines: t.lines(), k: k, goal: t.goal(s), rough: s.Rough, plan: p,
	}
	if p.exact != nil { // nothing else has a share of the promise
		l.goal.noise, l.goal.loadings = 1.8*l.goal.noise, 1.3*l.goal.loadings
	}
	if t.lockedSquares > 0 {
		l.goal.locked = t.lockedSquares / t.trace / t.trace
	}
	if !s.Rough && t.lines() > 0 {
		l.edge = noiseEdge(t.size, t.lines())
	}
	e, err := l.run(ctx, min(p.width, t.size))
	if l.noiseShare > 0 && t.noiseShare == 0 {
		t.noiseShare, t.signal = l.noiseShare, l.signal
	}
	if errors.Is(err, errHidden) {
		// A block finds as many copies of an eigenvalue as it has vectors.
		return l.run(ctx, min(k, t.size))
	}
	return e, err
}

// An iteration is the state of block Lanczos. The operator is divided by its
// trace, so that no decision depends on the units.
type iteration struct {
	*orthogonaliser
	op      operator
	size, k int
	lines   int
	rough   bool
	seen    int // copies of an eigenvalue that the first block can find
	goal    goal
	plan    plan
	edge    float64 // the noiseEdge, or 0

	basis        blas64.General // orthonormal rows: m that have been multiplied, then the next block
	m            int
	coupled      int            // the first vector whose product leans on the next block
	room         int            // the most rows that basis may have
	width        int            // of the next block
	projected    blas64.General // the operator in the basis, in its lower triangle
	coupling     blas64.General // how the products of the last few vectors lean on the next block
	scratch, mix []float64
	images       []float64
	trace        float64
	steps        int
	products     int // vectors multiplied

	// For each vector that has had an exact product, how far the rounded one was out, and how far
	// the vector had moved by the last restart.
	wrong, moved []float64

	signals, lastSignal int       // Ritz values above those of noise, and the step at which the last appeared
	noiseShare          float64   // of the trace, once the k-th value is found to be noise
	signal              *estimate // the pairs that then swamp the noise, or nil
}

func (l *iteration) run(ctx context.Context, width int) (*estimate, error) {
	l.begin(width)
	for due := l.k + l.plan.spare + 1; ; {
		for l.m < min(due, l.size) && !l.full() {
			if slow, err := l.reachesNoise(ctx, ritz{}); err != nil || slow {
				return nil, cmp.Or(err, errSlow)
			}
			if err := l.step(); err != nil {
				return nil, err
			}
			if l.trace < tiny {
				return &estimate{route: Krylov, passes: l.steps}, nil
			}
		}
		wanted := l.k + 2*guards
		if l.full() {
			wanted = min(max(wanted, (l.k+l.room)/2-2*l.width), l.room-2*l.width)
		}
		r, err := l.ritz(ctx, wanted, l.width)
		switch {
		case err != nil:
			return nil, err
		case l.plan.exact != nil && l.room == l.size:
			return nil, errCoarse
		case l.m == l.size:
			return l.estimate(r, 0), nil // the basis spans the whole space
		}
		excess, unwanted := l.excess(r)
		if l.plan.exact != nil && l.wrong == nil {
			const patience = 8 // steps, in which reachesNoise may find a signal to lock
			if excess /= l.leeway(r); residualOf(r.values[:l.k]) < krylovMargin && (excess <= 1 || l.steps >= patience) {
				return nil, errFaint
			}
		}
		switch {
		case excess > 1 && l.isLost(r):
			l.plan.spare = min(guards, len(r.norms)-l.k) // without which a refinement would misjudge the gap
			return l.estimate(r, 0), errCoarse
		case excess > 1:
			if due, err = l.nextCheck(ctx, r, excess); err != nil {
				return nil, err
			}
		case l.wrong != nil:
			return l.estimate(r, unwanted), nil
		case l.needsWiderBlock(r):
			return nil, errHidden
		case l.plan.exact == nil:
			return l.estimate(r, unwanted), nil
		default:
			if err := l.correct(ctx, r); err != nil {
				return nil, err
			}
			due = l.m
		}
	}
}

// needsWiderBlock reports whether copies of a value before the last may have been missed.
func (l *iteration) needsWiderBlock(r ritz) bool {
	for i := range l.k - l.seen {
		if l.goal.mayHideCopies(r.values[:l.k], r.norms, i, l.seen) {
			return true
		}
	}
	return false
}

// begin makes the first block.
func (l *iteration) begin(width int) {
	l.width, l.seen, l.m, l.coupled = width, width, 0, 0
	l.basis, l.projected, l.coupling = blas64.General{}, blas64.General{}, blas64.General{}
	if l.room = max(l.plan.basis, 2*l.k+2*guards+6*width); l.plan.exact != nil {
		l.room = max(l.room, 3*l.k+3*guards+2*width+1) // for two blocks after correct
	}
	l.grow(l.room)
	start := dense.Rows(l.basis, 0, width)
	if l.plan.start.Rows == width {
		dense.Copy(start, l.plan.start)
	} else {
		randomise(start.Data, l.rng)
	}
	l.extend(start, blas64.General{})
}

// full reports whether another step needs a restart. A basis that can fill the space never does.
func (l *iteration) full() bool { return l.m+2*l.width > l.room && l.room < l.size }

// nextCheck returns the m at which to test for convergence again, and restarts if it must.
// It fails with errSlow if the budget will not do.
func (l *iteration) nextCheck(ctx context.Context, r ritz, excess float64) (due int, err error) {
	if slow, err := l.reachesNoise(ctx, r); err != nil || slow {
		return 0, cmp.Or(err, errSlow)
	}
	ahead := stepsAhead(r.values, excess, l.k, l.width)
	if ahead*float64(l.width) > l.plan.budget || float64(l.products) > 2*l.plan.budget {
		return 0, errSlow
	}
	const far = 100 // an excess that takes a correction several steps
	if l.wrong != nil && excess > far && l.room+3*l.width < min(l.size, 8*l.width) {
		l.grow(l.room + 3*l.width) // a restart at every step would halve the rate
	}
	if l.full() {
		l.restart(r)
	}
	if l.wrong != nil {
		return l.m + 1, nil
	}
	if l.plan.costs.inNoise && l.plan.start.Rows == 0 {
		ahead = max(ahead, noiseSteps(l.size, l.k, l.width)-float64(l.steps))
	}
	return l.m + l.width*l.plan.stepsUntilCheck(l.m, ahead), nil
}

// grow makes room for a basis of the given number of vectors.
func (l *iteration) grow(vectors int) {
	l.room = min(vectors, l.size)
	basis, projected := dense.New(l.room, l.size), dense.New(l.room, l.room)
	dense.Copy(basis, l.basis)
	dense.Copy(projected, l.projected)
	l.basis, l.projected = basis, projected
}

// step multiplies the next block, and makes the block after it.
func (l *iteration) step() error {
	z := dense.Reuse(&l.images, min(l.width, l.size-l.m), l.size)
	lo, hi := l.m, l.m+z.Rows
	trace, err := l.op(z, dense.Rows(l.basis, lo, hi))
	if l.trace = trace; err != nil || trace < tiny {
		return err
	}
	l.m, l.steps, l.products = hi, l.steps+1, l.products+z.Rows
	vec.Scale(z.Data, 1/trace)
	// What lies along the earlier vectors is rounding, which extend removes.
	dense.Copy(dense.Slice(l.projected, lo, hi, l.coupled, hi), l.remove(z, dense.Rows(l.basis, l.coupled, hi)))
	dense.Copy(dense.Slice(l.projected, lo, lo+l.coupling.Rows, lo-l.coupling.Cols, lo), l.coupling) // which may be the more exact
	l.coupled = lo

	end := min(hi+z.Rows, l.size)
	next := dense.Rows(l.basis, hi, end)
	l.coupling = dense.New(next.Rows, z.Rows)
	if next.Rows > 0 {
		dense.Copy(next, dense.Rows(z, 0, next.Rows))
		l.extend(next, dense.Rows(l.basis, 0, hi))
		l.be.Gemm(blas.NoTrans, blas.Trans, 1, next, z, 0, l.coupling)
	}
	return nil
}

// stepsAhead predicts the steps that will bring excess down to 1, from the rate
// at which a Chebyshev polynomial parts the k-th value from those a block later.
func stepsAhead(values []float64, excess float64, k, width int) float64 {
	if len(values) < k+width {
		return 1
	}
	beyond := max(values[k+width-1], epsilon*epsilon)
	rate := math.Acosh(1 + 2*max(values[k-1]/beyond-1, 1e-3))
	// Convergence gathers pace as the basis takes in the values that follow.
	return math.Log(excess) / (1.5 * rate)
}
