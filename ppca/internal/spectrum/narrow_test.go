package spectrum

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca/internal/data"
)

func needIntegerDots(t *testing.T) {
	if !isa.IntegerDots() {
		t.Skip("the processor has no integer dot products")
	}
}

// viewOf returns x in the type T, and rounds x itself to match.
func viewOf[T matrix.Element](t *testing.T, x *mat.Dense) mat.Matrix {
	raw := x.RawMatrix()
	cells := make([]T, len(raw.Data))
	for i, v := range raw.Data {
		cells[i] = T(v)
		raw.Data[i] = float64(cells[i])
	}
	view, err := matrix.Dense(raw.Rows, raw.Cols, cells)
	require.NoError(t, err)
	return view
}

// factors returns rows of unit noise plus so many factors of falling strength.
func factors(rng *rand.Rand, n, d, rank int) *mat.Dense {
	x, z, w := gaussian(rng, n, d), gaussian(rng, n, rank), gaussian(rng, rank, d)
	for i := range n {
		for j, weight := range z.RawRowView(i) {
			vec.Axpy(x.RawRowView(i), weight/math.Sqrt(float64(j+1)), w.RawRowView(j))
		}
	}
	return x
}

// errorsOf returns the relative errors of r's residual and WWᵀ, against the SVD
// route or for many rows a Gram matrix in float64. Other tests hold those to gonum's SVD.
func errorsOf(t *testing.T, r *Result, x mat.Matrix, weights []float64, s Settings) (noise, loadings float64) {
	n, d := x.Dims()
	src := data.Source(data.Wrap(x, weights, 0))
	if s.Route = SVD; n > 2000 {
		s.Route, src = Gram, &stream{all: src.(data.Chunk), size: n} // which is never narrowed
	}
	want := leading(t, src, s)
	var wrong, norm float64
	for i := range d {
		rows := [2][]float64{make([]float64, d), make([]float64, d)}
		for side, r := range []*Result{want, r} {
			for j, value := range r.Values {
				v := dense.Row(r.Vectors, j)
				vec.Axpy(rows[side], (value-r.Residual/float64(d-s.K))/want.Values[0]*v[i], v)
			}
		}
		vec.Axpy(rows[1], -1, rows[0])
		wrong, norm = wrong+vec.Dot(rows[1], rows[1]), norm+vec.Dot(rows[0], rows[0])
		require.InDelta(t, want.Mean[i], r.Mean[i], 1e-6*math.Sqrt(want.Variances[i])+4*epsilon*math.Abs(want.Mean[i]))
	}
	return math.Abs(r.Residual/want.Residual - 1), math.Sqrt(wrong / norm)
}

// following returns the spectrum by the plan that choose gives, with no second attempt.
func following(t *testing.T, x mat.Matrix, weights []float64, s Settings, choose func(*table) plan) (*Result, error) {
	return withTable(data.Wrap(x, weights, 0), s, func(tb *table) (*Result, error) {
		e, err := tb.follow(t.Context(), choose(tb), s.K, s)
		if err == nil && tb.wide {
			err = tb.lift(t.Context(), e)
		}
		if err != nil {
			return nil, err
		}
		return tb.result(t.Context(), e, s, tb.arithmeticFloor())
	})
}

// awkwardCells are the kinds of data that rounding to a few bits could spoil.
var awkwardCells = map[string]func(rng *rand.Rand, i, j int, v float64) float64{
	"plain":        func(_ *rand.Rand, _, _ int, v float64) float64 { return v },
	"large offset": func(_ *rand.Rand, _, j int, v float64) float64 { return v + 1e5*float64(j%3) },
	"drifting":     func(_ *rand.Rand, i, _ int, v float64) float64 { return v + float64(i)/1000 },
	"skewed":       func(_ *rand.Rand, _, _ int, v float64) float64 { return math.Exp(v / 2) },
	"mostly zero":  func(_ *rand.Rand, _, _ int, v float64) float64 { return max(v-3, 0) },
	"two values":   func(_ *rand.Rand, _, _ int, v float64) float64 { return math.Copysign(0.1, v+1) },
	"mixed units":  func(_ *rand.Rand, _, j int, v float64) float64 { return v * math.Pow10(j%7) },
	"heavy tails":  func(rng *rand.Rand, _, _ int, v float64) float64 { return v / math.Sqrt(rng.Float64()) },
	"wild cell": func(_ *rand.Rand, i, j int, v float64) float64 {
		return v * factorIf(i == 50 && j == 5, 1e5)
	},
	"wild rows": func(_ *rand.Rand, i, _ int, v float64) float64 {
		return v * factorIf(i%5000 == 9, 100)
	},
	"coarse decimals": func(_ *rand.Rand, _, _ int, v float64) float64 { return math.Round(v) / 10 },
	"tiny":            func(_ *rand.Rand, _, _ int, v float64) float64 { return v * 1e-25 },
	"huge":            func(_ *rand.Rand, _, _ int, v float64) float64 { return v * 1e25 },
}

