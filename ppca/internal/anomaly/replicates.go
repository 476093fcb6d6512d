package anomaly

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// This file finds replicates. A model that has seen one has seen the other.

// A sketch has a few coordinates for each row, in which the distance between two
// rows is about their Mahalanobis distance: the latent and the whitened residual,
// each folded into a few sums with random signs (Charikar et al. 2002).
type sketch struct {
	blas64.General
	cells []int // of each row
}

const latentSums, residualSums = 8, 24 // which give a squared distance to 30%

func sketchOf(ctx context.Context, m *fitted.Model, src data.Chunk) (sketch, error) {
	d, k := m.D, m.K
	split := min(k, latentSums)
	s := sketch{dense.New(src.N, split+min(d, residualSums)), make([]int, src.N)}
	signs := make([]float64, max(d, k))
	for j := range signs {
		signs[j] = float64(1 - 2*(bits.OnesCount64(uint64(j)*0x9e3779b97f4a7c15)&1))
	}
	zeros := make([]float64, len(signs))
	fold := func(dst, x []float64) {
		vec.Fill(x, x, zeros)
		vec.Mul(x, x, signs[:len(x)])
		for j := 0; j < len(x); j += len(dst) {
			part := x[j:min(j+len(dst), len(x))]
			vec.Axpy(dst[:len(part)], 1, part)
		}
	}
	// For each group, the fold of its whitened mean, and of each row of Q, which a row's own is less.
	explained := make([]blas64.General, len(m.Density.Groups))
	for g, c := range m.Density.Groups {
		explained[g] = dense.New(k+1, s.Cols-split)
		for l := range k {
			fold(dense.Row(explained[g], l), slices.Clone(dense.Row(c.Q, l)))
		}
		fold(dense.Row(explained[g], k), floats.DivTo(make([]float64, d), c.Mean, c.SD))
	}
	latents := dense.New(m.Workers, vec.Padded(k))
	return s, m.Inspect(ctx, src, func(in *lingauss.Inspection, i int) {
		g := in.Likeliest(i)
		b, row, z := &in.Blocks[g], dense.Row(s.General, in.Start+i), dense.Row(latents, in.Worker)[:k]
		if clear(z); k > 0 {
			vec.AddMulVecTrans(z, 1, b.C.F, b.Mean(i))
		}
		fold(row[:split], z)
		if s.cells[in.Start+i] = b.Observed(i); !b.Sparse() {
			fold(row[split:], in.Groups[g].Residuals(b, i))
			return
		}
		sums := row[split:]
		vec.AddMulVecTrans(sums, -1, explained[g], dense.Row(b.U, i))
		for _, cells := range src.Slice(in.Start+i, in.Start+i+1).Rows() {
			for e, x := range cells.Values {
				j := cells.Column(e)
				sums[j%len(sums)] += signs[j] * x / b.C.SD[j]
			}
		}
	})
}

// originals returns for each row the first of its replicates, which may be itself.
// Replicates lie so close that under 1% of independent rows would have one.
func (s sketch) originals() []int {
	const (
		widest      = 0.125   // squared distance for each cell; independent rows have 2
		comparisons = 1 << 19 // of rows, in all: a few milliseconds
		leastWindow = 4       // rows, which still finds exact copies
		apart       = 2.5     // standard deviations of the gap between the keys of replicates
	)
	n, radii := s.Rows, make([]float64, 1+slices.Max(s.cells))
	var chance [1 + latentSums + residualSums]float64 // that radius for each coordinate, by their number
	for _, cells := range s.cells {
		m := min(cells, s.Cols)
		if chance[m] == 0 {
			chance[m] = 2 * mathext.GammaIncRegInv(float64(m)/2, 0.01/float64(n)) * 2 / float64(m)
		}
		radii[cells] = min(chance[m], widest) * float64(cells)
	}

	// Replicates are near each other in the order of any sum of coordinates.
	type keyed struct {
		key float64
		row int
	}
	order, of := make([]keyed, n), make([]int, n)
	for i := range order {
		order[i], of[i] = keyed{floats.Sum(dense.Row(s.General, i)), i}, i
	}
	slices.SortFunc(order, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
	centres := order[:0]
	for _, a := range order {
		row, radius := dense.Row(s.General, a.row), radii[s.cells[a.row]]
		for _, c := range slices.Backward(centres[max(0, len(centres)-max(leastWindow, comparisons/n)):]) {
			if gap := (a.key - c.key) / apart; gap*gap > radius {
				break
			}
			if within(row, dense.Row(s.General, c.row), radius) {
				of[a.row] = c.row
				break
			}
		}
		if of[a.row] == a.row {
			centres = append(centres, a)
		}
	}
	first := slices.Repeat([]int{-1}, n)
	for i, c := range of {
		if first[c] < 0 {
			first[c] = i
		}
		of[i] = first[c]
	}
	return of
}

// within reports whether the squared distance between a and b is at most radius.
func within(a, b []float64, radius float64) bool {
	for j := len(a) - 1; j >= 0 && radius >= 0; j-- {
		radius -= (a[j] - b[j]) * (a[j] - b[j])
	}
	return radius >= 0
}

// keepChanceTies undoes, in the result of originals, the repeats that new rows will
// show too: those of a common value, such as a machine's idle state, and all of
// them if the features take so few values that rows must repeat.
func keepChanceTies(src data.Chunk, of []int) {
	const (
		common = 10 // times the median number of copies, and at least 1/(2·common) of the rows
		filled = 10 // the rows fill a grid if it has at most this many points for each
	)
	copies := make([]int, len(of))
	for _, first := range of {
		copies[first]++
	}
	distinct := src.Filter(func(i int) bool { return copies[i] > 0 })
	if distinct.N > src.N-src.N/(2*common) { // too few repeats for either
		return
	}
	grid, column := 1, dense.New(distinct.N, 1)
	for j := 0; j < src.D && grid <= filled*distinct.N; j++ {
		distinct.CopyTo(column, 0, j)
		slices.Sort(column.Data)
		grid *= len(slices.CompactFunc(column.Data, func(a, b float64) bool { return cmp.Compare(a, b) == 0 }))
	}
	sizes := slices.Sorted(slices.Values(copies))[src.N-distinct.N:]
	for i, first := range of {
		if grid <= filled*distinct.N || copies[first] > max(common*sizes[distinct.N/2], src.N/(2*common)) {
			of[i] = i
		}
	}
}
