package spectrum

import (
	"context"
	"flag"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
)

var problems = flag.Int("problems", 60, "how many random problems to try")

// seeds returns the seeds of the random problems.
func seeds() []uint64 {
	all := make([]uint64, *problems)
	for i := range all {
		all[i] = uint64(i)
	}
	if testing.Short() {
		return all[:len(all)/5]
	}
	return all
}

// skipIfShort skips a test that needs large data.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("needs large data")
	}
}

var routes = map[string]Route{"auto": Auto, "svd": SVD, "gram": Gram, "krylov": Krylov}

func settings(k int, route Route) Settings {
	return Settings{K: k, Route: route, Backend: backend.Default(), Workers: 2}
}

func gaussian(rng *rand.Rand, n, d int) *mat.Dense {
	x := mat.NewDense(n, d, nil)
	x.Apply(func(int, int, float64) float64 { return rng.NormFloat64() }, x)
	return x
}

// orthonormal returns r random orthonormal rows of length n, which sum to zero if centred.
func orthonormal(rng *rand.Rand, r, n int, centred bool) *mat.Dense {
	q := gaussian(rng, r, n)
	for i := range r {
		row := q.RawRowView(i)
		for range 2 {
			if centred {
				floats.AddConst(-floats.Sum(row)/float64(n), row)
			}
			for j := range i {
				floats.AddScaled(row, -floats.Dot(row, q.RawRowView(j)), q.RawRowView(j))
			}
		}
		floats.Scale(1/floats.Norm(row, 2), row)
	}
	return q
}

// planted returns data whose covariance has exactly the given eigenvalues, plus
// Gaussian noise of the given deviation.
func planted(rng *rand.Rand, n, d int, values []float64, noise float64) *mat.Dense {
	u, v := orthonormal(rng, len(values), n, true), orthonormal(rng, len(values), d, false)
	for j, value := range values {
		floats.Scale(math.Sqrt(value*float64(n)), u.RawRowView(j))
	}
	var x mat.Dense
	x.Mul(u.T(), v)
	x.Apply(func(_, _ int, cell float64) float64 { return cell + noise*rng.NormFloat64() }, &x)
	return &x
}

func series(n int, f func(j float64) float64) []float64 {
	values := make([]float64, n)
	for j := range values {
		values[j] = f(float64(j + 1))
	}
	return values
}

func affine(x *mat.Dense, factor, offset float64) *mat.Dense {
	var y mat.Dense
	y.Apply(func(_, _ int, cell float64) float64 { return factor * (cell + offset) }, x)
	return &y
}

// An answer is a spectrum from gonum's SVD of data centred in high precision.
type answer struct {
	mean, variances, values []float64
	vectors                 mat.Dense // in columns
}

func exact(t *testing.T, x mat.Matrix, weights []float64, standard bool) *answer {
	n, d := x.Dims()
	if weights == nil {
		weights = series(n, func(float64) float64 { return 1 })
	}
	wide := func(x float64) *big.Float { return big.NewFloat(x).SetPrec(256) }
	total := wide(0)
	for _, w := range weights {
		total.Add(total, wide(w))
	}
	a, centred, column := &answer{}, mat.NewDense(n, d, nil), make([]float64, n)
	term, factor, mass := wide(0), wide(0), floats.Sum(weights)
	for j := range d {
		mean := wide(0)
		for i, w := range weights {
			mean.Add(mean, term.Mul(term.SetFloat64(x.At(i, j)), factor.SetFloat64(w)))
		}
		high, _ := mean.Quo(mean, total).Float64()
		low, _ := mean.Sub(mean, wide(high)).Float64()
		for i, w := range weights {
			column[i] = (x.At(i, j) - high - low) * math.Sqrt(w/mass)
		}
		norm := floats.Norm(column, 2)
		if standard && norm > 0 {
			floats.Scale(1/norm, column)
		}
		centred.SetCol(j, column)
		a.mean, a.variances = append(a.mean, high), append(a.variances, norm*norm)
	}
	var svd mat.SVD
	require.True(t, svd.Factorize(centred, mat.SVDThinV))
	a.values = svd.Values(nil)
	floats.Mul(a.values, a.values)
	svd.VTo(&a.vectors)
	return a
}

// check asserts the accuracy that the package promises.
func (a *answer) check(t *testing.T, r *Result, k int) {
	t.Helper()
	a.checkWithin(t, r, k, 1e-8)
}

func (a *answer) checkWithin(t *testing.T, r *Result, k int, tolerance float64) {
	t.Helper()
	require.Equal(t, k+1, r.Rank)
	require.Len(t, r.Values, k)
	residual := floats.Sum(a.values[k:])
	require.InEpsilon(t, residual, r.Residual, tolerance, "residual")
	for j, v := range a.variances {
		require.InDelta(t, v, r.Variances[j], 1e-9*v, "variance %d", j)
		if r.Mean != nil {
			require.InDelta(t, a.mean[j], r.Mean[j], 1e-11*math.Sqrt(v)+2*epsilon*math.Abs(a.mean[j]), "mean %d", j)
		}
	}
	if k == 0 {
		return
	}
	d := len(a.mean)
	got := mat.NewDense(k, d, dense.Clone(r.Vectors).Data)
	var overlap mat.Dense
	overlap.Mul(got, got.T())
	for j := range k {
		require.InDelta(t, a.values[j], r.Values[j], 1e-7*a.values[j]+tolerance*residual, "value %d", j)
		overlap.Set(j, j, overlap.At(j, j)-1)
	}
	require.Less(t, mat.Norm(&overlap, 2), 1e-9, "orthonormality")
	if a.values[k] > 0.99*a.values[k-1] {
		return
	}
	outer := func(v mat.Matrix, values []float64, residual float64) *mat.Dense {
		var w, ww mat.Dense
		w.Apply(func(j, _ int, x float64) float64 { return x * (values[j] - residual/float64(d-k)) / a.values[0] }, v)
		ww.Mul(w.T(), v)
		return &ww
	}
	want, have := outer(a.vectors.Slice(0, d, 0, k).T(), a.values, residual), outer(got, r.Values, r.Residual)
	have.Sub(have, want)
	require.Less(t, mat.Norm(have, 2)/mat.Norm(want, 2), 1e-6, "WWᵀ")
}

func leading(t *testing.T, src data.Source, s Settings) *Result {
	t.Helper()
	r, err := Leading(t.Context(), src, s)
	require.NoError(t, err)
	return r
}

// everyRoute checks each route on x against the exact answer.
func everyRoute(t *testing.T, x mat.Matrix, weights []float64, k int, standard bool) {
	t.Helper()
	want := exact(t, x, weights, standard)
	for name, route := range routes {
		t.Run(name, func(t *testing.T) {
			s := settings(k, route)
			s.Scale = standard
			want.check(t, leading(t, data.Wrap(x, weights, 0), s), k)
		})
	}
}

// A stream hides its length, and counts the passes over it.
type stream struct {
	all          data.Chunk
	size, passes int
}

func (s *stream) Dims() (n, d int) { return -1, s.all.D }

func (s *stream) Each(_ context.Context, f func(data.Chunk) error) error {
	s.passes++
	for lo := 0; lo < s.all.N; lo += s.size {
		if err := f(s.all.Slice(lo, min(lo+s.size, s.all.N))); err != nil {
			return err
		}
	}
	return nil
}
