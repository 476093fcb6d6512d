package spectrum

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A plan is a route, and how to take it.
type plan struct {
	route     Route
	precision precision // of the products with the data
	cost      float64   // expected, in seconds

	width  int     // vectors in a Lanczos block
	spare  int     // Ritz pairs to return beyond those that must converge
	basis  int     // vectors that the basis may hold
	budget float64 // vectors that can be multiplied for the cost of a direct route
	step   float64 // the cost of one Lanczos step
	costs  costs

	noiseBudget float64 // budget, if the k-th value proves to be noise; 0 for the same
	beside      bool    // the products are of what the signal leaves

	rounding   float64  // the share of the trace that rounding the cells has added
	unevenness float64  // 1/√ of the effective number of its independent parts
	exact      operator // the product with the cells as they were, or nil

	byRows bool           // the table is wide, but is to be taken as tall
	start  blas64.General // the first block, or empty for a random one
}

type precision int

const (
	inFloat64 precision = iota
	inFloat32
	inInt16
	inBytes
	packed16 // a copy of the data in 16 bits
	packed12 // and in 12
	precisions
)

// costs are the nominal rates of all the workers together. No clock is read, so
// the same problem always takes the same route.
type costs struct {
	flops  float64 // operations a second in a product
	cells  float64 // float64s read from memory a second
	factor float64 // operations a second in a factorisation

	inNoise bool // the k-th value is noise
	waits   bool // reading a block does not overlap with multiplying the last
}

func costsOf(be backend.Backend, workers int) costs {
	const saturating = 12 // workers, which use up the bandwidth
	// One core reads about 18 GB/s on processors recent enough for AVX-512, and 11 on others.
	info, cellsPerWorker := be.Info(), 1.4e9
	if isa.Current() == isa.AVX512 {
		cellsPerWorker = 2.3e9
	}
	return costs{
		flops:  1e9 * cmp.Or(info.GemmRate, 10) * float64(workers),
		cells:  cellsPerWorker * float64(min(workers, saturating)),
		factor: 1e9 * cmp.Or(info.EigenRate, 10),
	}
}

func (t *table) costs() costs {
	c := costsOf(t.be, t.threads)
	c.inNoise = t.noiseShare > 0
	c.waits = t.wide && !t.chunk.Transposed() // rows are prefetched far better than strips of columns
	return c
}

// eigen is the cost of k eigenpairs of a matrix of the given size. Large
// matrices run above the nominal rate, and small ones far below it.
func (c costs) eigen(size, k int) float64 {
	n := float64(size)
	return (2*n/3+400)*n*n/c.factor + 35e-9*n*float64(k+1)
}

// cachedCells is the most data that the last-level cache is taken to hold.
const cachedCells = 1 << 22

// product is the cost of a pass that does so many operations on each cell, in
// products with a few vectors, while it fetches the next block.
func (c costs) product(cells, flops float64) float64 {
	a, b := flops/(0.8*c.flops), 1/c.cells
	if c.waits && cells > cachedCells {
		return cells * (a + 2*b) // strips arrive at about half the bandwidth
	}
	return cells * math.Cbrt(a*a*a+b*b*b) // the longer of the two, and a little more when they are close
}

// lanczos plans k eigenpairs of an operator, given the cost of its product with
// so many vectors.
func (c costs) lanczos(size, k int, rough bool, in precision, product func(vectors int) float64) plan {
	best := plan{cost: math.Inf(1)}
	for _, width := range []int{4, 8, 12, 16, 24, 32, 48, 64} {
		if width > k+16 {
			break // more only costs memory
		}
		if in != inFloat64 && in.packedBits() == 0 && width%vec.Line[float32]() != 0 {
			continue // the rest of a line costs as much empty
		}
		b, blocks := float64(width), float64(k)/float64(width)
		// The steps that a spectrum decaying like 1/j takes.
		steps := max(2+7*math.Pow(blocks, 0.55), 4+2.8*blocks)
		if rough {
			steps = 2 + 1.8*blocks
		} else if c.inNoise {
			steps = max(steps, noiseSteps(size, k, width))
		}
		room := 2*k + 2*guards + 10*width
		if c.inNoise { // where restarts are many
			room += k + 2*width
		}
		basis := min(steps*b, float64(size), float64(room))
		checks := 3 + steps*b/float64(room-k)
		orthogonalise := (0.6*basis + 6*b) * 4 * b * float64(size) / (c.flops / 2) // thin products run at half the rate
		step := product(width) + orthogonalise + 100e-6
		if cost := steps*step + checks*c.eigen(int(basis), k); cost < best.cost {
			best = plan{route: Krylov, cost: cost, width: width, basis: room, step: step, costs: c}
		}
	}
	return best
}

