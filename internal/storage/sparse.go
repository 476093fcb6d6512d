package storage

import (
	"fmt"
	"math"
	"sort"
	"unsafe"

	"golang.org/x/sys/cpu"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// Sparse is a matrix in compressed sparse rows. An absent cell is 0.
type Sparse interface {
	Matrix

	// Entries returns the number of cells stored in the rows before row i.
	Entries(i int) int

	// Rows returns the stored cells of rows [lo, hi), which may be converted in buf.
	Rows(lo, hi int, buf *Scratch) vec.SparseRows[float64]

	// Rows32 is Rows in float32.
	Rows32(lo, hi int, buf *Scratch) vec.SparseRows[float32]
}

// Scratch is one goroutine's room for converted cells. The zero value is ready.
type Scratch struct {
	doubles       []float64
	singles       []float32
	index, starts []int32
	next          *Scratch // for the matrix under a view
}

func (s *Scratch) below() *Scratch {
	if s.next == nil {
		s.next = new(Scratch)
	}
	return s.next
}

// CSR is a Sparse over the three usual slices.
type CSR[T vec.Number, I int | int32 | int64] struct {
	n, d            int
	indptr, indices []I
	values          []T
	sorted          bool // within every row
}

// NewCSR checks the slices of an n×d matrix, for n and d that are not negative.
func NewCSR[T vec.Number, I int | int32 | int64](n, d int, indptr, indices []I, values []T) (*CSR[T, I], error) {
	switch {
	case d > math.MaxInt32:
		return nil, fmt.Errorf("there are %d columns, and the limit is %d", d, math.MaxInt32)
	case len(indptr)-1 != n:
		return nil, fmt.Errorf("indptr has %d values: want one more than the %d rows", len(indptr), n)
	case len(indices) != len(values):
		return nil, fmt.Errorf("there are %d indices for %d values", len(indices), len(values))
	case indptr[0] != 0:
		return nil, fmt.Errorf("indptr starts at %d: want 0", indptr[0])
	case int64(indptr[n]) != int64(len(values)):
		return nil, fmt.Errorf("indptr ends at %d: want the number of values, %d", indptr[n], len(values))
	}
	for i := range n {
		if indptr[i] > indptr[i+1] {
			return nil, fmt.Errorf("indptr falls from %d to %d at row %d", indptr[i], indptr[i+1], i)
		}
	}
	a := &CSR[T, I]{n, d, indptr, indices, values, true}
	var seenBy []int // one more than the last unsorted row that had each column
	for i := range n {
		row, sorted, last := indices[indptr[i]:indptr[i+1]], true, I(-1)
		for _, j := range row {
			if uint64(j) >= uint64(d) {
				return nil, fmt.Errorf("row %d has the column index %d: want 0 ≤ index < %d", i, j, d)
			}
			sorted, last = sorted && j > last, j
		}
		if sorted {
			continue
		}
		if a.sorted {
			a.sorted, seenBy = false, make([]int, d)
		}
		for _, j := range row {
			if seenBy[j] > i {
				return nil, fmt.Errorf("row %d has the column index %d twice: sum the duplicates first", i, j)
			}
			seenBy[j] = i + 1
		}
	}
	return a, nil
}

// Dims implements Matrix.
func (a *CSR[T, I]) Dims() (n, d int) { return a.n, a.d }

// Entries implements Sparse.
func (a *CSR[T, I]) Entries(i int) int { return int(a.indptr[i]) }

func (a *CSR[T, I]) row(i int) ([]I, []T) {
	lo, hi := a.indptr[i], a.indptr[i+1]
	return a.indices[lo:hi], a.values[lo:hi]
}

// Rows implements Sparse.
func (a *CSR[T, I]) Rows(lo, hi int, buf *Scratch) vec.SparseRows[float64] {
	values := a.values[a.indptr[lo]:a.indptr[hi]]
	wide, ok := any(values).([]float64)
	if !ok {
		wide = dense.Reuse(&buf.doubles, 1, len(values)).Data
		vec.Widen(wide, values)
	}
	return sparseRows(a.indptr[lo:hi+1], a.indices, wide)
}

// Rows32 implements Sparse.
func (a *CSR[T, I]) Rows32(lo, hi int, buf *Scratch) vec.SparseRows[float32] {
	values := a.values[a.indptr[lo]:a.indptr[hi]]
	singles, ok := any(values).([]float32)
	if !ok {
		singles = buf.singles[:0]
		for _, x := range values {
			singles = append(singles, float32(x))
		}
		buf.singles = singles
	}
	return sparseRows(a.indptr[lo:hi+1], a.indices, singles)
}

func sparseRows[T vec.Float, I int | int32 | int64](indptr, indices []I, values []T) vec.SparseRows[T] {
	step := int(unsafe.Sizeof(I(0)) / 4)
	return vec.SparseRows[T]{N: len(indptr) - 1, Starts: lowWords(indptr), Index: lowWords(indices[indptr[0]:]), Step: step, Values: values}
}

// lowWords reads indices of any width in place, from the low 32 bits of the first.
func lowWords[I int | int32 | int64](indices []I) []int32 {
	step := int(unsafe.Sizeof(I(0)) / 4)
	words := unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(indices))), step*len(indices))
	if cpu.IsBigEndian && len(words) > 0 {
		return words[step-1:]
	}
	return words
}

