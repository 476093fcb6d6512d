package lingauss

import (
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A Block conditions one component on a few rows, and holds the results until
// its next Load. The zero value is ready to use, and reuses its storage.
type Block struct {
	reader
	C *Conditioner

	U        blas64.General // row i is [E(u) 1]
	Distance []float64      // squared Mahalanobis distance of the observed cells
	LogProb  []float64

	plan
	be        backend.Backend
	routes    []route // per row, if the block has holes
	downdated downdatedRows
	factored  factoredRows

	cells  cellLists
	sparse *data.Sparse // the rows, if they were conditioned from their stored cells
	stored storedSums

	u, weighted, pairs, scratch []float64
	list                        []int32
}

// A plan is what a Pass knows of all its rows, and a block cannot. The zero value suits any rows.
type plan struct {
	common   []bool         // the features whose holes may be downdated; nil for all
	listed   bool           // products go through lists of the cells
	kept     *observedCells // if not nil, those of this block from an earlier E-step, or room for them
	fewHoles bool           // too few to repay a table of the features' terms
	format   vec.Format     // of the products, and of the factored rows where their terms are tabulated

	posteriors *posteriors // if not nil, room for those of this block, which then adds nothing for any feature
}

// A route is how a row's posterior covariance was found, and where it is.
type route struct {
	kind uint8
	slot int
}

const (
	complete  = iota // the identity
	empty            // the prior
	downdated        // the identity plus one outer product per hole
	factored         // a packed matrix
)

// Load points b at rows [lo, hi) of run. be runs on the calling goroutine.
func (b *Block) Load(be backend.Backend, c *Conditioner, run data.Chunk, lo, hi int) {
	b.be, b.C, b.sparse = be, c, nil
	b.load(run, lo, hi, c.Mean, c.whiten)
}

// Release drops b's hold on the data.
func (b *Block) Release() { b.run, b.sparse = data.Chunk{}, nil }

// Condition finds the posterior mean and log-density of each row. With
// vec.WantInverse it also keeps the covariances, and with vec.WantMoment what
// accumulate needs.
func (b *Block) Condition(want vec.Want) error {
	k := b.C.K
	b.U, b.twice = dense.Reuse(&b.u, b.N, k+1), want == vec.WantMoment
	b.Distance, b.LogProb = grown(b.Distance, b.N), grown(b.LogProb, b.N)
	var err error
	switch u := dense.Cols(b.U, 0, k); {
	case b.listed:
		err = b.cellsTimesQ(u)
	case b.sparseTimesQ(u):
	case b.format == vec.Float32:
		err = b.singleTimesQ(u)
	default:
		err = b.times(u, b.C.Q)
	}
	if err != nil {
		return err
	}

	if b.C.bias != nil {
		for i, holes := range b.holes {
			if holes == 0 {
				floats.Sub(b.Mean(i), b.C.bias)
			}
		}
	}

	// Until the end, LogProb holds log |2πC| over the observed cells.
	for i, square := range b.squares() {
		b.u[i*(k+1)+k] = 1
		b.Distance[i], b.LogProb[i] = b.norms[i]-square, b.C.logNorm
	}
	if b.missing > 0 {
		b.conditionHoles(want)
	}
	if b.cancelled() {
		b.measureResiduals()
	}
	for i, distance := range b.Distance {
		b.LogProb[i] = 0 - (b.LogProb[i]+distance)/2
	}
	return nil
}

// squares returns |E(u)|² for each row, in b.scratch.
func (b *Block) squares() []float64 {
	u := dense.Cols(b.U, 0, b.C.K)
	b.scratch = grown(b.scratch, b.N)
	vec.RowDots(b.scratch, u, u)
	return b.scratch
}

// times sets dst to the whitened rows, with zeros in their holes, times basisᵀ.
func (b *Block) times(dst, basis blas64.General) error {
	b.sweep(vec.Float64, func(tile blas64.General, j0 int, ahead blas64.General) {
		part := dense.Cols(basis, j0, j0+tile.Cols)
		switch {
		case j0 > 0:
			backend.GemmAhead(b.be, plain, transposed, 1, tile, part, 1, dst, ahead)
		case b.N == 1:
			vec.MulVec(dense.Row(dst, 0), part, dense.Row(tile, 0))
		default:
			backend.GemmAhead(b.be, plain, transposed, 1, tile, part, 0, dst, ahead)
		}
	})
	return b.check()
}

// Mean returns the posterior mean of u for row i.
func (b *Block) Mean(i int) []float64 { return dense.Row(b.U, i)[:b.C.K] }

// conditionHoles corrects each row that was treated as complete and is not.
func (b *Block) conditionHoles(want vec.Want) {
	b.routes = grown(b.routes, b.N)
	b.downdated.reset()
	b.factored.reset()
	for i, holes := range b.holes {
		switch {
		case holes == 0:
			b.routes[i] = route{kind: complete}
		case holes == b.C.D:
			b.routes[i], b.LogProb[i] = route{kind: empty}, 0
		case b.conditionDowndated(i):
			b.routes[i] = route{downdated, len(b.downdated.rows) - 1}
		default:
			b.routes[i] = route{factored, len(b.factored.rows)}
			b.factored.rows = append(b.factored.rows, i)
		}
	}
	if len(b.factored.rows) > 0 {
		b.conditionFactored(want)
	}
}

// cancelled reports whether some row's distance, a difference of two sums of
// squares, has lost more than five digits.
func (b *Block) cancelled() bool {
	const fiveDigits = 1e5
	sizes := b.norms
	if b.missing > 0 {
		sizes = b.squares()
		vec.Axpy(sizes, 1, b.norms)
	}
	for i, distance := range b.Distance {
		if sizes[i] > fiveDigits*(distance+1) {
			return true
		}
	}
	return false
}

// measureResiduals recomputes the distances as |r − Qᵀu|² + |z|², in which
// nothing cancels.
func (b *Block) measureResiduals() {
	z := dense.Reuse(&b.scratch, b.N, b.C.K)
	b.Latent(z)
	vec.RowDots(b.Distance, z, z)
	for i := 0; i < b.N && b.C.Covariances != nil; i++ {
		b.scratch = dense.Zeroed(b.scratch, b.C.termsWidth())
		b.addUncertainty(b.scratch, i)
		b.scratch[b.C.constantTerm()] = 0 // which LogProb has
		b.Distance[i] += packedQuadratic(b.scratch, dense.Row(b.U, i))
	}
	b.SweepResiduals(func(tile blas64.General, _ int) {
		for i := range b.N {
			b.Distance[i] += vec.Dot(dense.Row(tile, i), dense.Row(tile, i))
		}
	})
}

// SweepResiduals calls f on each tile of r − Qᵀu, with zeros in its holes.
func (b *Block) SweepResiduals(f func(tile blas64.General, j0 int)) {
	b.sweep(vec.Float64, func(tile blas64.General, j0 int, _ blas64.General) {
		b.held = false
		b.be.Gemm(plain, plain, -1, dense.Cols(b.U, 0, b.C.K), dense.Cols(b.C.Q, j0, j0+tile.Cols), 1, tile)
		for i := range b.N {
			e := dense.Row(tile, i)
			b.list = b.tileHoles(b.list[:0], i, j0, tile.Cols)
			for _, j := range b.list {
				e[j] = 0
			}
		}
		f(tile, j0)
	})
}
