package lapack

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// A reduction takes a square matrix to tridiagonal or bidiagonal form, a row at
// a time. Each step changes the rest of the matrix by two outer products. As in
// Dongarra, Sorensen and Hammarling (1989), these wait until there are enough
// for a matrix product, so the true matrix is
//
//	A − Lᵀ·R
//
// with a row of L and of R for each product that waits.
type reduction struct {
	engine
	a, l, r blas64.General
	waiting int
	pool    *parallel.Pool
	sums    blas64.General // a row for each part of a shared product
	weights []float64      // an element for each row of l
}

const (
	// poolGrain is the fewest elements of a matrix-vector product that repay
	// another worker.
	poolGrain = 40000

	// maxPool is past the point where memory limits these products.
	maxPool = 16

	// wholeUpTo is the largest symmetric matrix for which keeping both
	// triangles is quicker than working round the diagonal.
	wholeUpTo = 160
)

func (e engine) newReduction(a blas64.General) *reduction {
	n, depth := a.Rows, 24
	if n < 256 {
		depth = 16
	}
	r := &reduction{engine: e, a: a, l: padded(depth, n), r: padded(depth, n), weights: make([]float64, depth)}
	r.sums = padded(r.parts(n*n)-1, n)
	return r
}

// padded returns a zeroed matrix whose rows are vec.OddStride apart.
func padded(rows, cols int) blas64.General {
	return dense.Cols(dense.New(rows, vec.OddStride(cols)), 0, cols)
}

// parts returns how many workers share a sweep over so many elements.
func (r *reduction) parts(elements int) int {
	return max(min(elements/poolGrain, r.workers, maxPool), 1)
}

// sweep calls step for each row, and flush whenever l and r are full. flush is
// given the first row and column that are still to be reduced.
func (r *reduction) sweep(ctx context.Context, step, flush func(j int)) (err error) {
	n := r.a.Rows
	parallel.WithPool(r.parts(n*n), func(c *parallel.Pool) {
		r.pool = c
		for j := 0; j < n && err == nil; j++ {
			step(j)
			if r.waiting == r.l.Rows {
				flush(j + 1)
				r.waiting, err = 0, ctx.Err()
				if r.parts((n-j)*(n-j)) == 1 {
					c.Close()
				}
			}
		}
	})
	return err
}

// next returns the rows of l and r, from a column on, that follow the waiting ones.
func (r *reduction) next(skip, from int) (left, right []float64) {
	return dense.Row(r.l, r.waiting+skip)[from:], dense.Row(r.r, r.waiting+skip)[from:]
}

// tail returns the waiting rows of m, cut to their last n columns.
func (r *reduction) tail(m blas64.General, n int) blas64.General {
	return dense.Slice(m, 0, r.waiting, m.Cols-n, m.Cols)
}

// refresh brings the end of row j of A up to date. With p and q exchanged, it
// does the same for a copy of the end of column j.
func (r *reduction) refresh(x []float64, j int, p, q blas64.General) {
	w := r.weights[:r.waiting]
	for i := range w {
		w[i] = p.Data[i*p.Stride+j]
	}
	vec.AddMulVecTrans(x, -1, r.tail(q, len(x)), w)
}

// correct computes y −= Pᵀ·Q·x, where x and y are the ends of longer vectors.
func (r *reduction) correct(y []float64, p, q blas64.General, x []float64) {
	w := r.weights[:r.waiting]
	vec.MulVec(w, r.tail(q, len(x)), x)
	vec.AddMulVecTrans(y, -1, r.tail(p, len(y)), w)
}

// update applies the waiting products to rows [lo, hi) of A, from a column on.
func (r *reduction) update(lo, hi, from int) {
	n := r.a.Cols
	r.gemm(1, blas.Trans, blas.NoTrans, -1, dense.Cols(r.l, lo, hi), dense.Cols(r.r, from, n), 1, dense.Slice(r.a, lo, hi, from, n))
}

// sum sets y to the total of what add puts in a zeroed vector for each part.
func (r *reduction) sum(y []float64, parts int, add func(y []float64, part int)) {
	r.pool.Run(parts, func(part int) {
		own := y
		if part > 0 {
			own = dense.Row(r.sums, part-1)[:len(y)]
		}
		clear(own)
		add(own, part)
	})
	for part := 1; part < parts; part++ {
		vec.Axpy(y, 1, dense.Row(r.sums, part-1)[:len(y)])
	}
}

// tridiagonalise finds T = Qᵀ·A·Q from the upper triangle of A. Q acts on all
// coordinates but the first, and takes over the storage of A.
func (e engine) tridiagonalise(ctx context.Context, a blas64.General) (tridiagonal, reflections, error) {
	n, r := a.Rows, e.newReduction(a)
	t := tridiagonal{d: make([]float64, n), e: make([]float64, n)}
	q := reflections{dense.Slice(a, 0, n-1, 1, n), make([]float64, n-1)}
	flush := r.flushTriangle
	if n <= wholeUpTo {
		vec.Mirror(blas64.Symmetric{N: n, Stride: a.Stride, Data: a.Data, Uplo: blas.Upper})
		flush = r.flushSquare
	}
	err := r.sweep(ctx, func(j int) {
		row := dense.Row(a, j)[j:]
		r.refresh(row, j, r.l, r.r)
		t.d[j] = row[0]
		if j < n-1 {
			t.e[j], q.tau[j] = householder(row[1:])
			r.reflectBothSides(row[1:], q.tau[j])
		}
	}, flush)
	return t, q, err
}

