package blas

import (
	"sync"
	"unsafe"
)

// panels is a block of A, or of Bᵀ, as the outer-product kernels read it: in
// groups of 2^shift rows, either packed or where the caller put them.
type panels struct {
	data       []float64
	shift      uint
	panel      int // from one group to the next
	lane, step int // from one row to the next, and from one term to the next
}

// at returns the address of row i, which starts a group or, in float32, half of one.
func (s *panels) at(i int) *float64 {
	return &s.data[i>>s.shift*s.panel+i&(1<<s.shift-1)/2]
}

// inPlace returns v as panels without copying it.
func (p *product) inPlace(v view) panels {
	return panels{v.data, p.shift(), v.row << p.shift(), v.row, v.col}
}

// pack copies n rows and k columns of v into buf, so that each term of a panel
// is contiguous and follows the one before.
func (p *product) pack(buf *buffer, v view, n, k int) panels {
	lanes, width := p.set.Lanes(), tunings[p.set].panel
	s := panels{shift: p.shift(), lane: 1, step: width}
	s.panel = (roundUp(k, 16) + 8/width) * width // an odd number of cache lines
	s.data = buf.take(ceilDiv(n, 1<<s.shift) * s.panel)
	if p.single && n&(1<<s.shift-1) != 0 {
		clear(s.data[n>>s.shift*s.panel:]) // stale bits might be slow denormals
	}
	if v.row == 1 {
		for j := 0; j < k; j += lanes {
			if p.single {
				packKernel32(p.set, k-j, n, v.at(0, j), v.col, &s.data[j*width], s.panel)
			} else {
				packKernel(p.set, k-j, n, v.at(0, j), v.col, &s.data[j*width], s.panel)
			}
		}
		return s
	}
	for i := 0; i < n; i += lanes {
		if p.single {
			packTransKernel32(p.set, n-i, k, v.at(i, 0), v.row, s.at(i), 0)
		} else {
			packTransKernel(p.set, n-i, k, v.at(i, 0), v.row, &s.data[i>>s.shift*s.panel+i&(width-1)], 0)
		}
	}
	return s
}

// A buffer is scratch memory that grows on demand.
type buffer struct{ data []float64 }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// take returns n values of unspecified contents that start on a cache line.
func (b *buffer) take(n int) []float64 {
	if len(b.data) < n+8 {
		b.data = make([]float64, n+8)
	}
	skip := -uintptr(unsafe.Pointer(&b.data[0])) % 64 / 8
	return b.data[skip:][:n]
}

// A workspace holds the packed blocks of one goroutine.
type workspace struct{ a, b buffer }

var workspaces = sync.Pool{New: func() any { return new(workspace) }}
