package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// assertMoments allows each mean and covariance five standard errors.
func assertMoments(t *testing.T, draws *mat.Dense, mean []float64, covariance mat.Symmetric) {
	t.Helper()
	n, d := draws.Dims()
	var got mat.SymDense
	stat.CovarianceMatrix(&got, draws, nil)
	for j := range d {
		assert.InDelta(t, mean[j], stat.Mean(mat.Col(nil, j, draws), nil), 5*math.Sqrt(covariance.At(j, j)/float64(n))+1e-10)
		for l := range j + 1 {
			assert.InDelta(t, covariance.At(j, l), got.At(j, l), 5*math.Sqrt(2*covariance.At(j, j)*covariance.At(l, l)/float64(n))+1e-10)
		}
	}
}

func TestSampleHasTheModelsMoments(t *testing.T) {
	m := randomModel(t, 1, 5, 2)
	for _, scale := range []float64{1, 0.5, 0} {
		var x mat.Dense
		require.NoError(t, m.SampleTo(&x, 20000, &ppca.SampleOptions{Seed: 1, Noise: &scale}))
		want := signalCovariance(m)
		for j, noise := range m.NoiseVariances() {
			want.SetSym(j, j, want.At(j, j)+scale*scale*noise)
		}
		assertMoments(t, &x, m.Mean(), want)
		if scale == 0 {
			requireNear(t, &x, result(t, m.ProjectTo, &x), 1e-14)
		}
	}
	assert.ErrorContains(t, m.SampleTo(&mat.Dense{}, 1, &ppca.SampleOptions{Noise: new(-1.0)}), "noise scale")
	assert.ErrorContains(t, m.SampleTo(&mat.Dense{}, 0, nil), "0 rows")
}

func TestPosteriorDrawsHaveTheConditionalMoments(t *testing.T) {
	const d, k, n = 8, 3, 5000
	m := randomModel(t, 2, d, k)
	patterns := everyPattern(t, m, 9)
	for i := range 9 {
		want := condition(t, m, patterns.RawRowView(i))
		x := mapCells(mat.NewDense(n, d, nil), func(_, j int, _ float64) float64 { return patterns.At(i, j) })
		var latent, filled mat.Dense
		require.NoError(t, m.SamplePosteriorTo(&latent, x, nil))
		require.NoError(t, m.SampleMissingTo(&filled, x, nil))
		assertMoments(t, &latent, want.mean[d:], want.covariance.SliceSym(d, d+k))
		assertMoments(t, &filled, want.mean[:d], want.covariance.SliceSym(0, d))
	}
}

func TestSeedAndRowNumberFixADraw(t *testing.T) {
	m := randomModel(t, 3, 40, 3)
	draw := func(m *ppca.Model, n int, opt ppca.SampleOptions) *mat.Dense {
		var x mat.Dense
		require.NoError(t, m.SampleTo(&x, n, &opt))
		return &x
	}
	whole := draw(m.Using(nil, 7), 9000, ppca.SampleOptions{Seed: 5})
	requireNear(t, whole, draw(m.Using(nil, 1), 9000, ppca.SampleOptions{Seed: 5}), 1e-15)
	requireNear(t, whole.Slice(700, 710, 0, 40), draw(m, 10, ppca.SampleOptions{Seed: 5, FirstRow: 700}), 1e-15)
	assert.False(t, mat.EqualApprox(whole.Slice(0, 10, 0, 40), draw(m, 10, ppca.SampleOptions{Seed: 6}), 0.1))
}
