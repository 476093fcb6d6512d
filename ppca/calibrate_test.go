package ppca_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func rowsOf(x *mat.Dense, lo, hi int) *mat.Dense {
	return x.Slice(lo, hi, 0, x.RawMatrix().Cols).(*mat.Dense)
}

func calibrationOf(t *testing.T, m *ppca.Model) ppca.Calibration {
	t.Helper()
	c, ok := m.Calibration()
	require.True(t, ok)
	return c
}

// smoothed returns the AR(1) series that has the rows of x as its innovations,
// and their variance.
func smoothed(x *mat.Dense, rho float64) *mat.Dense {
	y := mat.DenseCopyOf(x)
	for i := 1; i < y.RawMatrix().Rows; i++ {
		for j, v := range y.RawRowView(i) {
			y.Set(i, j, rho*y.At(i-1, j)+math.Sqrt(1-rho*rho)*v)
		}
	}
	return y
}

func TestCopiesAreHeldOutTogether(t *testing.T) {
	const n, d, copies, seeds = 60, 20, 5, 10
	for name, jitter := range map[string]float64{"exact": 0, "measured again": 0.05} {
		rate := 0.0
		for seed := range uint64(seeds) {
			x, noise, order := planted(seed, n+500, d, 3, 1), normals(seeded(^seed), n*copies, d), seeded(seed).Perm(n*copies)
			repeated := mapCells(noise, func(i, j int, e float64) float64 { return x.At(order[i]%n, j) + jitter*e })
			m := calibrate(t, repeated, 3, ppca.CalibrateOptions{})
			assert.Equal(t, n*(copies-1), calibrationOf(t, m).Copies, name)
			rate += shareOf(assess(t, m, rowsOf(x, n, n+500)), isAnomaly) / seeds
		}
		assert.InDelta(t, 0.0135, rate, 0.0115, name)
	}
	_, err := ppca.Calibrate(t.Context(), mapCells(mat.NewDense(90, 8, nil), func(i, j int, _ float64) float64 { return math.Sin(float64(i % 9 * (j*j + 1))) }), 1, nil)
	assert.ErrorContains(t, err, "not copies of each other, and there are 9")
}

func TestTiesAreNotCopies(t *testing.T) {
	answers := mapCells(normals(seeded(1), 400, 3), func(_, _ int, v float64) float64 { return float64(int(math.Copysign(1, v))) })
	assert.Zero(t, calibrationOf(t, calibrate(t, answers, 1, ppca.CalibrateOptions{})).Copies)

	random := seeded(2)
	idle := planted(2, 400, 10, 2, 1)
	for i := range 400 {
		if random.IntN(2) == 0 {
			clear(idle.RawRowView(i))
		}
	}
	assert.Less(t, calibrationOf(t, calibrate(t, idle, 2, ppca.CalibrateOptions{})).Copies, 3)
}

func TestTimeOrderIsFound(t *testing.T) {
	const n, d, seeds = 1500, 10, 8
	for _, rho := range []float64{0, 0.8, 0.99} {
		rate := 0.0
		for seed := range uint64(seeds) {
			x := smoothed(mapCells(planted(seed, 2*n, d, 2, 1), func(_, j int, v float64) float64 { return v - float64(j%7) }), rho)
			m := calibrate(t, rowsOf(x, 0, n), 2, ppca.CalibrateOptions{})
			assert.Equal(t, rho > 0, calibrationOf(t, m).TimeSeries)
			rate += shareOf(assess(t, m, rowsOf(x, n, 2*n)), isAnomaly) / seeds
		}
		assert.Less(t, rate, 0.025, rho)
		assert.True(t, rho > 0.9 || rate > 0.005, "%g alarms at %g", rate, rho)
	}

	// Four sources take turns.
	sources := smoothed(normals(seeded(1), 200, 4*d), 0.9)
	assert.True(t, calibrationOf(t, calibrate(t, mat.NewDense(800, d, sources.RawMatrix().Data), 1, ppca.CalibrateOptions{})).TimeSeries)

	// A large step does not hide the series around it.
	stepped := mapCells(smoothed(normals(seeded(1), 2000, d), 0.8), func(i, j int, v float64) float64 { return v + float64(i/1000*j)/2 })
	assert.True(t, calibrationOf(t, calibrate(t, stepped, 2, ppca.CalibrateOptions{})).TimeSeries)

	sorted := mapCells(planted(1, 600, d, 2, 1), func(i, j int, v float64) float64 { return v + 5*math.Sin(float64(i/150*j)) })
	assert.False(t, calibrationOf(t, calibrate(t, sorted, 2, ppca.CalibrateOptions{})).TimeSeries, "classes in order are no series")
	for _, opt := range []ppca.Options{{Scale: true}, {Noise: ppca.Diagonal}} {
		m := calibrate(t, dataset(t, "wine.csv", "cultivar"), 2, ppca.CalibrateOptions{Options: opt, Folds: 2})
		assert.False(t, calibrationOf(t, m).TimeSeries, "nor are they where neighbours in a class are a little alike")
	}
}

func TestATrendIsRefused(t *testing.T) {
	x := mapCells(planted(1, 300, 5, 1, 1), func(i, j int, v float64) float64 { return v + float64(10*i*(j/4)) })
	_, err := ppca.Calibrate(t.Context(), x, 2, nil)
	require.ErrorIs(t, err, ppca.ErrTrend)
	assert.False(t, calibrationOf(t, calibrate(t, x, 2, ppca.CalibrateOptions{AnyOrder: true})).TimeSeries)
}

