package ppca

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ImputeTo sets the n×d dst to x with each hole at its mean given the row's
// observed cells, which are copied bit for bit. Unless sd is nil, it is set to
// the standard deviation of each filled cell, and to 0 at the observed cells. It
// includes the feature's own noise and the error of the fit, except in a model from
// [New] or [PriorNone], which is taken for the truth.
func (m *Model) ImputeTo(dst, sd *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	outputs, want := []output{{dst, m.d}}, vec.WantNothing
	if sd != nil {
		outputs, want = append(outputs, output{sd, m.d}), m.predictor().Wants()
	}
	if sd != nil && sd == dst {
		return errors.New("ppca: dst and sd are the same matrix")
	}
	data, err := prepare(x, m.d, outputs...)
	if err != nil {
		return err
	}
	return m.eachBlock(data, func(w *workspace, first int) error {
		if err := w.Condition(want); err != nil {
			return err
		}
		out := part(dst, first, w.N)
		w.Blocks[0].CopyTo(out)
		if sd != nil {
			w.predictive.Hold(m.predictor(), &w.Batch, out)
			dense.Clear(part(sd, first, w.N))
		}
		if w.Blocks[0].Missing() == 0 {
			return nil
		}
		for i := range w.N {
			if w.Blocks[0].Observed(i) < m.d {
				w.holes = w.Blocks[0].AppendHoles(w.holes[:0], i)
				w.fill(dense.Row(out, i), i)
			}
		}
		if sd == nil {
			return nil
		}
		return m.predictor().Deviations(&w.predictive, &w.Batch, part(sd, first, w.N), out)
	})
}

// perHole returns a value of unspecified contents for each of w.holes, from *buf.
func (w *workspace) perHole(buf *[]float64) []float64 {
	*buf = slices.Grow((*buf)[:0], len(w.holes))[:len(w.holes)]
	return *buf
}

// fill puts the cells w.holes of row i at their means.
func (w *workspace) fill(row []float64, i int) {
	means, expected := w.perHole(&w.first), w.perHole(&w.second)
	w.Blocks[0].Expected(means, i, w.holes)
	if len(w.Blocks) > 1 {
		vec.Scale(means, w.Share(0, i))
	}
	for g := 1; g < len(w.Blocks); g++ {
		if share := w.Share(g, i); share > 0 {
			w.Blocks[g].Expected(expected, i, w.holes)
			vec.Axpy(means, share, expected)
		}
	}
	for h, j := range w.holes {
		row[j] = means[h]
	}
}
