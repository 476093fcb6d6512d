package ppca_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func TestMixtureVerbsMatchDenseGaussians(t *testing.T) {
	const d, k, tol = 6, 2, 1e-9
	weights := []float64{0.5, 0.3, 0.2}
	groups := []*ppca.Model{randomModel(t, 1, d, k), randomModel(t, 2, d, k), randomModel(t, 3, d, k)}
	for _, be := range backends() {
		m := mixtureOf(t, weights, groups...).Using(be, 2)
		x := everyPattern(t, m, 45)
		got, shares := allVerbs(t, m, x), result(t, m.ResponsibilitiesTo, x)
		labels, err := m.Labels(x)
		require.NoError(t, err)
		for i, label := range labels {
			each, want := make([]conditional, 3), make([]float64, 3)
			for g, group := range groups {
				each[g] = condition(t, group, x.RawRowView(i))
				want[g] = weights[g] * math.Exp(each[g].logProb)
			}
			require.InDelta(t, math.Log(floats.Sum(want)), got["logProb"].At(i, 0), tol)
			floats.Scale(1/floats.Sum(want), want)
			require.InDeltaSlice(t, want, shares.RawRowView(i), tol)
			require.Equal(t, floats.MaxIdx(want), label)
			require.InDeltaSlice(t, each[label].mean[d:], got["latent"].RawRowView(i), tol)
			require.InDeltaSlice(t, result(t, groups[label].ProjectTo, x).RawRowView(i), got["projection"].RawRowView(i), tol)
			for j := range d {
				var mean, square, signal float64
				for g, c := range each {
					mean += want[g] * c.mean[j]
					square += want[g] * (c.mean[j]*c.mean[j] + c.covariance.At(j, j))
					signal += want[g] * (groups[g].Mean()[j] + floats.Dot(groups[g].Loadings().RawRowView(j), c.mean[d:]))
				}
				require.InDelta(t, mean, got["filled"].At(i, j), tol)
				require.InDelta(t, square-mean*mean, math.Pow(got["sd"].At(i, j), 2), tol)
				require.InDelta(t, signal, got["denoised"].At(i, j), tol)
			}
		}
	}
}

func TestMixtureDrawsHaveItsMoments(t *testing.T) {
	const d, n = 4, 20000
	weights, groups := []float64{0.7, 0.3}, []*ppca.Model{randomModel(t, 1, d, 1), randomModel(t, 2, d, 1)}
	m := mixtureOf(t, weights, groups...)
	mean, covariance := mat.NewVecDense(d, nil), mat.NewSymDense(d, nil)
	for g, group := range groups {
		c, centre := signalCovariance(group), mat.NewVecDense(d, group.Mean())
		c.AddSym(c, mat.NewDiagDense(d, group.NoiseVariances()))
		c.SymRankOne(c, 1, centre)
		c.ScaleSym(weights[g], c)
		covariance.AddSym(covariance, c)
		mean.AddScaledVec(mean, weights[g], centre)
	}
	covariance.SymRankOne(covariance, -1, mean)
	var draws, filled mat.Dense
	require.NoError(t, m.SampleTo(&draws, n, nil))
	assertMoments(t, &draws, mean.RawVector().Data, covariance)
	require.NoError(t, m.SampleMissingTo(&filled, punch(1, &draws, 0.6), &ppca.SampleOptions{Seed: 1}))
	assertMoments(t, &filled, mean.RawVector().Data, covariance)
}

func TestPlantedClusters(t *testing.T) {
	three := []cluster{{120, 0.3}, {80, 0.2}, {50, 0.4}}
	for name, c := range map[string]struct {
		d, k         int
		apart, holes float64
		opt          ppca.Options
		clusters     []cluster
	}{
		"apart":            {10, 2, 3, 0, ppca.Options{}, three},
		"crossing":         {20, 2, 0, 0, ppca.Options{}, three},
		"holes":            {16, 2, 3, 0.3, ppca.Options{}, three},
		"spheres":          {5, 0, 3, 0, ppca.Options{}, three},
		"standardised":     {10, 2, 3, 0, ppca.Options{Scale: true}, three},
		"diagonal":         {10, 2, 3, 0.1, ppca.Options{Noise: ppca.Diagonal}, three},
		"far and diagonal": {8, 1, 1e5, 0, ppca.Options{Noise: ppca.Diagonal}, three},
		"far and quiet":    {6, 1, 1e3, 0, ppca.Options{}, []cluster{{90, 1e-4}, {60, 1}}},
		"small and quiet":  {8, 1, 3, 0, ppca.Options{}, []cluster{{200, 1}, {12, 1e-3}}},
		"many":             {8, 1, 5, 0, ppca.Options{}, slices.Repeat([]cluster{{40, 0.3}}, 10)},
		"subsampled":       {8, 1, 3, 0, ppca.Options{}, []cluster{{6000, 0.3}, {300, 0.3}}},
		"wide":             {400, 1, 1, 0, ppca.Options{}, []cluster{{30, math.Sqrt(1e-3)}, {20, math.Sqrt(1e-3)}}},
	} {
		t.Run(name, func(t *testing.T) {
			x, labels := clustered(1, c.d, c.k, c.apart, c.clusters...)
			x, c.opt.Groups, c.opt.Starts = punch(2, x, c.holes), len(c.clusters), 8
			m := fit(t, x, c.k, c.opt)
			assert.Greater(t, agreement(t, m, x, labels), 0.95)
			assert.Empty(t, m.AtFloor())
			assert.InEpsilon(t, floats.Sum(logProbs(t, m, x)), m.Summary().LogLikelihood, 1e-8)
			known := floats.Sum(logProbs(t, supervised(t, x, labels, c.k, c.opt), x))
			assert.GreaterOrEqual(t, m.Summary().LogLikelihood, known-1e-6*float64(len(labels)*c.d))
			assert.IsNonIncreasing(t, roughly(m.GroupWeights()))
		})
	}
}

