package blas

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
)

// A fetcher paces the prefetching of a matrix. The kernels spend one credit on
// each vector multiply-add, and when none is left they prefetch the next burst
// and earn its cost. Nothing is ever read through the addresses. The layout is
// repeated in _gen/ahead.go.
type fetcher struct {
	credit, cost  int
	next, end     uintptr // what is left of the current row
	width, stride uintptr // of a row, in bytes
	rows          int     // rows left, with the current one
}

const burstBytes = 256

// start sets f to cover ahead, which may be nil, in the time that p takes.
func (f *fetcher) start(ahead *blas64.General, p *product) {
	if ahead == nil || ahead.Rows <= 0 || ahead.Cols <= 0 || len(ahead.Data) == 0 {
		f.credit = math.MaxInt
		return
	}
	rows, cols := ahead.Rows, ahead.Cols
	if ahead.Stride == cols {
		rows, cols = 1, rows*cols
	}
	cols = min(cols, len(ahead.Data)) + 7 // a row may straddle one more cache line
	work := p.terms() / float64(p.set.Lanes())
	if p.single {
		work /= 2
	}
	f.credit, f.width, f.stride, f.rows = -1, uintptr(8*cols), uintptr(8*ahead.Stride), rows
	f.cost = int(work / float64(rows*ceilDiv(8*cols, burstBytes)))
	f.next = uintptr(unsafe.Pointer(&ahead.Data[0]))
	f.end = f.next + f.width
}

// terms returns the number of scalar multiply-adds in the product.
func (p *product) terms() float64 {
	terms := float64(p.m) * float64(p.n) * float64(p.k)
	if p.part != blas.All {
		return terms / 2
	}
	return terms
}
