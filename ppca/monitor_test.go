package ppca_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// A plant makes rows mean + Wᵀz + noise·ε, and can be changed between them.
type plant struct {
	random       *rand.Rand
	w            *mat.Dense
	mean         []float64
	noise, holes float64
	edit         func(row []float64) // may be nil
}

func newPlant(seed uint64, d, k int) *plant {
	p := &plant{random: seeded(seed), mean: make([]float64, d), noise: 1}
	p.w = mapCells(normals(p.random, k, d), func(l, _ int, v float64) float64 { return 2 * v / float64(l+1) })
	return p
}

func (p *plant) row() []float64 {
	row := make([]float64, len(p.mean))
	for j := range row {
		row[j] = p.mean[j] + p.noise*p.random.NormFloat64()
	}
	for l := range p.w.RawMatrix().Rows {
		floats.AddScaled(row, p.random.NormFloat64(), p.w.RawRowView(l))
	}
	if p.edit != nil {
		p.edit(row)
	}
	for j := range row {
		if p.holes > 0 && p.random.Float64() < p.holes {
			row[j] = nan
		}
	}
	return row
}

func (p *plant) rows(n int) *mat.Dense {
	x := mat.NewDense(n, len(p.mean), nil)
	for i := range n {
		x.SetRow(i, p.row())
	}
	return x
}

func (p *plant) monitor(t *testing.T, n, k int, halfLife float64, opt ppca.Options) *ppca.Monitor {
	t.Helper()
	opt.Starts = 1
	m, err := ppca.NewMonitor(calibrate(t, p.rows(n), k, ppca.CalibrateOptions{Options: opt, Folds: 3}), halfLife)
	require.NoError(t, err)
	return m
}

