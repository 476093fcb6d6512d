package ppca

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// mostFolds bounds the fits that one cross-validation may ask for.
const mostFolds = 1 << 16

func checkFolds(folds int) error {
	if folds < 0 || folds == 1 || folds > mostFolds {
		return fmt.Errorf("ppca: the number of folds is %d: it must be from 2 to %d, or 0 for the default", folds, mostFolds)
	}
	return nil
}

// deal gives each of n rows a fold: in runs if contiguous, otherwise at random.
func deal(n, folds int, contiguous bool, seed uint64) []int {
	of := make([]int, n)
	for i := range of {
		of[i] = i * folds / n
	}
	if !contiguous {
		rand.New(rand.NewPCG(mix(seed), 0)).Shuffle(n, func(a, b int) { of[a], of[b] = of[b], of[a] })
	}
	return of
}

// A split is rows to fit and rows to test, in the features that can be fitted.
type split struct {
	train, test data.Chunk
	held        []int // the position in the data of each test row
	kept        []int // the features, or nil for all
}

// eachFold calls f on the split that holds out each fold, where row i of data is
// in fold of[i]. Small data has its folds share out the workers.
func eachFold(src data.Chunk, of []int, workers int, f func(s split, workers int) error) error {
	const small = 1 << 20 // cells
	errs, abreast := make([]error, slices.Max(of)+1), 1
	if src.N*src.D <= small {
		abreast = min(workers, len(errs))
	}
	parallel.Do(abreast, func(w int) {
		for fold := w; fold < len(errs); fold += abreast {
			var s split
			s.train = src.Filter(func(i int) bool {
				if of[i] == fold {
					s.held = append(s.held, i)
				}
				return of[i] != fold
			})
			s.test = src.Filter(func(i int) bool { return of[i] == fold })
			if err := f(s, workers/abreast); err != nil {
				errs[fold] = fmt.Errorf("%w (with fold %d of %d held out)", err, fold+1, len(errs))
				return
			}
		}
	})
	return cmp.Or(errs...)
}

// fittable returns s without the features that its training rows never observe
// or, if they must vary, in which they are constant.
func (s split) fittable(ctx context.Context, mustVary bool, workers int) (split, error) {
	columns, err := lingauss.Describe(ctx, s.train, workers)
	if err != nil {
		return s, err
	}
	kept := []int{}
	for j, seen := range columns.Seen {
		if seen > 0 && (!mustVary || columns.Variance[j] > 0) {
			kept = append(kept, j)
		}
	}
	if len(kept) == s.train.D {
		return s, nil
	}
	return split{narrowRows(s.train, kept), narrowRows(s.test, kept), s.held, kept}, nil
}

// narrowRows returns a copy of some columns of c, with its rows numbered from 0.
func narrowRows(c data.Chunk, kept []int) data.Chunk {
	var buf []float64
	cells := dense.New(c.N, len(kept))
	for i := range c.N {
		pickColumns(dense.Rows(cells, i, i+1), c.Tile(i, i+1, 0, c.D, &buf), kept)
	}
	narrow := data.Of(cells)
	narrow.Weights = c.Weights
	return narrow
}

func pickColumns(dst, src blas64.General, kept []int) blas64.General {
	for i := range src.Rows {
		for at, j := range kept {
			dense.Row(dst, i)[at] = dense.Row(src, i)[j]
		}
	}
	return dst
}

// marginal returns the density of some of m's features, or m if kept is nil.
func (m *Model) marginal(kept []int) *Model {
	if kept == nil {
		return m
	}
	pick := func(a blas64.General) blas64.General { return pickColumns(dense.New(a.Rows, len(kept)), a, kept) }
	params := lingauss.Mixture{Weights: m.params.Weights}
	for _, c := range m.params.Components {
		params.Components = append(params.Components, lingauss.Component{
			Mean: pick(dense.Of(1, m.d, c.Mean)).Data, W: pick(c.W), Noise: pick(dense.Of(1, m.d, c.Noise)).Data,
		})
	}
	return newModel(params, m.noise, nil).Using(m.backend, m.workers)
}

// fit fits the training rows in silence. opt.Start has all the features.
func (s split) fit(ctx context.Context, k int, opt Options) (*Model, error) {
	if opt.Progress = nil; opt.Start != nil {
		opt.Start = opt.Start.marginal(s.kept)
	}
	if s.train.D <= k {
		return nil, fmt.Errorf("%w at k = %d: the rows can fit only %d features", ErrDegenerate, k, s.train.D)
	}
	f, err := newFitter(s.train.D, k, &opt)
	if err != nil {
		return nil, err
	}
	f.data = s.train
	return f.fit(ctx)
}

// usableRows returns the rows of positive weight that have an observed cell,
// and the caller's weight of a row that has weight 1 among them.
func usableRows(x mat.Matrix, weights []float64) (_ data.Chunk, unit float64, err error) {
	n, _, err := dimsOf(x)
	if err == nil {
		weights, unit, err = normaliseWeights(weights, n)
	}
	if err != nil {
		return data.Chunk{}, 0, err
	}
	return withCells(data.Wrap(x, weights, 0)), unit, nil
}

// withCells returns the rows that have an observed cell.
func withCells(src data.Chunk) data.Chunk {
	return data.WithoutEmpty(src).(data.Chunk)
}

// meanDifference returns the weighted mean of a − b and its standard error.
func meanDifference(a, b, weights []float64) (mean, se float64) {
	return meanAndError(floats.SubTo(make([]float64, len(a)), a, b), weights)
}

// meanAndError returns the weighted mean of independent values, and its
// standard error. Nil weights mean ones.
func meanAndError(values, weights []float64) (mean, se float64) {
	n := float64(len(values))
	mean, sd := stat.PopMeanStdDev(values, weights)
	if weights != nil {
		n = math.Pow(floats.Sum(weights), 2) / floats.Dot(weights, weights)
	}
	return mean, sd / math.Sqrt(max(n-1, 1))
}

// rowsPerFeature returns how many rows the fit had for each feature of a group
// with the given weight. It is +Inf for a model that was not fitted.
func (m *Model) rowsPerFeature(weight float64) float64 {
	if m.summary.Rows == 0 {
		return math.Inf(1)
	}
	return weight * m.informative() * (float64(m.summary.Rows) - float64(m.summary.Missing)/float64(m.d))
}

// informative returns the worth of a cell in the fit, against one in a complete
// row: k of a row's cells go to placing it in the latent space.
func (m *Model) informative() float64 {
	d, k := float64(m.d), float64(m.k)
	cells := max(d-float64(m.summary.Missing)/float64(m.summary.Rows), 1)
	return min(1, max(cells-k, 1)/cells*d/(d-k))
}

// optimism returns about how much further from the model new rows lie than its
// own, when each feature is in effect regressed on k+1 values in n rows.
func (m *Model) optimism(n float64) float64 {
	spent, lost := float64(m.k+1), float64(m.k+1)
	if m.noise == Diagonal || m.scale != nil {
		lost += 2 // the bias of a reciprocal variance
	}
	n = max(n, lost+1)
	return (1 + spent/n) / (1 - lost/n)
}