// lanczosCostMargin is how much dearer than expected Lanczos is taken to be, since it
// depends on a spectrum that is not yet known.
const lanczosCostMargin = 1.1

// against sets the plan's budget from the cost of the direct alternative.
func (p plan) against(direct float64) plan {
	p.budget = direct / p.step * float64(p.width)
	return p
}

// stepsUntilCheck spaces out the convergence tests of a basis of m vectors, by
// their cost against that of a step taken needlessly.
func (p plan) stepsUntilCheck(m int, ahead float64) int {
	ratio := 2 * p.costs.eigen(m, m/3) / p.step
	return int(max(1, min(0.6*ahead, max(32*ratio, 3)), min(ratio, float64(m/p.width)/4)))
}

// onMatrix chooses between Lanczos and a direct solver for a Gram matrix.
func (c costs) onMatrix(size, k int, rough bool, in precision) plan {
	direct := plan{route: Gram, cost: c.eigen(size, k)}
	c.cells *= 2.8 // the matrix is near at hand, and half of it is read or it is in float32
	product := func(vectors int) float64 { return c.product(float64(size)*float64(size), 2*float64(vectors)) }
	if in != inFloat64 {
		product = func(vectors int) float64 {
			return c.product(float64(size)*float64(size), float64(vectors))
		}
	}
	if p := c.lanczos(size, k, rough, in, product); lanczosCostMargin*p.cost < direct.cost {
		return p.against(direct.cost)
	}
	return direct
}

// WidestStreamGram is the most features for which a stream gets a d×d matrix by default.
const WidestStreamGram = 2500

// streamsGram reports whether the first pass over a stream forms a d×d matrix.
func (t *table) streamsGram(s Settings) bool {
	return s.Route == Gram || s.Route == SVD || s.Route == Auto && t.d <= WidestStreamGram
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
	case t.nearly.Rows > 0 && s.Route != Gram:
		return t.planRefinement(k, s)
	case t.slow || t.stream && t.streamsGram(s):
		return t.planGram(k, s)
	case t.stream || s.Route == Krylov:
		return t.planKrylov(k, s)
	}
	gram := t.planGram(k, s)
	if s.Route == Auto {
		// Narrow data is held so to save memory, which a matrix beyond the room would undo.
		if t.chunk.Bytes() < 8*t.cells() && float64(t.size)*float64(t.size) > t.room() {
			gram.cost *= 1.5
		}
		// In noise the spectrum is known, and with it the steps.
		if krylov := t.planKrylov(k, s); lanczosCostMargin*krylov.cost < gram.cost || t.noiseShare > 0 && krylov.cost < gram.cost {
			return krylov
		}
	}
	return gram
}

const (
	entryCost     = 2e-9 // seconds for a worker to gather and scatter a cache line
	wideningCost  = 12   // operations that take as long as reading a narrow cell as float64
	narrowingCost = 8    // and as centring a cell into a float32 tile

	// sparseRoom bounds a sparse table's Gram matrix, in values for each of k·(n + d).
	sparseRoom = 2
)

func (t *table) cells() float64 { return float64(max(t.n, 1)) * float64(t.d) }

