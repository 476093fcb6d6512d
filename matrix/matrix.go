// Package matrix makes a [mat.Matrix] of the slices that a program already
// holds: flat or by rows, in float32 or small integers, dense or sparse.
//
// A view shares the caller's slices, and package ppca reads them in their own
// type, with no float64 or dense copy. The shape and the indices are checked when
// the view is made and must not change afterwards; the values may, between calls.
// NaN is a missing value. Any dimension may be zero.
package matrix

import (
	"fmt"
	"math"
	"math/bits"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
)

// An Element is the type of a cell.
type Element interface {
	float64 | float32 | int8 | uint8 | int16 | uint16
}

// An Index is the type of a sparse matrix's indices.
type Index interface{ int | int32 | int64 }

// handle is embedded under a name that callers cannot reach.
type handle = storage.Handle

// A View is a dense matrix.
type View[T Element] struct {
	handle
	cells storage.Dense[T]
}

// Dense returns the n×d matrix whose rows follow one another in data, which has
// exactly n·d values.
func Dense[T Element](n, d int, data []T) (*View[T], error) {
	if err := checkShape(n, d); err != nil {
		return nil, err
	}
	if high, size := bits.Mul(uint(n), uint(d)); high != 0 || size != uint(len(data)) {
		return nil, fmt.Errorf("matrix: there are %d values for %d rows of %d", len(data), n, d)
	}
	return newView(storage.Dense[T]{N: n, D: d, Flat: data}), nil
}

// Rows returns the matrix that has the given rows, which are equally long.
func Rows[T Element](rows [][]T) (*View[T], error) {
	cells := storage.Dense[T]{N: len(rows), Rows: rows}
	for i, row := range rows {
		if cells.D = len(rows[0]); len(row) != cells.D {
			return nil, fmt.Errorf("matrix: row %d has %d values, but row 0 has %d", i, len(row), cells.D)
		}
	}
	return newView(cells), nil
}

func newView[T Element](cells storage.Dense[T]) *View[T] {
	v := &View[T]{cells: cells}
	v.handle = storage.NewHandle(&v.cells)
	if flat, ok := any(cells.Flat).([]float64); ok && cells.Rows == nil && !cells.Coded {
		v.handle = storage.NewHandle(storage.Float64(dense.Of(cells.N, cells.D, flat)))
	}
	return v
}

// WithMissing returns a view of the same memory in which a cell equal to code is
// a missing value. It is for integers, which have no NaN.
func (v *View[T]) WithMissing(code T) *View[T] {
	cells := v.cells
	cells.Coded, cells.Code = true, code
	return newView(cells)
}

// Row returns row i in the caller's own memory.
func (v *View[T]) Row(i int) []T {
	checkIndex(i, v.cells.N, mat.ErrRowAccess)
	return v.cells.Row(i)
}

// Dims returns the numbers of rows and columns.
func (v *View[T]) Dims() (n, d int) { return v.cells.N, v.cells.D }

// At returns the cell in row i and column j. Like gonum's, it panics if there is none.
func (v *View[T]) At(i, j int) float64 {
	checkIndex(j, v.cells.D, mat.ErrColAccess)
	x := v.Row(i)[j]
	if v.cells.Coded && x == v.cells.Code {
		return math.NaN()
	}
	return float64(x)
}

// T returns the transpose, which shares the memory.
func (v *View[T]) T() mat.Matrix { return mat.Transpose{Matrix: v} }

// A Sparse is a matrix in compressed sparse rows. Its transpose is one in
// compressed sparse columns.
type Sparse struct {
	handle
	cells storage.Sparse
}

// CSR returns the n×d matrix whose row i has values[e] in column indices[e], for
// indptr[i] ≤ e < indptr[i+1], and 0 in its other columns. A row's indices may
// come in any order, but none twice. d is below 2³¹.
func CSR[T Element, I Index](n, d int, indptr, indices []I, values []T) (*Sparse, error) {
	if err := checkShape(n, d); err != nil {
		return nil, err
	}
	cells, err := storage.NewCSR(n, d, indptr, indices, values)
	if err != nil {
		return nil, fmt.Errorf("matrix: %w", err)
	}
	return &Sparse{storage.NewHandle(cells), cells}, nil
}

// Dims returns the numbers of rows and columns.
func (s *Sparse) Dims() (n, d int) { return s.cells.Dims() }

// At returns the cell in row i and column j. Like gonum's, it panics if there is none.
func (s *Sparse) At(i, j int) float64 {
	n, d := s.Dims()
	checkIndex(i, n, mat.ErrRowAccess)
	checkIndex(j, d, mat.ErrColAccess)
	cell := dense.New(1, 1)
	s.cells.Read(cell, i, j)
	return cell.Data[0]
}

// T returns the transpose, which shares the memory.
func (s *Sparse) T() mat.Matrix { return mat.Transpose{Matrix: s} }

// NNZ returns the number of stored cells.
func (s *Sparse) NNZ() int {
	n, _ := s.Dims()
	return s.cells.Entries(n)
}

// DoRowNonZero calls f on each cell of row i that is not zero.
func (s *Sparse) DoRowNonZero(i int, f func(i, j int, v float64)) {
	n, _ := s.Dims()
	checkIndex(i, n, mat.ErrRowAccess)
	row := s.cells.Rows(i, i+1, new(storage.Scratch))
	for e, v := range row.Values {
		if v != 0 {
			f(i, row.Column(e), v)
		}
	}
}

// DoNonZero calls f on each cell that is not zero, row by row.
func (s *Sparse) DoNonZero(f func(i, j int, v float64)) {
	n, _ := s.Dims()
	for i := range n {
		s.DoRowNonZero(i, f)
	}
}

func checkShape(n, d int) error {
	if n < 0 || d < 0 {
		return fmt.Errorf("matrix: the shape is %d×%d: neither may be negative", n, d)
	}
	return nil
}

func checkIndex(i, n int, fault mat.Error) {
	if uint(i) >= uint(n) {
		panic(fault)
	}
}
