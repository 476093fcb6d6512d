package ppca_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// randomModel has loadings in no special orientation, and unequal noise.
func randomModel(t testing.TB, seed uint64, d, k int) *ppca.Model {
	t.Helper()
	random := seeded(seed)
	noise := make([]float64, d)
	for j := range noise {
		noise[j] = 0.2 + random.Float64()
	}
	var w mat.Matrix
	if k > 0 {
		w = normals(random, d, k)
	}
	m, err := ppca.New(normals(random, 1, d).RawRowView(0), w, noise...)
	require.NoError(t, err)
	return m
}

// everyPattern has rows from complete to empty, so that one block takes every
// route through the core.
func everyPattern(t testing.TB, m *ppca.Model, n int) *mat.Dense {
	t.Helper()
	var x mat.Dense
	require.NoError(t, m.SampleTo(&x, n, nil))
	d, _ := m.Dims()
	random := seeded(3)
	for i := range n {
		holes := []int{0, 1, 2, d / 4, d / 2, 3 * d / 4, d - 2, d - 1, d}[i%9]
		for _, j := range random.Perm(d)[:max(0, min(holes, d))] {
			x.Set(i, j, nan)
		}
	}
	return &x
}

func TestVerbsMatchDenseGaussian(t *testing.T) {
	for _, shape := range [][2]int{{1, 0}, {2, 1}, {5, 0}, {5, 4}, {17, 3}, {33, 11}, {70, 24}} {
		d, k := shape[0], shape[1]
		model := randomModel(t, 1, d, k)
		x := everyPattern(t, model, 27)
		var want []conditional
		for i := range 27 {
			want = append(want, condition(t, model, x.RawRowView(i)))
		}
		for _, be := range backends() {
			t.Run(fmt.Sprintf("%s/d=%d/k=%d", be.Info().Name, d, k), func(t *testing.T) {
				checkVerbs(t, model.Using(be, 2), x, want)
			})
		}
	}
}

func checkVerbs(t *testing.T, m *ppca.Model, x *mat.Dense, want []conditional) {
	const tol = 1e-9
	d, k := m.Dims()
	var filled, sd mat.Dense
	require.NoError(t, m.ImputeTo(&filled, &sd, x))
	logProb, latent, denoised := logProbs(t, m, x), result(t, m.LatentTo, x), result(t, m.DenoiseTo, x)
	scores, projection := result(t, m.ScoresTo, x), result(t, m.ProjectTo, x)
	for i, c := range want {
		one, err := m.LogProb(x.RawRowView(i))
		require.NoError(t, err)
		require.InDelta(t, c.logProb, one, tol, "row %d", i)
		require.InDelta(t, c.logProb, logProb[i], tol, "row %d", i)
		require.InDeltaSlice(t, c.mean[:d], filled.RawRowView(i), tol)
		for j, cell := range x.RawRowView(i) {
			require.InDelta(t, math.Sqrt(c.covariance.At(j, j)), sd.At(i, j), tol)
			require.True(t, math.IsNaN(cell) || cell == filled.At(i, j))
		}
		if k == 0 {
			require.True(t, latent.IsEmpty() && scores.IsEmpty())
			require.Equal(t, m.Mean(), denoised.RawRowView(i))
			require.Equal(t, m.Mean(), projection.RawRowView(i))
			continue
		}
		require.InDeltaSlice(t, c.mean[d:], latent.RawRowView(i), tol)
		var covariance mat.SymDense
		require.NoError(t, m.LatentCovarianceTo(&covariance, x.RawRowView(i)))
		requireNear(t, c.covariance.SliceSym(d, d+k), &covariance, tol)

		mean := mat.NewVecDense(d, m.Mean())
		var v, score mat.VecDense
		v.MulVec(m.Loadings(), mat.NewVecDense(k, c.mean[d:]))
		v.AddVec(&v, mean)
		require.InDeltaSlice(t, v.RawVector().Data, denoised.RawRowView(i), tol)
		v.SubVec(mat.NewVecDense(d, c.mean[:d]), mean)
		score.MulVec(m.Axes().T(), &v)
		require.InDeltaSlice(t, score.RawVector().Data, scores.RawRowView(i), tol)
		v.MulVec(m.Axes(), &score)
		v.AddVec(&v, mean)
		require.InDeltaSlice(t, v.RawVector().Data, projection.RawRowView(i), tol)
	}
	if k > 0 {
		var decoded mat.Dense
		require.NoError(t, m.DecodeTo(&decoded, latent))
		requireNear(t, denoised, &decoded, 1e-12)
	}
}

