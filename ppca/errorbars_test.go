package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// The units differ 27-fold, so one error bar for all would cover all of the small
// features' holes and about half of the large ones'.
func TestEachFeatureHasItsOwnErrorBar(t *testing.T) {
	const n, d = 1500, 8
	whole := mapCells(planted(1, n, d, 1, 3), func(_, j int, v float64) float64 { return v * math.Pow(3, float64(j/2)) })
	train, truth := mat.DenseCopyOf(whole.Slice(0, 300, 0, d)), mat.DenseCopyOf(whole.Slice(300, n, 0, d))
	x := punch(2, truth, 0.3)
	streamed, _, err := fitStream(t, train, 50, 1, ppca.Options{})
	require.NoError(t, err)
	for name, m := range map[string]*ppca.Model{
		"complete": fit(t, train, 1, ppca.Options{}), "holes": fit(t, punch(1, train, 0.1), 1, ppca.Options{}), "streamed": streamed,
	} {
		for j := range d {
			assert.InDelta(t, 0.92, scoreFills(t, m, x, truth, j).coverage, 0.07, "%s, feature %d", name, j)
		}
	}
}

func TestErrorBarsOfAModelOfFewRows(t *testing.T) {
	const n, d = 12, 200
	whole := planted(1, 60, d, 3, 1)
	train, truth := whole.Slice(0, n, 0, d), mat.DenseCopyOf(whole.Slice(n, 60, 0, d))
	x := punch(1, truth, 0.3)
	assert.InDelta(t, 0.94, scoreFills(t, fit(t, train, 3, ppca.Options{}), x, truth).coverage, 0.04)
	assert.Less(t, scoreFills(t, fit(t, train, 3, ppca.Options{Prior: ppca.PriorNone}), x, truth).coverage, 0.85)
}

// Two studies measure two unrelated sets of features, so nothing in one says anything of the other.
func TestFeaturesNeverSeenTogether(t *testing.T) {
	const n, d = 400, 12
	truth := new(mat.Dense)
	truth.Augment(planted(1, n, d/2, 1, 0.3), planted(2, n, d/2, 1, 0.3))
	for _, shared := range []int{0, 2} {
		x := mapCells(truth, func(i, j int, v float64) float64 {
			if i >= shared && i < n/2 == (j < d/2) {
				return nan
			}
			return v
		})
		for _, k := range []int{1, 3} {
			assert.Greater(t, scoreFills(t, fit(t, x, k, ppca.Options{Starts: 1}), x, truth).coverage, 0.92, "%d rows shared, k=%d", shared, k)
		}
	}
}

func TestDrawsHaveTheStatedSpread(t *testing.T) {
	const draws = 1500
	for _, opt := range []ppca.Options{{}, {Groups: 2, Starts: 1}} {
		x := punchSparing(1, planted(1, 14, 8, 2, 1), 0.4)
		m := fit(t, x, 2, opt)
		var filled, sd, drawn mat.Dense
		require.NoError(t, m.ImputeTo(&filled, &sd, x))
		all := mat.NewDense(draws, 14*8, nil)
		for seed := range draws {
			require.NoError(t, m.SampleMissingTo(&drawn, x, &ppca.SampleOptions{Seed: uint64(seed)}))
			all.SetRow(seed, drawn.RawMatrix().Data)
		}
		for at, want := range sd.RawMatrix().Data {
			if want > 0 {
				mean, got := stat.MeanStdDev(mat.Col(nil, at, all), nil)
				assert.InDelta(t, filled.RawMatrix().Data[at], mean, 4.5*want/math.Sqrt(draws))
				assert.InEpsilon(t, want, got, 0.15)
			}
		}
	}
}
