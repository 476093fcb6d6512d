package ppca

import (
	"context"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ResponsibilitiesTo sets the n×G dst to the probability of each of the G
// groups given each row's observed cells,
//
//	p(g|x) = π_g·p(x|g) / p(x)
//
// A row with none gets the weights π of the groups.
func (m *Model) ResponsibilitiesTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.apply(dst, m.Groups(), x, func(w *workspace, out blas64.General) error {
		if err := w.Condition(vec.WantNothing); err != nil {
			return err
		}
		for i := range w.N {
			for g := range out.Cols {
				dense.Row(out, i)[g] = w.Share(g, i)
			}
		}
		return nil
	})
}

// Labels returns the likeliest group of each row, counted from 0.
func (m *Model) Labels(x mat.Matrix) (_ []int, err error) {
	defer guard(&err)
	data, err := prepare(x, m.d)
	if err != nil {
		return nil, err
	}
	labels := make([]int, data.N)
	err = m.eachBlock(context.Background(), data, func(w *workspace, first int) error {
		if err := w.Condition(vec.WantNothing); err != nil {
			return err
		}
		for i := range w.N {
			labels[first+i] = w.Likeliest(i)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return labels, nil
}
