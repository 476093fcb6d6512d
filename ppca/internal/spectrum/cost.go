package spectrum

import (
	"math"

	"github.com/goppca/goppca/backend"
)

// A plan is a route, and how to take it.
type plan struct {
	route  Route
	single bool    // form the Gram matrix in single precision first
	cost   float64 // expected, in core-seconds

	width  int     // vectors in a Lanczos block
	basis  int     // vectors that the basis may hold before a restart
	budget float64 // vectors that can be multiplied for the cost of a direct route
	step   float64 // the cost of one Lanczos step
	costs  costs
}

// costs are the nominal rates of one core. Only their ratios matter, and no
// clock is read, so the same problem always takes the same route.
type costs struct {
	flops float64 // operations a second in a large product
	cells float64 // float64s read from memory a second
	small float64 // operations a second in a factorisation
}

func costsOf(be backend.Backend) costs {
	info := be.Info()
	switch {
	case info.Name == "gonum" || info.Kernel == "none":
		return costs{flops: 6e9, cells: 3e9, small: 2e9}
	case info.Kernel == "avx512":
		return costs{flops: 115e9, cells: 3e9, small: 20e9}
	}
	return costs{flops: 55e9, cells: 3e9, small: 15e9}
}

// eigen is the cost of k eigenpairs of a matrix of the given size.
func (c costs) eigen(size, k int) float64 {
	n := float64(size)
	return (4*n/3+2*float64(k))*n*n/c.small + 100e-9*n*float64(k+1)
}

// lanczos plans k eigenpairs of an operator that reads so many cells, and does
// so many operations on each for each vector.
func (c costs) lanczos(size, k int, cells, flops float64, rough bool) plan {
	best := plan{cost: math.Inf(1)}
	for _, width := range []int{4, 8, 16, 24, 32, 48, 64} {
		b, blocks := float64(width), float64(k)/float64(width)
		// The steps that a spectrum decaying like 1/j takes.
		steps := max(1.5+7.5*math.Pow(blocks, 0.55), 5+2.6*blocks)
		if rough {
			steps = 2 + 1.8*blocks
		}
		basis := min(steps*b, float64(size))
		step := cells*max(flops*max(b, c.flops/15e9)/(0.8*c.flops), 1/c.cells)*1.1 +
			8*b*basis*float64(size)/c.flops + 4*b*b*float64(size)/c.small
		if cost := steps*step + 3*c.eigen(int(basis), k); cost < best.cost {
			best = plan{route: Krylov, cost: cost, width: width, step: step, costs: c}
		}
	}
	return best
}

// against sets the plan's budget from the cost of the direct alternative.
func (p plan) against(direct float64) plan {
	p.budget = direct / p.step * float64(p.width)
	return p
}

// stepsUntilCheck spaces out the convergence tests of a basis of m vectors, by
// their cost against that of a step taken needlessly.
func (p plan) stepsUntilCheck(m int, ahead float64) int {
	ratio := p.costs.eigen(m, m/3) / p.step
	return int(max(1, min(ahead/2, 8*ratio), min(ratio, float64(m/p.width)/4)))
}

// onMatrix chooses between Lanczos and a direct solver for a Gram matrix.
func (c costs) onMatrix(size, k int, rough bool) plan {
	direct := plan{route: Gram, cost: c.eigen(size, k)}
	if p := c.lanczos(size, k, float64(size)*float64(size), 2, rough); p.cost < direct.cost {
		return p.against(direct.cost)
	}
	return direct
}

// widestStreamGram is the most features for which a stream gets a d×d matrix by default.
const widestStreamGram = 2500

// streamsGram reports whether the first pass over a stream forms a d×d matrix.
func (t *table) streamsGram(s Settings) bool {
	return s.Route == Gram || s.Route == SVD || s.Route == Auto && t.d <= widestStreamGram
}

// batchRows returns the least number of rows to take from a stream at a time.
// A stream that ends within the first batch is treated as data in memory, so
// with d rows or more in a batch no d×d matrix is made when d > n.
func (t *table) batchRows(s Settings) int {
	const cells = 1 << 20
	if t.streamsGram(s) {
		return max(cells/t.d, t.d)
	}
	return max(2*cells/t.d, 16)
}

func (t *table) plan(k int, s Settings) plan {
	switch {
	case s.Route == SVD:
		return plan{route: SVD}
	case t.stream && t.streamsGram(s):
		return plan{route: Gram}
	case t.stream || s.Route == Krylov:
		return t.planKrylov(k, s)
	}
	gram := t.planGram(k, s)
	if s.Route == Auto {
		if krylov := t.planKrylov(k, s); krylov.cost < gram.cost {
			return krylov
		}
	}
	return gram
}

func (t *table) cells() float64 { return float64(max(t.n, 1)) * float64(t.d) }

func (t *table) planGram(k int, s Settings) plan {
	c := costsOf(t.be)
	pass := t.cells() * (float64(t.size)/c.flops + 1/c.cells)
	p := plan{route: Gram, cost: pass + c.onMatrix(t.size, k, s.Rough).cost}
	if _, ok := t.be.(backend.RoughSyrker); !ok || t.stream || t.locked.Rows > 0 || t.size <= 2*max(k, probes) {
		return p
	}
	saving := 0.45 * t.cells() * float64(t.size) / c.flops
	if !s.Rough && !t.wide {
		saving -= t.cells() * max(2.5*float64(max(k, probes))/c.flops, 1/c.cells)
	}
	if saving > 0.1*p.cost { // enough to cover the risk of starting over
		p.single, p.cost = true, p.cost-saving
	}
	return p
}

func (t *table) planKrylov(k int, s Settings) plan {
	c := costsOf(t.be)
	if t.stream {
		c.cells /= 10 // a pass reads a file, so few wide passes are best
	}
	p := c.lanczos(t.size, k, t.cells(), 4, s.Rough)
	direct := t.planGram(k, s).cost + c.eigen(t.size, k)/4
	if s.Route == Krylov {
		direct = max(direct, 3*p.cost)
	}
	p = p.against(direct)
	if t.stream && t.n < t.d {
		p.budget = math.Inf(1) // the direct routes would need a d×d matrix
	}
	if !t.stream {
		p.basis = min(t.lines()/12, 400)
	}
	return p
}
