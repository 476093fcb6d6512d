package ppca_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

func choose(t *testing.T, x mat.Matrix, opt ppca.SelectOptions) *ppca.Selection {
	t.Helper()
	s, err := ppca.Select(t.Context(), x, &opt)
	require.NoError(t, err)
	return s
}

// contiguousFolds calls f with a fit of x without each of five runs of rows, and
// with that run.
func contiguousFolds(t *testing.T, x *mat.Dense, k int, opt ppca.Options, f func(m *ppca.Model, test *mat.Dense)) {
	n, d := x.Dims()
	for fold := range 5 {
		lo, hi := fold*n/5, (fold+1)*n/5
		opt.Weights = slices.Repeat([]float64{1}, n)
		clear(opt.Weights[lo:hi])
		f(fit(t, x, k, opt), x.Slice(lo, hi, 0, d).(*mat.Dense))
	}
}

func TestOneSpectrumAgreesWithSeparateFits(t *testing.T) {
	for _, c := range []struct {
		n, d  int
		noise float64
		scale bool
	}{{500, 6, 1, false}, {500, 6, 1, true}, {30, 40, 1, true}, {50, 6, 1e-6, false}} {
		x, opt := planted(1, c.n, c.d, 2, c.noise), ppca.Options{Scale: c.scale}
		s := choose(t, x, ppca.SelectOptions{Options: opt, All: true, TimeSeries: true, MaxK: new(4)})
		require.Len(t, s.Candidates, 5)
		for k, got := range s.Candidates {
			var held []float64
			contiguousFolds(t, x, k, opt, func(m *ppca.Model, test *mat.Dense) { held = append(held, logProbs(t, m, test)...) })
			mean, sd := stat.MeanStdDev(held, nil)
			assert.InDelta(t, mean, got.Scores[ppca.CriterionLikelihood].Value, 1e-5)
			assert.InEpsilon(t, sd/math.Sqrt(float64(c.n)), got.Scores[ppca.CriterionLikelihood].SE, 1e-4)

			m, share := fit(t, x, k, opt), 0.0
			assert.InEpsilon(t, -2*m.Summary().LogLikelihood+float64(got.Parameters)*math.Log(float64(c.n)), got.Scores[ppca.CriterionBIC].Value, 1e-6)
			for _, part := range m.ExplainedVariance() {
				share += part
			}
			assert.InDelta(t, share, got.Scores[ppca.CriterionVariance].Value, 1e-6)
		}
	}
}

func TestHeldOutCellsAgreeWithImputation(t *testing.T) {
	for _, p := range []population{{"one", 40, 5, 1, 0.2, ppca.Options{Tol: 1e-9}}, {"two", 90, 5, 1, 0.2, ppca.Options{Tol: 1e-9, Groups: 2, Starts: 4}}} {
		x, _ := p.draw(1, 1)
		var squares []float64
		contiguousFolds(t, x, 1, p.Options, func(m *ppca.Model, test *mat.Dense) {
			for hidden := range p.d {
				var filled mat.Dense
				require.NoError(t, m.ImputeTo(&filled, nil, mapCells(test, func(_, j int, v float64) float64 { return v + 0/indicator(j != hidden) })))
				for i, v := range mat.Col(nil, hidden, test) {
					squares = append(squares, math.Pow(v-filled.At(i, hidden), 2))
				}
			}
		})
		s := choose(t, x, ppca.SelectOptions{Options: p.Options, Criterion: ppca.CriterionCells, TimeSeries: true, MinK: 1, MaxK: new(1)})
		assert.InEpsilon(t, math.Sqrt(stat.Mean(withoutNaN(squares), nil)), s.Candidates[0].Scores[ppca.CriterionCells].Value, 1e-3, p.name)
		assert.False(t, s.AtLimit, "there was no choice")
	}
}

