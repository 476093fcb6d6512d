package choose

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// spectrumOf returns the spectrum in r, of rows whose weights are in the given unit.
func spectrumOf(r *spectrum.Result, unit float64) Spectrum {
	s := Spectrum{N: r.Weight * unit, D: len(r.Mean), Values: r.Values, Residual: r.Residual}
	for _, scale := range r.Scale {
		s.LogScale += math.Log(scale)
	}
	return s
}

// heldOutByK cross-validates PPCA of complete data for every k up to s.K, with one
// decomposition per fold. Row i is in fold of[i]. It adds the log-density of row
// i under k axes, times share, to sums[k][i], and returns how many k it could
// score: fewer than s.K+1 if some fold's rank is too low.
func heldOutByK(ctx context.Context, src data.Chunk, of []int, s spectrum.Settings, share float64, sums blas64.General) (scored int, err error) {
	tests := make([]data.Chunk, slices.Max(of)+1)
	for fold := range tests {
		tests[fold] = src.Filter(func(i int) bool { return of[i] == fold })
	}
	without := func(fold int) (*spectrum.Result, error) {
		return spectrum.Leading(ctx, src.Filter(func(i int) bool { return of[i] != fold }), s)
	}
	if worthSumming(src.N, src.D, len(tests), s) {
		if without, err = summed(ctx, tests, s); err != nil {
			return 0, err
		}
	}
	scored = s.K + 1
	for fold, test := range tests {
		r, err := without(fold)
		if err != nil {
			return 0, err
		}
		if scored = min(scored, r.Rank); scored == 0 {
			return 0, nil
		}
		logProbs, err := project(ctx, test, r, scored, s)
		if err != nil {
			return 0, err
		}
		next := 0
		for i := range of {
			if of[i] == fold {
				for k, logProb := range dense.Row(logProbs, next) {
					sums.Data[k*sums.Stride+i] += share * logProb
				}
				next++
			}
		}
	}
	return scored, nil
}

// worthSumming reports whether one d×d sum for each fold is cheaper than reading
// the other folds again for each.
func worthSumming(n, d, folds int, s spectrum.Settings) bool {
	return s.Route == spectrum.Auto && folds <= 20 && n >= 3*d*folds && d <= 40*(s.K+8)
}

// summed reads each fold once, and returns a function for the spectrum of all
// folds but one.
func summed(ctx context.Context, folds []data.Chunk, s spectrum.Settings) (func(fold int) (*spectrum.Result, error), error) {
	moments := make([]spectrum.Moments, len(folds))
	for fold, c := range folds {
		if err := moments[fold].Add(ctx, c, s.Backend, s.Workers); err != nil {
			return nil, err
		}
	}
	return func(fold int) (*spectrum.Result, error) {
		var rest spectrum.Moments
		for other := range moments {
			if other == fold {
				continue
			}
			if err := rest.Merge(&moments[other], s.Backend, s.Workers); err != nil {
				return nil, err
			}
		}
		return rest.Leading(ctx, s)
	}, nil
}

// project returns the log-density of each row of test for k = 0, …, scored−1.
func project(ctx context.Context, test data.Chunk, r *spectrum.Result, scored int, s spectrum.Settings) (blas64.General, error) {
	fitted := spectrumOf(r, 1)
	noise, norms, axes := fitted.Noise(), fitted.LogNorms(), dense.Rows(r.Vectors, 0, scored-1)
	whiten := slices.Repeat([]float64{1}, test.D)
	for j, scale := range r.Scale {
		if whiten[j] = 1 / scale; r.Variances[j] == 0 {
			whiten[j] = 0 // it has no scale in this fold, so its units would count
		}
	}
	out := dense.New(test.N, scored)
	return out, test.Scores(ctx, s.Backend, s.Workers, axes, r.Mean, whiten, func(first int, scores blas64.General, distances []float64) {
		for i, left := range distances {
			t, logProbs := dense.Row(scores, i), dense.Row(out, first+i)
			for k := scored - 1; k >= 0; k-- {
				if logProbs[k] = norms[k] + left/noise[k]; k > 0 {
					left += t[k-1] * t[k-1]
				}
			}
			along := 0.0
			for k := 1; k < scored; k++ {
				along += t[k-1] * t[k-1] / r.Values[k-1]
				logProbs[k] += along
			}
			floats.Scale(-0.5, logProbs)
		}
	})
}
