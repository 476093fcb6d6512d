package spectrum

import (
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A schedule is how a pass is shared out. Each team takes its own lines and keeps
// its own sums. Where the sums are too large for every thread to have some, a
// team has several members that work on each block together.
type schedule struct {
	teams, members int
	span           int  // lines in a block
	twoProducts    bool // each block is multiplied twice

	// onChunk, if set, sees each chunk before the teams do.
	onChunk func(data.Chunk) error
}

// A spanRule gives the lines in a block from the cells that it should hold.
type spanRule struct{ cells, least, most int }

var (
	readSpan    = spanRule{cells: 16 << 10, least: 8, most: 1024}  // read once
	productSpan = spanRule{cells: 24 << 10, least: 16, most: 384}  // multiplied by a few vectors
	gramSpan    = spanRule{cells: 16 << 10, least: 192, most: 512} // multiplied by itself
	singleSpan  = spanRule{cells: 32 << 10, least: 48, most: 256}  // multiplied by a few vectors in float32
)

const (
	// threadWork is the arithmetic that repays waking a thread.
	threadWork = 2e6

	// cachedSums is the most cells of sums that stay in L2.
	cachedSums = 64 << 10

	// Scratch space may take scratchShare of the data's size, or if that is more,
	// scratchCells cells of its type.
	scratchShare = 0.15
	scratchCells = 4 << 20
)

// schedule plans a pass in which each team keeps sums of the given number of cells,
// and does about flops operations for each cell of the data.
func (t *table) schedule(sums int, flops float64, rule spanRule) schedule {
	span := min(max(rule.cells/t.size/8*8, rule.least), rule.most)
	if rule == productSpan {
		span = max(span, min(int(flops/4)&^7, 48)) // the more vectors, the dearer it is to fetch them again
	}
	if t.wide || t.chunk.Transposed() {
		span = max(span, 128, min(2*rule.least, rule.most)) // short runs of a row waste the memory's bandwidth
	}
	threads, room := t.threads, float64(4*scratchCells)
	if !t.stream {
		cells := float64(t.n) * float64(t.d)
		threads = min(threads, int(cells*(flops+16)/threadWork)+1)
		room = t.room()
		span = min(span, t.lines())
	}
	teams := min(max(int(room)/(sums+(span+2)*t.size), 1), threads)
	if !t.stream {
		teams = min(teams, t.lines())
		if sums > cachedSums { // which are dear to clear and to merge
			teams = min(teams, max(t.lines()*t.size/(2*sums), 1))
		}
	}
	members := (threads + teams - 1) / teams
	span = max(span, min(span*members, 256)) // so that each member has enough to do
	return schedule{teams: threads / members, members: members, span: span}
}

// room returns the scratch space that a table in memory may take, in float64 values.
func (t *table) room() float64 {
	size := t.chunk.Bytes() / 8
	return max(scratchShare*size, scratchCells*max(size/t.cells(), 1.0/8))
}

// A worker is the state of one team. Its buffers outlive a fit, since clearing
// new ones would be much of the cost of a small fit.
type worker struct {
	team    int
	be      backend.Backend
	members []member

	block, coordinates []float64
	sums               blas64.General // empty until sum is called
	sumsStore          []float64
	squares            float64
	columns            blas64.General // a survey's sums and squares
	columnsStore       []float64

	gram      narrow.Gram
	tile      data.SingleTile
	rows      [][]float32
	doubles   [][]float64
	bytes     [][]byte
	byteStore []byte
}

// A member is the scratch space of one thread of a team.
type member struct{ tile, cells, lines, coordinates, norms, weights []float64 }

var idle = sync.Pool{New: func() any { return new(worker) }}

// ready readies the workers for a pass.
func (t *table) ready(c schedule) {
	for len(t.workers) < c.teams {
		t.workers = append(t.workers, idle.Get().(*worker))
	}
	be := t.be.WithWorkers(c.members)
	for team, w := range t.workers {
		w.team = team
		w.be, w.sums, w.columns, w.squares = be, blas64.General{}, blas64.General{}, 0
		for len(w.members) < c.members {
			w.members = append(w.members, member{})
		}
		w.members = w.members[:c.members]
	}
}

// release gives up the workers, and with them the result of total.
func (t *table) release() {
	for _, w := range t.workers {
		clear(w.rows[:cap(w.rows)]) // which are the caller's
		clear(w.doubles[:cap(w.doubles)])
		clear(w.bytes[:cap(w.bytes)])
		idle.Put(w)
	}
	t.workers = nil
}

// sum returns the worker's r×c sums, which are zero at the start of a pass.
func (w *worker) sum(r, c int) blas64.General { return begun(&w.sums, &w.sumsStore, r, c) }

// columnSums is sum for the worker's columns.
func (w *worker) columnSums(r, c int) blas64.General { return begun(&w.columns, &w.columnsStore, r, c) }

// begun returns *sums, which it first makes r×c zeros in *store if they are empty.
func begun(sums *blas64.General, store *[]float64, r, c int) blas64.General {
	if before := cap(*store); sums.Rows == 0 {
		if *sums = padded(store, r, c); cap(*store) == before { // a new buffer is zero already
			clear(sums.Data)
		}
	}
	return *sums
}

// addColumns adds the workers' columns to total, and returns it.
func (t *table) addColumns(total blas64.General) blas64.General {
	for _, w := range t.workers {
		for i := range w.columns.Rows {
			vec.Axpy(dense.Row(total, i), 1, dense.Row(w.columns, i))
		}
	}
	return total
}

// share cuts b into one range of columns for each member, and calls f on them.
func (w *worker) share(b block, f func(*member, block)) {
	parts := min(len(w.members), b.Cols)
	if parts == 1 {
		f(&w.members[0], b)
		return
	}
	parallel.Do(parts, func(i int) {
		lo, hi := parallel.Span(b.Cols, parts, i)
		part := b
		part.General, part.j0, part.j1 = dense.Cols(b.General, lo, hi), b.j0+lo, b.j0+hi
		f(&w.members[i], part)
	})
}

// total returns the workers' sums added up and divided by the mass. It is valid
// until the next pass.
func (t *table) total() blas64.General { return t.merged(1 / t.mass()) }

// merged returns the workers' sums added up and multiplied by factor.
func (t *table) merged(factor float64) blas64.General {
	sum := t.workers[0].sums
	cells := sum.Rows * sum.Cols
	threads := parallel.Useful(t.threads, parallel.MemoryCost*float64(cells)*float64(len(t.workers)))
	parallel.Do(threads, func(part int) { // a run of cells each, since there may be only a few rows
		for at, end := parallel.Span(cells, threads, part); at < end; {
			i, j := at/sum.Cols, at%sum.Cols
			run := dense.Row(sum, i)[j:min(sum.Cols, j+end-at)]
			for _, w := range t.workers[1:] {
				if w.sums.Rows > 0 {
					vec.Axpy(run, 1, dense.Row(w.sums, i)[j:j+len(run)])
				}
			}
			vec.Scale(run, factor)
			at += len(run)
		}
	})
	return sum
}

func (t *table) totalSquares() float64 {
	sum := 0.0
	for _, w := range t.workers {
		sum += w.squares
	}
	return sum
}

// eachRow calls f on every row of a, in parallel if a is large.
func (t *table) eachRow(a blas64.General, f func(i int, row []float64)) {
	threads := parallel.Useful(t.threads, parallel.MemoryCost*float64(a.Rows*a.Cols))
	parallel.Do(threads, func(first int) {
		for i := first; i < a.Rows; i += threads {
			f(i, dense.Row(a, i))
		}
	})
}
