package lingauss

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

// This file keeps Sums.Heavy: each feature's second moment over the factored rows that have it.

// momentWidth is the length of a stored second moment of [u 1].
func momentWidth(k int) int { return vec.Padded(vec.Packed(k + 1)) }

// heavyState is what an E-step knows of its Sums.Heavy, and stored sums do not.
type heavyState struct {
	d, k int

	// corrected marks the rows that may not be zero, or is nil if all may.
	corrected []bool

	// single is a part of Heavy in float32, over so many rows, that is yet to be added; or nil.
	single     []float64
	singleRows int

	zeros [2][]float64 // storage in each vec.Format
}

// resetHeavy sets s.Heavy to nil, and keeps its storage. If sparse is set, the sums to come
// will keep track of the features that they correct.
func (s *Sums) resetHeavy(d, k int, sparse bool) {
	if s.d != d || s.k != k || s.single != nil { // the last is left by a pass that failed
		s.Heavy, s.heavyState = nil, heavyState{d: d, k: k}
	}
	if s.Heavy != nil {
		for j, table := 0, s.table(vec.Float64); j < table.Rows; j++ {
			if s.corrects(j) {
				clear(dense.Row(table, j))
			}
		}
		s.zeros[vec.Float64], s.Heavy = s.Heavy, nil
	}
	if s.corrected = nil; sparse {
		s.corrected = make([]bool, d+2)
		s.corrected[d], s.corrected[d+1] = true, true
	}
}

// table returns Heavy, or its part in float32, which it starts at zero if there is none.
func (s *Sums) table(format vec.Format) blas64.General {
	cells, width := [...]*[]float64{&s.Heavy, &s.single}[format], format.Words(vec.Packed(s.k+1))
	if *cells == nil {
		if *cells, s.zeros[format] = s.zeros[format], nil; *cells == nil {
			*cells = make([]float64, (s.d+2)*width)
		}
	}
	return dense.Of(s.d+2, width, *cells)
}

// corrects reports whether row j of Heavy may be other than zero.
func (s *Sums) corrects(j int) bool { return s.Heavy != nil && (s.corrected == nil || s.corrected[j]) }

// correction returns row j of Heavy.
func (s *Sums) correction(j, k int) []float64 { return s.Heavy[j*momentWidth(k):][:momentWidth(k)] }

// moments returns Σ E[vvᵀ] for a feature that has no correction, and over all the rows.
func (s *Sums) moments(d, k int) (base, all blas64.General) {
	base = dense.Clone(dense.Of(k+1, k+1, s.Second))
	if s.Heavy == nil {
		return base, base
	}
	addPacked(base, s.correction(d, k))
	all = dense.Clone(base)
	addPacked(all, s.correction(d+1, k))
	return base, all
}

// Weight returns the total weight of the rows in s.
func (s *Sums) Weight(d, k int) float64 {
	_, all := s.moments(d, k)
	return all.Data[len(all.Data)-1]
}

// mergeHeavy adds to s.Heavy that of the others, and moves there what any of them or s holds
// in float32. Each worker takes some features.
func (s *Sums) mergeHeavy(workers, d, k int, others ...*Sums) {
	all, parts := append([]*Sums{s}, others...), 0
	for _, t := range all {
		if t.single != nil || t.Heavy != nil && t != s {
			parts++
			if t.corrected == nil {
				s.corrected = nil
			}
		}
	}
	if parts == 0 {
		return
	}
	s.d, s.k = d, k
	total, singleWidth := s.table(vec.Float64), vec.Float32.Words(vec.Packed(k+1))
	workers = Share(workers, parts*len(s.Heavy)*parallel.MemoryCost)
	parallel.Do(workers, func(w int) {
		widened := make([]float64, total.Cols)
		for j, end := parallel.Span(total.Rows, workers, w); j < end; j++ {
			for _, t := range all {
				if t.corrected != nil && !t.corrected[j] {
					continue
				}
				if t.single != nil {
					words := t.single[j*singleWidth:][:singleWidth]
					vec.Float32.Load(widened, words, 0)
					clear(words)
					vec.Axpy(dense.Row(total, j), 1, widened)
				}
				if t.Heavy != nil && t != s {
					vec.Axpy(dense.Row(total, j), 1, t.correction(j, k))
				}
				if s.corrected != nil {
					s.corrected[j] = true
				}
			}
		}
	})
	for _, t := range all {
		if t.single != nil {
			t.zeros[vec.Float32], t.single, t.singleRows = t.single, nil, 0
		}
	}
}

// accumulateFactored adds the second moments of the factored rows to s.
func (b *Block) accumulateFactored(s *Sums, weights []float64) {
	d, h := b.C.D, &b.factored
	if len(h.rows) == 0 {
		return
	}
	table := s.table(h.format)
	if h.masked {
		for slot, i := range h.rows {
			if weights[i] != 1 {
				h.format.Scale(dense.Row(h.second, slot), weights[i])
			}
		}
		// Rows d and d+1 of the table are like features that no row has, and that all have.
		m := &h.byFeature
		m.Transpose(&h.observed)
		m.Rows, m.Words = d+2, slices.Grow(m.Words, 2*m.Stride())[:(d+2)*m.Stride()]
		fill(m.Row(d), 0)
		fill(m.Row(d+1), ^uint64(0))
		h.format.AddMasked(table, m, h.second)
		s.corrected = nil
	} else {
		h.totals.Reset()
		h.weights = h.weights[:0]
		for slot, i := range h.rows {
			h.totals.Index, h.weights = append(h.totals.Index, int32(max(0, h.signs[slot]))), append(h.weights, weights[i])
			h.totals.Close()
			h.signs[slot] *= weights[i]
		}
		h.format.Scatter(dense.Rows(table, d, d+2), h.second, &h.totals, h.weights)
		h.format.Scatter(table, h.second, &h.lists, h.signs)
		for e := 0; s.corrected != nil && e < len(h.lists.Index); e++ {
			s.corrected[h.lists.Index[e]] = true
		}
	}
	if h.format == vec.Float32 {
		b.accountForRounding(s, weights)
	}
}

// accountForRounding follows sums in float32.
func (b *Block) accountForRounding(s *Sums, weights []float64) {
	const longestSum = 4096 // rows, over which the rounding of a running sum stays near that of its terms
	h := &b.factored
	for slot, i := range h.rows {
		s.rounding += weights[i] * 0x1p-24 * (h.explained[slot] + float64(b.C.K) + h.constants[slot])
	}
	if s.singleRows += len(h.rows); s.singleRows >= longestSum {
		s.mergeHeavy(1, b.C.D, b.C.K)
	}
}
