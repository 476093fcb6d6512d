package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// Sums are what the M-step needs of the rows, for one component: weighted sums
// of expectations over v = [u 1]. Sums made under the same Conditioner add.
//
// The holes of a downdated row are latent, like u, and count as cells. The holes of
// a factored row are integrated out, so each feature has a second moment of its
// own. Both give the exact gradient of the observed-data likelihood.
type Sums struct {
	// Misfit is the sum of the distances, plus k for each row and 1 for each
	// latent hole. Less Σ E|z|², it is the expected squared residual.
	// Stored sums fix its name.
	Misfit float64

	Second  []float64 // (k+1)×(k+1): E[vvᵀ] over the rows that are not factored
	Cross   []float64 // (k+1)×d: E[v]rᵀ over observed cells
	Squares []float64 // d: E[r²]; nil unless the noise is diagonal
	Latent  []float64 // d×(k+1): E[r·vᵀ] over latent holes; nil if none

	// Heavy has d+2 rows of packed second moments, or is nil if no row is factored.
	// Row d sums the rows that list their holes, and row d+1 the others. Row j is
	// what feature j adds to row d.
	// Stored sums fix its name.
	Heavy []float64
	corrections

	rounding float64 // see Expectation.Rounding
}

// reset empties s for a component of the given shape, and keeps its storage.
func (s *Sums) reset(workers, d, k int, diagonal, sparse bool) {
	s.Misfit, s.rounding = 0, 0
	s.Second, s.Cross = dense.Zeroed(s.Second, (k+1)*(k+1)), zeroed(workers, s.Cross, (k+1)*d)
	if diagonal {
		s.Squares = dense.Zeroed(s.Squares, d)
	}
	if len(s.Latent) != d*(k+1) {
		s.Latent = nil
	}
	clear(s.Latent)
	s.resetCorrections(workers, d, k, sparse)
}

// merge adds the others to s, in order, but for Heavy. Each worker takes a part of every array.
func (s *Sums) merge(workers int, others ...*Sums) {
	size := 0
	for _, t := range others {
		s.Misfit, s.rounding = s.Misfit+t.Misfit, s.rounding+t.rounding
		for i, from := range t.arrays() {
			if to := s.arrays()[i]; *to == nil && *from != nil {
				*to = make([]float64, len(*from))
			}
			size += len(*from)
		}
	}
	workers = Share(workers, size*parallel.MemoryCost)
	parallel.Do(workers, func(w int) {
		for i, to := range s.arrays() {
			for _, t := range others {
				from := *t.arrays()[i]
				lo, hi := parallel.Span(len(from), workers, w)
				vec.Axpy((*to)[lo:hi], 1, from[lo:hi])
			}
		}
	})
}

func (s *Sums) arrays() [4]*[]float64 {
	return [...]*[]float64{&s.Second, &s.Cross, &s.Squares, &s.Latent}
}

// accumulate adds the block to s, after Condition(vec.WantMoment). It may
// overwrite weights, which is nil for ones only if the block has no holes.
func (b *Block) accumulate(s *Sums, weights []float64) {
	d, k := b.C.D, b.C.K
	shared := 0.0 // the weight of the rows whose covariance includes the identity
	for i, distance := range b.Distance {
		w, kind := 1.0, b.route(i).kind
		if kind == empty {
			weights[i] = 0
		}
		if weights != nil {
			w = weights[i]
		}
		s.Misfit += w * (distance + float64(k))
		if kind != factored {
			shared += w
		}
	}

	if b.format == vec.Float32 {
		s.rounding += b.rounding(weights)
	}

	weighted := b.weigh(weights)
	switch {
	case b.posteriors != nil:
		b.keepPosteriors(weighted, weights)
	case b.listed:
		b.accumulateCells(s, weighted, weights)
	case b.sparse != nil:
		b.accumulateStored(weighted, s.Squares != nil)
	default:
		format := s.crossFormat(b.format)
		v := b.inFormat(format, weighted)
		b.sweep(format, func(tile blas64.General, j0 int, ahead blas64.General) {
			b.addTile(s, j0, min(j0+b.width, d), format, v, weights, tile, ahead)
		})
	}

	if b.missing > 0 {
		if b.posteriors == nil {
			b.accumulateDowndated(s, weights)
			b.accumulateFactored(s, weights)
		}
		for _, i := range b.factored.rows {
			clear(dense.Row(weighted, i))
		}
	}
	if shared > 0 {
		second := dense.Of(k+1, k+1, s.Second)
		b.be.Gemm(transposed, plain, 1, weighted, b.U, 1, second)
		addDiagonal(second, k, shared)
	}
}

// crossFormat returns the format of the tiles that addTile takes, given that of the plan.
func (s *Sums) crossFormat(format vec.Format) vec.Format {
	if s.Squares != nil {
		return vec.Float64
	}
	return format
}

// addTile adds features [j0, j1) of some whitened rows to s.Cross and s.Squares, given their
// weighted E[v]. That and the tile are in the format.
func (b *Block) addTile(s *Sums, j0, j1 int, format vec.Format, v blas64.General, weights []float64, tile, ahead blas64.General) {
	cross := dense.Cols(dense.Of(s.k+1, s.d, s.Cross), j0, j1)
	if format == vec.Float32 {
		b.addSingleCross(cross, v, tile, ahead)
		return
	}
	backend.GemmAhead(b.be, transposed, plain, 1, v, tile, 1, cross, ahead)
	if s.Squares != nil {
		b.scratch = dense.Zeroed(b.scratch, tile.Cols)
		vec.AddColumns(b.scratch, s.Squares[j0:j1], tile, weights)
	}
}

func (b *Block) accumulateDowndated(s *Sums, weights []float64) {
	d, k, l := b.C.D, b.C.K, &b.downdated
	if len(l.rows) == 0 {
		return
	}
	if s.Latent == nil {
		s.Latent = make([]float64, d*(k+1))
	}
	b.scratch = grown(b.scratch, k)
	byFeature, spread := b.C.byFeature(), b.scratch
	for slot, i := range l.rows {
		w, factors := weights[i], l.factorsOf(slot, k)
		for _, j := range l.holes.List(slot) {
			q, out := dense.Row(byFeature, int(j)), s.Latent[int(j)*(k+1):][:k+1]
			expected := vec.Dot(q, b.Mean(i))
			l.applyCovariance(spread, factors, q)
			vec.Axpy(out, w*expected, dense.Row(b.U, i))
			vec.Axpy(out[:k], w, spread)
			if s.Squares != nil {
				s.Squares[j] += w * (expected*expected + vec.Dot(q, spread) + 1)
			}
		}
		s.Misfit += w * float64(factors.Rows)
		if w != 1 {
			floats.Scale(math.Sqrt(w), factors.Data)
		}
	}
	factors := dense.Of(len(l.holes.Index), k, l.factors)
	b.be.Gemm(transposed, plain, 1, factors, factors, 1, dense.Slice(dense.Of(k+1, k+1, s.Second), 0, k, 0, k))
}
