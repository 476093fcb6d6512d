package spectrum

import (
	"cmp"
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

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
		orthogonaliser: newOrthogonaliser(t.be, s.Seed),
		op:             op, size: t.size, k: k, goal: t.goal(s), plan: p,
	}
	if !s.Rough && t.lines() > 0 {
		l.edge = math.Pow(1+math.Sqrt(float64(t.size)/float64(t.lines())), 2)
	}
	e, err := l.run(ctx, min(p.width, t.size))
	if l.noiseShare > 0 && t.noiseShare == 0 {
		t.noiseShare, t.signal, t.signalIsSingle = l.noiseShare, l.signal, p.precision != inFloat64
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
	goal    goal
	plan    plan
	edge    float64 // the largest eigenvalue of pure noise over the mean one (Marchenko and Pastur), or 0

	basis        blas64.General // orthonormal rows: m that have been multiplied, then the next block
	m            int
	coupled      int            // the first vector whose product leans on the next block
	room         int            // the most rows that basis may need
	projected    blas64.General // the operator in the basis, in its lower triangle
	coupling     blas64.General // how the last block's products lean on the next block
	scratch, mix []float64
	trace        float64
	steps        int
	products     int // vectors multiplied

	signals, lastSignal int       // Ritz values above those of noise, and the step at which the last appeared
	noiseShare          float64   // of the trace, once the k-th value is found to be noise
	signal              *estimate // the pairs that then swamp the noise, or nil
}

// Ritz pairs are the best approximations to eigenpairs within the basis.
type ritz struct {
	values []float64
	norms  []float64      // the lengths of the residuals
	mix    blas64.General // the vectors, in the basis
}

func (l *iteration) run(ctx context.Context, width int) (*estimate, error) {
	l.m, l.coupled, l.basis, l.projected = 0, 0, blas64.General{}, blas64.General{}
	limit := max(l.plan.basis, 2*l.k+4*width)
	if limit+2*width > l.size {
		limit = l.size + 1 // the basis may as well fill the space
	}
	l.room = min(limit+2*width, l.size)
	l.grow(3*l.k + 12*width)
	start := dense.Rows(l.basis, 0, width)
	if l.plan.start.Rows == width {
		dense.Copy(start, l.plan.start)
	} else {
		randomise(start.Data, l.rng)
	}
	l.extend(start, blas64.General{})

	products := dense.New(width, l.size)
	for due := l.k + l.plan.spare + 1; ; {
		if err := l.step(dense.Rows(products, 0, min(width, l.size-l.m))); err != nil {
			return nil, err
		}
		if l.trace < tiny {
			return &estimate{route: Krylov, passes: l.steps}, nil
		}
		full := l.m >= limit
		if l.m < min(due, l.size) && !full {
			if slow, err := l.reachesNoise(ctx, ritz{}, width); err != nil || slow {
				return nil, cmp.Or(err, errSlow)
			}
			continue
		}
		wanted := l.k + l.plan.spare + 1
		if full {
			wanted = (l.k + limit) / 2
		}
		r, err := l.ritz(ctx, wanted, width)
		if err != nil {
			return nil, err
		}
		if l.m == l.size {
			return l.estimate(r), nil // the basis spans the whole space
		}
		excess := l.goal.excess(r.values[:l.k+1], r.norms[:l.k], r.values[l.k]+r.norms[l.k])
		if excess <= 1 {
			if width < l.k && l.goal.mayHideCopies(r.values[:l.k], width) {
				return nil, errHidden
			}
			return l.estimate(r), nil
		}
		if slow, err := l.reachesNoise(ctx, r, width); err != nil || slow {
			return nil, cmp.Or(err, errSlow)
		}
		ahead := stepsAhead(r.values, excess, l.k, width)
		if ahead*float64(width) > l.plan.budget || float64(l.products) > 2*l.plan.budget {
			return nil, errSlow
		}
		if full {
			l.restart(r)
		}
		if l.plan.costs.inNoise && l.plan.start.Rows == 0 {
			ahead = max(ahead, noiseSteps(l.size, l.k, width)-float64(l.steps))
		}
		due = l.m + width*l.plan.stepsUntilCheck(l.m, ahead)
	}
}

