package ppca_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// bulkOf returns x with holes for all that the fit of m set aside.
func bulkOf(m *ppca.Model, x mat.Matrix) *mat.Dense {
	o := m.Outliers()
	bulk := mapCells(x, func(i, _ int, v float64) float64 {
		if slices.Contains(o.Rows, i) {
			return nan
		}
		return v
	})
	for _, c := range o.Cells {
		bulk.Set(c.Row, c.Feature, nan)
	}
	return bulk
}

// contaminate moves the first rows of x together, and a share of the other rows' cells by
// ±size. It also returns x with holes in their place.
func contaminate(seed uint64, x *mat.Dense, rows int, shift, cells, size float64) (contaminated, sound *mat.Dense) {
	_, d := x.Dims()
	random, direction := seeded(seed+99), normals(seeded(seed+98), 1, d).RawRowView(0)
	floats.Scale(shift/floats.Norm(direction, 2), direction)
	sound = mat.DenseCopyOf(x)
	return mapCells(x, func(i, j int, v float64) float64 {
		switch {
		case i < rows:
			v += direction[j]
		case random.Float64() < cells:
			v += math.Copysign(size, random.NormFloat64())
		default:
			return v
		}
		sound.Set(i, j, nan)
		return v
	}), sound
}

// subspaceError returns the sine of the largest angle between two models' axes.
func subspaceError(a, b *ppca.Model) float64 {
	var cosines mat.Dense
	var svd mat.SVD
	cosines.Mul(a.Axes().T(), b.Axes())
	svd.Factorize(&cosines, mat.SVDNone)
	return math.Sqrt(max(0, 1-math.Pow(slices.Min(svd.Values(nil)), 2)))
}

func upTo(n int) (rows []int) {
	for i := range n {
		rows = append(rows, i)
	}
	return rows
}

func TestARobustFitIsThatOfTheSoundData(t *testing.T) {
	for name, c := range map[string]struct {
		n, d, rows   int
		cells, holes float64
		opt          ppca.Options
	}{
		"a cluster":         {n: 200, d: 30, rows: 30},
		"a large cluster":   {n: 200, d: 30, rows: 70},
		"cells and holes":   {n: 200, d: 30, cells: 0.05, holes: 0.1},
		"all three":         {n: 200, d: 30, rows: 30, cells: 0.03, holes: 0.1},
		"wide":              {n: 40, d: 200, rows: 6, cells: 0.01},
		"wide, many cells":  {n: 30, d: 150, cells: 0.08},
		"from a sample":     {n: 1600, d: 12, rows: 240, cells: 0.01},
		"standardised":      {n: 200, d: 30, rows: 30, cells: 0.02, opt: ppca.Options{Scale: true}},
		"factors":           {n: 200, d: 30, rows: 30, cells: 0.02, opt: ppca.Options{Noise: ppca.Diagonal}},
		"holes, no prior":   {n: 200, d: 30, rows: 30, holes: 0.1, opt: ppca.Options{Prior: ppca.PriorNone}},
		"weights that vary": {n: 200, d: 30, rows: 30, opt: ppca.Options{Weights: slices.Repeat([]float64{1, 3}, 100)}},
	} {
		t.Run(name, func(t *testing.T) {
			x, sound := contaminate(1, punch(1, planted(1, c.n, c.d, 2, 1), c.holes), c.rows, 7*math.Sqrt(float64(c.d)), c.cells, 30)
			want := fit(t, sound, 2, c.opt)
			require.Greater(t, subspaceError(want, fit(t, x, 2, c.opt)), 0.2, "the outliers must matter")
			c.opt.Robust = true
			var first ppca.Outliers
			for b, be := range backends() {
				c.opt.Backend = be
				m := fit(t, x, 2, c.opt)
				assert.Less(t, subspaceError(want, m), 0.02)
				assert.InEpsilon(t, floats.Sum(want.NoiseVariances()), floats.Sum(m.NoiseVariances()), 0.02)
				assert.InEpsilonSlice(t, want.Eigenvalues(), m.Eigenvalues(), 0.06)

				o := m.Outliers()
				assert.Subset(t, o.Rows, upTo(c.rows))
				assert.LessOrEqual(t, len(o.Rows), c.rows+1+c.n/50)
				if b == 0 {
					first = o
				}
				assert.Equal(t, first.Rows, o.Rows, "on every backend")
				assert.Len(t, o.Cells, len(first.Cells))
				if testing.Short() {
					break
				}
			}
		})
	}
}

