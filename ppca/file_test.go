package ppca_test

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

const handWritten = `{"format":"goppca","version":1,"features":["a","b"],"mean":[1,2],"loadings":[[3],[0]],"noise_variance":4}`

func saved(t testing.TB, m *ppca.Model) []byte {
	t.Helper()
	var text bytes.Buffer
	require.NoError(t, m.Save(&text))
	return text.Bytes()
}

func TestSaveAndLoadAreExact(t *testing.T) {
	x := planted(1, 50, 6, 2, 1)
	for _, m := range []*ppca.Model{
		fit(t, x, 2, ppca.Options{}), fit(t, x, 0, ppca.Options{}), fit(t, punch(1, x, 0.1), 2, ppca.Options{Scale: true}),
		fit(t, axes(1, 6, 1, 1, 1, 1, 1, 1), 2, ppca.Options{}), randomModel(t, 1, 6, 3),
	} {
		loaded, err := ppca.Load(bytes.NewReader(saved(t, m)))
		require.NoError(t, err)
		assert.Equal(t, saved(t, m), saved(t, loaded))
		assert.Equal(t, m.Summary(), loaded.Summary())
		assert.Equal(t, allVerbs(t, m, punch(2, x, 0.2)), allVerbs(t, loaded, punch(2, x, 0.2)))
	}
}

// The file alone states the density, in the input's units.
func TestFileStatesTheDensity(t *testing.T) {
	x := planted(1, 50, 6, 2, 1)
	m := fit(t, x, 2, ppca.Options{Scale: true})
	var file struct {
		Mean     []float64
		Loadings [][]float64
		Noise    []float64 `json:"noise_variance"`
	}
	require.NoError(t, json.Unmarshal(saved(t, m), &file))
	plain, err := ppca.New(file.Mean, mapCells(mat.NewDense(6, 2, nil), func(j, l int, _ float64) float64 { return file.Loadings[j][l] }), file.Noise...)
	require.NoError(t, err)
	assert.InDelta(t, m.Summary().LogLikelihood, denseLogLikelihood(t, plain, x), 1e-9)

	m, err = ppca.Load(strings.NewReader(handWritten))
	require.NoError(t, err)
	got, err := m.LogProb([]float64{1, 4})
	require.NoError(t, err)
	assert.InDelta(t, -math.Log(2*math.Pi)-math.Log(13*4)/2-0.5, got, 1e-14)
	assert.Equal(t, []string{"a", "b"}, m.Features())
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	for _, c := range [][3]string{
		{handWritten, "", "empty"},
		{`:4}`, `:4`, "cut short"},
		{`{`, `a,b`, "not JSON"},
		{`:4}`, `:4}{}`, "more text"},
		{`"goppca"`, `"other"`, `format is "other"`},
		{`"version":1`, `"version":99`, "version 99"},
		{`"version":1,`, ``, "version"},
		{`[1,2]`, `[1,null]`, "null"},
		{`[1,2]`, `[1,1e999]`, "1e999"},
		{`[1,2]`, `[1,2,3]`, "2 rows for 3 features"},
		{`[[3],[0]]`, `[[3],[0,1]]`, "row 1 of the loadings"},
		{`[[3],[0]]`, `[[3,0],[0,1]]`, "0 ≤ k < d"},
		{`[[3],[0]]`, `[[3e200],[0]]`, "loading 0 of feature 0"},
		{`:4}`, `:0}`, "must be positive"},
		{`:4}`, `:[4,4,4]}`, "3 noise variances"},
		{`:4}`, `:[4,5],"noise_model":"isotropic"}`, "isotropic"},
		{`:4}`, `:4,"scale":[1]}`, "scale"},
		{`:4}`, `:4,"weights":[1]}`, "both"},
		{`"b"`, `"a"`, `both named "a"`},
	} {
		m, err := ppca.Load(strings.NewReader(strings.Replace(handWritten, c[0], c[1], 1)))
		assert.Nil(t, m)
		assert.ErrorContains(t, err, c[2])
	}
}

// Whatever loads can be applied, and saved and loaded again.
func FuzzLoad(f *testing.F) {
	f.Add([]byte(handWritten))
	f.Add(saved(f, fit(f, planted(1, 9, 3, 1, 1), 1, ppca.Options{Scale: true})))
	f.Add([]byte(`{"format":"goppca","version":1,"weights":[0.5,0.5],"components":[
		{"mean":[0],"loadings":[[]],"noise_variance":1},{"mean":[3],"loadings":[[]],"noise_variance":[2]}]}`))
	f.Add([]byte(handWrittenImputer))
	for _, opt := range []ppca.Options{{Robust: true}, {Noise: ppca.Diagonal, Transforms: []ppca.Transform{{Curve: ppca.Asinh}}}} {
		f.Add(saved(f, must(ppca.Calibrate(f.Context(), punch(1, planted(1, 30, 3, 1, 1), 0.1), 1, &ppca.CalibrateOptions{Options: opt}))))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ppca.Load(bytes.NewReader(text))
		if err != nil {
			require.NotContains(t, err.Error(), "ppca: panic")
			return
		}
		again, err := ppca.Load(bytes.NewReader(saved(t, m)))
		require.NoError(t, err)
		require.Equal(t, saved(t, m), saved(t, again))
		if logProb, err := m.LogProb(m.Mean()); err == nil {
			require.False(t, math.IsNaN(logProb))
		}
		require.Len(t, m.Eigenvalues(), m.Axes().RawMatrix().Cols)
		row := m.Mean()
		row[0] = nan
		if err := m.ImputeTo(new(mat.Dense), new(mat.Dense), mat.NewDense(1, len(row), row)); err != nil {
			require.NotContains(t, err.Error(), "ppca: panic")
		}
	})
}
