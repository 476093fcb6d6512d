package level3

import (
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Serial is a BLAS that works on the calling goroutine. It is never given a
// trivial product.
type Serial struct {
	Gemm  func(Gemm)
	Syrk  func(Syrk)
	Grain int // the fewest multiplications that repay a goroutine
}

// deep is how many times longer than the result's sides the sums must be before
// they are cut. Each cut needs another copy of the result, and this keeps the
// copies smaller than the operands.
const deep = 4

// SpreadGemm computes g on at most the given number of goroutines, or
// GOMAXPROCS when that is not positive. Where it cuts depends on the shapes and
// that number alone.
func (b *Serial) SpreadGemm(workers int, g Gemm) {
	if g.Trivial() {
		return
	}
	if workers = b.usefulWorkers(workers, g.C.Rows, g.C.Cols, g.Inner()); workers == 1 {
		b.Gemm(g)
		return
	}
	b.halveGemm(workers, g)
}

// SpreadSyrk is SpreadGemm for a Syrk.
func (b *Serial) SpreadSyrk(workers int, s Syrk) {
	if s.Trivial() {
		return
	}
	if workers = b.usefulWorkers(workers, s.C.N, s.C.N/2, s.Inner()); workers == 1 {
		b.Syrk(s)
		return
	}
	b.halveSyrk(workers, s)
}

func (b *Serial) usefulWorkers(workers, m, n, k int) int {
	grains := float64(m) * float64(n) * float64(k) / float64(b.Grain)
	if grains < 2 {
		return 1
	}
	return int(min(grains, float64(parallel.Workers(workers))))
}

func (b *Serial) halveGemm(workers int, g Gemm) {
	m, n, k := g.C.Rows, g.C.Cols, g.Inner()
	share := [2]int{workers / 2, workers - workers/2}
	cut := func(size int, part func(lo, hi int) Gemm) [2]Gemm {
		h := size * share[0] / workers
		return [2]Gemm{part(0, h), part(h, size)}
	}
	var parts [2]Gemm
	byTerms := k >= deep*max(m, n)
	switch {
	case byTerms:
		parts = cut(k, g.Terms)
		parts[1].Beta, parts[1].C = 0, dense.New(m, n)
	case m >= n:
		parts = cut(m, g.Rows)
	default:
		parts = cut(n, g.Cols)
	}
	parallel.Do(2, func(i int) { b.SpreadGemm(share[i], parts[i]) })
	if byTerms {
		for i := range m {
			vec.Axpy(dense.Row(g.C, i), 1, dense.Row(parts[1].C, i))
		}
	}
}

func (b *Serial) halveSyrk(workers int, s Syrk) {
	n, k := s.C.N, s.Inner()
	share := [2]int{workers / 2, workers - workers/2}
	if k < deep*n {
		first, second, between := s.Cut(n / 2)
		parallel.Do(2, func(i int) {
			if i == 0 {
				b.SpreadGemm(share[0], between)
				return
			}
			b.SpreadSyrk(share[1], first)
			b.SpreadSyrk(share[1], second)
		})
		return
	}
	h := k * share[0] / workers
	parts := [2]Syrk{s.Terms(0, h), s.Terms(h, k)}
	parts[1].Beta, parts[1].C.Stride, parts[1].C.Data = 0, n, make([]float64, n*n)
	parallel.Do(2, func(i int) { b.SpreadSyrk(share[i], parts[i]) })
	for i := range n {
		vec.Axpy(TriangleRow(s.C, i), 1, TriangleRow(parts[1].C, i))
	}
}
