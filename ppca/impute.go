package ppca

import (
	"errors"
	"math"
	"slices"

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
		out := part(dst, first, w.N)
		w.Blocks[0].CopyTo(out)
		if sd != nil {
			dense.Clear(part(sd, first, w.N))
		}
		if w.Blocks[0].Missing() == 0 {
			return nil
		}
		for i := range w.N {
			if w.Blocks[0].Observed(i) == m.d {
				continue
			}
			w.holes = w.Blocks[0].AppendHoles(w.holes[:0], i)
			w.fill(dense.Row(out, i), i)
			if sd != nil {
				w.deviations(sd.RawRowView(first+i), dense.Row(out, i), i)
			}
		}
		return nil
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

// deviations sets the cells w.holes of sd, which are zero, given the filled row
// i. In a mixture the variance is that within the groups plus that between them.
func (w *workspace) deviations(sd, filled []float64, i int) {
	expected, variances := w.perHole(&w.first), w.perHole(&w.second)
	for g := range w.Blocks {
		share := w.Share(g, i)
		if share == 0 {
			continue
		}
		w.Blocks[g].HoleVariances(variances, i, w.holes)
		if share < 1 {
			w.Blocks[g].Expected(expected, i, w.holes)
		}
		for h, j := range w.holes {
			if share < 1 {
				gap := expected[h] - filled[j]
				variances[h] += gap * gap
			}
			sd[j] += share * variances[h]
		}
	}
	for _, j := range w.holes {
		sd[j] = math.Sqrt(sd[j])
	}
}
