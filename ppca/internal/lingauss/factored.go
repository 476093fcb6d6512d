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
	signs               []float64      // −1 where the list is of holes, +1 otherwise
	second              blas64.General // per row, the packed covariance of u or second moment of [u 1]

	cells, sides, means, pivots, explained, determinants, bases, panel, square, work []float64
}

func (h *factoredRows) reset() {
	h.rows, h.signs = h.rows[:0], h.signs[:0]
	h.lists.Reset()
}

// momentWidth is the length of a stored second moment of [u 1].
func momentWidth(k int) int { return vec.Padded(vec.Packed(k + 1)) }

func (b *Block) conditionFactored(want vec.Want) {
	c, h := b.C, &b.factored
	n, packed := len(h.rows), vec.Packed(c.K)
	h.second = vec.AlignedRows(&h.cells, n, momentWidth(c.K))
	sides, means, pivots := dense.Reuse(&h.sides, n, c.K), dense.Reuse(&h.means, n, c.K), dense.Reuse(&h.pivots, n, c.K)
	h.explained, h.determinants = grown(h.explained, n), grown(h.determinants, n)
	for slot, i := range h.rows {
		copy(dense.Row(sides, slot), b.Mean(i))
	}
	b.selectTerms(want == vec.WantMoment)
	b.gatherPrecisions()
	for slot := 0; slot < n && c.bias != nil; slot++ {
		vec.Axpy(dense.Row(sides, slot), -1, dense.Row(h.second, slot)[packed:][:c.K])
	}
	copy(means.Data, sides.Data)
	vec.Float64.SolvePacked(h.second, means, pivots, want, &h.work)

	vec.RowDots(h.explained, sides, means)
	for slot, i := range h.rows {
		second, u := dense.Row(h.second, slot), b.Mean(i)
		b.LogProb[i] = second[c.constantTerm()]
		determinant, logFactor, sound := pivotProduct(dense.Row(pivots, slot), c.wellConditioned)
		if h.determinants[slot] = determinant; sound {
			b.Distance[i] = b.norms[i] - h.explained[slot]
			b.LogProb[i] += logFactor
			copy(u, dense.Row(means, slot))
		} else {
			b.conditionByQR(i, second[:packed], want)
		}
		clear(second[packed+copy(second[packed:], dense.Row(b.U, i)):])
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
	if h.masked = mask < lists && b.C.terms().Rows > 0; h.masked {
		h.observed.Reshape(len(h.rows), b.C.D)
	}
	for slot, i := range h.rows {
		sign := 1.0
		if h.masked {
			observed := h.observed.Row(slot)
			for w, holes := range b.rowMask(i) {
				observed[w] = ^holes
			}
		} else {
			h.lists.Index, sign = b.minority(h.lists.Index, i)
			h.lists.Close()
		}
		h.signs = append(h.signs, sign)
	}
}

// gatherPrecisions starts each row of h.second with the sum of its featureTerms
// and the prior's.
func (b *Block) gatherPrecisions() {
	c, h := b.C, &b.factored
	packed := vec.Packed(c.K)
	h.bases = dense.Zeroed(h.bases, 2*c.termsWidth())
	all, none := h.bases[:c.termsWidth()], h.bases[c.termsWidth():]
	for i := range c.K {
		all[vec.Packed(i)+i] = 1
	}
	pack(none, c.prior)
	copy(all[packed:], c.bias)
	all[c.constantTerm()], none[c.constantTerm()] = c.logNorm, c.logDet

	precisions := dense.Cols(h.second, 0, c.termsWidth())
	for slot, sign := range h.signs {
		if sign < 0 {
			copy(dense.Row(precisions, slot), all)
		} else {
			copy(dense.Row(precisions, slot), none)
		}
	}
	switch table := c.terms(); {
	case h.masked:
		vec.Float64.AddMasked(precisions, &h.observed, table)
	case table.Rows > 0:
		vec.Float64.Gather(precisions, table, &h.lists, h.signs)
	case c.byProducts():
		for slot, sign := range h.signs {
			b.addTerms(dense.Row(precisions, slot), sign, h.lists.List(slot))
		}
	default:
		for slot, sign := range h.signs {
			for _, j := range h.lists.List(slot) {
				vec.Axpy(dense.Row(precisions, slot), sign, b.termsOf(int(j)))
			}
		}
	}
}

// termsOf returns featureTerms for j, valid until the next call.
func (b *Block) termsOf(j int) []float64 {
	if table := b.C.terms(); table.Rows > 0 {
		return dense.Row(table, j)
	}
	b.factored.work = grown(b.factored.work, b.C.termsWidth())
	b.C.featureTerms(b.factored.work, j)
	return b.factored.work
}

// pivotProduct returns the product of the pivots as product·exp(sum), and whether
// the precision that they came from is well conditioned. It is if the prior is
// well conditioned. Otherwise small pivots compound, so no two may have a small product. For
// one that is not, the product is 1.
func pivotProduct(pivots []float64, firmPrior bool) (product, sum float64, sound bool) {
	product, least := 1.0, 1.0
	for _, pivot := range pivots {
		if !firmPrior {
			if !(pivot*least > soundPivot) {
				return 1, 0, false
			}
			least = min(least, pivot)
		}
		if product *= pivot; product < 1e-290 {
			sum, product = sum+math.Log(product), 1
		}
	}
	return product, sum, true
}
