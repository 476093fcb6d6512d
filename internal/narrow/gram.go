// Package narrow multiplies float32 and 8-bit data in its own precision, at two
// to eight times the rate of float64. Results are added up in float64.
package narrow

import (
	"math/bits"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Rows are packed into panels that are one vector wide. A word of a panel holds one
// column's cells in one, two or four rows, which is what the instructions multiply.
const (
	group     = 16 // columns that a packing kernel takes: a cache line of words
	groupRows = 8  // and rows

	stripGroups = 64 // groups packed at a time, so that their rows stay in L2
)

// A tuning describes the kernels of an instruction set.
type tuning struct {
	height      int     // rows of a tile
	depth       int     // words of integers in a panel's column, so that a panel stays in L1
	block       int     // words that stay in L2
	integerTile int     // panels across a tile of integers
	wordBytes   int     // rows of bytes in a word
	byteBias    float64 // what int8Kernel takes from one operand

	// The rates of the products, as multiples of that in float64.
	byteSpeedup, int16Speedup float64
}

var tunings = [...]tuning{
	isa.AVX512: {height: 8, depth: 512, block: 124 << 10, integerTile: 3, wordBytes: 4, byteBias: 128, byteSpeedup: 7, int16Speedup: 3.5},
	isa.AVX2:   {height: 4, depth: 256, block: 62 << 10, integerTile: 2, wordBytes: 2, byteSpeedup: 3.4, int16Speedup: 3.2},
	isa.NEON:   {height: 4, block: 62 << 10},
}

func tuned() *tuning { return &tunings[isa.Current()] }

// panelWidth returns the columns of a panel.
func panelWidth() int { return 2 * isa.Current().Lanes() }

// Speedups returns the rates of AddBytes and AddQuantised, as multiples of that of
// a product in float64.
func Speedups() (bytes, quantised float64) { return tuned().byteSpeedup, tuned().int16Speedup }

// PackedCells returns the room that a Gram takes for each column, in float64 values.
func PackedCells() int { return tuned().depth / 2 }

// Serves reports whether this package's products may stand in for those of be,
// which is so if they are this module's own.
func Serves(be backend.Backend) bool { return isa.Current() != isa.None && be.Info().Name == "simd" }

// Padded rounds n up to whole groups of columns.
func Padded(n int) int { return (n + group - 1) / group * group }

// A Gram adds XᵀX, for blocks of rows X, to the upper triangle of a sum whose order is
// Padded. The rest of the sum is left unspecified. It may read a row's spare capacity, to
// no effect. The zero value is ready to use, and reuses its storage.
type Gram struct {
	Prefetcher

	d      int
	words  []int32 // the panels
	stride int     // from one panel to the next, in words
	tails  any     // the rows of a short last group, as a [][]T

	wordStore, stateStore, tailStore, sumStore []float64
}

// A Prefetcher names memory for a product to draw into the cache.
type Prefetcher struct {
	ahead uintptr // nothing is ever read through it
	left  int     // bytes
}

// Expect has the next product prefetch so many bytes.
func (p *Prefetcher) Expect(start uintptr, bytes int) { p.ahead, p.left = start, bytes }

// pace returns the bytes from each of so many prefetches to the next.
func (p *Prefetcher) pace(prefetches int) int {
	const lineBytes = 64
	return min((max(p.left, 0)+prefetches-1)/prefetches, lineBytes)
}

// advance moves on by so many prefetches, and returns the pace from there: 0 at the end.
func (p *Prefetcher) advance(prefetches, pace int) int {
	if p.Expect(p.ahead+uintptr(prefetches*pace), p.left-prefetches*pace); p.left <= 0 {
		return 0
	}
	return pace
}

// An integerState is what packing integers keeps for a group of columns. The layout is
// repeated in blas/_gen/integer.go.
type integerState struct {
	shift         [group]float32
	_             [4][group]float32 // a run's sum, squares, peak and scale, which only the kernels use
	total, excess [group]int32
	totals        [ColumnSums][group]float64
}

// aligned returns n values of unspecified contents that start on a cache line.
func aligned[T any](buf *[]float64, n int) []T {
	var value T
	cells := vec.Aligned(buf, (n*int(unsafe.Sizeof(value))+7)/8)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(cells))), n)
}

func address[T any](p *T) *byte { return (*byte)(unsafe.Pointer(p)) }

// reset makes room for so many words of each of d columns, and returns a blank state for
// each group of them.
func reset[S any](g *Gram, d, words int) []S {
	if _, integers := any((*S)(nil)).(*integerState); integers && !isa.IntegerDots() || isa.Current() == isa.None {
		panic("narrow: the processor has no such kernel")
	}
	g.d, g.stride = d, Padded(words*panelWidth())|group // an odd number of cache lines
	g.words = aligned[int32](&g.wordStore, Padded(d)/panelWidth()*g.stride)
	states := aligned[S](&g.stateStore, Padded(d)/group)
	clear(states)
	return states
}

