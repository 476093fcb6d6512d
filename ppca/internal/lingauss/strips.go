package lingauss

import (
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// ScalarCost is the time of a step of a plain Go loop, in vectorised
// multiply-adds.
const ScalarCost = 32

// Share returns how many of the workers are worth waking for the given number
// of vectorised multiply-adds.
func Share(workers, work int) int { return parallel.Useful(max(1, workers), float64(work)) }

// shareFeatures is Share for a few sweeps over a k×d matrix.
func shareFeatures(workers, d, k int) int { return Share(workers, d*(k+2)*(k+2*ScalarCost)) }

// eachStrip gives each worker a run of the d features, and calls f on strips
// [j0, j1) of it so narrow that a few matrices of k rows stay in the cache.
func eachStrip(workers, d, k int, f func(worker, j0, j1 int)) {
	const cells = 8 << 10
	data.Blocks(d, workers, max(96, cells/(k+1)/24*24), f)
}

// A scratch is storage for the work on one strip.
type scratch [3][]float64

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }
func (s *scratch) free()   { scratches.Put(s) }

// sumStrips is eachStrip for an f that adds to an r×c matrix. It returns the total.
func sumStrips(workers, d, k, r, c int, f func(sum blas64.General, j0, j1 int)) blas64.General {
	sums := dense.New(workers*r, c)
	eachStrip(workers, d, k, func(w, j0, j1 int) { f(dense.Rows(sums, w*r, (w+1)*r), j0, j1) })
	total := dense.Rows(sums, 0, r)
	for w := 1; w < workers; w++ {
		vec.Axpy(total.Data, 1, dense.Rows(sums, w*r, (w+1)*r).Data)
	}
	return total
}

// zeroed is dense.Zeroed on as many of the workers as it repays.
func zeroed(workers int, x []float64, n int) []float64 {
	if cap(x) < n {
		return make([]float64, n)
	}
	data.Blocks(n, Share(workers, n*parallel.MemoryCost/2), n, func(_, lo, hi int) { clear(x[lo:hi]) })
	return x[:n]
}