func factorIf(condition bool, factor float64) float64 {
	if condition {
		return factor
	}
	return 1
}

// eachAwkward calls f on each kind of cells, or with -short on a few.
func eachAwkward(t *testing.T, x *mat.Dense, f func(t *testing.T, name string, x *mat.Dense)) {
	for name, cell := range awkwardCells {
		if testing.Short() && name != "plain" && name != "wild cell" {
			continue
		}
		var own mat.Dense
		rng := seeded(1)
		own.Apply(func(i, j int, v float64) float64 { return cell(rng, i, j, v) }, x)
		t.Run(name, func(t *testing.T) { f(t, name, &own) })
	}
}

func TestQuantisingIsAccurateOrDeclines(t *testing.T) {
	needIntegerDots(t)
	skipIfShort(t)
	eachAwkward(t, factors(seeded(1), 33000, 100, 5), func(t *testing.T, name string, x *mat.Dense) {
		view := viewOf[float32](t, x)
		s := settings(3, Gram)
		s.Scale = len(name)%2 == 0
		r, err := following(t, view, nil, s, func(*table) plan { return plan{route: Gram, precision: inInt16} })
		if err != nil {
			require.ErrorIs(t, err, errCoarse)
			require.NotContains(t, []string{"plain", "large offset", "skewed"}, name)
			r = leading(t, data.Wrap(view, nil, 0), s)
		}
		noise, loadings := errorsOf(t, r, x, nil, s)
		require.Less(t, noise, 1e-6)
		require.Less(t, loadings, 1e-5)
	})
}

// The bound on the rounding must hold whether or not it is small enough to be of use.
func TestRoundingToFloat32StaysWithinItsBound(t *testing.T) {
	if isa.Current() == isa.None {
		t.Skip("there is no kernel")
	}
	const n, d, k = 6001, 43, 2
	base, unchecked := factors(seeded(1), n, d, 8), 0
	check := func(t *testing.T, name string, x *mat.Dense) {
		s, weights := settings(k, Gram), []float64(nil)
		if s.Scale = len(name)%2 == 0; len(name)%3 == 0 {
			weights = series(n, func(i float64) float64 { return float64(1 + int(i)%3) })
		}
		tb := newTable(data.Wrap(x, weights, 0), s)
		defer tb.release()
		g, r, err := tb.roundedGram(t.Context(), k, s)
		if err != nil {
			require.ErrorIs(t, err, errCoarse)
			require.Contains(t, []string{"tiny", "huge"}, name)
			return
		}
		e, err := tb.ofMatrix(t.Context(), g, k, inFloat32, s)
		require.NoError(t, err)
		keeps, bound := r.keepsAccuracy(tb, e, k), r.inResidual(dense.Rows(e.vectors, 0, k))
		got, err := tb.result(t.Context(), e.leading(k, 0), s, 0)
		require.NoError(t, err)
		s.Route = SVD
		require.InDelta(t, leading(t, tb.chunk, s).Residual, got.Residual, bound)
		if keeps {
			unchecked++
			noise, loadings := errorsOf(t, got, x, weights, s)
			require.Less(t, noise, 1e-8)
			require.Less(t, loadings, 1e-6)
		}
	}
	eachAwkward(t, base, check)
	for name, cell := range map[string]func(i, j int) float64{
		"repeated rows":    func(i, j int) float64 { return base.At(i%67, j) },
		"runs of one row":  func(i, j int) float64 { return base.At(i/100, j) },
		"repeated columns": func(i, j int) float64 { return math.Copysign(0.3, base.At(i, j%9)) },
		"spiky rows":       func(i, j int) float64 { return base.At(i, j) * factorIf(i%32 == 0, 4000) },
		"faint noise":      func(i, j int) float64 { return base.At(i, j%k) + 1e-3*base.At(i, j) },
	} {
		x := mat.NewDense(n, d, nil)
		x.Apply(func(i, j int, _ float64) float64 { return cell(i, j) }, x)
		t.Run(name, func(t *testing.T) { check(t, name, x) })
	}
	require.Positive(t, unchecked)
}

