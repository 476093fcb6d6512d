package ppca_test

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func assess(t *testing.T, m *ppca.Model, x mat.Matrix) []ppca.Assessment {
	t.Helper()
	all, err := m.Assess(x)
	require.NoError(t, err)
	return all
}

func calibrate(t *testing.T, x mat.Matrix, k int, opt ppca.CalibrateOptions) *ppca.Model {
	t.Helper()
	m, err := ppca.Calibrate(t.Context(), x, k, &opt)
	require.NoError(t, err)
	return m
}

func shareOf[T any](all []T, has func(T) bool) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(all), func(a T) bool { return !has(a) }))) / float64(len(all))
}

func isAnomaly(a ppca.Assessment) bool { return a.Anomaly }

// A population is a shape of data drawn from a model of the given options.
type population struct {
	name    string
	n, d, k int
	holes   float64
	ppca.Options
}

// draw returns n rows to fit and some more from the same model.
func (p population) draw(seed uint64, more int) (train, fresh *mat.Dense) {
	x, other := planted(seed, p.n+more, p.d, p.k, 1), planted(seed+1000, p.n+more, p.d, p.k, 0.6)
	x = punch(seed+2000, mapCells(x, func(i, j int, v float64) float64 {
		if p.Groups > 1 && i%3 == 0 {
			v = other.At(i, j) + 5
		}
		if p.Noise == ppca.Diagonal {
			v *= float64(1 + j%5)
		}
		return v
	}), p.holes)
	return x.Slice(0, p.n, 0, p.d).(*mat.Dense), x.Slice(p.n, p.n+more, 0, p.d).(*mat.Dense)
}

var populations = []population{
	{"tall", 150, 8, 2, 0, ppca.Options{}},
	{"holes", 100, 12, 1, 0.3, ppca.Options{}},
	{"wide", 40, 150, 2, 0, ppca.Options{}},
	{"factors", 100, 12, 1, 0, ppca.Options{Noise: ppca.Diagonal, Starts: 1}},
	{"mixture", 120, 8, 1, 0, ppca.Options{Groups: 2, Starts: 1}},
}

func TestAssessByHand(t *testing.T) {
	// The covariance is [[10, 12], [12, 17]], with variance 26 along (0.6, 0.8).
	m, err := ppca.New([]float64{1, 2}, mat.NewDense(2, 1, []float64{3, 4}), 1)
	require.NoError(t, err)
	all := assess(t, m, mat.NewDense(3, 2, []float64{1 + 3 + 1.6, 2 + 4 - 1.2, 11, nan, nan, nan}))
	for i, want := range [][]float64{{2, 25.0 / 26, 4}, {1, 10, 0}, {0, 0, 0}} {
		assert.InDeltaSlice(t, want, []float64{float64(all[i].Cells), all[i].T2, all[i].Residual}, 1e-12)
		assert.True(t, math.IsNaN(all[i].PValue) && !all[i].Anomaly, "there is no verdict without a calibration")
	}
	assert.InEpsilon(t, math.Exp(-(4+25.0/26)/2), all[0].NominalP(), 1e-12)
	assert.Equal(t, 1.0, all[2].NominalP())

	_, err = m.Verdict([]float64{1, 2}, nil)
	assert.ErrorContains(t, err, "not calibrated")
	_, err = m.Causes([]float64{1}, 1)
	assert.ErrorContains(t, err, "the model takes 2")
}

