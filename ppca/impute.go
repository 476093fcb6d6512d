package ppca

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/ensemble"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// ImputeTo sets the n×d dst to x with each hole at its mean given the row's
// observed cells, which are copied bit for bit. Unless sd is nil, it is set to
// the standard deviation of each filled cell, and to 0 at the observed cells. It
// includes the feature's own noise and the error of the fit, except in a model from
// [New] or [PriorNone], which is taken for the truth. A [Transform] applies to both.
func (m *Model) ImputeTo(dst, sd *mat.Dense, x mat.Matrix) error {
	return m.impute(context.Background(), dst, sd, x)
}

func (m *Model) impute(ctx context.Context, dst, sd *mat.Dense, x mat.Matrix) error {
	return m.predict(ctx, dst, sd, x, func(j int, mean, sd float64) (float64, float64) {
		return m.transforms.Inverse(j).CappedMoments(mean, sd, m.widest(j))
	}, 0)
}

// widest returns the most spread that may skew a fill of feature j: twice the variance
// that the feature has before any of its row is seen. An error bar is wider than that
// only by doubt about the fit. An ensemble's curves end in tangents, and need no limit.
func (m *Model) widest(j int) float64 {
	if m.ensemble != nil {
		return math.Inf(1)
	}
	variance, low, high, own := 0.0, math.Inf(1), math.Inf(-1), m.errors()
	for g, c := range m.params.Components {
		v := c.Noise[j]
		if own != nil {
			v = max(v, own.Groups[g].Noise[j])
		}
		for a := range c.W.Rows {
			w := dense.Row(c.W, a)[j]
			v += w * w
		}
		variance, low, high = max(variance, v), min(low, c.Mean[j]), max(high, c.Mean[j])
	}
	return math.Sqrt(2 * (variance + (high-low)*(high-low)/4))
}

// IntervalsTo sets the n×d lower and upper to the limits between which each hole of x
// lies with the given probability, such as 0.95, and to x at its observed cells. Without
// transforms they are the same number of the standard deviations of [Model.ImputeTo]
// either side of its fill. Under a [Transform] they are not symmetric.
func (m *Model) IntervalsTo(lower, upper *mat.Dense, x mat.Matrix, level float64) error {
	if !(level > 0 && level < 1) {
		return fmt.Errorf("ppca: the level is %g: it must lie between 0 and 1", level)
	}
	if upper == nil {
		return errors.New("ppca: the destination is nil")
	}
	z, with := -distuv.UnitNormal.Quantile((1-level)/2), *m
	if m.transforms == nil {
		with.transforms, _ = transform.NewSet([]Transform{{}}, m.d) // which is valid
	}
	return with.predict(context.Background(), lower, upper, x, func(j int, mean, sd float64) (float64, float64) {
		back := with.transforms.Inverse(j)
		return back.At(mean - z*sd), back.At(mean + z*sd)
	}, 1)
}

// predict sets the holes of dst to their means, and those of second, unless it is nil,
// to their standard deviations. Under transforms they get what finish makes of those.
// An observed cell is copied to dst, and times the given factor to second.
func (m *Model) predict(ctx context.Context, dst, second *mat.Dense, x mat.Matrix, finish func(feature int, mean, sd float64) (float64, float64), factor float64) (err error) {
	defer guard(&err)
	outputs, want := []output{{dst, m.d}}, vec.WantNothing
	if second != nil {
		outputs = append(outputs, output{second, m.d})
	}
	if second != nil || m.transforms != nil {
		want = m.predictor().Wants()
	}
	if second != nil && second == dst {
		return errors.New("ppca: the two destinations are the same matrix")
	}
	src, err := prepare(x, m.d, outputs...)
	if err != nil {
		return err
	}
	return m.eachFill(ctx, src, dst, want, func(w *workspace, out blas64.General, first int) error {
		var sd blas64.General
		if second != nil {
			sd = part(second, first, out.Rows)
		} else if m.transforms == nil {
			return m.moments(w, out, sd)
		} else {
			sd = dense.Reuse(&w.spread, out.Rows, m.d)
		}
		dense.Clear(sd)
		if err := m.moments(w, out, sd); err != nil || m.transforms == nil {
			return err
		}
		w.eachGiven(func(i, j int, x float64) {
			if a, b := &dense.Row(out, i)[j], &dense.Row(sd, i)[j]; math.IsNaN(x) {
				*a, *b = finish(j, *a, *b)
			} else {
				*a, *b = x, factor*x+0 // not −0
			}
		})
		return nil
	})
}

// eachFill calls f with each block of dst, set to the transformed rows of src. Unless the
// model is an ensemble, which takes suspect cells for holes, w is conditioned on them.
func (m *Model) eachFill(ctx context.Context, src data.Chunk, dst *mat.Dense, want vec.Want, f func(w *workspace, out blas64.General, first int) error) error {
	if m.ensemble == nil {
		return m.eachBlock(ctx, src, func(w *workspace, first int) error {
			if err := w.Condition(want); err != nil {
				return err
			}
			w.Blocks[0].CopyTo(part(dst, first, w.N))
			return f(w, part(dst, first, w.N), first)
		})
	}
	return m.visit(ctx, src, ensemble.BlockRows(m.d), func(w *workspace, run data.Chunk, lo, hi, first int) error {
		if _, err := run.Check(lo, hi); err != nil {
			return err
		}
		out := part(dst, first, hi-lo)
		run.CopyTo(out, lo, 0)
		m.members().SetAside(&w.ensemble, w.given, out)
		return f(w, out, first)
	})
}

// eachGiven calls f on each cell of the block as it came.
func (w *workspace) eachGiven(f func(i, j int, x float64)) {
	for i := range w.given.Rows {
		for j, x := range dense.Row(w.given, i) {
			f(i, j, x)
		}
	}
}

// moments sets the holes of out to their means, and those of sd, unless it is empty, to
// their standard deviations.
func (m *Model) moments(w *workspace, out, sd blas64.General) error {
	if m.ensemble != nil {
		return m.members().Fill(&w.ensemble, out, sd)
	}
	if w.Blocks[0].Missing() == 0 {
		return nil
	}
	if sd.Rows > 0 {
		w.predictive.Hold(m.predictor(), &w.Batch, out)
	}
	for i := range w.N {
		if w.Blocks[0].Observed(i) < m.d {
			w.holes = w.Blocks[0].AppendHoles(w.holes[:0], i)
			w.fill(dense.Row(out, i), i)
		}
	}
	if sd.Rows == 0 {
		return nil
	}
	return m.predictor().Deviations(&w.predictive, &w.Batch, sd, out)
}

// fill puts the cells w.holes of row i at their means.
func (w *workspace) fill(row []float64, i int) {
	means := dense.Reuse(&w.first, 1, len(w.holes)).Data
	w.Expected(means, dense.Reuse(&w.second, 1, len(w.holes)).Data, i, w.holes)
	for h, j := range w.holes {
		row[j] = means[h]
	}
}
