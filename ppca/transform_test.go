package ppca_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

var allLogs = []ppca.Transform{{Curve: ppca.Log}}

func exps(x mat.Matrix) *mat.Dense {
	return mapCells(x, func(_, _ int, v float64) float64 { return math.Exp(v) })
}

// sumOf returns the sum of the cells that are not NaN.
func sumOf(cells []float64) float64 { return floats.Sum(withoutNaN(cells)) }

func intervals(t testing.TB, m *ppca.Model, x mat.Matrix, level float64) (lower, upper *mat.Dense) {
	lower, upper = new(mat.Dense), new(mat.Dense)
	require.NoError(t, m.IntervalsTo(lower, upper, x, level))
	return lower, upper
}

func drawn(t testing.TB, m *ppca.Model, x mat.Matrix, seed uint64) *mat.Dense {
	var draw mat.Dense
	require.NoError(t, m.SampleMissingTo(&draw, x, &ppca.SampleOptions{Seed: seed}))
	return &draw
}

// The model of exp(y) under logs is the log-normal law of the model of y.
func TestLogsGiveTheLogNormalOfEveryVerb(t *testing.T) {
	complete := mapCells(planted(1, 150, 6, 2, 1), func(_, _ int, v float64) float64 { return v / 4 })
	wild := mat.DenseCopyOf(complete)
	wild.Set(3, 2, 12)
	for name, c := range map[string]struct {
		y   *mat.Dense
		opt ppca.Options
	}{
		"closed form": {complete, ppca.Options{Weights: floats.ScaleTo(make([]float64, 150), 1e9, someWeights(150))}},
		"factors":     {complete, ppca.Options{Noise: ppca.Diagonal}},
		"holes":       {punch(1, complete, 0.2), ppca.Options{Scale: true}},
		"mixture":     {complete, ppca.Options{Groups: 2, Starts: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			plain, jacobian := fit(t, c.y, 2, c.opt), 0.0
			c.opt.Transforms = allLogs
			m := fit(t, exps(c.y), 2, c.opt)
			for i := range 150 {
				if c.opt.Weights == nil {
					jacobian -= sumOf(c.y.RawRowView(i))
				} else {
					jacobian -= c.opt.Weights[i] * sumOf(c.y.RawRowView(i))
				}
			}
			assert.InEpsilon(t, plain.Summary().LogLikelihood+jacobian, m.Summary().LogLikelihood, 1e-8)

			y := punch(2, complete.Slice(0, 20, 0, 6), 0.3)
			x := exps(y)
			want, got := allVerbs(t, plain, y), allVerbs(t, m, x)
			for _, verb := range []string{"projection", "denoised", "sample"} {
				want[verb] = exps(want[verb])
			}
			mean, sd := want["filled"], want["sd"]
			want["filled"] = mapCells(mean, func(i, j int, v float64) float64 { return math.Exp(v + sd.At(i, j)*sd.At(i, j)/2) })
			want["sd"] = mapCells(want["filled"], func(i, j int, v float64) float64 { return v * math.Sqrt(math.Expm1(sd.At(i, j)*sd.At(i, j))) })
			want["logProb"] = mapCells(want["logProb"], func(i, _ int, v float64) float64 { return v - sumOf(y.RawRowView(i)) })
			want["draw"], got["draw"] = exps(drawn(t, plain, y, 4)), drawn(t, m, x, 4)
			want["lower"] = mapCells(mean, func(i, j int, v float64) float64 { return math.Exp(v - 1.6448536270*sd.At(i, j)) })
			got["lower"], _ = intervals(t, m, x, 0.9)
			got["fills alone"] = result(t, func(dst *mat.Dense, x mat.Matrix) error { return m.ImputeTo(dst, nil, x) }, x)
			want["fills alone"] = want["filled"]
			for verb, a := range want {
				requireNear(t, a, got[verb], 1e-6, verb)
			}
			for at, cell := range x.RawMatrix().Data {
				for _, verb := range []string{"filled", "draw", "lower"} {
					assert.True(t, math.IsNaN(cell) || cell == got[verb].RawMatrix().Data[at], "%s keeps an observed cell", verb)
				}
			}
		})
	}

	t.Run("robust", func(t *testing.T) {
		plain, m := fit(t, wild, 2, ppca.Options{Robust: true}), fit(t, exps(wild), 2, ppca.Options{Robust: true, Transforms: allLogs})
		want, got := plain.Outliers(), m.Outliers()
		require.NotEmpty(t, want.Cells)
		require.Len(t, got.Cells, len(want.Cells))
		jacobian := -mat.Sum(wild)
		for _, i := range want.Rows {
			jacobian += sumOf(wild.RawRowView(i))
		}
		for i, cell := range want.Cells {
			assert.Equal(t, math.Exp(cell.Seen), got.Cells[i].Seen)
			assert.InEpsilon(t, math.Exp(cell.Expected), got.Cells[i].Expected, 1e-6)
			jacobian += cell.Seen
		}
		assert.InEpsilon(t, plain.Summary().LogLikelihood+jacobian, m.Summary().LogLikelihood, 1e-8)
	})
}

