package narrow

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// A Tile is some rows in float32: a centred copy, or the caller's own. Its products
// need an instruction set other than isa.None. The zero value is ready to use, and
// reuses its storage.
type Tile struct {
	cells              []float32 // whole groups of them are readable both ways
	rows, cols, stride int
	store              []float64

	Prefetcher
}

// Reset makes t a copy of the given shape. Each row is then to be set.
func (t *Tile) Reset(rows, cols int) {
	t.rows, t.cols, t.stride, t.left = rows, cols, Padded(cols)|group, 0 // an odd number of cache lines
	t.cells = aligned[float32](&t.store, Padded(rows)*t.stride)
	clear(t.cells[rows*t.stride:])
}

// Borrow makes t the rows that lie stride apart in cells, until Return. It fails if
// cells is too short for whole groups.
func (t *Tile) Borrow(cells []float32, rows, cols, stride int) (ok bool) {
	t.cells, t.rows, t.cols, t.stride, t.left = cells, rows, cols, stride, 0
	return len(cells) >= (Padded(rows)-1)*stride+Padded(cols)
}

// Return lets go of what was borrowed.
func (t *Tile) Return() { t.cells = nil }

// SetRow sets row i of t to src less shift.
func SetRow[T vec.Float](t *Tile, i int, src, shift []T) {
	dst, whole := t.cells[i*t.stride:], t.cols&^(group-1)
	src, shift = src[:t.cols], shift[:t.cols]
	if from, by := unsafe.Pointer(&src[0]), unsafe.Pointer(&shift[0]); unsafe.Sizeof(src[0]) == 4 {
		centreKernel(isa.Current(), whole, &dst[0], (*float32)(from), (*float32)(by))
	} else {
		narrowKernel(isa.Current(), whole, &dst[0], (*float64)(from), (*float64)(by))
	}
	for j := whole; j < t.cols; j++ {
		dst[j] = float32(src[j] - shift[j])
	}
	clear(dst[t.cols:Padded(t.cols)])
}

// Multiply sets c to the tile, or its transpose, times the first rows and so many
// columns of b, plus c itself if keep is set. It may also write the other columns of
// c, which has b's, and the rows up to a Padded number.
func (t *Tile) Multiply(c blas64.General, transposed bool, b vec.Table[float32], cols int, keep bool) {
	const (
		longestSum = 512     // terms in float32, which then keeps six digits
		callTerms  = 1 << 19 // multiplications in a call, which cannot be preempted
	)
	m, k, aRow, aStep := t.rows, t.cols, t.stride, 1
	if transposed {
		m, k, aRow, aStep = k, m, aStep, aRow
	}
	_, _, _ = c.Data[(Padded(m)-1)*c.Stride+b.Cols-1], b.Data[k*b.Cols-1], b.Row(0)[cols-1]
	set := isa.Current()
	height, lanes := max(set.Lanes(), 4), 2*set.Lanes() // the kernel's
	cols = (cols + lanes - 1) / lanes * lanes
	// The kernel's tiles are up to three strips wide, and one of a single strip is slow.
	strip, first := 2*height, cols
	if cols > 3*strip && cols%(3*strip) == strip {
		first -= 2 * strip
	}
	m = (m + height - 1) / height * height
	steps := m / height * ((first + 3*strip - 1) / (3 * strip)) // for each term
	pace, slab := (t.left+steps*k-1)/(steps*k), max(callTerms/(min(k, longestSum)*cols)&^(group-1), group)
	for p := 0; p < k; p += longestSum {
		terms, add := min(longestSum, k-p), 0
		if keep || p > 0 {
			add = 1
		}
		for i := 0; i < m; i += slab {
			rows, a, out := min(slab, m-i), &t.cells[i*aRow+p*aStep], c.Data[i*c.Stride:]
			productKernel(set, rows, first, terms, a, aRow, aStep, &b.Data[p*b.Cols], b.Cols, &out[0], c.Stride, 1, add, t.ahead, pace)
			if t.ahead += uintptr(pace * terms * steps * rows / m); first < cols {
				productKernel(set, rows, cols-first, terms, a, aRow, aStep, &b.Data[p*b.Cols+first], b.Cols, &out[first], c.Stride, 1, add, t.ahead, 0)
			}
		}
	}
	t.left = 0
}
