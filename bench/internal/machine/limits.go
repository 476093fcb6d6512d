package machine

import (
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Limits are the highest rates seen with every thread at work, per second.
type Limits struct {
	Flops float64 // float64 operations, in products that fit the cache
	Bytes float64 // read from an array that does not
}

// MeasureLimits spends about two budgets, and size bytes of memory, which must
// be several times the last-level cache.
func MeasureLimits(budget time.Duration, size int) Limits {
	return Limits{computeLimit(budget), readLimit(budget, size)}
}

// ones returns a matrix whose pages are all really there.
func ones(r, c int) blas64.General {
	a := dense.New(r, c)
	for i := range a.Data {
		a.Data[i] = 1
	}
	return a
}

// rate returns the best total rate of workers that each do amount in one call of f.
func rate(budget time.Duration, workers int, amount float64, f func(worker int)) float64 {
	seconds, _ := Best(budget, func() error {
		parallel.Do(workers, f)
		return nil
	})
	return float64(workers) * amount / seconds
}

func computeLimit(budget time.Duration) float64 {
	workers, be := parallel.Workers(0), backend.Default().WithWorkers(1)
	shapes := []struct{ m, n, k, calls int }{{240, 24, 120, 400}, {480, 480, 240, 8}}
	best := 0.0
	for _, s := range shapes {
		a, b := ones(s.m, s.k), ones(s.k, s.n)
		c := make([]blas64.General, workers)
		for w := range c {
			c[w] = ones(s.m, s.n)
		}
		best = max(best, rate(budget/2, workers, 2*float64(s.m*s.n*s.k*s.calls), func(w int) {
			for range s.calls {
				be.Gemm(blas.NoTrans, blas.NoTrans, 1, a, b, 1, c[w])
			}
		}))
	}
	return best
}

func readLimit(budget time.Duration, size int) float64 {
	const streams, piece = 2, 1 << 15
	workers := parallel.Workers(0)
	pieces := max(size/8/piece/streams/workers, 1)
	a := ones(workers*streams*pieces, piece)
	return rate(budget, workers, float64(8*streams*pieces*piece), func(w int) {
		for p := range pieces {
			vec.Dot(dense.Row(a, w*streams*pieces+p), dense.Row(a, (w*streams+1)*pieces+p))
		}
	})
}
