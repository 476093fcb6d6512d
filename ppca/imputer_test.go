package ppca_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

func fitImputer(t testing.TB, x mat.Matrix, opt ppca.ImputeOptions) *ppca.Imputer {
	t.Helper()
	imputer, err := ppca.FitImputer(t.Context(), x, &opt)
	require.NoError(t, err)
	return imputer
}

func skipStatistics(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs tables large enough to measure")
	}
}

// skewedClusters returns log-normal rows in three groups.
func skewedClusters(seed uint64, n, d int) *mat.Dense {
	x, _ := clustered(seed, d, 1, 1, cluster{n / 3, 0.3}, cluster{n / 3, 0.3}, cluster{n - n/3*2, 0.3})
	return mapCells(x, func(_, _ int, v float64) float64 { return math.Exp(v / 2) })
}

// A recovery measures the fills of the holes of x that truth has.
type recovery struct {
	rmse, baseline, coverage float64 // the first two in standard deviations of truth's columns
	filled                   *mat.Dense
}

func recovered(t testing.TB, m *ppca.Model, x, truth *mat.Dense) recovery {
	r, cells := recovery{filled: new(mat.Dense)}, 0.0
	require.NoError(t, m.ImputeTo(r.filled, nil, x))
	lower, upper := intervals(t, m, x, 0.95)
	for j := range x.RawMatrix().Cols {
		mean, sd := stat.Mean(withoutNaN(mat.Col(nil, j, x)), nil), stat.StdDev(withoutNaN(mat.Col(nil, j, truth)), nil)
		for i, value := range mat.Col(nil, j, truth) {
			if !math.IsNaN(x.At(i, j)) || math.IsNaN(value) || sd == 0 {
				continue
			}
			r.rmse, r.baseline = math.Hypot(r.rmse, (r.filled.At(i, j)-value)/sd), math.Hypot(r.baseline, (mean-value)/sd)
			if cells++; lower.At(i, j) <= value && value <= upper.At(i, j) {
				r.coverage++
			}
		}
	}
	r.rmse, r.baseline, r.coverage = r.rmse/math.Sqrt(cells), r.baseline/math.Sqrt(cells), r.coverage/cells
	return r
}

func recoveredBy(t testing.TB, x, truth *mat.Dense) (recovery, *ppca.Imputer) {
	imputer := fitImputer(t, x, ppca.ImputeOptions{})
	return recovered(t, imputer.Model, x, truth), imputer
}

// curves returns random sums of bumps along d columns, with a little noise.
func curves(seed uint64, n, d int) *mat.Dense {
	random := seeded(seed)
	heights := normals(random, n, d/4)
	return mapCells(normals(random, n, d), func(i, j int, v float64) float64 {
		v *= 0.02
		for bump, height := range heights.RawRowView(i) {
			v += height * math.Exp(-math.Pow(float64(j-4*bump)/5, 2))
		}
		return v
	})
}

// Each family is chosen where it should be, and beats the best that Fit does there.
func TestImputerSuitsTheTable(t *testing.T) {
	skipStatistics(t)
	groups, _ := clustered(1, 8, 1, 2, cluster{100, 0.2}, cluster{100, 0.2}, cluster{100, 0.2}, cluster{100, 0.2})
	for name, c := range map[string]struct {
		truth  *mat.Dense
		k      int
		ratio  float64 // of its RMSE to that of Fit, at most
		choice string
	}{
		"low rank": {planted(1, 300, 12, 3, 1), 3, 1.06, ""},
		"wide":     {planted(2, 20, 200, 3, 1), 3, 1.06, "axes"},
		"groups":   {groups, 7, 0.8, "mixture"},
		"curves":   {curves(3, 24, 80), 22, 0.4, "smoothed"},
		"skewed":   {exps(mapCells(planted(4, 300, 10, 2, 0.3), func(_, _ int, v float64) float64 { return v / 2 })), 5, 0.8, "the log of"},
	} {
		x := punch(5, c.truth, 0.25)
		got, imputer := recoveredBy(t, x, c.truth)
		assert.Less(t, got.rmse, c.ratio*recovered(t, fit(t, x, c.k, ppca.Options{Scale: true}), x, c.truth).rmse, name)
		assert.Greater(t, got.coverage, 0.92, name)
		if name != "curves" { // where the held-out cells lengthen the gaps, and so overstate the error
			assert.Less(t, got.coverage, 0.98, name)
		}
		assert.Contains(t, imputer.Choice, c.choice, name)
		assert.InDelta(t, 0.95, imputer.HeldOut.Coverage, 0.005, name)
	}
}