func TestSelectFindsThePlantedModel(t *testing.T) {
	defaults := []ppca.Criterion{ppca.CriterionEvidence, ppca.CriterionRelevance, ppca.CriterionLikelihood, ppca.CriterionBIC, ppca.CriterionBIC}
	for i, p := range populations {
		x, _ := p.draw(1, 1)
		opt := ppca.SelectOptions{Options: p.Options, MaxK: new(3)}
		if p.Groups > 1 {
			opt.Groups, opt.MaxGroups = 0, 3
		}
		s := choose(t, x, opt)
		assert.Equal(t, []any{p.k, max(p.Groups, 1), defaults[i], false, false}, []any{s.K, s.Groups, s.Criterion, s.AtLimit, s.GroupsAtLimit}, p.name)
	}

	// These lie between the steps of the search, and past its first range.
	strong := func(n, d, k int) *mat.Dense {
		x := normals(seeded(1), n, d)
		return mapCells(x, func(_, j int, v float64) float64 { return v * (1 + 9*indicator(j < k)) })
	}
	assert.Equal(t, 40, choose(t, strong(200, 100, 40), ppca.SelectOptions{}).K)
	x := strong(300, 14, 9)
	x.Set(0, 0, nan)
	assert.Equal(t, 9, choose(t, x, ppca.SelectOptions{Criterion: ppca.CriterionBIC, MinK: 8}).K)
}

func TestWithHolesOneGenerousFitChooses(t *testing.T) {
	for _, p := range []population{
		{"wide", 20, 100, 2, 0.3, ppca.Options{}}, {"sparse", 200, 60, 3, 0.8, ppca.Options{}}, {"few holes", 100, 20, 3, 0.002, ppca.Options{}},
		{"factors", 200, 12, 2, 0.2, ppca.Options{Noise: ppca.Diagonal}}, {"mixture", 120, 8, 1, 0.2, ppca.Options{Groups: 2, Starts: 2}},
	} {
		x, _ := p.draw(1, 1)
		tried := 0
		opt := ppca.SelectOptions{Options: p.Options, Tried: func(ppca.Candidate) { tried++ }}
		if p.Groups > 1 {
			opt.Groups, opt.MaxGroups = 0, 3
		}
		s := choose(t, x, opt)
		assert.Equal(t, []any{p.k, max(p.Groups, 1), ppca.CriterionRelevance, false}, []any{s.K, s.Groups, s.Criterion, s.AtLimit}, p.name)
		assert.Equal(t, max(opt.MaxGroups, 1), tried, p.name)
	}

	x := punch(1, planted(1, 60, 8, 2, 1), 0.2)
	assert.True(t, choose(t, x, ppca.SelectOptions{MaxK: new(1)}).AtLimit)
	assert.Equal(t, 4, choose(t, x, ppca.SelectOptions{MinK: 4}).K)
	all := choose(t, x, ppca.SelectOptions{All: true})
	assert.Equal(t, []int{2, 2, 2}, []int{all.K, all.Choices[ppca.CriterionRelevance], all.Choices[ppca.CriterionCells]})
	assert.Equal(t, ppca.CriterionCells, choose(t, x, ppca.SelectOptions{Options: ppca.Options{Prior: ppca.PriorNone}, MaxK: new(2)}).Criterion)
	share := choose(t, x, ppca.SelectOptions{Criterion: ppca.CriterionVariance, Share: 0.01 + fit(t, x, 1, ppca.Options{}).ExplainedVariance()[0]})
	assert.Equal(t, []any{2, false, 3}, []any{share.K, share.AtLimit, len(share.Candidates)})
	if testing.Short() {
		return
	}

	random := seeded(1)
	var many mat.Dense
	many.Mul(normals(random, 200, 20), normals(random, 20, 60))
	many.Add(&many, normals(random, 200, 60))
	assert.Equal(t, 20, choose(t, punch(1, &many, 0.1), ppca.SelectOptions{}).K, "more than the first fit has")
	zeros := 0
	for seed := range uint64(20) {
		noise := punch(seed, normals(seeded(seed), 100, 12), 0.2)
		zeros += int(indicator(choose(t, noise, ppca.SelectOptions{Options: ppca.Options{Noise: ppca.Diagonal}}).K == 0))
	}
	assert.GreaterOrEqual(t, zeros, 18)
}

