package ppca

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/predictive"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// routes gives the route of each method up to MethodKrylov.
var routes = []spectrum.Route{
	MethodAuto: spectrum.Auto, MethodSVD: spectrum.SVD, MethodGram: spectrum.Gram, MethodKrylov: spectrum.Krylov,
}

func (f *fitter) spectrumSettings() spectrum.Settings {
	s := spectrum.Settings{K: f.k, Scale: f.Scale, Backend: f.Backend, Workers: f.Workers, Seed: f.Seed}
	if f.Method.closedForm() {
		s.Route = routes[f.Method]
	}
	return s
}

func (f *fitter) closedForm(ctx context.Context, src data.Source) (*Model, error) {
	s, err := spectrum.Leading(ctx, src, f.spectrumSettings())
	if err != nil {
		return nil, err
	}
	return f.fromSpectrum(s)
}

// fromSpectrum returns the closed form. It takes over the storage of s.
func (f *fitter) fromSpectrum(s *spectrum.Result) (*Model, error) {
	if s.Rank <= f.k {
		return nil, degenerate(s.Rank, f.k)
	}
	// An eigenvalue this close to σ² is tied with it, and its loading is zero.
	const tied = 1e-13
	noise := s.Residual / float64(f.d-f.k)
	logDet := float64(f.d-f.k) * math.Log(noise)
	for i, value := range s.Values {
		length := 0.0
		if value-noise > tied*value {
			length = math.Sqrt(value - noise)
		}
		axis := dense.Row(s.Vectors, i)
		floats.Scale(length*lingauss.Orientation(axis, nil), axis)
		if s.Scale != nil {
			floats.Mul(axis, s.Scale)
		}
		logDet += math.Log(max(value, noise))
	}
	for _, scale := range s.Scale {
		logDet += 2 * math.Log(scale)
	}

	summary := Summary{
		Method:        Method(slices.Index(routes, s.Route)),
		Rows:          s.Rows,
		Iterations:    s.Passes,
		Converged:     true,
		LogLikelihood: -s.Weight / 2 * (logDet + float64(f.d)*(1+math.Log(2*math.Pi))),
	}
	c := lingauss.Component{Mean: s.Mean, W: s.Vectors, Noise: lingauss.Isotropic(noise, s.Scale, f.d)}
	m, err := f.model(lingauss.Single(c), s.Scale, summary)
	if err == nil && f.Prior == PriorAuto {
		variances, rows, weight, scaled := s.Variances, s.Rows, s.Weight*f.unit, f.Scale
		m.errors = sync.OnceValue(func() *predictive.Errors { return predictive.OfComplete(c, variances, rows, weight, scaled) })
	}
	return m, err
}

// model completes the summary of a fit and returns its model.
func (f *fitter) model(params lingauss.Mixture, scale []float64, summary Summary) (*Model, error) {
	for _, c := range params.Components {
		if j := slices.IndexFunc(c.Noise, func(psi float64) bool { return !(psi >= lingauss.SmallestNoise) }); j >= 0 {
			return nil, &ColumnError{Column: j, Cause: "has a noise variance too small to represent; change the units"}
		}
	}
	summary.Backend = f.Backend.Info().Name
	summary.LogLikelihood = f.inInputUnits(summary.LogLikelihood)
	if f.columns != nil {
		summary.Rows, summary.Missing = f.columns.Rows, f.columns.Missing
	}
	m := newModel(params, f.Noise, scale)
	m.summary, m.transforms = summary, f.transforms
	return m.Using(f.Backend, f.Workers), nil
}
