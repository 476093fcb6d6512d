package report

import (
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

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

func studyOf(t *testing.T, m *ppca.Model, x *mat.Dense, opt Options) *study {
	s, err := newStudy(t.Context(), m, x, opt)
	require.NoError(t, err)
	return s
}

func heights(c *chart.Chart, name string) (ys []float64) {
	for _, s := range c.Series {
		for _, p := range s.Points {
			if s.Name == name {
				ys = append(ys, p.Y)
			}
		}
	}
	return ys
}

func spectrumOf(t *testing.T, x *mat.Dense, k int, opt ppca.Options) *chart.Chart {
	section, err := studyOf(t, fit(t, x, k, opt), x, Options{}).spectrum(t.Context())
	require.NoError(t, err)
	return section.Figures[0].Charts[0]
}

func TestSpectrumByHand(t *testing.T) {
	x := mat.NewDense(30, 3, slices.Repeat([]float64{3, 0, 0, -3, 0, 0, 0, 2, 0, 0, -2, 0, 0, 0, 1, 0, 0, -1}, 5))
	c := spectrumOf(t, x, 1, ppca.Options{})
	assert.InDeltaSlice(t, []float64{3}, heights(c, "kept"), 1e-12)
	assert.InDeltaSlice(t, []float64{4.0 / 3, 1.0 / 3}, heights(c, "left out"), 1e-12)
	assert.InDeltaSlice(t, []float64{5.0 / 6}, heights(c, "noise floor, 0.833"), 1e-12)
}

func TestATransformedModelIsDrawnInItsOwnUnits(t *testing.T) {
	logs := mat.NewDense(20, 2, slices.Repeat([]float64{3, 0, -3, 0, 0, 1, 0, -1}, 5))
	var x mat.Dense
	x.Apply(func(_, _ int, v float64) float64 { return math.Exp(v) }, logs)
	opt := ppca.Options{Transforms: []ppca.Transform{{Curve: ppca.Log}, {Curve: ppca.Log}}}
	assert.InDeltaSlice(t, []float64{4.5}, heights(spectrumOf(t, &x, 1, opt), "kept"), 1e-12)

	got, err := studyOf(t, fit(t, &x, 1, opt), &x, Options{}).plane(t.Context())
	require.NoError(t, err)
	want, err := studyOf(t, fit(t, logs, 1, ppca.Options{}), logs, Options{}).plane(t.Context())
	require.NoError(t, err)
	for name, at := range map[string][2]int{"rows": {0, 0}, "samples": {0, 1}, "probe": {1, 0}, "expected signal": {1, 0}} {
		expected := heights(want.Figures[at[0]].Charts[at[1]], name)
		require.NotEmpty(t, expected, name)
		assert.InDeltaSlice(t, expected, heights(got.Figures[at[0]].Charts[at[1]], name), 1e-9, name)
	}
}

func TestNoiseFillsItsBand(t *testing.T) {
	for name, c := range map[string]struct {
		x   *mat.Dense
		opt ppca.Options
	}{
		"tall":    {planted(400, 30, 3, 0), ppca.Options{}},
		"wide":    {planted(20, 600, 3, 0), ppca.Options{}},
		"holes":   {planted(400, 30, 3, 0.2), ppca.Options{}},
		"factors": {planted(400, 30, 3, 0), ppca.Options{Noise: ppca.Diagonal}},
	} {
		t.Run(name, func(t *testing.T) {
			right := spectrumOf(t, c.x, 3, c.opt)
			band, left := heights(right, "range of pure noise"), heights(right, "left out")
			assert.InEpsilon(t, band[0], slices.Min(left), 0.15)
			assert.InEpsilon(t, band[1], slices.Max(left), 0.15)

			short := spectrumOf(t, c.x, 2, c.opt)
			assert.Greater(t, heights(short, "left out")[0], 2*heights(short, "range of pure noise")[1])
		})
	}
}

func TestProbeByHand(t *testing.T) {
	// The axis is (0.8, 0.6), with variance 4, and the noise is 1.
	m, err := ppca.New([]float64{1, -1}, mat.NewDense(2, 1, []float64{0.8 * math.Sqrt(3), 0.6 * math.Sqrt(3)}), 1)
	require.NoError(t, err)
	s := studyOf(t, m, planted(5, 2, 1, 0), Options{})
	p, err := s.newProbe(s.groups[0])
	require.NoError(t, err)
	assert.InDeltaSlice(t,
		[]float64{2.25, 1.5, 3, 0.5, 2.5, 0.125, 0.75, 2.5 * math.Sqrt(3) / 4, 0.5},
		[]float64{p.at.X, p.at.Y, p.projection.X, p.projection.Y, p.signal.X, p.signal.Y, p.shrinkage(), p.posterior.Mu, p.posterior.Sigma}, 1e-12)
}

func TestOutlineHolds95Percent(t *testing.T) {
	m, err := ppca.New([]float64{1, 2, 3}, mat.NewDense(3, 1, []float64{2, -1, 1}), 0.5, 1, 2)
	require.NoError(t, err)
	var x mat.Dense
	require.NoError(t, m.SampleTo(&x, 20_000, nil))
	v, s := view{[]float64{1, 1, 1}, mat.NewDense(3, 2, []float64{1, 0, 1, 2, 0, -1})}, studyOf(t, m, planted(3, 3, 0, 0), Options{})
	outline := s.outlines(v, s.colours)[0].Points
	outline = outline[:len(outline)-1]

	inside := make([]float64, 20_000)
	for i := range inside {
		px, py := v.of(x.RawRowView(i))
		inside[i] = 1
		for at, b := range outline[1:] {
			if a := outline[at]; (b.X-a.X)*(py-a.Y) < (b.Y-a.Y)*(px-a.X) {
				inside[i] = 0
			}
		}
	}
	assert.InDelta(t, 0.95, stat.Mean(inside, nil), 0.005)
}

func TestAnomalyComesFirstWithItsCause(t *testing.T) {
	x := planted(200, 8, 2, 0.1)
	m, err := ppca.Calibrate(t.Context(), x, 2, &ppca.CalibrateOptions{Folds: 3})
	require.NoError(t, err)
	x.Set(41, 6, 99)
	ids := make([]string, 200)
	for i := range ids {
		ids[i] = fmt.Sprint("id", i)
	}
	for verdict, model := range map[string]*ppca.Model{"anomaly": m, "": fit(t, planted(200, 8, 2, 0), 2, ppca.Options{})} {
		section, err := studyOf(t, model, x, Options{Labels: []Label{cycling("kind", 200, "a", "b"), {"id", ids}}}).anomalies(t.Context())
		require.NoError(t, err)
		row := section.Figures[1].Tables[0].Rows[0]
		assert.Equal(t, "42\u00a0(id41)", row[0].Text)
		assert.Regexp(t, `^V7 is 99, expected`, row[len(row)-1].Text)
		assert.Equal(t, verdict == "anomaly", row[1].Text == "anomaly")
		assert.Equal(t, verdict == "anomaly", len(heights(section.Figures[0].Charts[0], "threshold for a complete row")) == 1)
	}
}

func TestRunsAreFoundAmongStrayAlarms(t *testing.T) {
	for pattern, want := range map[string][]run{
		"..x.....x..xx....x...xxxx.....x":                                     nil,
		"x........xxxx.xxxxx..xx":                                             {{9, 22, 11}},
		"xxxxxxxx" + strings.Repeat(".", 40) + "xxxxxxxxx.......x":            {{0, 7, 8}, {48, 56, 9}},
		strings.Repeat("x", 500) + strings.Repeat(".", 40) + "xxxxxxxxx....x": {{0, 499, 500}, {540, 548, 9}},
	} {
		assert.Equal(t, want, findRuns(len(pattern), 0.01, func(row int) bool { return pattern[row] == 'x' }), pattern)
	}
}

func TestThePageSaysWhereAFaultStarts(t *testing.T) {
	x := planted(300, 8, 2, 0)
	calibrated, err := ppca.Calibrate(t.Context(), x, 2, &ppca.CalibrateOptions{Folds: 3})
	require.NoError(t, err)
	plain := fit(t, x, 2, ppca.Options{})
	assert.NotContains(t, write(t, calibrated, x, Options{}), "A run of")
	for i := 160; i < 300; i++ {
		x.RawRowView(i)[4] += 20
	}
	for _, m := range []*ppca.Model{calibrated, plain} {
		assert.Contains(t, write(t, m, x, Options{}), "starts at about row 161, where V5 is furthest out, and lasts to the end: 140 of those 140 rows.")
	}
}

func TestRowsKeepTheirNames(t *testing.T) {
	const n = 400
	x, ids := planted(n, 5, 2, 0), make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint("sample ", max(i, 1)) // the first is repeated
	}
	m := fit(t, x, 2, ppca.Options{})
	x.SetRow(76, mat.Col(nil, 0, m.Loadings()))
	floats.Scale(6, x.RawRowView(76))
	page := write(t, m, x, Options{Labels: []Label{cycling("kind", n, "a", "b"), {"id", ids}}})
	assert.Contains(t, page, "row 300\u00a0(sample 299)")
	assert.Regexp(t, `(?s)id="latent".*>sample 76</text>.*id="loadings"`, page)
}

