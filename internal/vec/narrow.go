package vec

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// A Number is a type that data may be stored in.
type Number interface {
	float64 | float32 | int8 | uint8 | int16 | uint16
}

// A Float is a type that arithmetic is done in.
type Float interface{ float64 | float32 }

// widenUnit is the number of values that the widening kernels take at a time.
const widenUnit = 8

// Widen converts src to float64, which rounds nothing.
func Widen[T Number](dst []float64, src []T) {
	kernel := widenFloat32Kernel
	switch src := any(src).(type) {
	case []float64:
		copy(dst[:len(src)], src)
		return
	case []int8:
		kernel = widenInt8Kernel
	case []uint8:
		kernel = widenUint8Kernel
	case []int16:
		kernel = widenInt16Kernel
	case []uint16:
		kernel = widenUint16Kernel
	}
	for set := isa.Current(); set != isa.None && len(src) >= widenUnit; {
		n := min(len(src), callLimit) &^ (widenUnit - 1)
		kernel(set, n, first(dst, n), (*byte)(unsafe.Pointer(&src[0])))
		dst, src = dst[n:], src[n:]
	}
	for j, x := range src {
		dst[j] = float64(x)
	}
}

// Narrowed returns x rounded to float32.
func Narrowed(x []float64) []float32 {
	y := make([]float32, len(x))
	Narrow(y, x)
	return y
}

// Narrow rounds src to float32.
func Narrow(dst []float32, src []float64) {
	dst = dst[:len(src)]
	for j, x := range src {
		dst[j] = float32(x)
	}
}

// Split returns x rounded to float32, and what that leaves.
func Split(x []float64) (rounded []float32, rest []float64) {
	rounded, rest = Narrowed(x), make([]float64, len(x))
	for j, r := range rounded {
		rest[j] = x[j] - float64(r)
	}
	return rounded, rest
}

// Repeat fills dst with copies of x.
func Repeat[T any](dst, x []T) {
	for n := copy(dst, x); 0 < n && n < len(dst); {
		n += copy(dst[n:], dst[:n])
	}
}

// A SparseRow is the stored cells of a row of a sparse matrix.
type SparseRow[T Float] struct {
	Index  []int32 // the column of each cell, Step apart
	Step   int
	Values []T
}

// Column returns the column of Values[e].
func (r *SparseRow[T]) Column(e int) int { return int(r.Index[e*r.Step]) }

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
	one := SparseRow[T]{[]int32{0}, 1, []T{1}}
	for i := 0; i < len(x); i += callLimit {
		n := min(callLimit, len(x)-i)
		one.Gather(y[i:], &Table[T]{1, n, x[i:]})
	}
}

// Gather adds to y the product of the row and the table,
//
//	y += Σₑ Values[e] · table[Column(e)]
func (r *SparseRow[T]) Gather(y []T, table *Table[T]) { r.multiply(y, table, false) }

// Scatter is the transpose of Gather. For each e,
//
//	table[Column(e)] += Values[e] · y
func (r *SparseRow[T]) Scatter(table *Table[T], y []T) { r.multiply(y, table, true) }

func (r *SparseRow[T]) multiply(y []T, table *Table[T], scatter bool) {
	set := isa.Current()
	if set == isa.None || table.Cols == 0 {
		for e, v := range r.Values {
			to, from := y[:table.Cols], table.Row(r.Column(e))
			if scatter {
				to, from = from, to
			}
			for l, x := range from {
				to[l] += v * x
			}
		}
		return
	}
	address := func(x []T, n int) *byte {
		_ = x[n-1]
		return (*byte)(unsafe.Pointer(&x[0]))
	}
	lines, single := table.Cols/Line[T](), unsafe.Sizeof(T(0)) == 4
	for e := 0; e < len(r.Values); e += callLimit {
		count := min(callLimit, len(r.Values)-e)
		a, t, values := address(y, table.Cols), address(table.Data, table.Rows*table.Cols), address(r.Values[e:], count)
		index, stray := &r.Index[e*r.Step : (e+count-1)*r.Step+1][0], 0
		switch {
		case scatter && single:
			rowScatterKernel32(set, lines, a, t, table.Rows, index, r.Step, values, count, &stray)
		case scatter:
			rowScatterKernel(set, lines, a, t, table.Rows, index, r.Step, values, count, &stray)
		case single:
			rowGatherKernel32(set, lines, a, t, table.Rows, index, r.Step, values, count, &stray)
		default:
			rowGatherKernel(set, lines, a, t, table.Rows, index, r.Step, values, count, &stray)
		}
		if stray != 0 {
			panic("vec: a sparse row leaves the table")
		}
	}
}
