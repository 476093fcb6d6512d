package lingauss

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// Covariances hold the posterior covariance of each feature's coefficients
// θⱼ = [wⱼ; μⱼ], which is
//
//	Scale[j] · Basis·Tⱼ·Basisᵀ
//
// for a packed matrix Tⱼ in Table. So a change of latent coordinates
// touches only Basis. They are never modified.
type Covariances struct {
	Table blas64.General
	Basis blas64.General
	Scale []float64

	// LogDet is the sum of the log-determinants, each times the strength of its
	// feature's prior. It is −Inf if it is not known.
	LogDet float64

	rows []int32 // of Table for each feature, or nil if that is its own number

	storage *[]float64   // of Table, if an M-step made it
	known   *weightedSum // if not nil, the M-step made it while the rows were in the cache
}

// A weightedSum is the sum of the rows of a Table, with a weight for each feature.
type weightedSum struct{ weights, sum []float64 }

var spareCovariances = sync.Pool{New: func() any { return new([]float64) }}

// SharesTable reports whether v and one of the others, which may be nil, have the same Table.
func (v *Covariances) SharesTable(others []*Covariances) bool {
	return slices.ContainsFunc(others, func(o *Covariances) bool { return o != nil && o.storage == v.storage })
}

// Recycle gives the Table of v, which an M-step made, to later ones. Nothing that shares
// it may be used again.
func (v *Covariances) Recycle() { spareCovariances.Put(v.storage) }

// newCovariances returns room for the n×n covariances of d features. Those listed have a
// row each, in order, and the others share the last.
func newCovariances(storage *[]float64, d, n int, alone []int32) *Covariances {
	v := &Covariances{Table: dense.Reuse(storage, min(len(alone)+1, d), vec.Packed(n)), storage: storage, Scale: make([]float64, d)}
	if len(alone) < d {
		v.rows = slices.Repeat([]int32{int32(len(alone))}, d)
		for row, j := range alone {
			v.rows[j] = int32(row)
		}
	}
	return v
}

// rowOf returns feature j's row of Table.
func (v *Covariances) rowOf(j int) int {
	if v.rows == nil {
		return j
	}
	return int(v.rows[j])
}

// Unshared returns m with a row of Covariances.Table for each feature, as it must be stored.
func (m Mixture) Unshared() Mixture {
	return m.Mapped(func(_ int, c Component) Component {
		if v := c.Covariances; v != nil && v.rows != nil {
			c.Covariances = &Covariances{Table: dense.New(len(v.rows), v.Table.Cols), Basis: v.Basis, Scale: v.Scale, LogDet: v.LogDet}
			for j := range v.rows {
				copy(dense.Row(c.Covariances.Table, j), dense.Row(v.Table, v.rowOf(j)))
			}
		}
		return c
	})
}

// Transformed returns c with the loadings r·W. r may have fewer rows than W.
func (c Component) Transformed(be backend.Backend, r blas64.General) Component {
	c.W = product(be, plain, plain, r, c.W)
	if c.Covariances != nil {
		turned := *c.Covariances
		turned.Basis = product(be, plain, plain, bordered(r), turned.Basis)
		c.Covariances = &turned
	}
	return c
}

// withLogDet returns v with its LogDet known, given the strengths.
func (v *Covariances) withLogDet(be backend.Backend, strength []float64) *Covariances {
	if !math.IsInf(v.LogDet, -1) {
		return v
	}
	known, n := *v, v.Basis.Rows
	table, l := v.table(be, 1, new([]float64), dense.Identity(n)), dense.New(n, n)
	logDets := make([]float64, table.Rows)
	for row := range logDets {
		clear(l.Data)
		addPacked(l, dense.Row(table, row))
		cholesky(l)
		logDets[row] = logDeterminant(l)
	}
	known.LogDet = 0
	for j, scale := range v.Scale {
		known.LogDet += strength[j] * (logDets[v.rowOf(j)] + float64(n)*math.Log(scale))
	}
	return &known
}

// total returns the sum of the covariances, each times its weight. It overwrites those.
func (v *Covariances) total(be backend.Backend, workers int, weights []float64) blas64.General {
	sum := dense.New(v.Basis.Cols, v.Basis.Cols)
	vec.Mul(weights, weights, v.Scale)
	addPacked(sum, v.sumRows(workers, weights))
	return product(be, plain, transposed, product(be, plain, plain, v.Basis, sum), v.Basis)
}

