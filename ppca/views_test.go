package ppca_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func cellsOf[T matrix.Element](x mat.Matrix) (cells []T) {
	for _, v := range mat.DenseCopyOf(x).RawMatrix().Data {
		cells = append(cells, T(v))
	}
	return cells
}

func flatView[T matrix.Element](x mat.Matrix) *matrix.View[T] {
	n, d := x.Dims()
	return must(matrix.Dense(n, d, cellsOf[T](x)))
}

func rowsView[T matrix.Element](x mat.Matrix) *matrix.View[T] {
	_, d := x.Dims()
	return must(matrix.Rows(slices.Collect(slices.Chunk(cellsOf[T](x), d))))
}

// sparseView lists each row's cells forwards or backwards.
func sparseView[T matrix.Element, I matrix.Index](x mat.Matrix, backwards bool) *matrix.Sparse {
	n, d := x.Dims()
	indptr, indices, values := []I{0}, []I{}, []T{}
	for i := range n {
		for j := range d {
			if backwards {
				j = d - 1 - j
			}
			if v := x.At(i, j); v != 0 {
				indices, values = append(indices, I(j)), append(values, T(v))
			}
		}
		indptr = append(indptr, I(len(values)))
	}
	return must(matrix.CSR(n, d, indptr, indices, values))
}

// triplets is a foreign sparse matrix that lists each cell as two halves, and has no quick At.
type triplets struct{ x *matrix.Sparse }

func (c triplets) Dims() (n, d int)    { return c.x.Dims() }
func (c triplets) At(_, _ int) float64 { panic("At was called on a sparse matrix") }
func (c triplets) T() mat.Matrix       { return mat.Transpose{Matrix: c} }
func (c triplets) DoNonZero(f func(i, j int, v float64)) {
	for range 2 {
		c.x.DoNonZero(func(i, j int, v float64) { f(i, j, v/2) })
	}
}

// counts returns whole numbers from 0 to 127, about half of them zero.
func counts(seed uint64, n, d, k int) *mat.Dense {
	return mapCells(planted(seed, n, d, k, 1), func(_, j int, v float64) float64 {
		return min(max(math.Round(5*(v-float64(j%7))), 0), 127)
	})
}

// views returns x in each kind of storage. The names of float32 ones end in 32.
func views(x mat.Matrix) map[string]mat.Matrix {
	return map[string]mat.Matrix{
		"flat": flatView[float64](x), "flat32": flatView[float32](x), "bytes": flatView[uint8](x), "int16": flatView[int16](x),
		"rows": rowsView[float64](x), "rows32": rowsView[float32](x), "int8": rowsView[int8](x), "columns": flatView[uint16](x.T()).T(),
		"csr": sparseView[float64, int](x, false), "csr32": sparseView[float32, int32](x, true), "csr bytes": sparseView[uint8, int64](x, false),
		"csc32": sparseView[float32, int](x.T(), false).T(), "triplets": triplets{sparseView[float64, int](x, false)},
	}
}

// requireSameFit holds got to the accuracy that is promised for the named storage.
func requireSameFit(t *testing.T, want, got *ppca.Model, name string) {
	t.Helper()
	noise, loadings := 1e-8, 1e-6
	if name[len(name)-2:] == "32" {
		noise, loadings = 1e-6, 1e-5
	}
	require.InEpsilonSlice(t, want.NoiseVariances(), got.NoiseVariances(), noise, name)
	requireNear(t, signalCovariance(want), signalCovariance(got), loadings, name)
	d, _ := want.Dims()
	requireNear(t, mat.NewVecDense(d, want.Mean()), mat.NewVecDense(d, got.Mean()), noise, name)
}

func TestViewsFitAsTheirCells(t *testing.T) {
	for _, shape := range [][2]int{{301, 45}, {37, 130}} {
		x, weights := counts(1, shape[0], shape[1], 3), make([]float64, shape[0])
		for i := range weights {
			weights[i] = float64(i % 4)
		}
		all := views(x)
		eachFit(t, []ppca.Method{ppca.MethodSVD, ppca.MethodGram, ppca.MethodKrylov}, func(t *testing.T, opt ppca.Options) {
			for variant := range 4 {
				opt.Scale, opt.Weights = variant%2 == 1, [][]float64{nil, weights}[variant/2]
				want := fit(t, x, 3, ppca.Options{Method: ppca.MethodSVD, Scale: opt.Scale, Weights: opt.Weights})
				for name, view := range all {
					requireSameFit(t, want, fit(t, view, 3, opt), name)
				}
			}
		})
	}
}

func TestViewsTakeEveryModelAndVerb(t *testing.T) {
	x := counts(2, 200, 12, 2)
	for _, opt := range []ppca.Options{{Scale: true}, {Method: ppca.MethodEM}, {Noise: ppca.Diagonal}, {Groups: 2, Starts: 1}} {
		m := fit(t, x, 2, opt)
		for name, view := range views(x) {
			assert.InEpsilon(t, m.Summary().LogLikelihood, fit(t, view, 2, opt).Summary().LogLikelihood, 1e-6, name)
			assert.InEpsilonSlice(t, logProbs(t, m, x), logProbs(t, m, view), 1e-12, name)
			for _, verb := range []func(*mat.Dense, mat.Matrix) error{m.ScoresTo, m.WhitenedScoresTo, m.ProjectTo, m.LatentTo, m.DenoiseTo} {
				requireNear(t, result(t, verb, x), result(t, verb, view), 1e-6, name)
			}
		}
	}
}

