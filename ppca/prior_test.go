package ppca_test

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// A fillScore judges the holes of a table whose true values are known.
type fillScore struct{ rmse, ofMeans, coverage float64 }

// scoreFills judges the holes of x in the given columns, or in all.
func scoreFills(t testing.TB, m *ppca.Model, x, truth *mat.Dense, columns ...int) (s fillScore) {
	t.Helper()
	var filled, sd mat.Dense
	require.NoError(t, m.ImputeTo(&filled, &sd, x))
	n, d := x.Dims()
	if columns == nil {
		for j := range d {
			columns = append(columns, j)
		}
	}
	holes := 0.0
	for _, j := range columns {
		mean, _ := observedMoments(x, j)
		for i := range n {
			if want := truth.At(i, j); math.IsNaN(x.At(i, j)) && !math.IsNaN(want) {
				e := filled.At(i, j) - want
				holes, s.rmse, s.ofMeans = holes+1, s.rmse+e*e, s.ofMeans+(mean-want)*(mean-want)
				if math.Abs(e) <= 1.96*sd.At(i, j) {
					s.coverage++
				}
			}
		}
	}
	return fillScore{math.Sqrt(s.rmse / holes), math.Sqrt(s.ofMeans / holes), s.coverage / holes}
}

func observedMoments(x *mat.Dense, j int) (mean, variance float64) {
	var seen []float64
	for _, v := range mat.Col(nil, j, x) {
		if !math.IsNaN(v) {
			seen = append(seen, v)
		}
	}
	return stat.PopMeanVariance(seen, nil)
}

// punchSparing is punch, but leaves each feature at least one of its cells.
func punchSparing(seed uint64, x *mat.Dense, share float64) *mat.Dense {
	y := punch(seed, x, share)
	n, d := x.Dims()
	for j := range d {
		for i := j; i < j+n; i++ {
			if mean, _ := observedMoments(y, j); !math.IsNaN(mean) {
				break
			}
			y.Set(i%n, j, x.At(i%n, j))
		}
	}
	return y
}

func liveAxes(m *ppca.Model) (count int) {
	_, k := m.Dims()
	for l, w := 0, m.Loadings(); l < k; l++ {
		if mat.Norm(w.ColView(l), 2) > 0 {
			count++
		}
	}
	return count
}

// denseVB runs the updates of Ilin and Raiko (2010), as they are printed, from a
// model's parameters. Each row of theta is a feature's [w μ].
func denseVB(x *mat.Dense, m *ppca.Model, iterations int) (theta *mat.Dense, noise float64) {
	n, d := x.Dims()
	_, k := m.Dims()
	theta, noise = new(mat.Dense), m.NoiseVariances()[0]
	theta.Augment(m.Loadings(), mat.NewDense(d, 1, m.Mean()))
	centre, units, spread := make([]float64, d), 0.0, make([]*mat.Dense, d)
	for j := range d {
		mean, variance := observedMoments(x, j)
		centre[j], units, spread[j] = mean, units+variance/float64(d), mat.NewDense(k+1, k+1, nil)
	}
	second := func(mean mat.Vector, covariance *mat.Dense) *mat.Dense {
		var s mat.Dense
		s.RankOne(covariance, 1, mean, mean)
		return &s
	}
	inverse := func(a mat.Matrix) *mat.Dense {
		var b mat.Dense
		_ = b.Inverse(a)
		return &b
	}
	for range iterations {
		means, seconds := make([]*mat.VecDense, n), make([]*mat.Dense, n) // of [z 1]
		for i := range n {
			sum, side := mat.NewDense(k+1, k+1, nil), mat.NewVecDense(k+1, nil)
			for j, v := range x.RawRowView(i) {
				if !math.IsNaN(v) {
					sum.Add(sum, second(theta.RowView(j), spread[j]))
					side.AddScaledVec(side, v, theta.RowView(j))
				}
			}
			side.SubVec(side, sum.ColView(k))
			for l := range k {
				sum.Set(l, l, sum.At(l, l)+noise)
			}
			covariance := mat.NewDense(k+1, k+1, nil)
			covariance.Copy(inverse(sum.Slice(0, k, 0, k)))
			means[i] = mat.NewVecDense(k+1, nil)
			means[i].MulVec(covariance, side)
			means[i].SetVec(k, 1)
			covariance.Scale(noise, covariance)
			seconds[i] = second(means[i], covariance)
		}
		lambda, prior := mat.NewDense(k+1, k+1, nil), mat.NewDense(k+1, k+1, nil)
		for j := range d {
			lambda.Add(lambda, second(theta.RowView(j), spread[j]))
		}
		prior.Copy(inverse(lambda.Slice(0, k, 0, k)))
		prior.Scale(float64(d), prior)
		prior.Set(k, k, 1/(4*units))
		squares, cells := 0.0, 0.0
		for j := range d {
			sum, side, precision := mat.NewDense(k+1, k+1, nil), mat.NewVecDense(k+1, nil), new(mat.Dense)
			for i, v := range mat.Col(nil, j, x) {
				if !math.IsNaN(v) {
					sum.Add(sum, seconds[i])
					side.AddScaledVec(side, v, means[i])
					squares, cells = squares+v*v, cells+1
				}
			}
			precision.Scale(1/noise, sum)
			precision.Add(precision, prior)
			spread[j] = inverse(precision)
			pulled, row := mat.NewVecDense(k+1, nil), mat.NewVecDense(k+1, theta.RawRowView(j))
			pulled.SetVec(k, centre[j]*prior.At(k, k))
			pulled.AddScaledVec(pulled, 1/noise, side)
			row.MulVec(spread[j], pulled)
			sum.MulElem(sum, second(row, spread[j]))
			squares += mat.Sum(sum) - 2*mat.Dot(row, side)
		}
		noise = squares / cells
	}
	return theta, noise
}

