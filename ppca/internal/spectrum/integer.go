package spectrum

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file forms Gram matrices with the processor's integer dot products: of
// bytes exactly, and of float32 rounded to 16 bits.

// The rates of those, as multiples of the rate in float64.
const byteSpeedup, quantisedSpeedup = 7, 3.5

// takesIntegers reports whether the table is rows of T that integer products can take.
func takesIntegers[T vec.Number](t *table) bool {
	return isa.IntegerDots() && narrow.Serves(t.be) && data.Stores[T](t.chunk) && !t.wide && t.chunk.Weights == nil && t.locked.Rows == 0
}

// sumIntegers makes a pass in which add takes each block of so many rows into its
// team's Gram matrix and columns. It returns the total of the columns.
func sumIntegers[T vec.Number](ctx context.Context, t *table, span, columns int, add func(w *worker, rows [][]T, first int) error) (blas64.General, error) {
	size := narrow.Padded(t.d)
	c := t.schedule(size*size+size*narrow.PackedCells, float64(t.d)/byteSpeedup, spanRule{least: 1, most: 1})
	c.span = span
	rows := make([][][]T, c.teams)
	err := t.visit(ctx, c, func(w *worker, b block) error {
		var ok bool
		if rows[w.team], ok = data.AppendRows(rows[w.team][:0], b.run, b.i0, b.i1); !ok {
			return ErrMissing
		}
		w.sum(size, size)
		w.columnSums(columns, t.d)
		return add(w, rows[w.team], b.i0)
	})
	return t.addColumns(dense.New(columns, t.d)), err
}

// gramOfBytes is gram for bytes. It finds the marginals too.
func gramOfBytes[T int8 | uint8](ctx context.Context, t *table) (blas64.General, error) {
	totals, err := sumIntegers(ctx, t, narrow.ByteRows, 1, func(w *worker, rows [][]T, _ int) error {
		narrow.AddBytes(&w.gram, w.sums, w.columns.Data[:t.d], rows, len(w.members))
		return nil
	})
	if err != nil {
		return blas64.General{}, err
	}
	n, least := float64(t.n), float64(narrow.Least[T]())
	m := data.Marginals{Rows: t.n, Weight: n, Shift: make([]float64, t.d), Offset: make([]float64, t.d), Variances: make([]float64, t.d)}
	for j, total := range totals.Data {
		if m.Shift[j] = -least; !t.uncentred {
			m.Shift[j] = math.Round(total / n)
			m.Offset[j] = (total - n*m.Shift[j]) / n
		}
	}
	g := dense.Slice(t.merged(1), 0, t.d, 0, t.d)
	narrow.CentreBytes(g, totals.Data, m.Shift, t.n)
	floats.AddConst(least, m.Shift)
	t.eachRow(g, func(i int, row []float64) {
		vec.Scale(row[i:], 1/n)
		m.Variances[i] = row[i] - m.Offset[i]*m.Offset[i]
	})
	t.adopt(m)
	t.recentre(g)
	t.standardise(g)
	return g, nil
}

// quantisedRun returns the rows that should share a step, or 0 if the table is
// not to be quantised. The error of WWᵀ goes as √(run/n), and with runsWanted runs
// it is about half of the promise for eigenvalues that decay as slowly as 1/j.
func (t *table) quantisedRun(k int) int {
	const runsWanted, shortestRun = 1000, 16 // a shorter run is no quicker than float32
	run := min(t.n/runsWanted&^7, narrow.LongestRun)
	if !takesIntegers[float32](t) || t.coarse[inInt16] || run < shortestRun || k+guards >= t.d {
		return 0
	}
	return run
}

// byQuantisedGram takes the eigenpairs of a Gram matrix of rounded cells. It fails
// with errCoarse if the rounding is expected to have cost the accuracy.
func (t *table) byQuantisedGram(ctx context.Context, k int, s Settings) (*estimate, error) {
	q := &narrow.Quantiser{Run: t.quantisedRun(k)}
	var columns blas64.General
	err := t.findMarginals(ctx, func(shift []float64, onChunk func(data.Chunk) error) (_ blas64.General, err error) {
		if err := onChunk(t.chunk); err != nil {
			return columns, err
		}
		if q.Shift == nil && !t.uncentred {
			t.improveGuess(shift)
		}
		q.Shift = vec.Narrowed(shift)
		vec.Widen(shift, q.Shift)
		columns, err = sumIntegers(ctx, t, q.Rows(), narrow.ColumnSums, func(w *worker, rows [][]float32, first int) error {
			if !w.gram.AddQuantised(w.sums, w.columns, rows, q, s.Seed<<32+uint64(first), len(w.members)) {
				return errCoarse
			}
			return nil
		})
		return dense.Rows(columns, narrow.Sums, narrow.Squares+1), err
	})
	if err != nil {
		return nil, err
	}
	rounding, ok := t.roundingVariances(columns)
	if !ok {
		return nil, errCoarse
	}
	g := dense.Slice(t.total(), 0, t.d, 0, t.d)
	t.recentre(g)
	t.standardise(g)
	e, err := t.ofMatrix(ctx, g, k, guards, s)
	if err != nil {
		return nil, err
	}
	if len(e.values) < k || !s.Rough && !t.withstands(e, k, rounding) {
		return nil, errCoarse
	}
	e.values, e.vectors = e.values[:k], dense.Rows(e.vectors, 0, k)
	e.residual = e.trace - floats.Sum(e.values)
	return e, nil
}