func TestAConstantThatMovesIsAnAnomalyInAnyUnit(t *testing.T) {
	const constant = 4
	for name, c := range map[string]struct {
		value, holes float64
		groups       int
	}{"zero": {0, 0, 1}, "a tenth": {0.1, 0, 1}, "with holes": {7, 0.1, 1}, "a mixture": {0, 0, 2}} {
		var first ppca.Assessment
		for i, unit := range []float64{1, 1e-9, 1e9} {
			x := punch(1, mapCells(planted(1, 301, 6, 1, 1), func(i, j int, v float64) float64 {
				if j == constant {
					return c.value * unit
				}
				return v + float64(i%c.groups*j*9)
			}), c.holes)
			m := calibrate(t, rowsOf(x, 0, 300), 1, ppca.CalibrateOptions{Options: ppca.Options{Scale: true, Groups: c.groups, Starts: 1}})
			m, err := ppca.Load(bytes.NewReader(saved(t, m)))
			require.NoError(t, err)
			row := rowsOf(x, 300, 301)
			row.Set(0, constant, float64(float32(c.value*unit)))
			if unit <= 1 { // or single precision's error is itself many times the noise
				assert.False(t, assess(t, m, row)[0].Anomaly, name)
			}

			row.Set(0, constant, (c.value+0.01)*unit)
			a := assess(t, m, row)[0]
			require.True(t, a.Anomaly, "%s in units of %g", name, unit)
			assert.Equal(t, constant, a.Causes[0].Feature)
			assert.InDelta(t, c.value, a.Causes[0].Expected/unit, 1e-12)
			if i == 0 {
				first = a
			}
			assert.InEpsilon(t, first.Residual, a.Residual, 1e-2, name)
			v, err := m.Verdict(row.RawRowView(0), nil)
			require.NoError(t, err)
			assert.InEpsilon(t, a.PValue, v.PValue, 1e-9)
		}
	}
}

// In sparse counts ordinary rows often bring a feature that none had before.
func TestConstantsThatOftenMoveKeepTheRate(t *testing.T) {
	const n, d = 150, 400
	var thresholds []float64
	for _, unit := range []float64{1, 1e6} {
		random := seeded(1)
		x := mapCells(planted(1, n+1000, d, 1, 1), func(_, j int, v float64) float64 {
			if j >= 20 && random.IntN(400) > 0 {
				return 0
			}
			return unit * v
		})
		m := calibrate(t, rowsOf(x, 0, n), 1, ppca.CalibrateOptions{Options: ppca.Options{Scale: true}, Alpha: 0.1})
		assert.InDelta(t, 0.1, shareOf(assess(t, m, rowsOf(x, n, n+1000)), isAnomaly), 0.05)
		thresholds = append(thresholds, calibrationOf(t, m).Threshold)
	}
	assert.InEpsilon(t, thresholds[0], thresholds[1], 1e-6)
}

func TestDerivedModelsKeepTheCalibration(t *testing.T) {
	x := planted(1, 5001, 20, 2, 1)
	x.Set(5000, 3, 1e6)
	m := calibrate(t, rowsOf(x, 0, 1000), 2, ppca.CalibrateOptions{Alpha: 0.05})
	group, err := m.Group(0)
	require.NoError(t, err)
	derived := []*ppca.Model{group}
	for _, rows := range []int{60, 1000} {
		sums := m.NewSums()
		require.NoError(t, sums.Add(t.Context(), rowsOf(x, 1000, 1000+rows), nil))
		next, err := m.Update(t.Context(), sums)
		require.NoError(t, err)
		derived = append(derived, next)
	}
	for _, m := range derived {
		m, err := ppca.Load(bytes.NewReader(saved(t, m)))
		require.NoError(t, err)
		all := assess(t, m, rowsOf(x, 2000, 5001))
		assert.InDelta(t, 0.05, shareOf(all, isAnomaly), 0.025)
		assert.True(t, all[3000].Anomaly)
	}
}

func TestVerdictAgreesWithAssess(t *testing.T) {
	for _, p := range populations {
		train, fresh := p.draw(1, 40)
		fresh = punch(1, fresh, 0.05)
		m := calibrate(t, train, p.k, ppca.CalibrateOptions{Options: p.Options, Alpha: 0.3, Folds: 2})
		want, scores, narrow := result(t, m.ScoresTo, fresh), make([]float64, p.k), make([]float32, p.d)
		for i, a := range assess(t, m, fresh) {
			row := fresh.RawRowView(i)
			v, err := m.Verdict(row, scores)
			require.NoError(t, err)
			assert.InDeltaSlice(t, []float64{a.LogProb, a.T2 + a.Residual, a.PValue}, []float64{v.LogProb, v.Distance, v.PValue}, 1e-8, p.name)
			assert.Equal(t, a.Anomaly, v.Anomaly)
			assert.InDeltaSlice(t, want.RawRowView(i), scores, 1e-8, p.name)
			for j, x := range row {
				narrow[j] = float32(x)
			}
			v, err = m.Verdict32(narrow, scores)
			require.NoError(t, err)
			assert.InDelta(t, a.PValue, v.PValue, 1e-4)
			if !raceDetector {
				assert.Zero(t, testing.AllocsPerRun(2, func() {
					_, _ = m.Verdict(row, scores)
					_, _ = m.Verdict32(narrow, scores)
				}), p.name)
			}
		}
		_, err := m.Verdict(fresh.RawRowView(0), make([]float64, p.k+1))
		assert.ErrorContains(t, err, "scores: want")
		_, err = m.Verdict32(narrow[1:], nil)
		assert.ErrorContains(t, err, "but the model takes")
	}
}
