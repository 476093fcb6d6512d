package spectrum

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/gonum"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

const (
	epsilon = 0x1p-52

	// tiny is the least variance whose reciprocal is safely finite.
	tiny = 1e-305
)

func sumSquares(a blas64.General) float64 {
	sum := 0.0
	for i := range a.Rows {
		sum += vec.Dot(dense.Row(a, i), dense.Row(a, i))
	}
	return sum
}

// padded is dense.Reuse with rows that start on cache lines, and that do not
// compete for the same few sets of the cache.
func padded(buf *[]float64, r, c int) blas64.General {
	stride := (c + 7) &^ 7
	if stride%128 == 0 {
		stride += 8
	}
	return blas64.General{Rows: r, Cols: c, Stride: stride, Data: vec.Aligned(buf, r*stride)}
}

// upper returns the symmetric matrix in the upper triangle of a.
func upper(a blas64.General) blas64.Symmetric {
	return blas64.Symmetric{Uplo: blas.Upper, N: a.Rows, Stride: a.Stride, Data: a.Data}
}

func diagonalSum(a blas64.General) float64 {
	sum := 0.0
	for i := range a.Rows {
		sum += a.Data[i*a.Stride+i]
	}
	return sum
}

// stack returns the rows of all the parts in a new matrix.
func stack(parts ...blas64.General) blas64.General {
	var r, c int
	for _, part := range parts {
		r, c = r+part.Rows, max(c, part.Cols)
	}
	s, top := dense.New(r, c), 0
	for _, part := range parts {
		dense.Copy(dense.Rows(s, top, top+part.Rows), part)
		top += part.Rows
	}
	return s
}

// reject projects the unit vector q out of each row of a.
func reject(a blas64.General, q []float64) {
	for i := range a.Rows {
		row := dense.Row(a, i)
		vec.Axpy(row, -vec.Dot(row, q), q)
	}
}

func randomise(x []float64, rng *rand.Rand) {
	for i := range x {
		x[i] = rng.Float64() - 0.5
	}
}

// An orthogonaliser extends orthonormal bases by block Gram-Schmidt.
type orthogonaliser struct {
	be      backend.Backend
	rng     *rand.Rand
	threads int
	overlap []float64
	turned  [][]float64 // for each thread
}

func (t *table) orthogonaliser(seed uint64) *orthogonaliser {
	return &orthogonaliser{be: t.be, threads: t.threads, rng: rand.New(rand.NewPCG(seed, 0x5bec))}
}

// remove projects the orthonormal rows of basis out of each row of z. It
// returns the coordinates that it removed, which are valid until the next call.
func (o *orthogonaliser) remove(z, basis blas64.General) blas64.General {
	c := dense.Reuse(&o.overlap, z.Rows, basis.Rows)
	if basis.Rows > 0 {
		o.be.Gemm(blas.NoTrans, blas.Trans, 1, z, basis, 0, c)
		o.be.Gemm(blas.NoTrans, blas.NoTrans, -1, c, basis, 1, z)
	}
	return c
}

// extend makes the rows of z orthonormal, in order, and orthogonal to basis. A
// row that adds no direction becomes a random one.
func (o *orthogonaliser) extend(z, basis blas64.General) {
	o.normalise(z)
	for {
		o.remove(z, basis)
		if o.normalise(z) > 0.5 {
			return
		}
	}
}

// normalise makes the rows of z orthonormal but for cancellation. It returns
// the least length that it divided by.
func (o *orthogonaliser) normalise(z blas64.General) float64 {
	if least, ok := o.normaliseAtOnce(z); ok {
		return least
	}
	least := math.Inf(1)
	for i := range z.Rows {
		row := dense.Row(z, i)
		for j := range i {
			reject(dense.Rows(z, i, i+1), dense.Row(z, j))
		}
		square := vec.Dot(row, row)
		least = min(least, math.Sqrt(square))
		if !(square > epsilon*epsilon*epsilon) {
			randomise(row, o.rng)
			square, least = vec.Dot(row, row), 0
		}
		vec.Scale(row, 1/math.Sqrt(square))
	}
	return least
}

// normaliseAtOnce is normalise by two products (Cholesky QR), which suits long rows
// and many workers. It declines rows that are nearly dependent.
func (o *orthogonaliser) normaliseAtOnce(z blas64.General) (least float64, ok bool) {
	const (
		leastCells = 1 << 14 // below which rows stay in the cache one by one
		leastShare = 1e-4    // of its length that a row must keep, so that half the digits do
	)
	if z.Rows < 4 || z.Rows*z.Cols < leastCells {
		return 0, false
	}
	root := dense.New(z.Rows, z.Rows)
	o.be.Syrk(blas.NoTrans, 1, z, 0, upper(root))
	squares := dense.Clone(root)
	ok, least = backend.Cholesky(o.be, root), math.Inf(1)
	for i := range z.Rows {
		length := dense.Row(root, i)[i]
		least, ok = min(least, length), ok && length > max(epsilon, leastShare*math.Sqrt(dense.Row(squares, i)[i]))
	}
	if !ok || !(gonum.Implementation{}).Dtrtri(blas.Upper, blas.NonUnit, z.Rows, root.Data, root.Stride) {
		return 0, false
	}
	o.turn(dense.Transposed(root), z)
	return least, true
}

// turn sets the first rows of a to mix times its first rows, with no copy of them.
func (o *orthogonaliser) turn(mix, a blas64.General) {
	alone, threads := o.be.WithWorkers(1), parallel.Useful(o.threads, float64(mix.Rows*mix.Cols*a.Cols))
	strip := max(4<<10/mix.Cols/24, 4) * 24 // columns, which stay in the cache and make whole tiles
	for len(o.turned) < threads {
		o.turned = append(o.turned, nil)
	}
	data.Blocks(a.Cols, threads, strip, func(worker, lo, hi int) {
		part := dense.Reuse(&o.turned[worker], mix.Rows, hi-lo)
		alone.Gemm(blas.NoTrans, blas.NoTrans, 1, mix, dense.Slice(a, 0, mix.Cols, lo, hi), 0, part)
		dense.Copy(dense.Cols(a, lo, hi), part)
	})
}

// finish makes the rows of v orthonormal, in order, given that those before
// row first already are.
func (o *orthogonaliser) finish(v blas64.General, first int) {
	const panel = 16
	for lo := first; lo < v.Rows; lo += panel {
		o.extend(dense.Rows(v, lo, min(lo+panel, v.Rows)), dense.Rows(v, 0, lo))
	}
}
