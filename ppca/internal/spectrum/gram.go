package spectrum

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// gramMargin is the margin of a residual that is the trace of a Gram matrix
// less its leading eigenvalues.
const gramMargin = 2e-5

func (t *table) byGram(ctx context.Context, k int, s Settings) (*estimate, error) {
	g, err := t.gram(ctx)
	if err != nil {
		return nil, err
	}
	e, err := t.ofMatrix(ctx, g, k, inFloat64, s)
	if err == nil {
		e.margin *= max(1, math.Sqrt(float64(t.lines())/1e7)) // rounding builds up in very long sums
	}
	return e, err
}

// gram returns the covariance, or for wide data its n×n counterpart, in the
// upper triangle of a matrix that is valid until the next pass.
func (t *table) gram(ctx context.Context) (blas64.General, error) {
	if t.sparseGramCost() < t.denseGramCost() {
		if g, err := t.gramOfSparse(ctx); !errors.Is(err, errCoarse) {
			return g, err
		}
	}
	if t.takesBytes() {
		if g, err := t.gramOfBytes(ctx); !errors.Is(err, errCoarse) {
			return g, err
		}
		t.coarse[inBytes] = true
	}
	return t.gramBy(ctx, func(w *worker, b block) {
		asColumns, _ := b.sides()
		backend.SyrkAhead(w.be, asColumns, 1, b.General, 1, t.gramSum(w), b.ahead)
	})
}

// gramSum returns the worker's Gram matrix, which is stored Padded.
func (t *table) gramSum(w *worker) blas64.Symmetric {
	return upper(dense.Slice(w.sum(narrow.Padded(t.size), narrow.Padded(t.size)), 0, t.size, 0, t.size))
}

// gramBy is gram with the given way to add a block's product with itself to gramSum.
func (t *table) gramBy(ctx context.Context, add func(*worker, block)) (blas64.General, error) {
	if t.wide && t.standard {
		if err := t.describe(ctx); err != nil {
			return blas64.General{}, err
		}
	}
	first := t.Rows == 0
	rule := gramSpan // with blocks long enough to repay fetching a large matrix for each
	rule.least = max(rule.least, min(t.size/3&^7, rule.most))
	if err := t.sweep(ctx, t.schedule(t.size*t.size, float64(t.size), rule), add); err != nil {
		return blas64.General{}, err
	}
	g := dense.Slice(t.total(), 0, t.size, 0, t.size)
	if first {
		t.recentre(g)
		t.standardise(g)
	}
	return g, nil
}

// sumPanels makes a pass in which add takes each block of so many lines into its team's
// Gram matrix, by package narrow, and into so many rows of columns. It returns their total.
func (t *table) sumPanels(ctx context.Context, span, columns int, add func(*worker, block) error) (blas64.General, error) {
	size := narrow.Padded(t.size)
	const speedup = 2                             // over float64, at the least
	cells := size + narrow.PackedCells() + span/2 // for each column: sums, panels and a block in float32
	c := t.schedule(size*cells, float64(t.size)/speedup, spanRule{least: 1, most: 1})
	c.span = span
	err := t.visit(ctx, c, func(w *worker, b block) error {
		t.gramSum(w)
		if w.columnSums(columns, t.size); !t.wide {
			w.gram.Expect(b.run.Memory(b.next.Lo, b.next.Hi))
		}
		return add(w, b)
	})
	return t.addColumns(dense.New(columns, t.size)), err
}

// surveyInPanels finds the marginals from a pass over the rows less a shift, which is
// float32 if they are. The pass returns the columns of package narrow, and so does this.
func (t *table) surveyInPanels(ctx context.Context, pass func(shift []float64) (blas64.General, error)) (columns blas64.General, err error) {
	t.rounds = true
	err = t.findMarginals(ctx, func(shift []float64, onChunk func(data.Chunk) error) (_ blas64.General, err error) {
		if err := onChunk(t.chunk); err != nil {
			return columns, err
		}
		if columns.Rows > 0 { // no float32 may be near enough to the mean
			return columns, errCoarse
		}
		if data.Stores[float32](t.chunk) {
			vec.Widen(shift, vec.Narrowed(shift))
		}
		if columns, err = pass(shift); err != nil {
			return blas64.General{}, err
		}
		return dense.Clone(dense.Rows(columns, narrow.Sums, narrow.Squares+1)), nil
	})
	return columns, err
}

// subtractOuter takes x·xᵀ from g's upper triangle.
func (t *table) subtractOuter(g blas64.General, x []float64) {
	t.eachRow(g, func(i int, row []float64) { vec.Axpy(row[i:], -x[i], x[i:]) })
}

