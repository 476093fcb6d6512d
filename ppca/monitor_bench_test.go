package ppca_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/ppca"
)

// BenchmarkRow times the calls that take one row, at d = 100 and k = 8.
func BenchmarkRow(b *testing.B) {
	const n, d, k = 4096, 100, 8
	complete := planted(1, n, d, k, 1)
	m, err := ppca.Calibrate(b.Context(), complete, k, nil)
	require.NoError(b, err)
	for _, holes := range []float64{0, 0.2} {
		x, scores, narrow := punch(1, complete, holes), make([]float64, k), make([]float32, n*d)
		for at, v := range x.RawMatrix().Data {
			narrow[at] = float32(v)
		}
		monitor, err := ppca.NewMonitor(m, 1000)
		require.NoError(b, err)
		run := func(name string, call func(i int)) {
			b.Run(fmt.Sprintf("holes=%g/%s", holes, name), func(b *testing.B) {
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					if call(i % n); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("LogProb", func(i int) { _, err = m.LogProb(x.RawRowView(i)) })
		run("Verdict", func(i int) { _, err = m.Verdict(x.RawRowView(i), nil) })
		run("VerdictAndScores", func(i int) { _, err = m.Verdict(x.RawRowView(i), scores) })
		run("Verdict32AndScores", func(i int) { _, err = m.Verdict32(narrow[i*d:][:d], scores) })
		run("Observe", func(i int) { _, err = monitor.Observe(x.RawRowView(i)) })
	}
}
