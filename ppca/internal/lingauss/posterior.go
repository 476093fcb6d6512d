package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// Latent sets the N×k dst to the posterior means of z.
func (b *Block) Latent(dst blas64.General) {
	u := dense.Cols(b.U, 0, b.C.K)
	if b.N > 1 {
		b.be.Gemm(plain, plain, 1, u, b.C.F, 0, dst)
		return
	}
	z := dense.Row(dst, 0)
	clear(z)
	for l, x := range b.Mean(0) {
		vec.Axpy(z, x, dense.Row(b.C.F, l))
	}
}

// Signal sets the N×d dst to beta·dst plus the posterior means of μ + Wᵀz, each
// times its weight. Nil weights mean ones.
func (b *Block) Signal(dst blas64.General, weights []float64, beta float64) {
	b.be.Gemm(plain, plain, 1, b.weigh(weights), b.C.decoder(), beta, dst)
}

// Expected sets dst[h] to the posterior mean of row i's cell holes[h].
func (b *Block) Expected(dst []float64, i int, holes []int32) {
	vec.ListDots(dst, b.C.byFeature(), holes, b.Mean(i))
	mean, sd := b.C.Mean, b.C.SD
	for h, j := range holes {
		dst[h] = mean[j] + sd[j]*dst[h]
	}
}

// weigh returns U with each row times its weight.
func (b *Block) weigh(weights []float64) blas64.General {
	if weights == nil {
		return b.U
	}
	weighted := dense.Reuse(&b.weighted, b.N, b.U.Cols)
	copy(weighted.Data, b.U.Data)
	for i, w := range weights {
		if w != 1 {
			floats.ScaleTo(dense.Row(weighted, i), w, dense.Row(b.U, i))
		}
	}
	return weighted
}

func (b *Block) route(i int) route {
	if b.missing == 0 {
		return route{kind: complete}
	}
	return b.routes[i]
}

// Covariance sets the k×k dst to the posterior covariance of u for row i. Like
// HoleVariances and Perturb, it needs Condition(vec.WantInverse).
func (b *Block) Covariance(dst blas64.General, i int) {
	k, r := b.C.K, b.route(i)
	dense.Clear(dst)
	switch r.kind {
	case empty:
		b.be.Gemm(transposed, plain, 1, b.C.FInverse, b.C.FInverse, 0, dst)
	case factored:
		addPacked(dst, dense.Row(b.factored.second, r.slot))
	case downdated:
		factors := b.downdated.factorsOf(r.slot, k)
		b.be.Gemm(transposed, plain, 1, factors, factors, 0, dst)
		fallthrough
	case complete:
		addDiagonal(dst, k, 1)
	}
}

// HoleVariances sets dst[h] to the variance, noise included, of row i's cell
// holes[h] given its observed cells.
func (b *Block) HoleVariances(dst []float64, i int, holes []int32) {
	c, r := b.C, b.route(i)
	switch r.kind {
	case factored:
		b.factoredSignals(dst, r.slot, holes)
	case downdated:
		b.scratch = grown(b.scratch, c.K)
		for h, j := range holes {
			q := dense.Row(c.byFeature(), int(j))
			b.downdated.applyCovariance(b.scratch, b.downdated.factorsOf(r.slot, c.K), q)
			dst[h] = vec.Dot(b.scratch, q)
		}
	default:
		for h, j := range holes {
			dst[h] = 0
			for l := range c.K {
				a := dense.Row(c.W, l)[j] * c.whiten[j]
				dst[h] += a * a
			}
		}
	}
	for h, j := range holes {
		dst[h] = c.Noise[j] * (1 + max(0, dst[h]))
	}
}

// factoredSignals sets dst[h] to qᵀΣq for the feature holes[h] and a factored row's
// covariance. That is a dot product of packed matrices, with off-diagonals doubled.
func (b *Block) factoredSignals(dst []float64, slot int, holes []int32) {
	if !b.tabulates(b.C) {
		b.quadratics(dst, dense.Row(b.factored.second, slot), holes)
		return
	}
	doubled := dense.Reuse(&b.scratch, 1, vec.Packed(b.C.K)).Data
	floats.ScaleTo(doubled, 2, dense.Row(b.factored.second, slot)[:len(doubled)])
	for l := range b.C.K {
		doubled[vec.Packed(l)+l] /= 2
	}
	vec.ListDots(dst, b.C.terms[vec.Float64](), holes, doubled)
}

// Perturb turns row i of U from the posterior mean into a posterior draw. It
// leaves the distances as they were.
func (b *Block) Perturb(i int, random *normal.Stream) {
	k, r, u := b.C.K, b.route(i), b.Mean(i)
	b.scratch = grown(b.scratch, k+vec.Packed(k))
	e := b.scratch[:k]
	random.Fill(e)
	switch r.kind {
	case factored:
		AddDraw(u, e, dense.Row(b.factored.second, r.slot), b.scratch[k:])
	case empty:
		vec.AddMulVecTrans(u, 1, b.C.FInverse, e)
	case downdated:
		factors := b.downdated.factorsOf(r.slot, k)
		b.downdated.dots = grown(b.downdated.dots, factors.Rows)
		random.Fill(b.downdated.dots)
		vec.AddMulVecTrans(u, 1, factors, b.downdated.dots)
		fallthrough
	case complete:
		for l, x := range e {
			u[l] += x
		}
	}
}

// AddDraw adds to u a draw with the packed covariance, given standard normal
// values e. It draws the last coordinate, conditions the others on it, and so on.
func AddDraw(u, e, covariance, work []float64) {
	copy(work, covariance)
	for l := len(u) - 1; l >= 0; l-- {
		row := work[vec.Packed(l):][:l+1]
		if !(row[l] > smallestPivot*covariance[vec.Packed(l)+l]) {
			continue // the later coordinates fix this one
		}
		precision := 1 / row[l]
		by := e[l] * math.Sqrt(precision)
		u[l] += by * row[l]
		for i, x := range row[:l] {
			u[i] += by * x
			vec.Axpy(work[vec.Packed(i):][:i+1], -x*precision, row[:i+1])
		}
	}
}
