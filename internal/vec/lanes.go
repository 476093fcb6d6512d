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
// k = x.Cols unknowns each. Row i of a starts with a packed A, and what follows
// it is left alone; row i of x holds b on entry and x on return. Row i of pivots
// gets the diagonal of D in A = LDLᵀ. The first pivot that is not positive is
// reported as it is, and spoils the results of that row alone. *work is scratch
// space that grows as needed.
func SolvePacked(a, x, pivots blas64.General, want Want, work *[]float64) {
	set, k := isa.Current(), x.Cols
	if set == isa.None || k == 0 || a.Rows == 0 {
		solveRows(a, x, pivots, want, work)
		return
	}
	// Each lane takes one system, so an entry is a row of the workspace. With −b
	// as a last row of A, the last row of L⁻¹ is x, and it adds xxᵀ to the inverse.
	const spare = 3 // entries that the kernels may overrun
	lanes, size, side := set.Lanes(), Packed(k), (k+1+spare)|1
	all := Aligned(work, (Packed(k+1)+spare+side*(side+4))*lanes)
	take := func(entries int) (part []float64) {
		part, all = all[:entries*lanes], all[entries*lanes:]
		return part
	}
	packed, inverse, d, reciprocals, t := take(Packed(k+1)+spare), take(side*side), take(side), take(side), take(2*side)
	b, solution := packed[size*lanes:][:k*lanes], inverse[k*side*lanes:]
	for i := 0; i < a.Rows; i += lanes {
		rows := min(lanes, a.Rows-i)
		transposeKernel(set, rows, size, &packed[0], lanes, firstRows(&a, i, rows, size), a.Stride)
		transposeKernel(set, rows, k, &b[0], lanes, firstRows(&x, i, rows, k), x.Stride)
		Scale(b, -1)
		factorKernel(set, k, &packed[0], &inverse[0], side*lanes, &d[0], &reciprocals[0], &t[0])
		transposeKernel(set, k, rows, firstRows(&x, i, rows, k), x.Stride, &solution[0], lanes)
		transposeKernel(set, k, rows, firstRows(&pivots, i, rows, k), pivots.Stride, &d[0], lanes)
		if want == WantNothing {
			continue
		}
		terms := k
		if want == WantMoment {
			terms++
			copy(reciprocals[k*lanes:], inverse[k*(side+1)*lanes:][:lanes]) // a diagonal entry, 1
		}
		invertKernel(set, k, terms, &packed[0], &inverse[0], side*lanes, &reciprocals[0], &t[0])
		transposeKernel(set, size, rows, firstRows(&a, i, rows, size), a.Stride, &packed[0], lanes)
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
