package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func rotate(t testing.TB, m *ppca.Model, r ppca.Rotation) *ppca.Factors {
	t.Helper()
	f, err := m.Rotate(r)
	require.NoError(t, err)
	return f
}

// The figures are R's factanal on the same file, whose varimax stops early.
func TestWineAsFactanalGivesIt(t *testing.T) {
	x, err := readCSV("../examples/wine.csv", "cultivar")
	require.NoError(t, err)
	m := fit(t, x, 3, factorAnalysis)
	for r, rows := range map[ppca.Rotation][][]float64{
		ppca.Varimax: {{0.0457, 0.7792, -0.0565}, {-0.2999, -0.3219, 0.8565}, {0.9276, 0.2654, 0.0160}, {-0.4126, 0.7476, 0.1571}},
		ppca.Promax:  {{0.0329, 0.7850, -0.1817}, {0.0230, -0.3380, 0.9706}, {0.9722, 0.0916, 0.0601}, {-0.3592, 0.8226, 0.0177}},
	} {
		for i, want := range rows {
			assert.InDeltaSlice(t, want, rotate(t, m, r).Standardised.RawRowView(3*i), 3e-4, r)
		}
	}
	test, err := m.ChiSquare(t.Context(), x, nil)
	require.NoError(t, err)
	assert.InDelta(t, 158.548483, test.Statistic, 1e-5)
	assert.Equal(t, 42, test.DegreesOfFreedom)
}

func TestRotationsKeepTheModel(t *testing.T) {
	for _, m := range []*ppca.Model{randomModel(t, 1, 9, 4), randomModel(t, 2, 4, 1), fit(t, planted(1, 60, 8, 3, 1), 3, ppca.Options{})} {
		_, k := m.Dims()
		for r := range ppca.Promax + 1 {
			f := rotate(t, m, r)
			var signal, same, correlations mat.Dense
			signal.Product(f.Loadings, f.Correlations, f.Loadings.T())
			requireNear(t, signalCovariance(m), &signal, 1e-10, r)
			same.Mul(f.Loadings, f.FromLatent.T())
			requireNear(t, m.Loadings(), &same, 1e-10, r)
			correlations.Product(f.Standardised, f.Correlations, f.Standardised.T())
			for j, communality := range m.Communalities() {
				assert.InDelta(t, communality, correlations.At(j, j), 1e-10)
			}
			for i := range k {
				assert.InDelta(t, 1, f.Correlations.At(i, i), 1e-10)
				assert.Positive(t, mat.Sum(f.Standardised.ColView(i)))
				assert.LessOrEqual(t, mat.Norm(f.Standardised.ColView(i), 2), mat.Norm(f.Standardised.ColView(max(i-1, 0)), 2))
			}
		}
	}
}

// Turned by 45°, a simple structure is the worst point of every criterion, where
// a method that follows the gradient stays.
func TestRotationsFindSimpleStructure(t *testing.T) {
	simple := mat.NewDense(5, 2, []float64{3, 0, 2, 0, 0, 1, 0, 2, 0, 0})
	var turned mat.Dense
	turned.Mul(simple, mat.NewDense(2, 2, []float64{1, 1, 1, -1}))
	turned.Scale(math.Sqrt(0.5), &turned)
	m, err := ppca.New(make([]float64, 5), &turned, 1)
	require.NoError(t, err)
	for _, r := range []ppca.Rotation{ppca.Varimax, ppca.Quartimax, ppca.Promax} {
		requireNear(t, simple, rotate(t, m, r).Loadings, 1e-9, r)
	}
}

func TestQuartimaxBeatsEveryAngle(t *testing.T) {
	m := randomModel(t, 5, 9, 2)
	criterion := func(w *mat.Dense, angle float64) (sum float64) {
		for j := range 9 {
			sin, cos := math.Sincos(angle + math.Atan2(w.At(j, 1), w.At(j, 0)))
			sum += math.Pow(sin, 4) + math.Pow(cos, 4)
		}
		return sum
	}
	best := criterion(rotate(t, m, ppca.Quartimax).Loadings, 0)
	for step := range 1000 {
		require.GreaterOrEqual(t, best+1e-12, criterion(m.Loadings(), float64(step)*math.Pi/2000))
	}
	assert.Greater(t, best, criterion(rotate(t, m, ppca.Varimax).Loadings, 0))
}

func TestRotationRefusals(t *testing.T) {
	m := randomModel(t, 1, 4, 2)
	idle, err := ppca.New(make([]float64, 3), mat.NewDense(3, 2, []float64{1, 0, 2, 0, 3, 0}), 1)
	require.NoError(t, err)
	for message, m := range map[string]*ppca.Model{
		"Group(g)": mixtureOf(t, []float64{0.5, 0.5}, m, m), "k = 0": randomModel(t, 1, 4, 0), "independent factors": idle,
	} {
		_, err := m.Rotate(ppca.Promax)
		assert.ErrorContains(t, err, message)
	}
	requireNear(t, idle.Loadings(), rotate(t, idle, ppca.Varimax).Loadings, 1e-12)
	_, err = m.Rotate(9)
	assert.ErrorContains(t, err, "unknown rotation")
}
