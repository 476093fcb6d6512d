package vec

import (
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// Packed returns the length of a packed symmetric k×k matrix, which holds entry
// (i, j ≤ i) at Packed(i)+j.
func Packed(k int) int { return k * (k + 1) / 2 }

// Want says what SolvePacked leaves in place of each matrix.
type Want int

// The choices.
const (
	WantNothing Want = iota // unspecified values
	WantInverse             // A⁻¹
	WantMoment              // A⁻¹ + xxᵀ
)

// SolvePacked solves many small positive definite systems A·x = b, with
// k = x.Cols unknowns each. Row i of a starts with a packed A in the format f, and
// the words that follow it are left alone. Row i of x holds b on entry and x on
// return. Row i of pivots gets the diagonal of D in A = LDLᵀ. The first pivot that is
// not positive is reported as it is, and spoils the results of that row alone.
// *work is scratch space that grows as needed.
func (f Format) SolvePacked(a, x, pivots blas64.General, want Want, work *[]float64) {
	set, k := isa.Current(), x.Cols
	if set == isa.None || k == 0 || a.Rows == 0 {
		solveRows(a, x, pivots, want, work)
		return
	}
	factor, invert := factorKernel, invertKernel
	if f == Float32 {
		factor, invert = factorKernel32, invertKernel32
	}
	// Each lane takes one system, so an entry is a vector of the workspace. With −b
	// as a last row of A, the last row of L⁻¹ is x, and it adds xxᵀ to the inverse.
	const spare = 3 // entries that the kernels may overrun
	vector, size, side := set.Lanes(), Packed(k), (k+1+spare)|1
	all := Aligned(work, (Packed(k+1)+spare+side*(side+6))*vector)
	take := func(entries int) (part []float64) {
		part, all = all[:entries*vector], all[entries*vector:]
		return part
	}
	packed, inverse, d, reciprocals, t := take(Packed(k+1)+spare), take(side*side), take(side), take(side), take(2*side)
	lanes := vector << f
	wide := all[:k*lanes] // k entries in float64
	for i := 0; i < a.Rows; i += lanes {
		rows := min(lanes, a.Rows-i)
		unload := func(dst *blas64.General, entries []float64) {
			f.Load(wide, entries, 0)
			transposeKernel(set, k, rows, firstRows(dst, i, rows, k), dst.Stride, &wide[0], lanes)
		}
		f.toLanes(set, packed, dense.Rows(a, i, i+rows), size)
		transposeKernel(set, rows, k, &wide[0], lanes, firstRows(&x, i, rows, k), x.Stride)
		Scale(wide, -1)
		f.Store(packed, size*lanes, wide)
		factor(set, k, &packed[0], &inverse[0], side*vector, &d[0], &reciprocals[0], &t[0])
		unload(&x, inverse[k*side*vector:])
		unload(&pivots, d)
		if want == WantNothing {
			continue
		}
		terms := k
		if want == WantMoment {
			terms++
			copy(reciprocals[k*vector:], inverse[k*(side+1)*vector:][:vector]) // a diagonal entry, 1
		}
		invert(set, k, terms, &packed[0], &inverse[0], side*vector, &reciprocals[0], &t[0])
		f.fromLanes(set, dense.Rows(a, i, i+rows), packed, size)
	}
}

// toLanes transposes the first n numbers of a few rows, so that each row has a lane of
// n vectors. In Float32 it transposes the words of the even rows and of the odd, and
// then each square of two words.
func (f Format) toLanes(set isa.Set, vectors []float64, a blas64.General, n int) {
	words, sets := (n+int(f))>>f, 1<<f
	for r := range min(sets, a.Rows) {
		rows := (a.Rows - r + int(f)) >> f
		transposeKernel(set, rows, words, &vectors[r*set.Lanes()], set.Lanes()<<f, firstRows(&a, r, a.Rows-r, words), a.Stride<<f)
	}
	if f == Float32 {
		swapHalvesKernel(set, words, &vectors[0])
	}
}

// fromLanes is the inverse of toLanes, and spoils the vectors.
func (f Format) fromLanes(set isa.Set, a blas64.General, vectors []float64, n int) {
	words, sets := (n+int(f))>>f, 1<<f
	if f == Float32 {
		swapHalvesKernel(set, words, &vectors[0])
	}
	for r := range min(sets, a.Rows) {
		rows := (a.Rows - r + int(f)) >> f
		transposeKernel(set, words, rows, firstRows(&a, r, a.Rows-r, words), a.Stride<<f, &vectors[r*set.Lanes()], set.Lanes()<<f)
	}
}

// solveRows is SolvePacked in plain Go.
func solveRows(a, x, pivots blas64.General, want Want, work *[]float64) {
	k := x.Cols
	t := dense.Reuse(work, 1, k).Data
	for r := range a.Rows {
		p, b, d := dense.Row(a, r), dense.Row(x, r), dense.Row(pivots, r)
		// Row by row, factor A and replace L by its inverse M.
		for i := range k {
			row := p[Packed(i):][:i+1]
			d[i] = row[i]
			for j := range i {
				y := row[j] + Dot(p[Packed(j):][:j], row[:j])
				t[j] = y / d[j]
				d[i] -= y * t[j]
			}
			for j := range i {
				row[j] = -t[j]
				Axpy(row[:j], -t[j], p[Packed(j):][:j])
			}
			row[i] = 1
		}
		// A⁻¹ = MᵀD⁻¹M.
		for i := range k {
			t[i] = Dot(p[Packed(i):][:i+1], b[:i+1]) / d[i]
		}
		clear(b)
		for i := range k {
			Axpy(b[:i+1], t[i], p[Packed(i):][:i+1])
		}
		if want == WantNothing {
			continue
		}
		for i := range k {
			clear(t)
			for l := i; l < k; l++ {
				Axpy(t[:i+1], p[Packed(l)+i]/d[l], p[Packed(l):][:i+1])
			}
			if want == WantMoment {
				Axpy(t[:i+1], b[i], b[:i+1])
			}
			copy(p[Packed(i):], t[:i+1])
		}
	}
}
