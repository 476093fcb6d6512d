package history

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const columns = "commit,base,package,benchmark,ratio,low,high\n"

func TestWithKeepsEachCommitInItsPlace(t *testing.T) {
	r := func(commit, base, name string, ratio float64) Record {
		return Record{commit, base, "p", name, ratio, ratio / 2, ratio * 2}
	}
	h := History{r("c", "b", "X", 1), r("c", "b", `Y,"`, 1)}.
		With([]Record{r("d", "c", "X", 2)}).
		With([]Record{r("c", "b", "X", 3)}).
		With([]Record{r("b", "a", "X", 4)})
	assert.Equal(t, History{r("b", "a", "X", 4), r("c", "b", "X", 3), r("c", "b", `Y,"`, 1), r("d", "c", "X", 2)}, h)
	assert.Equal(t, []string{"a", "b", "c", "d"}, h.Commits())

	path := filepath.Join(t.TempDir(), "history.csv")
	require.NoError(t, h.Save(path))
	loaded, err := Load(path)
	require.NoError(t, err)
	assert.Equal(t, h, loaded)
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"commit,cpu,package,benchmark,seconds\n": "not a history of ratios",
		columns + "\nb,a,p,X,fast,1,1\n":         `line 3: "fast"`,
		columns + "b,a,p,X,NaN,1,1\n":            "line 2",
		columns + "a,a,p,X,1,1,1\n":              "two different commits",
		columns + "b,a,p,X,1\n":                  "line 2",
	} {
		_, err := parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(columns + "b,a,p,X,1,0.9,1.1\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		h, _ := parse(text)
		for _, r := range h {
			require.True(t, r.Valid())
		}
	})
}
