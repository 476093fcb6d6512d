package spectrum

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file forms Gram matrices of cells rounded to 16 bits. The errors of the cells
// are independent and of known variance, so those of the result can be worked out.

// quantisedRun returns the lines that should share a step, or 0 if the table is not
// to be quantised. A wrong guess costs only time, since keepsAccuracy has the last word.
func (t *table) quantisedRun(k int, s Settings) int {
	const (
		shortestRun = 16 // a shorter one is no quicker than float32

		// The error of WWᵀ is about 1.4e-5·√(flatness·run/lines), and with so many runs for
		// each unit of flatness it is two thirds of the promise for float32.
		runsWanted = 3.3

		// That of σ² goes as √(run/cells), and this many cells for each line of a run do
		// as much for it, where a fifth of the variance is noise.
		cellsWanted = 100000

		// From this size the saving repays rounding cells that are not stored as float32,
		// and from twice it, turning them too.
		leastSize = 256
	)
	if !t.takesIntegers() || t.coarse[inInt16] || k+guards >= t.size || !t.quantisesInPlace() && t.size < leastSize {
		return 0
	}
	run := 0.0
	switch {
	case s.Rough:
		run = narrow.LongestRun
	case t.noiseShare > 0:
		// Only σ² is at stake. Each of k values is out by its squared errors over the
		// width of the noise's spectrum, which is 4σ²·√(size/lines).
		run = 1e9 * t.goal(s).noise * math.Sqrt(t.cells()) / float64(k) * t.noiseShare
	case t.chunk.Single && t.cells() >= cellsWanted*shortestRun && (!t.wide || t.size >= 2*leastSize):
		run = min(float64(t.lines())/runsWanted/t.sampleFlatness(s), t.cells()/cellsWanted)
	}
	if run < shortestRun {
		return 0
	}
	return int(min(run, narrow.LongestRun)) &^ 7
}

// sampleFlatness estimates (Σλ)²/Σλ², the effective number of eigenvalues, from a few rows.
func (t *table) sampleFlatness(s Settings) float64 {
	const rows, widest = 64, 4096
	if t.flatness > 0 {
		return t.flatness
	}
	t.flatness = float64(t.size) // the most that it can be
	n, d := min(rows, t.n), min(widest, t.d)
	g, err := t.sampleGram(context.Background(), n, d, s)
	if trace := diagonalSum(g); err == nil && trace > tiny {
		vec.Mirror(upper(g))
		vec.Scale(g.Data, 1/trace)
		// So few rows add 1/n to the squares by chance. The columns left out may be as flat again.
		if squares := (sumSquares(g) - 1/float64(n-1)) * float64(d) / float64(t.d); squares > 1/t.flatness {
			t.flatness = 1 / squares
		}
	}
	return t.flatness
}

// quantisesInPlace reports whether the lines are rows of float32 that need only a shift,
// and have yet to be surveyed.
func (t *table) quantisesInPlace() bool {
	return data.Stores[float32](t.chunk) && !t.wide && t.chunk.Weights == nil && t.Rows == 0
}

// byQuantisedGram takes the eigenpairs of a Gram matrix of rounded cells. It fails
// with errCoarse if the rounding is expected to have cost the accuracy.
func (t *table) byQuantisedGram(ctx context.Context, k int, s Settings) (e *estimate, err error) {
	gram, inPlace := t.quantiseBlocks, t.quantisesInPlace()
	if inPlace {
		gram = t.quantiseRows
		defer func() {
			if err != nil {
				t.Marginals = data.Marginals{} // they were summed in float32
			}
		}()
	}
	g, rounding, err := gram(ctx, &narrow.Quantiser{Run: t.quantisedRun(k, s)}, s.Seed<<32)
	if err != nil {
		return nil, err
	}
	variances := make([]float64, t.size)
	for j := range variances {
		variances[j] = dense.Row(g, j)[j]
	}
	if e, err = t.ofMatrix(ctx, g, k, inInt16, s); err != nil {
		return nil, err
	}
	switch {
	case len(e.values) < k:
		return nil, errCoarse
	case s.Rough || !t.wide && t.locked.Rows == 0 && t.chunk.Single && t.keepsAccuracy(e, k, variances, rounding, false):
		return e.leading(k, singleMargin), nil
	case !inPlace && t.keepsAccuracy(e, k, variances, rounding, true):
		return t.verified(ctx, e, k, s, false)
	}
	t.nearly = e.vectors
	return nil, errCoarse
}

