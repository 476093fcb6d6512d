package ppca

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/rows"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// fitEM fits one PPCA model by EM.
func (f *fitter) fitEM(ctx context.Context) (*Model, error) {
	if f.columns.Rows-f.columns.Empty <= f.k+1 || floats.Max(f.columns.Variance) == 0 {
		return nil, f.explainUnbounded(ctx)
	}
	start, patterned, err := f.firstStart(ctx)
	if err != nil {
		return nil, err
	}
	outcome, err := lingauss.Iterate(ctx, start, f.eStep(), f.loopSettings())
	if errors.Is(err, lingauss.ErrUnbounded) {
		return nil, f.explainUnbounded(ctx)
	} else if err != nil {
		return nil, err
	}
	switch {
	case !f.holes() || f.data == nil:
	case outcome.Converged:
		outcome, err = f.restart(ctx, outcome, patterned)
	case outcome.Components[0].Noise[0] < 1e-2*start.Components[0].Noise[0]:
		err = f.checkDetermined(ctx)
	}
	if err != nil {
		return nil, err
	}
	return f.fromOutcome(ctx, outcome)
}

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

// explainUnbounded names the rank of complete data that has no maximum.
func (f *fitter) explainUnbounded(ctx context.Context) error {
	if f.holes() || f.remote != nil {
		return unbounded(f.k)
	}
	s, err := spectrum.Leading(ctx, rows.WithoutEmpty(f.data), f.spectrumSettings())
	switch {
	case err != nil:
		return err
	case s.Rank <= f.k:
		return degenerate(s.Rank, f.k)
	}
	return unbounded(f.k)
}

func (f *fitter) eStep() lingauss.EStep {
	if f.remote != nil {
		return f.remote
	}
	pass := &lingauss.Pass{Data: f.data, Diagonal: f.Noise == Diagonal, Columns: f.columns, Backend: f.Backend, Workers: f.Workers}
	return pass.Expect
}

func (f *fitter) loopSettings() lingauss.Settings {
	s := lingauss.Settings{
		Columns: f.columns, Tol: f.Tol, MaxIter: f.MaxIter, Textbook: f.Method == MethodTextbookEM,
		Seed: f.Seed, Backend: f.Backend, Workers: f.Workers,
	}
	if f.Progress != nil {
		s.Progress = func(best lingauss.Outcome) {
			model := func() (*Model, error) { return f.fromOutcome(context.Background(), best) }
			f.Progress(Progress{best.Iterations, best.LogLikelihood * f.unit, model})
		}
	}
	return s
}

// scale returns what Options.Scale divides each feature by, or nil.
func (f *fitter) scale() []float64 {
	if !f.Scale {
		return nil
	}
	return f.columns.Scale()
}

// pooled returns the mean of the variances after division by scale, which may
// be nil.
func pooled(variances, scale []float64) float64 {
	sum := 0.0
	for j, v := range variances {
		if scale != nil {
			v /= scale[j] * scale[j]
		}
		sum += v
	}
	return sum / float64(len(variances))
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
func (f *fitter) filledStart(ctx context.Context, data rows.Source, columns *lingauss.Columns, scaled bool) (lingauss.Component, error) {
	settings := f.spectrumSettings()
	// Few complete rows have an exact spectrum that costs no more than a rough one.
	exact := f.Noise == Diagonal && f.Groups == 1 && columns.Missing == 0 && columns.Rows <= min(600, f.d)
	settings.Scale, settings.Rough = scaled, !exact
	if columns.Missing > 0 {
		data = rows.Filled(data, columns.Mean)
	}
	s, err := spectrum.Leading(ctx, data, settings)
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

// fromOutcome returns the model that EM reached, with its axes in order.
func (f *fitter) fromOutcome(ctx context.Context, o lingauss.Outcome) (*Model, error) {
	scale := f.scale()
	units := scale
	if f.Noise == Diagonal {
		units = f.columns.Scale()
	}
	params := lingauss.Mixture{Weights: o.Weights}
	for _, c := range o.Components {
		c, _, err := c.Canonical(ctx, f.Backend.WithWorkers(f.Workers))
		if err != nil {
			return nil, err
		}
		for i := range f.k {
			floats.Scale(orientation(dense.Row(c.W, i), units), dense.Row(c.W, i))
		}
		params.Components = append(params.Components, c)
	}
	summary := Summary{Method: max(f.Method, MethodEM), Iterations: o.Iterations, Converged: o.Converged, LogLikelihood: o.LogLikelihood}
	m, err := f.model(params, scale, summary)
	if err == nil {
		m.trace = f.trace(o)
	}
	return m, err
}