// sumRows returns the sum of each feature's row of Table times its weight.
func (v *Covariances) sumRows(workers int, weights []float64) []float64 {
	if known := v.known; known != nil {
		ratio := weights[0] / known.weights[0]
		if slices.EqualFunc(weights, known.weights, func(a, b float64) bool { return alike(a, ratio*b) }) {
			return floats.ScaleTo(make([]float64, len(known.sum)), ratio, known.sum)
		}
	}
	n := v.Table.Rows
	if v.rows != nil {
		byRow := make([]float64, n)
		for j, row := range v.rows {
			byRow[row] += weights[j]
		}
		weights = byRow
	}
	return sumStrips(Share(workers, n*v.Table.Cols*parallel.MemoryCost), n, 0, 1, v.Table.Cols, func(sum blas64.General, lo, hi int) {
		vec.AddMulVecTrans(sum.Data, 1, dense.Rows(v.Table, lo, hi), weights[lo:hi])
	}).Data
}

// table returns Table for r·θ in place of θ, with the identity as its basis and its
// rows padded with zeros. It is stored in *storage.
func (v *Covariances) table(be backend.Backend, workers int, storage *[]float64, r blas64.General) blas64.General {
	const stripCells = 16 << 10 // numbers in a strip's matrices, so that three of those stay in the L2 cache
	basis := product(be, plain, plain, r, v.Basis)
	m, n := basis.Rows, basis.Cols
	table := vec.AlignedRows(storage, v.Table.Rows, vec.Padded(vec.Packed(m)))
	workers = Share(workers, table.Rows*n*n*(n+ScalarCost))
	// Each matrix of a strip has a row for each entry and a column for each feature,
	// so that both products run along the features.
	data.Blocks(table.Rows, workers, max(24, stripCells/(n*n)/24*24), func(_, j0, j1 int) {
		width, buf := j1-j0, newScratch()
		defer buf.free()
		packed, square := dense.Reuse(&buf[0], vec.Padded(vec.Packed(max(m, n))), width), dense.Reuse(&buf[1], n*n, width)
		half := dense.Reuse(&buf[2], m*n, width)
		vec.Transpose(dense.Rows(packed, 0, vec.Packed(n)), dense.Slice(v.Table, j0, j1, 0, vec.Packed(n)))
		for a := range n {
			for b := range n {
				copy(dense.Row(square, a*n+b), dense.Row(packed, vec.Packed(max(a, b))+min(a, b)))
			}
		}
		be.Gemm(plain, plain, 1, basis, dense.Of(n, n*width, square.Data), 0, dense.Of(m, n*width, half.Data))
		for a := range m {
			be.Gemm(plain, plain, 1, dense.Rows(basis, 0, a+1), dense.Rows(half, a*n, (a+1)*n), 0, dense.Rows(packed, vec.Packed(a), vec.Packed(a+1)))
		}
		clear(dense.Rows(packed, vec.Packed(m), table.Cols).Data)
		byFeature := dense.Reuse(&buf[2], width, table.Cols) // a transposition straight to memory is slower
		vec.Transpose(byFeature, dense.Rows(packed, 0, table.Cols))
		dense.Copy(dense.Rows(table, j0, j1), byFeature)
	})
	return table
}

// valid reports whether v, which came from outside, suits a component of the
// given shape.
func (v *Covariances) valid(d, k int) bool {
	n := v.Basis.Cols
	return n > k && dense.Valid(v.Basis, k+1, n) && dense.Valid(v.Table, d, vec.Packed(n)) && dense.Finite(v.Scale, d)
}

func (v *Covariances) equal(o *Covariances) bool {
	return v == o || v != nil && o != nil &&
		slices.Equal(v.Table.Data, o.Table.Data) && slices.Equal(v.Basis.Data, o.Basis.Data) && slices.Equal(v.Scale, o.Scale)
}

// addUncertainty adds to dst, which is as wide as the Conditioner's table, the
// covariances of the features that row i has.
func (b *Block) addUncertainty(dst []float64, i int) {
	b.list = vec.AppendBits(b.list[:0], b.rowMask(i), b.C.D, false)
	for _, j := range b.list {
		factor, packed := b.C.uncertaintyOf(int(j))
		vec.Axpy(dst, factor, packed)
	}
}

// packedQuadratic returns xᵀPx for the packed symmetric P.
func packedQuadratic(p, x []float64) (sum float64) {
	for i, xi := range x {
		row := p[vec.Packed(i):][:i+1]
		sum += xi * (2*vec.Dot(row[:i], x) + row[i]*xi)
	}
	return sum
}
