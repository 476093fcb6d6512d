package ppca_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

var factorAnalysis = ppca.Options{Noise: ppca.Diagonal}

func fitCovariance(t testing.TB, cov mat.Symmetric, n float64, k int, opt ppca.Options) *ppca.Model {
	t.Helper()
	m, err := ppca.FitCovariance(t.Context(), cov, nil, n, k, &opt)
	require.NoError(t, err)
	require.True(t, m.Summary().Converged)
	return m
}

func uniquenesses(m *ppca.Model) []float64 {
	shares := m.Communalities()
	for j := range shares {
		shares[j] = 1 - shares[j]
	}
	return shares
}

// unequal returns rows with k factors, and noise that differs between features.
func unequal(seed uint64, n, d, k int) *mat.Dense {
	random := seeded(seed)
	sd := normals(random, 1, d)
	x := mapCells(normals(random, n, d), func(_, j int, v float64) float64 { return v * math.Exp(sd.At(0, j)/2) })
	for range k {
		x.RankOne(x, 1, normals(random, n, 1).ColView(0), normals(random, d, 1).ColView(0))
	}
	return x
}

// correlations returns those of 100 rows of 12 features with 4 factors.
func correlations(seed uint64) *mat.SymDense {
	var r mat.SymDense
	stat.CorrelationMatrix(&r, unequal(seed, 100, 12, 4), nil)
	return &r
}

func TestAbilityTests(t *testing.T) {
	cov := mat.NewSymDense(6, dataset(t, "ability_cov.csv").RawMatrix().Data)
	m := fitCovariance(t, cov, 112, 2, factorAnalysis)
	assert.InDeltaSlice(t, []float64{.4552, .5893, .2182, .7694, .0524, .3336}, uniquenesses(m), 1e-4)
	assert.Empty(t, m.AtFloor())
	test, err := m.ChiSquareCovariance(t.Context(), cov, 112)
	require.NoError(t, err)
	assert.InDelta(t, 6.1066, test.Statistic, 1e-4)
	assert.Equal(t, 4, test.DegreesOfFreedom)
	assert.InDelta(t, math.Exp(-6.1066/2)*(1+6.1066/2), test.PValue, 1e-5)
}

// Each objective is the least log|C| + tr(C⁻¹S) − log|S| − d that R's factanal
// reached from 30 random starts, with lower = 1e-4.
func TestFactorsEscapeLocalMaxima(t *testing.T) {
	stuck := 0
	for _, c := range []struct {
		seed      uint64
		k         int
		objective float64
	}{
		{0, 2, 2.3133805},
		{1, 3, 1.3038565},
		{3, 4, 0.2251753},
		{54, 5, 0.1704508},
		{62, 5, 0.1740073},
		{66, 5, 0.1220142},
		{74, 5, 0.1568957},
	} {
		r := correlations(c.seed)
		logDet, _ := mat.LogDet(r)
		objective := func(starts int) float64 {
			m := fitCovariance(t, r, 100, c.k, ppca.Options{Noise: ppca.Diagonal, Starts: starts})
			return -m.Summary().LogLikelihood/50 - 12*(1+math.Log(2*math.Pi)) - logDet
		}
		got := objective(0)
		assert.Less(t, got, c.objective+1e-6, "seed %d", c.seed)
		assert.InDelta(t, c.objective, got, 1e-3, "seed %d", c.seed)
		if objective(1) > c.objective+1e-3 {
			stuck++
		}
	}
	assert.GreaterOrEqual(t, stuck, 3, "too few of the problems need more than one start")
}

// At a maximum inside the floor, the model's variances are the data's, and
// S·C⁻¹·W = W.
func TestFactorsSolveTheLikelihoodEquations(t *testing.T) {
	for _, shape := range [][3]int{{400, 9, 2}, {20, 60, 3}, {50, 40, 1}} {
		n, d, k := shape[0], shape[1], shape[2]
		x := unequal(3, n, d, k)
		m := fit(t, x, k, factorAnalysis)
		require.Empty(t, m.AtFloor())
		var s mat.SymDense
		stat.CovarianceMatrix(&s, x, nil)
		s.ScaleSym(float64(n-1)/float64(n), &s)
		c := signalCovariance(m)
		for j, noise := range m.NoiseVariances() {
			c.SetSym(j, j, c.At(j, j)+noise)
			assert.InEpsilon(t, s.At(j, j), c.At(j, j), 1e-4)
		}
		var solved, w mat.Dense
		require.NoError(t, solved.Solve(c, m.Loadings()))
		w.Mul(&s, &solved)
		requireNear(t, m.Loadings(), &w, 1e-4)
		assert.InEpsilon(t, denseLogLikelihood(t, m, x), m.Summary().LogLikelihood, 1e-10)
		assert.InEpsilon(t, m.Summary().LogLikelihood, fitCovariance(t, &s, float64(n), k, factorAnalysis).Summary().LogLikelihood, 1e-9)
	}
}

func TestFactorsIgnoreEachColumnsUnits(t *testing.T) {
	unit := func(j int) float64 { return math.Pow(10, float64(20*j-70)) } // their product is 1
	for _, x := range []*mat.Dense{unequal(1, 200, 8, 2), punch(1, unequal(1, 200, 8, 2), 0.2), unequal(1, 12, 8, 1)} {
		want := fit(t, x, 2, factorAnalysis)
		got := fit(t, mapCells(x, func(_, j int, v float64) float64 { return v * unit(j) }), 2, factorAnalysis)
		assert.InDeltaSlice(t, want.Communalities(), got.Communalities(), 1e-4)
		assert.Equal(t, want.AtFloor(), got.AtFloor())
	}
}

