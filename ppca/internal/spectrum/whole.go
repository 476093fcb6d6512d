package spectrum

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas"

	"github.com/goppca/goppca/internal/dense"
)

// whole returns every eigenpair on the table's smaller side, about as accurately as
// an SVD would. With a full basis in hand it need not deflate the data: it takes the
// Gram matrix of the lines' coordinates along the vectors whose values were too small
// to be reliable, which has a scale of its own, and repeats.
func (t *table) whole(ctx context.Context, s Settings) (*estimate, error) {
	e, err := t.byGram(ctx, t.size, s)
	if err != nil || len(e.values) == 0 {
		return e, err
	}
	count, floor := t.fullRank(), t.arithmeticFloor()*e.trace
	for lo := 0; lo < count; {
		top := e.values[lo]
		settled := slices.IndexFunc(e.values[lo:count], func(value float64) bool { return value < reliable*top })
		if settled < 0 {
			break
		}
		lo += settled
		// The other vectors lean on a settled one by rounding in top over its value.
		floor = max(floor, t.arithmeticFloor()*top*(top/e.values[lo-1]))
		values, vectors := e.values[lo:], dense.Rows(e.vectors, lo, t.size)
		m := len(values)
		err := t.sweep(ctx, t.schedule(m*m, 3*float64(m), productSpan), func(w *worker, b block) {
			w.be.Syrk(blas.NoTrans, 1, t.coordinates(w, b, vectors), 1, upper(w.sum(m, m)))
		})
		if err != nil {
			return nil, err
		}
		g, turn := t.total(), dense.New(m, m)
		if diagonalSum(g) <= floor {
			count = lo
			break
		}
		if err := t.be.Eigen(ctx, upper(g), values, turn); err != nil {
			return nil, err
		}
		t.orthogonaliser(0).turn(turn, vectors)
	}
	if e.values, e.residual = e.values[:count], 0; t.wide {
		e.vectors = dense.Rows(e.vectors, 0, count) // the others cannot be lifted
	}
	e.sort()
	return e, nil
}
