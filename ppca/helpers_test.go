package ppca_test

import (
	"encoding/csv"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/openblas"
	"github.com/goppca/goppca/ppca"
)

var nan = math.NaN()

var methods = []ppca.Method{ppca.MethodAuto, ppca.MethodSVD, ppca.MethodGram, ppca.MethodKrylov, ppca.MethodEM}

// backends returns every backend in this build. It panics if one does not load,
// which would otherwise go untested.
func backends() []backend.Backend {
	all := []backend.Backend{backend.Gonum(), backend.SIMD()}
	if be, err := openblas.New(); err == nil {
		all = append(all, be)
	} else if !errors.Is(err, openblas.ErrNotBuilt) {
		panic(err)
	}
	return all
}

// eachFit runs a subtest with the options of each backend and method.
func eachFit(t *testing.T, methods []ppca.Method, f func(t *testing.T, opt ppca.Options)) {
	t.Helper()
	for _, be := range backends() {
		for _, method := range methods {
			t.Run(be.Info().Name+"/"+method.String(), func(t *testing.T) { f(t, ppca.Options{Method: method, Backend: be}) })
		}
	}
}

func fit(t testing.TB, x mat.Matrix, k int, opt ppca.Options) *ppca.Model {
	t.Helper()
	m, err := ppca.Fit(t.Context(), x, k, &opt)
	require.NoError(t, err)
	require.True(t, m.Summary().Converged, "not converged after %d iterations", m.Summary().Iterations)
	return m
}

// result returns what a verb writes to an empty destination.
func result(t testing.TB, verb func(*mat.Dense, mat.Matrix) error, x mat.Matrix) *mat.Dense {
	t.Helper()
	var dst mat.Dense
	require.NoError(t, verb(&dst, x))
	return &dst
}

func logProbs(t testing.TB, m *ppca.Model, x mat.Matrix) []float64 {
	t.Helper()
	var dst mat.VecDense
	require.NoError(t, m.LogProbTo(&dst, x))
	return dst.RawVector().Data
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 7)) }

func normals(random *rand.Rand, r, c int) *mat.Dense {
	x := mat.NewDense(r, c, nil)
	x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
	return x
}

// planted returns rows with k signals of well separated strengths, plus noise.
func planted(seed uint64, n, d, k int, noise float64) *mat.Dense {
	random := seeded(seed)
	x := normals(random, n, d)
	x.Scale(noise, x)
	for l := range k {
		x.RankOne(x, 3/float64(l+1), normals(random, n, 1).ColView(0), normals(random, d, 1).ColView(0))
	}
	x.Apply(func(_, j int, v float64) float64 { return v + float64(j%7) }, x)
	return x
}

// punch returns x with a share of its cells, at random, set to NaN.
func punch(seed uint64, x mat.Matrix, share float64) *mat.Dense {
	random := seeded(^seed) // not the stream that made the data
	return mapCells(x, func(_, _ int, v float64) float64 {
		if random.Float64() < share {
			return nan
		}
		return v
	})
}

func mapCells(x mat.Matrix, f func(i, j int, v float64) float64) *mat.Dense {
	var y mat.Dense
	y.Apply(f, x)
	return &y
}

// axes returns the rows ±aᵢeᵢ in d dimensions, several times over.
func axes(times, d int, a ...float64) *mat.Dense {
	x := mat.NewDense(2*times*len(a), d, nil)
	for i := range times * len(a) {
		x.Set(2*i, i%len(a), a[i%len(a)])
		x.Set(2*i+1, i%len(a), -a[i%len(a)])
	}
	return x
}

// requireNear compares matrices in the Frobenius norm, relative to want.
func requireNear(t testing.TB, want, got mat.Matrix, tol float64, message ...any) {
	t.Helper()
	var diff mat.Dense
	diff.Sub(want, got)
	require.False(t, math.IsNaN(mat.Sum(&diff)), message...)
	require.LessOrEqual(t, mat.Norm(&diff, 2), tol*mat.Norm(want, 2), message...)
}

// signalCovariance returns WWᵀ.
func signalCovariance(m *ppca.Model) *mat.SymDense {
	d, k := m.Dims()
	c := mat.NewSymDense(d, nil)
	if k > 0 {
		c.SymOuterK(1, m.Loadings())
	}
	return c
}

// dataPath returns the path of a reference file, or skips the test.
func dataPath(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("PPCA_TESTDATA")
	if dir == "" {
		t.Skip("PPCA_TESTDATA is not set to the folder of reference data")
	}
	return filepath.Join(dir, name)
}

// readCSV reads a clean table, without the named columns and any of text.
func readCSV(path string, drop ...string) (*mat.Dense, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, err
	}
	var cells []float64
	for _, record := range records[1:] {
		for j, text := range record {
			x, err := strconv.ParseFloat(text, 64)
			if text == "NA" {
				x, err = nan, nil
			}
			if err == nil && !slices.Contains(drop, records[0][j]) {
				cells = append(cells, x)
			}
		}
	}
	return mat.NewDense(len(records)-1, len(cells)/(len(records)-1), cells), nil
}

// dataset reads a reference file.
func dataset(t testing.TB, name string, drop ...string) *mat.Dense {
	t.Helper()
	x, err := readCSV(dataPath(t, name), drop...)
	require.NoError(t, err)
	return x
}