// Each cluster is too near to tell by a row's distance, and their mean direction serves none.
func TestARobustFitFindsSeveralNearClusters(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	x := planted(2, 400, 150, 2, 1)
	for g := range 3 {
		rows := x.Slice(30*g, 30*(g+1), 0, 150).(*mat.Dense)
		moved, _ := contaminate(uint64(g), rows, 30, 9, 0, 0)
		rows.Copy(moved)
	}
	assert.Equal(t, upTo(90), fit(t, x, 2, ppca.Options{Robust: true}).Outliers().Rows)
}

// Trimming a Gaussian's tails would shrink the noise, and with it every interval.
func TestARobustFitOfCleanDataIsThePlainOne(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	same, tables := 0, 0
	for seed := range uint64(5) {
		for _, shape := range [][3]int{{300, 20, 3}, {25, 150, 2}, {60, 4, 1}, {100, 6, 0}} {
			x := planted(seed, shape[0], shape[1], shape[2], 1)
			plain, m := fit(t, x, shape[2], ppca.Options{}), fit(t, x, shape[2], ppca.Options{Robust: true})
			s := m.Summary()
			assert.LessOrEqual(t, s.RowsSetAside+s.CellsSetAside, 2, shape)
			if tables++; s.RowsSetAside+s.CellsSetAside == 0 {
				same++
				assert.Equal(t, plain.NoiseVariances(), m.NoiseVariances())
			}
		}
	}
	assert.GreaterOrEqual(t, same, tables-3)
}

func TestOutliersNameTheCellAndWhatItShouldBe(t *testing.T) {
	x := planted(2, 150, 12, 2, 0.05)
	truth := x.At(70, 5)
	x.Set(70, 5, truth+1) // ordinary for its column
	x.Set(9, 0, -1e100)
	weights := slices.Repeat([]float64{1}, 150)
	weights[3] = 0 // which must not shift the numbers of the rows
	m := fit(t, x, 2, ppca.Options{Robust: true, Weights: weights})
	o := m.Outliers()
	require.Empty(t, o.Rows)
	require.Len(t, o.Cells, 2)
	assert.Equal(t, [4]int{9, 0, 70, 5}, [4]int{o.Cells[0].Row, o.Cells[0].Feature, o.Cells[1].Row, o.Cells[1].Feature})
	assert.Equal(t, truth+1, o.Cells[1].Seen)
	assert.InDelta(t, truth, o.Cells[1].Expected, 0.2)
	assert.InDelta(t, 18, o.Cells[1].Z, 6)

	loaded, err := ppca.Load(bytes.NewReader(saved(t, m)))
	require.NoError(t, err)
	assert.Equal(t, 2, loaded.Summary().CellsSetAside)
	assert.Empty(t, loaded.Outliers(), "a model file holds no cell of the data")
}

func TestRobustFitsOfEveryStorage(t *testing.T) {
	x := counts(1, 120, 10, 2)
	x.Set(17, 4, 127)
	want := fit(t, x, 2, ppca.Options{Robust: true})
	require.True(t, slices.ContainsFunc(want.Outliers().Cells, func(c ppca.Cell) bool { return c.Row == 17 && c.Feature == 4 }))
	for name, view := range views(x) {
		requireNear(t, signalCovariance(want), signalCovariance(fit(t, view, 2, ppca.Options{Robust: true})), 1e-4, name)
	}
}

// A rare level of a feature is not an outlier, and without it the feature is constant.
func TestARobustFitKeepsRareLevels(t *testing.T) {
	x := mapCells(planted(3, 300, 8, 2, 1), func(i, j int, v float64) float64 {
		switch {
		case j > 0:
			return v
		case i%50 == 0:
			return 1
		}
		return 0
	})
	x.Set(7, 0, 99)
	for _, opt := range []ppca.Options{{Robust: true, Scale: true}, {Robust: true, Noise: ppca.Diagonal}} {
		m := fit(t, x, 2, opt)
		assert.InEpsilon(t, 6.0/299, m.Mean()[0], 0.02)
	}
}

// One noise variance fits such a table badly, but its cells are not outliers for that.
func TestARobustFitKeepsNoisyFeatures(t *testing.T) {
	noise := normals(seeded(9), 400, 30)
	x := mapCells(planted(8, 400, 30, 2, 0.1), func(i, j int, v float64) float64 {
		if j < 4 {
			v += 0.7 * noise.At(i, j)
		}
		return v
	})
	s := fit(t, x, 2, ppca.Options{Robust: true}).Summary()
	assert.Less(t, s.RowsSetAside+s.CellsSetAside, 3)
}

