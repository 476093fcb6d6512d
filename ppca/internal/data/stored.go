package data

import (
	"bytes"
	"math"
	"slices"
	"unsafe"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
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

// An Origin is a point on which a SingleTile centres rows.
type Origin struct {
	double []float64
	single []float32 // in place of double, for a chunk that Stores float32
	zero   bool      // so that such a chunk need not be copied
}

// NewOrigin returns an origin near mean, for a chunk that Stores float32 or for any
// other, and what that leaves of mean. spread is the sum of the variances, in the
// units in which meanSquare is the squared length of the mean.
func NewOrigin(mean []float64, single bool, meanSquare, spread float64) (o Origin, rest []float64) {
	switch {
	case !single:
		return Origin{double: mean}, make([]float64, len(mean))
	case meanSquare <= SingleReach*spread:
		return Origin{single: make([]float32, len(mean)), zero: true}, slices.Clone(mean)
	}
	o.single, rest = vec.Split(mean)
	return o, rest
}

// SingleReach is how many times the total variance the mean's square may be before
// products in float32, centred afterwards, lose two bits.
const SingleReach = 16

// A SingleTile holds cells of any storage for products in float32.
type SingleTile struct {
	narrow.Tile
	row []float64
}

// Load sets t to rows [i0, i1) and columns [j0, j1) of c, less o.
func (t *SingleTile) Load(c Chunk, i0, i1, j0, j1 int, o Origin) {
	a, _ := c.other.(*storage.Dense[float32])
	if o.zero && a.Rows == nil && c.index == nil && t.Borrow(a.Flat[c.stored(i0)*a.D+j0:], i1-i0, j1-j0, a.D) {
		return
	}
	t.Reset(i1-i0, j1-j0)
	if o.single != nil {
		for i := i0; i < i1; i++ {
			narrow.SetRow(&t.Tile, i-i0, a.Row(c.stored(i))[j0:], o.single[j0:])
		}
		return
	}
	const stripCells = 2048 // that stay in L1 when they are copied
	step := max(stripCells/(j1-j0), 1)
	if c.transposed {
		step = i1 - i0
	}
	for lo := i0; lo < i1; lo += step {
		strip := c.Tile(lo, min(lo+step, i1), j0, j1, &t.row)
		for i := range strip.Rows {
			narrow.SetRow(&t.Tile, lo-i0+i, dense.Row(strip, i), o.double[j0:])
		}
	}
}

// Expect has t's next product prefetch rows [lo, hi) of c.
func (t *SingleTile) Expect(c Chunk, lo, hi int) { t.Tile.Expect(c.Memory(lo, hi)) }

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
