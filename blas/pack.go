package blas

import (
	"sync"

	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// panels is a block of A, or of B, as the outer-product kernels read it: in
// groups of 2^shift rows, either packed or where the caller put them.
type panels struct {
	data       []float64
	shift      uint
	narrow     uint // 1 for float32, which has two values to an element of data
	panel      int  // from one group to the next
	lane, step int  // from one row to the next, and from one term to the next
}

// at returns the address of row i, which is even in float32.
func (s *panels) at(i int) *float64 {
	return &s.data[i>>s.shift*s.panel+i&(1<<s.shift-1)*s.lane>>s.narrow]
}

// borrow makes s the part of v from entry (i, k) on, without copying it.
func (s *panels) borrow(v *view, i, k int) {
	s.data, s.panel, s.lane, s.step = v.data[i*v.row+k*v.col:], v.row<<s.shift, v.row, v.col
}

// pack moves n rows and k terms of s into buf, so that each term of a panel is
// contiguous and follows the one before.
func (s *panels) pack(set isa.Set, buf *[]float64, n, k int) {
	src, lanes, width := view{s.data, s.lane, s.step}, set.Lanes(), tunings[set].panel
	s.lane, s.step = 1, width
	s.panel = roundUp(k, 16)*width + 8 // an odd number of cache lines
	s.data = vec.Aligned(buf, ((n-1)>>s.shift+1)*s.panel)
	if s.narrow != 0 && n&(1<<s.shift-1) != 0 {
		clear(s.data[n>>s.shift*s.panel:]) // stale bits might be slow denormals
	}
	if src.row == 1 {
		for j := 0; j < k; j += lanes {
			if s.narrow != 0 {
				packKernel32(set, k-j, n, src.at(0, j), src.col, &s.data[j*width], s.panel)
			} else {
				packKernel(set, k-j, n, src.at(0, j), src.col, &s.data[j*width], s.panel)
			}
		}
		return
	}
	for i := 0; i < n; i += lanes {
		if s.narrow != 0 {
			packTransKernel32(set, n-i, k, src.at(i, 0), src.row, s.at(i), 0)
		} else {
			packTransKernel(set, n-i, k, src.at(i, 0), src.row, s.at(i), 0)
		}
	}
}

// A workspace holds the packed blocks of one goroutine.
type workspace struct{ a, b []float64 }

var (
	workspaces  = sync.Pool{New: func() any { return new(workspace) }}
	partialSums = sync.Pool{New: func() any { return new([]float64) }}
)
