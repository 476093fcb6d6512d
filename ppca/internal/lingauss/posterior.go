package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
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

// weigh returns U with each row times its weight.
func (b *Block) weigh(weights []float64) blas64.General {
	if weights == nil {
		return b.U
	}
	weighted := dense.Reuse(&b.weighted, b.N, b.U.Cols)
	for i, w := range weights {
		floats.ScaleTo(dense.Row(weighted, i), w, dense.Row(b.U, i))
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
	for j := range k {
		clear(dense.Row(dst, j))
	}
	switch r.kind {
	case empty:
		b.be.Gemm(transposed, plain, 1, b.C.FInverse, b.C.FInverse, 0, dst)
	case heavy:
		addPacked(dst, dense.Row(b.heavy.second, r.slot))
	case light:
		factors := b.light.factorsOf(r.slot, k)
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
	byFeature := c.byFeature()
	var signal func(j int) float64
	switch r.kind {
	case heavy:
		// qᵀΣq is a dot product of packed matrices, with off-diagonals doubled.
		b.scratch = grown(b.scratch, vec.Packed(c.K))
		floats.ScaleTo(b.scratch, 2, dense.Row(b.heavy.second, r.slot)[:len(b.scratch)])
		for l := range c.K {
			b.scratch[vec.Packed(l)+l] /= 2
		}
		signal = func(j int) float64 { return vec.Dot(b.scratch, b.termsOf(j)[:len(b.scratch)]) }
	case light:
		b.scratch = grown(b.scratch, c.K)
		signal = func(j int) float64 {
			applyCovariance(b.scratch, b.light.factorsOf(r.slot, c.K), dense.Row(byFeature, j))
			return vec.Dot(b.scratch, dense.Row(byFeature, j))
		}
	default:
		signal = func(j int) (sum float64) {
			for l := range c.K {
				a := dense.Row(c.W, l)[j] * c.whiten[j]
				sum += a * a
			}
			return sum
		}
	}
	for h, j := range holes {
		dst[h] = c.Noise[j] * (1 + max(0, signal(int(j))))
	}
}

// Perturb turns row i of U from the posterior mean into a posterior draw, given
// a source of standard normal values. It leaves the distances as they were.
func (b *Block) Perturb(i int, normal func() float64) {
	k, r, u := b.C.K, b.route(i), b.Mean(i)
	if r.kind == complete || r.kind == light {
		for l := range u {
			u[l] += normal()
		}
		if r.kind == light {
			factors := b.light.factorsOf(r.slot, k)
			for h := range factors.Rows {
				vec.Axpy(u, normal(), dense.Row(factors, h))
			}
		}
		return
	}
	work := dense.Reuse(&b.scratch, k+1, k)
	factor, e := dense.Rows(work, 0, k), dense.Row(work, k)
	b.Covariance(factor, i)
	cholesky(factor)
	for l := range e {
		e[l] = normal()
		u[l] += vec.Dot(dense.Row(factor, l)[:l+1], e[:l+1])
	}
}