func roughly(x []float64) []float64 {
	for i := range x {
		x[i] = math.Round(x[i] * 1e4)
	}
	return x
}

func TestEqualGroupsAreInTheOrderOfTheirMeans(t *testing.T) {
	x, _ := clustered(2, 4, 1, 20, slices.Repeat([]cluster{{30, 0.5}}, 3)...)
	for seed := range uint64(4) {
		m := fit(t, x, 1, ppca.Options{Groups: 3, Starts: 2, Seed: seed})
		assert.IsIncreasing(t, []float64{groupOf(t, m, 0).Mean()[0], groupOf(t, m, 1).Mean()[0], groupOf(t, m, 2).Mean()[0]})
	}
}

func TestOneGroupIsPPCA(t *testing.T) {
	x := planted(1, 50, 6, 2, 1)
	m := fit(t, x, 2, ppca.Options{Groups: 1})
	assert.Equal(t, saved(t, fit(t, x, 2, ppca.Options{})), saved(t, m))
	assert.Equal(t, slices.Repeat([]float64{1}, 50), result(t, m.ResponsibilitiesTo, x).RawMatrix().Data)
	twice, err := ppca.Fit(t.Context(), x, 2, &ppca.Options{Groups: 2, Start: mixtureOf(t, []float64{0.5, 0.5}, m, m), MaxIter: 1})
	require.NoError(t, err)
	assert.InEpsilon(t, m.Summary().LogLikelihood, twice.Summary().LogLikelihood, 1e-10)
}

// k-means starts alone stop at 0.3068 per row.
func TestOilFlow(t *testing.T) {
	x := dataset(t, "oilflow.csv", "phase")
	seeds := uint64(5)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		m := fit(t, x, 2, ppca.Options{Groups: 3, Seed: seed})
		assert.Greater(t, m.Summary().LogLikelihood/1000, 2.18)
		assert.Greater(t, floats.Sum(logProbs(t, m, dataset(t, "oilflow_test.csv", "phase")))/1000, 1.8)
		x.PermuteRows(seeded(seed).Perm(1000), false)
	}
}

func TestMixtureBeatsOneModelOnHeldOutRows(t *testing.T) {
	digits, err := readCSV("../examples/digits.csv", "digit")
	require.NoError(t, err)
	two, _ := clustered(1, 8, 2, 2, cluster{200, 0.5}, cluster{200, 0.5})
	for groups, x := range map[int]*mat.Dense{2: two, 5: digits} {
		n, d := x.Dims()
		x.PermuteRows(seeded(1).Perm(n), false)
		train, test := x.Slice(0, n/2, 0, d), x.Slice(n/2, n, 0, d)
		one, many := fit(t, train, 4, ppca.Options{}), fit(t, train, 4, ppca.Options{Groups: groups, Starts: 1})
		assert.Greater(t, floats.Sum(logProbs(t, many, test))-floats.Sum(logProbs(t, one, test)), float64(n/2))
	}
}

func TestNoGroupWinsByCollapsing(t *testing.T) {
	for seed := range uint64(4) {
		x, _ := clustered(seed, 3, 1, 0, cluster{40, 1})
		for i := range 3 {
			x.SetRow(i, x.RawRowView(3))
		}
		m := fit(t, x, 1, ppca.Options{Groups: 3, Starts: 12})
		assert.Greater(t, slices.Min(noiseDeviations(t, m)), 0.05)
	}

	// A lone outlier takes a group of its own, whose noise stays near the rest's.
	x, _ := clustered(1, 5, 0, 0, cluster{100, 1})
	x.Set(0, 0, 1e4)
	m := fit(t, x, 0, ppca.Options{Groups: 2, Starts: 4})
	assert.InDeltaSlice(t, []float64{1, math.Sqrt(0.1)}, noiseDeviations(t, m), 0.1)
	assert.Len(t, m.AtFloor(), 5)
	assert.InDeltaSlice(t, noiseDeviations(t, m), noiseDeviations(t, fit(t, x, 0, ppca.Options{Groups: 2, Start: m})), 1e-6)
}

func TestDeadGroupIsPutToUse(t *testing.T) {
	x, labels := clustered(1, 5, 1, 4, cluster{60, 0.3}, cluster{40, 0.3})
	far, err := ppca.New(slices.Repeat([]float64{1e3}, 5), mat.NewDense(5, 1, nil), 1)
	require.NoError(t, err)
	start := mixtureOf(t, []float64{0.5, 0.5}, fit(t, x, 1, ppca.Options{}), far)
	assert.Equal(t, 1.0, agreement(t, fit(t, x, 1, ppca.Options{Groups: 2, Start: start}), x, labels))
}

func TestMixtureOfTooFewDistinctRows(t *testing.T) {
	for k := range 2 {
		for _, x := range []*mat.Dense{axes(20, 3, 1), planted(1, 5, 3, 1, 1), mat.NewDense(30, 3, nil)} {
			_, err := ppca.Fit(t.Context(), x, k, &ppca.Options{Groups: 3, Starts: 4})
			assert.ErrorIs(t, err, ppca.ErrDegenerate)
		}
	}
}
