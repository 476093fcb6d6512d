package lingauss

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

var log2Pi = math.Log(2 * math.Pi)

// A Conditioner is a component made ready to condition on rows. It is safe for
// concurrent use.
type Conditioner struct {
	Component
	D, K     int
	SD       []float64      // √ψ
	Q        blas64.General // k×d
	F        blas64.General // k×k
	FInverse blas64.General

	whiten          []float64 // 1/√ψ
	logNoise        []float64 // log 2πψ
	meanLogNoise    float64
	meanUncertainty float64        // the sum of the variances of μ/√ψ under Covariances
	logNorm         float64        // log |2πC| for a complete row
	prior           blas64.General // FFᵀ
	logDet          float64        // −log |FFᵀ|
	wellConditioned bool           // no eigenvalue of the prior precision is under 1e-6
	bias            []float64      // what Covariances take from a complete row's E[u]; nil without them

	// Dependent says that the rows of W are nearly so. Rounding then swamps the
	// gradient of a weak axis, until the component is made Canonical.
	Dependent bool

	// byFeature returns Qᵀ.
	byFeature func() blas64.General
	// projection returns Q as a map of rows that are not yet whitened.
	projection func() *data.Projection
	// singleQ returns Q in vec.Float32.
	singleQ func() blas64.General
	// inLines returns Qᵀ with its rows padded to cache lines.
	inLines func() vec.Table[float64]
	// terms return the table of the features' terms, in each vec.Format.
	terms [2]func() blas64.General
	// uncertainty returns Covariances.Table for [q; μ], as wide as a feature's terms.
	uncertainty func() blas64.General
	// decoder returns the (k+1)×d matrix that takes [u 1] to μ + Wᵀz.
	decoder func() blas64.General

	workers int
	tables  [ownStorage + 1]*[]float64 // storage, once it is in use
}

// The places in Conditioner.tables that follow those of the terms.
const (
	uncertaintyStorage = int(vec.Float32) + 1 + iota
	singleStorage
	ownStorage // of Q and the vectors of the noise
)

// NewConditioner prepares c, in O(dk²).
func NewConditioner(be backend.Backend, workers int, c Component) *Conditioner {
	d, k := len(c.Mean), c.W.Rows
	p := &Conditioner{Component: c, D: d, K: k, workers: workers}
	all := dense.Reuse(p.storage(ownStorage), k+3, d)
	p.Q, p.SD, p.whiten, p.logNoise = dense.Rows(all, 0, k), dense.Row(all, k), dense.Row(all, k+1), dense.Row(all, k+2)
	serial := be.WithWorkers(1)
	if c.Covariances == nil {
		p.orthonormalise(serial, shareFeatures(workers, d, k), dense.Identity(k))
	} else {
		p.averageOver(serial, workers, c.Covariances)
	}
	p.wellConditioned = vec.Dot(p.FInverse.Data, p.FInverse.Data) < 1e6
	logNoise := floats.Sum(p.logNoise)
	p.logNorm, p.meanLogNoise = p.meanUncertainty+p.logDet+logNoise, logNoise/float64(d)

	p.byFeature = sync.OnceValue(func() blas64.General {
		byFeature := dense.New(d, k)
		vec.Transpose(byFeature, p.Q)
		return byFeature
	})
	p.projection = sync.OnceValue(func() *data.Projection { return data.NewProjection(p.Q, p.whiten, c.Mean, 0) })
	p.singleQ = sync.OnceValue(func() blas64.General { return narrowed(p.storage(singleStorage), p.Q) })
	p.inLines = sync.OnceValue(func() vec.Table[float64] {
		t := vec.ReuseTable[float64](new([]float64), d, k)
		t.SetColumns(p.Q, 0, d)
		return t
	})
	for format := range p.terms {
		p.terms[format] = sync.OnceValue(func() blas64.General { return p.tabulate(workers, vec.Format(format)) })
	}
	p.decoder = sync.OnceValue(func() blas64.General {
		decoder := dense.New(p.K+1, p.D)
		vec.MulRows(decoder, p.Q, p.SD)
		copy(dense.Row(decoder, p.K), c.Mean)
		return decoder
	})
	return p
}

// averageOver prepares for uncertain coefficients. Observing feature j then adds
// vᵀΣⱼv/ψⱼ to a row's squared residual, for v = [z 1]. A complete row gets the
// sum of those, which acts as part of its prior.
func (p *Conditioner) averageOver(be backend.Backend, workers int, v *Covariances) {
	k, weights := p.K, p.whiten // which is not set yet
	fill(weights, 1)
	floats.Div(weights, p.Noise)
	total := v.total(be, workers, weights)
	root := dense.Clone(dense.Slice(total, 0, k, 0, k))
	addDiagonal(root, k, 1)
	cholesky(root)
	p.orthonormalise(be, shareFeatures(workers, p.D, k), root)
	p.bias, p.meanUncertainty = make([]float64, k), dense.Row(total, k)[k]
	vec.MulVec(p.bias, p.F, dense.Row(total, k)[:k])
	p.uncertainty = sync.OnceValue(func() blas64.General { return v.table(be, workers, p.storage(uncertaintyStorage), bordered(p.F)) })
}

