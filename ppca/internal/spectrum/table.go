package spectrum

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A table is the centred, weighted and scaled data
//
//	A[i][j] = √(w[i]/unit) · (x[i][j] − mean[j]) · inverse[j]
//
// which is never stored. The routes work on its smaller side: on AᵀA, a sum
// over blocks of rows, or for wide data on AAᵀ, a sum over blocks of columns.
// Divided by mass, both have the eigenvalues of the covariance. A line is a row
// in the first case and a column in the second.
type table struct {
	src       data.Source
	chunk     data.Chunk // src, unless it is a stream
	stream    bool
	sparse    *data.Sparse // chunk, if it is
	n, d      int          // n is negative until a stream of unknown length is surveyed
	wide      bool
	size      int // the length of a line
	standard  bool
	uncentred bool // the mean counts as zero

	be        backend.Backend
	threads   int
	workers   []*worker
	backwards bool // the direction of the last pass
	rounds    bool // the first pass rounds the cells, so any distance from the mean adds to its errors

	data.Marginals           // empty until the first pass
	offset         []float64 // of the mean from where that pass centred the data
	unit           float64   // a typical weight, which keeps the sums in range
	scale, inverse []float64 // nil unless standard; the inverse is 0 for a constant feature
	trace          float64   // of the covariance, less its locked part

	slow           bool             // Krylov has been found wanting
	faint          bool             // the residual is too small for a packed copy, or for a wide table to be taken as tall
	nearly         blas64.General   // the vectors of an attempt that has just fallen short of the accuracy
	flatness       float64          // of the spectrum, once sampleFlatness has judged it
	residualShares map[int]float64  // by k, once sampleResidual has judged them
	coarse         [precisions]bool // the precision has been found wanting
	levels         narrow.Levels    // that the cells seem to keep to
	tables         [3][]float64     // storage for vectors: on each side of the data, and for forStored

	// What Lanczos has learnt, if the k-th value is noise.
	noiseShare    float64   // of the trace; otherwise 0
	signal        *estimate // rough pairs to lock before the cells are rounded, or nil
	lockedSquares float64   // of their values, once they are locked

	// locked holds orthonormal vectors that are projected out of every line.
	locked blas64.General
}

func newTable(src data.Source, s Settings) *table {
	t := &table{src: src, standard: s.Scale, uncentred: s.Uncentred, be: s.Backend.WithWorkers(s.Workers), threads: s.Workers, unit: 1}
	t.n, t.d = src.Dims()
	t.size = t.d
	c, ok := src.(data.Chunk)
	if !ok {
		t.stream = true
		batch := t.batchRows(s)
		t.src = data.Batched(src, batch, min(batch/4, max(256, 1<<16/t.d)))
		return t
	}
	t.chunk, t.sparse = c, c.Sparse()
	if t.n < t.d {
		t.wide, t.size = true, t.n
	}
	return t
}

// newRowTable returns c as an unscaled table whose lines are rows, whatever its shape.
func newRowTable(c data.Chunk, be backend.Backend, threads int) *table {
	t := newTable(c, Settings{Backend: be, Workers: threads})
	t.wide, t.size = false, t.d
	return t
}

// asTall makes the rows of a wide table its lines, until restore is called.
func (t *table) asTall() (restore func()) {
	t.wide, t.size = false, t.d
	return func() { t.wide, t.size = true, t.n }
}

// bareTable returns a table that has marginals but no data to pass over.
func bareTable(m data.Marginals, s Settings) *table {
	d := len(m.Mean)
	t := &table{d: d, size: d, standard: s.Scale, be: s.Backend.WithWorkers(s.Workers), threads: s.Workers}
	t.adopt(m)
	return t
}

// mass is the total weight in the table's units.
func (t *table) mass() float64 { return t.Weight / t.unit }

// lines is the number of lines.
func (t *table) lines() int {
	if t.wide {
		return t.d
	}
	return t.n
}

// rootWeights returns √(w[i]/unit) for data in memory.
func (t *table) rootWeights(unit float64) []float64 {
	q := make([]float64, t.n)
	for i := range q {
		q[i] = math.Sqrt(t.chunk.Weight(i) / unit)
	}
	return q
}

// meanDirection returns the unit vector that centring projects out of every
// column, or zeros if the table is not centred.
func (t *table) meanDirection() []float64 {
	if t.uncentred {
		return make([]float64, t.n)
	}
	return t.rootWeights(t.chunk.TotalWeight())
}

// A block is a run of lines.
type block struct {
	blas64.General      // the cells
	upright        bool // the lines are the columns of the cells

	run            data.Chunk
	i0, i1, j0, j1 int            // the cells' place in run
	lines          int            // how many lines there are
	next           data.Range     // the lines that the worker reads next
	ahead          blas64.General // their cells, if they are float64
	later          blas64.General // the end of ahead, left for a second product to fetch
}

// sides returns how to transpose b so that its lines are columns, and so that
// they are rows.
func (b block) sides() (asColumns, asRows blas.Transpose) {
	if b.upright {
		return blas.NoTrans, blas.Trans
	}
	return blas.Trans, blas.NoTrans
}