// Rows wider than a tile are checked by marginalising: a hole is a feature that
// the model never had.
func TestWideRowsWithHoles(t *testing.T) {
	const d, k = 2500, 3
	m := randomModel(t, 2, d, k)
	x := everyPattern(t, m, 9)
	logProb, latent := logProbs(t, m, x), result(t, m.LatentTo, x)
	mean, noise, w := m.Mean(), m.NoiseVariances(), m.Loadings()
	for i := range 9 {
		precision, b := mat.NewSymDense(k, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1}), mat.NewVecDense(k, nil)
		want := 0.0
		for j, cell := range x.RawRowView(i) {
			if r := cell - mean[j]; !math.IsNaN(r) {
				precision.SymRankOne(precision, 1/noise[j], w.RowView(j))
				b.AddScaledVec(b, r/noise[j], w.RowView(j))
				want -= (math.Log(2*math.Pi*noise[j]) + r*r/noise[j]) / 2
			}
		}
		var z mat.VecDense
		require.NoError(t, z.SolveVec(precision, b))
		assert.InDelta(t, want+(mat.Dot(&z, b)-math.Log(mat.Det(precision)))/2, logProb[i], 1e-8)
		assert.InDeltaSlice(t, z.RawVector().Data, latent.RawRowView(i), 1e-10)
	}
	var filled mat.Dense
	require.NoError(t, m.ImputeTo(&filled, nil, x))
	requireNear(t, result(t, m.ScoresTo, &filled), result(t, m.ScoresTo, x), 1e-12)
}

func TestLowNoiseKeepsTheDistance(t *testing.T) {
	const sigma = 1e-7
	// The loadings are e₁ and e₂, mixed by a rotation that leaves the density alone.
	m, err := ppca.New(make([]float64, 4), mat.NewDense(4, 2, []float64{0.6, 0.8, -1.6, 1.2, 0, 0, 0, 0}), sigma*sigma)
	require.NoError(t, err)
	normal := func(x, variance float64) float64 { return -(math.Log(2*math.Pi*variance) + x*x/variance) / 2 }
	row, variances := []float64{1.5, -0.5, 1.1 * sigma, -0.3 * sigma}, []float64{1, 4, sigma * sigma, sigma * sigma}
	for pattern := range 16 {
		masked, want := make([]float64, 4), 0.0
		for j := range row {
			if masked[j] = nan; pattern>>j&1 == 0 {
				masked[j], want = row[j], want+normal(row[j], variances[j])
			}
		}
		got, err := m.LogProb(masked)
		require.NoError(t, err)
		assert.InDelta(t, want, got, 1e-7, "holes %04b", pattern)

		var filled, sd mat.Dense
		require.NoError(t, m.ImputeTo(&filled, &sd, mat.NewDense(1, 4, masked)))
		for j := range row {
			if pattern>>j&1 == 1 {
				assert.InEpsilon(t, math.Sqrt(variances[j]), sd.At(0, j), 1e-7, "holes %04b", pattern)
			}
		}
	}
}

// The bound E[log p(x|z)] − KL(q‖prior) is tight at the exact posterior q.
func TestELBOEqualsLogDensity(t *testing.T) {
	const d, k = 9, 3
	m := randomModel(t, 4, d, k)
	x := everyPattern(t, m, 9)
	latent, signal, w := result(t, m.LatentTo, x), result(t, m.DenoiseTo, x), m.Loadings()
	for i, logProb := range logProbs(t, m, x) {
		var q mat.SymDense
		require.NoError(t, m.LatentCovarianceTo(&q, x.RawRowView(i)))
		z := latent.RawRowView(i)
		elbo := -(mat.Trace(&q) + floats.Dot(z, z) - k - math.Log(mat.Det(&q))) / 2
		for j, noise := range m.NoiseVariances() {
			if e := x.At(i, j) - signal.At(i, j); !math.IsNaN(e) {
				elbo -= (math.Log(2*math.Pi*noise) + (e*e+mat.Inner(w.RowView(j), &q, w.RowView(j)))/noise) / 2
			}
		}
		assert.InDelta(t, logProb, elbo, 1e-10)
	}
}

