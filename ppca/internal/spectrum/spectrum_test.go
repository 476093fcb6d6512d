package spectrum

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 1)) }

func harmonic(n int) []float64 { return series(n, func(j float64) float64 { return 100 / j }) }

// axes returns the rows ±a[i]·e[i] in d dimensions, so many times over.
func axes(d, times int, a ...float64) *mat.Dense {
	x := mat.NewDense(2*len(a)*times, d, nil)
	for i := range 2 * len(a) * times {
		j := i / 2 % len(a)
		x.Set(i, j, a[j]*float64(1-i%2*2))
	}
	return x
}

var spectra = []func(j float64) float64{
	func(j float64) float64 { return 100 / j },
	func(j float64) float64 { return 100 / math.Sqrt(j) },
	func(j float64) float64 { return 1e6 * math.Pow(0.5, j) },
	func(j float64) float64 { return 1e8 / math.Pow(j, 6) },
	func(j float64) float64 { return 64 / math.Ceil(j/11) },
	func(float64) float64 { return 0 },
}

func TestRandomProblemsMatchTheSVD(t *testing.T) {
	for _, seed := range seeds() {
		rng := seeded(seed)
		n, d := 3+rng.IntN(400), 2+rng.IntN(110)
		if seed%2 == 1 {
			n, d = d+1, n
		}
		k := rng.IntN(min(n-1, d, 40))
		values := series(1+rng.IntN(min(n-1, d)), spectra[rng.IntN(len(spectra))])
		x := planted(rng, n, d, values, []float64{1, 0.1, 1e-3}[rng.IntN(3)])
		x = affine(x, []float64{1, 1e-100, 1e100}[rng.IntN(3)], []float64{0, 5, 1e9}[rng.IntN(3)])
		var weights []float64
		if rng.IntN(3) == 0 {
			unit := []float64{1, 1e-200, 1e200}[rng.IntN(3)]
			weights = series(n, func(float64) float64 { return unit * rng.ExpFloat64() })
		}
		s := Settings{K: k, Scale: rng.IntN(4) == 0, Workers: []int{1, 2, 7, 64}[rng.IntN(4)], Seed: seed}
		s.Backend = []backend.Backend{backend.SIMD(), backend.Gonum()}[rng.IntN(2)]
		want := exact(t, x, weights, s.Scale)
		for name, route := range routes {
			t.Run(fmt.Sprintf("seed=%d/%dx%dx%d/%s", seed, n, d, k, name), func(t *testing.T) {
				s.Route = route
				want.check(t, leading(t, data.Wrap(x, weights, 0), s), k)
			})
		}
	}
}

func TestHandCalculations(t *testing.T) {
	b := axes(3, 5, 3, 2, 1)
	for _, c := range []struct {
		name            string
		x               *mat.Dense
		value, residual float64
	}{
		{"plain", b, 3, 5.0 / 3},
		{"far", affine(b, 1, 1e9), 3, 5.0 / 3},
		{"small", affine(b, 1e-9, 0), 3e-18, 5e-18 / 3},
		{"large", affine(b, 1e100, 0), 3e200, 5e200 / 3},
		{"constant column", affine(axes(4, 5, 3, 2, 1), 1, 0.125), 3, 5.0 / 3},
		{"wide", axes(10, 1, 3, 1), 4.5, 0.5},
		{"tied", axes(3, 5, 1, 1, 1), 1.0 / 3, 2.0 / 3},
	} {
		for name, route := range routes {
			t.Run(c.name+"/"+name, func(t *testing.T) {
				r := leading(t, data.Wrap(c.x, nil, 0), settings(1, route))
				require.InEpsilon(t, c.value, r.Values[0], 1e-13)
				require.InEpsilon(t, c.residual, r.Residual, 1e-13)
				if route != Auto {
					require.Equal(t, route, r.Route)
				}
			})
		}
	}
}

func TestRankIgnoresUnitsAndOrigin(t *testing.T) {
	for _, shape := range [][2]int{{200, 30}, {30, 200}} {
		for _, values := range [][]float64{{1}, {9, 4, 1}, {1e10, 1e5, 1, 0.5}} {
			x := planted(seeded(1), shape[0], shape[1], values, 0)
			for _, frame := range [][2]float64{{1, 0}, {1e-100, 3}, {1e100, 0}, {1, 1e9}} {
				src := data.Wrap(affine(x, frame[0], frame[1]), nil, 0)
				for name, route := range routes {
					for _, k := range []int{len(values) - 1, len(values), len(values) + 3, shape[1] - 1} {
						s := settings(k, route)
						s.Scale = k%2 == 1
						r := leading(t, src, s)
						require.Equal(t, len(values), r.Rank, "%v %v %v %s k=%d", shape, values, frame, name, k)
						require.Len(t, r.Values, min(k, len(values)))
						require.Equal(t, k >= len(values), r.Residual == 0)
					}
				}
			}
		}
	}
}

