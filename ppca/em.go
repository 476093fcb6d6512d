package ppca

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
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

// explainUnbounded names the rank of complete data that has no maximum.
func (f *fitter) explainUnbounded(ctx context.Context) error {
	if f.holes() || f.remote != nil {
		return unbounded(f.k)
	}
	s, err := spectrum.Leading(ctx, data.WithoutEmpty(f.data), f.spectrumSettings())
	switch {
	case err != nil:
		return err
	case s.Rank <= f.k:
		return degenerate(s.Rank, f.k)
	}
	return unbounded(f.k)
}

// checkDetermined fails if the observed cells are too few to pin down a
// k-dimensional plane, so that one can pass through them all. Each row puts a
// constraint on the plane for each cell beyond its first k. Such data may still
// have a local maximum, so this only explains noise that has kept falling.
func (f *fitter) checkDetermined(ctx context.Context) error {
	constraints := 0
	err := data.Visit(ctx, f.data, 1, 1, func(_ int, run data.Chunk, lo, hi int) error {
		missing, err := run.Check(lo, hi)
		constraints += max(0, f.d-missing-f.k)
		return err
	})
	if err == nil && constraints <= (f.k+1)*(f.d-f.k) {
		return unbounded(f.k)
	}
	return err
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

// fromOutcome returns the model that EM reached, with its axes in order.
func (f *fitter) fromOutcome(ctx context.Context, o lingauss.Outcome) (*Model, error) {
	scale := f.scale()
	units := scale
	if f.Noise == Diagonal {
		units = f.columns.Scale()
	}
	params, _, err := o.Canonical(ctx, f.Backend.WithWorkers(f.Workers))
	if err != nil {
		return nil, err
	}
	for _, c := range params.Components {
		for i := range f.k {
			floats.Scale(orientation(dense.Row(c.W, i), units), dense.Row(c.W, i))
		}
	}
	summary := Summary{Method: max(f.Method, MethodEM), Iterations: o.Iterations, Converged: o.Converged, LogLikelihood: o.LogLikelihood}
	m, err := f.model(params, scale, summary)
	if err == nil {
		m.trace = f.trace(o)
	}
	return m, err
}
