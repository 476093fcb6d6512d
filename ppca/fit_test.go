package ppca_test

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// Every backend and method gives the exact fit, and so the same verbs.
func TestFitsAreEquivalent(t *testing.T) {
	for _, shape := range [][3]int{{400, 20, 4}, {17, 301, 3}, {3, 2, 1}, {2, 1, 0}, {53, 47, 7}, {31, 7, 6}, {40, 9, 0}, {12, 1100, 2}} {
		n, d, k := shape[0], shape[1], shape[2]
		t.Run(fmt.Sprintf("%d×%d/k=%d", n, d, k), func(t *testing.T) {
			x := planted(1, n, d, k, 0.1)
			noise, signal, logLikelihood := exactFit(t, x, k)
			probe := punch(1, x, 0.1)
			want := allVerbs(t, fit(t, x, k, ppca.Options{Method: ppca.MethodSVD, Backend: backends()[0]}), probe)
			eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
				m := fit(t, x, k, opt)
				tol := 1e-6
				if opt.Method == ppca.MethodEM {
					tol = 1e-4
				}
				assert.Equal(t, opt.Backend.Info().Name, m.Summary().Backend)
				assert.NotEqual(t, ppca.MethodAuto, m.Summary().Method)
				assert.InEpsilon(t, noise, m.NoiseVariances()[0], tol/100)
				assert.InDelta(t, logLikelihood, m.Summary().LogLikelihood, 1e-8*float64(n*d))
				assert.InDelta(t, floats.Sum(logProbs(t, m, x)), m.Summary().LogLikelihood, 1e-8*float64(n*d))
				if d < 1000 {
					requireNear(t, signal, signalCovariance(m), tol)
				}
				for name, got := range allVerbs(t, m, probe) {
					requireNear(t, want[name], got, tol, name)
				}
			})
		})
	}
}

// allVerbs returns each result of m on x that is not empty.
func allVerbs(t *testing.T, m *ppca.Model, x mat.Matrix) map[string]*mat.Dense {
	n, _ := x.Dims()
	var filled, sd, sample mat.Dense
	require.NoError(t, m.ImputeTo(&filled, &sd, x))
	require.NoError(t, m.SampleTo(&sample, 5, nil))
	all := map[string]*mat.Dense{
		"scores": result(t, m.ScoresTo, x), "whitened": result(t, m.WhitenedScoresTo, x), "projection": result(t, m.ProjectTo, x),
		"latent": result(t, m.LatentTo, x), "denoised": result(t, m.DenoiseTo, x), "logProb": mat.NewDense(n, 1, logProbs(t, m, x)),
		"filled": &filled, "sd": &sd, "sample": &sample, "axes": m.Axes(), "loadings": m.Loadings(),
	}
	for name, a := range all {
		if a.IsEmpty() {
			delete(all, name)
		}
	}
	return all
}

func TestHandCalculations(t *testing.T) {
	b := axes(5, 3, 3, 2, 1)
	with := func(f func(float64) float64) *mat.Dense {
		return mapCells(b, func(_, _ int, v float64) float64 { return f(v) })
	}
	var constant, blank mat.Dense
	constant.Augment(b, mat.NewDense(30, 1, slices.Repeat([]float64{0.1}, 30)))
	blank.Stack(mat.NewDense(1, 3, []float64{nan, nan, nan}), b)
	perRow := func(d, noise float64) float64 {
		return -(math.Log(3) + (d-1)*math.Log(noise) + d*(1+math.Log(2*math.Pi))) / 2
	}
	for _, c := range []struct {
		name                string
		x                   *mat.Dense
		rows                float64
		unit, noise, perRow float64
		loading             float64
	}{
		{"B", b, 30, 1, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
		{"wide", axes(1, 10, 3, 1), 4, 1, 1.0 / 18, -1.934751, math.Sqrt(4.5 - 1.0/18)},
		{"offset", with(func(v float64) float64 { return v + 1e9 }), 30, 1, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
		{"small", with(func(v float64) float64 { return v * 1e-9 }), 30, 1e-9, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
		{"tiny", with(func(v float64) float64 { return v * 1e-100 }), 30, 1e-100, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
		{"huge", with(func(v float64) float64 { return v * 1e100 }), 30, 1e100, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
		{"constant column", &constant, 30, 1, 5.0 / 9, perRow(4, 5.0/9), math.Sqrt(3 - 5.0/9)},
		{"empty row", &blank, 30, 1, 5.0 / 6, -4.623800, math.Sqrt(3 - 5.0/6)},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
				m, tol := fit(t, c.x, 1, opt), 1e-12
				if opt.Method == ppca.MethodEM {
					tol = 1e-5
				}
				d, _ := m.Dims()
				assert.InEpsilon(t, c.noise*c.unit*c.unit, m.NoiseVariances()[0], tol)
				assert.InDelta(t, c.perRow, m.Summary().LogLikelihood/c.rows+float64(d)*math.Log(c.unit), 5e-7)
				want := mat.NewDense(d, 1, nil)
				want.Set(0, 0, c.loading*c.unit)
				requireNear(t, want, m.Loadings(), tol)
			})
		})
	}
}

func TestTiedEigenvalues(t *testing.T) {
	x := axes(5, 3, 1, 1, 1)
	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		m := fit(t, x, 1, opt)
		assert.InDelta(t, -2.608897, m.Summary().LogLikelihood/30, 5e-7)
		if opt.Method != ppca.MethodEM {
			assert.Zero(t, mat.Norm(m.Loadings(), 2))
			assert.InEpsilon(t, 1.0/3, m.NoiseVariances()[0], 1e-14)
		}
		assert.InDelta(t, 1, mat.Norm(m.Axes(), 2), 1e-14)
		for name, a := range allVerbs(t, m, punch(1, x, 0.2)) {
			assert.False(t, math.IsNaN(mat.Sum(a)), name)
		}
	})
}

