package blas

import (
	"math/bits"

	"gonum.org/v1/gonum/blas"
)

// A block is some terms of rows [i0, i1) and columns [j0, j1) of a product.
type block struct {
	*product
	fetcher        *fetcher
	left, right    panels
	packA, packB   bool
	i0, i1, j0, j1 int
	depth, keep    int
}

// outer is the loop nest of BLIS. A block of B stays in L2, and a panel of A in L1.
func (p *product) outer(f *fetcher) {
	b := block{product: p, fetcher: f}
	height, width, depth := b.plan()
	var ws *workspace
	if b.packA || b.packB {
		ws = workspaces.Get().(*workspace)
		defer workspaces.Put(ws)
	}
	for b.i0 = 0; b.i0 < p.m; b.i0 += height {
		b.i1 = min(b.i0+height, p.m)
		for k := 0; k < p.k; k += depth {
			b.depth, b.keep = min(depth, p.k-k), p.keepAt(k)
			b.left.borrow(&p.a, b.i0, k)
			if b.packA {
				b.left.pack(p.set, &ws.a, b.i1-b.i0, b.depth)
			}
			for b.j0 = 0; b.j0 < p.n; b.j0 += width {
				b.j1 = min(b.j0+width, p.n)
				b.right.borrow(&p.b, b.j0, k)
				if b.packB {
					b.right.pack(p.set, &ws.b, b.j1-b.j0, b.depth)
				} else if p.part != blas.All { // B is A, so they share one copy.
					b.right = b.left
					b.right.data = b.left.data[b.j0>>b.left.shift*b.left.panel:]
				}
				b.multiply()
			}
		}
	}
}

// plan decides which operands to pack, and returns the size of a block.
func (b *block) plan() (height, width, depth int) {
	t := &tunings[b.set]
	shift, narrow := uint(bits.TrailingZeros(uint(t.panel))), uint(0)
	height, depth = b.m, evenly(b.k, t.depth, 8)
	if b.part == blas.All {
		height = evenly(b.m, slabRows, 2*t.panel)
	}
	tile := tilePanels * t.panel
	switch {
	case b.single:
		narrow, depth = 1, evenly(b.k, depth32, 8)
		b.packA, b.packB = true, b.part == blas.All
	case b.part != blas.All:
		b.packA = b.a.row != 1 || b.n*depth > t.block*2/3 || crowded(b.a.col)
	default:
		// A copy pays when it is used many times, or when it is the only way.
		b.packA = b.a.col > 64 && b.n > 4*tile
		b.packB = b.b.row != 1 || b.m > 8*t.panel && b.n*depth > dotsBlock || b.m > 2*t.panel && crowded(b.b.col)
		if !b.packB && b.n > tile && b.k*b.n > 2*t.block {
			// B comes from memory, where only a few rows at a time stream well.
			depth = evenly(b.k, max(16, min(t.depth, t.block/8/b.n)), 8)
		}
	}
	b.left.shift, b.left.narrow, b.right.shift, b.right.narrow = shift+narrow, narrow, shift+narrow, narrow
	return height, evenly(b.n, t.block<<narrow/depth, tile<<narrow), depth
}

// crowded reports whether rows this far apart share few sets of the L1 cache.
func crowded(stride int) bool { return stride%128 == 0 }

// multiply computes the block a few rows at a time. The kernel writes straight
// to C, except in panels that it would overrun.
func (b *block) multiply() {
	height, width := tunings[b.set].panel, 1<<b.right.shift
	for i, rows := b.i0, 0; i < b.i1; i += rows {
		rows = min(height, b.i1-i)
		if rest := b.i1 - i; height < rest && rest < 2*height && b.part == blas.All && !b.packA {
			rows = (rest + 1) / 2 // a last tile of one or two rows would be slow
		}
		lo, hi := b.j0, b.j1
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
	switch {
	case b.single:
		outerKernel32(b.set, rows, cols, b.depth, l.at(i-b.i0), l.lane, l.step, r.at(j-b.j0), r.panel, r.step, c, ldc, b.alpha, keep, b.fetcher)
	case b.pairs:
		outerPairsKernel(b.set, rows, cols, b.depth, l.at(i-b.i0), l.lane, l.step, r.at(j-b.j0), r.panel, r.step, c, ldc, b.alpha, keep, b.fetcher)
	default:
		outerKernel(b.set, rows, cols, b.depth, l.at(i-b.i0), l.lane, l.step, r.at(j-b.j0), r.panel, r.step, c, ldc, b.alpha, keep, b.fetcher)
	}
}