func TestPriorAgainstDenseUpdates(t *testing.T) {
	const d, k = 9, 2
	x := punch(1, planted(1, 14, d, k, 1.5), 0.25)
	theta, noise := denseVB(x, fit(t, x, k, ppca.Options{}), 250)
	var signal mat.SymDense
	signal.SymOuterK(1, theta.Slice(0, d, 0, k))
	eachFit(t, []ppca.Method{ppca.MethodEM, ppca.MethodTextbookEM}, func(t *testing.T, opt ppca.Options) {
		m := fit(t, x, k, opt)
		requireNear(t, &signal, signalCovariance(m), 1e-4)
		assert.InDeltaSlice(t, mat.Col(nil, k, theta), m.Mean(), 1e-4)
		assert.InEpsilon(t, noise, m.NoiseVariances()[0], 1e-4)
		assert.InEpsilon(t, denseLogLikelihood(t, m, x), m.Summary().LogLikelihood, 1e-10)
	})
}

func TestIntervalsCoverTheTruth(t *testing.T) {
	for _, c := range []struct {
		n, d, k int
		share   float64
		opt     ppca.Options
	}{
		{8, 300, 2, 0.15, ppca.Options{}},
		{20, 500, 3, 0.4, ppca.Options{}},
		{20, 200, 2, 0.3, ppca.Options{Scale: true}},
		{30, 200, 2, 0.3, ppca.Options{Noise: ppca.Diagonal, Starts: 1}},
		{60, 100, 2, 0.4, ppca.Options{Groups: 2, Starts: 1}},
		{300, 200, 3, 0.9, ppca.Options{}},
		{1000, 20, 3, 0.6, ppca.Options{}},
	} {
		truth := planted(3, c.n, c.d, c.k, 1)
		x := punchSparing(3, truth, c.share)
		for _, k := range []int{c.k, 3 * c.k} {
			t.Run(fmt.Sprintf("%d×%d, k=%d", c.n, c.d, k), func(t *testing.T) {
				m := fit(t, x, k, c.opt)
				s := scoreFills(t, m, x, truth)
				assert.InDelta(t, 0.94, s.coverage, 0.04)
				assert.Less(t, s.rmse, 0.7*s.ofMeans)
				if !c.opt.Scale { // which makes the noise unequal
					assert.LessOrEqual(t, liveAxes(m), c.k)
				}
				assert.True(t, m.Summary().Bayesian)
			})
		}
	}
}