func TestFaintNoiseIsMeasured(t *testing.T) {
	for _, shape := range [][2]int{{300, 60}, {60, 300}} {
		// At the lowest level the data, and so any SVD, holds fewer than 8 digits of the noise.
		for noise, tolerance := range map[float64]float64{1e-3: 1e-8, 1e-5: 1e-8, 1e-7: 1e-8, 1e-10: 1e-5} {
			x := planted(seeded(2), shape[0], shape[1], []float64{9, 4, 1, 1e-3}, noise)
			want := exact(t, x, nil, false)
			for name, route := range routes {
				for _, k := range []int{4, 9} {
					t.Run(fmt.Sprint(shape, noise, name, k), func(t *testing.T) {
						want.checkWithin(t, leading(t, data.Wrap(x, nil, 0), settings(k, route)), k, tolerance)
					})
				}
			}
		}
	}
}

func TestNoVariance(t *testing.T) {
	for _, x := range []*mat.Dense{mat.NewDense(1, 3, []float64{1, 2, 3}), affine(mat.NewDense(9, 3, nil), 1, 0.1)} {
		for _, route := range routes {
			for k := range 3 {
				r := leading(t, data.Wrap(x, nil, 0), settings(k, route))
				require.Zero(t, r.Rank)
				require.Equal(t, x.RawRowView(0), r.Mean)
				require.Equal(t, make([]float64, 3), r.Variances)
			}
		}
	}
}

func TestEigenvaluesRepeatedBeyondTheBlock(t *testing.T) {
	values := slices.Concat(slices.Repeat([]float64{50}, 21), []float64{30, 20, 12, 8}, series(100, func(j float64) float64 { return 1 / j }))
	x := planted(seeded(3), 400, 300, values, 0)
	want := exact(t, x, nil, false)
	for _, k := range []int{10, 21, 24} {
		r := leading(t, data.Wrap(x, nil, 0), settings(k, Krylov))
		require.Equal(t, Krylov, r.Route)
		want.check(t, r, k)
	}
}

func TestMisleadingRows(t *testing.T) {
	for _, shape := range [][2]int{{600, 12}, {24, 90}} {
		n, d := shape[0], shape[1]
		base := func() *mat.Dense { return planted(seeded(4), n, d, harmonic(5), 1) }
		t.Run("drift", func(t *testing.T) {
			x := base()
			x.Apply(func(i, j int, cell float64) float64 { return cell + 1e9 + 1e3*float64(i*(j%3)) }, x)
			everyRoute(t, x, nil, 3, false)
		})
		t.Run("outlier", func(t *testing.T) {
			x := base()
			x.Set(0, 1, 1e7)
			everyRoute(t, x, nil, 3, true)
		})
		t.Run("distant rows of little weight", func(t *testing.T) {
			x, weights := base(), series(n, func(float64) float64 { return 1 })
			for _, i := range []int{n / 6, n / 2, 5 * n / 6} {
				x.SetRow(i, series(d, func(j float64) float64 { return 1e12 * j }))
				weights[i] = 1e-30
			}
			weights[1] = 0
			everyRoute(t, x, weights, 3, false)
		})
	}
}

type opaque struct{ mat.Matrix }

func TestStorageDoesNotMatter(t *testing.T) {
	for _, shape := range [][2]int{{300, 41}, {41, 300}} {
		padded := planted(seeded(5), shape[0], shape[1]+3, harmonic(20), 1)
		x := padded.Slice(0, shape[0], 2, shape[1]+2)
		before := mat.DenseCopyOf(padded)
		for _, stored := range []mat.Matrix{x, mat.DenseCopyOf(x.T()).T(), opaque{x}} {
			everyRoute(t, stored, nil, 4, false)
		}
		require.Equal(t, before, padded)
	}
}

func TestBadCells(t *testing.T) {
	for _, shape := range [][2]int{{700, 9}, {9, 700}} {
		for _, route := range routes {
			for _, row := range []int{0, shape[0] / 2, shape[0] - 1} {
				for _, value := range []float64{math.NaN(), math.Inf(-1), 1e150} {
					x := gaussian(seeded(6), shape[0], shape[1])
					x.Set(row, 7, value)
					for _, src := range []data.Source{data.Wrap(x, nil, 0), &stream{all: data.Wrap(x, nil, 0), size: 5}} {
						_, err := Leading(t.Context(), src, settings(2, route))
						if math.IsNaN(value) {
							require.ErrorIs(t, err, ErrMissing)
						} else {
							require.Equal(t, &data.CellError{Row: row, Column: 7, Value: value}, err)
						}
					}
				}
			}
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, route := range routes {
		_, err := Leading(ctx, data.Wrap(gaussian(seeded(7), 50, 9), nil, 0), settings(2, route))
		require.ErrorIs(t, err, context.Canceled)
	}
}
