package main

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/work"
	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

// fitter returns a function that fits the job's data once.
func (j job) fitter(ctx context.Context, opt ppca.Options) func() error {
	opt.Backend = j.backend
	return func() error {
		_, err := ppca.Fit(ctx, j.View, j.K, &opt)
		return err
	}
}

func fit(opt ppca.Options) func(context.Context, job) (result, error) {
	return func(ctx context.Context, j job) (r result, err error) {
		extra, err := machine.ExtraMemory(j.fitter(ctx, opt))
		if err != nil {
			return r, err
		}
		if r.seconds, err = machine.Best(j.budget, j.fitter(ctx, opt)); err != nil {
			return r, err
		}
		opt.Backend = j.backend
		if j.x == nil { // the counts of work are for float64
			r.model, err = ppca.Fit(ctx, j.View, j.K, &opt)
		} else {
			r.model, r.work, err = work.Fit(ctx, j.Workload, j.x, opt)
		}
		if err != nil {
			return r, err
		}
		s := r.model.Summary()
		r.solver, r.noise, r.extra = s.Method.String(), opt.Noise, &extra
		if s.Iterations > 1 {
			r.solver += fmt.Sprintf(" ×%d", s.Iterations)
		}
		if !s.Converged {
			r.solver += ", not converged"
		}
		return r, nil
	}
}

// stream feeds FitStream blocks of 5d rows, as IncrementalPCA takes by default.
func stream(ctx context.Context, j job) (r result, err error) {
	source := func(_ context.Context, yield func(mat.Matrix, []float64) error) error {
		for lo := 0; lo < j.N; lo += 5 * j.D {
			if err := yield(j.x.Slice(lo, min(lo+5*j.D, j.N), 0, j.D), nil); err != nil {
				return err
			}
		}
		return nil
	}
	r.seconds, err = machine.Best(j.budget, func() (err error) {
		r.model, err = ppca.FitStream(ctx, source, j.D, j.K, &ppca.Options{Backend: j.backend})
		return err
	})
	return r, err
}

// apply times a verb of the default fit. Like the peer's, it allocates its result.
func (j job) apply(ctx context.Context, verb func(*ppca.Model) error) (result, error) {
	m, err := ppca.Fit(ctx, j.View, j.K, &ppca.Options{Backend: j.backend})
	if err != nil {
		return result{}, err
	}
	seconds, err := machine.Best(j.budget, func() error { return verb(m) })
	if j.x == nil {
		return result{seconds: seconds}, err
	}
	return result{seconds: seconds, work: work.Product(j.Workload)}, err
}

func scores(ctx context.Context, j job) (result, error) {
	return j.apply(ctx, func(m *ppca.Model) error { return m.ScoresTo(&mat.Dense{}, j.View) })
}

func scores32(ctx context.Context, j job) (result, error) {
	return j.apply(ctx, func(m *ppca.Model) error {
		dst, err := matrix.Dense(j.N, j.K, make([]float32, j.N*j.K))
		if err != nil {
			return err
		}
		return m.Float32To(dst, (*ppca.Model).ScoresTo, j.View)
	})
}

func logProb(ctx context.Context, j job) (result, error) {
	return j.apply(ctx, func(m *ppca.Model) error { return m.LogProbTo(&mat.VecDense{}, j.x) })
}

// crossValidation times five folds over every k from a tenth of the job's up to it.
func crossValidation(ctx context.Context, j job) (r result, err error) {
	opt := ppca.SelectOptions{Options: ppca.Options{Backend: j.backend}, Criterion: ppca.CriterionLikelihood, MinK: max(1, j.K/10), MaxK: &j.K}
	r.seconds, err = machine.Best(j.budget, func() error {
		s, err := ppca.Select(ctx, j.x, &opt)
		if err == nil {
			r.solver = fmt.Sprintf("%d values, k = %d", len(s.Candidates), s.K)
		}
		return err
	})
	return r, err
}

func iteration(groups int) func(context.Context, job) (result, error) {
	return func(ctx context.Context, j job) (result, error) {
		opt, err := work.Started(ctx, j.x, j.K, ppca.Options{Backend: j.backend, Groups: groups})
		if err != nil {
			return result{}, err
		}
		r := result{seconds: math.Inf(1), work: work.Iteration(j.Workload).Times(groups)}
		_, err = machine.Best(j.budget, func() error {
			seconds, err := work.IterationTime(ctx, j.x, j.K, opt)
			r.seconds = min(r.seconds, seconds)
			return err
		})
		return r, err
	}
}

func singleIterations(count int) func(context.Context, job) ([]result, error) {
	return func(ctx context.Context, j job) ([]result, error) {
		r, err := iteration(1)(ctx, j)
		return []result{{seconds: float64(count) * r.seconds}}, err
	}
}

func oneThread(ctx context.Context, j job) ([]result, error) {
	seconds, err := machine.Best(j.budget, j.fitter(ctx, ppca.Options{Workers: 1}))
	return []result{{seconds: seconds}}, err
}