// grow makes room for a basis of the given number of vectors.
func (l *iteration) grow(vectors int) {
	vectors = min(vectors, l.room)
	basis, projected := dense.New(vectors, l.size), dense.New(vectors, vectors)
	dense.Copy(basis, l.basis)
	dense.Copy(projected, l.projected)
	l.basis, l.projected = basis, projected
}

// step multiplies the next block into z, and makes the block after it.
func (l *iteration) step(z blas64.General) error {
	lo, hi := l.m, l.m+z.Rows
	trace, err := l.op(z, dense.Rows(l.basis, lo, hi))
	if l.trace = trace; err != nil || trace < tiny {
		return err
	}
	l.m, l.steps, l.products = hi, l.steps+1, l.products+z.Rows
	vec.Scale(z.Data, 1/trace)
	// What lies along the earlier vectors is rounding, which extend removes.
	dense.Copy(dense.Slice(l.projected, lo, hi, l.coupled, hi), l.remove(z, dense.Rows(l.basis, l.coupled, hi)))
	l.coupled = lo

	end := min(hi+z.Rows, l.size)
	if end > l.basis.Rows {
		l.grow(end + end/2)
	}
	next := dense.Rows(l.basis, hi, end)
	l.coupling = dense.New(next.Rows, z.Rows)
	if next.Rows > 0 {
		dense.Copy(next, dense.Rows(z, 0, next.Rows))
		l.extend(next, dense.Rows(l.basis, 0, hi))
		l.be.Gemm(blas.NoTrans, blas.Trans, 1, next, z, 0, l.coupling)
	}
	return nil
}

// ritz returns the leading Ritz pairs, and width more values if there are any.
func (l *iteration) ritz(ctx context.Context, pairs, width int) (ritz, error) {
	if pairs = min(pairs, l.m); l.mix == nil && pairs > 0 {
		l.scratch, l.mix = make([]float64, 0, (l.basis.Rows+1)*(l.basis.Rows+16)), make([]float64, 0, pairs*l.basis.Rows)
	}
	r := ritz{values: make([]float64, min(pairs+width, l.m)), norms: make([]float64, pairs), mix: dense.Reuse(&l.mix, pairs, l.m)}
	t := padded(&l.scratch, l.m, l.m)
	vec.Transpose(t, dense.Slice(l.projected, 0, l.m, 0, l.m))
	if err := l.be.Eigen(ctx, upper(t), r.values, r.mix); err != nil {
		return r, err
	}
	leak := make([]float64, l.coupling.Rows)
	for j := range r.norms {
		vec.MulVec(leak, l.coupling, dense.Row(r.mix, j)[l.m-l.coupling.Cols:])
		r.norms[j] = math.Sqrt(vec.Dot(leak, leak))
	}
	return r, nil
}

// vectors returns the first n Ritz vectors.
func (l *iteration) vectors(r ritz, n int) blas64.General {
	v := dense.New(n, l.size)
	l.be.Gemm(blas.NoTrans, blas.NoTrans, 1, dense.Rows(r.mix, 0, n), dense.Rows(l.basis, 0, l.m), 0, v)
	return v
}

// restart shrinks the basis to the Ritz vectors and the next block.
func (l *iteration) restart(r ritz) {
	keep := r.mix.Rows
	dense.Copy(l.basis, l.vectors(r, keep))
	dense.Copy(dense.Rows(l.basis, keep, l.m), dense.Rows(l.basis, l.m, l.m+l.coupling.Rows))
	clear(l.projected.Data)
	for i, value := range r.values[:keep] {
		dense.Row(l.projected, i)[i] = value
	}
	l.m, l.coupled = keep, 0
}

func (l *iteration) estimate(r ritz) *estimate {
	n := l.k + l.plan.spare
	settled := l.k
	for settled < n && r.norms[settled] < 1e-3*r.values[settled] {
		settled++
	}
	vec.Scale(r.values, l.trace)
	e := &estimate{
		values: r.values[:n], vectors: l.vectors(r, n), settled: settled, trace: l.trace,
		residual: l.trace - floats.Sum(r.values[:n]), margin: krylovMargin, route: Krylov, passes: l.steps,
	}
	if len(r.values) > n {
		e.next = r.values[n]
	}
	return e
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
