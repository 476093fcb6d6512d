package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// An Online takes steps of online EM (Cappé and Moulines 2009), and keeps its
// workspace between them. Earlier rows count through the sums that the model
// expects of them, so the parameters are the only state, and no rounding error
// outlives the rows that it came with.
type Online struct {
	Diagonal bool
	Backend  backend.Backend // runs on the calling goroutine

	// Deviation is the sum of E[x − μ] over the rows of the last step.
	Deviation []float64

	batch   Batch
	groups  []onlineSums
	holes   []int32
	scratch [4][]float64
}

// A Past is the weight of the earlier rows.
type Past struct {
	Rows float64
	Seen []float64 // of those that had each feature

	// Residual is nil, or each group's variance of each feature's residual, which
	// pooled noise does not show. Step brings it up to date.
	Residual [][]float64
}

// onlineSums are one component's sums over the new rows, with v = [u 1], the
// residual e = r − Qᵀu and the posterior covariance Σ.
type onlineSums struct {
	second  blas64.General // E[v]E[v]ᵀ
	spread  blas64.General // Σ
	score   blas64.General // E[v]E[e]ᵀ over observed cells
	unseen  blas64.General // d×k: Σq over holes
	squares []float64      // E[e]² over observed cells
	holes   []float64      // their weight, by feature

	cells []float64
}

func (s *onlineSums) reset(d, k int) {
	s.cells = dense.Zeroed(s.cells, (k+1)*(k+1)+k*k+(2*k+3)*d)
	rest := s.cells
	take := func(r, c int) blas64.General {
		a := dense.Of(r, c, rest[:r*c])
		rest = rest[r*c:]
		return a
	}
	s.second, s.spread, s.score, s.unseen = take(k+1, k+1), take(k, k), take(k+1, d), take(d, k)
	s.squares, s.holes = take(1, d).Data, take(1, d).Data
}

// Step returns the mixture that fits the past, as p has it, and some new rows,
// each of which has a cell. floor is the least noise of each feature; pooled
// noise stops only when all are there.
func (o *Online) Step(p *Density, past Past, rows blas64.General, floor []float64) (Mixture, error) {
	const leastWeight = 1e-9 // of a component, which may come back into use
	d, k := p.Dims()
	o.groups, o.Deviation = grown(o.groups, len(p.Groups)), dense.Zeroed(o.Deviation, d)
	for g := range o.groups {
		o.groups[g].reset(d, k)
	}
	for lo, size := 0, BlockRows(d, k); lo < rows.Rows; lo += size {
		hi := min(lo+size, rows.Rows)
		o.batch.Load(o.Backend, p, data.Of(rows), lo, hi)
		if err := o.batch.Condition(vec.WantInverse); err != nil {
			return Mixture{}, err
		}
		for g := range o.groups {
			o.expect(g, dense.Rows(rows, lo, hi))
		}
	}
	var next Mixture
	for g, c := range p.Groups {
		s, share := &o.groups[g], p.Weights[g]
		deviation := append(o.scratch[0][:0], dense.Row(s.score, k)...)
		if k > 0 {
			vec.AddMulVecTrans(deviation, 1, c.Q, dense.Row(s.second, k)[:k])
		}
		vec.AddColumnDots(o.Deviation, 1, dense.Of(1, d, deviation), dense.Of(1, d, c.SD))
		next.Weights = append(next.Weights, max(share*past.Rows+dense.Row(s.second, k)[k], leastWeight*past.Rows))
		next.Components = append(next.Components, o.maximise(c, g, share, past, floor))
	}
	total := floats.Sum(next.Weights)
	for g := range next.Weights {
		next.Weights[g] /= total // which leaves a lone component exactly 1
	}
	return next, nil
}

// SquaredLength returns xᵀC⁻¹x.
func (p *Conditioner) SquaredLength(x []float64) float64 {
	r, u := make([]float64, p.D), make([]float64, p.K)
	vec.Mul(r, x, p.whiten)
	vec.MulVec(u, p.Q, r)
	return vec.Dot(r, r) - vec.Dot(u, u)
}

// expect adds the conditioned batch, which is of these rows, to the sums of a component.
func (o *Online) expect(g int, rows blas64.General) {
	b, s, be := &o.batch.Blocks[g], &o.groups[g], o.Backend
	c, n := b.C, rows.Rows
	e, v := dense.Reuse(&o.scratch[0], n, c.D), dense.Reuse(&o.scratch[1], n, c.K+1)
	o.scratch[2] = grown(o.scratch[2], n+c.D)
	weights, unused := o.scratch[2][:n], o.scratch[2][n:]
	vec.Centre(e, rows, c.Mean, c.whiten, weights)
	if c.K > 0 {
		be.Gemm(plain, plain, -1, dense.Cols(b.U, 0, c.K), c.Q, 1, e)
	}
	covariance := dense.Reuse(&o.scratch[3], c.K, c.K)
	for i := range n {
		w := o.batch.Share(g, i)
		weights[i] = w
		floats.ScaleTo(dense.Row(v, i), w, dense.Row(b.U, i))
		if b.Observed(i) == c.D {
			addDiagonal(s.spread, c.K, w)
			continue
		}
		b.Covariance(covariance, i)
		vec.Axpy(s.spread.Data, w, covariance.Data)
		o.holes = b.AppendHoles(o.holes[:0], i)
		for _, j := range o.holes {
			dense.Row(e, i)[j] = 0
			if s.holes[j] += w; c.K > 0 {
				vec.AddMulVecTrans(dense.Row(s.unseen, int(j)), w, covariance, dense.Row(c.byFeature(), int(j)))
			}
		}
	}
	be.Gemm(transposed, plain, 1, v, b.U, 1, s.second)
	be.Gemm(transposed, plain, 1, v, e, 1, s.score)
	vec.AddColumns(unused, s.squares, e, weights)
}

