package ppca_test

import (
	"context"
	"maps"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

// A corpus is counts of terms in documents on two topics, in compressed rows.
type corpus struct {
	d               int
	indptr, indices []int
	values          []float64
}

// newCorpus has about so many terms in each row. If the last term is unused, it is the only one.
func newCorpus(n, d, terms int, unused bool) corpus {
	random, c, used := seeded(8), corpus{d: d, indptr: []int{0}}, d
	if unused {
		used--
	}
	for i := range n {
		var row []int
		for range terms / 2 {
			row = append(row, i%2*10+random.IntN(6))
		}
		for j := i; j < used || len(row) < terms; j += n {
			row = append(row, j%used, random.IntN(used))
		}
		slices.Sort(row)
		for _, j := range slices.Backward(slices.Compact(row)) {
			c.indices, c.values = append(c.indices, j), append(c.values, 1+random.ExpFloat64())
		}
		c.indptr = append(c.indptr, len(c.values))
	}
	return c
}

func (c corpus) rows(lo, hi int) mat.Matrix {
	indptr, first, end := slices.Clone(c.indptr[lo:hi+1]), c.indptr[lo], c.indptr[hi]
	for i := range indptr {
		indptr[i] -= first
	}
	return must(matrix.CSR(hi-lo, c.d, indptr, c.indices[first:end], c.values[first:end]))
}

// A job gives some numbers from the n×d table whose runs of rows are given.
type job func(t *testing.T, n, d int, rows func(lo, hi int) mat.Matrix) []float64

// jobs returns the fits and verbs whose results are small, with EM cut short.
func jobs() map[string]job {
	summary := func(m *ppca.Model, err error) []float64 {
		return append(must(m, err).ExplainedVariance(), m.Summary().LogLikelihood)
	}
	source := func(n int, rows func(lo, hi int) mat.Matrix) ppca.Source {
		return func(_ context.Context, yield func(mat.Matrix, []float64) error) (err error) {
			for lo := 0; lo < n && err == nil; lo += 70 {
				err = yield(rows(lo, min(lo+70, n)), someWeights(min(70, n-lo)))
			}
			return err
		}
	}
	fitBy := func(opt ppca.Options) job {
		return func(t *testing.T, n, _ int, rows func(lo, hi int) mat.Matrix) []float64 {
			if opt.MaxIter, opt.Starts, opt.Workers = 3, 1, 2; opt.Scale {
				opt.Weights = slices.Repeat([]float64{1, 2.5, 0.25}, n)[:n]
			}
			return summary(ppca.Fit(t.Context(), rows(0, n), 1, &opt))
		}
	}
	streamBy := func(method ppca.Method) job {
		return func(t *testing.T, n, d int, rows func(lo, hi int) mat.Matrix) []float64 {
			return summary(ppca.FitStream(t.Context(), source(n, rows), d, 1, &ppca.Options{Method: method, MaxIter: 3, Workers: 2}))
		}
	}
	return map[string]job{
		"closed form": fitBy(ppca.Options{}),
		"em":          fitBy(ppca.Options{Method: ppca.MethodEM, Scale: true}),
		"mixture":     fitBy(ppca.Options{Groups: 2}),
		"stream":      streamBy(ppca.MethodAuto),
		"em stream":   streamBy(ppca.MethodEM),
		"update": func(t *testing.T, n, d int, rows func(lo, hi int) mat.Matrix) []float64 {
			m := must(ppca.New(make([]float64, d), normals(seeded(1), d, 1), 1)).Using(nil, 2)
			sums := m.NewSums()
			require.NoError(t, source(n, rows)(t.Context(), func(x mat.Matrix, weights []float64) error { return sums.Add(t.Context(), x, weights) }))
			return must(m.Update(t.Context(), sums)).ExplainedVariance()
		},
		"select": func(t *testing.T, n, _ int, rows func(lo, hi int) mat.Matrix) (scores []float64) {
			opt := ppca.SelectOptions{Options: ppca.Options{Workers: 2}, Criterion: ppca.CriterionLikelihood, MaxK: new(1), Folds: 2}
			for _, c := range must(ppca.Select(t.Context(), rows(0, n), &opt)).Candidates {
				scores = append(scores, c.Scores[ppca.CriterionLikelihood].Value)
			}
			return scores
		},
		"calibrate": func(t *testing.T, n, _ int, rows func(lo, hi int) mat.Matrix) (p []float64) {
			m := must(ppca.Calibrate(t.Context(), rows(0, n), 1, &ppca.CalibrateOptions{Options: ppca.Options{Workers: 2}, Folds: 2}))
			for _, a := range must(m.Assess(rows(0, 20))) {
				p = append(p, a.PValue, a.T2+a.Residual)
			}
			return p
		},
	}
}

func TestSparseJobsEqualDenseOnes(t *testing.T) {
	const n, d = 260, 110
	all := jobs()
	all["factors"] = func(t *testing.T, n, d int, rows func(lo, hi int) mat.Matrix) []float64 {
		x := mat.DenseCopyOf(rows(0, n)).Slice(0, 150, 0, d-1) // too short for the covariance to be used
		if _, dense := rows(0, 1).(*mat.Dense); !dense {
			x = sparseView[float64, int](x.T(), false).T()
		}
		return must(ppca.Fit(t.Context(), x, 1, &ppca.Options{Noise: ppca.Diagonal, MaxIter: 3, Starts: 1})).NoiseVariances()
	}
	all["diagnose"] = func(t *testing.T, n, _ int, rows func(lo, hi int) mat.Matrix) (sizes []float64) {
		// Labels send the dense rows through one at a time, and not by tiles.
		opt := ppca.DiagnoseOptions{}
		if _, dense := rows(0, 1).(*mat.Dense); dense {
			opt.Batch = slices.Repeat([]string{"a", "b"}, n/2)
		}
		g := must(fit(t, rows(0, n), 1, ppca.Options{}).Diagnose(t.Context(), rows(0, n), &opt))
		for j, r := range g.Largest {
			sizes = append(sizes, float64(1+r.Row), r.Z, r.Expected, g.Features[j].Variance, g.Features[j].Ratio)
		}
		return sizes
	}
	c := newCorpus(n, d, 8, true)
	holed := corpus{d, c.indptr, c.indices, slices.Clone(c.values)}
	for e := 0; e < len(c.values); e += 17 {
		holed.values[e] = nan
	}
	for _, name := range []string{"closed form", "mixture", "update", "factors"} {
		want := all[name](t, n, d, func(lo, hi int) mat.Matrix { return mat.DenseCopyOf(holed.rows(lo, hi)) })
		require.InEpsilonSlice(t, want, all[name](t, n, d, holed.rows), 1e-5, name+", with holes")
	}
	for name, job := range all {
		want := job(t, n, d, func(lo, hi int) mat.Matrix { return mat.DenseCopyOf(c.rows(lo, hi)) })
		require.InEpsilonSlice(t, want, job(t, n, d, c.rows), 1e-5, name)
	}
}

func TestSparseGramMatrices(t *testing.T) {
	for _, shape := range [][2]int{{900, 300}, {300, 900}} {
		n, d := shape[0], shape[1]
		x := mat.DenseCopyOf(newCorpus(n, d, 6, true).rows(0, n))
		for i, view := range []mat.Matrix{sparseView[float64, int](x, true), sparseView[float64, int32](x.T(), false).T(), sparseView[float64, int](x, false)} {
			opt := ppca.Options{Method: ppca.MethodGram, Scale: i != 1, Weights: [][]float64{someWeights(n), nil, nil}[i]}
			want, got := fit(t, x, 2, opt), fit(t, view, 2, opt)
			require.InEpsilonSlice(t, want.ExplainedVariance(), got.ExplainedVariance(), 1e-10)
			require.InEpsilon(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-10)
		}
	}
}

// allocated returns all the bytes that f allocates, which bound its peak. The collector
// is off, since it would empty pools at times that vary.
func allocated(f func()) float64 {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}

func TestSparseJobsMakeNoDenseCopy(t *testing.T) {
	if raceDetector {
		t.Skip("pools do not keep their buffers")
	}
	const n, d = 6000, 12000
	c := newCorpus(n, d, 8, true)
	for name, job := range jobs() {
		require.Less(t, allocated(func() { job(t, n, d, c.rows) }), 8*n*d/4.0, name)
	}
}

func TestByteJobsMakeNoFloat64Copy(t *testing.T) {
	if raceDetector || testing.Short() {
		t.Skip("pools do not keep their buffers")
	}
	const n, d = 12000, 400
	random, cells := seeded(9), make([]uint8, n*d)
	for at := range cells {
		cells[at] = uint8((int(random.Uint32()%32) + at/d%2*(at%d%50)) * min(at%d, 1))
	}
	rows := func(lo, hi int) mat.Matrix { return must(matrix.Dense(hi-lo, d, cells[lo*d:hi*d])) }
	for name, job := range jobs() {
		require.Less(t, allocated(func() { job(t, n, d, rows) }), 8.0*n*d, name)
	}
}

func TestTransformsOfBytesMakeNoCopy(t *testing.T) {
	if raceDetector {
		t.Skip("pools do not keep their buffers")
	}
	const n, d = 1 << 16, 32
	random, cells := seeded(9), make([]uint8, n*d)
	for at := range cells {
		cells[at] = uint8(random.Uint32()%64) + uint8(at/d%3*(at%d))
	}
	x, opt := must(matrix.Dense(n, d, cells)), ppca.Options{Transforms: []ppca.Transform{{Curve: ppca.Sqrt, Shift: 1}}, Workers: 2}
	var got *ppca.Model
	require.Less(t, allocated(func() { got = fit(t, x, 1, opt) }), 8*n*d/3.0)
	roots := make([]float64, n*d)
	for at, v := range cells {
		roots[at] = math.Sqrt(float64(v) + 1)
	}
	requireSameFit(t, fit(t, mat.NewDense(n, d, roots), 1, ppca.Options{}), got, "bytes")
}

// FuzzViews holds the fit of any storage, on any backend, to that of the same cells in
// float64: the same error, or the same likelihood. Its seeds are random cases.
func FuzzViews(f *testing.F) {
	for seed := range uint64(120) {
		if seed%4 == 0 || !testing.Short() {
			f.Add(seed)
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := seeded(seed)
		n, d, kept := 2+random.IntN(90), 2+random.IntN(60), []float64{1, 0.5, 0.1}[random.IntN(3)]
		holes, k := []float64{0, 0, 0.02}[random.IntN(3)], random.IntN(min(d, 3))
		x := punch(seed, mapCells(counts(seed, n, d, min(d, 2)), func(_, _ int, v float64) float64 {
			return map[bool]float64{true: v}[random.Float64() < kept]
		}), holes)
		all := views(x)
		if holes > 0 {
			coded := mapCells(x, func(_, _ int, v float64) float64 { return map[bool]float64{false: v, true: 255}[math.IsNaN(v)] })
			maps.DeleteFunc(all, func(name string, _ mat.Matrix) bool { return !strings.HasSuffix(name, "32") && name != "csr" })
			all["bytes"] = flatView[uint8](coded).WithMissing(255)
		}
		opt := []ppca.Options{
			{}, {Scale: true}, {Method: ppca.MethodEM}, {Noise: ppca.Diagonal}, {Groups: 2}, {Robust: true},
			{Transforms: []ppca.Transform{{Curve: ppca.Log, Shift: 1}}},
		}[random.IntN(7)]
		opt.Backend, opt.Starts, opt.MaxIter = backends()[random.IntN(len(backends()))], 1, 4
		if random.IntN(3) == 0 {
			opt.Weights = someWeights(n)
		}
		want, errWanted := ppca.Fit(t.Context(), x, k, &opt)
		names := slices.Sorted(maps.Keys(all))
		for _, name := range []string{"csr", names[random.IntN(len(names))]} {
			got, err := ppca.Fit(t.Context(), all[name], k, &opt)
			if errWanted != nil {
				require.EqualError(t, err, errWanted.Error(), name)
				continue
			}
			require.NoError(t, err, name)
			if want.Summary().Converged || opt.Groups == 0 { // a mixture's start may turn on rounding
				require.InDelta(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-4*float64(n*d), "%s %+v", name, opt)
			}
			requireNear(t, mat.NewVecDense(n, logProbs(t, got, x)), mat.NewVecDense(n, logProbs(t, got, all[name])), 1e-9, name)
		}
	})
}

func TestAStreamMayMixDenseAndSparseBlocks(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes more rows than a batch")
	}
	const n, d, block = 44000, 60, 4000 // more than one batch, of blocks that are passed on as they are
	c := newCorpus(n, d, 6, false)
	opt := ppca.Options{Method: ppca.MethodKrylov}
	want := fit(t, c.rows(0, n), 1, opt)
	for sparse := range 2 {
		got, err := ppca.FitStream(t.Context(), func(_ context.Context, yield func(mat.Matrix, []float64) error) (err error) {
			for lo := 0; lo < n && err == nil; lo += block {
				x := c.rows(lo, lo+block)
				if lo/block%2 != sparse {
					x = mat.DenseCopyOf(x)
				}
				err = yield(x, nil)
			}
			return err
		}, d, 1, &opt)
		require.NoError(t, err)
		require.InEpsilon(t, want.Summary().LogLikelihood, got.Summary().LogLikelihood, 1e-9)
	}
}
