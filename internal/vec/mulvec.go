package vec

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// MulVec computes y = A·x.
func MulVec(y []float64, a blas64.General, x []float64) {
	set := isa.Current()
	if set == isa.None || a.Cols == 0 {
		for i := range a.Rows {
			y[i] = Dot(dense.Row(a, i), x)
		}
		return
	}
	for i, rows := 0, 0; i < a.Rows; i += rows {
		rows = batch(&a, i)
		mulVecKernel(set, rows, a.Cols, first(y[i:], rows), firstRows(&a, i, rows, a.Cols), a.Stride, first(x, a.Cols))
	}
}

// RowDots sets y[i] to the dot product of row i of a and row i of b.
func RowDots(y []float64, a, b blas64.General) {
	set, n := isa.Current(), a.Cols
	if set == isa.None || n == 0 {
		for i := range a.Rows {
			y[i] = Dot(dense.Row(a, i), dense.Row(b, i))
		}
		return
	}
	for i, rows := 0, 0; i < a.Rows; i += rows {
		rows = batch(&a, i)
		rowDotsKernel(set, rows, n, first(y[i:], rows), firstRows(&a, i, rows, n), a.Stride, firstRows(&b, i, rows, n), b.Stride)
	}
}

// AddMulVecTrans computes y += alpha·Aᵀ·x.
func AddMulVecTrans(y []float64, alpha float64, a blas64.General, x []float64) {
	set := isa.Current()
	if set == isa.None || a.Cols == 0 {
		for i := range a.Rows {
			Axpy(y, alpha*x[i], dense.Row(a, i))
		}
		return
	}
	for i, rows := 0, 0; i < a.Rows; i += rows {
		rows = batch(&a, i)
		mulVecTransKernel(set, rows, a.Cols, first(y, a.Cols), alpha, firstRows(&a, i, rows, a.Cols), a.Stride, first(x[i:], rows))
	}
}

// AddSymMulVec computes y += S·x for the symmetric a.Cols×a.Cols matrix S whose
// upper triangle has a as its first rows and is zero below them. It reads each
// entry on or right of a's diagonal once, and no other.
func AddSymMulVec(y []float64, a blas64.General, x []float64) {
	set := isa.Current()
	for i0 := 0; i0 < a.Rows; i0 += set.Lanes() {
		i1, end := min(i0+set.Lanes(), a.Rows), a.Cols
		if n := a.Cols - i0; set != isa.None && i1-i0 == set.Lanes() {
			symMulVecKernel(set, n, first(y[i0:], n), first(a.Data[i0*a.Stride+i0:], (i1-i0-1)*a.Stride+n), a.Stride, first(x[i0:], n))
			end = i1
		}
		for i := i0; i < i1; i++ {
			addSymRow(y[i:end], a.Data[i*a.Stride:][i:end], x[i:end])
		}
	}
}

// addSymRow is AddSymMulVec for one row.
func addSymRow(y, row, x []float64) {
	if len(row) > 16 {
		y[0] += Dot(row, x)
		Axpy(y[1:], x[0], row[1:])
		return
	}
	y, x = y[:len(row)], x[:len(row)]
	own := x[0]
	sum := row[0] * own
	for j := 1; j < len(row); j++ {
		sum += row[j] * x[j]
		y[j] += row[j] * own
	}
	y[0] += sum
}

// AddColumnDots adds to y[j] alpha times the dot product of column j of a and of b,
// over the rows of a.
func AddColumnDots(y []float64, alpha float64, a, b blas64.General) {
	set, n := isa.Current(), a.Cols
	if set == isa.None || n == 0 {
		for i := range a.Rows {
			for j, x := range dense.Row(a, i) {
				y[j] += alpha * x * b.Data[i*b.Stride+j]
			}
		}
		return
	}
	for i, rows := 0, 0; i < a.Rows; i += rows {
		rows = batch(&a, i)
		columnDotsKernel(set, rows, n, first(y, n), alpha, firstRows(&a, i, rows, n), a.Stride, firstRows(&b, i, rows, n), b.Stride)
	}
}
