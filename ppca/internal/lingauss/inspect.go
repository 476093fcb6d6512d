package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// An Inspector takes apart the distance of single rows from one component. Its
// blocks need Condition(vec.WantInverse). It serves one goroutine, and each
// result is valid until its next call.
type Inspector struct {
	c *Conditioner

	prior        blas64.General // the covariance of u
	full, factor blas64.General // from meanFactor, for a complete row and the last other one
	widen        []float64      // c.Studentising, once it is needed

	residuals, spare, variances, solved []float64
	observed                            []int32
}

// NewInspector returns an Inspector for the blocks of c.
func NewInspector(be backend.Backend, c *Conditioner) *Inspector {
	p := &Inspector{c: c, prior: product(be, transposed, plain, c.FInverse, c.FInverse), full: dense.Identity(c.K), factor: dense.New(c.K, c.K)}
	p.meanFactor(p.full)
	return p
}

// meanFactor replaces a posterior covariance by the Cholesky factor of the
// covariance of the posterior mean, which is the prior's minus it. A direction
// of which the row says nothing gets a zero column.
func (p *Inspector) meanFactor(a blas64.General) {
	const uninformed = 1e-10
	for i := range a.Rows {
		row, prior := dense.Row(a, i), dense.Row(p.prior, i)
		for j := range i + 1 {
			above := dense.Row(a, j)
			left := prior[j] - row[j] - vec.Dot(row[:j], above[:j])
			switch {
			case j == i && left > uninformed*prior[i]:
				row[j] = math.Sqrt(left)
			case j < i && above[j] > 0:
				row[j] = left / above[j]
			default:
				row[j] = 0
			}
		}
	}
}

// Hotelling returns the part of row i's distance that lies in the span of the
// loadings of its observed cells.
func (p *Inspector) Hotelling(b *Block, i int) float64 {
	factor := p.full
	if b.Observed(i) < p.c.D {
		factor = p.factor
		b.Covariance(factor, i)
		p.meanFactor(factor)
	}
	p.solved = dense.Zeroed(p.solved, p.c.K)
	for l, u := range b.Mean(i) {
		if row := dense.Row(factor, l); row[l] > 0 {
			p.solved[l] = (u - vec.Dot(row[:l], p.solved[:l])) / row[l]
		}
	}
	return min(vec.Dot(p.solved, p.solved), max(b.Distance[i], 0))
}

// Residuals returns (x − μ − Wᵀz)/√ψ for row i and the latent that b holds for
// it, with NaN in the holes.
func (p *Inspector) Residuals(b *Block, i int) []float64 {
	p.residuals = grown(p.residuals, p.c.D)
	for j, x := range b.Row(i) {
		p.residuals[j] = (x - p.c.Mean[j]) * p.c.whiten[j]
	}
	if p.c.K > 0 {
		vec.AddMulVecTrans(p.residuals, -1, p.c.Q, b.Mean(i))
	}
	return p.residuals
}

// Conditionals compares each observed cell of row i with its distribution given
// the row's other cells, which has the standard deviation sd[j]. The cell lies
//
//	z[j] = (C⁻¹r)ⱼ / √(C⁻¹)ⱼⱼ
//
// of those above that distribution's mean. z is NaN in the holes.
func (p *Inspector) Conditionals(b *Block, i int) (z, sd []float64) {
	z = p.Residuals(b, i)
	p.spare = grown(p.spare, p.c.D)
	widen := p.studentising(b, i, z)
	vec.Mul(z, z, widen)
	vec.Mul(p.spare, p.c.SD, widen)
	return z, p.spare
}

// Studentising returns what gives each residual of a complete row unit variance.
func (p *Conditioner) Studentising() []float64 {
	widen := p.Leverages(nil)
	for j, h := range widen {
		widen[j] = Studentiser(1 - h)
	}
	return widen
}

// Studentiser returns what gives a residual unit variance, given one minus the cell's leverage.
func Studentiser(free float64) float64 {
	const least = 0x1p-50 // a leverage this close to 1 is all rounding
	return 1 / math.Sqrt(max(free, least))
}

// studentising is Studentising for the observed cells of row i.
func (p *Inspector) studentising(b *Block, i int, residuals []float64) []float64 {
	if b.Observed(i) == p.c.D {
		if p.widen == nil {
			p.widen = p.c.Studentising()
		}
		return p.widen
	}
	fill(p.spare, 1)
	p.observed = p.observed[:0]
	for j, e := range residuals {
		if !math.IsNaN(e) {
			p.observed = append(p.observed, int32(j))
		}
	}
	p.variances = grown(p.variances, len(p.observed))
	b.HoleVariances(p.variances, i, p.observed)
	for h, j := range p.observed {
		p.spare[j] = Studentiser(2 - p.variances[h]/p.c.Noise[j])
	}
	return p.spare
}
