package ppca_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// BenchmarkParts gives the rates of one core behind the cost model of a cluster:
// adding a shard in blocks as the table reader cuts them, and sending, loading and
// merging the result.
func BenchmarkParts(b *testing.B) {
	const n, d, k, block = 16 * 524, 1000, 20, 524
	x := planted(1, n, d, k, 1)
	model := fit(b, x, k, ppca.Options{}).Using(nil, 1)
	add := func(b *testing.B, x *mat.Dense, to yielder) {
		for b.Loop() {
			for lo := 0; lo < n; lo += block {
				require.NoError(b, to(x.Slice(lo, lo+block, 0, d), nil))
			}
		}
		b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "rows/s")
	}

	moments, sums := &ppca.Moments{Workers: 1}, model.NewSums()
	b.Run("moments/add", func(b *testing.B) {
		add(b, x, func(x mat.Matrix, w []float64) error { return moments.Add(b.Context(), x, w) })
	})
	b.Run("moments/add-collinear", func(b *testing.B) {
		twinned, moments := mapCells(x, func(i, j int, _ float64) float64 { return x.At(i, max(j, 1)) }), &ppca.Moments{Workers: 1}
		add(b, twinned, func(x mat.Matrix, w []float64) error { return moments.Add(b.Context(), x, w) })
	})
	b.Run("moments/merge", func(b *testing.B) {
		total := &ppca.Moments{Workers: 1}
		for b.Loop() {
			require.NoError(b, total.Merge(b.Context(), sent(b, moments)))
		}
		b.ReportMetric(float64(len(marshal(b, moments)))/1e6, "MB")
	})
	b.Run("sums/add", func(b *testing.B) {
		add(b, punch(1, x, 0.2), func(x mat.Matrix, w []float64) error { return sums.Add(b.Context(), x, w) })
	})
	b.Run("sums/merge", func(b *testing.B) {
		total := model.NewSums()
		for b.Loop() {
			require.NoError(b, total.Merge(b.Context(), sent(b, sums)))
		}
		b.ReportMetric(float64(len(marshal(b, sums)))/1e6, "MB")
	})
}
