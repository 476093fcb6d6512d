package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/search"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// This file hands described data to the search, and explains why it fails.

// problem returns the fit as a search, but for its callbacks and its start.
func (f *fitter) problem() *search.Problem {
	p := &search.Problem{
		Form: fitted.Form{K: f.k, Groups: f.Groups, Diagonal: f.Noise == Diagonal, Scaled: f.Scale},
		Data: f.data, Remote: f.remote, Columns: f.columns,
		Textbook: f.Method == MethodTextbookEM, Tol: f.Tol, MaxIter: f.MaxIter, Starts: f.Starts, Seed: f.Seed,
		Backend: f.Backend, Workers: f.Workers,
	}
	if f.Prior == PriorAuto && f.columns.Holes() {
		if p.Prior = p.NewPrior(f.unit); f.wholePrior {
			p.Prior, p.NoSpare = p.Prior.Whole(), true
		}
	}
	return p
}

// iterate fits described data by EM.
func (f *fitter) iterate(ctx context.Context) (*Model, error) {
	if f.Method.closedForm() {
		return nil, fmt.Errorf("%w (%d cells), and method %v needs complete data: use method auto or em", ErrMissing, f.columns.Missing, f.Method)
	}
	p := f.problem()
	if err := checkSpread(ctx, p); err != nil {
		return nil, err
	}
	if f.worthCondensing() {
		return f.fitCondensed(ctx, p)
	}
	if err := p.CheckSize(); err != nil {
		return nil, err
	}
	if s := f.Start; s != nil {
		p.Start = &search.Start{Mixture: *cmp.Or(s.overcomplete, &s.params), Floor: s.floor, Spare: s.summary.SpareAxes, Unfinished: s.summary.Iterations > 0 && !s.summary.Converged}
	}
	if p.Racing = f.Racing; f.Progress != nil {
		p.Progress = func(best em.Outcome) {
			model := func() (*Model, error) {
				return f.modelOf(context.Background(), p, search.Result{Outcome: best, Floor: p.Floor()})
			}
			f.Progress(Progress{best.Iterations, f.inInputUnits(best.Value), model})
		}
	}

	result, err := p.Solve(ctx)
	switch {
	case errors.Is(err, em.ErrUnbounded):
		err = explainUnbounded(ctx, p)
	case err != nil:
	case p.Groups > 1:
		err = p.Exact(result.Mixture)
	case !result.Converged && p.Prior == nil && !p.Diagonal:
		err = checkDetermined(ctx, p, result)
	}
	if err != nil {
		return nil, err
	}
	return f.finish(ctx, p, result)
}

// checkSpread refuses data with too few rows for the model, or nothing to fit.
func checkSpread(ctx context.Context, p *search.Problem) error {
	n, perGroup := p.Columns.Rows-p.Columns.Empty, float64(p.K+2)
	if p.Prior != nil {
		perGroup = 2 // it has no more axes than the rows support
	}
	constant, same := slices.Index(p.Columns.Variance, 0), floats.Max(p.Columns.Variance) == 0
	switch need := float64(p.Groups) * perGroup; {
	case p.Groups > 1 && float64(n) < need:
		return fmt.Errorf("%w: %d groups with k = %d need at least %.0f rows, and there are %d; use fewer groups or a smaller k", ErrDegenerate, p.Groups, p.K, need, n)
	case p.Groups > 1 && same:
		return degenerate(0, p.K)
	case p.Diagonal && constant >= 0:
		return &ColumnError{Column: constant, Cause: "is constant, and factor analysis needs every feature to vary"}
	case float64(n) < need || same:
		return explainUnbounded(ctx, p)
	}
	return nil
}

// explainUnbounded names the rank of complete data that has no maximum.
func explainUnbounded(ctx context.Context, p *search.Problem) error {
	if p.Columns.Holes() || p.Data == nil {
		return unbounded(p.K)
	}
	s, err := spectrum.Leading(ctx, data.WithoutEmpty(p.Data), spectrum.Settings{K: p.K, Scale: p.UnitFree(), Backend: p.Backend, Workers: p.Workers, Seed: p.Seed})
	switch {
	case err != nil:
		return err
	case s.Rank <= p.K:
		return degenerate(s.Rank, p.K)
	}
	return unbounded(p.K)
}

// checkDetermined fails if the observed cells are too few to pin down a
// k-dimensional plane, so that one can pass through them all. Each row puts a
// constraint on the plane for each cell beyond its first k. Such data may still
// have a local maximum, so this only explains noise that has kept falling.
func checkDetermined(ctx context.Context, p *search.Problem, r search.Result) error {
	const fallen = 1e-2 // of the noise at the start
	if !p.Columns.Holes() || p.Data == nil || r.Components[0].Noise[0] >= fallen*r.First.Components[0].Noise[0] {
		return nil
	}
	constraints, d := 0, len(p.Columns.Seen)
	err := data.Visit(ctx, p.Data, 1, 1, func(_ int, run data.Chunk, lo, hi int) error {
		missing, err := run.Check(lo, hi)
		constraints += max(0, d-missing-p.K)
		return err
	})
	if err == nil && constraints <= (p.K+1)*(d-p.K) {
		return unbounded(p.K)
	}
	return err
}

// worthCondensing reports whether a factor analysis is of complete data in memory,
// so tall that its covariance costs less than the passes that it saves.
func (f *fitter) worthCondensing() bool {
	const perAxis = 80 // features: a pass costs 4(k+8) operations a cell, and a fit takes about twenty
	_, held := f.data.(data.Chunk)
	saved := 1 - 2*float64(f.d+1)/float64(f.columns.Rows)
	return f.Noise == Diagonal && f.Groups == 1 && held && !f.columns.Holes() && f.d <= spectrum.WidestStreamGram && float64(f.d) < perAxis*float64(f.k+8)*saved
}

// fitCondensed fits complete data by way of its covariance.
func (f *fitter) fitCondensed(ctx context.Context, p *search.Problem) (*Model, error) {
	src, unit := p.Data, f.unit
	if p.Columns.Empty > 0 {
		src = data.WithoutEmpty(src)
	}
	var moments spectrum.Moments
	if err := moments.Add(ctx, src.(data.Chunk), f.Backend, f.Workers); err != nil {
		return nil, err
	}
	m, err := f.fitMoments(ctx, &moments)
	if err != nil {
		return nil, err
	}
	m.summary.Rows, m.summary.Missing = p.Columns.Rows, p.Columns.Missing
	if len(m.AtFloor()) > 0 {
		// Noise this faint magnifies the rounding of the covariance, so ask the rows.
		if m.summary.LogLikelihood, err = p.LogLikelihood(ctx, m.density()); err != nil {
			return nil, err
		}
		m.summary.LogLikelihood = m.summary.LogLikelihood*unit + f.logJacobian
	}
	return m, nil
}