func TestAMatrixThatFallsShortIsRefined(t *testing.T) {
	needIntegerDots(t)
	skipIfShort(t)
	x, s := gaussian(seeded(5), 3300, 1000), settings(3, Auto)
	x.Apply(func(_, j int, v float64) float64 { return v * (1 + 2/float64(j+1)) }, x)
	r, err := withTable(data.Wrap(viewOf[float32](t, x), nil, 0), s, func(tb *table) (*Result, error) {
		tb.flatness = 1 // which understates it, so that the runs are too long
		_, err := tb.byQuantisedGram(t.Context(), s.K, s)
		require.ErrorIs(t, err, errCoarse)
		e, err := tb.solve(t.Context(), s.K, s)
		require.NoError(t, err)
		return tb.result(t.Context(), e, s, tb.arithmeticFloor())
	})
	require.NoError(t, err)
	require.Equal(t, Krylov, r.Route)
	require.LessOrEqual(t, r.Passes, 3)
	noise, loadings := errorsOf(t, r, x, nil, s)
	require.Less(t, noise, 1e-6)
	require.Less(t, loadings, 1e-5)
}

func TestProductsInFloat32AreAccurateOrDecline(t *testing.T) {
	if isa.Current() == isa.None {
		t.Skip("there is no kernel")
	}
	for _, shape := range [][2]int{{601, 131}, {131, 301}} {
		weights := series(shape[0], func(i float64) float64 { return float64(1 + int(i)%3) })
		eachAwkward(t, factors(seeded(2), shape[0], shape[1], 5), func(t *testing.T, name string, x *mat.Dense) {
			s := settings(3, Krylov)
			s.Scale = len(name)%2 == 0
			for attempt, bounds := range [][2]float64{{1e-8, 1e-6}, {1e-6, 1e-5}, {1e-6, 1e-5}} {
				var view mat.Matrix = x
				if bounds[0] > 1e-8 {
					view = viewOf[float32](t, x)
				}
				r, err := following(t, view, weights, s, func(tb *table) plan {
					if attempt == 2 {
						return plan{route: Gram, precision: inFloat32}
					}
					return tb.krylovIn(inFloat32, tb.costs(), s.K, s).against(math.Inf(1))
				})
				if err != nil {
					require.ErrorIs(t, err, errCoarse)
					require.NotContains(t, []string{"plain", "large offset"}, name)
					continue
				}
				noise, loadings := errorsOf(t, r, x, weights, s)
				require.Less(t, noise, bounds[0])
				require.Less(t, loadings, bounds[1])
			}
		})
	}
}

func TestWideTablesAreReadByRowsUnlessTheNoiseIsFaint(t *testing.T) {
	for _, noise := range []float64{1, 1e-6} {
		x, s := planted(seeded(6), 150, 400, []float64{900, 400, 100}, noise), settings(3, Krylov)
		s.Scale = true
		r, err := following(t, x, nil, s, func(tb *table) plan {
			p := tb.krylovIn(inFloat64, tb.costs(), s.K, s).against(math.Inf(1))
			p.byRows = true
			return p
		})
		if noise < 1 {
			require.ErrorIs(t, err, errFaint)
			continue
		}
		require.NoError(t, err)
		exact(t, x, nil, true).check(t, r, s.K)
	}
}

