package storage

import (
	"math"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// Dense is N rows of D cells of any type.
type Dense[T vec.Number] struct {
	N, D int
	Flat []T   // the rows without gaps, unless Rows is set
	Rows [][]T // a slice for each row

	Coded bool // cells equal to Code are holes
	Code  T
}

// Dims implements Matrix.
func (a *Dense[T]) Dims() (n, d int) { return a.N, a.D }

// Row returns row i as it is stored.
func (a *Dense[T]) Row(i int) []T {
	if a.Rows != nil {
		return a.Rows[i][:a.D:len(a.Rows[i])]
	}
	return a.Flat[i*a.D : (i+1)*a.D : (i+1)*a.D]
}

// Read implements Matrix.
func (a *Dense[T]) Read(dst blas64.General, i0, j0 int) {
	if a.Rows == nil && dst.Cols == a.D && dst.Stride == a.D {
		a.widen(dst.Data, a.Flat[i0*a.D:(i0+dst.Rows)*a.D])
		return
	}
	const batch = 32 // rows whose cache misses overlap
	for i := range dst.Rows {
		if i%batch == 0 && 2*dst.Cols < a.D {
			a.touch(i0+i, i0+min(i+batch, dst.Rows), j0, j0+dst.Cols)
		}
		a.widen(dense.Row(dst, i), a.Row(i0 + i)[j0:j0+dst.Cols])
	}
}

// touch draws a narrow strip into the cache, which the processor does not foresee.
//
//go:noinline
func (a *Dense[T]) touch(i0, i1, j0, j1 int) (sum T) {
	const lineBytes = 64
	for i := i0; i < i1; i++ {
		row := a.Row(i)[j0:j1]
		for j := 0; j < len(row); j += lineBytes / int(unsafe.Sizeof(sum)) {
			sum += row[j]
		}
	}
	return sum
}

func (a *Dense[T]) widen(dst []float64, src []T) {
	vec.Widen(dst, src)
	if !a.Coded {
		return
	}
	for j, x := range src {
		if x == a.Code {
			dst[j] = math.NaN()
		}
	}
}

// Address implements Addressed.
func (a *Dense[T]) Address(i int) (at uintptr, bytes int) {
	return uintptr(unsafe.Pointer(&a.Row(i)[0])), int(unsafe.Sizeof(a.Code))
}

// Bytes implements Matrix.
func (a *Dense[T]) Bytes() int { return a.N * a.D * int(unsafe.Sizeof(a.Code)) }

// Single implements Matrix.
func (*Dense[T]) Single() bool { return single[T]() }
