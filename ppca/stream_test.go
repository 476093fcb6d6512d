package ppca_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

type yielder = func(mat.Matrix, []float64) error

// inBlocks yields x and its weights, which may be nil, through one buffer that
// it spoils after each block.
func inBlocks(x *mat.Dense, weights []float64, size int, yield yielder) error {
	n, d := x.Dims()
	var buffer mat.Dense
	for lo := 0; lo < n; lo += size {
		hi := min(lo+size, n)
		buffer.Reset()
		buffer.ReuseAs(hi-lo, d)
		buffer.Copy(x.Slice(lo, hi, 0, d))
		var w []float64
		if weights != nil {
			w = weights[lo:hi]
		}
		if err := yield(&buffer, w); err != nil {
			return err
		}
		buffer.Zero()
	}
	return nil
}

// fitStream fits x in blocks, and counts the passes.
func fitStream(t testing.TB, x *mat.Dense, size, k int, opt ppca.Options) (m *ppca.Model, passes int, err error) {
	weights := opt.Weights
	opt.Weights = nil
	m, err = ppca.FitStream(t.Context(), func(_ context.Context, yield yielder) error {
		passes++
		return inBlocks(x, weights, size, yield)
	}, x.RawMatrix().Cols, k, &opt)
	return m, passes, err
}

// requireSameClosedForm holds got to the accuracy promised of a closed form.
func requireSameClosedForm(t testing.TB, want, got *ppca.Model) {
	t.Helper()
	require.InEpsilonSlice(t, want.NoiseVariances(), got.NoiseVariances(), 1e-8)
	requireNear(t, signalCovariance(want), signalCovariance(got), 1e-6)
	require.InDeltaSlice(t, want.Mean(), got.Mean(), 1e-10+1e-15*floats.Norm(want.Mean(), math.Inf(1)))
	require.InEpsilon(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-8)
	require.Equal(t, want.Summary().Rows, got.Summary().Rows)
}

// requireSameMaximum holds got to the accuracy promised of an iterative fit, and
// its summary to the truth.
func requireSameMaximum(t testing.TB, x *mat.Dense, weights []float64, want, got *ppca.Model) {
	t.Helper()
	n, d := x.Dims()
	total := 0.0
	for i, logProb := range logProbs(t, got, x) {
		if weights != nil {
			logProb *= weights[i]
		}
		total += logProb
	}
	require.True(t, got.Summary().Converged)
	require.InEpsilon(t, total, got.Summary().LogLikelihood, 1e-9)
	require.InDelta(t, want.Summary().LogLikelihood, total, 1e-6*float64(n*d-want.Summary().Missing))
	require.Equal(t, want.Summary().Rows, got.Summary().Rows)
	require.Equal(t, want.Summary().Missing, got.Summary().Missing)
}

func someWeights(n int) []float64 { return slices.Repeat([]float64{1, 0, 2.5, 0.25}, n)[:n] }

func TestStreamOneRowAtATime(t *testing.T) {
	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		m, _, err := fitStream(t, axes(5, 3, 3, 2, 1), 1, 1, opt)
		require.NoError(t, err)
		assert.InEpsilon(t, 5.0/6, m.NoiseVariances()[0], 1e-5)
		assert.InDelta(t, -4.623800, m.Summary().LogLikelihood/30, 1e-6)
	})
}

func TestCompleteStreamTakesOnePass(t *testing.T) {
	const n, d, k = 23000, 48, 3 // more than one batch
	plain := planted(1, n, d, k, 1)
	for name, c := range map[string]struct {
		x    *mat.Dense
		size int
		opt  ppca.Options
	}{
		"one row at a time": {plain, 1, ppca.Options{}},
		"one block":         {plain, n, ppca.Options{Scale: true}},
		"weighted":          {plain, 1000, ppca.Options{Weights: someWeights(n)}},
		"far away":          {mapCells(plain, func(_, _ int, v float64) float64 { return v + 1e9 }), 777, ppca.Options{}},
		"ill-conditioned":   {planted(2, n, d, k, 1e-6), 5000, ppca.Options{}},
	} {
		t.Run(name, func(t *testing.T) {
			got, passes, err := fitStream(t, c.x, c.size, k, c.opt)
			require.NoError(t, err)
			assert.Equal(t, 1, passes)
			c.opt.Method = ppca.MethodSVD
			requireSameClosedForm(t, fit(t, c.x, k, c.opt), got)
		})
	}
	t.Run("factor analysis", func(t *testing.T) {
		opt := ppca.Options{Noise: ppca.Diagonal}
		got, passes, err := fitStream(t, plain, 1000, k, opt)
		require.NoError(t, err)
		assert.Equal(t, 1, passes)
		requireSameMaximum(t, plain, nil, fit(t, plain, k, opt), got)
	})
}

func TestWideStream(t *testing.T) {
	x := planted(3, 30, 20000, 2, 1)
	got, _, err := fitStream(t, x, 7, 2, ppca.Options{})
	require.NoError(t, err)
	want := fit(t, x, 2, ppca.Options{Method: ppca.MethodSVD})
	assert.InEpsilon(t, want.NoiseVariances()[0], got.NoiseVariances()[0], 1e-8)
	requireNear(t, want.Loadings(), got.Loadings(), 1e-6)
}