func TestDegenerateData(t *testing.T) {
	line := mapCells(mat.NewDense(20, 3, nil), func(i, j int, _ float64) float64 { return 0.1 * float64(i*min(j+1, 2)) })
	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		for _, c := range []struct {
			x    *mat.Dense
			k    int
			want string
		}{
			{axes(1, 10, 3, 1), 2, "rank 2, so the largest k that works is 1"},
			{axes(1, 10, 3, 1), 7, "rank 2, so the largest k that works is 1"},
			{line, 1, "rank 1, so the largest k that works is 0"},
			{planted(1, 50, 9, 3, 0), 5, "rank 3, so the largest k that works is 2"},
			{mat.NewDense(1, 3, []float64{1, 2, 3}), 0, "rank 0"},
			{mat.NewDense(5, 3, nil), 1, "rank 0"},
		} {
			m, err := ppca.Fit(t.Context(), c.x, c.k, &opt)
			assert.Nil(t, m)
			assert.ErrorIs(t, err, ppca.ErrDegenerate)
			assert.ErrorContains(t, err, c.want)
		}
	})
}

func TestIllConditionedData(t *testing.T) {
	for _, sd := range []float64{1e-3, 1e-5, 1e-7} {
		x := planted(1, 300, 12, 3, sd)
		noise, _, _ := exactFit(t, x, 3)
		eachFit(t, methods[:4], func(t *testing.T, opt ppca.Options) {
			assert.InEpsilon(t, noise, fit(t, x, 3, opt).NoiseVariances()[0], 1e-8)
		})
	}
}

func TestBadInput(t *testing.T) {
	b := axes(5, 3, 3, 2, 1)
	ones := func(i int, w float64) []float64 {
		weights := slices.Repeat([]float64{1}, 30)
		weights[i] = w
		return weights
	}
	for want, c := range map[string]struct {
		x   mat.Matrix
		k   int
		opt ppca.Options
	}{
		"0 ≤ k < d":              {b, 3, ppca.Options{}},
		"k is -1":                {b, -1, ppca.Options{}},
		"matrix is nil":          {nil, 1, ppca.Options{}},
		"matrix is empty":        {&mat.Dense{}, 1, ppca.Options{}},
		"2 weights for 30":       {b, 1, ppca.Options{Weights: []float64{1, 1}}},
		"weight of row 4 is -1":  {b, 1, ppca.Options{Weights: ones(4, -1)}},
		"weight of row 5 is NaN": {b, 1, ppca.Options{Weights: ones(5, nan)}},
		"no rows of positive":    {b, 1, ppca.Options{Weights: make([]float64, 30)}},
		"unknown method":         {b, 1, ppca.Options{Method: 17}},
		"Tol is NaN":             {b, 1, ppca.Options{Tol: nan}},
		"Workers (-1)":           {b, 1, ppca.Options{Workers: -1}},
		"is a closed form":       {b, 1, ppca.Options{Method: ppca.MethodSVD, Noise: ppca.Diagonal}},
		"panic: in the callback": {b, 1, ppca.Options{Method: ppca.MethodEM, Progress: func(ppca.Progress) { panic("in the callback") }}},
	} {
		m, err := ppca.Fit(t.Context(), c.x, c.k, &c.opt)
		assert.Nil(t, m)
		assert.ErrorContains(t, err, want)
	}

	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		for _, value := range []float64{math.Inf(1), -1e200} {
			for _, x := range []*mat.Dense{mat.DenseCopyOf(b), punch(1, b, 0.2), axes(10, 40, 1)} {
				x.Set(17, 2, value)
				_, err := ppca.Fit(t.Context(), x, 0, &opt)
				var cell *ppca.CellError
				require.ErrorAs(t, err, &cell)
				assert.ErrorContains(t, err, "row 17, column 2")
			}
		}
	})

	var column *ppca.ColumnError
	x := mat.DenseCopyOf(b)
	x.SetCol(1, slices.Repeat([]float64{nan}, 30))
	_, err := ppca.Fit(t.Context(), x, 1, nil)
	require.ErrorAs(t, err, &column)
	assert.Equal(t, 1, column.Column)
}

