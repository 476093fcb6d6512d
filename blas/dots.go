package blas

import "gonum.org/v1/gonum/blas"

// suitsDots reports whether dot products along the rows of A and of B beat
// outer products, which must first pack B and waste lanes on a narrow C.
func (p *product) suitsDots() bool {
	if p.part != blas.All || p.single || p.a.col != 1 || p.b.col != 1 {
		return false
	}
	// The costs count multiply-adds of single lanes.
	lanes := p.set.Lanes()
	m, n, k := float64(p.m), float64(p.n), float64(p.k)
	dots := m * n * (1.05*float64(roundUp(p.k, lanes)) + 2.5*float64(lanes))
	outer := float64(roundUp(p.n, lanes)) * k * (m + 8)
	return dots < outer
}

// dots computes the product without packing. A few rows of B stay in L1 while
// a block of A streams past them from L2.
func (p *product) dots(f *fetcher) {
	t := &tunings[p.set]
	groups := ceilDiv(p.n, t.panel)
	width, wider := p.n/groups, p.n%groups
	depth := evenly(p.k, dotsBlock/ceilDiv(p.n, groups), 8)
	height := evenly(p.m, t.block/depth, 12)
	for i := 0; i < p.m; i += height {
		for k := 0; k < p.k; k += depth {
			for g := range groups {
				j, n := g*width+min(g, wider), width
				if g < wider {
					n++
				}
				rows, terms := min(height, p.m-i), min(depth, p.k-k)
				if p.pairs {
					dotsPairsKernel(p.set, rows, n, terms, p.a.at(i, k), p.a.row, p.b.at(j, k), p.b.row, p.c.at(i, j), p.c.row, p.alpha, p.keepAt(k), f)
				} else {
					dotsKernel(p.set, rows, n, terms, p.a.at(i, k), p.a.row, p.b.at(j, k), p.b.row, p.c.at(i, j), p.c.row, p.alpha, p.keepAt(k), f)
				}
			}
		}
	}
}
