package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// factoredRows are the rows with holes that get a k×k factorisation each. A row's
// precision is the prior one plus the terms of its observed features. Those are
// summed for all the rows at once through a mask or, where lists are short, row by
// row, and then from the complete precision if the row has fewer holes than cells.
type factoredRows struct {
	rows                []int
	masked              bool // the sums go through observed, and not through lists
	observed, byFeature vec.Mask
	lists               vec.Lists
	signs               []float64 // −1 where the list is of holes, +1 otherwise
	format              vec.Format
	second              blas64.General // per row, in that format, the packed covariance of u or second moment of [u 1]

	explained []float64 // the part of each row's squared norm that its posterior mean explains
	constants []float64 // the size of the term that its features add to its normalising constant

	totals                                                                               vec.Lists
	cells, sides, means, pivots, determinants, weights, bases, rest, panel, square, work []float64
}

func (h *factoredRows) reset() {
	h.rows, h.signs = h.rows[:0], h.signs[:0]
	h.lists.Reset()
}

// conditionFactored solves precision·u = Qr − bias for each factored row.
func (b *Block) conditionFactored(want vec.Want) {
	c, h := b.C, &b.factored
	n, packed := len(h.rows), vec.Packed(c.K)
	h.format = b.factoredFormat(c)
	h.second = vec.AlignedRows(&h.cells, n, h.format.Words(vec.Packed(c.K+1)))
	sides, means, pivots := dense.Reuse(&h.sides, n, c.K), dense.Reuse(&h.means, n, c.K), dense.Reuse(&h.pivots, n, c.K)
	h.explained, h.constants, h.determinants = grown(h.explained, n), grown(h.constants, n), grown(h.determinants, n)
	b.selectTerms(want == vec.WantMoment && b.posteriors == nil)
	b.gatherPrecisions()

	// rest holds what follows the k×k matrix in a row of h.second.
	h.rest = dense.Zeroed(h.rest, h.second.Cols<<h.format-packed)
	for slot, i := range h.rows {
		h.format.Load(h.rest[:len(c.bias)+1], dense.Row(h.second, slot), packed)
		side := dense.Row(sides, slot)
		copy(side, b.Mean(i))
		for l, bias := range h.rest[:len(c.bias)] {
			side[l] -= bias
		}
		constant := h.rest[len(c.bias)]
		b.LogProb[i], h.constants[slot] = c.logDet+float64(b.Observed(i))*c.meanLogNoise+constant, math.Abs(constant)
	}
	copy(means.Data, sides.Data)
	h.format.SolvePacked(h.second, means, pivots, want, &h.work)

	vec.RowDots(h.explained, sides, means)
	for slot, i := range h.rows {
		second := dense.Row(h.second, slot)
		determinant, logFactor, sound := pivotProduct(dense.Row(pivots, slot), c.wellConditioned)
		if h.determinants[slot] = determinant; sound {
			b.Distance[i] = b.norms[i] - h.explained[slot]
			b.LogProb[i] += logFactor
			copy(b.Mean(i), dense.Row(means, slot))
		} else {
			h.square = grown(h.square, packed)
			b.conditionByQR(i, h.square, want)
			h.format.Store(second, 0, h.square)
		}
		copy(h.rest, dense.Row(b.U, i))
		h.format.Store(second, packed, h.rest)
	}
	vec.Log(h.determinants)
	for slot, i := range h.rows {
		b.LogProb[i] += h.determinants[slot]
	}
}

// selectTerms makes the factored rows' mask or their lists, whichever is cheaper to sum
// through, and then back again if scatter is set.
func (b *Block) selectTerms(scatter bool) {
	// Processor cycles for a cache line of terms.
	const gathered, scattered, perList, perNibble, perTable = 2, 4, 8, 1.3, 32
	h, entries := &b.factored, 0
	for _, i := range h.rows {
		entries += min(b.holes[i], b.Observed(i))
	}
	n, d := float64(len(h.rows)), float64(b.C.D)
	lists, mask := gathered*float64(entries)+perList*n, d/4*(perNibble*n+perTable)
	if scatter {
		lists, mask = lists+scattered*float64(entries)+perList*n, mask+n/4*(perNibble*d+perTable)
	}
	if h.masked = mask < lists && b.tabulates(b.C); h.masked {
		h.observed.Reshape(len(h.rows), b.C.D)
	}
	for slot, i := range h.rows {
		sign := 1.0
		if h.masked {
			observed := h.observed.Row(slot)
			for w, holes := range b.rowMask(i) {
				observed[w] = ^holes
			}
		} else if l := &b.cells; b.listed && b.Observed(i) < b.holes[i] {
			h.lists.Index = append(h.lists.Index, l.Index[l.Starts[i]:l.Starts[i+1]]...)
			h.lists.Close()
		} else {
			h.lists.Index, sign = b.minority(h.lists.Index, i)
			h.lists.Close()
		}
		h.signs = append(h.signs, sign)
	}
}

// gatherPrecisions starts each row of h.second with the sum of its features' terms
// and the prior's.
func (b *Block) gatherPrecisions() {
	c, h := b.C, &b.factored
	words := h.format.Words(c.termsWidth())
	h.bases = dense.Zeroed(h.bases, 2*words<<h.format)
	all, none := h.bases[:words<<h.format], h.bases[words<<h.format:][:words<<h.format]
	for i := range c.K {
		all[vec.Packed(i)+i] = 1
	}
	pack(none, c.prior)
	copy(all[vec.Packed(c.K):], c.bias)
	all[c.constantTerm()] = c.meanUncertainty
	h.format.Store(all, 0, all)
	h.format.Store(none, 0, none)

	precisions := dense.Cols(h.second, 0, words)
	if h.masked {
		h.format.SetMasked(precisions, none, &h.observed, c.terms[h.format]())
		return
	}
	for slot, sign := range h.signs {
		if sign < 0 {
			copy(dense.Row(precisions, slot), all)
		} else {
			copy(dense.Row(precisions, slot), none)
		}
	}
	if b.tabulates(b.C) {
		h.format.Gather(precisions, c.terms[h.format](), &h.lists, h.signs)
		return
	}
	for slot, sign := range h.signs {
		b.addTerms(dense.Row(precisions, slot), sign, h.lists.List(slot))
	}
}

// pivotProduct returns the product of the pivots as product·exp(sum), and whether
// the precision that they came from is well conditioned. It is if they are positive and the
// prior is well conditioned. Otherwise small pivots compound, so no two may have a small product. For
// one that is not, the product is 1.
func pivotProduct(pivots []float64, wellConditioned bool) (product, sum float64, sound bool) {
	if wellConditioned { // the usual case, without a branch
		product, signs := 1.0, uint64(0)
		for _, pivot := range pivots {
			product, signs = product*pivot, signs|math.Float64bits(pivot)
		}
		if int64(signs) >= 0 && 1e-290 < product && product < 1e290 {
			return product, 0, true
		}
	}
	product, least := 1.0, 1.0
	for _, pivot := range pivots {
		if !(pivot > 0) || !wellConditioned && pivot*least <= soundPivot {
			return 1, 0, false
		}
		if pivot < least {
			least = pivot
		}
		if product *= pivot; product < 1e-200 || product > 1e200 {
			sum, product = sum+math.Log(product), 1
		}
	}
	return product, sum, true
}
