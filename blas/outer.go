package blas

import (
	"math/bits"

	"gonum.org/v1/gonum/blas"
)

// shift returns log₂ of the number of columns in a panel.
func (p *product) shift() uint {
	shift := uint(bits.TrailingZeros(uint(tunings[p.set].panel)))
	if p.single {
		shift++
	}
	return shift
}

// A plan says how the outer-product route cuts up and copies its operands.
type plan struct {
	height, width, depth int
	packA, packB         bool
}

func (p *product) plan() plan {
	t := &tunings[p.set]
	tile := tilePanels << p.shift()
	pl := plan{height: p.m, depth: evenly(p.k, t.depth, 8)}
	block := t.block
	switch {
	case p.single:
		pl.depth, block = evenly(p.k, depth32, 8), 2*block
		pl.packA, pl.packB = true, true
	case p.part != blas.All:
		pl.packA = p.b.col != 1 || p.n > 8*t.panel || crowded(p.b.row)
		pl.packB = pl.packA
	default:
		// A copy pays when it is used many times, or when it is the only way.
		pl.packA = p.a.col != 1 && p.n > 4*tile && (p.a.col > 64 || crowded(p.a.col))
		pl.packB = p.b.col != 1 || p.m > 8*t.panel && p.n*pl.depth > dotsBlock || p.m > 2*t.panel && crowded(p.b.row)
		if !pl.packB && p.n > tile && p.k > 2*t.block/p.n {
			// B comes from memory, where only a few rows at a time stream well.
			pl.depth = evenly(p.k, max(16, min(t.depth, t.block/8/p.n)), 8)
		}
	}
	if p.part == blas.All {
		pl.height = evenly(p.m, slabRows, 2*t.panel)
	}
	pl.width = evenly(p.n, max(tile, block/pl.depth), tile)
	return pl
}

// crowded reports whether rows this far apart share few sets of the L1 cache.
func crowded(stride int) bool { return stride%128 == 0 }

// outer is the loop nest of BLIS. A block of B stays in L2, and a panel of A in L1.
func (p *product) outer(f *fetcher) {
	pl := p.plan()
	var ws *workspace
	if pl.packA || pl.packB {
		ws = workspaces.Get().(*workspace)
		defer workspaces.Put(ws)
	}
	b := block{product: p, fetcher: f}
	for b.i0 = 0; b.i0 < p.m; b.i0 += pl.height {
		b.i1 = min(b.i0+pl.height, p.m)
		for k := 0; k < p.k; k += pl.depth {
			b.depth, b.keep = min(pl.depth, p.k-k), p.keepAt(k)
			if a := p.a.from(b.i0, k); pl.packA {
				b.left = p.pack(&ws.a, a, b.i1-b.i0, b.depth)
			} else {
				b.left = p.inPlace(a)
			}
			for b.j0 = 0; b.j0 < p.n; b.j0 += pl.width {
				b.j1 = min(b.j0+pl.width, p.n)
				switch bt := p.b.from(k, b.j0).transposed(); {
				case !pl.packB:
					b.right = p.inPlace(bt)
				case p.part == blas.All:
					b.right = p.pack(&ws.b, bt, b.j1-b.j0, b.depth)
				default: // B is Aᵀ, which is packed already.
					b.right = b.left
					b.right.data = b.left.data[b.j0>>b.left.shift*b.left.panel:]
				}
				b.multiply()
			}
		}
	}
}

// A block is some terms of rows [i0, i1) and columns [j0, j1) of a product.
type block struct {
	*product
	fetcher        *fetcher
	left, right    panels
	i0, i1, j0, j1 int
	depth, keep    int
}

// multiply computes the block a few rows at a time. The kernel writes straight
// to C, except in panels that it would overrun.
func (b *block) multiply() {
	height, width := tunings[b.set].panel, 1<<b.right.shift
	for i := b.i0; i < b.i1; i += height {
		rows, lo, hi := min(height, b.i1-i), b.j0, b.j1
		diagonal := i &^ (width - 1)
		switch b.part {
		case blas.Upper:
			lo = max(lo, diagonal+width)
		case blas.Lower:
			hi = min(hi, diagonal)
		}
		if b.part != blas.All && b.j0 <= diagonal && diagonal < b.j1 {
			b.edge(i, rows, diagonal)
		}
		whole := hi
		if b.single && rows < height {
			whole = lo
		} else if b.single {
			whole = max(lo, hi&^(width-1))
		}
		if lo < whole {
			b.kernel(i, rows, lo, whole-lo, b.c.at(i, lo), b.c.row, b.keep)
		}
		for j := whole; j < hi; j += width {
			b.edge(i, rows, j)
		}
	}
}

// edge computes the panel at (i, j) aside, and copies what belongs to the product.
func (b *block) edge(i, rows, j int) {
	const stride = 16
	var tile [8 * stride]float64
	cols := 1 << b.right.shift
	if !b.single {
		cols = min(cols, b.j1-j)
	}
	b.kernel(i, rows, j, cols, &tile[0], stride, 0)
	for r := range rows {
		lo, hi := b.span(i + r)
		lo, hi = max(lo, j), min(hi, j+cols)
		c := b.c.data[(i+r)*b.c.row:][lo:hi]
		t := tile[r*stride+lo-j:][:len(c)]
		if b.keep == 0 {
			copy(c, t)
			continue
		}
		for x := range c {
			c[x] += t[x]
		}
	}
}

func (b *block) kernel(i, rows, j, cols int, c *float64, ldc, keep int) {
	l, r := &b.left, &b.right
	if b.single {
		outerKernel32(b.set, rows, cols, b.depth, l.at(i-b.i0), l.lane, l.step, r.at(j-b.j0), r.panel, r.step, c, ldc, b.alpha, keep, b.fetcher)
	} else {
		outerKernel(b.set, rows, cols, b.depth, l.at(i-b.i0), l.lane, l.step, r.at(j-b.j0), r.panel, r.step, c, ldc, b.alpha, keep, b.fetcher)
	}
}
