// Package narrow multiplies float32 and 8-bit data in its own precision, at two
// to eight times the rate of float64. Results are added up in float64.
package narrow

import (
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Rows are packed into panels of 16 columns. A word of a panel holds one column's
// cells in two or four rows, which is what the dot-product instructions take.
const (
	panel = 16 // columns, and words in a cache line
	group = 8  // rows that a packing kernel takes

	blockPanels = 15 // panels that stay in L2
	stripPanels = 64 // panels packed at a time, so that their rows stay in L2
)

// A tuning describes the integer kernels of an instruction set.
type tuning struct {
	depth     int     // lines in a panel, so that one stays in L1
	wordBytes int     // rows of bytes in a word
	byteBias  float64 // what int8Kernel takes from one operand

	// The rates of the products, as multiples of that in float64.
	byteSpeedup, int16Speedup float64
}

var tunings = [...]tuning{
	isa.AVX512: {depth: 512, wordBytes: 4, byteBias: 128, byteSpeedup: 7, int16Speedup: 3.5},
	isa.AVX2:   {depth: 256, wordBytes: 2, byteSpeedup: 2.9, int16Speedup: 2.7},
}

func tuned() *tuning { return &tunings[isa.Current()] }

// Speedups returns the rates of AddBytes and AddQuantised, as multiples of that of
// a product in float64.
func Speedups() (bytes, quantised float64) { return tuned().byteSpeedup, tuned().int16Speedup }

// PackedCells returns the room that a Gram takes for each column, in float64 values.
func PackedCells() int { return tuned().depth / 2 }

// Serves reports whether this package's products may stand in for those of be,
// which is so if they are this module's own.
func Serves(be backend.Backend) bool { return isa.Current() != isa.None && be.Info().Name == "simd" }

// Padded rounds n up to whole panels.
func Padded(n int) int { return (n + panel - 1) / panel * panel }

// A Gram adds XᵀX, for blocks of rows X, to the upper triangle of a sum whose
// order is Padded. The rest of the sum is left unspecified. It needs
// isa.IntegerDots. The zero value is ready to use, and reuses its storage.
type Gram struct {
	d      int
	words  []int32 // the panels
	stride int     // from one panel to the next, in words
	states []panelState
	tails  any // the rows of a short last panel, as a [][]T

	wordStore, stateStore, tailStore []float64
}

// A panelState is what packing keeps for each column of a panel. The layout is
// repeated in blas/_gen/integer.go.
type panelState struct {
	shift, sum, squares, peak, scale [panel]float32
	total                            [panel]int32
}

// aligned returns n values of unspecified contents that start on a cache line.
func aligned[T any](buf *[]float64, n int) []T {
	var value T
	cells := vec.Aligned(buf, (n*int(unsafe.Sizeof(value))+7)/8)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(cells))), n)
}

// reset makes room for so many vectors of each panel, and checks what the kernels cannot.
func reset[T any](g *Gram, sum blas64.General, rows [][]T, d, vectors int) {
	if !isa.IntegerDots() {
		panic("narrow: the processor has no integer dot products")
	}
	_ = sum.Data[(Padded(d)-1)*sum.Stride+Padded(d)-1]
	for _, row := range rows {
		_ = row[d-1]
	}
	g.d, g.stride = d, (vectors|1)*panel // an odd number of cache lines
	g.states = aligned[panelState](&g.stateStore, Padded(d)/panel)
	g.words = aligned[int32](&g.wordStore, len(g.states)*g.stride)
	clear(g.states)
}

// A strip is some panels, and the rows that hold their cells from column j0 on.
type strip[T any] struct {
	first, panels int
	rows          [][]T
	j0            int
}

// eachStrip shares the panels among the workers. The kernels read whole panels, so a
// last one that is short gets a copy of its cells, followed by zeros.
func eachStrip[T any](g *Gram, rows [][]T, workers int, f func(strip[T])) {
	workers = min(workers, len(g.states))
	parallel.Do(workers, func(w int) {
		lo, hi := parallel.Span(len(g.states), workers, w)
		whole := min(hi, g.d/panel)
		for ; lo < whole; lo += stripPanels {
			f(strip[T]{lo, min(stripPanels, whole-lo), rows, lo * panel})
		}
		if whole == hi {
			return
		}
		cells := aligned[T](&g.tailStore, len(rows)*panel)
		clear(cells)
		tails, _ := g.tails.([][]T)
		tails = tails[:0]
		for i, row := range rows {
			tails = append(tails, cells[i*panel:][:panel])
			copy(tails[i], row[whole*panel:g.d])
		}
		g.tails = tails
		f(strip[T]{whole, 1, tails, 0})
	})
}

// groupAt returns the address of a group of slices, from rows[i] on.
func groupAt[T any](rows [][]T, i int) *byte { return (*byte)(unsafe.Pointer(&rows[i : i+group][0])) }

func (g *Gram) state(p int) *byte { return (*byte)(unsafe.Pointer(&g.states[p])) }

// multiply adds the packed products to sum. Each entry is one worker's, so the
// result does not depend on their number.
func (g *Gram) multiply(sum blas64.General, workers, runs, k int, bytes bool) {
	const taskPanels = 2 // of rows
	set, panels := isa.Current(), len(g.states)
	down := (panels + taskPanels - 1) / taskPanels
	parallel.Each(min(workers, down), (panels+blockPanels-1)/blockPanels*down, func(task int) {
		var partial [25 * panel]float32
		scratch := &partial[-uintptr(unsafe.Pointer(&partial))/4%panel]
		right, top := panels-task/down*blockPanels, task%down*taskPanels
		for i := top * panel; i < min(min(top+taskPanels, right)*panel, g.d); i += set.Lanes() {
			left := max(right-blockPanels, i/panel)
			a, b, c := &g.words[i/panel*g.stride+i%panel], &g.words[left*g.stride], &sum.Data[i*sum.Stride+left*panel]
			if bytes {
				int8Kernel(set, right-left, runs, k, a, b, g.stride, c, sum.Stride, scratch)
			} else {
				int16Kernel(set, right-left, runs, k, a, b, g.stride, c, sum.Stride, scratch)
			}
		}
	})
}

// pad appends a blank row to rows until they are a multiple of unit.
func pad[T any](rows [][]T, unit int, blank func() []T) [][]T {
	if short := (unit - len(rows)%unit) % unit; short > 0 {
		return append(rows, slices.Repeat([][]T{blank()}, short)...)
	}
	return rows
}
