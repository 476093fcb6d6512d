package ppca_test

import (
	"context"
	"flag"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca"
)

var cancellations = flag.Int64("cancellations", 20, "the most points at which to cancel one call")

// A fuse is a context that is cancelled by its nth check, or never if n is 0.
type fuse struct {
	context.Context
	cancel func()
	n      int64
	checks atomic.Int64
}

func newFuse(n int64) *fuse {
	ctx, cancel := context.WithCancel(context.Background())
	return &fuse{Context: ctx, cancel: cancel, n: n}
}

func (f *fuse) Err() error {
	if checks := f.checks.Add(1); f.n > 0 && checks >= f.n {
		f.cancel()
	}
	return f.Context.Err()
}

// A cancellable is a call that reports whether it gave a result.
type cancellable func(context.Context) (bool, error)

func gave[T any](result *T, err error) (bool, error) { return result != nil, err }

// cancelEverywhere cancels a call at each of its checks in turn, or at about
// limit of them, spread evenly, if it makes more.
func cancelEverywhere(t *testing.T, limit int64, call cancellable) {
	whole := newFuse(0)
	_, err := call(whole)
	require.NoError(t, err)
	total := whole.checks.Load()
	require.Positive(t, total)
	goroutines := runtime.NumGoroutine()
	step := (total-1)/limit + 1
	for n := total; n > 0; n -= min(step, max(n/2, 1)) {
		ctx := newFuse(n)
		result, err := call(ctx)
		if ctx.checks.Load() < n {
			require.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, context.Canceled, "check %d of %d", n, total)
		require.False(t, result, "check %d of %d", n, total)
	}
	for start := time.Now(); runtime.NumGoroutine() > goroutines; time.Sleep(time.Millisecond) {
		require.Less(t, time.Since(start), 10*time.Second, "a goroutine is left")
	}
}

// fitCalls has a call for each route that a fit can take.
func fitCalls(be backend.Backend) map[string]cancellable {
	calls := map[string]cancellable{}
	tall := planted(1, 60, 6, 2, 0.3)
	for shape, x := range map[string]*mat.Dense{
		"tall": tall, "wide": planted(2, 12, 40, 2, 0.3), "square": planted(3, 150, 100, 2, 0.3), "clean": planted(4, 60, 6, 2, 1e-6),
	} {
		for _, method := range methods {
			calls[shape+"/"+method.String()] = func(ctx context.Context) (bool, error) {
				return gave(ppca.Fit(ctx, x, 2, &ppca.Options{Method: method, Backend: be, Workers: 3}))
			}
		}
	}
	return calls
}

// modelCalls has every other call that takes a context, on one kind of model.
func modelCalls(t *testing.T, x *mat.Dense, opt ppca.Options) map[string]cancellable {
	n, d := x.Dims()
	m := fit(t, x, 1, opt)
	sums := m.NewSums()
	require.NoError(t, sums.Add(t.Context(), x, nil))
	halves := func(_ context.Context, yield func(mat.Matrix, []float64) error) error {
		if err := yield(x.Slice(0, n/2, 0, d), nil); err != nil {
			return err
		}
		return yield(x.Slice(n/2, n, 0, d), nil)
	}
	gather := func(ctx context.Context, s *ppca.Sums) error { return s.Add(ctx, x, nil) }
	batches := make([]string, n)
	for i := range batches {
		batches[i] = "ab"[i%2:]
	}
	return map[string]cancellable{
		"Fit":        func(ctx context.Context) (bool, error) { return gave(ppca.Fit(ctx, x, 1, &opt)) },
		"FitStream":  func(ctx context.Context) (bool, error) { return gave(ppca.FitStream(ctx, halves, d, 1, &opt)) },
		"FitCluster": func(ctx context.Context) (bool, error) { return gave(ppca.FitCluster(ctx, gather, d, 1, &opt)) },
		"Update":     func(ctx context.Context) (bool, error) { return gave(m.Update(ctx, sums)) },
		"Sums.Add": func(ctx context.Context) (bool, error) {
			s := m.NewSums()
			err := s.Add(ctx, x, nil)
			return s.Rows() > 0, err
		},
		"Calibrate": func(ctx context.Context) (bool, error) {
			return gave(ppca.Calibrate(ctx, x, 1, &ppca.CalibrateOptions{Options: opt, Folds: 2}))
		},
		"Select": func(ctx context.Context) (bool, error) {
			return gave(ppca.Select(ctx, x, &ppca.SelectOptions{Options: opt, All: true, MaxK: new(1), Folds: 2}))
		},
		"Diagnose": func(ctx context.Context) (bool, error) {
			return gave(m.Diagnose(ctx, x, &ppca.DiagnoseOptions{Batch: batches}))
		},
	}
}

// momentCalls has the calls that go through a covariance.
func momentCalls(t *testing.T, x *mat.Dense, opt ppca.Options) map[string]cancellable {
	m := fit(t, x, 1, opt)
	cov := signalCovariance(m)
	for j, noise := range m.NoiseVariances() {
		cov.SetSym(j, j, cov.At(j, j)+noise)
	}
	holes := punch(1, x, 0.1)
	tested := func(c ppca.ChiSquare, err error) (bool, error) { return c != ppca.ChiSquare{}, err }
	return map[string]cancellable{
		"FitCovariance":       func(ctx context.Context) (bool, error) { return gave(ppca.FitCovariance(ctx, cov, nil, 80, 1, &opt)) },
		"ChiSquare":           func(ctx context.Context) (bool, error) { return tested(m.ChiSquare(ctx, x, nil)) },
		"ChiSquare/holes":     func(ctx context.Context) (bool, error) { return tested(m.ChiSquare(ctx, holes, nil)) },
		"ChiSquareCovariance": func(ctx context.Context) (bool, error) { return tested(m.ChiSquareCovariance(ctx, cov, 80)) },
		"Moments": func(ctx context.Context) (bool, error) {
			var all, part ppca.Moments
			require.NoError(t, all.Add(t.Context(), x, nil))
			if err := part.Add(ctx, x, nil); err != nil {
				return part.Rows() > 0, err
			}
			if err := all.Merge(ctx, &part); err != nil {
				return all.Rows() > part.Rows(), err
			}
			return gave(all.Fit(ctx, 1, &opt))
		},
	}
}

func TestCancellationAtEveryCheck(t *testing.T) {
	limit := *cancellations
	if testing.Short() {
		limit = 4
	}
	run := func(prefix string, calls map[string]cancellable) {
		for name, call := range calls {
			t.Run(prefix+"/"+name, func(t *testing.T) { cancelEverywhere(t, limit, call) })
		}
	}
	for _, be := range backends() {
		run(be.Info().Name, fitCalls(be))
	}
	x := planted(5, 80, 5, 1, 0.5)
	for name, opt := range map[string]ppca.Options{
		"ppca":    {Workers: 3},
		"scaled":  {Workers: 3, Scale: true},
		"factors": {Workers: 3, Noise: ppca.Diagonal, Starts: 2},
		"mixture": {Workers: 3, Groups: 2, Starts: 2},
	} {
		data := x
		if opt.Groups > 1 {
			data = mapCells(x, func(i, _ int, v float64) float64 { return v + float64(i%2)*20 })
		} else if !opt.Scale {
			run(name, momentCalls(t, x, opt))
		}
		run(name, modelCalls(t, data, opt))
		run(name+"/holes", modelCalls(t, punch(6, data, 0.1), opt))
	}
}