// The rounding of a row that outweighs the rest does not average out.
func TestADominantRowInFloat32(t *testing.T) {
	for _, seed := range seeds() {
		rng, s := seeded(seed), settings(1, Krylov)
		x := affine(factors(rng, 120, 100, 1), 1, 5)
		vec.Scale(x.RawRowView(9), 6+20*rng.Float64())
		view := viewOf[float32](t, x)
		want := leading(t, data.Wrap(x, nil, 0), settings(1, Gram))
		r, err := following(t, view, nil, s, func(tb *table) plan {
			return tb.krylovIn(inFloat32, tb.costs(), s.K, s).against(math.Inf(1))
		})
		if !errors.Is(err, errCoarse) {
			require.NoError(t, err)
			require.InEpsilon(t, want.Residual, r.Residual, 3e-7)
		}
	}
}

// With k beyond the signal, Lanczos stops early and the Gram matrix is quantised.
func TestAxesInTheNoiseKeepTheNoiseVariance(t *testing.T) {
	needIntegerDots(t)
	skipIfShort(t)
	for c, shape := range [][2]int{{1800, 300}, {300, 1800}, {1800, 300}, {300, 1800}} {
		x, s := factors(seeded(3), shape[0], shape[1], 2), settings(24, Gram)
		strong := c >= 2
		if strong {
			x.Add(x, planted(seeded(4), shape[0], shape[1], []float64{1e9, 1e7}, 0))
		}
		r, err := following(t, x, nil, s, func(tb *table) plan {
			p := tb.krylovIn(inFloat64, tb.costs(), s.K, s)
			p.width, p.budget = 4, 60
			_, err := tb.byKrylov(t.Context(), s.K, s, p)
			require.ErrorIs(t, err, errSlow)
			require.InEpsilon(t, float64(shape[1])/tb.trace, tb.noiseShare, 0.05)
			p = tb.planGram(s.K, s)
			require.True(t, strong && p.beside || !strong && p.precision == inInt16)
			t.Cleanup(func() { require.False(t, tb.coarse[inInt16]) })
			return p
		})
		require.NoError(t, err)
		noise, loadings := errorsOf(t, r, x, nil, s)
		require.Less(t, noise, 1e-8)
		require.Less(t, loadings, 1e-5)
		require.InDelta(t, 0, vec.Dot(dense.Row(r.Vectors, 0), dense.Row(r.Vectors, s.K-1)), 1e-12)
	}
}

func TestBytesAndLevelsAreExact(t *testing.T) {
	needIntegerDots(t)
	for _, shape := range [][2]int{{1100, 70}, {70, 1100}} {
		pixels := factors(seeded(4), shape[0], shape[1], 5)
		pixels.Apply(func(_, j int, v float64) float64 { return min(max(math.Round(40*v), 0), 255) * float64(min(j, 1)) }, pixels)
		signed, shares := affine(pixels, 1, -128), affine(pixels, 1.0/255, 0)
		stray, faint := mat.DenseCopyOf(shares), mat.DenseCopyOf(shares)
		stray.Set(shape[0]-1, shape[1]-1, 0.123456)
		faint.Set(shape[0]-1, 0, 1e-17)
		for name, c := range map[string]struct {
			x     mat.Matrix
			cells *mat.Dense
			bytes bool
		}{
			"uint8": {viewOf[uint8](t, pixels), pixels, true}, "int8": {viewOf[int8](t, signed), signed, true},
			"int16": {viewOf[int16](t, signed), signed, true}, "shares": {shares, shares, true},
			"a cell off the levels": {stray, stray, false}, "a feature in tiny units": {faint, faint, shape[0] < shape[1]},
		} {
			for variant := range 3 {
				s := settings(4, Gram)
				s.Scale, s.Uncentred, s.Workers = variant == 1, variant == 2, 3
				var own *table
				r, err := following(t, c.x, nil, s, func(tb *table) plan {
					own = tb
					tb.guessLevels() // which so small a table would not repay
					return plan{route: Gram}
				})
				require.NoError(t, err)
				require.Equal(t, c.bytes && (!own.wide || !s.Scale), own.takesBytes(), name)
				noise, loadings := errorsOf(t, r, c.cells, nil, s)
				require.Less(t, floats.Max([]float64{noise, loadings}), 1e-11, name)
			}
		}
	}
}