func TestAssessAgreesWithDenseAlgebra(t *testing.T) {
	const d, k = 12, 3
	m := randomModel(t, 4, d, k)
	x, mean, noise := everyPattern(t, m, 18), m.Mean(), m.NoiseVariances()
	for i, a := range assess(t, m, x) {
		row := x.RawRowView(i)
		causes, err := m.Causes(row, d)
		require.NoError(t, err)
		require.Len(t, causes, a.Cells)
		var design, whitened []float64
		for rank, c := range causes {
			j, without := c.Feature, slices.Clone(row)
			without[j] = nan
			want := condition(t, m, without)
			assert.InDelta(t, want.mean[j], c.Expected, 1e-8)
			assert.InDelta(t, (row[j]-want.mean[j])/math.Sqrt(want.covariance.At(j, j)), c.Z, 1e-8)
			assert.LessOrEqual(t, math.Abs(c.Z), math.Abs(causes[max(rank-1, 0)].Z))
			for _, w := range m.Loadings().RawRowView(j) {
				design = append(design, w/math.Sqrt(noise[j]))
			}
			whitened = append(whitened, (row[j]-mean[j])/math.Sqrt(noise[j]))
		}

		// Residual is that of a weighted regression on the loadings.
		var z, left mat.VecDense
		want := 0.0
		if a.Cells > k {
			w, r := mat.NewDense(a.Cells, k, design), mat.NewVecDense(a.Cells, whitened)
			require.NoError(t, z.SolveVec(w, r))
			left.MulVec(w, &z)
			left.SubVec(&left, r)
			want = mat.Dot(&left, &left)
		}
		assert.InDelta(t, want, a.Residual, 1e-7, "row %d", i)
		atMean := mapCells(x.RowView(i).T(), func(_, j int, v float64) float64 { return mean[j] + 0*v })
		assert.InDelta(t, 2*(condition(t, m, atMean.RawRowView(0)).logProb-condition(t, m, row).logProb), a.T2+a.Residual, 1e-8)
	}
}

func TestFalseAlarmsAreNominal(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	for _, p := range populations {
		var asDrawn, halved []ppca.Assessment
		for seed := range uint64(1600 / p.n) {
			train, fresh := p.draw(seed, 200)
			m := calibrate(t, train, p.k, ppca.CalibrateOptions{Options: p.Options, Alpha: 0.1, Folds: 5})
			asDrawn, halved = append(asDrawn, assess(t, m, fresh)...), append(halved, assess(t, m, punch(seed, fresh, 0.5))...)
		}
		// 1600 rows set the thresholds and 2000 test them: a standard error of 0.01.
		assert.InDelta(t, 0.1, shareOf(asDrawn, isAnomaly), 0.03, p.name)
		assert.InDelta(t, 0.1, shareOf(halved, isAnomaly), 0.03, "%s, with half the cells", p.name)
		assert.Less(t, shareOf(asDrawn, func(a ppca.Assessment) bool { return a.PValue <= 0.002 }), 0.006, p.name)
		if p.d > p.n {
			assert.Greater(t, shareOf(asDrawn, func(a ppca.Assessment) bool { return a.NominalP() <= 0.1 }), 0.3)
		}
	}
}

func TestTennesseeEastman(t *testing.T) {
	const onset, xmv10 = 160, 50
	m := calibrate(t, dataset(t, "tep_train.csv", "fault"), 9, ppca.CalibrateOptions{Options: ppca.Options{Scale: true}})
	normal := assess(t, m, dataset(t, "tep_test_normal.csv", "fault"))
	assert.LessOrEqual(t, shareOf(normal, isAnomaly), 0.025)
	assert.InDelta(t, 131.0/960, shareOf(normal, func(a ppca.Assessment) bool { return a.NominalP() <= 0.01 }), 1e-9, "the χ² threshold, as NumPy counts it")
	assert.GreaterOrEqual(t, shareOf(assess(t, m, dataset(t, "tep_test_fault01.csv", "fault"))[onset:], isAnomaly), 0.95)

	x := dataset(t, "tep_test_fault04.csv", "fault")
	fault := assess(t, m, x)[onset:]
	assert.GreaterOrEqual(t, shareOf(fault, isAnomaly), 0.95)
	for i, a := range fault {
		causes, err := m.Causes(x.RawRowView(onset+i), 1)
		require.NoError(t, err)
		require.Equal(t, xmv10, causes[0].Feature)
		require.True(t, !a.Anomaly || a.Causes[0].Feature == xmv10)
	}
	c, _ := m.Calibration()
	assert.Greater(t, c.SerialCorrelation, 0.3)
	assert.True(t, c.TimeSeries)

	for _, opt := range []ppca.Options{{Noise: ppca.Diagonal}, {Scale: true, Groups: 2}} {
		m := calibrate(t, dataset(t, "tep_train.csv", "fault"), 9, ppca.CalibrateOptions{Options: opt})
		assert.LessOrEqual(t, shareOf(assess(t, m, dataset(t, "tep_test_normal.csv", "fault")), isAnomaly), 0.025, "%+v", opt)
	}
}