func TestANarrowFloorUnderWeakComponents(t *testing.T) {
	deviations := []float64{6, 5, 4, 3, 2, 1.5, 1.25, 1, 1, 1}
	x := mapCells(normals(seeded(1), 2000, 10), func(_, j int, v float64) float64 { return v * deviations[j] })
	assert.Equal(t, 7, choose(t, x, ppca.SelectOptions{}).K)
}

func TestSelectPitfalls(t *testing.T) {
	assert.Equal(t, 1, choose(t, axes(5, 4, 3, 1, 1, 1), ppca.SelectOptions{}).K)
	assert.Equal(t, 2, choose(t, axes(5, 5, 3, 3, 1, 1, 1), ppca.SelectOptions{}).K)
	assert.Equal(t, 0, choose(t, axes(5, 3, 1, 1, 1), ppca.SelectOptions{}).K)

	b := axes(5, 3, 3, 2, 1)
	want := choose(t, b, ppca.SelectOptions{All: true})
	assert.True(t, choose(t, b, ppca.SelectOptions{Criterion: ppca.CriterionEvidence}).AtLimit)
	for _, change := range [][2]float64{{1e-9, 0}, {1e100, 0}, {1, 1e9}} {
		x := mapCells(b, func(_, _ int, v float64) float64 { return v*change[0] + change[1] })
		assert.Equal(t, want.Choices, choose(t, x, ppca.SelectOptions{All: true}).Choices)
	}
	holed := punch(1, planted(1, 60, 5, 1, 1), 0.2)
	cells := func(x mat.Matrix) ppca.Score {
		return choose(t, x, ppca.SelectOptions{Criterion: ppca.CriterionCells, MaxK: new(1)}).Candidates[1].Scores[ppca.CriterionCells]
	}
	for _, unit := range []float64{1e-100, 1e100} {
		assert.InEpsilon(t, unit*cells(holed).SE, cells(mapCells(holed, func(_, _ int, v float64) float64 { return unit * v })).SE, 1e-3)
	}
	for _, x := range []*mat.Dense{planted(1, 60, 5, 1, 1), holed} {
		// The first feature varies in one row, and so not at all in one fold.
		for _, unit := range []float64{1, 1e100} {
			rare := mapCells(x, func(i, j int, v float64) float64 { return []float64{unit * indicator(i == 0), v}[min(j, 1)] })
			assert.Equal(t, 1, choose(t, rare, ppca.SelectOptions{Options: ppca.Options{Scale: true}, Criterion: ppca.CriterionLikelihood, MaxK: new(1)}).K)
		}
	}
	// B's variances are 9, 4 and 1 fourteenths.
	for share, k := range map[float64]int{0.6: 1, 0.65: 2, 0.99: 2} {
		assert.Equal(t, k, choose(t, b, ppca.SelectOptions{Criterion: ppca.CriterionVariance, Share: share}).K)
	}

	zeros := 0
	for seed := range uint64(100) {
		zeros += int(indicator(choose(t, normals(seeded(seed), 200, 6), ppca.SelectOptions{}).K == 0))
	}
	assert.GreaterOrEqual(t, zeros, 95)

	x := planted(1, 300, 10, 3, 1)
	x.SetCol(4, make([]float64, 300))
	x.SetRow(8, slices.Repeat([]float64{nan}, 10))
	assert.Equal(t, 3, choose(t, x, ppca.SelectOptions{}).K, "a constant column and an empty row change nothing")
	assert.True(t, choose(t, x, ppca.SelectOptions{MaxK: new(2)}).AtLimit)
	assert.Equal(t, 0, choose(t, planted(1, 3, 9, 0, 1), ppca.SelectOptions{All: true}).K)
}

