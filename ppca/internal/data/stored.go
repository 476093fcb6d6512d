package data

import (
	"bytes"
	"math"
	"unsafe"

	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// Bytes returns the share of its storage that c's rows take.
func (c Chunk) Bytes() float64 {
	if c.other == nil {
		return 8 * float64(c.N) * float64(c.D)
	}
	n, d := c.other.Dims()
	perCell := float64(c.other.Bytes()) / max(float64(n)*float64(d), 1) // first, so that it is exact for dense cells
	return perCell * float64(c.N) * float64(c.D)
}

// Integers reports whether every cell is a hole or an integer of at most 16 bits, because it is stored so.
func (c Chunk) Integers() bool {
	switch c.other.(type) {
	case *storage.Dense[int8], *storage.Dense[uint8], *storage.Dense[int16], *storage.Dense[uint16]:
		return c.fill == nil
	}
	return false
}

// Stores reports whether AppendRows can give the rows of c as they are stored.
func Stores[T vec.Number](c Chunk) bool {
	a, ok := c.other.(*storage.Dense[T])
	if _, double := any(T(0)).(float64); double && c.other == nil {
		a, ok = new(storage.Dense[T]), true
	}
	return ok && !c.transposed && c.fill == nil && (!a.Coded || unsafe.Sizeof(a.Code) == 1)
}

// AppendRows appends rows [lo, hi) of a chunk that Stores them, in the caller's own memory.
// A row's capacity takes in those that follow it there.
func AppendRows[T vec.Number](rows [][]T, c Chunk, lo, hi int) [][]T {
	flat, _ := any(&c.raw.Data).(*[]T)
	a, other := c.other.(*storage.Dense[T])
	stride := c.raw.Stride
	if other {
		flat, stride = &a.Flat, a.D
	}
	for i := lo; i < hi; i++ {
		at := c.first + i
		if c.index != nil {
			at = c.index[i]
		}
		if other && a.Rows != nil {
			rows = append(rows, a.Row(at))
		} else {
			rows = append(rows, (*flat)[at*stride:at*stride+c.D:len(*flat)])
		}
	}
	return rows
}

// ByteOrigin returns the least value that a cell can have, if c Stores bytes.
func (c Chunk) ByteOrigin() (least float64, ok bool) {
	if Stores[int8](c) {
		return math.MinInt8, true
	}
	return 0, Stores[uint8](c)
}

// AppendBytes is AppendRows for columns [j0, j1) of bytes of either sign. It fails if one
// is the code for a hole.
func (c Chunk) AppendBytes(rows [][]byte, lo, hi, j0, j1 int) (_ [][]byte, ok bool) {
	if a, signed := c.other.(*storage.Dense[int8]); signed {
		c.other = (*storage.Dense[uint8])(unsafe.Pointer(a))
	}
	a, first := c.other.(*storage.Dense[uint8]), len(rows)
	rows = AppendRows(rows, c, lo, hi)
	for i := first; i < len(rows); i++ {
		if rows[i] = rows[i][j0:j1]; a.Coded && bytes.IndexByte(rows[i], a.Code) >= 0 {
			return rows, false
		}
	}
	return rows, true
}

// Memory returns where rows [lo, hi) of c lie if they follow one another, for prefetching.
func (c Chunk) Memory(lo, hi int) (start uintptr, bytes int) {
	cells, ok := c.other.(storage.Addressed)
	if c.other == nil {
		cells, ok = storage.Float64(c.raw), true
	}
	if hi = min(hi, c.N); !ok || c.transposed || lo >= hi {
		return 0, 0
	}
	start, size := cells.Address(c.stored(lo))
	return start, (hi - lo) * c.D * size
}
