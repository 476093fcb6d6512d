package ppca

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// firstStart returns where EM begins, and whether that allows for patterned holes.
func (f *fitter) firstStart(ctx context.Context) (_ lingauss.Mixture, patterned bool, err error) {
	switch {
	case f.Start != nil:
		return f.warmStart(), false, nil
	case !f.holes():
		return lingauss.Single(f.randomStart(0)), false, nil
	}
	c, patterned, err := f.roughStart(ctx)
	return lingauss.Single(c), patterned, err
}

// roughStart returns the filled start, or a roomy one if the holes are patterned.
func (f *fitter) roughStart(ctx context.Context) (c lingauss.Component, patterned bool, err error) {
	if f.k > 0 && f.Method != MethodTextbookEM {
		if patterned, err = f.patterned(ctx); err != nil {
			return c, false, err
		}
	}
	spare := 0
	if patterned {
		spare = f.spareAxes()
	}
	c, err = f.roomyStart(ctx, spare)
	return c, patterned, err
}

// warmStart returns Options.Start, with its noise pooled if the fit's is.
func (f *fitter) warmStart() lingauss.Mixture {
	start := f.Start.params
	if f.Noise == Isotropic {
		scale := f.scale()
		start.Components = slices.Clone(start.Components)
		for g, c := range start.Components {
			start.Components[g].Noise = pooledNoise(pooled(c.Noise, scale), scale, f.d)
		}
	}
	return start
}

// randomStart returns random loadings with little noise. With as much noise as
// the data has variance, the first steps would shrink the weak axes to nothing.
func (f *fitter) randomStart(stream uint64) lingauss.Component {
	random, scale := rand.New(rand.NewPCG(f.Seed, stream)), f.scale()
	variance := pooled(f.columns.Variance, scale)
	sd := lingauss.Roots(pooledNoise(variance/float64(max(f.k, 1)), scale, f.d))
	w := dense.New(f.k, f.d)
	for i := range f.k {
		for j := range f.d {
			dense.Row(w, i)[j] = sd[j] * random.NormFloat64()
		}
	}
	if f.k > 0 {
		variance *= 1e-3
	}
	return lingauss.Component{Mean: f.columns.Mean, W: w, Noise: pooledNoise(variance, scale, f.d)}
}

// filledStart returns a rough closed form of data with each hole at its
// column's mean. Filling shrinks a feature's covariances by the share of it
// that is seen, which the loadings undo.
func (f *fitter) filledStart(ctx context.Context, src data.Source, columns *lingauss.Columns, scaled bool) (lingauss.Component, error) {
	settings := f.spectrumSettings()
	// Few complete rows have an exact spectrum that costs no more than a rough one.
	exact := f.Noise == Diagonal && f.Groups == 1 && columns.Missing == 0 && columns.Rows <= min(600, f.d)
	settings.Scale, settings.Rough = scaled, !exact
	if columns.Missing > 0 {
		src = data.Filled(src, columns.Mean)
	}
	s, err := spectrum.Leading(ctx, src, settings)
	if err != nil {
		return lingauss.Component{}, err
	}
	if s.Rank <= f.k {
		return lingauss.Component{}, unbounded(f.k)
	}

	noise, w := s.Residual/float64(f.d-f.k), s.Vectors
	explained := make([]float64, f.d)
	for i, value := range s.Values {
		axis := dense.Row(w, i)
		floats.Scale(math.Sqrt(max(value-noise, value/10)), axis)
		for j := range axis {
			axis[j] *= s.Weight / columns.Seen[j]
			if scaled {
				axis[j] *= s.Scale[j]
			}
			explained[j] += axis[j] * axis[j]
		}
	}
	left, shrink := make([]float64, f.d), make([]float64, f.d)
	for j, variance := range columns.Variance {
		left[j], shrink[j] = max(0, variance-explained[j]), 1
		if explained[j] > variance {
			shrink[j] = math.Sqrt(variance / explained[j])
		}
	}
	var scale []float64
	if scaled {
		scale = columns.Scale()
	}
	noise = max(min(pooled(left, scale), noise*s.Weight*float64(f.d)/columns.Cells()), noise/100)
	return lingauss.Component{Mean: columns.Mean, W: lingauss.Scaled(w, shrink), Noise: pooledNoise(noise, scale, f.d)}, nil
}