func observe(t *testing.T, m *ppca.Monitor, row []float64) ppca.Assessment {
	a, err := m.Observe(row)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// feed gives m n rows, with a spike of 20 times the noise in every 50th, and calls
// any change before each. It returns the shares of other rows, and of those, flagged.
func (p *plant) feed(t *testing.T, m *ppca.Monitor, n int, change func()) (alarms, caught float64) {
	for i := range n {
		if change != nil {
			change()
		}
		row, count, share := p.row(), &alarms, 50.0/49
		if i%50 == 25 {
			row[1], row[2], count, share = row[1]+20*p.noise, p.mean[2]-30*p.noise, &caught, 50
		}
		if observe(t, m, row).Anomaly {
			*count += share / float64(n)
		}
	}
	return alarms, caught
}

// kinds are the models that a monitor can start from.
var kinds = map[string]struct {
	holes float64
	ppca.Options
}{
	"ppca": {}, "holes": {holes: 0.2}, "scaled": {Options: ppca.Options{Scale: true}},
	"factors": {Options: ppca.Options{Noise: ppca.Diagonal}}, "mixture": {Options: ppca.Options{Groups: 2}},
}

// eachKind calls f with a plant of d features and 2 axes that suits each kind.
func eachKind(t *testing.T, d int, f func(t *testing.T, p *plant, opt ppca.Options)) {
	for name, kind := range kinds {
		t.Run(name, func(t *testing.T) {
			p := newPlant(1, d, 2)
			if p.holes = kind.holes; kind.Groups > 1 {
				p.edit = func(row []float64) { floats.AddConst(float64(p.random.IntN(3)/2*12), row[3:]) }
			}
			f(t, p, kind.Options)
		})
	}
}

func TestMonitorFollowsDrift(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	const n, d = 20000, 30
	t.Run("mean", func(t *testing.T) {
		eachKind(t, d, func(t *testing.T, p *plant, opt ppca.Options) {
			m := p.monitor(t, 1000, 2, 1000, opt)
			step := make([]float64, d)
			for j := range step {
				step[j] = math.Copysign(10.0/n, p.random.NormFloat64()) * math.Hypot(1, mat.Norm(p.w.ColView(j), 2))
			}
			alarms, caught := p.feed(t, m, n, func() { floats.Add(p.mean, step) })
			assert.InDelta(t, 0.0125, alarms, 0.0075)
			assert.Greater(t, caught, 0.95)
		})
	})
	t.Run("axes", func(t *testing.T) {
		eachKind(t, d, func(t *testing.T, p *plant, opt ppca.Options) {
			m, from, to, angle := p.monitor(t, 1000, 2, 1000, opt), p.w, newPlant(2, d, 2).w, 0.0
			alarms, caught := p.feed(t, m, n, func() {
				angle += math.Pi / 2 / n
				sin, cos := math.Sincos(angle)
				p.w = mapCells(from, func(l, j int, v float64) float64 { return cos*v + sin*to.At(l, j) })
			})
			assert.InDelta(t, 0.0125, alarms, 0.0075)
			assert.Greater(t, caught, 0.95)
		})
	})
}

func TestMonitorApproachesTheBatchFit(t *testing.T) {
	eachKind(t, 12, func(t *testing.T, p *plant, opt ppca.Options) {
		m, x := p.monitor(t, 100, 2, 1e9, opt), p.rows(10000)
		first := m.Model()
		for i := range 10000 {
			observe(t, m, x.RawRowView(i))
		}
		opt.Start = m.Model()
		batch := fit(t, x, 2, opt)
		shortfall := func(m *ppca.Model) float64 {
			return (floats.Sum(logProbs(t, batch, x)) - floats.Sum(logProbs(t, m, x))) / 10000
		}
		assert.Greater(t, shortfall(first), 0.1)
		assert.Less(t, math.Abs(shortfall(m.Model())), 0.003)
		assert.InDelta(t, 0.01, shareOf(assess(t, m.Model(), x), isAnomaly), 0.004)
	})
}

func TestMonitorForgetsByItsHalfLife(t *testing.T) {
	const halfLife = 2000
	p := newPlant(1, 10, 1)
	m := p.monitor(t, 4000, 1, halfLife, ppca.Options{})
	before := m.Model().Mean()[5]
	p.mean[5] = 1
	for _, want := range []float64{0.5, 0.75, 0.875} {
		p.feed(t, m, halfLife, nil)
		assert.InDelta(t, want, m.Model().Mean()[5]-before, 0.07)
	}
}

func TestMonitorIsNotTaughtByAnIncident(t *testing.T) {
	for _, size := range []float64{8, 1e9} {
		p := newPlant(1, 10, 2)
		m := p.monitor(t, 1000, 2, 1000, ppca.Options{})
		before, flagged := m.Model(), 0
		for range 800 {
			row := p.row()
			if row[4] += size; observe(t, m, row).Anomaly {
				flagged++
			}
		}
		assert.Greater(t, flagged, 780)
		assert.Equal(t, before.Mean(), m.Model().Mean())
		alarms, caught := p.feed(t, m, 3000, nil)
		assert.Less(t, alarms, 0.02)
		assert.Greater(t, caught, 0.95)
	}
}

// Fault 4 puts most rows just past the threshold, where it is easiest to absorb.
func TestMonitorOnTennesseeEastman(t *testing.T) {
	x := dataset(t, "tep_test_fault04.csv", "fault")
	for _, opt := range []ppca.Options{{Scale: true}, {Noise: ppca.Diagonal}} {
		m, err := ppca.NewMonitor(calibrate(t, dataset(t, "tep_train.csv", "fault"), 9, ppca.CalibrateOptions{Options: opt}), 1000)
		require.NoError(t, err)
		var all []ppca.Assessment
		for i := range 960 {
			all = append(all, observe(t, m, x.RawRowView(i)))
		}
		assert.LessOrEqual(t, shareOf(all[:160], isAnomaly), 0.025)
		assert.Greater(t, shareOf(all[160:], isAnomaly), 0.75)
	}
}

// Each swing of a slow series could pass for an incident, and stop the learning.
func TestMonitorFollowsASlowSeries(t *testing.T) {
	const d, first, n = 20, 2000, 12000
	x := smoothed(newPlant(1, d, 2).rows(n), 0.99)
	m, err := ppca.NewMonitor(calibrate(t, rowsOf(x, 0, first), 2, ppca.CalibrateOptions{}), 300)
	require.NoError(t, err)
	var all []ppca.Assessment
	for i := first; i < n; i++ {
		if i >= n-200 {
			x.Set(i, 3, x.At(i, 3)+20)
		}
		all = append(all, observe(t, m, x.RawRowView(i)))
	}
	assert.Less(t, shareOf(all[:len(all)-200], isAnomaly), 0.025)
	assert.Equal(t, 1.0, shareOf(all[len(all)-200:], isAnomaly), "a leap is still an incident")
}

func TestMonitorLearnsALastingChange(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	const d, halfLife = 20, 300
	for name, change := range map[string]func(p *plant){
		"a step":      func(p *plant) { floats.AddConst(10, p.mean[:d/2]) },
		"a huge step": func(p *plant) { floats.AddConst(1e7, p.mean[:d/2]) },
		"more noise":  func(p *plant) { p.noise = 30 },
		"other axes":  func(p *plant) { p.w = newPlant(2, d, 2).w },
		"a dead sensor, and a step": func(p *plant) {
			p.edit = func(row []float64) { row[0], row[9] = nan, row[9]+100 }
		},
		"a stuck sensor": func(p *plant) { p.edit = func(row []float64) { row[0] = 50 } },
		"a second state": func(p *plant) {
			p.w = rowsOf(p.w, 0, 1)
			p.edit = func(row []float64) { floats.AddConst(float64(p.random.IntN(5)/3*40), row[10:]) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachKind(t, d, func(t *testing.T, p *plant, opt ppca.Options) {
				m := p.monitor(t, 400, 2, halfLife, opt)
				change(p)
				p.feed(t, m, 5*halfLife, nil)
				alarms, caught := p.feed(t, m, 2000, nil)
				assert.Less(t, alarms, 0.025)
				assert.Greater(t, caught, 0.9)
				_, err := ppca.Load(bytes.NewReader(saved(t, m.Model())))
				assert.NoError(t, err)
			})
		})
	}
}

func TestMonitorLearnsHeavierTails(t *testing.T) {
	for _, d := range []int{5, 300} {
		p := newPlant(1, d, 1)
		m := p.monitor(t, 500, 1, 300, ppca.Options{})
		p.edit = func(row []float64) { floats.Scale(math.Exp(0.3*p.random.NormFloat64()), row) }
		p.feed(t, m, 10000, nil)
		alarms, _ := p.feed(t, m, 3000, nil)
		assert.Less(t, alarms, 0.025, d)
	}
}

func TestMonitorOutlivesAFrozenStream(t *testing.T) {
	eachKind(t, 6, func(t *testing.T, p *plant, opt ppca.Options) {
		m, frozen := p.monitor(t, 300, 2, 24, opt), make([]float64, 6)
		for range 2000 {
			observe(t, m, frozen)
		}
		_, err := ppca.Load(bytes.NewReader(saved(t, m.Model())))
		require.NoError(t, err)
		p.feed(t, m, 1000, nil)
		alarms, caught := p.feed(t, m, 1000, nil)
		assert.Less(t, alarms, 0.03)
		assert.Greater(t, caught, 0.8)
	})
}

func TestMonitorLearnsAConstantInAnyUnit(t *testing.T) {
	var noises []float64
	for _, unit := range []float64{1e-6, 1e6} {
		p := newPlant(1, 8, 1)
		p.edit = func(row []float64) { row[0] = 0 }
		m := p.monitor(t, 300, 1, 200, ppca.Options{Scale: true})
		for _, edit := range []func([]float64){
			func(row []float64) { row[0] = 3 * unit }, func(row []float64) { row[0] = (5 + row[0]) * unit },
		} {
			p.edit = edit
			alarms, _ := p.feed(t, m, 150, nil)
			assert.InDelta(t, 1, alarms, 1e-9)
			p.feed(t, m, 500, nil)
			alarms, caught := p.feed(t, m, 1000, nil)
			assert.Less(t, alarms, 0.025)
			assert.Greater(t, caught, 0.95)
		}
		noises = append(noises, m.Model().NoiseVariances()[0]/unit/unit)
	}
	assert.InEpsilon(t, noises[0], noises[1], 1e-3)
}

// Far from the origin, a monitor that has run for long agrees with one that has
// just seen the same latest rows.
func TestMonitorGathersNoRounding(t *testing.T) {
	rows := 300000
	if testing.Short() {
		rows = 20000
	}
	p := newPlant(1, 5, 1)
	near := p.monitor(t, 500, 1, 200, ppca.Options{Scale: true})
	p = newPlant(1, 5, 1)
	floats.AddConst(1e9, p.mean)
	far := p.monitor(t, 500, 1, 200, ppca.Options{Scale: true})
	for range rows {
		row := p.row()
		observe(t, far, row)
		floats.AddConst(-1e9, row)
		observe(t, near, row)
	}
	assert.InEpsilonSlice(t, near.Model().NoiseVariances(), far.Model().NoiseVariances(), 1e-5)
	requireNear(t, signalCovariance(near.Model()), signalCovariance(far.Model()), 1e-5)
}

func TestMonitorJudgesByItsModel(t *testing.T) {
	for _, k := range []int{0, 2} {
		eachKind(t, 7, func(t *testing.T, p *plant, opt ppca.Options) {
			m := p.monitor(t, 200, k, 50, opt)
			first := m.Model()
			text := saved(t, first)
			for range 100 {
				x := p.rows(1)
				assert.Equal(t, assess(t, m.Model(), x)[0], observe(t, m, x.RawRowView(0)))
			}
			assert.Equal(t, text, saved(t, first), "a model does not change")
			assert.NotEqual(t, first.Mean(), m.Model().Mean())
			assert.Equal(t, 50.0, calibrationOf(t, m.Model()).HalfLife)
		})
	}
}

// The features' noises differ and then change, which pooled noise cannot show. The
// prior also prunes an axis, which the monitor takes up again.
func TestMonitorKeepsErrorBarsRight(t *testing.T) {
	const d, n = 12, 2000
	for _, opt := range []ppca.Options{{}, {Scale: true}} {
		p, noisy := newPlant(1, d, 2), 0
		p.holes, p.edit = 0.3, func(row []float64) {
			for j := noisy; j < noisy+d/2; j++ {
				row[j] += 0.8 * p.random.NormFloat64()
			}
		}
		m := p.monitor(t, 60, 4, 300, opt)
		noisy = d / 2
		p.feed(t, m, 3000, nil)
		model, err := ppca.Load(bytes.NewReader(saved(t, m.Model())))
		require.NoError(t, err)
		assert.Equal(t, ppca.PriorAuto, model.Prior())

		p.holes = 0
		truth := p.rows(n)
		x, squares := punch(2, truth, 0.2), [2][]float64{}
		var filled, sd mat.Dense
		require.NoError(t, model.ImputeTo(&filled, &sd, x))
		for at, v := range x.RawMatrix().Data {
			if i, j := at/d, at%d; math.IsNaN(v) {
				squares[j/noisy] = append(squares[j/noisy], math.Pow((filled.At(i, j)-truth.At(i, j))/sd.At(i, j), 2))
			}
		}
		for _, half := range squares {
			assert.InDelta(t, 0.95, stat.Mean(half, nil), 0.2)
		}
	}
}

func TestMonitorIsSafeForConcurrentUse(t *testing.T) {
	p := newPlant(1, 6, 2)
	m, x := p.monitor(t, 200, 2, 50, ppca.Options{Scale: true}), p.rows(300)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 300 {
				_, err := m.Observe(x.RawRowView(i))
				assert.NoError(t, err)
				if i%50 == 0 {
					_, err = m.Model().Verdict(x.RawRowView(i), nil)
					assert.NoError(t, err)
					_, err = m.MarshalBinary()
					assert.NoError(t, err)
				}
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1200, m.Rows())
}
