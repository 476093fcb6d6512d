package data

import (
	"bytes"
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
	return float64(c.other.Bytes()) * float64(c.N) * float64(c.D) / max(float64(n)*float64(d), 1)
}

// Stores reports whether AppendRows can give the rows of c as they are stored.
func Stores[T vec.Number](c Chunk) bool {
	a, ok := c.other.(*storage.Dense[T])
	return ok && !c.transposed && c.fill == nil && (!a.Coded || unsafe.Sizeof(a.Code) == 1)
}

// AppendRows appends rows [lo, hi) of a chunk that Stores them, in the caller's own
// memory. It stops and fails at a byte that is the code for a hole.
func AppendRows[T vec.Number](rows [][]T, c Chunk, lo, hi int) (_ [][]T, ok bool) {
	a := c.other.(*storage.Dense[T])
	for i := lo; i < hi; i++ {
		row := a.Row(c.stored(i))
		if a.Coded && bytes.IndexByte(unsafe.Slice((*byte)(unsafe.Pointer(&row[0])), len(row)), byte(int(a.Code))) >= 0 {
			return rows, false
		}
		rows = append(rows, row)
	}
	return rows, true
}