func TestImputerOnNoiseIsNoWorseThanColumnMeans(t *testing.T) {
	skipStatistics(t)
	for _, shape := range [][2]int{{200, 8}, {12, 150}} {
		truth := normals(seeded(1), shape[0], shape[1])
		got, _ := recoveredBy(t, punch(1, truth, 0.3), truth)
		assert.Less(t, got.rmse, 1.005*got.baseline, shape)
	}
}

// Some rows have axes of their own, and lack the features that would show where those lead.
func TestErrorBarsWidenWhereHolesLieInUnlikeRows(t *testing.T) {
	skipStatistics(t)
	const n, d, apart, seen = 120, 12, 20, 5
	own := planted(2, apart, d, 2, 0.3)
	truth := mapCells(planted(1, n, d, 2, 0.3), func(i, j int, v float64) float64 {
		if i < apart {
			return own.At(i, j) + 6*float64(1-j%2*2)
		}
		return v
	})
	x := mapCells(truth, func(i, j int, v float64) float64 {
		if i < apart && j >= seen {
			return nan
		}
		return v
	})
	got, _ := recoveredBy(t, x, truth)
	assert.Greater(t, got.coverage, 0.65, "no model can know these cells, but held-out ones alone would give 6%")
}

func TestImputerOnRealTables(t *testing.T) {
	skipStatistics(t)
	x, truth := dataset(t, "metabolite.csv", "metabolite"), dataset(t, "metabolite_complete.csv", "metabolite")
	got, _ := recoveredBy(t, x, truth)
	assert.Less(t, mat.Norm(mapCells(got.filled, func(i, j int, v float64) float64 { return v - truth.At(i, j) }), 2)/math.Sqrt(419), 0.9*0.1479, "a tenth below pcaMethods")

	x = mat.DenseCopyOf(dataset(t, "bfi.csv", "id", "gender", "education", "age").Slice(0, 400, 0, 25))
	holes := punch(1, x, 0.3)
	got, imputer := recoveredBy(t, holes, x)
	assert.InDelta(t, 0.95, got.coverage, 0.02)
	for _, values := range []*mat.Dense{got.filled, drawn(t, imputer.Model, holes, 1)} {
		assert.GreaterOrEqual(t, mat.Min(values), 1.0)
		assert.LessOrEqual(t, mat.Max(values), 6.0)
	}
}

func TestMistypedCellsDoNotSpoilTheFills(t *testing.T) {
	skipStatistics(t)
	truth := mapCells(planted(1, 300, 8, 2, 0.3), func(_, _ int, v float64) float64 { return v + 30 })
	x := punch(1, truth, 0.2)
	clean, imputer := recoveredBy(t, x, truth)
	assert.Empty(t, imputer.Suspects)

	typos := []ppca.Place{{Row: 5, Column: 1}, {Row: 90, Column: 1}, {Row: 200, Column: 6}}
	for at, factor := range []float64{10, 1000, -1} {
		x.Set(typos[at].Row, typos[at].Column, factor*truth.At(typos[at].Row, typos[at].Column))
		x.Set(typos[at].Row, 3, nan)
	}
	got, imputer := recoveredBy(t, x, truth)
	assert.Equal(t, typos, imputer.Suspects)
	assert.Less(t, got.rmse, 1.03*clean.rmse)
	for _, p := range typos {
		assert.Equal(t, x.At(p.Row, p.Column), got.filled.At(p.Row, p.Column))
		assert.InDelta(t, truth.At(p.Row, 3), got.filled.At(p.Row, 3), 2, "the fill beside it")
	}
	found, err := ppca.Suspects(t.Context(), x)
	require.NoError(t, err)
	assert.Equal(t, typos, found)

	found, err = ppca.Suspects(t.Context(), exps(mapCells(normals(seeded(1), 300, 20), func(_, _ int, v float64) float64 { return 2 * v })))
	require.NoError(t, err)
	assert.Empty(t, found, "a long tail is no slip")
}

