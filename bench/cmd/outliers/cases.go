package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A trial is a clean table and a way to spoil it. Lengths are in standard deviations
// of the noise.
type trial struct {
	name    string
	n, d, k int

	first, last float64 // the standard deviations of the first and last axes
	smooth      bool    // the axes are broad peaks, as in spectra, and fall geometrically
	table       string  // a table of rrcov's, in place of those
	known       []int   // its known outliers, counted from 1

	rows, shift float64 // the share of the rows that are moved, and how far
	clusters    int     // directions that they move in; 0 gives each its own
	tight       bool    // a cluster has a tenth of the bulk's spread
	cells, size float64 // the share of the cells that move by ±size
	holes       float64
}

func standardTrials() []trial {
	usual := func(name string, change func(*trial)) trial {
		t := trial{name: name, n: 1000, d: 100, k: 5, first: 8, last: 4, shift: 20, clusters: 1, size: 20}
		change(&t)
		return t
	}
	spectra := func(name string, change func(*trial)) trial {
		return usual(name, func(t *trial) {
			t.n, t.d, t.k, t.first, t.last, t.smooth, t.shift = 60, 600, 3, 300, 30, true, 100
			change(t)
		})
	}
	return []trial{
		usual("clean", func(*trial) {}),
		usual("10% of rows in a cluster", func(t *trial) { t.rows = 0.1 }),
		usual("5% of cells, 10% missing", func(t *trial) { t.cells, t.holes = 0.05, 0.1 }),
		usual("15% of rows in a cluster", func(t *trial) { t.rows = 0.15 }),
		usual("15% in a near cluster", func(t *trial) { t.rows, t.shift = 0.15, 8 }),
		usual("15% in a tight cluster", func(t *trial) { t.rows, t.shift, t.tight = 0.15, 12, true }),
		usual("35% in a cluster", func(t *trial) { t.rows = 0.35 }),
		usual("20% of rows scattered", func(t *trial) { t.rows, t.shift, t.clusters = 0.2, 60, 0 }),
		usual("rows, cells and holes", func(t *trial) { t.rows, t.cells, t.holes = 0.15, 0.05, 0.1 }),
		spectra("spectra, clean", func(*trial) {}),
		spectra("spectra, 15% in a cluster", func(t *trial) { t.rows = 0.15 }),
		spectra("spectra, 5% of cells", func(t *trial) { t.cells = 0.05 }),
		{name: "octane", k: 2, table: "octane", known: []int{25, 26, 36, 37, 38, 39}},
		{name: "hbk", k: 2, table: "hbk", known: []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14}},
	}
}

// unseenTrials draws shapes and contaminations at random.
func unseenTrials(count int, seed uint64) (all []trial) {
	random := rand.New(rand.NewPCG(seed, 1))
	between := func(lo, hi float64) float64 { return lo * math.Pow(hi/lo, random.Float64()) }
	for range count {
		t := trial{n: int(between(30, 2000)), d: int(between(6, 600)), smooth: random.IntN(3) == 0}
		t.k = 1 + random.IntN(min(8, t.d/3, t.n/10))
		t.last = between(3, 10) * math.Max(1, math.Sqrt(float64(t.d)/float64(t.n)))
		t.first = t.last * between(1.5, 10)
		t.name = fmt.Sprintf("axes %.0f to %.0f", t.first, t.last)
		kind := random.IntN(6)
		if kind >= 1 && kind <= 4 {
			t.rows, t.shift, t.clusters, t.tight = between(0.04, 0.3), t.last*between(2, 15), random.IntN(4), random.IntN(4) == 0
			t.name += fmt.Sprintf(", %.0f%% of rows by %.0f in %d clusters", 100*t.rows, t.shift, t.clusters)
			if t.tight {
				t.name += " (tight)"
			}
		}
		if kind >= 4 {
			t.cells, t.size = between(0.01, 0.12), between(6, 60)
			t.name += fmt.Sprintf(", %.0f%% of cells by %.0f", 100*t.cells, t.size)
		}
		if random.IntN(4) == 0 {
			t.holes = between(0.05, 0.3)
			t.name += fmt.Sprintf(", %.0f%% missing", 100*t.holes)
		}
		all = append(all, t)
	}
	return all
}

// draw returns a contaminated table, the same with holes in place of all that is contaminated,
// and the d×k true axes.
func (t trial) draw(seed uint64) (x, sound *mat.Dense, axes mat.Matrix) {
	random := rand.New(rand.NewPCG(seed, 2))
	basis := t.basis(random)
	x, sound = mat.NewDense(t.n, t.d, nil), mat.NewDense(t.n, t.d, nil)
	for i := range t.n {
		row, bad := x.RawRowView(i), float64(i) < t.rows*float64(t.n)
		fill(row, random)
		for l := range t.k {
			along := float64(l) / float64(max(1, t.k-1))
			sd := t.first + along*(t.last-t.first)
			if t.smooth {
				sd = t.first * math.Pow(t.last/t.first, along)
			}
			floats.AddScaled(row, sd*random.NormFloat64(), basis[l])
		}
		if bad && t.tight {
			floats.Scale(0.1, row)
		}
		if bad && t.clusters > 0 {
			floats.AddScaled(row, t.shift, basis[t.k+i%t.clusters])
		} else if bad {
			floats.AddScaled(row, t.shift/math.Sqrt(float64(t.d)), fill(make([]float64, t.d), random))
		}
		for j := range row {
			if random.Float64() < t.holes {
				row[j] = math.NaN()
			}
			wild := random.Float64() < t.cells
			if sound.Set(i, j, row[j]); wild {
				row[j] += math.Copysign(t.size, random.NormFloat64())
			}
			if wild || bad {
				sound.Set(i, j, math.NaN())
			}
		}
	}
	return x, sound, mat.NewDense(t.k, t.d, slices.Concat(basis[:t.k]...)).T()
}

// basis returns orthonormal directions: the axes, and then those of the clusters.
func (t trial) basis(random *rand.Rand) (basis [][]float64) {
	for range t.k + t.clusters {
		v := fill(make([]float64, t.d), random)
		if t.smooth {
			centre, width := random.Float64()*float64(t.d), (0.03+0.2*random.Float64())*float64(t.d)
			for j := range v {
				v[j] = 1e-3*v[j] + math.Exp(-math.Pow((float64(j)-centre)/width, 2))
			}
		}
		for _, before := range basis {
			floats.AddScaled(v, -floats.Dot(v, before), before)
		}
		floats.Scale(1/floats.Norm(v, 2), v)
		basis = append(basis, v)
	}
	return basis
}

func fill(x []float64, random *rand.Rand) []float64 {
	for j := range x {
		x[j] = random.NormFloat64()
	}
	return x
}