func (t *table) planGram(k int, s Settings) plan {
	c := t.costs()
	cost := func(speedup float64, in precision) float64 {
		const sweeps = 4 // over the matrix, to clear, merge, centre and mirror it
		return t.cells()*(float64(t.size)/c.flops/speedup+1/c.cells) + sweeps*float64(t.size)*float64(t.size)/c.cells + c.onMatrix(t.size, k, s.Rough, in).cost
	}
	byteSpeedup, quantisedSpeedup := narrow.Speedups()
	switch {
	case t.sparse != nil && s.Route != Gram && float64(t.size)*float64(t.size) > max(t.room(), sparseRoom*float64(k+1)*float64(t.n+t.d)):
		return plan{route: Gram, cost: math.Inf(1)}
	case t.sparseGramCost() < t.denseGramCost():
		return plan{route: Gram, cost: t.sparseGramCost() + c.onMatrix(t.size, k, s.Rough, inFloat64).cost}
	case t.takesBytes():
		return plan{route: Gram, cost: cost(byteSpeedup, inFloat64)}
	case t.signal != nil && t.takesIntegers() && !t.coarse[inInt16] && t.locked.Rows == 0:
		return plan{route: Gram, beside: true, cost: cost(quantisedSpeedup, inInt16)}
	case t.quantisedRun(k, s) > 0:
		const ending = 4 // rows whose products take as long as the end of a run
		p := plan{route: Gram, precision: inInt16, cost: cost(quantisedSpeedup/(1+ending/float64(t.quantisedRun(k, s))), inInt16)}
		if !s.Rough && !t.chunk.Single && !t.wide { // verify, which for a wide table is the pass that lifts
			p.cost += c.product(t.cells(), 2*float64(k))
		}
		return p
	}
	p := plan{route: Gram, cost: cost(1, inFloat64)}
	if _, ok := t.be.(backend.RoughSyrker); !ok || t.coarse[inFloat32] || t.stream || t.locked.Rows > 0 || t.size <= k+guards {
		return p
	}
	// Converting the cells and padding eat the gain on short lines.
	inPlace := t.measuresRounding() && t.roundsInPlace()
	saving := 0.44*t.cells()*float64(t.size-24)/c.flops - c.eigen(k+k/2+16, 0)
	if inPlace {
		saving += 0.44 * t.cells() * 10 / c.flops
	}
	const worthwhile = 0.1 // of the cost: enough to cover the risk of starting over
	unchecked := s.Rough
	if t.measuresRounding() && saving > worthwhile*p.cost {
		_, unchecked = t.roundedRows(k, s)
	}
	if !unchecked {
		vectors := max(k, probes)
		saving -= c.product(t.cells(), 2*float64(vectors))
		if t.wide { // the pass is needed anyway, but not a second copy of the axes
			saving += c.product(t.cells(), 2*float64(k)) - 1.5e-9*float64(vectors)*float64(t.d)
		}
	}
	if saving > worthwhile*p.cost {
		p.precision, p.cost = inFloat32, cost(1, inFloat32)-saving
	}
	return p
}

func (t *table) planKrylov(k int, s Settings) plan {
	c := t.costs()
	if t.stream {
		c.cells /= 10 // a pass reads a file, so few wide passes are best
	}
	p := t.cheapestKrylov(c, k, s)
	// Whole rows are read faster, at the price of a basis on the longer side.
	if c.waits && t.sparse == nil && !t.faint && t.locked.Rows == 0 {
		restore := t.asTall()
		tall := t.unpackedKrylov(t.costs(), k, s)
		if restore(); tall.cost < p.cost && float64(tall.basis)*float64(t.d) <= t.room() {
			p = tall
			p.byRows = true
		}
	}
	direct := t.planGram(k, s).cost + c.eigen(t.size, k)/4
	if s.Route == Krylov {
		direct = max(direct, 3*p.cost)
	}
	if c.inNoise = true; !t.stream && t.noiseShare == 0 {
		const restarting = 1.3 // times the cost of a plan that allows for noise
		p.noiseBudget = p.against(min(direct, restarting*t.cheapestKrylov(c, k, s).cost)).budget
	}
	if p.precision.packedBits() > 0 && t.noiseShare == 0 {
		p.noiseBudget = 1 // the rounding has to be planned for there
	}
	p = p.against(direct)
	if t.stream && t.n < t.d {
		p.budget = math.Inf(1) // the direct routes would need a d×d matrix
	}
	if t.stream { // whose passes are too dear to spend on restarts
		p.basis = min(2*p.basis, scratchCells/t.size)
	}
	return p
}

// planRefinement plans Lanczos from the vectors of an attempt that fell a little short
// of the accuracy, unless it is cheaper to start over.
func (t *table) planRefinement(k int, s Settings) plan {
	const steps = 3 // that gain a digit
	start, c := t.nearly, t.costs()
	t.nearly = blas64.General{}
	p, flops := plan{route: Krylov, width: start.Rows, start: start, costs: c}, 4*float64(start.Rows)
	if t.chunk.Single && t.multipliesSingle(k) {
		p.precision, flops = inFloat32, flops/2
	}
	if p.step = c.product(t.cells(), flops); t.multipliesSparse() {
		p.step = t.sparseStep(p.width, p.precision)
	}
	if over := t.plan(k, s); over.cost < steps*p.step {
		return over
	}
	return p.against(t.planGram(k, s).cost)
}

// cheapestKrylov chooses the precision of Lanczos.
func (t *table) cheapestKrylov(c costs, k int, s Settings) plan {
	p := t.unpackedKrylov(c, k, s)
	if packed := t.packedKrylov(c, k, s); packed.cost < p.cost {
		return packed
	}
	return p
}