func TestLogsReachAnomaliesAndChecks(t *testing.T) {
	x, ctx := mapCells(planted(1, 150, 6, 2, 1), func(_, _ int, v float64) float64 { return math.Exp(v / 4) }), t.Context()
	y := mapCells(x, func(_, _ int, v float64) float64 { return math.Log(v) })
	plain, err := ppca.Calibrate(ctx, y, 2, nil)
	require.NoError(t, err)
	m, err := ppca.Calibrate(ctx, x, 2, &ppca.CalibrateOptions{Options: ppca.Options{Transforms: allLogs}})
	require.NoError(t, err)

	odd := mat.DenseCopyOf(y.Slice(0, 1, 0, 6))
	odd.Set(0, 4, 9)
	row := exps(odd).RawRowView(0)
	wants, err := plain.Assess(odd)
	require.NoError(t, err)
	want := wants[0]
	assessed, err := m.Assess(exps(odd))
	require.NoError(t, err)
	monitor, err := ppca.NewMonitor(m, 50)
	require.NoError(t, err)
	observed, err := monitor.Observe(row)
	require.NoError(t, err)
	causes, err := m.Causes(row, 1)
	require.NoError(t, err)
	verdict, err := m.Verdict(row, nil)
	require.NoError(t, err)
	for _, got := range []ppca.Assessment{assessed[0], observed, {LogProb: verdict.LogProb, Causes: causes}} {
		assert.InEpsilon(t, want.LogProb-mat.Sum(odd), got.LogProb, 1e-9)
		assert.Equal(t, row[4], got.Causes[0].Seen)
		assert.InEpsilon(t, math.Exp(want.Causes[0].Expected), got.Causes[0].Expected, 1e-9)
	}
	follower, err := ppca.NewMonitor(plain, 50)
	require.NoError(t, err)
	followed, err := follower.Observe(odd.RawRowView(0))
	assert.InEpsilonSlice(t, []float64{want.PValue, want.PValue, followed.PValue}, []float64{assessed[0].PValue, verdict.PValue, observed.PValue}, 1e-6)
	for i := 0; i < 150 && err == nil; i++ {
		_, fault := follower.Observe(y.RawRowView(i))
		_, err = monitor.Observe(x.RawRowView(i))
		err = errors.Join(err, fault)
	}
	require.NoError(t, err)
	assert.InDeltaSlice(t, follower.Model().Mean(), monitor.Model().Mean(), 1e-9)
	assert.Equal(t, m.Transforms(), monitor.Model().Transforms())

	wantChecks, err := plain.Diagnose(ctx, y, nil)
	require.NoError(t, err)
	checks, err := m.Diagnose(ctx, x, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, wantChecks.Largest[0].Z, checks.Largest[0].Z, 1e-9)
	assert.Equal(t, wantChecks.Largest[0].Seen, math.Log(checks.Largest[0].Seen))
	wantTest, err := plain.ChiSquare(ctx, y, nil)
	require.NoError(t, err)
	test, err := m.ChiSquare(ctx, x, nil)
	require.NoError(t, err)
	assert.InEpsilon(t, wantTest.Statistic, test.Statistic, 1e-6)
	selection, err := ppca.Select(ctx, x, &ppca.SelectOptions{Options: ppca.Options{Transforms: allLogs}})
	require.NoError(t, err)
	assert.Equal(t, 2, selection.K)

	narrow := make([]float32, 150*6)
	for at, cell := range x.RawMatrix().Data {
		narrow[at] = float32(cell)
	}
	view, err := matrix.Dense(150, 6, narrow)
	require.NoError(t, err)
	requireNear(t, result(t, plain.ScoresTo, y), result(t, m.ScoresTo, view), 1e-5)
}

