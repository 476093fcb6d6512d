package vec

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// A Table is a row-major matrix whose rows are whole cache lines, without gaps.
type Table[T Float] struct {
	Rows, Cols int
	Data       []T
}

// Line returns how many values of T fill a cache line.
func Line[T Float]() int { return 64 / int(unsafe.Sizeof(T(0))) }

// ReuseTable returns a table of unspecified contents with room for cols columns,
// stored in *buf as by Aligned.
func ReuseTable[T Float](buf *[]float64, rows, cols int) Table[T] {
	lines := (cols + Line[T]() - 1) / Line[T]()
	cells := Aligned(buf, rows*lines*Line[float64]())
	cols = lines * Line[T]()
	return Table[T]{rows, cols, unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(cells))), rows*cols)}
}

// Row returns row i.
func (t *Table[T]) Row(i int) []T { return t.Data[i*t.Cols:][:t.Cols] }

// From returns the rows from row i on.
func (t *Table[T]) From(i int) Table[T] { return Table[T]{t.Rows - i, t.Cols, t.Data[i*t.Cols:]} }

// tableStrip is the number of rows that stay in L1 while a table is transposed.
const tableStrip = 64

// SetColumns sets rows [lo, hi) to those columns of v, followed by zeros.
func (t *Table[T]) SetColumns(v blas64.General, lo, hi int) {
	for ; lo < hi; lo += tableStrip {
		strip := t.Data[lo*t.Cols : min(lo+tableStrip, hi)*t.Cols]
		clear(strip)
		for l := range v.Rows {
			for i, x := range dense.Row(v, l)[lo:min(lo+tableStrip, hi)] {
				strip[i*t.Cols+l] = T(x)
			}
		}
	}
}

// Columns sets columns [lo, hi) of dst to those rows times alpha.
func (t *Table[T]) Columns(dst blas64.General, lo, hi int, alpha float64) {
	for ; lo < hi; lo += tableStrip {
		strip := t.Data[lo*t.Cols:]
		for l := range dst.Rows {
			out := dense.Row(dst, l)[lo:min(lo+tableStrip, hi)]
			for i := range out {
				out[i] = alpha * float64(strip[i*t.Cols+l])
			}
		}
	}
}

// AddLines adds x, which is whole cache lines, to y.
func AddLines[T Float](y, x []T) {
	one := SparseRows[T]{N: 1, Starts: []int32{0, 1}, Index: []int32{0}, Step: 1, Values: []T{1}}
	for i := 0; i < len(x); i += callLimit {
		n := min(callLimit, len(x)-i)
		one.Gather(Table[T]{1, n, y[i:]}, Table[T]{1, n, x[i:]})
	}
}

// SparseRows are the stored cells of N rows of a sparse matrix. Its indices may be the
// low words of wider ones, which lie Step apart.
type SparseRows[T Float] struct {
	N      int
	Starts []int32 // of each row and of the next; only their differences count, modulo 2³²
	Index  []int32 // the column of each cell, and perhaps those of later rows
	Step   int
	Values []T
}

// Len returns the number of cells in row i.
func (r *SparseRows[T]) Len(i int) int {
	return int(uint32(r.Starts[(i+1)*r.Step] - r.Starts[i*r.Step]))
}

// Column returns the column of Values[e].
func (r *SparseRows[T]) Column(e int) int { return int(r.Index[e*r.Step]) }

// Gather adds to y the product of the rows and the table. For each cell e of row i,
//
//	y[i] += Values[e] · table[Column(e)]
func (r *SparseRows[T]) Gather(y, table Table[T]) { r.multiply(y, table, false) }

// Scatter is the transpose of Gather. For each cell e of row i,
//
//	table[Column(e)] += Values[e] · y[i]
func (r *SparseRows[T]) Scatter(table, y Table[T]) { r.multiply(y, table, true) }

func (r *SparseRows[T]) multiply(y, table Table[T], scatter bool) {
	cells := 0
	for i := range r.N {
		cells += r.Len(i)
	}
	if cells != len(r.Values) || y.Cols != table.Cols {
		panic("vec: sparse rows do not match their values or their table")
	}
	set := isa.Current()
	if set == isa.None || table.Cols == 0 || cells == 0 {
		r.multiplyPlainly(y, table, scatter)
		return
	}
	address := func(x []T, n int) *byte { return (*byte)(unsafe.Pointer(&x[:n:len(x)][0])) }
	const latency = 16 // cells that are multiplied while a row of the table arrives
	lines, ahead := table.Cols/Line[T](), min(latency, (len(r.Index)-1)/r.Step-(cells-1))
	a, t, values := address(y.Data, r.N*y.Cols), address(table.Data, table.Rows*table.Cols), address(r.Values, cells)
	starts, index, stray := &r.Starts[0], &r.Index[: (cells-1)*r.Step+1 : len(r.Index)][0], 0
	switch single := unsafe.Sizeof(T(0)) == 4; {
	case scatter && single:
		rowScatterKernel32(set, r.N, lines, a, t, table.Rows, starts, index, r.Step, ahead, values, &stray)
	case scatter:
		rowScatterKernel(set, r.N, lines, a, t, table.Rows, starts, index, r.Step, ahead, values, &stray)
	case single:
		rowGatherKernel32(set, r.N, lines, a, t, table.Rows, starts, index, r.Step, ahead, values, &stray)
	default:
		rowGatherKernel(set, r.N, lines, a, t, table.Rows, starts, index, r.Step, ahead, values, &stray)
	}
	if stray != 0 {
		panic("vec: a sparse row leaves the table")
	}
}

func (r *SparseRows[T]) multiplyPlainly(y, table Table[T], scatter bool) {
	for i, e := 0, 0; i < r.N; i++ {
		for end := e + r.Len(i); e < end; e++ {
			to, from := y.Row(i), table.Row(r.Column(e))
			if scatter {
				to, from = from, to
			}
			for l, x := range from {
				to[l] += r.Values[e] * x
			}
		}
	}
}
