package blas

import (
	"math"

	"gonum.org/v1/gonum/blas"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
)

const (
	partialLimit = 4 << 20 // the most values in the partial sums of one product
	cutUnit      = 16      // cuts fall between panels and between cache lines
)

// usefulWorkers returns how many of the given workers the product can keep busy.
func (p *product) usefulWorkers(workers int) int {
	// A very thin product takes the time of reading its other operand.
	return parallel.Useful(workers, max(p.terms(), 8*float64(max(p.m, p.n))*float64(p.k)))
}

// A grid gives the number of parts into which each dimension of a product is cut.
type grid struct{ m, n, k int }

// maxLayers bounds the cuts of the inner dimension, each of which needs a copy of C.
func (p *product) maxLayers() int { return max(1, min(p.k/128, 1+partialLimit/p.m/p.n)) }

// rectangleGrid returns the grid whose largest piece takes the least time.
func (p *product) rectangleGrid(workers int) grid {
	const traffic = 32 // the cost of moving a value, in multiply-adds
	best, least := grid{}, math.Inf(1)
	for gm := 1; gm <= workers; gm++ {
		for gn := 1; gm*gn <= workers; gn++ {
			g := grid{gm, gn, min(workers/(gm*gn), p.maxLayers())}
			m, n, k := float64(cut(p.m, g.m, 1)), float64(cut(p.n, g.n, 1)), float64(cut(p.k, g.k, 1))
			cost := m*n*k + traffic*(m+n)*k
			if g.k > 1 {
				cost += 3 * traffic * m * n
			}
			if cost <= least {
				best, least = g, cost
			}
		}
	}
	return best
}

// triangleGrid prefers to cut the inner dimension, which packs nothing twice.
func (p *product) triangleGrid(workers int) grid {
	layers := min(workers, p.maxLayers(), max(1, p.k/p.n))
	if layers == workers {
		return grid{1, 1, layers}
	}
	// A side of s makes the work of s²/2 squares. Two workers share two squares
	// exactly; more workers need several each to finish together.
	side := 2
	if workers > 2 {
		side = 2 * int(math.Ceil(math.Sqrt(2*float64(workers)/float64(layers))))
	}
	return grid{side, side, layers}
}

// cut returns where part i starts when n is cut into the given number of parts.
func cut(n, parts, i int) int {
	lo, _ := parallel.Span(ceilDiv(n, cutUnit), parts, i)
	return min(n, lo*cutUnit)
}

// pieces returns the parts of a grid that are not empty, largest first. Layer l
// after the first writes to the m×n matrix number l−1 in partials.
func (p *product) pieces(g grid, partials []float64) []product {
	var squares, triangles []product
	for cell := range g.m * g.n * g.k {
		gi, gj, layer := cell%g.m, cell/g.m%g.n, cell/g.m/g.n
		i, j, k := cut(p.m, g.m, gi), cut(p.n, g.n, gj), cut(p.k, g.k, layer)
		q := *p
		q.m, q.n, q.k = cut(p.m, g.m, gi+1)-i, cut(p.n, g.n, gj+1)-j, cut(p.k, g.k, layer+1)-k
		if q.m == 0 || q.n == 0 || p.part == blas.Upper && i > j || p.part == blas.Lower && i < j {
			continue
		}
		if layer > 0 {
			q.c, q.keep = view{partials[(layer-1)*p.m*p.n:], p.n, 1}, 0
		}
		q.a, q.b, q.c = q.a.from(i, k), q.b.from(j, k), q.c.from(i, j)
		if i == j && p.part != blas.All {
			triangles = append(triangles, q)
		} else {
			q.part = blas.All
			squares = append(squares, q)
		}
	}
	return append(squares, triangles...)
}

// threaded shares out the pieces of a grid. The bits of the result depend on the
// grid alone, and not on which goroutine takes which piece.
func (p *product) threaded(workers int) {
	g := p.triangleGrid(workers)
	if p.part == blas.All {
		g = p.rectangleGrid(workers)
	}
	buf := partialSums.Get().(*[]float64)
	defer partialSums.Put(buf)
	partials := vec.Aligned(buf, (g.k-1)*p.m*p.n)
	pieces := p.pieces(g, partials)
	parallel.Each(workers, len(pieces), func(i int) { pieces[i].serial(nil) })
	if g.k > 1 {
		addLayers(*p, partials, parallel.Useful(workers, 2*parallel.MemoryCost*float64(len(partials))))
	}
}

// addLayers adds the partial sums to C, in order.
func addLayers(p product, partials []float64, workers int) {
	parallel.Do(workers, func(w int) {
		first, last := parallel.Span(p.m, workers, w)
		for layer := partials; len(layer) > 0; layer = layer[p.m*p.n:] {
			for i := first; i < last; i++ {
				lo, hi := p.span(i)
				vec.Axpy(p.c.data[i*p.c.row:][lo:hi], 1, layer[i*p.n:][lo:hi])
			}
		}
	})
}
