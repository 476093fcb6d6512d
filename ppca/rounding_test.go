package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

// everyRoute returns each way to fit the complete x.
func everyRoute(t *testing.T, x *mat.Dense, k int, opt ppca.Options) map[string]func() (*ppca.Model, error) {
	n, d := x.Dims()
	routes := map[string]func() (*ppca.Model, error){
		"moments": func() (*ppca.Model, error) { return momentsOf(t, x, nil).Fit(t.Context(), k, &opt) },
		"stream": func() (*ppca.Model, error) {
			m, _, err := fitStream(t, x, 7, k, opt)
			return m, err
		},
		"cluster": func() (*ppca.Model, error) {
			m, _, err := fitCluster(t, x, 7, k, opt)
			return m, err
		},
		"covariance": func() (*ppca.Model, error) {
			cov, mean := mat.NewSymDense(d, nil), make([]float64, d)
			for j := range mean {
				mean[j] = stat.Mean(mat.Col(nil, j, x), nil)
			}
			cov.SymOuterK(1/float64(n), mapCells(x, func(_, j int, v float64) float64 { return v - mean[j] }).T())
			return ppca.FitCovariance(t.Context(), cov, mean, float64(n), k, &opt)
		},
	}
	for _, method := range methods {
		opt := opt
		if opt.Method = method; opt.Noise == ppca.Isotropic || method == ppca.MethodAuto {
			routes[method.String()] = func() (*ppca.Model, error) { return ppca.Fit(t.Context(), x, k, &opt) }
		}
	}
	return routes
}

// withTotal returns x with its last column at total, give or take two steps.
func withTotal(x mat.Matrix, total, step float64) *mat.Dense {
	_, d := x.Dims()
	return mapCells(x, func(i, j int, v float64) float64 {
		if j == d-1 {
			return total * (1 + step*float64(i*i%5-2))
		}
		return v
	})
}

func TestScaleLeavesRoundingOut(t *testing.T) {
	for _, shape := range [][2]int{{60, 6}, {12, 30}} {
		x, last := planted(1, shape[0], shape[1], 1, 1), shape[1]-1
		want := fit(t, withTotal(x, 1, 0), 2, ppca.Options{Scale: true})
		for _, total := range []float64{1, 100, 1e-20, 1e20} {
			for name, route := range everyRoute(t, withTotal(x, total, 0x1p-52), 2, ppca.Options{Scale: true}) {
				m, err := route()
				require.NoError(t, err, name)
				assert.InDeltaSlice(t, want.ExplainedVariance(), m.ExplainedVariance(), 1e-4, "%s, total %g", name, total)
				assert.InDelta(t, 0, m.Axes().At(last, 1), 1e-5, "%s, total %g", name, total)
			}
		}
		for name, route := range everyRoute(t, withTotal(x, 1, 0x1p-52), 2, ppca.Options{Noise: ppca.Diagonal}) {
			_, err := route()
			assert.ErrorContains(t, err, "is constant", name)
		}
		for _, y := range []mat.Matrix{flatView[float32](withTotal(x, 1, 0x1p-23)), punch(1, withTotal(x, 1, 0x1p-52), 0.03)} {
			assert.InDelta(t, 0, fit(t, y, 2, ppca.Options{Scale: true}).Axes().At(last, 1), 1e-5)
		}
		// A small spread that the cells do hold is a feature like any other.
		assert.Less(t, fit(t, withTotal(x, 1, 1e-13), 2, ppca.Options{Scale: true}).Scale()[last], 1e-12)
	}
}

func TestUnderflowIsNamed(t *testing.T) {
	const cause = "change the units"
	for _, unit := range []float64{1e-152, 1e-160, 1e-200} {
		x := mapCells(planted(1, 40, 5, 2, 1), func(_, _ int, v float64) float64 { return v * unit })
		for _, opt := range []ppca.Options{{}, {Scale: true}, {Noise: ppca.Diagonal}} {
			for name, route := range everyRoute(t, x, 1, opt) {
				_, err := route()
				assert.ErrorContains(t, err, cause, "%s, unit %g", name, unit)
			}
		}
		for _, y := range []mat.Matrix{axes(5, 3, 3*unit, 2*unit, unit), punch(1, x, 0.1)} {
			_, err := ppca.Fit(t.Context(), y, 1, nil)
			assert.ErrorContains(t, err, cause)
		}
		one := mapCells(planted(1, 40, 5, 2, 1), func(_, j int, v float64) float64 { return v * math.Pow(unit, float64(j/4)) })
		fit(t, one, 1, ppca.Options{})
		_, err := ppca.Fit(t.Context(), one, 1, &ppca.Options{Scale: true})
		assert.ErrorContains(t, err, "column 4 is too small")
	}
}
