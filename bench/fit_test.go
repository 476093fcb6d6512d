package bench

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/work"
	"github.com/goppca/goppca/ppca"
)

func benchmarkFit(p problem, opt ppca.Options) func(*testing.B) {
	return func(b *testing.B) {
		x := p.matrix(b)
		m, count, err := work.Fit(b.Context(), p.Workload, x, opt)
		require.NoError(b, err)
		require.True(b, m.Summary().Converged, "the fit did not converge")
		loop(b, count.Flops, func() error {
			_, err := ppca.Fit(b.Context(), x, p.K, &opt)
			return err
		})
		b.ReportMetric(float64(m.Summary().Iterations), "iterations")
	}
}

// BenchmarkFit leaves out textbook EM, which takes thousands of iterations on
// these workloads. The scaling study times it.
func BenchmarkFit(b *testing.B) {
	const own = "small,40000x100x10,2000x1000x20,200x10000x10,5000x200x10:missing=0.01,5000x200x10:missing=0.2,2500x1000x5:missing=0.9"
	eachProblem(b, own, func(name string, p problem, be backend.Backend) {
		methods := []ppca.Method{ppca.MethodAuto, ppca.MethodSVD, ppca.MethodGram, ppca.MethodKrylov, ppca.MethodEM}
		if p.Missing > 0 {
			methods = []ppca.Method{ppca.MethodEM}
		}
		for _, method := range methods {
			b.Run(fmt.Sprintf("method=%s/%s", method, name), benchmarkFit(p, ppca.Options{Method: method, Backend: be}))
		}
	})
}

func BenchmarkFactorAnalysis(b *testing.B) {
	eachProblem(b, "small,200x2000x5", func(name string, p problem, be backend.Backend) {
		b.Run(name, benchmarkFit(p, ppca.Options{Noise: ppca.Diagonal, Backend: be}))
	})
}

// BenchmarkIteration's time is that of one EM iteration, read from the reports
// of progress, and not that of the short fit around it.
func BenchmarkIteration(b *testing.B) {
	eachProblem(b, "10000x200x10,10000x200x10:missing=0.2", func(name string, p problem, be backend.Backend) {
		for _, opt := range []ppca.Options{{Groups: 1}, {Groups: 1, Noise: ppca.Diagonal}, {Groups: 4}} {
			b.Run(fmt.Sprintf("noise=%s/groups=%d/%s", opt.Noise, opt.Groups, name), func(b *testing.B) {
				x, total := p.matrix(b), 0.0
				opt.Backend = be
				opt, err := work.Started(b.Context(), x, p.K, opt)
				require.NoError(b, err)
				for b.Loop() {
					seconds, err := work.IterationTime(b.Context(), x, p.K, opt)
					require.NoError(b, err)
					total += seconds
				}
				ns := 1e9 * total / float64(b.N)
				b.ReportMetric(ns, "ns/op")
				b.ReportMetric(work.Iteration(p.Workload).Times(opt.Groups).Flops/ns, "GFLOPS")
			})
		}
	})
}
