// Package storage reads matrices in the forms that programs hold them in. It is
// what package matrix and the data layer share.
package storage

import (
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A Matrix is cells that can be read a tile at a time, from any goroutine.
type Matrix interface {
	Dims() (n, d int)

	// Read fills dst with the cells from row i0 and column j0 on. A hole is NaN.
	Read(dst blas64.General, i0, j0 int)

	// Bytes returns the size of the storage.
	Bytes() int

	// Single reports whether the cells are float32.
	Single() bool
}

// Addressed is a Matrix that has every cell somewhere in memory.
type Addressed interface {
	// Address returns the place and the size of the first cell of row i, for prefetching.
	Address(i int) (at uintptr, bytes int)
}

// A Handle lets Of find the storage of a mat.Matrix that embeds it.
type Handle struct{ m Matrix }

// NewHandle returns a handle on m.
func NewHandle(m Matrix) Handle { return Handle{m} }

func (h Handle) storage() Matrix { return h.m }

// Of returns the quickest way to read x, or its transpose if it says so.
func Of(x mat.Matrix) (m Matrix, transposed bool) {
	stored := x
	for {
		t, ok := stored.(mat.Untransposer)
		if !ok {
			break
		}
		stored, transposed = t.Untranspose(), !transposed
	}
	switch s := stored.(type) {
	case interface{ storage() Matrix }:
		return s.storage(), transposed
	case mat.RawMatrixer:
		return Float64(s.RawMatrix()), transposed
	}
	if s := compress(stored); s != nil {
		return s, transposed
	}
	return Opaque{x}, false
}

// Float64 is row-major storage that products can read in place.
type Float64 blas64.General

// Dims implements Matrix.
func (a Float64) Dims() (n, d int) { return a.Rows, a.Cols }

// Read implements Matrix.
func (a Float64) Read(dst blas64.General, i0, j0 int) {
	dense.Copy(dst, dense.Slice(blas64.General(a), i0, i0+dst.Rows, j0, j0+dst.Cols))
}

// Address implements Addressed.
func (a Float64) Address(i int) (at uintptr, bytes int) {
	return uintptr(unsafe.Pointer(&a.Data[i*a.Stride])), 8
}

// Bytes implements Matrix.
func (a Float64) Bytes() int { return 8 * a.Rows * a.Cols }

// Single implements Matrix.
func (Float64) Single() bool { return false }

// Opaque is a matrix that can be read only through At, one call for each cell.
type Opaque struct{ mat.Matrix }

// Read implements Matrix.
func (a Opaque) Read(dst blas64.General, i0, j0 int) {
	for i := range dst.Rows {
		row := dense.Row(dst, i)
		for j := range row {
			row[j] = a.At(i0+i, j0+j)
		}
	}
}

// Bytes implements Matrix, as if the cells were float64.
func (a Opaque) Bytes() int {
	n, d := a.Dims()
	return 8 * n * d
}

// Single implements Matrix.
func (Opaque) Single() bool { return false }

func single[T vec.Number]() bool {
	_, ok := any(T(0)).(float32)
	return ok
}