func TestACellThatItsRowContradictsIsSetAside(t *testing.T) {
	skipStatistics(t)
	truth := mapCells(planted(1, 200, 10, 2, 0.05), func(_, _ int, v float64) float64 { return v + 8 })
	x := punch(1, truth, 0.1)
	clean, _ := recoveredBy(t, x, truth)
	typos := []ppca.Place{{Row: 20, Column: 1}, {Row: 60, Column: 4}, {Row: 100, Column: 4}}
	for _, p := range typos {
		x.Set(p.Row, p.Column, truth.At(p.Row, p.Column)/2)
		x.Set(p.Row, 0, nan)
	}
	got, imputer := recoveredBy(t, x, truth)
	assert.Equal(t, typos, imputer.Suspects)
	assert.Less(t, got.rmse, 1.05*clean.rmse)
	found, err := ppca.Suspects(t.Context(), x)
	require.NoError(t, err)
	assert.Empty(t, found, "their columns do not show them")
}

func TestImputerDrawsHaveItsMeansAndDeviations(t *testing.T) {
	skipStatistics(t)
	const draws = 2000
	groups, _ := clustered(1, 5, 1, 2, cluster{45, 0.3}, cluster{45, 0.3})
	for _, truth := range []*mat.Dense{groups, planted(1, 10, 40, 2, 1)} {
		m := fitImputer(t, punch(1, truth, 0.2), ppca.ImputeOptions{}).Model
		row := slices.Clone(truth.RawRowView(0))
		row[0], row[1] = nan, nan
		x := mat.NewDense(1, len(row), row)
		verbs, all := allVerbs(t, m, x), mat.NewDense(draws, len(row), nil)
		for seed := range draws {
			all.SetRow(seed, drawn(t, m, x, uint64(seed)).RawRowView(0))
		}
		for j := range 2 {
			mean, sd := stat.MeanStdDev(mat.Col(nil, j, all), nil)
			assert.InDelta(t, verbs["filled"].At(0, j), mean, 0.08*sd)
			assert.InEpsilon(t, verbs["sd"].At(0, j), sd, 0.08)
		}
	}
}

func TestImputerDoesNotDependOnUnitsOrBackend(t *testing.T) {
	x := punch(1, skewedClusters(2, 60, 5), 0.2)
	want, _, err := ppca.Impute(t.Context(), x, nil)
	require.NoError(t, err)
	unit := func(j int) float64 { return math.Ldexp(1, 160*(j-2)) }
	for _, be := range backends() {
		got, _, err := ppca.Impute(t.Context(), mapCells(x, func(_, j int, v float64) float64 { return v * unit(j) }), &ppca.ImputeOptions{Backend: be, Workers: 3})
		require.NoError(t, err)
		requireNear(t, want, mapCells(got, func(_, j int, v float64) float64 { return v / unit(j) }), 1e-6, be.Info().Name)
	}
}