// A few rows lie apart and lack most features, and the others have more structure than k.
func TestTooFewAxesDoNotSwell(t *testing.T) {
	const n, d = 30, 80
	apart := normals(seeded(2), 1, d)
	truth := mapCells(planted(1, n, d, 3, 0.3), func(i, j int, v float64) float64 { return v + float64(i/(n-5))*12*apart.At(0, j) })
	x := mapCells(truth, func(i, j int, v float64) float64 {
		if i >= n-5 && j%4 > 0 {
			return nan
		}
		return v
	})
	generous := fit(t, x, 8, ppca.Options{})
	cluster, _, err := fitCluster(t, x, 7, 1, ppca.Options{})
	require.NoError(t, err)
	stream, _, err := fitStream(t, x, 7, 1, ppca.Options{})
	require.NoError(t, err)
	for _, m := range []*ppca.Model{fit(t, x, 1, ppca.Options{}), cluster, stream} {
		assert.InEpsilon(t, generous.Eigenvalues()[0], m.Eigenvalues()[0], 1e-3)
		assert.InEpsilon(t, denseLogLikelihood(t, m, x), m.Summary().LogLikelihood, 1e-10)
	}
	assert.Less(t, generous.Eigenvalues()[0], 1.2*fit(t, truth, 1, ppca.Options{}).Eigenvalues()[0])
}

func TestMoreAxesThanRows(t *testing.T) {
	truth := planted(1, 12, 400, 2, 1)
	x := punch(1, truth, 0.2)
	generous := fit(t, x, 300, ppca.Options{})
	assert.Equal(t, 2, liveAxes(generous))
	requireNear(t, signalCovariance(fit(t, x, 2, ppca.Options{})), signalCovariance(generous), 1e-4)
}

func TestFewHolesAndAGenerousK(t *testing.T) {
	truth := planted(1, 10, 400, 3, 1)
	x := punch(1, truth, 0.01)
	s := scoreFills(t, fit(t, x, 9, ppca.Options{}), x, truth)
	assert.Less(t, s.rmse, 0.5*s.ofMeans)
}

func TestOneHoleMakesNoJump(t *testing.T) {
	for _, noise := range []ppca.Noise{ppca.Isotropic, ppca.Diagonal} {
		x, opt := planted(1, 25, 600, 3, 4), ppca.Options{Noise: noise, Starts: 1}
		assert.InEpsilonSlice(t, fit(t, x, 4, opt).Eigenvalues(), fit(t, punch(1, x, 0.001), 4, opt).Eigenvalues(), 0.02, noise)
	}
}

func TestCompleteDataIgnoresThePrior(t *testing.T) {
	x := twoGroups(1, 80, 6)
	for _, opt := range []ppca.Options{{}, {Method: ppca.MethodEM}, {Noise: ppca.Diagonal}, {Groups: 2, Starts: 2}} {
		m := fit(t, x, 2, opt)
		opt.Prior = ppca.PriorNone
		plain := fit(t, x, 2, opt)
		assert.Equal(t, plain.Loadings(), m.Loadings())
		assert.Equal(t, plain.Summary(), m.Summary())
	}
}

// diubi returns the proteomics table, whose file has a protein in each row.
func diubi(t testing.TB) *mat.Dense {
	text, err := os.ReadFile(dataPath(t, "diubi.tsv"))
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")[1:]
	x := mat.NewDense(30, len(lines), nil)
	for j, line := range lines {
		for i, cell := range strings.Split(line, "\t")[1:] {
			v, err := strconv.ParseFloat(cell, 64)
			if x.Set(i, j, v); err != nil {
				x.Set(i, j, nan)
			}
		}
	}
	return x
}

func TestProteomics(t *testing.T) {
	truth := diubi(t)
	x := punchSparing(1, truth, 0.1)
	for k, rmse := range map[int]float64{2: 0.425, 8: 0.355} {
		m := fit(t, x, k, ppca.Options{Starts: 1})
		s := scoreFills(t, m, x, truth)
		assert.Less(t, s.rmse, rmse)
		assert.InDelta(t, 0.95, s.coverage, 0.02)
		assert.InDelta(t, 245, m.Eigenvalues()[0], 15, "whatever k is")
		var filled mat.Dense
		require.NoError(t, m.ImputeTo(&filled, nil, x))
		assert.Greater(t, mat.Min(&filled), 19.0, "the cells run from 19.9")
		assert.Less(t, mat.Max(&filled), 40.0, "to 38.8")
	}
	assert.Positive(t, fit(t, truth, 3, ppca.Options{Prior: ppca.PriorNone, Starts: 1}).Summary().Extrapolated)
	sound := punch(1, planted(1, 300, 20, 3, 1), 0.3)
	assert.Zero(t, fit(t, sound, 3, ppca.Options{Prior: ppca.PriorNone}).Summary().Extrapolated)
}