// improveGuess moves shift to the mean of some rows, since any distance from the
// mean lengthens the steps.
func (t *table) improveGuess(shift []float64) {
	rows, sums := t.chunk.Spread(64, 0, t.d), make([]float64, t.d)
	vec.CentreColumns(rows, rows, shift, sums, make([]float64, t.d))
	vec.Axpy(shift, 1/float64(rows.Rows), sums)
}

// roundingVariances returns the variance of each scaled feature's rounding. The
// coarsest runs are those with the largest cells, which multiply their errors, so
// it is raised by how uneven the runs are. It fails if a square has underflowed.
func (t *table) roundingVariances(columns blas64.General) (variances []float64, ok bool) {
	variances, even := make([]float64, t.d), 0.0
	for j := range variances {
		mean, unit := dense.Row(columns, narrow.Errors)[j]/float64(t.n), t.unitSquare(j)
		if mean > 0 && t.Variances[j] < 1/singleRange && !data.Constant(t.Shift[j], 1/singleRange, true) {
			return nil, false
		}
		variances[j] = unit * math.Sqrt(dense.Row(columns, narrow.ErrorSquares)[j]/float64(t.n))
		even += unit * mean
	}
	vec.Scale(variances, floats.Sum(variances)/max(even, tiny))
	return variances, true
}

// unitSquare returns the factor that scaling gives to the variance of feature j.
func (t *table) unitSquare(j int) float64 {
	if t.inverse == nil {
		return 1
	}
	return t.inverse[j] * t.inverse[j]
}

// withstands reports whether the first k pairs of e keep the promise for float32,
// when the cells have independent errors of the given variances h. Between two
// eigenvectors the matrix is then out by a variance of
//
//	(λ₁·H₂ + λ₂·H₁) / n,   H = Σⱼ vⱼ²·hⱼ
//
// which enters WWᵀ as it is if both are kept, and times (λ₁ − σ²)/(λ₁ − λ₂) if one is.
func (t *table) withstands(e *estimate, k int, h []float64) bool {
	const (
		noiseGoal, loadingsGoal = 7e-7, 9e-6 // what the eigensolver leaves of the promise
		deviations              = 4          // by which an error may pass its expectation
	)
	n, residual := float64(t.n), e.trace-floats.Sum(e.values[:k])
	noise := residual / float64(t.d-k)
	left, along, squares := make([]float64, t.d), make([]float64, k), make([]float64, t.d)
	for j, v := range t.Variances {
		left[j] = v * t.unitSquare(j)
	}
	for a, value := range e.values[:k] {
		vec.Mul(squares, dense.Row(e.vectors, a), dense.Row(e.vectors, a))
		along[a] = vec.Dot(squares, h)
		vec.Axpy(left, -value, squares)
	}
	// The rest of h biases the residual, as does the float32 in which runs are added up.
	beside := max(floats.Sum(h)-floats.Sum(along), 0)
	bias := beside + 0x1p-26*e.trace
	if !(bias+deviations*2*math.Sqrt(math.Abs(vec.Dot(left, h))/n) <= noiseGoal*residual) {
		return false
	}

	var mean, variance, norm float64 // the first two are of the squared error
	add := func(square float64) { mean, variance = mean+square, variance+2*square*square }
	// Past the guards, the eigenvalues are taken to fall at their rate, down to the noise.
	decay := math.Pow(e.values[k+guards-1]/max(e.values[k], tiny), 1.0/(guards-1))
	for a, value := range e.values[:k] {
		norm += (value - noise) * (value - noise)
		for b, other := range e.values[:k] {
			add((value*along[b] + other*along[a]) / n)
		}
		for b, other := k, e.values[k]; b < t.d; b, other = b+1, max(other*decay, noise) {
			gain := (value - noise) / max(value-other, clearGap*value)
			add(2 * gain * gain * other * (value*beside/residual + along[a]) / n)
		}
	}
	return mean+deviations*math.Sqrt(variance) <= loadingsGoal*loadingsGoal*norm
}
