package ppca_test

import (
	"context"
	"encoding/json"
	"math"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func diagnose(t *testing.T, m *ppca.Model, x mat.Matrix, opt ppca.DiagnoseOptions) *ppca.Diagnosis {
	t.Helper()
	d, err := m.Diagnose(t.Context(), x, &opt)
	require.NoError(t, err)
	_, err = json.Marshal(d)
	require.NoError(t, err, "every number is finite")
	return d
}

func failures(d *ppca.Diagnosis) (names []string) {
	for _, c := range d.Checks {
		if !c.Passed {
			names = append(names, c.Name)
		}
	}
	return names
}

// cycle labels n rows with 0, 1, …, batches−1 over and over.
func cycle(n, batches int) []string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = strconv.Itoa(i % batches)
	}
	return labels
}

func TestDataFromTheModelPasses(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	const alpha, seeds = 0.1, 6
	var failed []string
	for _, p := range populations {
		for seed := range uint64(seeds) {
			train, fresh := p.draw(seed, 120)
			m := fit(t, train, p.k, p.Options)
			for _, x := range []*mat.Dense{train, fresh} {
				d := diagnose(t, m, x, ppca.DiagnoseOptions{Alpha: alpha, Batch: cycle(x.RawMatrix().Rows, 4)})
				require.GreaterOrEqual(t, len(d.Checks), 8)
				if !d.Passed {
					failed = append(failed, p.name+": "+d.Verdict)
				}
			}
		}
	}
	assert.LessOrEqual(t, float64(len(failed)), alpha*2*seeds*float64(len(populations)), failed)
}

func TestPlantedFaultsAreFound(t *testing.T) {
	const n, d, k = 400, 20, 2
	clean, extra := planted(1, n, d, k, 1), normals(seeded(9), n, d)
	for _, c := range []struct {
		check, says string
		spoil       func(i, j int) float64
	}{
		{"noise", "times in V4.", func(i, j int) float64 { return indicator(j == 3) * 1.5 * extra.At(i, j) }},
		{"dimensions", "larger k", func(i, j int) float64 { return 0.5 * extra.At(i, 0) * extra.At(0, j) }},
		{"clusters", "more groups", func(i, j int) float64 { return indicator(i%3 == 0) * 9 * extra.At(1, j) }},
		{"batch", "residual variance of V6", func(i, j int) float64 { return indicator(i%4 == 0 && j == 5) }},
		{"batch", "latent scores", func(i, j int) float64 { return indicator(i%4 == 0) * 5 * extra.At(1, j) }},
		{"batch", "how noisy a row is", func(i, j int) float64 { return indicator(i%4 == 0) * 0.7 * extra.At(i, j) }},
		{"tails", "heavy tails", func(i, j int) float64 { return indicator((i+7*j)%25 == 0) * math.Copysign(3.5, extra.At(i, j)) }},
		{"outliers", "Row 8 is an outlier: V3", func(i, j int) float64 { return indicator(i == 7 && j == 2) * 9 }},
	} {
		for _, holes := range []float64{0, 0.1} {
			x := punch(3, mapCells(clean, func(i, j int, v float64) float64 { return v + c.spoil(i, j) }), holes)
			got := diagnose(t, fit(t, x, k, ppca.Options{}), x, ppca.DiagnoseOptions{Batch: cycle(n, 4)})
			assert.False(t, got.Passed, c.says)
			assert.Equal(t, c.check, got.Checks[0].Name, failures(got))
			assert.Contains(t, got.Verdict, c.says)
		}
	}
}

