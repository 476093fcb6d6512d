package anomaly

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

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

func sketchOf(ctx context.Context, m *fitted.Model, src data.Chunk) (sketch, error) {
	const latentSums, residualSums = 8, 24 // which give a squared distance to 30%
	d, k := m.D, m.K
	split := min(k, latentSums)
	s := sketch{dense.New(src.N, split+min(d, residualSums)), make([]int, src.N)}
	fold := func(dst, x []float64) {
		for j, at := 0, 0; j < len(x); j, at = j+1, at+1 {
			if at == len(dst) {
				at = 0
			}
			if sign := 1 - 2*(bits.OnesCount64(uint64(j)*0x9e3779b97f4a7c15)&1); !math.IsNaN(x[j]) {
				dst[at] += float64(sign) * x[j]
			}
		}
	}
	latents := dense.New(m.Workers, vec.Padded(k))
	return s, m.Inspect(ctx, src, func(in *lingauss.Inspection, i int) {
		g := in.Likeliest(i)
		b, row, z := &in.Blocks[g], dense.Row(s.General, in.Start+i), dense.Row(latents, in.Worker)[:k]
		if clear(z); k > 0 {
			vec.AddMulVecTrans(z, 1, b.C.F, b.Mean(i))
		}
		fold(row[:split], z)
		fold(row[split:], in.Groups[g].Residuals(b, i))
		s.cells[in.Start+i] = b.Observed(i)
	})
}

// originals returns for each row the first of its replicates, which may be itself.
// Replicates lie so close that under 1% of independent rows would have one.
func (s sketch) originals() []int {
	const (
		widest      = 0.125   // squared distance for each cell; independent rows have 2
		comparisons = 1 << 22 // of rows, in all: some tens of milliseconds
		leastWindow = 4       // rows, which still finds exact copies
	)
	n, radii := s.Rows, map[int]float64{}
	for _, cells := range s.cells {
		if _, ok := radii[cells]; !ok {
			chance := fallsTo(1-0.01/float64(n), func(x float64) float64 { return ChiSquare(x/2, float64(min(cells, s.Cols))) })
			radii[cells] = min(chance/float64(min(cells, s.Cols)), widest) * float64(cells)
		}
	}

	// Replicates are near each other in the order of any coordinate.
	order, keys, of := make([]int, n), make([]float64, n), make([]int, n)
	for i := range order {
		order[i], keys[i], of[i] = i, floats.Sum(dense.Row(s.General, i)), i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), a-b) })
	var centres []int
	for _, i := range order {
		radius := radii[s.cells[i]]
		for _, c := range slices.Backward(centres[max(0, len(centres)-max(leastWindow, comparisons/n)):]) {
			if within(dense.Row(s.General, i), dense.Row(s.General, c), radius) {
				of[i] = c
				break
			}
		}
		if of[i] == i {
			centres = append(centres, i)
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

// dismissTies undoes, in the result of originals, the repeats that new rows will
// show too: those of a common value, such as a machine's idle state, and all of
// them if the features take so few values that rows must repeat.
func dismissTies(src data.Chunk, of []int) {
	const (
		common = 10 // times the median number of copies, and at least 1/(2·common) of the rows
		filled = 10 // the rows fill a grid if it has at most this many points for each
	)
	copies := make([]int, len(of))
	for _, first := range of {
		copies[first]++
	}
	distinct := src.Filter(func(i int) bool { return copies[i] > 0 })
	if distinct.N == src.N {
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
