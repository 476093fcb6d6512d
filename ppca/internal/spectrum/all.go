package spectrum

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

// All returns every eigenvalue of src that is more than rounding, each to about
// six digits or better. The result has no Vectors and no Residual, and Rank is
// the number of Values. It ignores s.K, and takes the SVD route if that is asked
// for or needed, and otherwise Gram. It fails as Leading does.
func All(ctx context.Context, src data.Source, s Settings) (*Result, error) {
	if s.Route != SVD {
		s.Route = Gram
	}
	return withTable(src, s, func(t *table) (*Result, error) {
		e, err := t.all(ctx, s.Route)
		if err != nil {
			return nil, err
		}
		r, err := t.result(ctx, e, s, t.arithmeticFloor())
		if err == nil {
			r.Rank = len(r.Values)
		}
		return r, err
	})
}

func (t *table) all(ctx context.Context, route Route) (*estimate, error) {
	if route == Gram {
		g, err := t.gram(ctx)
		if err != nil {
			return nil, err
		}
		varying := len(slices.DeleteFunc(slices.Clone(t.Variance), func(v float64) bool { return v == 0 }))
		e := &estimate{values: make([]float64, min(t.fullRank(), varying)), vectors: dense.New(0, t.size), route: Gram}
		if err := t.be.Eigen(ctx, upper(g), e.values, e.vectors); err != nil {
			return nil, err
		}
		e.trace = floats.Sum(e.values)
		if len(e.values) == 0 || e.values[len(e.values)-1] > 1e-9*e.values[0] {
			return e, nil
		}
	}
	root, err := t.root(ctx)
	if err != nil {
		return nil, err
	}
	return t.ofRoot(ctx, root, t.size, 0)
}
