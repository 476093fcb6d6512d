package spectrum

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
)

// single runs the single-precision stage alone.
func single(t *testing.T, x mat.Matrix, weights []float64, s Settings) (*Result, error) {
	if _, ok := s.Backend.(backend.RoughSyrker); !ok {
		t.Skip("the backend has no single-precision product")
	}
	return following(t, x, weights, s, func(*table) plan { return plan{route: Gram, precision: inFloat32} })
}

func TestSinglePrecisionIsAccurateOrDeclines(t *testing.T) {
	accepted := 0
	for _, seed := range append(seeds(), 643, 1783) { // those two are wide, with a cluster after λₖ
		rng := seeded(seed)
		n, d, k := 150+rng.IntN(600), 50+rng.IntN(50), 1+rng.IntN(15)
		if seed%2 == 1 {
			n, d = d, n
		}
		x := planted(rng, n, d, awkwardSpectrum(rng, 200, k)[:min(n, d)-1], 0)
		switch rng.IntN(4) {
		case 0: // few distinct values, whose rounding errors repeat
			x.Apply(func(_, _ int, cell float64) float64 { return 0.1 * math.Floor(cell) }, x)
		case 1: // features in different units
			x.Apply(func(_, j int, cell float64) float64 { return cell * math.Pow(1.1, float64(j%50)) }, x)
		}
		x = affine(x, 1, []float64{0, 5, 1e9}[rng.IntN(3)])
		var weights []float64
		if rng.IntN(3) == 0 {
			weights = series(n, func(float64) float64 { return rng.ExpFloat64() })
		}
		s := settings(k, Gram)
		s.Scale = rng.IntN(4) == 0
		r, err := single(t, x, weights, s)
		if err != nil {
			require.ErrorIs(t, err, errCoarse)
			continue
		}
		accepted++
		exact(t, x, weights, s.Scale).check(t, r, k)
	}
	t.Log("accepted", accepted)
	require.GreaterOrEqual(t, accepted, len(seeds())/12)
}

func TestSinglePrecisionDeclinesWhatItCannotHold(t *testing.T) {
	x := planted(seeded(1), 400, 60, harmonic(20), 1)
	spike := mat.DenseCopyOf(x)
	spike.Set(7, 7, 1e30)
	for _, x := range []*mat.Dense{affine(x, 1e-25, 0), affine(x, 1e25, 0), spike, planted(seeded(1), 400, 60, harmonic(3), 1e-4)} {
		_, err := single(t, x, nil, settings(3, Gram))
		require.ErrorIs(t, err, errCoarse)
	}
}

func TestWorkersChangeOnlyRounding(t *testing.T) {
	for _, shape := range [][2]int{{1500, 420}, {420, 1500}} {
		src := data.Wrap(planted(seeded(2), shape[0], shape[1], harmonic(8), 0.3), nil, 0)
		want := leading(t, src, settings(5, SVD))
		for _, route := range []Route{Gram, Krylov} {
			for _, workers := range []int{1, 2, 7, 64} {
				s := settings(5, route)
				s.Workers = workers
				got := leading(t, src, s)
				require.Equal(t, route, got.Route)
				require.InEpsilon(t, want.Residual, got.Residual, 1e-8)
				require.InDelta(t, 5, math.Abs(floats.Dot(got.Vectors.Data, oriented(want, got))), 1e-10)
				require.Equal(t, got, leading(t, src, s), "the same bits")
			}
		}
	}
}

// oriented returns the vectors of r with the signs of those of like.
func oriented(r, like *Result) []float64 {
	var all []float64
	for i, d := 0, r.Vectors.Cols; i < len(r.Vectors.Data); i += d {
		v := r.Vectors.Data[i : i+d]
		all = append(all, floats.ScaleTo(make([]float64, d), math.Copysign(1, floats.Dot(v, like.Vectors.Data[i:i+d])), v)...)
	}
	return all
}

func TestSumsStayBoundedWithManyWorkers(t *testing.T) {
	const n, d = 20000, 2000
	s := settings(20, Gram)
	s.Workers = 64
	c := newTable(data.Chunk{N: n, D: d}, s).schedule(d*d, d, gramSpan)
	require.Equal(t, 64, c.teams*c.members)
	require.Less(t, c.teams*(d+c.span)*d, n*d/4)
}

func TestAutoFollowsTheShape(t *testing.T) {
	for shape, want := range map[[3]int]Route{{200000, 30, 10}: Gram, {30, 200000, 10}: Gram, {9000, 9000, 5}: Krylov, {9000, 900, 400}: Gram} {
		s := settings(shape[2], Auto)
		tb := newTable(data.Chunk{N: shape[0], D: shape[1]}, s)
		tb.coarse[inBytes], tb.residualShares = true, map[int]float64{s.K: 0.5} // there are no cells to sample
		require.Equal(t, want, tb.plan(s.K, s).route, shape)
	}
}

func TestRoughIsAFairStart(t *testing.T) {
	src := data.Wrap(planted(seeded(3), 600, 300, harmonic(30), 1), nil, 0)
	want := leading(t, src, settings(6, Krylov))
	s := settings(6, Krylov)
	s.Rough = true
	got := leading(t, src, s)
	require.Less(t, got.Passes, want.Passes)
	require.InEpsilonSlice(t, want.Values, got.Values, 0.02)
}

func TestKrylovSoonHandsOverWhenTheLastAxisIsNoise(t *testing.T) {
	s := settings(10, Krylov)
	tb := newTable(data.Wrap(planted(seeded(4), 1200, 300, harmonic(3), 0.1), nil, 0), s)
	defer tb.release()
	p, passes := tb.planKrylov(s.K, s), 0
	p.width, p.budget, p.noiseBudget = 8, 8*12, 8*12
	_, err := tb.lanczos(t.Context(), s.K, s, p, func(dst, v blas64.General) (float64, error) {
		passes++
		err := tb.multiply(t.Context(), dst, v)
		return tb.trace, err
	})
	require.ErrorIs(t, err, errSlow)
	require.LessOrEqual(t, passes, 6)
}