// maximise regresses each whitened feature on v, for the change in its
// coefficients. A feature with holes takes the same second moment as the others,
// at the weight of its own cells.
func (o *Online) maximise(c *Conditioner, g int, share float64, past Past, floor []float64) Component {
	const leastResidual = 1e-12 // of the noise, for a feature that has stuck
	d, k, be, s := c.D, c.K, o.Backend, &o.groups[g]
	least := 2 * float64(k+1) // rows in the past: with fewer, one new row could overshoot
	old, fresh := max(share*past.Rows, least), dense.Row(s.second, k)[k]

	// From the moments of E[u] to the expected moments of u.
	uncertain := dense.Reuse(&o.scratch[0], k, d)
	if k > 0 {
		vec.Transpose(uncertain, s.unseen)
		be.Gemm(plain, plain, 1, s.spread, c.Q, -1, uncertain)
		be.Gemm(transposed, plain, old, c.FInverse, c.FInverse, 1, s.spread)
	}
	for l := range k {
		vec.Axpy(dense.Row(s.score, l), -1, dense.Row(uncertain, l))
		vec.Axpy(dense.Row(s.second, l)[:k], 1, dense.Row(s.spread, l))
	}
	vec.AddColumnDots(s.squares, 1, uncertain, c.Q)
	dense.Row(s.second, k)[k] += old

	inverse, _ := invert(be, dense.Clone(s.second))
	change := dense.Reuse(&o.scratch[0], k+1, d)
	be.Gemm(plain, plain, 1, inverse, s.score, 0, change)
	before, gains := grown(o.scratch[1], d), grown(o.scratch[2], d)
	o.scratch[1], o.scratch[2] = before, gains
	for j := range d {
		before[j] = max(share*past.Seen[j], least)
		gains[j] = (old + fresh) / (before[j] + fresh - s.holes[j])
	}
	vec.MulRows(change, change, gains)
	vec.AddColumnDots(s.squares, -1, change, s.score)

	next := Component{Noise: make([]float64, d)}
	var squares, cells, room float64
	for j := range d {
		sum, count := before[j]+max(s.squares[j], 0), before[j]+fresh-s.holes[j]
		next.Noise[j] = max(c.Noise[j]*sum/count, floor[j])
		if past.Residual != nil {
			own := &past.Residual[g][j]
			*own = max((*own*before[j]+c.Noise[j]*max(s.squares[j], 0))/count, leastResidual*next.Noise[j], SmallestNoise)
		}
		squares, cells, room = squares+sum, cells+count, max(room, c.Noise[j]/floor[j])
	}
	if !o.Diagonal {
		floats.ScaleTo(next.Noise, max(squares/cells, 1/room), c.Noise)
	}
	vec.Axpy(change.Data[:k*d], 1, c.Q.Data)
	next.Mean, next.W = o.expand(c, s, change)
	return next
}

// expand takes the new whitened coefficients of v to the mean and the loadings.
// It folds into them the mean and the covariance of the latent, without which
// they would follow the rows more slowly by σ²/λ (Liu, Rubin and Wu 1998).
func (o *Online) expand(c *Conditioner, s *onlineSums, coefficients blas64.General) (mean []float64, w blas64.General) {
	d, k, be := c.D, c.K, o.Backend
	vec.Scale(s.second.Data, 1/dense.Row(s.second, k)[k])
	fold, centre := dense.New(k+1, k+1), dense.Slice(s.second, k, k+1, 0, k)
	copy(dense.Row(fold, k), dense.Row(s.second, k))
	if k > 0 {
		spread := dense.Slice(s.second, 0, k, 0, k)
		be.Gemm(transposed, plain, -1, centre, centre, 1, spread)
		l := product(be, transposed, plain, c.F, product(be, plain, plain, spread, c.F))
		cholesky(l)
		be.Gemm(transposed, plain, 1, l, c.FInverse, 0, dense.Slice(fold, 0, k, 0, k))
	}
	all := product(be, plain, plain, fold, coefficients)
	for l := range k {
		perturbIfZero(dense.Row(all, l), l)
	}
	vec.MulRows(all, all, c.SD)
	return floats.AddTo(slices.Clone(c.Mean), c.Mean, dense.Row(all, k)), dense.Of(k, d, all.Data[:k*d])
}

// perturbIfZero keeps whitened axis l from 0, a fixed point that EM could never leave.
func perturbIfZero(axis []float64, l int) {
	const shortest = 1e-6 // of the noise variance
	if vec.Dot(axis, axis) < shortest {
		for j := range axis {
			axis[j] += math.Cos(float64((l+1)*j*j)) * math.Sqrt(8*shortest/float64(len(axis)))
		}
	}
}
