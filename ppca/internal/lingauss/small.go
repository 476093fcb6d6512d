package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

const (
	plain      = blas.NoTrans
	transposed = blas.Trans
)

// product returns op(a)·op(b) as a new matrix.
func product(be backend.Backend, tA, tB blas.Transpose, a, b blas64.General) blas64.General {
	m, n := a.Rows, b.Cols
	if tA == transposed {
		m = a.Cols
	}
	if tB == transposed {
		n = b.Rows
	}
	c := dense.New(m, n)
	be.Gemm(tA, tB, 1, a, b, 0, c)
	return c
}

// bordered returns a with one more row and column, which are zero but for a 1 in the corner.
func bordered(a blas64.General) blas64.General {
	b := dense.New(a.Rows+1, a.Cols+1)
	dense.Copy(b, a)
	b.Data[len(b.Data)-1] = 1
	return b
}

func addDiagonal(a blas64.General, n int, x float64) {
	for i := range n {
		a.Data[i*a.Stride+i] += x
	}
}

// smallestPivot is the share of its diagonal entry below which a pivot is
// mostly rounding error.
const smallestPivot = 1e-13

// cholesky replaces a, of which it reads the lower triangle, by L with LLᵀ = a,
// and returns the least ratio of a pivot to its diagonal entry. It does not
// fail on a singular matrix: it raises a pivot to smallestPivot instead.
func cholesky(a blas64.General) (least float64) {
	least = 1
	for i := range a.Rows {
		row := dense.Row(a, i)
		for j := range i {
			above := dense.Row(a, j)
			row[j] = (row[j] - vec.Dot(row[:j], above[:j])) / above[j]
		}
		explained := vec.Dot(row[:i], row[:i])
		diagonal := max(row[i], explained, 0x1p-900)
		pivot := max(row[i]-explained, smallestPivot*diagonal)
		least = min(least, pivot/diagonal)
		row[i] = math.Sqrt(pivot)
		clear(row[i+1:])
	}
	return least
}

// logDeterminant returns log |LLᵀ| for the triangular l.
func logDeterminant(l blas64.General) (sum float64) {
	for i := range l.Rows {
		sum += 2 * math.Log(dense.Row(l, i)[i])
	}
	return sum
}

// lowerInverse returns the inverse of the lower triangular l.
func lowerInverse(l blas64.General) blas64.General {
	inverse := dense.New(l.Rows, l.Rows)
	for i := range l.Rows {
		row, out := dense.Row(l, i), dense.Row(inverse, i)
		for j := range i {
			vec.Axpy(out[:j+1], -row[j]/row[i], dense.Row(inverse, j)[:j+1])
		}
		out[i] = 1 / row[i]
	}
	return inverse
}

// invert returns the inverse of the symmetric a and its log-determinant, as cholesky
// allows. It overwrites a.
func invert(be backend.Backend, a blas64.General) (inverse blas64.General, logDet float64) {
	cholesky(a)
	root := lowerInverse(a)
	return product(be, transposed, plain, root, root), logDeterminant(a)
}

// pack stores the lower triangle of a at the start of dst.
func pack(dst []float64, a blas64.General) {
	for i := range a.Rows {
		copy(dst[vec.Packed(i):], dense.Row(a, i)[:i+1])
	}
}

// doubling returns the packed and padded n×n matrix that has 1 on its diagonal and 2 off it. With one of
// them multiplied by that, the dot product of two packed matrices is the trace of their product.
func doubling(n int) []float64 {
	factors := make([]float64, vec.Padded(vec.Packed(n)))
	fill(factors[:vec.Packed(n)], 2)
	for l := range n {
		factors[vec.Packed(l)+l] = 1
	}
	return factors
}

// addPacked adds the packed symmetric matrix p to both triangles of a.
func addPacked(a blas64.General, p []float64) {
	for i := range a.Rows {
		for j, x := range p[vec.Packed(i):][:i+1] {
			a.Data[i*a.Stride+j] += x
			if j < i {
				a.Data[j*a.Stride+i] += x
			}
		}
	}
}

// addOuter adds xxᵀ to the packed matrix p.
func addOuter(p, x []float64) {
	for i, xi := range x {
		row := p[vec.Packed(i):][:i+1]
		for j := range row {
			row[j] += xi * x[j]
		}
	}
}

// subtractProduct computes y −= P·x for the packed symmetric P.
func subtractProduct(y, p, x []float64) {
	for i, xi := range x {
		row, x, above := p[:i], x[:i], y[:i]
		sum := p[i] * xi
		for j, v := range row {
			sum += v * x[j]
			above[j] -= v * xi
		}
		y[i] -= sum
		p = p[i+1:]
	}
}

// grown returns s with length n and unspecified contents.
func grown[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

func fill[T any](s []T, x T) {
	for i := range s {
		s[i] = x
	}
}
