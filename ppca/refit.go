package ppca

import (
	"cmp"
	"context"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// view returns what selection, diagnostics and anomalies need of m.
func (m *Model) view() *fitted.Model {
	explained := func() (share float64) {
		for g, a := range m.axes() {
			share += m.params.Weights[g] * floats.Sum(a.variances) / a.total
		}
		return share
	}
	var bound float64
	if len(m.trace) > 0 {
		bound = m.trace[len(m.trace)-1].LogLikelihood
	}
	return &fitted.Model{
		Form: fitted.Form{K: m.k, Groups: m.Groups(), Diagonal: m.noise == Diagonal, Scaled: m.scale != nil},
		D:    m.d, Params: m.params, Density: m.density(), Explained: explained,
		Rows: m.summary.Rows, Missing: m.summary.Missing, LogLikelihood: m.summary.LogLikelihood, Converged: m.summary.Converged,
		Bayesian: m.summary.Bayesian, Bound: bound, Backend: m.backend, Workers: m.workers, Origin: m,
	}
}

// refitter returns the function through which those get further fits. Their effort is
// as requested, unless o sets it.
func (o Options) refitter() fitted.Fitter {
	return func(ctx context.Context, rows data.Chunk, r fitted.Request) (*fitted.Model, error) {
		opt := o
		opt.Robust, opt.Transforms = false, nil // the rows are already the bulk, and transformed
		opt.Noise, opt.Groups, opt.Scale, opt.Start, opt.Progress, opt.Racing = noiseOf(r.Form), r.Groups, r.Scaled, nil, nil, nil
		opt.Starts, opt.MaxIter, opt.Tol = cmp.Or(o.Starts, r.Starts), cmp.Or(o.MaxIter, r.MaxIter), cmp.Or(o.Tol, r.Tol)
		if opt.Workers = r.Workers; r.Start != nil {
			if opt.Start, _ = r.Start.Origin.(*Model); opt.Start == nil {
				opt.Start = newModel(r.Start.Params, noiseOf(r.Start.Form), nil).Using(o.Backend, r.Workers)
			}
		}
		switch r.Prior {
		case fitted.NoPrior:
			opt.Prior = PriorNone
		case fitted.AutoPrior, fitted.WholePrior:
			opt.Prior = PriorAuto
		}
		f, err := newFitter(rows.D, r.K, &opt)
		if err != nil {
			return nil, err
		}
		f.data, f.wholePrior = rows, r.Prior == fitted.WholePrior
		m, err := f.fit(ctx)
		if err != nil {
			return nil, err
		}
		return m.view(), nil
	}
}

func noiseOf(f fitted.Form) Noise {
	if f.Diagonal {
		return Diagonal
	}
	return Isotropic
}

// usableRows returns the transformed rows of positive weight that have an observed
// cell, and the caller's weight of a row that has weight 1 among them.
func usableRows(ctx context.Context, x mat.Matrix, opt *Options) (rows data.Chunk, unit float64, err error) {
	n, d, err := dimsOf(x)
	if err != nil {
		return rows, 0, err
	}
	weights, unit, err := normaliseWeights(opt.Weights, n)
	if err != nil {
		return rows, 0, err
	}
	transforms, _, err := takeTransforms(opt, d)
	if err == nil {
		rows, _, err = transforms.Rows(ctx, data.Wrap(x, weights, 0).ByRows(), parallel.Workers(opt.Workers))
	}
	if err != nil {
		return rows, 0, err
	}
	return withCells(rows), unit, nil
}

// withCells returns the rows that have an observed cell.
func withCells(src data.Chunk) data.Chunk {
	return data.WithoutEmpty(src).(data.Chunk)
}
