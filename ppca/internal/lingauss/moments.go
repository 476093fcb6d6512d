package lingauss

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// This file keeps Sums.Heavy: each feature's second moment over the factored rows that have it.

// momentWidth is the length of a stored second moment of [u 1].
func momentWidth(k int) int { return vec.Padded(vec.Packed(k + 1)) }

// corrections are what a Pass knows of its Sums.Heavy, and stored sums do not. On wide data
// these tables are most of the memory traffic, so a Pass leaves them in parts, and the
// M-step adds up each feature's as it comes to it.
type corrections struct {
	d, k   int
	others []*Sums // further parts

	// corrected marks the rows that may not be zero, or is nil if all may.
	corrected []bool

	// single is a part in float32, over so many rows; or nil.
	single     []float64
	singleRows int

	zeros [2][]float64 // storage in each vec.Format
}

// resetCorrections leaves s with no part, and keeps the storage. If sparse is set, the sums to come
// will keep track of the features that they correct.
func (s *Sums) resetCorrections(workers, d, k int, sparse bool) {
	if s.d != d || s.k != k {
		s.Heavy, s.corrections = nil, corrections{d: d, k: k}
	}
	s.drop(workers, vec.Float64)
	s.drop(workers, vec.Float32)
	if s.others, s.corrected, s.singleRows = s.others[:0], nil, 0; sparse {
		s.corrected = make([]bool, d+2)
		s.corrected[d], s.corrected[d+1] = true, true
	}
}

func (s *Sums) part(format vec.Format) *[]float64 {
	return [...]*[]float64{&s.Heavy, &s.single}[format]
}

// table returns a part, which it starts at zero if there is none.
func (s *Sums) table(format vec.Format) blas64.General {
	cells, width := s.part(format), format.Words(vec.Packed(s.k+1))
	if *cells == nil {
		if *cells, s.zeros[format] = s.zeros[format], nil; *cells == nil {
			*cells = make([]float64, (s.d+2)*width)
		}
	}
	return dense.Of(s.d+2, width, *cells)
}

// drop clears a part, and keeps its storage.
func (s *Sums) drop(workers int, format vec.Format) {
	cells := s.part(format)
	if *cells == nil {
		return
	}
	if s.corrected == nil {
		zeroed(workers, *cells, len(*cells))
	}
	for j, corrected := range s.corrected {
		if corrected {
			clear(dense.Row(s.table(format), j))
		}
	}
	s.zeros[format], *cells = *cells, nil
}

// corrects reports whether row j of Heavy may be other than zero.
func (s *Sums) corrects(j int) bool {
	return s.correctsItself(j) || slices.ContainsFunc(s.others, func(t *Sums) bool { return t.correctsItself(j) })
}

// correctsAll reports whether some part keeps no track of the rows that it corrects.
func (s *Sums) correctsAll() bool {
	return s.corrected == nil && s.correctsItself(0) || slices.ContainsFunc(s.others, (*Sums).correctsAll)
}

func (s *Sums) correctsItself(j int) bool {
	return (s.Heavy != nil || s.single != nil) && (s.corrected == nil || s.corrected[j])
}

// addCorrection adds row j of Heavy, over all its parts, to dst. work is as long.
func (s *Sums) addCorrection(dst, work []float64, j int) {
	if s.Heavy != nil && s.correctsItself(j) {
		vec.Axpy(dst, 1, s.Heavy[j*len(dst):][:len(dst)])
	}
	if s.single != nil && s.correctsItself(j) {
		vec.Float32.Load(work, s.single[j*vec.Float32.Words(len(dst)):], 0)
		vec.Axpy(dst, 1, work)
	}
	for _, t := range s.others {
		t.addCorrection(dst, work, j)
	}
}

// moments returns Σ E[vvᵀ] for a feature that has no correction, and over all the rows.
func (s *Sums) moments(d, k int) (base, all blas64.General) {
	sum, rows := dense.Clone(dense.Of(k+1, k+1, s.Second)), dense.New(3, momentWidth(k))
	for i := range 2 {
		base = dense.Clone(sum)
		s.addCorrection(dense.Row(rows, i), dense.Row(rows, 2), d+i)
		addPacked(sum, dense.Row(rows, i))
	}
	return base, sum
}

// Weight returns the total weight of the rows in s.
func (s *Sums) Weight(d, k int) float64 {
	_, all := s.moments(d, k)
	return all.Data[len(all.Data)-1]
}

// addCorrections adds all the parts of t to s.Heavy.
func (s *Sums) addCorrections(t *Sums, d, k int) {
	if s.d, s.k = d, k; t.corrects(d) {
		table, work := s.table(vec.Float64), make([]float64, momentWidth(k))
		for j := range table.Rows {
			t.addCorrection(dense.Row(table, j), work, j)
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
		m := &h.byFeature
		m.Transpose(&h.observed)
		appendTotals(m)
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
	s.countSingle(len(h.rows))
}

// appendTotals extends a mask that has a row for each feature by rows d and d+1 of Heavy, which
// are like features that no row has, and that all have. It returns their number.
func appendTotals(m *vec.Mask) int {
	m.Rows += 2
	m.Words = slices.Grow(m.Words, 2*m.Stride())[:m.Rows*m.Stride()]
	fill(m.Row(m.Rows-2), 0)
	fill(m.Row(m.Rows-1), ^uint64(0))
	return 2
}

// longestSum is the number of rows over which the rounding of a running sum in float32 stays near that of its terms.
const longestSum = 4096

// countSingle counts rows that have been added, and moves a long sum in float32 to Heavy.
func (s *Sums) countSingle(rows int) {
	if s.singleRows += rows; s.single != nil && s.singleRows >= longestSum {
		s.addCorrections(&Sums{corrections: s.corrections}, s.d, s.k)
		s.drop(1, vec.Float32)
		s.singleRows = 0
	}
}