// at returns the given word of column j.
func (g *Gram) at(j, word int) *int32 {
	width := panelWidth()
	return &g.words[j>>bits.TrailingZeros(uint(width))*g.stride+word*width+j&(width-1)]
}

// A strip is some groups of columns, and the rows that hold their cells from column j0 on.
type strip[T any] struct {
	first, groups int
	rows          [][]T
	j0            int
}

// from returns the address of the slices that a kernel takes, from rows[i] on.
func (s *strip[T]) from(i int) *byte { return address(&s.rows[i : i+groupRows][0]) }

// eachStrip shares the columns among the workers. The kernels read whole groups, so if
// a row has no room for the last, its cells are copied.
func eachStrip[T vec.Number](g *Gram, rows [][]T, workers int, f func(strip[T])) {
	groups := Padded(g.d) / group
	readable := groups
	for _, row := range rows {
		if _ = row[g.d-1]; cap(row) < groups*group {
			readable = groups - 1
		}
	}
	workers = min(workers, groups)
	parallel.Do(workers, func(w int) {
		lo, hi := parallel.Span(groups, workers, w)
		whole := min(hi, readable)
		for ; lo < whole; lo += stripGroups {
			f(strip[T]{lo, min(stripGroups, whole-lo), rows, lo * group})
		}
		if whole < hi {
			f(strip[T]{whole, 1, copyTails(g, rows, whole*group, g.d, group, 0), 0})
		}
	})
}

// copyTails returns cells [lo, hi) of the rows, and then blanks up to the given length.
func copyTails[T vec.Number](g *Gram, rows [][]T, lo, hi, length int, blank T) [][]T {
	cells := aligned[T](&g.tailStore, len(rows)*length)
	cells[0] = blank
	for n := 1; n < len(cells); {
		n += copy(cells[n:], cells[:n])
	}
	tails, _ := g.tails.([][]T)
	tails = slices.AppendSeq(tails[:0], slices.Chunk(cells, length))
	for i, row := range rows {
		copy(tails[i], row[lo:hi])
	}
	g.tails = tails
	return tails
}

// A packing describes the words in the panels: so many runs of k, for one of the kernels.
type packing struct {
	cellBytes int // 4, 2 or 1
	runs, k   int
	alpha     float64
}

// multiply adds the packed products to sum. Each entry is one worker's, so the
// result does not depend on their number.
func (g *Gram) multiply(sum blas64.General, workers int, p packing) {
	const taskRows = 2 * group
	_ = sum.Data[(Padded(g.d)-1)*(sum.Stride+1)]
	set, width, height, tile := isa.Current(), panelWidth(), tuned().height, tuned().integerTile
	if p.cellBytes == 4 {
		tile = 3
	}
	panels, block, down := (g.d+width-1)/width, max(tuned().block/g.stride/tile, 1)*tile, (g.d+taskRows-1)/taskRows
	steps, pace := p.runs*p.k/2, 0 // prefetches in a tile, and the bytes between them
	if workers == 1 {              // or else they would reach the wrong core
		pace = g.pace(max(steps*(g.d/height+1)*(panels+tile)/(2*tile), 1))
	}
	parallel.Each(min(workers, down), (panels+block-1)/block*down, func(task int) {
		var partial [25 * group]int32
		scratch := &partial[-uintptr(unsafe.Pointer(&partial))/4%group]
		right, top := panels-task/down*block, task%down*taskRows
		for i := top; i < min(top+taskRows, right*width, g.d); i += height {
			left := max(right-block, i/width)
			a, b, c := g.at(i, 0), g.at(left*width, 0), &sum.Data[i*sum.Stride+left*width]
			ahead, n := g.ahead, right-left
			switch p.cellBytes {
			case 4:
				floatKernel(set, n, p.runs, p.k, a, b, g.stride, c, sum.Stride, p.alpha, scratch, ahead, pace)
			case 2:
				int16Kernel(set, n, p.runs, p.k, a, b, g.stride, c, sum.Stride, p.alpha, scratch, ahead, pace)
			default:
				int8Kernel(set, n, p.runs, p.k, a, b, g.stride, c, sum.Stride, p.alpha, scratch, ahead, pace)
			}
			if pace > 0 {
				pace = g.advance((n+tile-1)/tile*steps, pace)
			}
		}
	})
	g.left = 0
}

// pad appends a blank row to rows until they are a multiple of unit.
func pad[T any](rows [][]T, unit int, blank func() []T) [][]T {
	if short := (unit - len(rows)%unit) % unit; short > 0 {
		return append(rows, slices.Repeat([][]T{blank()}, short)...)
	}
	return rows
}