// uncertaintyOf returns the covariance of feature j's [q; μ/√ψ], as a multiple of a packed matrix.
func (p *Conditioner) uncertaintyOf(j int) (factor float64, packed []float64) {
	return p.Covariances.Scale[j] / p.Noise[j], dense.Row(p.uncertainty(), p.Covariances.rowOf(j))
}

// whitenFeatures sets what follows from the noise of features [j0, j1), and
// starts their columns of Q at W/√ψ.
func (p *Conditioner) whitenFeatures(j0, j1 int) {
	var last, sd, whiten, logNoise float64
	for j := j0; j < j1; j++ {
		if psi := p.Noise[j]; j == j0 || psi != last {
			last, sd, logNoise = psi, math.Sqrt(psi), log2Pi+math.Log(psi)
			whiten = 1 / sd
		}
		p.SD[j], p.whiten[j], p.logNoise[j] = sd, whiten, logNoise
	}
	vec.MulRows(dense.Cols(p.Q, j0, j1), dense.Cols(p.W, j0, j1), p.whiten[j0:j1])
}

// orthonormalise finds F and Q by Cholesky QR of [root W/√ψ]. One round is exact
// unless the rows are nearly dependent, and then each further round regains
// about half the digits (Fukaya et al. 2020).
func (p *Conditioner) orthonormalise(be backend.Backend, workers int, root blas64.General) {
	const rounds, wellSeparated = 8, 1e-2
	p.F, p.FInverse = dense.Identity(p.K), dense.Identity(p.K)
	for round := range rounds {
		turned := product(be, plain, plain, p.F, root)
		l := sumStrips(workers, p.D, p.K, p.K, p.K, func(gram blas64.General, j0, j1 int) {
			if round == 0 {
				p.whitenFeatures(j0, j1)
			}
			q := dense.Cols(p.Q, j0, j1)
			be.Gemm(plain, transposed, 1, q, q, 1, gram)
		})
		be.Gemm(plain, transposed, 1, turned, turned, 1, l)
		least := cholesky(l)
		inverse := lowerInverse(l)
		eachStrip(workers, p.D, p.K, func(_, j0, j1 int) {
			buf := newScratch()
			defer buf.free()
			q, before := dense.Cols(p.Q, j0, j1), dense.Reuse(&buf[0], p.K, j1-j0)
			dense.Copy(before, q)
			be.Gemm(plain, plain, 1, inverse, before, 0, q)
		})
		p.F = product(be, plain, plain, inverse, p.F)
		p.FInverse = product(be, plain, plain, p.FInverse, l)
		p.prior = product(be, plain, transposed, p.F, p.F)
		p.logDet += logDeterminant(l)
		if least > wellSeparated {
			return
		}
		p.Dependent = true
	}
}

// Leverages returns the share of each feature's own cell in its denoised value,
// in a complete row. It reuses the storage of spare, which may be nil.
func (p *Conditioner) Leverages(spare []float64) []float64 {
	leverages := grown(spare, p.D)
	eachStrip(Share(p.workers, p.D*p.K*parallel.MemoryCost), p.D, 0, func(_, j0, j1 int) {
		clear(leverages[j0:j1])
		vec.AddColumnDots(leverages[j0:j1], 1, dense.Cols(p.Q, j0, j1), dense.Cols(p.Q, j0, j1))
	})
	return leverages
}

// A Density is a mixture made ready to condition on rows.
type Density struct {
	Mixture
	Groups  []*Conditioner
	Request // of an E-step
}

// NewDensity prepares m.
func NewDensity(be backend.Backend, workers int, m Mixture) *Density {
	p := &Density{Mixture: m}
	for _, c := range m.Components {
		p.Groups = append(p.Groups, NewConditioner(be, workers, c))
	}
	return p
}

// spareTables holds the storage of recycled tables. On wide data, fresh pages for
// each iteration cost about as much as filling them.
var spareTables [len(Conditioner{}.tables)]sync.Pool

// storage returns room for one of p.tables.
func (p *Conditioner) storage(table int) *[]float64 {
	if p.tables[table], _ = spareTables[table].Get().(*[]float64); p.tables[table] == nil {
		p.tables[table] = new([]float64)
	}
	return p.tables[table]
}

// Recycle gives the storage of p's tables to later densities. p must not be used again.
func (p *Density) Recycle() {
	for _, c := range p.Groups {
		for i, table := range c.tables {
			if table != nil {
				spareTables[i].Put(table)
			}
		}
	}
}