// Over shape, rank, units, offset, conditioning and holes, an imputer gives finite
// fills near their columns, or a clear error. Run many more with -args -cases 10000.
func TestImputerOnRandomCases(t *testing.T) {
	cases := *randomCases / 12
	if testing.Short() {
		cases /= 5
	}
	for seed := range cases {
		c, x := drawCase(seed)
		x = punch(seed+1, mapCells(x, func(_, _ int, v float64) float64 { return v * c.unit }), 0.1)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("%+v", c)
			filled, imputer, err := ppca.Impute(t.Context(), x, &ppca.ImputeOptions{Seed: seed})
			counts := make([]int, c.d)
			for j := range counts {
				counts[j] = len(withoutNaN(mat.Col(nil, j, x)))
			}
			if column, ok := errors.AsType[*ppca.ColumnError](err); ok {
				require.Zero(t, counts[column.Column], err)
				return
			} else if slices.Max(counts) < 3 {
				require.ErrorContains(t, err, "three observed cells")
				return
			}
			require.NoError(t, err)
			loaded, err := ppca.Load(bytes.NewReader(saved(t, imputer.Model)))
			require.NoError(t, err)
			for name, a := range allVerbs(t, loaded, x) {
				require.Less(t, floats.Norm(a.RawMatrix().Data, math.Inf(1)), math.MaxFloat64, name)
				require.False(t, floats.HasNaN(a.RawMatrix().Data), name)
			}
			for j := range c.d {
				seen, all := withoutNaN(mat.Col(nil, j, x)), mat.Col(nil, j, filled)
				if len(seen) >= 5 {
					require.LessOrEqual(t, floats.Max(all)-floats.Min(all), 8*(floats.Max(seen)-floats.Min(seen)), j)
				}
			}
		})
	}
}