func TestScoresOfBytesHaveNineDigits(t *testing.T) {
	x := counts(4, 230, 70, 3)
	signed := mapCells(x, func(_, _ int, v float64) float64 { return 2*v - 128 })
	for cells, view := range map[*mat.Dense]mat.Matrix{x: flatView[uint8](x), signed: rowsView[int8](signed)} {
		m := fit(t, cells, 3, ppca.Options{})
		requireNear(t, result(t, m.ScoresTo, cells), result(t, m.ScoresTo, view), 2e-9)
	}
}

func TestViewsHaveHolesAndBadCells(t *testing.T) {
	x := punch(3, counts(3, 300, 40, 2), 0.001)
	coded := flatView[uint8](mapCells(x, func(_, _ int, v float64) float64 {
		if math.IsNaN(v) {
			return 255
		}
		return v
	}))
	want := fit(t, x, 2, ppca.Options{})
	require.Positive(t, want.Summary().Missing)
	for _, view := range []mat.Matrix{coded.WithMissing(255), rowsView[float32](x), sparseView[float32, int](x, false)} {
		assert.Equal(t, want.Summary().Missing, fit(t, view, 2, ppca.Options{}).Summary().Missing)
		requireNear(t, result(t, want.ScoresTo, x), result(t, want.ScoresTo, view), 1e-6)
	}
	x = counts(3, 300, 40, 2)
	x.Set(211, 17, math.Inf(-1))
	for _, view := range []mat.Matrix{flatView[float32](x), sparseView[float32, int](x, false), sparseView[float64, int](x.T(), false).T()} {
		for _, method := range methods {
			_, err := ppca.Fit(t.Context(), view, 2, &ppca.Options{Method: method})
			assert.ErrorContains(t, err, "row 211, column 17")
		}
		assert.ErrorContains(t, want.ScoresTo(&mat.Dense{}, view), "row 211, column 17")
	}
}

func TestGonumsBandedMatricesAreReadRightly(t *testing.T) {
	const d = 9
	cells := func(n int) []float64 { return normals(seeded(4), 1, n).RawRowView(0) }
	m := randomModel(t, 1, d, 2)
	for _, x := range []mat.Matrix{
		mat.NewBandDense(14, d, 2, 1, cells(11*4)), mat.NewBandDense(4, d, 1, 2, cells(4*4)), mat.NewSymBandDense(d, 2, cells(d*3)),
		mat.NewTriDense(d, mat.Lower, cells(d*d)), mat.NewTriDense(d, mat.Upper, cells(d*d)).T(),
		mat.NewTriBandDense(d, 2, mat.Lower, cells(d*3)), mat.NewTridiag(d, cells(d-1), cells(d), cells(d-1)),
	} {
		requireNear(t, result(t, m.ScoresTo, opaque{x}), result(t, m.ScoresTo, x), 1e-12)
	}
}

func TestVerbsWriteFloat32(t *testing.T) {
	const n, d, k = 2500, 60, 3 // several blocks
	x := counts(5, n, d, k)
	m, p := fit(t, x, k, ppca.Options{}), must(ppca.FitPCA(t.Context(), x, k, nil))
	for name, view := range views(x) {
		scores, projection := flatView[float32](mat.NewDense(n, k, nil)), rowsView[float32](mat.NewDense(n, d, nil))
		require.NoError(t, m.Float32To(scores, (*ppca.Model).WhitenedScoresTo, view))
		requireNear(t, result(t, m.WhitenedScoresTo, x), scores, 1e-6, name)
		require.NoError(t, p.Float32To(projection, (*ppca.PCA).ProjectTo, view))
		requireNear(t, result(t, p.ProjectTo, x), projection, 1e-6, name)
	}
	inPlace := flatView[float32](x)
	require.NoError(t, m.Float32To(inPlace, (*ppca.Model).DenoiseTo, inPlace))
	requireNear(t, result(t, m.DenoiseTo, x), inPlace, 1e-6)

	assert.ErrorContains(t, m.Float32To(inPlace, (*ppca.Model).ScoresTo, x), "is 2500×60: want 2500×3")
	x.Set(2400, 7, 1e60)
	assert.ErrorContains(t, m.Float32To(inPlace, (*ppca.Model).ProjectTo, x), "row 2400 of the result is too large")
	x.Set(2400, 7, math.Inf(1))
	assert.ErrorContains(t, m.Float32To(inPlace, (*ppca.Model).ProjectTo, x), "row 2400, column 7")
}

// Rows this sparse are conditioned from their stored cells alone.
func TestVerbsOnVerySparseRows(t *testing.T) {
	random := seeded(6)
	x := mapCells(planted(6, 120, 300, 3, 1), func(_, _ int, v float64) float64 { return float64(float32(v)) * float64(random.IntN(20)/19) })
	probe := mat.DenseCopyOf(x)
	probe.Set(70, 5, nan)
	for _, opt := range []ppca.Options{{}, {Scale: true}, {Groups: 2, Starts: 1}} {
		m := fit(t, x, 3, opt)
		want := allVerbs(t, m, probe)
		for name, got := range allVerbs(t, m, sparseView[float64, int](probe, true)) {
			requireNear(t, want[name], got, 1e-11, name)
		}
		requireNear(t, want["scores"], result(t, m.ScoresTo, sparseView[float32, int32](probe, false)), 1e-6)
	}
}