func TestHeywoodCase(t *testing.T) {
	// One factor would need a squared loading of 0.8 × 0.8 / 0.5 on the first feature.
	r := mat.NewSymDense(3, []float64{1, .8, .8, .8, 1, .5, .8, .5, 1})
	for _, be := range backends() {
		m := fitCovariance(t, r, 100, 1, ppca.Options{Noise: ppca.Diagonal, Starts: 1, Backend: be})
		assert.Equal(t, []int{0}, m.AtFloor())
		assert.InEpsilonSlice(t, []float64{1e-6, 0.36, 0.36}, m.NoiseVariances(), 1e-4)
		assert.Less(t, m.Summary().Iterations, 50)
	}
}

func TestFactorsOfDependentColumns(t *testing.T) {
	whole := unequal(2, 150, 7, 2)
	whole.SetCol(6, mat.Col(nil, 1, whole))
	for _, x := range []*mat.Dense{whole, punch(2, whole, 0.1)} {
		m := fit(t, x, 2, factorAnalysis)
		assert.Subset(t, m.AtFloor(), []int{1, 6})
		assert.InEpsilon(t, denseLogLikelihood(t, m, x), m.Summary().LogLikelihood, 1e-8)
	}

	_, err := ppca.Fit(t.Context(), planted(1, 50, 6, 2, 0), 2, &factorAnalysis)
	require.ErrorIs(t, err, ppca.ErrDegenerate)
	assert.ErrorContains(t, err, "rank 2")

	_, err = ppca.Fit(t.Context(), axes(5, 4, 3, 2, 1), 1, &factorAnalysis)
	var column *ppca.ColumnError
	require.ErrorAs(t, err, &column)
	assert.Equal(t, 3, column.Column)
}

func TestNoFactorsGiveEachFeaturesVariance(t *testing.T) {
	m := fit(t, axes(5, 3, 3, 2, 1), 0, factorAnalysis)
	assert.InEpsilonSlice(t, []float64{3, 4.0 / 3, 1.0 / 3}, m.NoiseVariances(), 1e-9)
	assert.Equal(t, []float64{0, 0, 0}, m.Communalities())
}

// Under the model, p-values are uniform; with a factor too few, they are tiny.
func TestChiSquareIsCalibrated(t *testing.T) {
	const draws = 40
	for name, draw := range map[string]func(seed uint64) (*mat.Dense, ppca.Noise){
		"factors": func(seed uint64) (*mat.Dense, ppca.Noise) { return unequal(seed, 200, 7, 2), ppca.Diagonal },
		"ppca":    func(seed uint64) (*mat.Dense, ppca.Noise) { return planted(seed, 60, 7, 2, 0.5), ppca.Isotropic },
		"holes": func(seed uint64) (*mat.Dense, ppca.Noise) {
			return punch(seed+99, planted(seed, 100, 5, 2, 0.5), 0.1), ppca.Isotropic
		},
	} {
		p := func(seed uint64, k int) float64 {
			x, noise := draw(seed)
			test, err := fit(t, x, k, ppca.Options{Noise: noise, Starts: 1}).ChiSquare(t.Context(), x, nil)
			require.NoError(t, err)
			return test.PValue
		}
		mean := 0.0
		for seed := range uint64(draws) {
			mean += p(seed, 2) / draws
		}
		assert.InDelta(t, 0.5, mean, 3/math.Sqrt(12*draws), name)
		assert.Less(t, p(0, 1), 1e-4, name)
	}
}

func TestChiSquareCountsWeights(t *testing.T) {
	x := unequal(1, 60, 6, 1)
	var twice mat.Dense
	twice.Stack(x, x)
	m := fit(t, x, 1, factorAnalysis)
	want, err := m.ChiSquare(t.Context(), &twice, nil)
	require.NoError(t, err)
	got, err := m.ChiSquare(t.Context(), x, slices.Repeat([]float64{2}, 60))
	require.NoError(t, err)
	assert.InEpsilon(t, want.Statistic, got.Statistic, 1e-8)
}

func TestChiSquareRefusals(t *testing.T) {
	x := unequal(1, 60, 6, 1)
	m, repeated := fit(t, x, 1, factorAnalysis), mat.DenseCopyOf(x)
	repeated.SetCol(0, mat.Col(nil, 1, x))
	for message, c := range map[string]struct {
		m *ppca.Model
		x mat.Matrix
	}{
		"mixture":               {mixtureOf(t, []float64{0.5, 0.5}, m, m), x},
		"standardised":          {fit(t, x, 1, ppca.Options{Scale: true}), x},
		"no degrees of freedom": {randomModel(t, 1, 6, 3), x},
		"more rows":             {m, x.Slice(0, 6, 0, 6)},
		"full rank":             {m, repeated},
		"5 columns":             {m, x.Slice(0, 60, 0, 5)},
		"at most 128":           {randomModel(t, 1, 129, 1), punch(1, unequal(1, 140, 129, 1), 0.1)},
	} {
		_, err := c.m.ChiSquare(t.Context(), c.x, nil)
		assert.ErrorContains(t, err, message)
	}
}