// Each curve's density integrates to 1, and gives the fill, its sd and its interval.
func TestTransformedDensityIsThatOfTheFills(t *testing.T) {
	for name, c := range map[string]struct {
		ppca.Transform
		mean, from, to float64
	}{
		"log1p":    {ppca.Transform{Curve: ppca.Log, Shift: 1}, 1, -1, 60},
		"sqrt":     {ppca.Transform{Curve: ppca.Sqrt}, 4, 0, 60},
		"logit":    {ppca.Transform{Curve: ppca.Logit}, 1, 0, 1},
		"asinh":    {ppca.Transform{Curve: ppca.Asinh}, 0.3, -12, 20},
		"tangents": {ppca.Transform{Curve: ppca.Log, From: 2, To: 4}, 1, -6, 20},
	} {
		back := c.Inverse()
		x := mat.NewDense(2, 1, []float64{back.At(c.mean - 0.5), back.At(c.mean + 0.5)})
		m := fit(t, x, 0, ppca.Options{Transforms: []ppca.Transform{c.Transform}, Prior: ppca.PriorNone})
		const steps = 20000
		width := (c.to - c.from) / steps
		grid := mat.NewDense(steps, 1, floats.Span(make([]float64, steps), c.from+width/2, c.to-width/2))
		values, chances := grid.RawMatrix().Data, logProbs(t, m, grid)
		for i := range chances {
			chances[i] = math.Exp(chances[i]) * width
		}
		assert.InDelta(t, 1, floats.Sum(chances), 1e-5, name)
		hole := mat.NewDense(1, 1, []float64{nan})
		verbs := allVerbs(t, m, hole)
		mean, sd := stat.PopMeanStdDev(values, chances)
		assert.InEpsilon(t, mean, verbs["filled"].At(0, 0), 1e-3, name)
		assert.InEpsilon(t, sd, verbs["sd"].At(0, 0), 1e-3, name)
		_, upper := intervals(t, m, hole, 0.8)
		assert.InDelta(t, stat.Quantile(0.9, stat.Empirical, values, chances), upper.At(0, 0), width, name)
	}
}

func TestLimitsBoundWhatAModelGivesBack(t *testing.T) {
	m := fit(t, mat.NewDense(2, 1, []float64{-0.5, 1.5}), 0, ppca.Options{Transforms: []ppca.Transform{{Min: new(0.0)}}, Prior: ppca.PriorNone})
	holes := mat.NewDense(500, 1, slices.Repeat([]float64{nan}, 500))
	verbs := allVerbs(t, m, holes)
	assert.InDelta(t, 0.5, verbs["filled"].At(0, 0), 1e-12)
	below := distuv.UnitNormal.CDF(-0.5)
	assert.InDelta(t, math.Sqrt(below/4+1-below-distuv.UnitNormal.Prob(0.5)/2), verbs["sd"].At(0, 0), 0.01, "of max(0, N(½, 1)) about ½")
	lower, _ := intervals(t, m, holes, 0.95)
	assert.Zero(t, mat.Min(lower))
	assert.Zero(t, mat.Min(drawn(t, m, holes, 1)))
	*m.Transforms()[0].Min = 5
	assert.Zero(t, *m.Transforms()[0].Min, "the accessor gives a copy")
}

func TestTransformsRefuseClearly(t *testing.T) {
	x, ctx, opt := exps(planted(1, 30, 4, 1, 1)), t.Context(), &ppca.Options{Transforms: allLogs}
	m := fit(t, x, 1, *opt)
	x.Set(21, 2, -3)
	_, fitted := ppca.Fit(ctx, x, 1, opt)
	_, _, streamed := fitStream(t, x, 7, 1, *opt)
	_, assessed := m.Assess(x)
	for _, err := range []error{fitted, streamed, assessed, m.ScoresTo(new(mat.Dense), x), m.ImputeTo(new(mat.Dense), nil, x)} {
		assert.ErrorAs(t, err, new(*ppca.CellError))
		assert.ErrorContains(t, err, "row 21, column 2: -3 has no log")
	}

	_, covariance := ppca.FitCovariance(ctx, mat.NewSymDense(2, []float64{2, 1, 1, 2}), nil, 10, 1, opt)
	_, clustered := ppca.FitCluster(ctx, func(context.Context, *ppca.Sums) error { return nil }, 4, 1, opt)
	_, updated := m.Update(ctx, m.NewSums())
	for _, err := range []error{covariance, clustered, updated} {
		assert.ErrorContains(t, err, "transforms need the rows themselves")
	}
	for want, opt := range map[string]ppca.Options{
		"want 1 or 4":      {Transforms: make([]ppca.Transform, 3)},
		"no curve 9":       {Transforms: []ppca.Transform{{Curve: 9}}},
		"above its upper":  {Transforms: []ppca.Transform{{Min: new(2.0), Max: new(1.0)}}},
		"has tangents":     {Transforms: []ppca.Transform{{Curve: ppca.Log, From: -1, To: 1}}},
		"must be finite":   {Transforms: []ppca.Transform{{Shift: nan}}},
		"other transforms": {Start: m},
	} {
		_, err := ppca.Fit(ctx, x, 1, &opt)
		assert.ErrorContains(t, err, want)
	}
	assert.ErrorContains(t, m.IntervalsTo(new(mat.Dense), new(mat.Dense), x, 95), "between 0 and 1")
	_, err := ppca.Load(bytes.NewReader(bytes.Replace(saved(t, m), []byte(`"log"`), []byte(`"cube"`), 1)))
	assert.ErrorContains(t, err, `unknown curve "cube"`)
}