// twoGroups returns rows from two groups that lie far apart.
func twoGroups(seed uint64, n, d int) *mat.Dense {
	return mapCells(planted(seed, n, d, 2, 0.7), func(i, j int, v float64) float64 { return v + float64(40*(i%2)*(j%2)) })
}

// iterativeFits are the kinds of fit that read data with holes many times.
func iterativeFits(n int) map[string]ppca.Options {
	return map[string]ppca.Options{
		"ppca":     {},
		"weighted": {Weights: someWeights(n), Scale: true},
		"factors":  {Noise: ppca.Diagonal},
		"mixture":  {Groups: 2, Starts: 1},
	}
}

func TestStreamWithHoles(t *testing.T) {
	x := punch(5, twoGroups(4, 500, 10), 0.15)
	x.SetRow(8, slices.Repeat([]float64{nan}, 10))
	for name, opt := range iterativeFits(500) {
		t.Run(name, func(t *testing.T) {
			got, _, err := fitStream(t, x, 37, 2, opt)
			require.NoError(t, err)
			requireSameMaximum(t, x, opt.Weights, fit(t, x, 2, opt), got)
		})
	}
}

func TestStreamThatChanges(t *testing.T) {
	const n, d = 60, 4
	x := punch(1, planted(1, n, d, 1, 1), 0.1)
	nudged := mat.DenseCopyOf(x)
	nudged.Set(0, 0, math.Nextafter(x.At(0, 0), 100))
	swapped := mapCells(x, func(i, j int, _ float64) float64 { return x.At(i, (j+2)%d) })
	for name, later := range map[string]func(yielder) error{
		"is used up":       func(yielder) error { return nil },
		"loses a row":      func(y yielder) error { return y(x.Slice(1, n, 0, d), nil) },
		"changes a bit":    func(y yielder) error { return y(nudged, nil) },
		"swaps columns":    func(y yielder) error { return y(swapped, nil) },
		"changes a weight": func(y yielder) error { return y(x, append(slices.Repeat([]float64{1}, n-1), 0.5)) },
	} {
		for _, from := range []int{2, 7} {
			t.Run(fmt.Sprint(name, " at pass ", from), func(t *testing.T) {
				passes := 0
				m, err := ppca.FitStream(t.Context(), func(_ context.Context, yield yielder) error {
					if passes++; passes >= from {
						return later(yield)
					}
					return yield(x, nil)
				}, d, 1, nil)
				assert.ErrorContains(t, err, "changed between passes")
				assert.Nil(t, m)
			})
		}
	}
}

func TestStreamFaults(t *testing.T) {
	x, broken := planted(1, 20, 3, 1, 1), errors.New("disk on fire")
	infinite := mat.DenseCopyOf(x)
	infinite.Set(4, 2, math.Inf(1))
	weigh := func(w float64) []float64 { return slices.Repeat([]float64{w}, 20) }
	for want, source := range map[string]func(yielder) error{
		"disk on fire":             func(y yielder) error { return errors.Join(y(x, nil), broken) },
		"no rows":                  func(y yielder) error { return y(&mat.Dense{}, nil) },
		"has 20 features, and 3":   func(y yielder) error { return y(x.T(), nil) },
		"row 24, column 2":         func(y yielder) error { return errors.Join(y(x, nil), y(infinite, nil)) },
		"1 weights for 20 rows":    func(y yielder) error { _ = y(x, []float64{1}); return nil },
		"weight of row 20 is -1":   func(y yielder) error { return errors.Join(y(x, nil), y(x, weigh(-1))) },
		"the limit is 1e+30":       func(y yielder) error { return y(x, weigh(1e31)) },
		"must be at least 1e-30":   func(y yielder) error { return y(x, weigh(1e-31)) },
		"the block is nil":         func(y yielder) error { return y(nil, nil) },
		"panic: source has failed": func(yielder) error { panic("source has failed") },
	} {
		m, err := ppca.FitStream(t.Context(), func(_ context.Context, y yielder) error { return source(y) }, 3, 1, nil)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, m)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := ppca.FitStream(ctx, func(_ context.Context, yield yielder) error {
		for yield(x, nil) == nil {
			cancel()
		}
		return nil
	}, 3, 1, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestProgressModelResumesAFit(t *testing.T) {
	x := punch(2, planted(2, 300, 8, 2, 1), 0.3)
	var halfway *ppca.Model
	want := fit(t, x, 2, ppca.Options{Progress: func(p ppca.Progress) {
		m, err := p.Model()
		require.NoError(t, err)
		assert.Equal(t, p.LogLikelihood, m.Summary().LogLikelihood)
		if p.Iteration == 6 {
			halfway = m
		}
	}})
	got := fit(t, x, 2, ppca.Options{Start: halfway})
	requireSameMaximum(t, x, nil, want, got)
	assert.Less(t, got.Summary().Iterations, want.Summary().Iterations)
}