// Read implements Matrix.
func (a *CSR[T, I]) Read(dst blas64.General, i0, j0 int) {
	dense.Clear(dst)
	for i := range dst.Rows {
		out := dense.Row(dst, i)
		indices, values := a.row(i0 + i)
		e := 0
		if a.sorted && j0 > 0 {
			e = sort.Search(len(indices), func(e int) bool { return int(indices[e]) >= j0 })
		}
		for ; e < len(indices); e++ {
			if j := int(indices[e]) - j0; uint(j) < uint(len(out)) {
				out[j] = float64(values[e])
			} else if a.sorted {
				break
			}
		}
	}
}

// Bytes implements Matrix.
func (a *CSR[T, I]) Bytes() int {
	return (len(a.indptr)+len(a.indices))*int(unsafe.Sizeof(I(0))) + len(a.values)*int(unsafe.Sizeof(T(0)))
}

// Single implements Matrix.
func (*CSR[T, I]) Single() bool { return single[T]() }

// compress copies the non-zero cells of x, or returns nil unless x can list
// them. Cells that are listed twice are summed, as coordinate formats have it.
func compress(x mat.Matrix) Sparse {
	n, d := x.Dims()
	each := nonZeros(x)
	if each == nil || d > math.MaxInt32 {
		return nil
	}
	return fromCells(n, d, each)
}

// Transpose returns a copy of the transpose of a.
func Transpose(a Sparse) Sparse {
	n, d := a.Dims()
	return fromCells(d, n, func(f func(i, j int, v float64)) {
		var buf Scratch
		for i := range n {
			row := a.Rows(i, i+1, &buf)
			for e, x := range row.Values {
				f(row.Column(e), i, x)
			}
		}
	})
}

// fromCells returns the matrix of the cells that each lists.
func fromCells(n, d int, each func(func(i, j int, v float64))) Sparse {
	next := make([]int, n+1) // where each row's next cell goes
	each(func(i, _ int, _ float64) { next[i+1]++ })
	for i := range n {
		next[i+1] += next[i]
	}
	if next[n] > math.MaxInt32 {
		return fill[int64](n, d, next, each)
	}
	return fill[int32](n, d, next, each)
}

func fill[I int32 | int64](n, d int, next []int, each func(func(i, j int, v float64))) Sparse {
	indices, values := make([]I, next[n]), make([]float64, next[n])
	each(func(i, j int, v float64) {
		indices[next[i]], values[next[i]] = I(j), v
		next[i]++
	})
	indptr, place := make([]I, n+1), make([]I, d) // place is one past where a column was last kept
	kept, e := I(0), 0
	for i := range n {
		for ; e < next[i]; e++ {
			j := indices[e]
			if place[j] > indptr[i] {
				values[place[j]-1] += values[e]
				continue
			}
			indices[kept], values[kept], place[j] = j, values[e], kept+1
			kept++
		}
		indptr[i+1] = kept
	}
	a, err := NewCSR(n, d, indptr, indices[:kept], values[:kept])
	if err != nil {
		panic(err) // the loop above has bounded and merged the indices
	}
	return a
}

// nonZeros returns a loop over the non-zero cells of x, or nil if it has none.
func nonZeros(x mat.Matrix) func(f func(i, j int, v float64)) {
	lines := func(count int, do func(int, func(i, j int, v float64))) func(func(i, j int, v float64)) {
		return func(f func(i, j int, v float64)) {
			for line := range count {
				do(line, f)
			}
		}
	}
	n, d := x.Dims()
	switch x := x.(type) {
	case mat.NonZeroDoer:
		return x.DoNonZero
	case mat.RowNonZeroDoer:
		return lines(n, x.DoRowNonZero)
	case mat.ColNonZeroDoer:
		return lines(d, x.DoColNonZero)
	}
	return nil
}
