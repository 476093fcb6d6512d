package spectrum

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
)

func TestLongStreamsMatchMemory(t *testing.T) {
	skipIfShort(t)
	const n, d, k = 120_000, 20, 3
	for noise, passes := range map[float64]int{1: 1, 1e-4: 2} {
		x := affine(planted(seeded(1), n, d, harmonic(k), noise), 1, 1e9)
		all := data.Wrap(x, series(n, func(i float64) float64 { return math.Floor(1 + i/70_000) }), 0)
		want := leading(t, all, settings(k, SVD))
		for name, route := range routes {
			for _, size := range []int{1, 60_000} {
				if size == 1 && route != Auto {
					continue
				}
				src := &stream{all: all, size: size}
				got := leading(t, src, settings(k, route))
				require.Equal(t, n, got.Rows)
				require.InEpsilon(t, want.Residual, got.Residual, 1e-8, name)
				require.InEpsilonSlice(t, want.Values, got.Values, 1e-8, name)
				require.InEpsilonSlice(t, want.Mean, got.Mean, 2*epsilon, name)
				if route == Auto {
					require.Equal(t, passes, src.passes)
				}
			}
		}
	}
}

func TestWideStreamsMatchMemory(t *testing.T) {
	skipIfShort(t)
	all := data.Wrap(planted(seeded(2), 50, 60_000, []float64{1e5, 3e4, 1e4}, 1), nil, 0)
	want := leading(t, all, settings(2, Gram))
	for name, route := range routes {
		got := leading(t, &stream{all: all, size: 7}, settings(2, route))
		require.InEpsilon(t, want.Residual, got.Residual, 1e-8, name)
		require.InDelta(t, 1, math.Abs(floats.Dot(want.Vectors.Data[:all.D], got.Vectors.Data[:all.D])), 1e-12, name)
	}
}

func TestEmptyStream(t *testing.T) {
	_, err := Leading(t.Context(), &stream{all: data.Chunk{D: 3}, size: 1}, settings(1, Auto))
	require.ErrorIs(t, err, ErrEmpty)
}

// summed returns the moments of all, added in chunks to three parts and merged.
func summed(t *testing.T, all data.Chunk, size int) *Moments {
	var parts [3]Moments
	for lo := 0; lo < all.N; lo += size {
		require.NoError(t, parts[lo/size%3].Add(t.Context(), all.Slice(lo, min(lo+size, all.N)), backend.Default(), 2))
	}
	var total Moments
	for i := range parts {
		require.NoError(t, total.Merge(&parts[i], backend.Default(), 2))
	}
	require.LessOrEqual(t, total.Root.Rows, rootRows(all.D))
	return &total
}

func TestMomentsMatchTheSVD(t *testing.T) {
	const n, d, k = 900, 40, 4
	for _, c := range []struct{ noise, offset float64 }{{1, 0}, {1e-2, 1e9}, {1e-7, 0}} {
		x := affine(planted(seeded(3), n, d, harmonic(k), c.noise), 1e50, c.offset)
		x.SetCol(5, series(n, func(float64) float64 { return 0.1 }))
		weights := series(n, func(i float64) float64 { return 1e250 * i })
		for _, standard := range []bool{false, true} {
			want := exact(t, x, weights, standard)
			for _, size := range []int{1, 37, 200, n} {
				t.Run(fmt.Sprint(c, standard, size), func(t *testing.T) {
					m := summed(t, data.Wrap(x, weights, 0), size)
					for _, route := range []Route{Auto, SVD} {
						s := settings(k, route)
						s.Scale = standard
						r, err := m.Leading(t.Context(), s)
						require.NoError(t, err)
						want.check(t, r, k)
					}
				})
			}
		}
	}
}

func TestMomentsFindTheRank(t *testing.T) {
	x := affine(planted(seeded(4), 2000, 12, harmonic(3), 0), 1, 7)
	for _, size := range []int{1, 500} {
		r, err := summed(t, data.Wrap(x, nil, 0), size).Leading(t.Context(), settings(5, Auto))
		require.NoError(t, err)
		require.Equal(t, 3, r.Rank)
	}
}

func TestMomentsSurviveABadChunk(t *testing.T) {
	x := gaussian(seeded(5), 300, 4)
	m, before := summed(t, data.Wrap(x, nil, 0), 100), summed(t, data.Wrap(x, nil, 0), 100)
	x.Set(299, 3, math.NaN())
	require.ErrorIs(t, m.Add(t.Context(), data.Wrap(x, nil, 0), backend.Default(), 2), ErrMissing)
	require.ErrorContains(t, m.Add(t.Context(), data.Wrap(x.T(), nil, 0), backend.Default(), 2), "300 features")
	require.Equal(t, before, m)
}

func TestOfCovariance(t *testing.T) {
	x := planted(seeded(6), 200, 15, harmonic(6), 1)
	var cov mat.SymDense
	stat.CovarianceMatrix(&cov, x, nil)
	cov.ScaleSym(199.0/200, &cov)
	for _, standard := range []bool{false, true} {
		s := settings(4, Auto)
		s.Scale = standard
		r, err := OfCovariance(t.Context(), cov.RawSymmetric(), s)
		require.NoError(t, err)
		exact(t, x, nil, standard).check(t, r, 4)
	}

	x.Apply(func(_, j int, cell float64) float64 { return cell * math.Pow(1e8, float64(j%8/7)) }, x)
	stat.CovarianceMatrix(&cov, x, nil)
	cov.ScaleSym(199.0/200, &cov)
	r, err := OfCovariance(t.Context(), cov.RawSymmetric(), settings(4, Auto))
	require.NoError(t, err)
	exact(t, x, nil, false).check(t, r, 4)

	r, err = OfCovariance(t.Context(), mat.NewSymDense(3, []float64{1, 2, 2, 2, 4, 4, 2, 4, 4}).RawSymmetric(), settings(2, Auto))
	require.NoError(t, err)
	require.Equal(t, 1, r.Rank)

	_, err = OfCovariance(t.Context(), mat.NewSymDense(2, []float64{1, 2, 2, 1}).RawSymmetric(), settings(1, Auto))
	require.ErrorContains(t, err, "not positive semidefinite")
}

func TestAll(t *testing.T) {
	for _, shape := range [][2]int{{80, 20}, {20, 80}} {
		for noise, rank := range map[float64]int{1: min(shape[0]-1, shape[1]), 1e-7: min(shape[0]-1, shape[1]), 0: 3} {
			x := planted(seeded(7), shape[0], shape[1], harmonic(3), noise)
			r, err := All(t.Context(), data.Wrap(x, nil, 0), settings(0, Auto))
			require.NoError(t, err)
			require.Equal(t, rank, r.Rank)
			require.InEpsilonSlice(t, exact(t, x, nil, false).values[:rank], r.Values, 1e-6)
		}
	}
}
