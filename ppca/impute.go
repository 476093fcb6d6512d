package ppca

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ImputeTo sets the n×d dst to x with each hole at its mean given the row's
// observed cells, which are copied bit for bit. Unless sd is nil, it is set to
// the standard deviation of each filled cell, noise included, and to 0 at the
// observed cells. That does not count the uncertainty of the model's parameters.
func (m *Model) ImputeTo(dst, sd *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	outputs, want := []output{{dst, m.d}}, vec.WantNothing
	if sd != nil {
		outputs, want = append(outputs, output{sd, m.d}), vec.WantInverse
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
		var signal blas64.General
		if w.Blocks[0].Missing() > 0 {
			signal = dense.Reuse(&w.first, w.N, m.d)
			w.Signal(signal)
		}
		for i := range w.N {
			out := w.copyRow(dst.RawRowView(first+i), i)
			for _, j := range w.holes {
				out[j] = dense.Row(signal, i)[j]
			}
			if sd != nil {
				w.deviations(sd.RawRowView(first+i), out, i)
			}
		}
		return nil
	})
}

// copyRow copies row i of the block to out, and lists its holes in w.holes.
func (w *workspace) copyRow(out []float64, i int) []float64 {
	copy(out, w.Blocks[0].Row(i))
	w.holes = w.Blocks[0].AppendHoles(w.holes[:0], i)
	return out
}

// deviations sets sd for row i, given its filled cells. In a mixture the
// variance is that within the groups plus that between them.
func (w *workspace) deviations(sd, filled []float64, i int) {
	clear(sd)
	if len(w.holes) == 0 {
		return
	}
	variances := dense.Reuse(&w.second, 1, len(w.holes)).Data
	for g := range w.Blocks {
		share := w.Share(g, i)
		if share == 0 {
			continue
		}
		w.Blocks[g].HoleVariances(variances, i, w.holes)
		for h, j := range w.holes {
			if share < 1 {
				gap := w.Blocks[g].Expected(i, int(j)) - filled[j]
				variances[h] += gap * gap
			}
			sd[j] += share * variances[h]
		}
	}
	for _, j := range w.holes {
		sd[j] = math.Sqrt(sd[j])
	}
}