// The start's sample may lack such a feature wholly, and a fit predicts it poorly.
func TestARobustFitKeepsRarelySeenFeatures(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	x := mapCells(planted(7, 2000, 12, 2, 0.1), func(i, j int, v float64) float64 {
		if j < 5 && (i%97 != j || i >= 97*(j+1)) {
			return nan
		}
		return v
	})
	o := fit(t, x, 2, ppca.Options{Robust: true, Starts: 1}).Outliers()
	assert.False(t, slices.ContainsFunc(o.Cells, func(c ppca.Cell) bool { return c.Feature < 5 }), o.Cells)
	assert.Less(t, len(o.Rows), 3)
}

func TestARobustFitKeepsEveryCultivarOfWine(t *testing.T) {
	m := fit(t, dataset(t, "wine.csv", "cultivar"), 2, ppca.Options{Robust: true, Scale: true})
	assert.Less(t, m.Summary().RowsSetAside, 10, "the smallest has 48 rows")
}

func TestRobustSelectionAndCalibration(t *testing.T) {
	if testing.Short() {
		t.Skip("slow under the race detector")
	}
	all := planted(4, 2600, 20, 3, 1)
	x, _ := contaminate(4, mat.DenseCopyOf(all.Slice(0, 600, 0, 20)), 90, 30, 0.01, 30)
	s, err := ppca.Select(t.Context(), x, &ppca.SelectOptions{Options: ppca.Options{Robust: true}})
	require.NoError(t, err)
	assert.Equal(t, 3, s.K)

	m, err := ppca.Calibrate(t.Context(), x, 3, &ppca.CalibrateOptions{Options: ppca.Options{Robust: true}, Alpha: 0.05})
	require.NoError(t, err)
	flagged := func(x mat.Matrix) (share float64) {
		rows, err := m.Assess(x)
		require.NoError(t, err)
		for _, r := range rows {
			if r.Anomaly {
				share += 1 / float64(len(rows))
			}
		}
		return share
	}
	assert.InDelta(t, 0.05, flagged(all.Slice(600, 2600, 0, 20)), 0.025)
	assert.InDelta(t, 1, flagged(x.Slice(0, 90, 0, 20)), 1e-9)
}

func TestRobustRefusals(t *testing.T) {
	x, robust := planted(5, 50, 5, 1, 1), &ppca.Options{Robust: true}
	_, err := ppca.Fit(t.Context(), x, 1, &ppca.Options{Robust: true, Groups: 2})
	assert.ErrorContains(t, err, "one group")
	_, err = ppca.Select(t.Context(), x, &ppca.SelectOptions{Options: *robust, MaxGroups: 2})
	assert.ErrorContains(t, err, "one group")
	_, err = ppca.Fit(t.Context(), x, 1, &ppca.Options{Robust: true, Method: ppca.MethodSVD})
	assert.ErrorContains(t, err, "closed form")
	_, err = ppca.FitCovariance(t.Context(), mat.NewDiagDense(2, []float64{2, 1}), nil, 50, 1, robust)
	assert.ErrorContains(t, err, "in memory")
	var moments ppca.Moments
	require.NoError(t, moments.Add(t.Context(), x, nil))
	_, err = moments.Fit(t.Context(), 1, robust)
	assert.ErrorContains(t, err, "in memory")
}

func TestDominantNamesWhatDecidesAnAxis(t *testing.T) {
	for _, n := range []int{40, 3000} { // the larger is first cleared, or not, by a sample
		dominant := func(x *mat.Dense) ppca.Outliers {
			o, err := fit(t, x, 3, ppca.Options{}).Dominant(t.Context(), x)
			require.NoError(t, err)
			return o
		}
		x := planted(6, n, 10, 3, 1)
		assert.Empty(t, dominant(x))
		x.Set(15, 4, 9999)
		x.SetRow(22, slices.Repeat([]float64{900, -900}, 5))
		for _, x := range []*mat.Dense{x, mapCells(x, func(i, j int, v float64) float64 {
			if i == j {
				return nan
			}
			return v
		})} {
			o := dominant(x)
			assert.Equal(t, []int{22}, o.Rows)
			require.Len(t, o.Cells, 1)
			assert.Equal(t, []any{15, 4, 9999.0}, []any{o.Cells[0].Row, o.Cells[0].Feature, o.Cells[0].Seen})
		}
	}
}