func TestImputerFailsClearly(t *testing.T) {
	x := planted(1, 30, 4, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	filled, imputer, err := ppca.Impute(ctx, x, &ppca.ImputeOptions{Progress: func(int) { cancel() }})
	assert.ErrorIs(t, err, context.Canceled)
	assert.Nil(t, filled)
	assert.Nil(t, imputer)

	m := fitImputer(t, x, ppca.ImputeOptions{}).Model
	_, err = m.Diagnose(t.Context(), x, nil)
	assert.ErrorContains(t, err, "chosen for imputation")
	x.Set(7, 2, math.Inf(1))
	_, err = ppca.FitImputer(t.Context(), x, nil)
	assert.ErrorContains(t, err, "row 7, column 2")
	assert.ErrorContains(t, m.ImputeTo(new(mat.Dense), nil, x), "row 7, column 2")
}

// Two members of weight ½. In the first, the groups compete for the row.
const handWrittenImputer = `{"format":"goppca","version":2,"transforms":[{"min":-100},{"curve":"log"}],"weights":[0.25,0.25,0.5],
"components":[{"mean":[0,0],"loadings":[[0],[0]],"noise_variance":1},{"mean":[4,2],"loadings":[[0],[0]],"noise_variance":1},
{"mean":[1,0],"loadings":[[2],[1]],"noise_variance":1}],
"ensemble":{"members":[2,1],"spread":[3,1],"shared":[0.1,0],"fences":[[-9,0,9],[0,1,50]]}}`

func TestStoredImputerByHand(t *testing.T) {
	m, err := ppca.Load(strings.NewReader(handWrittenImputer))
	require.NoError(t, err)
	verbs := allVerbs(t, m, mat.NewDense(2, 2, []float64{nan, math.Exp(2), nan, 1000}))
	// The second group has the odds e² to 1. The second member gives 1 + 2·2/2, with variance 5 − 4/2.
	share := 1 / (1 + math.Exp(-2))
	mean := (4*share + 3) / 2
	assert.InDelta(t, mean, verbs["filled"].At(0, 0), 1e-12)
	assert.InDelta(t, 3*math.Sqrt((1+16*share+3+9)/2-mean*mean), verbs["sd"].At(0, 0), 1e-12)
	assert.InDelta(t, (2+1)/2.0, verbs["filled"].At(1, 0), 1e-12, "a cell beyond its fence is a hole")
	assert.Equal(t, 1000.0, verbs["filled"].At(1, 1))

	// The mean of a draw's many rows varies by their shared tenth of the variance.
	x, means := mat.NewDense(100, 2, slices.Repeat([]float64{nan, math.Exp(2)}, 100)), make([]float64, 200)
	for seed := range means {
		means[seed] = stat.Mean(mat.Col(nil, 0, drawn(t, m, x, uint64(seed))), nil)
	}
	assert.InEpsilon(t, math.Sqrt(0.1+0.9/100)*verbs["sd"].At(0, 0), stat.StdDev(means, nil), 0.15)

	for damage, want := range map[[2]string]string{
		{`[2,1],"s`, `[2,2],"s`}:  "sum to the 3 components",
		{`[3,1]`, `[3,0]`}:        "spread must be 2 positive",
		{`[0,1,50]`, `[0,51,50]`}: "three increasing",
		{`"transforms"`, `"x"`}:   "must have transforms",
	} {
		_, err := ppca.Load(strings.NewReader(strings.Replace(handWrittenImputer, damage[0], damage[1], 1)))
		assert.ErrorContains(t, err, want)
	}
}

// An imputer of a wide table has so many axes that it conditions without a table.
func TestManyAxesAndFeatures(t *testing.T) {
	const d, k = 4200, 64
	w := normals(seeded(1), d, k)
	m, err := ppca.New(make([]float64, d), w, 1)
	require.NoError(t, err)
	for _, missing := range []float64{0.1, 0.9} {
		x := punch(1, normals(seeded(2), 1, d), missing)
		seen, row, precision := mat.DenseCopyOf(w), mat.DenseCopyOf(x), mat.NewDense(k, k, nil)
		for j, cell := range x.RawRowView(0) {
			if math.IsNaN(cell) {
				clear(seen.RawRowView(j))
				row.Set(0, j, 0)
			}
		}
		precision.Mul(seen.T(), seen)
		precision.Add(precision, mat.NewDiagDense(k, slices.Repeat([]float64{1}, k)))
		var covariance, side, z mat.Dense
		require.NoError(t, covariance.Inverse(precision))
		side.Mul(row, seen)
		z.Mul(&side, &covariance)

		var filled, sd mat.Dense
		require.NoError(t, m.ImputeTo(&filled, &sd, x))
		j := slices.IndexFunc(x.RawRowView(0)[d-20:], math.IsNaN) + d - 20
		assert.InDelta(t, mat.Dot(w.RowView(j), z.RowView(0)), filled.At(0, j), 1e-10)
		assert.InDelta(t, math.Sqrt(1+mat.Inner(w.RowView(j), &covariance, w.RowView(j))), sd.At(0, j), 1e-10)
		logDet, _ := mat.LogDet(precision)
		distance := mat.Dot(row.RowView(0), row.RowView(0)) - mat.Dot(side.RowView(0), z.RowView(0))
		assert.InEpsilon(t, -(distance+logDet+float64(len(withoutNaN(x.RawRowView(0))))*math.Log(2*math.Pi))/2, logProbs(t, m, x)[0], 1e-10)
	}
}

func TestStoredImputer(t *testing.T) {
	x := punch(1, skewedClusters(1, 60, 4), 0.2)
	data := stored(t, "model-v2-imputer.json", func() ([]byte, error) { return saved(t, fitImputer(t, x, ppca.ImputeOptions{}).Model), nil })
	m, err := ppca.Load(bytes.NewReader(data))
	require.NoError(t, err)
	assert.JSONEq(t, string(data), string(saved(t, m)), "every field is still read")
	first := x.Slice(0, 8, 0, 4)
	requireRecorded(t, "model-v2-imputer", append(logProbs(t, m, first), fillsOf(t, m, first)...))
}

func ExampleImpute() {
	x := mat.NewDense(8, 2, []float64{1, 2.1, 2, 3.9, 3, 6, 4, 8.1, 5, math.NaN(), 6, 11.9, 7, 14, 8, 16.1})
	filled, _, err := ppca.Impute(context.Background(), x, nil)
	if err != nil {
		panic(err)
	}
	fmt.Printf("%.0f\n", filled.RawRowView(4))
	// Output: [5 10]
}
