package em

import (
	"context"
	"slices"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Shrunk is the [Objective] of one Gaussian with a full covariance: its posterior
// density under a conjugate prior. Its mixtures are one [lingauss.Factored] component.
type Shrunk struct {
	Rows    *lingauss.Sorted
	Prior   lingauss.Shrinkage
	Freedom float64 // of Student's t; 0 for a Gaussian
	Rough   bool    // as in lingauss.Precision
	Backend backend.Backend
	Workers int

	// Next is the EM iterate after the best point so far. It is better still, and a run
	// of a few iterations should end there.
	Next lingauss.Component

	best      float64
	precision lingauss.Precision
	sums      []lingauss.Scatter // one for each worker
}

// Evaluate implements [Objective].
func (o *Shrunk) Evaluate(ctx context.Context, p *Point, m lingauss.Mixture) error {
	c, n, be := m.Components[0], len(o.Rows.Rows), o.Backend.WithWorkers(1)
	d, precision := len(c.Mean), &o.precision
	precision.Set(o.Backend.WithWorkers(o.Workers), c)
	precision.Rough = o.Rough
	if o.sums == nil {
		o.sums = make([]lingauss.Scatter, min(lingauss.Share(o.Workers, n*d*(d+8*lingauss.ScalarCost)), 1+n/lingauss.SweepRows))
	}
	// The rows grow dearer in order, so the workers take their blocks in turn.
	err := parallel.Try(len(o.sums), func(w int) error {
		o.sums[w].Reset(d)
		for lo := w * lingauss.SweepRows; lo < n && ctx.Err() == nil; lo += len(o.sums) * lingauss.SweepRows {
			o.sums[w].Add(be, precision, o.Rows, lo, min(lo+lingauss.SweepRows, n), o.Freedom)
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for w := 1; w < len(o.sums); w++ {
		o.sums[0].Merge(&o.sums[w])
	}
	size := m.Size()
	*p = Point{Mixture: m, Gradient: slices.Grow(p.Gradient[:0], size)[:size], Step: slices.Grow(p.Step[:0], size)[:size]}
	p.Value = o.Prior.Solve(o.Backend.WithWorkers(o.Workers), c, precision, &o.sums[0], n, m.Part(p.Gradient, 0), m.Part(p.Step, 0))
	p.Slope = vec.Dot(p.Gradient, p.Step)
	if o.Next.Mean == nil || p.Value > o.best {
		o.best, o.Next = p.Value, o.Move(p, p.Step).Components[0]
	}
	return nil
}

// Move implements [Objective].
func (o *Shrunk) Move(p *Point, v []float64) lingauss.Mixture { return p.Moved(v, nil, 1) }

// Vanishing implements [Objective]. The prior bounds the covariance below.
func (o *Shrunk) Vanishing(lingauss.Mixture, float64) bool { return false }

// Prune implements [Objective]. The prior shrinks every axis, and drops none.
func (o *Shrunk) Prune(context.Context, *Point) (m lingauss.Mixture, pruned bool, err error) {
	return m, false, nil
}

// Escape implements [Objective]. No axis collapses.
func (o *Shrunk) Escape(_ context.Context, m lingauss.Mixture) (lingauss.Mixture, bool, error) {
	return m, false, nil
}