func TestComponentsStandOutFromUnevenNoise(t *testing.T) {
	// The noise differs between features, so the evidence wants an axis for each.
	uneven := func(x *mat.Dense) *mat.Dense {
		n, d := x.Dims()
		noise := normals(seeded(2), n, d)
		return mapCells(x, func(i, j int, v float64) float64 { return v + noise.At(i, j)*(0.5+float64(j)/float64(d)) })
	}
	x := uneven(planted(1, 2000, 30, 6, 0))
	s := choose(t, x, ppca.SelectOptions{All: true})
	assert.Greater(t, s.Candidates[s.Choices[ppca.CriterionEvidence]].K, 20)
	assert.Less(t, choose(t, x, ppca.SelectOptions{Criterion: ppca.CriterionParallel}).K, 6, "the strong components hide the weak")
	assert.Equal(t, []any{6, ppca.CriterionGap, false}, []any{s.K, s.Criterion, s.AtLimit})
	assert.Equal(t, 6, choose(t, x, ppca.SelectOptions{}).K)
	assert.Equal(t, 6, choose(t, punch(1, x.Slice(0, 500, 0, 30), 0.02), ppca.SelectOptions{}).K)
	assert.Equal(t, 0, choose(t, uneven(mat.NewDense(2000, 40, nil)), ppca.SelectOptions{}).K)

	total := planted(1, 300, 12, 2, 1)
	total = mapCells(total, func(i, j int, v float64) float64 { return []float64{total.At(i, 1) + total.At(i, 2), v}[min(j, 1)] })
	assert.Equal(t, 2, choose(t, total, ppca.SelectOptions{}).K, "a column that others determine")
}

func TestRealTablesAreReduced(t *testing.T) {
	for _, c := range []struct {
		x   *mat.Dense
		opt ppca.Options
		k   int
	}{
		{dataset(t, "bfi.csv", "id", "gender", "education", "age"), ppca.Options{Noise: ppca.Diagonal}, 6},
		{dataset(t, "wine.csv", "cultivar"), ppca.Options{Scale: true}, 3},
		{dataset(t, "tep_train.csv", "fault"), ppca.Options{Scale: true}, 11},
	} {
		s := choose(t, c.x, ppca.SelectOptions{Options: c.opt})
		assert.Equal(t, []any{c.k, ppca.CriterionParallel}, []any{s.K, s.Criterion})
	}
}

func TestSelectRefusals(t *testing.T) {
	x := punch(1, planted(1, 30, 4, 1, 1), 0.1)
	for want, opt := range map[string]ppca.SelectOptions{
		"the evidence is for": {Criterion: ppca.CriterionEvidence}, "unknown criterion": {Criterion: 99}, "range of k": {MinK: 2, MaxK: new(1)},
		"is for one group": {Criterion: ppca.CriterionParallel, MaxGroups: 2}, "too few eigenvalues": {Criterion: ppca.CriterionGap},
		"under the prior": {Criterion: ppca.CriterionRelevance, Options: ppca.Options{Prior: ppca.PriorNone}},
		"0 ≤ k < d":       {MinK: 4}, "between 0 and 1": {Share: 90}, "number of folds": {Folds: 1},
	} {
		_, err := ppca.Select(t.Context(), x, &opt)
		assert.ErrorContains(t, err, want)
	}
	_, err := ppca.Select(t.Context(), mat.NewDense(9, 3, nil), nil)
	assert.ErrorIs(t, err, ppca.ErrDegenerate)
}