func TestScaleEqualsStandardising(t *testing.T) {
	raw := mapCells(planted(1, 90, 7, 2, 1), func(_, j int, v float64) float64 { return v * math.Pow(10, float64(2*j-6)) })
	sd := make([]float64, 7)
	for j := range sd {
		sd[j] = stat.PopStdDev(mat.Col(nil, j, raw), nil)
	}
	standard := mapCells(raw, func(_, j int, v float64) float64 { return v / sd[j] })
	want := fit(t, standard, 2, ppca.Options{})
	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		opt.Scale = true
		m := fit(t, raw, 2, opt)
		assert.InEpsilonSlice(t, sd, m.Scale(), 1e-12)
		assert.InEpsilonSlice(t, want.Eigenvalues(), m.Eigenvalues(), 1e-5)
		assert.InEpsilonSlice(t, want.ExplainedVariance(), m.ExplainedVariance(), 1e-5)
		assert.InDelta(t, want.Summary().LogLikelihood-90*math.Log(floats.Prod(sd)), m.Summary().LogLikelihood, 1e-7)
		requireNear(t, result(t, want.ScoresTo, standard), result(t, m.ScoresTo, raw), 1e-5)
		requireNear(t, result(t, want.ProjectTo, standard), mapCells(result(t, m.ProjectTo, raw), func(_, j int, v float64) float64 { return v / sd[j] }), 1e-5)
	})
}

func TestWeightsOfAnySize(t *testing.T) {
	x := planted(1, 40, 6, 2, 1)
	want := fit(t, x, 2, ppca.Options{})
	eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
		for _, w := range []float64{1e-300, 0.25, 1e250} {
			opt.Weights = slices.Repeat([]float64{w}, 40)
			m := fit(t, x, 2, opt)
			assert.InEpsilon(t, w*want.Summary().LogLikelihood, m.Summary().LogLikelihood, 1e-9)
			requireNear(t, want.Loadings(), m.Loadings(), 1e-5)
		}
	})
}

func TestFitCovariance(t *testing.T) {
	for _, n := range []int{60, 6} {
		x := planted(1, n, 8, 2, 1)
		var cov mat.SymDense
		stat.CovarianceMatrix(&cov, x, nil)
		cov.ScaleSym(float64(n-1)/float64(n), &cov)
		for _, scale := range []bool{false, true} {
			want := fit(t, x, 2, ppca.Options{Scale: scale})
			eachFit(t, methods, func(t *testing.T, opt ppca.Options) {
				opt.Scale = scale
				m, err := ppca.FitCovariance(t.Context(), &cov, want.Mean(), float64(n), 2, &opt)
				require.NoError(t, err)
				assert.Equal(t, want.Mean(), m.Mean())
				assert.Equal(t, n, m.Summary().Rows)
				assert.InDelta(t, want.Summary().LogLikelihood, m.Summary().LogLikelihood, 1e-7)
				requireNear(t, want.Loadings(), m.Loadings(), 1e-5)
			})
		}
	}
	_, err := ppca.FitCovariance(t.Context(), mat.NewSymDense(2, []float64{1, 2, 2, 1}), nil, 10, 1, nil)
	assert.ErrorContains(t, err, "semidefinite")
	_, err = ppca.FitCovariance(t.Context(), mat.NewSymDense(2, []float64{1, nan, nan, 1}), nil, 10, 1, nil)
	assert.ErrorContains(t, err, "row 0, column 1")
}

