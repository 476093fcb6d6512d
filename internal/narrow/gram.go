// Package narrow multiplies float32 and 8-bit data in its own precision, at two
// to eight times the rate of float64. Results are added up in float64.
package narrow

import (
	"math"
	"slices"
	"sync/atomic"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Rows are packed into panels of 16 columns. A word of a panel holds one column's
// cells in two or four rows, which is what the dot-product instructions take.
const (
	panel = 16 // columns, and words in a vector
	group = 8  // rows that a packing kernel takes

	depth       = 512 // vectors in a panel, so that one stays in L1
	blockPanels = 15  // panels that stay in L2
	stripPanels = 64  // panels packed at a time, so that their rows stay in L2
)

// PackedCells is the room that a Gram takes for each column, in float64 values.
const PackedCells = depth / 2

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

	wordStore, stateStore []float64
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

// A strip is some panels that have the same mask of columns.
type strip struct{ first, panels, mask int }

// eachStrip shares the panels among the workers.
func (g *Gram) eachStrip(workers int, f func(strip)) {
	workers = min(workers, len(g.states))
	parallel.Do(workers, func(w int) {
		lo, hi := parallel.Span(len(g.states), workers, w)
		whole := min(hi, g.d/panel)
		for ; lo < whole; lo += stripPanels {
			f(strip{lo, min(stripPanels, whole-lo), 1<<panel - 1})
		}
		if whole < hi {
			f(strip{whole, 1, 1<<(g.d%panel) - 1})
		}
	})
}

// groupAt returns the address of a group of slices, from rows[i] on.
func groupAt[T any](rows [][]T, i int) *byte { return (*byte)(unsafe.Pointer(&rows[i : i+group][0])) }

func (g *Gram) state(s strip) *byte { return (*byte)(unsafe.Pointer(&g.states[s.first])) }

// multiply adds the packed products to sum. Each entry is one worker's, so the
// result does not depend on their number.
func (g *Gram) multiply(sum blas64.General, workers, runs, k int, bytes bool) {
	const taskPanels = 2 // of rows
	panels := len(g.states)
	down := (panels + taskPanels - 1) / taskPanels
	var taken atomic.Int64
	parallel.Do(min(workers, down), func(int) {
		var partial [25 * panel]float32
		scratch := &partial[-uintptr(unsafe.Pointer(&partial))/4%panel]
		for {
			task := int(taken.Add(1)) - 1
			right, top := panels-task/down*blockPanels, task%down*taskPanels
			if right <= 0 {
				return
			}
			for i := top * panel; i < min(min(top+taskPanels, right)*panel, g.d); i += group {
				left := max(right-blockPanels, i/panel)
				a, b, c := &g.words[i/panel*g.stride+i%panel], &g.words[left*g.stride], &sum.Data[i*sum.Stride+left*panel]
				if bytes {
					int8Kernel(isa.AVX512, right-left, runs, k, a, b, g.stride, c, sum.Stride, scratch)
				} else {
					int16Kernel(isa.AVX512, right-left, runs, k, a, b, g.stride, c, sum.Stride, scratch)
				}
			}
		}
	})
}

// ByteRows is the most rows that AddBytes takes.
const ByteRows = 4 * depth

// AddBytes adds rows of len(totals) cells exactly, on so many goroutines. With u
// the cells less the least value of their type, it adds uᵢ·(uⱼ − 128) to entry
// (i, j) of sum and uⱼ to totals[j]. CentreBytes makes a scatter matrix of those.
// It may append to rows.
func AddBytes[T int8 | uint8](g *Gram, sum blas64.General, totals []float64, rows [][]T, workers int) {
	least, flip := Least[T](), 0
	if least < 0 {
		flip = ^int(^uint(0) / 0xff * 0x7f) // the sign bit of every byte
	}
	rows = pad(rows, group, func() []T { return slices.Repeat([]T{least}, len(totals)) })
	reset(g, sum, rows, len(totals), len(rows)/4)
	g.eachStrip(workers, func(s strip) {
		for i := 0; i < len(rows); i += group {
			interleaveKernel(isa.AVX512, s.panels, groupAt(rows, i), s.first*panel, s.mask, g.state(s), &g.words[s.first*g.stride+i/4*panel], 4*g.stride, flip)
		}
	})
	for j := range totals {
		totals[j] += float64(g.states[j/panel].total[j%panel])
	}
	g.multiply(sum, workers, 1, len(rows)/4, true)
}

// Least returns the least value of T.
func Least[T int8 | uint8]() T {
	if ^T(0) < 0 {
		return ^T(math.MaxInt8)
	}
	return 0
}

// CentreBytes turns the sums that AddBytes made of n rows into Σ(u − shift)(u − shift)ᵀ.
// For a shift of whole numbers, nothing is rounded.
func CentreBytes(sum blas64.General, totals, shift []float64, n int) {
	for i, total := range totals {
		row := dense.Row(sum, i)[i:len(totals)]
		floats.AddConst(128*total, row)
		vec.Axpy(row, -shift[i], totals[i:])
		vec.Axpy(row, float64(n)*shift[i]-total, shift[i:])
	}
}

// pad appends a blank row to rows until they are a multiple of unit.
func pad[T any](rows [][]T, unit int, blank func() []T) [][]T {
	if short := (unit - len(rows)%unit) % unit; short > 0 {
		return append(rows, slices.Repeat([][]T{blank()}, short)...)
	}
	return rows
}