func TestOverfittingIsFoundOnTheModelsOwnRows(t *testing.T) {
	for _, c := range []struct {
		n, d, k int
		holes   float64
		prior   ppca.Prior
		remedy  string
	}{
		{120, 80, 5, 0.75, ppca.PriorNone, "use-prior"}, {120, 80, 5, 0.75, ppca.PriorAuto, ""},
		{12, 150, 2, 0.3, ppca.PriorNone, "use-prior"}, {12, 150, 6, 0.3, ppca.PriorAuto, ""},
		{20, 200, 10, 0, ppca.PriorAuto, "smaller-k"}, {12, 150, 2, 0, ppca.PriorAuto, ""}, {100, 20, 2, 0.2, ppca.PriorNone, ""},
	} {
		x := punch(1, planted(1, c.n, c.d, 2, 1), c.holes)
		d := diagnose(t, fit(t, x, c.k, ppca.Options{Prior: c.prior}), x, ppca.DiagnoseOptions{})
		assert.Equal(t, []any{"overfit", c.remedy, c.remedy == ""}, []any{d.Checks[0].Name, d.Checks[0].Remedy, d.Passed}, "%+v: %s", c, d.Verdict)
	}
}

func indicator(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func TestSharedNoiseIsFoundInWideData(t *testing.T) {
	x := planted(1, 60, 700, 2, 1)
	x = mapCells(x, func(i, j int, v float64) float64 {
		if j == 650 {
			return x.At(i, 13) + 0.2*math.Sin(float64(i))
		}
		return v
	})
	d := diagnose(t, fit(t, x, 2, ppca.Options{}), x, ppca.DiagnoseOptions{})
	assert.Equal(t, []string{"correlation"}, failures(d))
	assert.Equal(t, []int{13, 650, 700}, []int{d.Correlations[0].A, d.Correlations[0].B, d.Searched})
	assert.Greater(t, d.Correlations[0].R, 0.9)
}

func TestNewRowsThatDiffer(t *testing.T) {
	train, fresh := populations[0].draw(1, 100)
	m := fit(t, train, 2, ppca.Options{})
	shifted := mapCells(fresh, func(_, j int, v float64) float64 { return v + 4*indicator(j == 4) })
	d := diagnose(t, m, shifted, ppca.DiagnoseOptions{})
	assert.Equal(t, "drift", d.Checks[0].Name)
	assert.Contains(t, d.Verdict, "V5 is furthest out")

	d = diagnose(t, m, fresh.Slice(0, 3, 0, 8), ppca.DiagnoseOptions{})
	assert.True(t, d.Passed)
	assert.Zero(t, d.Tested)
	assert.Contains(t, d.Verdict, "too few")
}

func TestOneWildCellIsNamedFirst(t *testing.T) {
	clean := planted(1, 300, 8, 2, 1)
	x := mat.DenseCopyOf(clean)
	x.Set(77, 3, 99999)
	for _, opt := range []ppca.Options{{}, {Scale: true}, {Noise: ppca.Diagonal}} {
		for _, train := range []*mat.Dense{clean, x} {
			assert.Contains(t, diagnose(t, fit(t, train, 2, opt), x, ppca.DiagnoseOptions{}).Verdict, "Row 78 is an outlier: V4 is 99999 where")
		}
	}
}

func TestOneOfManyFarCellsDoesNotHideClusters(t *testing.T) {
	x := dataset(t, "golub.csv")
	d := diagnose(t, fit(t, x, 3, ppca.Options{}), x, ppca.DiagnoseOptions{})
	assert.Equal(t, "clusters", d.Checks[0].Name)
	assert.Contains(t, failures(d), "outliers")
}

func TestTheOutlierCheckJudgesTheListedResiduals(t *testing.T) {
	x, err := readCSV("../examples/wine.csv", "cultivar")
	require.NoError(t, err)
	d := diagnose(t, fit(t, x, 3, ppca.Options{Scale: true}), x, ppca.DiagnoseOptions{})
	require.InDelta(t, 6.3, d.Largest[0].Z, 0.05)
	require.Contains(t, failures(d), "outliers")
	assert.Contains(t, d.Checks[len(failures(d))-1].Finding, "(z = +6.3). That is too far for the model")
}

func TestResidualVarianceAllowsForLeverage(t *testing.T) {
	// The first feature all but fixes z, so its plain residual has variance 0.0005.
	m, err := ppca.New(make([]float64, 4), mat.NewDense(4, 1, []float64{200, 2, 2, 1}), 2)
	require.NoError(t, err)
	var x mat.Dense
	require.NoError(t, m.SampleTo(&x, 25000, nil))
	d := diagnose(t, m, &x, ppca.DiagnoseOptions{})
	assert.True(t, d.Passed, d.Verdict)
	assert.Equal(t, []int{25000, 20000}, []int{d.Rows, d.Tested})
	for _, f := range d.Features {
		assert.InEpsilon(t, 2, f.Variance, 0.04)
	}
	causes, err := m.Causes(x.RawRowView(d.Largest[0].Row), 1)
	require.NoError(t, err)
	assert.InDelta(t, causes[0].Z, d.Largest[0].Z, 1e-9)
}

func TestWineNeedsFactorAnalysis(t *testing.T) {
	x, err := readCSV("../examples/wine.csv", "cultivar")
	require.NoError(t, err)
	d := diagnose(t, fit(t, x, 2, ppca.Options{}), x, ppca.DiagnoseOptions{})
	assert.Equal(t, "noise", d.Checks[0].Name)
	assert.Contains(t, d.Verdict, "Fit factor analysis")
	assert.Greater(t, d.Comparison.Diagonal-d.Comparison.Isotropic, 10*d.Comparison.SE)
	assert.NotContains(t, failures(diagnose(t, fit(t, x, 2, ppca.Options{Noise: ppca.Diagonal}), x, ppca.DiagnoseOptions{})), "noise")
}

func TestDiagnoseTakesAwkwardData(t *testing.T) {
	ties := axes(5, 3, 1, 1, 1)
	diagnose(t, fit(t, ties, 1, ppca.Options{}), ties, ppca.DiagnoseOptions{Batch: cycle(30, 2)})
	column := normals(seeded(1), 50, 1)
	assert.True(t, diagnose(t, fit(t, column, 0, ppca.Options{}), column, ppca.DiagnoseOptions{Batch: cycle(50, 2)}).Passed)
	constant := axes(5, 4, 3, 2, 1)
	assert.Contains(t, diagnose(t, fit(t, constant, 1, ppca.Options{}), constant, ppca.DiagnoseOptions{}).Verdict, "constant features")

	// An empty row and an empty column leave the others their numbers.
	train, fresh := populations[0].draw(2, 100)
	m := fit(t, train, 2, ppca.Options{})
	fresh.Set(9, 5, 1e100)
	d := diagnose(t, m, mapCells(fresh, func(i, j int, v float64) float64 { return v + 0/indicator(i != 1 && j != 0) }), ppca.DiagnoseOptions{})
	assert.Equal(t, []int{99, 0, 9, 5}, []int{d.Rows, d.Features[0].Cells, d.Largest[0].Row, d.Largest[0].Feature})

	for want, opt := range map[string]ppca.DiagnoseOptions{
		"between 0 and 1": {Alpha: -1}, "3 batch labels for 150": {Batch: cycle(3, 2)},
		"nothing to compare": {Batch: cycle(150, 1)}, "several rows": {Batch: cycle(150, 150)},
	} {
		_, err := m.Diagnose(t.Context(), train, &opt)
		assert.ErrorContains(t, err, want)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := m.Diagnose(ctx, train, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestAnswersOnVeryWideData(t *testing.T) {
	if testing.Short() {
		t.Skip("it is large")
	}
	const n, d = 20, 20000
	x := planted(1, n, d, 2, 1)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	assert.Equal(t, 2, choose(t, x, ppca.SelectOptions{}).K)
	m := calibrate(t, x, 2, ppca.CalibrateOptions{})
	assert.False(t, slices.ContainsFunc(assess(t, m, x), isAnomaly))
	assert.Empty(t, failures(diagnose(t, m, x, ppca.DiagnoseOptions{})))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8*d*d), "all allocations together are less than one d×d matrix")
}