// A row far beyond those that had a feature has a wide error bar there, which must not
// carry the mean of its log-normal off with it.
func TestDoubtAboutTheFitDoesNotInflateAFill(t *testing.T) {
	y := mapCells(planted(1, 40, 8, 1, 1), func(_, _ int, v float64) float64 { return v / 4 })
	for i := 6; i < 40; i++ {
		y.Set(i, 0, math.NaN())
	}
	m, err := ppca.Fit(context.Background(), exps(y), 1, &ppca.Options{Transforms: allLogs})
	require.NoError(t, err)
	far, w := mat.NewDense(1, 8, m.Mean()), m.Loadings()
	far.Apply(func(_, j int, mean float64) float64 { return mean - 12*w.At(j, 0)/w.At(0, 0) }, far)
	far.Set(0, 0, math.NaN())

	var filled mat.Dense
	require.NoError(t, m.ImputeTo(&filled, nil, exps(far)))
	lower, upper := intervals(t, m, exps(far), 0.95)
	low, high := math.Log(lower.At(0, 0)), math.Log(upper.At(0, 0))
	require.Greater(t, high-low, 20.0, "the error bar is wide")
	assert.InDelta(t, (low+high)/2, math.Log(filled.At(0, 0)), 3)
}

func TestTransformsOfSparseDataMatchDense(t *testing.T) {
	const n, d = 60, 12
	x := mapCells(planted(2, n, d, 2, 1), func(i, _ int, v float64) float64 { return float64(min(i%20, 1)) * math.Floor(max(v, 0)) })
	weights := make([]float64, n)
	for i := range weights {
		weights[i] = float64(i % 3)
	}
	compressed := func(x mat.Matrix) *matrix.Sparse {
		rows, columns := x.Dims()
		starts, indices, values := []int{0}, []int(nil), []float64(nil)
		for i := range rows {
			for j := range columns {
				if x.At(i, j) != 0 {
					indices, values = append(indices, j), append(values, x.At(i, j))
				}
			}
			starts = append(starts, len(values))
		}
		s, err := matrix.CSR(rows, columns, starts, indices, values)
		require.NoError(t, err)
		return s
	}
	transforms := slices.Repeat([]ppca.Transform{{Curve: ppca.Log, Shift: 1}, {Curve: ppca.Sqrt}, {Curve: ppca.Asinh}, {}}, d/4)
	for _, cell := range []float64{1, math.NaN(), -5} {
		x.Set(7, 4, cell)
		for _, opt := range []*ppca.Options{{Transforms: transforms}, {Transforms: transforms, Weights: weights}} {
			want, refusal := ppca.Fit(context.Background(), x, 2, opt)
			for _, sparse := range []mat.Matrix{compressed(x), compressed(x.T()).T()} {
				got, err := ppca.Fit(context.Background(), sparse, 2, opt)
				if require.Equal(t, refusal, err); cell < 0 {
					require.ErrorContains(t, err, "log takes only values above 0")
					continue
				}
				assert.InEpsilon(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-8)
				var a, b mat.Dense
				require.NoError(t, errors.Join(want.ScoresTo(&a, x), got.ScoresTo(&b, sparse)))
				assert.InDeltaSlice(t, a.RawMatrix().Data, b.RawMatrix().Data, 1e-5)
			}
		}
	}
}
