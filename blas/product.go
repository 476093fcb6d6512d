package blas

import (
	"math/bits"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// A view is a matrix whose entry (i, j) is data[i·row + j·col]. At least one of
// the two strides is 1.
type view struct {
	data     []float64
	row, col int
}

// set makes v the rows×cols matrix op(data). It panics unless data holds all of
// it, since the kernels check no bounds.
func (v *view) set(name string, t blas.Transpose, rows, cols int, data []float64, ld int) {
	switch v.data = data; t {
	case blas.NoTrans:
		v.row, v.col = ld, 1
	case blas.Trans, blas.ConjTrans:
		v.row, v.col, rows, cols = 1, ld, cols, rows
	default:
		panic("blas: illegal transpose")
	}
	if rows < 0 || cols < 0 {
		panic("blas: negative dimension")
	}
	if ld < max(1, cols) {
		panic("blas: bad leading dimension of " + name)
	}
	overflow, last := bits.Mul(uint(rows-1), uint(ld))
	if rows > 0 && cols > 0 && (len(data) < cols || overflow != 0 || last > uint(len(data)-cols)) {
		panic("blas: insufficient length of " + name)
	}
}

// at returns the address of entry (i, j).
func (v *view) at(i, j int) *float64 { return &v.data[i*v.row+j*v.col] }

func (v *view) transpose() { v.row, v.col = v.col, v.row }

// from returns the part of v that starts at entry (i, j).
func (v *view) from(i, j int) view { return view{v.data[i*v.row+j*v.col:], v.row, v.col} }

// A product is the job C = alpha·A·Bᵀ, or C += alpha·A·Bᵀ, for an m×k matrix A
// and an n×k matrix B. Small products take less time than copying a few structs,
// so the serial route fills them in place and passes pointers.
type product struct {
	set     isa.Set
	m, n, k int
	a, b, c view
	alpha   float64
	keep    int       // 1 to add to C, 0 to overwrite it
	part    blas.Uplo // the part of C to compute; for a triangle, B is A
	pairs   bool      // each word holds two float32 values
	single  bool      // multiply in float32
}

// span returns the columns of row i that belong to the product.
func (p *product) span(i int) (lo, hi int) {
	switch p.part {
	case blas.Upper:
		return i, p.n
	case blas.Lower:
		return 0, i + 1
	default:
		return 0, p.n
	}
}

// start deals with beta, and reports whether anything is left to multiply.
func (p *product) start(beta float64) bool {
	if p.m == 0 || p.n == 0 {
		return false
	}
	multiply := p.k > 0 && p.alpha != 0
	if beta == 0 && multiply && p.set != isa.None {
		return true
	}
	p.keep = 1
	for i := 0; i < p.m && beta != 1; i++ {
		lo, hi := p.span(i)
		if row := p.c.data[i*p.c.row:][lo:hi]; beta == 0 {
			clear(row)
		} else {
			vec.Scale(row, beta)
		}
	}
	return multiply
}

// keepAt returns keep for the terms from number k on.
func (p *product) keepAt(k int) int { return min(1, p.keep+k) }

// run computes the product on at most the given number of goroutines.
func (p *product) run(workers int, ahead *blas64.General) {
	if workers = p.usefulWorkers(workers); workers > 1 {
		p.threaded(workers)
	} else {
		p.serial(ahead)
	}
}

func (p *product) serial(ahead *blas64.General) {
	var f fetcher
	f.start(ahead, p)
	if p.suitsDots() {
		p.dots(&f)
	} else {
		p.outer(&f)
	}
}

func ceilDiv(n, unit int) int { return (n + unit - 1) / unit }
func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }

// evenly returns the size, a multiple of unit, that cuts n into the fewest
// nearly equal blocks of at most about limit.
func evenly(n, limit, unit int) int {
	if n <= limit {
		return n
	}
	return roundUp(ceilDiv(n, ceilDiv(n, limit)), unit)
}