func TestWhitenedScoresHaveUnitCovariance(t *testing.T) {
	x := planted(1, 200, 9, 3, 1)
	for _, scale := range []bool{false, true} {
		scores := result(t, fit(t, x, 3, ppca.Options{Scale: scale}).WhitenedScoresTo, x)
		var covariance mat.SymDense
		covariance.SymOuterK(1.0/200, scores.T())
		requireNear(t, mat.NewDiagDense(3, []float64{1, 1, 1}), &covariance, 1e-9)
	}
}

func TestDestinations(t *testing.T) {
	m := randomModel(t, 5, 6, 2)
	x := everyPattern(t, m, 6)
	want := result(t, m.DenoiseTo, x)

	inPlace := mat.DenseCopyOf(x)
	require.NoError(t, m.DenoiseTo(inPlace, inPlace))
	assert.Equal(t, want, inPlace)

	stored := mat.DenseCopyOf(x.T())
	require.NoError(t, m.DenoiseTo(stored, stored.T()))
	assert.Equal(t, want.RawMatrix(), stored.RawMatrix())

	frame := mat.NewDense(8, 9, nil)
	require.NoError(t, m.DenoiseTo(frame.Slice(1, 7, 2, 8).(*mat.Dense), x))
	assert.True(t, mat.Equal(want, frame.Slice(1, 7, 2, 8)))
	assert.InDelta(t, mat.Sum(want), mat.Sum(frame), 1e-12)

	require.NoError(t, m.LogProbTo(frame.Slice(0, 6, 0, 9).(*mat.Dense).ColView(0).(*mat.VecDense), x))
	assert.Equal(t, logProbs(t, m, x), mat.Col(nil, 0, frame)[:6])

	assert.ErrorContains(t, m.DenoiseTo(mat.NewDense(6, 5, nil), x), "6×5: want 6×6")
	assert.ErrorContains(t, m.DenoiseTo(nil, x), "nil")
	assert.ErrorContains(t, m.DenoiseTo(&mat.Dense{}, nil), "nil")
	assert.ErrorContains(t, m.ScoresTo(&mat.Dense{}, mat.NewDense(2, 5, nil)), "5 columns")
	assert.ErrorContains(t, m.LogProbTo(mat.NewVecDense(2, nil), x), "length 2")
	assert.Error(t, m.DenoiseTo(&mat.Dense{}, (*mat.Dense)(nil)))
	_, err := m.LogProb(make([]float64, 7))
	assert.ErrorContains(t, err, "7 values")
}

func TestVerbsNameAnInfiniteCell(t *testing.T) {
	m := randomModel(t, 5, 6, 2)
	x := everyPattern(t, m, 900)
	x.Set(700, 4, math.Inf(-1))
	for _, verb := range []func(*mat.Dense, mat.Matrix) error{m.ScoresTo, m.ProjectTo, m.LatentTo, m.DenoiseTo} {
		var cell *ppca.CellError
		require.ErrorAs(t, verb(&mat.Dense{}, x), &cell)
		assert.Equal(t, [2]int{700, 4}, [2]int{cell.Row, cell.Column})
	}
}

func TestLogProbDoesNotAllocate(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector makes sync.Pool drop what it holds")
	}
	m := randomModel(t, 6, 100, 8)
	x := everyPattern(t, m, 9)
	for _, be := range backends() {
		m := m.Using(be, 0)
		for i := range 9 {
			assert.Zero(t, testing.AllocsPerRun(20, func() { _, _ = m.LogProb(x.RawRowView(i)) }), "%s, row %d", be.Info().Name, i)
		}
	}
}