// visit calls f on the place of every block, without reading its cells.
func (t *table) visit(ctx context.Context, c schedule, f func(*worker, block) error) error {
	t.ready(c)
	// A pass over memory starts where the last one ended, which is still in the cache.
	backwards := t.Rows > 0 && !t.stream && !t.backwards
	t.backwards = backwards
	return t.src.Each(ctx, func(chunk data.Chunk) error {
		if c.onChunk != nil {
			if err := c.onChunk(chunk); err != nil {
				return err
			}
		}
		lines := chunk.N
		if t.wide {
			lines = chunk.D
		}
		return data.Walk(ctx, lines, c.teams, c.span, backwards, func(team int, run, own data.Range) error {
			b, next := t.place(chunk, own.Lo, own.Hi), own.Hi
			if backwards {
				next = own.Lo - c.span
			}
			if run.Lo <= next && next < run.Hi {
				b.next = data.Range{Lo: next, Hi: min(next+c.span, run.Hi)}
				b.expect(t.place(chunk, b.next.Lo, b.next.Hi), c.twoProducts)
			}
			return f(t.workers[team], b)
		})
	})
}

// place returns the empty block for lines [lo, hi) of c.
func (t *table) place(c data.Chunk, lo, hi int) block {
	if t.wide {
		return block{upright: true, run: c, i1: c.N, j0: lo, j1: hi, lines: hi - lo}
	}
	return block{run: c, i0: lo, i1: hi, j1: c.D, lines: hi - lo}
}

// expect has the products of b fetch the cells of next.
func (b *block) expect(next block, twoProducts bool) {
	b.ahead = next.run.Stored(next.i0, next.i1, next.j0, next.j1)
	if twoProducts {
		b.later = dense.Rows(b.ahead, b.ahead.Rows/2, b.ahead.Rows)
	}
}

// sweep calls f on every block of A, which f may overwrite.
//
// The first sweep also surveys the data. Its blocks are not scaled, and are
// centred on a guess, so they are off by t.offset, which the caller must take out
// of its sums. It may start over, with the workers' sums reset.
func (t *table) sweep(ctx context.Context, c schedule, f func(*worker, block)) error {
	if t.Rows == 0 {
		return t.survey(ctx, c, f)
	}
	err := t.visit(ctx, c, func(w *worker, b block) error {
		b.General = padded(&w.block, b.i1-b.i0, b.j1-b.j0)
		w.share(b, func(h *member, part block) { t.centre(h, part) })
		if t.locked.Rows > 0 {
			t.deflate(w, b, t.locked)
			w.squares += sumSquares(b.General)
		}
		f(w, b)
		return nil
	})
	if t.locked.Rows > 0 {
		t.trace = t.totalSquares() / t.mass()
	}
	return err
}

// centre fills b with its part of A. The mean is subtracted in two steps, since
// one float64 cannot hold it closely enough when the data is far from the origin.
func (t *table) centre(h *member, b block) {
	var inverse []float64
	if t.inverse != nil {
		inverse = t.inverse[b.j0:b.j1]
	}
	norms := dense.Reuse(&h.norms, 1, b.Rows).Data
	vec.Centre(b.General, b.run.Tile(b.i0, b.i1, b.j0, b.j1, &h.tile), t.Mean[b.j0:b.j1], nil, norms)
	vec.Centre(b.General, b.General, t.Residue[b.j0:b.j1], inverse, norms)
	t.weigh(b)
}

// eachLine shares the lines of a block whose cells are yet to be read among the members
// of w, and calls f on each: as it is in A if centred is set, and otherwise as it is stored.
func (t *table) eachLine(w *worker, b block, centred bool, f func(i int, line []float64)) {
	strip := 4 // lines that are read at a time
	if t.wide || b.run.ByColumns() || t.locked.Rows > 0 {
		strip = 32 // for long runs in memory, and quick products
	}
	parallel.Do(len(w.members), func(part int) {
		h := &w.members[part]
		for lo, end := parallel.Span(b.lines, len(w.members), part); lo < end; lo += strip {
			first := b.i0 + b.j0 + lo
			own := t.place(b.run, first, first+min(strip, end-lo))
			if centred {
				own.General = padded(&h.cells, own.i1-own.i0, own.j1-own.j0)
				if t.centre(h, own); t.locked.Rows > 0 {
					alone := worker{be: t.be.WithWorkers(1), coordinates: h.coordinates}
					t.deflate(&alone, own, t.locked)
					h.coordinates = alone.coordinates
				}
			} else {
				own.General = b.run.Tile(own.i0, own.i1, own.j0, own.j1, &h.tile)
			}
			lines := own.General
			if t.wide {
				lines = padded(&h.lines, own.Cols, own.Rows)
				vec.Transpose(lines, own.General)
			}
			for i := range lines.Rows {
				f(lo+i, dense.Row(lines, i))
			}
		}
	})
}

func (t *table) unweighted(b block) bool { return b.run.Weights == nil && t.unit == 1 }

// weigh multiplies each row of b by the root of its weight.
func (t *table) weigh(b block) {
	if t.unweighted(b) {
		return
	}
	for i := range b.Rows {
		vec.Scale(dense.Row(b.General, i), math.Sqrt(b.run.Weight(b.i0+i)/t.unit))
	}
}

// coordinates returns the inner product of each row of v with each line of b.
func (t *table) coordinates(w *worker, b block, v blas64.General) blas64.General {
	asColumns, _ := b.sides()
	y := padded(&w.coordinates, v.Rows, b.lines)
	backend.GemmAhead(w.be, blas.NoTrans, asColumns, 1, v, b.General, 0, y, dense.Rows(b.ahead, 0, b.ahead.Rows-b.later.Rows))
	return y
}

// deflate projects the orthonormal rows of v out of each line of b, and returns
// the coordinates that it removed.
func (t *table) deflate(w *worker, b block, v blas64.General) blas64.General {
	y := t.coordinates(w, b, v)
	left, right := y, v
	if t.wide {
		left, right = v, y
	}
	w.be.Gemm(blas.Trans, blas.NoTrans, -1, left, right, 1, b.General)
	return y
}
