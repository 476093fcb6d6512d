package workload

import (
	"bytes"
	"compress/gzip"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func made(t *testing.T, w Workload) *mat.Dense {
	t.Helper()
	x, err := w.Matrix()
	require.NoError(t, err)
	return x
}

func TestSpectrumFollowsTheFormula(t *testing.T) {
	w := Shape(40000, 12, 1)
	w.Decay, w.Noise = 2, 0.5
	var cov mat.SymDense
	stat.CovarianceMatrix(&cov, made(t, w), nil)
	var eig mat.EigenSym
	require.True(t, eig.Factorize(&cov, false))
	got := eig.Values(nil)
	slices.Reverse(got)
	want := []float64{12.25, 3.25, 12.0/9 + 0.25, 1, 0.73, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25}
	assert.InEpsilonSlice(t, want, got, 0.04)
}

func TestOnlyTheSeedChangesTheData(t *testing.T) {
	w := Shape(301, 17, 2)
	x := made(t, w)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(5))
	assert.True(t, mat.Equal(x, made(t, w)))
	w.Seed++
	assert.False(t, mat.EqualApprox(x, made(t, w), 0.1))
}

func TestHolesLeaveOtherCellsAlone(t *testing.T) {
	w := Shape(1000, 40, 2)
	full := made(t, w).RawMatrix().Data
	w.Missing = 0.3
	holes := 0
	for i, v := range made(t, w).RawMatrix().Data {
		if math.IsNaN(v) {
			holes++
		} else if v != full[i] {
			t.Fatalf("cell %d changed", i)
		}
	}
	assert.InDelta(t, 0.3, float64(holes)/40000, 0.01)
}

func TestUnseenCoversItsRanges(t *testing.T) {
	for seed := range uint64(100) {
		var ks []int
		set := Unseen(seed)
		for _, w := range set {
			ks = append(ks, w.K)
			assert.Less(t, 2*w.K, min(w.N, w.D))
			assert.LessOrEqual(t, w.N*w.D, 35_000_000)
		}
		assert.Equal(t, []int{8, 100000, 1, 200}, []int{set[0].D, set[11].D, slices.Min(ks), slices.Max(ks)})
	}
	assert.NotEqual(t, Unseen(1)[5].Label(), Unseen(2)[5].Label())
}

func TestSelect(t *testing.T) {
	got, err := Select("tall, 30x20x2:decay=2:missing=0.1,unseen3:seed=7,grid")
	require.NoError(t, err)
	require.Len(t, got, 11)
	assert.Equal(t, "n=200000/d=100/k=10", got[0].Label())
	assert.Equal(t, Workload{Name: "30x20x2:decay=2:missing=0.1", N: 30, D: 20, K: 2, Decay: 2, Noise: 1, Missing: 0.1}, got[1])
	assert.Equal(t, Unseen(7)[2].Label(), got[2].Label())

	for _, bad := range []string{"", "toll", "3x4", "3x4x1x", "tall:colour=1", "tall:noise=loud", "tall:seed=-1"} {
		_, err := Select(bad)
		assert.ErrorContains(t, err, bad)
	}
}

func TestImages(t *testing.T) {
	path := filepath.Join(t.TempDir(), "images.gz")
	t.Setenv("PPCA_IMAGES", path)
	w := Workload{N: 2, D: 2, images: true}
	_, err := w.Matrix()
	assert.ErrorIs(t, err, fs.ErrNotExist)

	var file bytes.Buffer
	zw := gzip.NewWriter(&file)
	_, err = zw.Write([]byte{0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 1, 2, 3, 255})
	require.NoError(t, err)
	require.NoError(t, zw.Close())
	require.NoError(t, os.WriteFile(path, file.Bytes(), 0o600))
	assert.Equal(t, []float64{1, 2, 3, 255}, made(t, w).RawMatrix().Data)

	w.N = 3
	_, err = w.Matrix()
	assert.ErrorContains(t, err, "3 images of 2 pixels")
}
