// Package crossval holds out rows in turn, and fits the rest.
package crossval

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// mostFolds bounds the fits that one cross-validation may ask for.
const mostFolds = 1 << 16

// CheckFolds checks a number of folds, where 0 means the default.
func CheckFolds(folds int) error {
	if folds < 0 || folds == 1 || folds > mostFolds {
		return fmt.Errorf("ppca: the number of folds is %d: it must be from 2 to %d, or 0 for the default", folds, mostFolds)
	}
	return nil
}

// Deal gives each of n rows a fold: in runs if contiguous, otherwise at random.
func Deal(n, folds int, contiguous bool, seed uint64) []int {
	of := make([]int, n)
	for i := range of {
		of[i] = i * folds / n
	}
	if !contiguous {
		rand.New(rand.NewPCG(normal.Mix(seed), 0)).Shuffle(n, func(a, b int) { of[a], of[b] = of[b], of[a] })
	}
	return of
}

// A Split is rows to fit and rows to test, in the features that can be fitted.
type Split struct {
	Train, Test data.Chunk
	Held        []int // the position in the data of each test row
	Kept        []int // the features, or nil for all
}

// EachFold calls f on the split that holds out each fold, where row i of data is
// in fold of[i]. Small data has its folds share out the workers.
func EachFold(src data.Chunk, of []int, workers int, f func(s Split, workers int) error) error {
	const small = 1 << 20 // cells
	errs, concurrent := make([]error, slices.Max(of)+1), 1
	if src.Cells()+src.D <= small {
		concurrent = min(workers, len(errs))
	}
	parallel.Do(concurrent, func(w int) {
		for fold := w; fold < len(errs); fold += concurrent {
			var s Split
			s.Train = src.Filter(func(i int) bool {
				if of[i] == fold {
					s.Held = append(s.Held, i)
				}
				return of[i] != fold
			})
			s.Test = src.Filter(func(i int) bool { return of[i] == fold })
			if err := f(s, workers/concurrent); err != nil {
				errs[fold] = fmt.Errorf("%w (with fold %d of %d held out)", err, fold+1, len(errs))
				return
			}
		}
	})
	return cmp.Or(errs...)
}

// Fittable returns s without the features that its training rows never observe
// or, if they must vary, in which they are constant.
func (s Split) Fittable(ctx context.Context, mustVary bool, workers int) (Split, error) {
	columns, err := data.Describe(ctx, s.Train, workers)
	if err != nil {
		return s, err
	}
	kept := []int{}
	for j, seen := range columns.Seen {
		if seen > 0 && (!mustVary || columns.Variance[j] > 0) {
			kept = append(kept, j)
		}
	}
	if len(kept) == s.Train.D {
		return s, nil
	}
	train, err := s.Train.Columns(kept).Compact(ctx, workers)
	return Split{train, s.Test.Columns(kept), s.Held, kept}, err
}

func pickColumns(dst, src blas64.General, kept []int) blas64.General {
	for i := range src.Rows {
		for at, j := range kept {
			dense.Row(dst, i)[at] = dense.Row(src, i)[j]
		}
	}
	return dst
}

// Pick returns the values of the kept features.
func (s Split) Pick(values []float64) []float64 {
	if s.Kept == nil {
		return values
	}
	return pickColumns(dense.New(1, len(s.Kept)), dense.Of(1, len(values), values), s.Kept).Data
}

// Marginal returns m's density of the kept features.
func (s Split) Marginal(m *fitted.Model) *fitted.Model {
	if s.Kept == nil || m == nil {
		return m
	}
	marginal := *m
	marginal.D, marginal.Params.Components, marginal.Origin = len(s.Kept), nil, nil
	for _, c := range m.Params.Components {
		w := pickColumns(dense.New(m.K, len(s.Kept)), c.W, s.Kept)
		marginal.Params.Components = append(marginal.Params.Components, lingauss.Component{Mean: s.Pick(c.Mean), W: w, Noise: s.Pick(c.Noise)})
	}
	marginal.Density = lingauss.NewDensity(m.Backend, m.Workers, marginal.Params)
	return &marginal
}

// Fit fits the training rows. r.Start has all the features.
func (s Split) Fit(ctx context.Context, fit fitted.Fitter, r fitted.Request) (*fitted.Model, error) {
	if s.Train.D <= r.K {
		return nil, fmt.Errorf("%w at k = %d: the rows can fit only %d features", fitted.ErrDegenerate, r.K, s.Train.D)
	}
	r.Start = s.Marginal(r.Start)
	return fit(ctx, s.Train, r)
}

// MeanDifference returns the weighted mean of a − b and its standard error.
func MeanDifference(a, b, weights []float64) (mean, se float64) {
	return MeanAndError(floats.SubTo(make([]float64, len(a)), a, b), weights)
}

// MeanAndError returns the weighted mean of independent values, and its
// standard error. Nil weights mean ones.
func MeanAndError(values, weights []float64) (mean, se float64) {
	n := float64(len(values))
	mean, sd := stat.PopMeanStdDev(values, weights)
	if weights != nil {
		n = math.Pow(floats.Sum(weights), 2) / floats.Dot(weights, weights)
	}
	return mean, sd / math.Sqrt(max(n-1, 1))
}
