package release

import (
	"cmp"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// The manual's lines of NumPy give what the library does.
func TestTheModelFileWorksInNumPy(t *testing.T) {
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	if testing.Short() {
		t.Skip("starts Python")
	}
	if err := exec.CommandContext(t.Context(), python, "-c", "import numpy").Run(); err != nil {
		require.Empty(t, os.Getenv("CI"), "CI needs %s with NumPy: %v", python, err)
		t.Skipf("needs %s with NumPy; PYTHON names another", python)
	}
	blocks := page{text: read(t, "docs/model-file.md")}.blocks("python")
	require.Len(t, blocks, 1)
	script := blocks[0] + `
rows = np.array([[1, 2, 3, 4, 5, 6], [3, np.nan, 1, np.nan, -2, 0], [np.nan] * 6])
print(json.dumps([np.hstack(apply(row)).tolist() for row in rows]))`
	nan := math.NaN()
	rows := mat.NewDense(3, 6, []float64{1, 2, 3, 4, 5, 6, 3, nan, 1, nan, -2, 0, nan, nan, nan, nan, nan, nan})

	truth, err := ppca.New([]float64{1, 2, 3, 0, 0, 0}, mat.NewDense(6, 2, []float64{3, 1, -2, 2, 1, -3, 0, 1, 4, 0, -9, -2}), 1, 2, 1, 0.5, 1, 3)
	require.NoError(t, err)
	var x mat.Dense
	require.NoError(t, truth.SampleTo(&x, 300, nil))
	for name, opt := range map[string]ppca.Options{"plain": {}, "scaled": {Scale: true}, "factors": {Noise: ppca.Diagonal, Scale: true}} {
		m, err := ppca.Fit(t.Context(), &x, 2, &opt)
		require.NoError(t, err)
		file, err := json.Marshal(m)
		require.NoError(t, err)
		cmd := exec.CommandContext(t.Context(), python, "-c", script)
		cmd.Dir, cmd.Stderr = t.TempDir(), os.Stderr
		require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "model.json"), file, 0o600))
		out, err := cmd.Output()
		require.NoError(t, err)
		var got [][]float64
		require.NoError(t, json.Unmarshal(out, &got))

		var filled, scores, latent mat.Dense
		var logProb mat.VecDense
		require.NoError(t, cmp.Or(m.ImputeTo(&filled, nil, rows), m.ScoresTo(&scores, rows), m.LatentTo(&latent, rows), m.LogProbTo(&logProb, rows)))
		require.Len(t, got, 3)
		for i, row := range got {
			want := slices.Concat(filled.RawRowView(i), scores.RawRowView(i), latent.RawRowView(i), []float64{logProb.AtVec(i)})
			assert.InDeltaSlice(t, want, row, 1e-9, "%s, row %d", name, i)
		}
	}
}