func TestCalibrationBeyondTheRows(t *testing.T) {
	train, fresh := populations[2].draw(1, 2)
	m := calibrate(t, train, 2, ppca.CalibrateOptions{Alpha: 1e-4})
	c, ok := m.Calibration()
	require.True(t, ok)
	assert.InEpsilon(t, 1.0/41, c.Resolution, 1e-12)
	fresh.Set(1, 7, 60)
	all := assess(t, m, fresh)
	assert.False(t, all[0].Anomaly)
	require.True(t, all[1].Anomaly)
	assert.Equal(t, 7, all[1].Causes[0].Feature)
	assert.Greater(t, all[1].T2+all[1].Residual, c.Threshold)
}

func TestCalibrationTakesAwkwardData(t *testing.T) {
	// One feature is seen in one row alone, and another varies in one row alone.
	x := mapCells(planted(1, 60, 7, 1, 1), func(i, j int, v float64) float64 {
		switch {
		case i == 3 || j == 0 && i != 5:
			return nan
		case j == 1 && i != 9:
			return 0
		}
		return v
	})
	c, _ := calibrate(t, x, 1, ppca.CalibrateOptions{}).Calibration()
	assert.Equal(t, 59, c.Rows)
	calibrate(t, x.Slice(0, 60, 1, 7), 1, ppca.CalibrateOptions{Options: ppca.Options{Noise: ppca.Diagonal, Starts: 1}})

	// A weight of 0 deletes a row, and units change nothing.
	x = planted(2, 41, 5, 1, 1)
	weights := append(slices.Repeat([]float64{1}, 40), 0)
	want, _ := calibrate(t, x.Slice(0, 40, 0, 5), 1, ppca.CalibrateOptions{}).Calibration()
	x.Scale(1e50, x)
	got, _ := calibrate(t, x, 1, ppca.CalibrateOptions{Options: ppca.Options{Weights: weights}}).Calibration()
	assert.InEpsilon(t, want.Threshold, got.Threshold, 1e-6)
}

func TestCalibrationRefusals(t *testing.T) {
	for want, c := range map[string]struct {
		n, k int
		opt  ppca.CalibrateOptions
	}{
		"between 0 and 1":       {20, 1, ppca.CalibrateOptions{Alpha: 1}},
		"number of folds is 1":  {20, 1, ppca.CalibrateOptions{Folds: 1}},
		"contradict":            {20, 1, ppca.CalibrateOptions{TimeSeries: true, AnyOrder: true}},
		"at least 10 rows":      {9, 1, ppca.CalibrateOptions{}},
		"fold 1 of 10 held out": {12, 9, ppca.CalibrateOptions{}},
	} {
		_, err := ppca.Calibrate(t.Context(), planted(1, c.n, 15, 1, 1), c.k, &c.opt)
		assert.ErrorContains(t, err, want)
	}
}

func TestCalibrationInTheFile(t *testing.T) {
	x := planted(1, 50, 5, 1, 1)
	m := calibrate(t, x, 1, ppca.CalibrateOptions{Alpha: 0.2})
	loaded, err := ppca.Load(bytes.NewReader(saved(t, m)))
	require.NoError(t, err)
	assert.Equal(t, assess(t, m, x), assess(t, loaded, x))

	for field, values := range map[string][]any{
		"alpha": {0, 0.1, nil}, "threshold": {-1, 3}, "folds": {0}, "resolution": {0.5}, "curve": {nil},
		"inflation": {0}, "degrees": {1e300}, "tail_scale": {0}, "scores": {[]int{}, []int{0, 1}}, "p_values": {nil},
	} {
		for _, value := range values {
			var file map[string]any
			require.NoError(t, json.Unmarshal(saved(t, m), &file))
			part := file["calibration"].(map[string]any)
			if part[field] == nil {
				part = part["curve"].(map[string]any)
			}
			part[field] = value
			text, err := json.Marshal(file)
			require.NoError(t, err)
			_, err = ppca.Load(bytes.NewReader(text))
			assert.ErrorContains(t, err, "calibration: ", "%s = %v", field, value)
		}
	}
}