func TestMinkasRates(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	for _, c := range []struct {
		n, d, draws      int
		noise, rate, tol float64
	}{{100, 10, 1000, 1, 0.81, 0.04}, {60, 100, 100, 0.25, 0.99, 0.03}} {
		variances := append([]float64{10, 8, 6, 4, 2}, slices.Repeat([]float64{c.noise}, c.d-5)...)
		random, rate := seeded(1), 0.0
		for range c.draws {
			x := mapCells(normals(random, c.n, c.d), func(_, j int, v float64) float64 { return v * math.Sqrt(variances[j]) })
			rate += indicator(choose(t, x, ppca.SelectOptions{Criterion: ppca.CriterionEvidence}).K == 5) / float64(c.draws)
		}
		assert.InDelta(t, c.rate, rate, c.tol)
	}
}

func TestGolubsChoice(t *testing.T) {
	assert.Contains(t, []int{3, 4}, choose(t, dataset(t, "golub.csv"), ppca.SelectOptions{}).K)
}

// Table 1 of Tipping and Bishop (1999) gives a bootstrap estimate of the
// prediction error. Here that is the .632 estimate of log |C| plus the distance.
func TestTippingAndBishopsTable(t *testing.T) {
	if testing.Short() {
		t.Skip("a simulation")
	}
	const resamples = 1500
	raw := dataset(t, "tobamovirus.csv")
	n, d := raw.Dims()
	x := mapCells(raw, func(_, j int, v float64) float64 {
		mean, sd := stat.MeanStdDev(mat.Col(nil, j, raw), nil)
		return (v - mean) / sd
	})
	loss := func(logProb float64) float64 { return -2*logProb - float64(d)*math.Log(2*math.Pi) }
	for k, want := range []float64{18.6, 16.8, 14.8, 15.6} {
		random := seeded(1)
		var unseen []float64
		for range resamples {
			weights := make([]float64, n)
			for range n {
				weights[random.IntN(n)]++
			}
			for i, logProb := range logProbs(t, fit(t, x, k, ppca.Options{Weights: weights}), x) {
				if weights[i] == 0 {
					unseen = append(unseen, logProb)
				}
			}
		}
		apparent := fit(t, x, k, ppca.Options{}).Summary().LogLikelihood / float64(n)
		assert.InDelta(t, want, 0.368*loss(apparent)+0.632*loss(stat.Mean(unseen, nil)), 0.5, "k = %d", k)
	}
	assert.Equal(t, 2, choose(t, x, ppca.SelectOptions{}).K)
}

func TestRatingsMakeNoGroupsOfTheirOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("many fits")
	}
	const n, d = 500, 5
	random := seeded(1)
	opt := ppca.SelectOptions{Options: ppca.Options{Noise: ppca.Diagonal}, MaxGroups: 3, MaxK: new(1)}
	ratings := mapCells(mat.NewDense(n, d, nil), func(int, int, float64) float64 { return float64(random.IntN(5)) })
	classes := mapCells(normals(random, n, d), func(i, _ int, v float64) float64 { return min(max(math.Round(0.8*v+2+2*float64(i%2)), 1), 5) })
	for _, holes := range []float64{0, 0.1} {
		assert.Equal(t, 1, choose(t, punch(1, ratings, holes), opt).Groups)
		assert.Equal(t, 2, choose(t, punch(1, classes, holes), opt).Groups)
	}
}

func TestAGenerousFitBacksOffFromAnExactOne(t *testing.T) {
	assert.Contains(t, []int{2, 3}, choose(t, punch(1, planted(1, 60, 10, 3, 0), 0.1), ppca.SelectOptions{}).K)
}

func TestProteomicsHasStructureThatIsNotOverfitted(t *testing.T) {
	if testing.Short() {
		t.Skip("many fits")
	}
	x := diubi(t)
	assert.InDelta(t, 9, choose(t, x, ppca.SelectOptions{}).K, 4, "ten conditions span nine dimensions")
	some := x.Slice(0, 30, 0, 150)
	assert.NotContains(t, failures(diagnose(t, fit(t, some, 3, ppca.Options{}), some, ppca.DiagnoseOptions{})), "overfit")
}