// packedKrylov plans Lanczos on a packed copy, which is in 12 bits to save memory unless
// they are too few.
func (t *table) packedKrylov(c costs, k int, s Settings) plan {
	const (
		packedShare   = 0.28    // of the data's size, that the copy and the vectors may take
		leastCells    = 1 << 18 // below which the data stays in L2, and rounding errors do not average out
		roundingCost  = 4e-9    // seconds to round an entry of a vector, on either side
		packingCost   = 16      // operations that take as long as packing a cell
		unpackingRate = 0.9     // of products in 16 bits, which are also unpacked
	)
	// Products with k vectors follow the exact one.
	in, corrections := packed12, 1.0
	switch {
	case c.inNoise || t.coarse[in]:
		in, corrections = packed16, 0.7
	case t.cells() <= scratchCells: // so that the copy is small anyway
		in, corrections = packed16, 1.5
	}
	words := t.cells() * float64(in.packedBits()) / 64 // in float64 values
	memory, room := words+float64((10*k+60)*t.size), max(t.room(), packedShare*t.chunk.Bytes()/8)
	if c.inNoise {
		room = room + float64(t.size)*float64(t.size) // which a Gram matrix would take
	}
	if t.sparse != nil || t.coarse[in] || t.faint && t.locked.Rows == 0 || !t.takesIntegers() || t.size < 6*(k+2*guards) || t.cells() < leastCells || memory > room {
		return plan{cost: math.Inf(1)}
	}
	_, speedup := narrow.Speedups()
	onCopy := c
	onCopy.waits, onCopy.cells, onCopy.flops = false, c.cells*t.cells()/words, unpackingRate*speedup*c.flops
	product := func(vectors int) float64 {
		rounding := float64(vectors) * roundingCost * (float64(t.lines())/float64(t.threads) + float64(t.size)/4)
		return onCopy.product(t.cells(), 4*float64(vectors)) + rounding
	}
	p := c.lanczos(t.size, k, s.Rough, in, product)
	p.precision, p.beside = in, t.signal != nil && t.locked.Rows == 0
	if p.cost += c.product(t.cells(), 0) + t.cells()*packingCost/c.flops; !s.Rough {
		wide := float64(k + guards)
		besides := 16*wide*wide*float64(t.size)/(c.flops/2) + c.eigen(3*(k+guards), k) // restart, orthogonalise and test
		p.cost += c.product(t.cells(), 4*float64(k)) + besides + corrections*(product(k+guards)+besides)
	}
	return p
}

// unpackedKrylov is cheapestKrylov on the data itself.
func (t *table) unpackedKrylov(c costs, k int, s Settings) plan {
	p := t.krylovIn(inFloat64, c, k, s)
	if t.multipliesSingle(k) {
		if single := t.krylovIn(inFloat32, c, k, s); single.cost < p.cost {
			return single
		}
	}
	return p
}

// krylovIn plans Lanczos with products in the given precision.
func (t *table) krylovIn(in precision, c costs, k int, s Settings) plan {
	converting := 0.0
	if share := t.chunk.Bytes() / (8 * t.cells()); !t.stream && share < 1 {
		c.cells, converting = c.cells/max(share, 1.0/8), wideningCost
	}
	if in == inFloat32 && data.Stores[float32](t.chunk) {
		converting = 0
	}
	p := c.lanczos(t.size, k, s.Rough, in, func(vectors int) float64 {
		switch {
		case t.multipliesSparse():
			return t.sparseStep(vectors, in)
		case in == inFloat32:
			return c.product(t.cells(), 2*float64(vectors)+narrowingCost+converting)
		}
		return c.product(t.cells(), 4*float64(vectors)+converting)
	})
	if p.precision = in; in == inFloat32 && !t.multipliesSparse() {
		p.cost += c.product(t.cells(), wideningCost) // the survey is a pass of its own
		if !s.Rough && !t.chunk.Single {
			p.cost += c.product(t.cells(), 2*float64(max(k, probes))) // and so is verify
		}
	}
	return p
}

// sparseStep is the cost of both products of sparse data with so many vectors.
func (t *table) sparseStep(vectors int, in precision) float64 {
	perLine, widening := vec.Line[float32](), 1.0
	if in == inFloat64 {
		if perLine = vec.Line[float64](); t.chunk.Single {
			widening = 1.25
		}
	}
	lines := float64((vectors + perLine - 1) / perLine) // of the cache, in a row of a vec.Table
	return widening * lines * entryCost * float64(t.sparse.Entries+4*(t.n+t.d)) / float64(t.threads)
}