// quantiseRows is gram for a table that quantisesInPlace, and finds the marginals too.
// It also returns the variances of the rounding.
func (t *table) quantiseRows(ctx context.Context, q *narrow.Quantiser, seed uint64) (g blas64.General, rounding []float64, err error) {
	columns, err := t.surveyInPanels(ctx, func(shift []float64) (blas64.General, error) {
		q.Shift = vec.Narrowed(shift)
		return t.sumPanels(ctx, q.Rows(), narrow.ColumnSums, func(w *worker, b block) error {
			w.rows = data.AppendRows(w.rows[:0], b.run, b.i0, b.i1)
			return w.addQuantised(b, q, seed)
		})
	})
	if err != nil {
		return g, nil, err
	}
	for j, v := range t.Variance {
		if dense.Row(columns, narrow.Errors)[j] > 0 && v < 1/singleRange && !data.Constant(t.Mean[j], 1/singleRange, true) {
			return g, nil, errCoarse // its squares may have underflowed
		}
	}
	g = dense.Slice(t.total(), 0, t.d, 0, t.d)
	t.recentre(g)
	t.standardise(g)
	return g, t.roundingVariances(columns, t.unitSquare), nil
}

// quantiseBlocks is quantiseRows for any table.
func (t *table) quantiseBlocks(ctx context.Context, q *narrow.Quantiser, seed uint64) (g blas64.General, rounding []float64, err error) {
	if err := t.describe(ctx); err != nil {
		return g, nil, err
	}
	if !inSingleRange(t.trace / float64(t.d)) {
		return g, nil, errCoarse
	}
	q.Shift = make([]float32, t.size)
	columns, err := t.sumPanels(ctx, q.Rows(), narrow.ColumnSums, func(w *worker, b block) error {
		cells := vec.ReuseTable[float32](&w.block, b.lines, t.size)
		w.rows = slices.AppendSeq(w.rows[:0], slices.Chunk(cells.Data, cells.Cols))
		t.eachLine(w, b, true, func(i int, line []float64) { vec.Narrow(w.rows[i], line) })
		return w.addQuantised(b, q, seed)
	})
	if err != nil {
		return g, nil, err
	}
	return dense.Slice(t.total(), 0, t.size, 0, t.size), t.roundingVariances(columns, func(int) float64 { return 1 }), nil
}

// addQuantised adds w.rows, which are the lines of b, to the worker's sums and columns.
func (w *worker) addQuantised(b block, q *narrow.Quantiser, seed uint64) error {
	if !w.gram.AddQuantised(w.sums, w.columns, w.rows, q, seed+uint64(b.i0+b.j0), len(w.members)) {
		return errCoarse
	}
	return nil
}

// roundingVariances returns what rounding adds to each entry of the diagonal, given the
// factor that the entry has had since. The coarsest runs are those with the largest
// cells, which multiply their errors, so it is raised by how uneven the runs are.
func (t *table) roundingVariances(columns blas64.General, factor func(j int) float64) []float64 {
	variances, even := make([]float64, t.size), 0.0
	for j := range variances {
		variances[j] = factor(j) * math.Sqrt(dense.Row(columns, narrow.Unevenness)[j]*float64(t.lines())) / t.mass()
		even += factor(j) * dense.Row(columns, narrow.Errors)[j] / t.mass()
	}
	vec.Scale(variances, floats.Sum(variances)/max(even, tiny))
	return variances
}

// unitSquare returns the factor that scaling gives to the variance of feature j.
func (t *table) unitSquare(j int) float64 {
	if t.inverse == nil {
		return 1
	}
	return t.inverse[j] * t.inverse[j]
}

// keepsAccuracy reports whether the first k pairs of e keep the promise, as they are or
// once verify has solved again within them. They are of a matrix that had the given
// diagonal, and whose lines had independent errors of the variances h. Between two
// eigenvectors it is then out by a variance of
//
//	(λ₁·H₂ + λ₂·H₁) / lines,   H = Σⱼ vⱼ²·hⱼ
//
// Of its effects, verify leaves only those between a kept vector and another.
func (t *table) keepsAccuracy(e *estimate, k int, diagonal, h []float64, verified bool) bool {
	n, residual := float64(t.lines()), e.trace-floats.Sum(e.values[:k])
	left, along, squares := slices.Clone(diagonal), make([]float64, k), make([]float64, t.size)
	for a, value := range e.values[:k] {
		vec.Mul(squares, dense.Row(e.vectors, a), dense.Row(e.vectors, a))
		along[a] = vec.Dot(squares, h)
		vec.Axpy(left, -value, squares)
	}
	beside := max(floats.Sum(h)-floats.Sum(along), 0)
	errs := t.perturb(e, k, func(a int, other float64) float64 { return other * (e.values[a]*beside/residual + along[a]) / n })
	if verified {
		return errs.areWithin(t, e, k, 0)
	}
	for a, value := range e.values[:k] {
		for b, other := range e.values[:k] {
			errs.loadings.add((value*along[b] + other*along[a]) / n)
		}
	}
	// The rest of h biases the residual, by up to twice itself, as does the float32 in which runs are added up.
	return errs.areWithin(t, e, k, 2*beside+0x1p-25*e.trace+deviations*2*math.Sqrt(math.Abs(vec.Dot(left, h))/n))
}