// recentre takes what is left of the mean out of a Gram matrix.
func (t *table) recentre(g blas64.General) {
	if !t.wide {
		t.subtractOuter(g, t.offset)
		return
	}
	// (I − qqᵀ)·G·(I − qqᵀ) = G − qpᵀ − pqᵀ, where p = Gq − ½(qᵀGq)·q.
	q, p := t.meanDirection(), make([]float64, t.n)
	vec.AddSymMulVec(p, g, q)
	vec.Axpy(p, -vec.Dot(p, q)/2, q)
	t.eachRow(g, func(i int, row []float64) {
		vec.Axpy(row[i:], -q[i], p[i:])
		vec.Axpy(row[i:], -p[i], q[i:])
	})
}

// standardise turns a covariance into a correlation matrix, if that is asked for.
func (t *table) standardise(g blas64.General) {
	if t.inverse != nil {
		t.scaleBothSides(g, t.inverse)
	}
}

// scaleBothSides multiplies the rows and the columns of g's upper triangle by factors.
func (t *table) scaleBothSides(g blas64.General, factors []float64) {
	t.eachRow(g, func(i int, row []float64) {
		vec.Mul(row[i:], row[i:], factors[i:])
		vec.Scale(row[i:], factors[i])
	})
}

// ofMatrix estimates k eigenpairs of the positive semidefinite matrix in the
// upper triangle of g, which it overwrites. If g was formed in a lower precision than
// float64 it is Padded, and guards more pairs are appended, which need not have converged.
func (t *table) ofMatrix(ctx context.Context, g blas64.General, k int, in precision, s Settings) (*estimate, error) {
	trace := diagonalSum(g)
	if trace < tiny {
		return &estimate{route: Gram}, nil
	}
	spare := 0
	if in != inFloat64 {
		spare = guards
	}
	if !narrow.Serves(t.be) || in == inFloat32 && !s.Rough && !t.chunk.Single { // rounding g would outweigh its errors
		in = inFloat64
	}
	if p := t.costs().onMatrix(g.Rows, k, s.Rough, in); p.route == Krylov {
		multiply, restore := t.bySymmetric(g), func() {}
		if in != inFloat64 {
			vec.Mirror(upper(g))
			multiply, restore = t.roundInPlace(g)
		}
		p.spare = spare
		share, signal := t.noiseShare, t.signal
		defer func() { t.noiseShare, t.signal = share, signal }() // the matrix is no guide to another pass
		e, err := t.lanczos(ctx, k, s, p, func(dst, v blas64.General) (float64, error) {
			multiply(dst, v)
			return trace, ctx.Err()
		})
		if err == nil {
			e.margin, e.route, e.passes = gramMargin, Gram, 0
		}
		if !errors.Is(err, errSlow) {
			return e, err
		}
		restore()
	}
	k += spare
	values, vectors := make([]float64, k+1), dense.New(k, g.Rows)
	if err := t.be.Eigen(ctx, upper(g), values[:min(k+1, g.Rows)], vectors); err != nil {
		return nil, err
	}
	return &estimate{
		values: values[:k], vectors: vectors, next: values[k], settled: k, direct: true,
		trace: trace, residual: trace - floats.Sum(values[:k]), margin: gramMargin, route: Gram,
	}, nil
}

// bySymmetric returns a way to multiply by the symmetric matrix in the upper triangle of g. It
// reads only that, and makes both products with each block of rows while it is in the cache.
func (t *table) bySymmetric(g blas64.General) func(dst, v blas64.General) {
	const height = 32 // rows
	n, alone := g.Rows, t.be.WithWorkers(1)
	block := func(lo int) blas64.General { return dense.Slice(g, min(lo, n), min(lo+height, n), min(lo, n), n) }
	for lo := 0; lo < n; lo += height {
		vec.Mirror(upper(block(lo)))
	}
	stores := make([][]float64, t.threads)
	return func(dst, v blas64.General) {
		sums := make([]blas64.General, min(parallel.Useful(t.threads, float64(v.Rows*n*n)), n/(2*height)+1))
		parallel.Do(len(sums), func(w int) {
			sums[w] = padded(&stores[w], v.Rows, n)
			clear(sums[w].Data)
			for lo, step := w*height, len(sums)*height; lo < n; lo += step {
				b, next := block(lo), block(lo+step)
				hi, half := lo+b.Rows, next.Rows/2
				backend.GemmAhead(alone, blas.NoTrans, blas.Trans, 1, dense.Cols(v, hi, n), dense.Cols(b, b.Rows, b.Cols), 1, dense.Cols(sums[w], lo, hi), dense.Rows(next, 0, half))
				backend.GemmAhead(alone, blas.NoTrans, blas.NoTrans, 1, dense.Cols(v, lo, hi), b, 1, dense.Cols(sums[w], lo, n), dense.Rows(next, half, next.Rows))
			}
		})
		dense.Copy(dst, sums[0])
		for _, sum := range sums[1:] {
			for i := range dst.Rows {
				vec.Axpy(dense.Row(dst, i), 1, dense.Row(sum, i))
			}
		}
	}
}