func TestGroupsAndLabelsShareNoColour(t *testing.T) {
	all := slices.Concat(groupColours, labelColours, rampColours)
	slices.Sort(all)
	assert.Len(t, slices.Compact(all), 2*mostColours+len(rampColours))
}

func TestColours(t *testing.T) {
	numbered := func(format string) (values []string) {
		for i := range 100 {
			values = append(values, fmt.Sprintf(format, i+1, "ab"[i%2]))
		}
		return values
	}
	for want, values := range map[string][]string{
		"(blank):25 2:50 10:25": cycling("", 100, "10", "2", "", "2").Values,
		"1 to 20:20 21 to 40:20 41 to 60:20 61 to 80:20 81 to 100:20": numbered("%[1]d"),
		"a:50 b:50": numbered("%[2]c_%[1]d"),
		"a:9 b:9 c:9 d:9 e:8 f:8 g:8 h:8 i:8 j:8 2 others:16":    cycling("", 100, "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l").Values,
		"0:89 1 to 3:3 4 to 6:3 7 to 9:3 10 to 11:2 no number:1": slices.Concat(slices.Repeat([]string{"0"}, 89), numbered("%[1]d")[:11], []string{"NA"}),
	} {
		c, got := colourBy(Label{"label", values}), ""
		sizes := make([]int, len(c.classes))
		for row := range values {
			sizes[c.of(row)]++
		}
		for i, size := range sizes {
			if size > 0 {
				got += fmt.Sprintf(" %s:%d", c.classes[i].Name, size)
			}
		}
		assert.Equal(t, want, got[1:])
	}
}

func TestAWildRowDoesNotSqueezeTheRest(t *testing.T) {
	x := planted(60, 5, 2, 0)
	m := fit(t, x, 2, ppca.Options{})
	x.Set(7, 0, 1e6)
	section, err := studyOf(t, m, x, Options{}).latent(t.Context())
	require.NoError(t, err)
	f := section.Figures[0]
	assert.Contains(t, f.Caption, "too far off to draw: 1 row ")
	for _, series := range f.Charts[0].Series {
		for _, p := range series.Points {
			assert.False(t, math.Hypot(p.X, p.Y) > 10)
		}
	}
}
