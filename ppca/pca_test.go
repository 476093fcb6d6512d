package ppca_test

import (
	"encoding/json"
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

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

// analysis is what a program sees of either PC.
type analysis interface {
	PrincipalComponents(mat.Matrix, []float64) bool
	VectorsTo(*mat.Dense)
	VarsTo([]float64) []float64
}

// ofRank returns n rows of the given rank about a mean, each direction decay times
// as wide as the last.
func ofRank(seed uint64, n, d, rank int, decay float64) *mat.Dense {
	random := seeded(seed)
	x := mapCells(mat.NewDense(n, d, nil), func(_, j int, _ float64) float64 { return float64(j % 3) })
	for l := range rank {
		x.RankOne(x, math.Pow(decay, float64(l)), normals(random, n, 1).ColView(0), normals(random, d, 1).ColView(0))
	}
	return x
}

func requireOrthonormal(t *testing.T, v *mat.Dense, message ...any) {
	t.Helper()
	var gram mat.Dense
	gram.Mul(v.T(), v)
	requireNear(t, mapCells(&gram, func(i, j int, _ float64) float64 { return indicator(i == j) }), &gram, 1e-12, message...)
}

func TestPCAgreesWithGonum(t *testing.T) {
	var ours ppca.PC // it is reused
	random := seeded(1)
	for seed := range uint64(300) {
		n, d := 2+random.IntN(1<<random.IntN(8)), 1+random.IntN(1<<random.IntN(7))
		rank, decay := []int{min(n, d), random.IntN(min(n, d) + 1)}[seed%2], []float64{1, 0.9, 0.3}[seed%3]
		x, name := ofRank(seed, n, d, rank, decay), fmt.Sprintf("seed %d: %d×%d of rank %d", seed, n, d, rank)
		var weights []float64
		for i := 0; i < n && seed%5 < 2; i++ {
			weights = append(weights, 2*indicator(i == 0)+random.Float64()*float64(random.IntN(4)))
		}
		var theirs stat.PC
		require.True(t, theirs.PrincipalComponents(x, weights), name)
		require.True(t, ours.PrincipalComponents(x, weights), name)
		var want, got mat.Dense
		theirs.VectorsTo(&want)
		ours.VectorsTo(&got)
		requireOrthonormal(t, &got, name)
		vars, gotVars := theirs.VarsTo(nil), ours.VarsTo(nil)
		require.Len(t, gotVars, len(vars), name)
		for l, v := range vars {
			// Either SVD has each singular value to rounding in the largest.
			require.InDelta(t, math.Sqrt(v), math.Sqrt(gotVars[l]), 1e-8*math.Sqrt(v)+1e-12*(1+math.Sqrt(vars[0])), "%s, axis %d", name, l)
			if v > 1e-14*(1+vars[0]) {
				require.InDelta(t, 1, math.Abs(mat.Dot(want.ColView(l), got.ColView(l))), 1e-9, "%s, axis %d", name, l)
			}
		}
	}
}

func TestPCKeepsGonumsConventions(t *testing.T) {
	x := planted(1, 200, 6, 2, 1)
	for _, pc := range []analysis{new(stat.PC), new(ppca.PC)} {
		assert.Panics(t, func() { pc.VarsTo(nil) })
		assert.Panics(t, func() { pc.VectorsTo(new(mat.Dense)) })
		assert.Panics(t, func() { pc.PrincipalComponents(x, []float64{1}) })
		require.True(t, pc.PrincipalComponents(x, nil))
		assert.Panics(t, func() { pc.VarsTo([]float64{}) })
		assert.PanicsWithValue(t, mat.ErrShape, func() { pc.VectorsTo(mat.NewDense(6, 2, nil)) })
		vars := make([]float64, 6)
		assert.Same(t, &vars[0], &pc.VarsTo(vars)[0])

		var want mat.Dense
		pc.VectorsTo(&want)
		for _, unit := range []float64{1e-200, 1e150} {
			got := mat.NewDense(9, 9, nil).Slice(1, 7, 2, 8).(*mat.Dense)
			require.True(t, pc.PrincipalComponents(mapCells(x, func(_, _ int, v float64) float64 { return v * unit }), nil))
			pc.VectorsTo(got)
			requireNear(t, &want, got, 1e-9)
		}
		require.True(t, pc.PrincipalComponents(x.Slice(0, 1, 0, 6), nil))
		assert.True(t, math.IsNaN(pc.VarsTo(nil)[0]), "one row has no variance to estimate")
	}
	var pc ppca.PC
	for _, x := range []*mat.Dense{x, planted(1, 3, 3, 1, 1)} {
		require.True(t, pc.PrincipalComponents(x, nil))
		assert.False(t, pc.PrincipalComponents(punch(1, x, 0.5), nil))
		assert.False(t, pc.PrincipalComponents(x, slices.Repeat([]float64{-1}, x.RawMatrix().Rows)))
		assert.Panics(t, func() { pc.VarsTo(nil) })
	}
}

func TestPCAAgreesWithAnSVD(t *testing.T) {
	for _, c := range []struct{ n, d, rank, k int }{{40, 5, 5, 2}, {40, 5, 5, 5}, {40, 3, 2, 3}, {6, 30, 6, 6}, {300, 90, 90, 4}, {9, 4, 0, 2}, {1, 3, 1, 1}} {
		for _, opt := range []ppca.PCAOptions{{}, {Uncentred: true}, {Scale: true}, {Method: ppca.MethodSVD}, {Method: ppca.MethodKrylov, Uncentred: true}} {
			x, name := ofRank(1, c.n, c.d, c.rank, 0.7), fmt.Sprintf("%+v %+v", c, opt)
			p, err := ppca.FitPCA(t.Context(), x, c.k, &opt)
			require.NoError(t, err, name)
			mean, scale := make([]float64, c.d), slices.Repeat([]float64{1}, c.d)
			for j := 0; j < c.d && !opt.Uncentred; j++ {
				var sd float64
				if mean[j], sd = stat.PopMeanStdDev(mat.Col(nil, j, x), nil); opt.Scale && sd > 0 {
					scale[j] = sd
				}
			}
			centred := mapCells(x, func(_, j int, v float64) float64 { return (v - mean[j]) / scale[j] })
			var svd mat.SVD
			require.True(t, svd.Factorize(centred, mat.SVDThin))
			values := svd.Values(nil)
			assert.InDeltaSlice(t, values[:c.k], p.SingularValues(), 1e-7*values[0], name)
			assert.Equal(t, min(svd.Rank(1e-12), c.k), p.Rank(), name)
			assert.InDelta(t, values[0]*values[0]/max(floats.Dot(values, values), 1e-300), p.ExplainedVariance()[0], 1e-7, name)
			requireOrthonormal(t, p.Axes(), name)

			var v, scores, best mat.Dense
			scores.Mul(centred, p.Axes())
			requireNear(t, &scores, result(t, p.ScoresTo, x), 1e-10, name)
			svd.VTo(&v)
			best.Product(centred, v.Slice(0, c.d, 0, c.k), v.Slice(0, c.d, 0, c.k).T())
			want := mapCells(&best, func(_, j int, v float64) float64 { return v*scale[j] + mean[j] })
			requireNear(t, want, result(t, p.ProjectTo, x), 1e-6, name)
			requireNear(t, want, result(t, p.ReconstructTo, &scores), 1e-6, name)
		}
	}
}

func TestPCAOfAPlane(t *testing.T) {
	// These points lie on z = x + y.
	rows := [][]float32{{0, 0, 0}, {1, 0, 1}, {0, 2, 2}, {3, 1, 4}, {-1, 1, 0}}
	x, err := matrix.Rows(rows)
	require.NoError(t, err)
	p, err := ppca.FitPCA(t.Context(), x, 3, nil)
	require.NoError(t, err)
	third := 1 / math.Sqrt(3)
	assert.InDeltaSlice(t, []float64{third, third, -third}, mat.Col(nil, 2, p.Axes()), 1e-6)
	assert.InDeltaSlice(t, []float64{5, 7, 12}, result(t, p.ProjectTo, mat.NewDense(1, 3, []float64{5, 7, nan})).RawRowView(0), 1e-5)

	_, err = ppca.Fit(t.Context(), x, 2, nil)
	var degenerate *ppca.DegenerateError
	require.ErrorAs(t, err, &degenerate)
	assert.Equal(t, ppca.DegenerateError{K: 2, Rank: 2}, *degenerate)
	assert.ErrorIs(t, err, ppca.ErrDegenerate)

	none, err := ppca.FitPCA(t.Context(), x, 0, nil)
	require.NoError(t, err)
	assert.InDeltaSlice(t, []float64{0.6, 0.8, 1.4}, result(t, none.ProjectTo, x).RawRowView(0), 1e-6)
}

func TestPCASurvivesJSON(t *testing.T) {
	x := ofRank(1, 20, 4, 3, 0.5)
	for k := range 5 {
		p, err := ppca.FitPCA(t.Context(), x, k, &ppca.PCAOptions{Scale: k%2 == 0})
		require.NoError(t, err)
		text, err := json.Marshal(struct{ P ppca.PCA }{*p})
		require.NoError(t, err)
		var back struct{ P *ppca.PCA }
		require.NoError(t, json.Unmarshal(text, &back))
		assert.Equal(t, result(t, p.ProjectTo, x), result(t, back.P.ProjectTo, x))
		assert.Equal(t, p.SingularValues(), back.P.SingularValues())
		assert.Equal(t, min(k, 3), back.P.Rank())
	}
	const stored = `{"format":"goppca-pca-1","mean":[1,2],"axes":[[0.6,0.8]],"eigenvalues":[4],"residual":1,"weight":9}`
	var p ppca.PCA
	require.NoError(t, json.Unmarshal([]byte(stored), &p))
	assert.InDelta(t, 5, result(t, p.ScoresTo, mat.NewDense(1, 2, []float64{4, 6})).At(0, 0), 1e-12)
	for from, to := range map[string]string{"pca-1": "pca-9", "[1,2]": "[1]", "0.8": "0.9", "[4]": "[-4]"} {
		assert.Error(t, json.Unmarshal([]byte(strings.Replace(stored, from, to, 1)), &p), to)
	}
}

func TestPCARefusals(t *testing.T) {
	x := planted(1, 4, 6, 1, 1)
	_, err := ppca.FitPCA(t.Context(), x, 5, nil)
	assert.ErrorContains(t, err, "k ≤ min(n, d)")
	_, err = ppca.FitPCA(t.Context(), x, 1, &ppca.PCAOptions{Method: ppca.MethodEM})
	assert.ErrorContains(t, err, "does not give a PCA")
	_, err = ppca.FitPCA(t.Context(), punch(1, x, 0.5), 1, nil)
	assert.ErrorIs(t, err, ppca.ErrMissing)
	x.Set(2, 3, math.Inf(1))
	_, err = ppca.FitPCA(t.Context(), x, 1, nil)
	assert.ErrorAs(t, err, new(*ppca.CellError))
}

func BenchmarkPC(b *testing.B) {
	for _, c := range []struct {
		n, d   int
		graded bool // the variances span over nine orders of magnitude
	}{{3, 3, false}, {100, 10, false}, {1000, 100, false}, {1000, 100, true}, {10000, 100, false}, {10000, 100, true}, {2000, 500, false}, {200, 5000, false}} {
		x := planted(1, c.n, c.d, 2, 1)
		if c.graded {
			x = ofRank(1, c.n, c.d, min(c.n, c.d), 0.9)
		}
		for _, pc := range []analysis{new(stat.PC), new(ppca.PC)} {
			b.Run(fmt.Sprintf("shape=%dx%d/graded=%t/type=%T", c.n, c.d, c.graded, pc), func(b *testing.B) {
				var vectors mat.Dense
				for b.Loop() {
					pc.PrincipalComponents(x, nil)
					pc.VectorsTo(&vectors)
					pc.VarsTo(nil)
				}
			})
		}
	}
}

func FuzzPCA(f *testing.F) {
	f.Add(must(json.Marshal(must(ppca.FitPCA(f.Context(), planted(1, 9, 3, 1, 1), 2, &ppca.PCAOptions{Scale: true})))))
	f.Fuzz(func(t *testing.T, text []byte) {
		var p ppca.PCA
		if json.Unmarshal(text, &p) != nil || string(must(json.Marshal(p))) == "null" {
			return
		}
		var again ppca.PCA
		require.NoError(t, json.Unmarshal(must(json.Marshal(p)), &again))
		if err := again.ProjectTo(new(mat.Dense), mat.NewDense(1, len(p.Mean()), p.Mean())); err != nil {
			require.NotContains(t, err.Error(), "panic")
		}
	})
}
