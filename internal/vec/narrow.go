package vec

import (
	"unsafe"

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
