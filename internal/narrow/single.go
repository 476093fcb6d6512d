package narrow

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// A Tile is a centred copy of some float32 rows, padded with zeros to whole panels
// both ways. Its products need an instruction set other than isa.None. The zero
// value is ready to use, and reuses its storage.
type Tile struct {
	cells vec.Table[float32]
	rows  int // that are not padding
	cols  int
	store []float64

	ahead uintptr // the memory to prefetch, which is never read through this
	left  int     // bytes of it
}

// Load sets t to the rows' cells from column j0 on, less shift.
func (t *Tile) Load(rows [][]float32, j0 int, shift []float32) {
	t.rows, t.cols, t.left = len(rows), len(shift), 0
	t.cells = vec.ReuseTable[float32](&t.store, Padded(t.rows), Padded(t.cols)|panel) // an odd number of cache lines
	whole := t.cols &^ (panel - 1)
	for i, row := range rows {
		dst, src := t.cells.Row(i), row[j0:j0+t.cols]
		if whole > 0 {
			centreKernel(isa.Current(), whole, &dst[0], &src[0], &shift[0])
		}
		for j := whole; j < t.cols; j++ {
			dst[j] = src[j] - shift[j]
		}
		clear(dst[t.cols:Padded(t.cols)])
	}
	clear(t.cells.Data[t.rows*t.cells.Cols:])
}

// Expect has the next product prefetch so many cells, from the start of row on.
func (t *Tile) Expect(row []float32, cells int) {
	t.ahead, t.left = uintptr(unsafe.Pointer(unsafe.SliceData(row))), 4*cells
}

// Multiply sets c to the tile, or its transpose, times the first rows of b, plus
// c itself if keep is set. c has b's columns, and its rows are Padded.
func (t *Tile) Multiply(c blas64.General, transposed bool, b vec.Table[float32], keep bool) {
	const longestSum = 512 // terms in float32, which then keeps six digits
	m, k, aRow, aStep := t.rows, t.cols, t.cells.Cols, 1
	if transposed {
		m, k, aRow, aStep = k, m, aStep, aRow
	}
	_, _ = c.Data[(Padded(m)-1)*c.Stride+b.Cols-1], b.Data[k*b.Cols-1]
	set := isa.Current()
	height := max(set.Lanes(), 4) // the kernel's
	pace := (t.left + (m+height-1)/height*k - 1) / ((m + height - 1) / height * k)
	for p := 0; p < k; p += longestSum {
		terms, add := min(longestSum, k-p), 0
		if keep || p > 0 {
			add = 1
		}
		for i := 0; i < m; i += height {
			productKernel(set, b.Cols, terms, &t.cells.Data[i*aRow+p*aStep], aRow, aStep, &b.Data[p*b.Cols], b.Cols, &c.Data[i*c.Stride], c.Stride, 1, add, t.ahead, pace)
			t.ahead += uintptr(pace * terms)
		}
	}
	t.left = 0
}
