package ppca

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/predictive"
	"github.com/goppca/goppca/ppca/internal/search"
)

// This file makes a Model of what the search found.

// A Step is the best value that a fit's objective had after some iterations.
type Step struct {
	Iteration int `json:"iteration"`

	// LogLikelihood is, under a prior, the lower bound on the log evidence.
	LogLikelihood float64 `json:"log_likelihood"`
}

// Trace returns the course of the EM fit that made the model, or nil. It has
// iterations 0 to 32, then 16 for each doubling, and the last. Where starts were
// raced on all the rows, the winner's iterations come first, numbered below 0.
func (m *Model) Trace() []Step { return slices.Clone(m.trace) }

// AtFloor returns the features whose noise variance the fit held at its floor,
// in any group. In factor analysis these are the Heywood cases: the factors
// explain them wholly. In a mixture of PPCA it is all the features or none.
func (m *Model) AtFloor() []int { return search.AtFloor(m.params, m.floor) }

// finish returns the model of a search that has ended, with its error bars.
func (f *fitter) finish(ctx context.Context, p *search.Problem, r search.Result) (_ *Model, err error) {
	var overcomplete *lingauss.Mixture
	if c := r.Components[0]; c.W.Rows > f.k {
		overcomplete = new(lingauss.Single(c.Known(c.W.Rows)))
	}
	if r.Mixture, err = canonical(ctx, p, r.Mixture); err != nil {
		return nil, err
	}
	var errs *predictive.Errors
	if f.Prior == PriorAuto {
		rows := predictive.Rows{Columns: p.Columns, EStep: p.EStep, Prior: p.Prior, Unit: f.unit, Backend: f.Backend, Workers: f.Workers}
		if p.Data != nil {
			rows.Sample = p.SampleRows
		}
		var logLikelihood float64
		if errs, logLikelihood, err = predictive.Measure(ctx, rows, p.Form, r.Mixture); err != nil {
			return nil, err
		}
		if p.Prior != nil {
			r.Value = logLikelihood
		}
		if p.Data == nil && f.Start.errors() != nil {
			errs.Gaps = f.Start.errors().Gaps // which the fit of a cluster's sample has found
		}
	}
	m, err := f.assemble(p, r)
	if err == nil {
		m.setErrors(errs)
		m.overcomplete = overcomplete
	}
	return m, err
}

// modelOf returns the model of a search that is under way.
func (f *fitter) modelOf(ctx context.Context, p *search.Problem, r search.Result) (_ *Model, err error) {
	// The loop reuses the storage of the covariances, and the caller may ask at any time.
	known := r.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Known(c.W.Rows) })
	if r.Mixture, err = canonical(ctx, p, known); err != nil {
		return nil, err
	}
	return f.assemble(p, r)
}

func (f *fitter) assemble(p *search.Problem, r search.Result) (*Model, error) {
	summary := Summary{
		Method: max(f.Method, MethodEM), Bayesian: p.Prior != nil, Converged: r.Converged, LogLikelihood: r.Value,
		Iterations: r.Iterations, RaceIterations: r.Raced, Starts: r.Starts, SpareAxes: p.Spare,
	}
	if p.Prior == nil && p.Columns.Holes() {
		summary.Extrapolated = extrapolated(r.Mixture, p.Columns)
	}
	m, err := f.model(r.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Known(f.k) }), p.Scale(), summary)
	if err != nil {
		return nil, err
	}
	m.floor = r.Floor
	for _, s := range r.Trace {
		if !math.IsInf(s.Value, 0) {
			m.trace = append(m.trace, Step{s.Iteration, f.inInputUnits(s.Value)})
		}
	}
	return m, nil
}

// extrapolated counts the features whose holes a model expects to lie far further
// from their column's mean than the observed cells and the noise do.
func extrapolated(m lingauss.Mixture, columns *data.Marginals) (count int) {
	const (
		far      = 3    // standard deviations
		sampling = 0.5  // the excess, as a share of the variance, that a few holes can have by chance
		rounding = 1e-9 // in a share of the weight
	)
	squares, noise := make([]float64, len(columns.Seen)), make([]float64, len(columns.Seen))
	for g, c := range m.Components {
		floats.AddScaled(noise, m.Weights[g], c.Noise)
		for j, variance := range c.Variances() {
			offset := c.Mean[j] - columns.Mean[j]
			squares[j] += m.Weights[g] * (variance + offset*offset)
		}
	}
	for j, seen := range columns.Seen {
		// What the model's mean square has over the observed cells' is all in the holes.
		usual := columns.Variance[j] + noise[j]
		if missing := 1 - seen/columns.Weight; missing > rounding && squares[j]-usual > max(missing*far*far, sampling)*usual {
			count++
		}
	}
	return count
}

// canonical returns m with its axes in order, signed and cut to k, and its heaviest group
// first. Groups of the same weight are in the order of their means.
func canonical(ctx context.Context, p *search.Problem, m lingauss.Mixture) (sorted lingauss.Mixture, err error) {
	const tied = 1e-4 // of a weight, or of a standard deviation: about what the tolerance leaves open
	be, scale := p.Backend.WithWorkers(p.Workers), p.Columns.Scale()
	m, lengths, err := m.Canonical(ctx, be)
	if err != nil {
		return m, err
	}
	var units []float64
	if p.UnitFree() {
		units = scale
	}
	order := make([]int, len(m.Weights))
	floats.ArgsortStable(floats.ScaleTo(make([]float64, len(order)), -1, m.Weights), order)
	slices.SortStableFunc(order, func(a, b int) int {
		if math.Abs(m.Weights[a]-m.Weights[b]) > tied*m.Weights[a] {
			return cmp.Compare(m.Weights[b], m.Weights[a])
		}
		for j, mean := range m.Components[a].Mean {
			if other := m.Components[b].Mean[j]; math.Abs(mean-other) > tied*scale[j] {
				return cmp.Compare(mean, other)
			}
		}
		return 0
	})
	for _, g := range order {
		c := m.Components[g].Truncated(be, lengths[g], p.K)
		signs := dense.New(c.W.Rows, c.W.Rows)
		for i := range c.W.Rows {
			dense.Row(signs, i)[i] = lingauss.Orientation(dense.Row(c.W, i), units)
		}
		sorted.Weights, sorted.Components = append(sorted.Weights, m.Weights[g]), append(sorted.Components, c.Transformed(be, signs))
	}
	return sorted, nil
}