// reflectBothSides queues H·A·H = A − v·wᵀ − w·vᵀ for the trailing corner of A.
func (r *reduction) reflectBothSides(v []float64, tau float64) {
	n, m := r.a.Rows, len(v)
	corner := dense.Slice(r.a, n-m, n, n-m, n)
	vLeft, w := r.next(0, n-m)
	if n <= wholeUpTo {
		clear(w)
		vec.AddMulVecTrans(w, 1, corner, v)
		r.correct(w, r.l, r.r, v)
	} else {
		// The first part also has the waiting products, which stay in its cache.
		parts, waiting := r.parts(m*m/2), 6*float64(r.waiting)/float64(m)
		r.sum(w, parts, func(y []float64, part int) {
			lo, hi := triangleSpan(m, parts, part, waiting)
			if vec.AddSymMulVec(y[lo:], dense.Slice(corner, lo, hi, lo, m), v[lo:]); part == 0 {
				r.correct(y, r.l, r.r, v)
			}
		})
	}
	vec.Scale(w, tau)
	vec.Axpy(w, -tau/2*vec.Dot(w, v), v)
	wLeft, vRight := r.next(1, n-m)
	copy(vLeft, v)
	copy(wLeft, w)
	copy(vRight, v)
	r.waiting += 2
}

func (r *reduction) flushTriangle(from int) {
	const strip = 48
	m := r.a.Rows - from
	parts := r.parts(m * m / 2)
	r.pool.Run(parts, func(part int) {
		lo, hi := triangleSpan(m, parts, part, 0)
		for i := from + lo; i < from+hi; i += strip {
			r.update(i, min(i+strip, from+hi), i)
		}
	})
}

// triangleSpan cuts the rows of an m×m upper triangle into parts of equal area, of which
// the first also has other work, given as a share of the triangle.
func triangleSpan(m, parts, part int, other float64) (lo, hi int) {
	edge := func(p int) int {
		if p == parts {
			return m
		}
		area := max((1+other)*float64(p)/float64(parts)-other, 0)
		return int(float64(m)*(1-math.Sqrt(1-area))) &^ 7
	}
	return edge(part), edge(part + 1)
}

// bidiagonalise finds the upper bidiagonal B = Uᵀ·A·Q of a square matrix, and
// drops U. Q acts on all coordinates but the first, and takes over the storage
// of A.
func (e engine) bidiagonalise(ctx context.Context, a blas64.General) (bidiagonal, reflections, error) {
	n, r := a.Rows, e.newReduction(a)
	b := bidiagonal{tridiagonal{d: make([]float64, 2*n), e: make([]float64, 2*n)}}
	q := reflections{dense.Slice(a, 0, n-1, 1, n), make([]float64, n-1)}
	err := r.sweep(ctx, func(j int) {
		b.e[2*j] = r.clearColumn(j)
		if j < n-1 {
			b.e[2*j+1], q.tau[j] = r.clearRow(j)
		}
	}, r.flushSquare)
	return b, q, err
}

// clearColumn queues the reflection from the left that zeroes column j below
// the diagonal, and returns the diagonal element.
func (r *reduction) clearColumn(j int) float64 {
	n := r.a.Rows
	u, y := r.next(0, j)
	y = y[1:]
	for i := range u {
		u[i] = r.a.Data[(j+i)*r.a.Stride+j]
	}
	r.refresh(u, j, r.r, r.l)
	beta, tau := householder(u)
	parts := r.parts(len(u) * len(y))
	r.sum(y, parts, func(y []float64, part int) {
		lo, hi := parallel.Span(len(u), parts, part)
		vec.AddMulVecTrans(y, 1, dense.Slice(r.a, j+lo, j+hi, j+1, n), u[lo:hi])
	})
	r.correct(y, r.r, r.l, u)
	vec.Scale(y, tau)
	r.waiting++
	return beta
}

// clearRow queues the reflection from the right that zeroes row j beyond the
// superdiagonal, and leaves its vector in that row.
func (r *reduction) clearRow(j int) (beta, tau float64) {
	n := r.a.Rows
	v := dense.Row(r.a, j)[j+1:]
	r.refresh(v, j, r.l, r.r)
	beta, tau = householder(v)
	x, vRight := r.next(0, j+1)
	parts := r.parts(len(x) * len(v))
	r.pool.Run(parts, func(part int) {
		lo, hi := parallel.Span(len(x), parts, part)
		vec.MulVec(x[lo:hi], dense.Slice(r.a, j+1+lo, j+1+hi, j+1, n), v)
	})
	r.correct(x, r.l, r.r, v)
	vec.Scale(x, tau)
	copy(vRight, v)
	r.waiting++
	return beta, tau
}

func (r *reduction) flushSquare(from int) {
	m := r.a.Rows - from
	parts := r.parts(m * m)
	r.pool.Run(parts, func(part int) {
		lo, hi := parallel.Span(m, parts, part)
		r.update(from+lo, from+hi, from)
	})
}