// opaque hides a matrix's storage.
type opaque struct{ mat.Matrix }

func TestAnyKindOfMatrix(t *testing.T) {
	for _, share := range []float64{0, 0.2} {
		x := punch(1, planted(1, 300, 11, 2, 1), share)
		frame := mat.NewDense(302, 15, nil)
		view := frame.Slice(1, 301, 3, 14).(*mat.Dense)
		view.Copy(x)
		want := fit(t, x, 2, ppca.Options{})
		for _, form := range []mat.Matrix{view, mat.DenseCopyOf(x.T()).T(), opaque{x}} {
			m := fit(t, form, 2, ppca.Options{})
			requireNear(t, want.Loadings(), m.Loadings(), 1e-8)
			assert.Equal(t, result(t, m.DenoiseTo, x), result(t, m.DenoiseTo, form))
		}
	}
}

func TestAnyNumberOfWorkers(t *testing.T) {
	whole := planted(1, 6000, 150, 3, 1)
	exact := fit(t, whole, 3, ppca.Options{Method: ppca.MethodSVD, Workers: 1})
	for _, workers := range []int{1, 2, 7, 64} {
		m := fit(t, whole, 3, ppca.Options{Workers: workers})
		requireNear(t, signalCovariance(exact), signalCovariance(m), 1e-6)
		assert.InEpsilon(t, exact.NoiseVariances()[0], m.NoiseVariances()[0], 1e-8)
		assert.Equal(t, m.Loadings(), fit(t, whole, 3, ppca.Options{Workers: workers}).Loadings())
	}

	// From one start, EM takes the same steps however its sums are split.
	start := fit(t, whole.Slice(0, 500, 0, 150), 3, ppca.Options{})
	for _, x := range []*mat.Dense{whole, punch(1, whole, 0.02)} {
		opt := ppca.Options{Method: ppca.MethodEM, Start: start, Workers: 1}
		want := fit(t, x, 3, opt)
		for _, opt.Workers = range []int{2, 7, 64} {
			m := fit(t, x, 3, opt)
			requireNear(t, want.Loadings(), m.Loadings(), 1e-7)
			requireNear(t, result(t, want.LatentTo, x), result(t, m.LatentTo, x), 1e-7)
			assert.Equal(t, m.Loadings(), fit(t, x, 3, opt).Loadings())
		}
	}
}

func TestTwoHundredFitsAtOnce(t *testing.T) {
	x := planted(1, 120, 24, 3, 1)
	noise, _, _ := exactFit(t, x, 3)
	for _, be := range backends() {
		shared := fit(t, x, 3, ppca.Options{Backend: be})
		var wg sync.WaitGroup
		for i := range 200 {
			wg.Go(func() {
				m, err := ppca.Fit(t.Context(), x, 3, &ppca.Options{Backend: be, Method: methods[i%len(methods)]})
				if !assert.NoError(t, err) {
					return
				}
				assert.InEpsilon(t, noise, m.NoiseVariances()[0], 1e-5)
				var own, common mat.Dense
				assert.NoError(t, m.ProjectTo(&own, x))
				assert.NoError(t, shared.ProjectTo(&common, x))
				assert.True(t, mat.EqualApprox(&own, &common, 1e-3))
			})
		}
		wg.Wait()
	}
}

// Long rows take another way through the E-step.
func TestEMOnLongWeightedRows(t *testing.T) {
	x, weights := planted(1, 101, 16500, 2, 1), slices.Repeat([]float64{1}, 101)
	weights[3], weights[100] = 5, 0.5
	want := fit(t, x, 2, ppca.Options{Weights: weights})
	got := fit(t, x, 2, ppca.Options{Weights: weights, Method: ppca.MethodEM, Workers: 3})
	assert.InDelta(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-8*101*16500)
}

// A d×d matrix here would take 80 GB.
func TestVeryWideData(t *testing.T) {
	x := planted(1, 20, 100000, 2, 1)
	want := fit(t, x, 2, ppca.Options{})
	assert.InEpsilon(t, floats.Sum(logProbs(t, want, x)), want.Summary().LogLikelihood, 1e-10)
	if !testing.Short() {
		for _, method := range methods[1:] {
			assert.InDelta(t, want.Summary().LogLikelihood, fit(t, x, 2, ppca.Options{Method: method}).Summary().LogLikelihood, 1e-2)
		}
	}
}
