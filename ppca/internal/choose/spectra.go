package choose

import (
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// searchSpectra scores PPCA of complete data, where one spectrum serves every k.
func (s *selector) searchSpectra(ctx context.Context) error {
	if s.Criterion != Likelihood || s.All && min(s.Data.N, s.Data.D) <= largestSpectrum {
		if err := s.scoreSpectrum(ctx); err != nil {
			return err
		}
	}
	if !s.wants(Likelihood) {
		return nil
	}
	const first = 32
	most := s.mostK(s.Data.D)
	if min(s.Data.N, s.Data.D) > largestSpectrum {
		const copies = 4 // of the axes and scores, which a search holds in no more room than the data's
		most = s.mostK(max(s.K+longSearch, int(s.Data.Bytes())/(8*copies*(s.Data.N+s.Data.D))))
	}
	top := most
	if s.MaxK == nil {
		top = min(most, s.K+max(first, 2*s.best(s.tried, s.Criterion)))
	}
	for ; ; top = min(most, 2*top) {
		scored, err := s.scoreFolds(ctx, top)
		switch {
		case err != nil:
			return err
		case scored <= s.K && s.Criterion == Likelihood:
			return fmt.Errorf("%w at k = %d with a fold held out: there are too few distinct rows to cross-validate", fitted.ErrDegenerate, s.K)
		case scored <= top || top == most || 4*s.best(s.tried, Likelihood) < 3*(top-s.K):
			return nil
		}
		if futile, err := s.fewStandOut(ctx, top); futile || err != nil {
			return err
		}
	}
}

// longSearch is the k beyond which cross-validation goes only with good reason.
const longSearch = 128

// fewStandOut reports whether a default search that is still improving at top can end, since
// count will cut its choice: far fewer components stand out, and either the search is long,
// or the table is large and what it gains is only from features whose noise differs.
func (s *selector) fewStandOut(ctx context.Context, top int) (bool, error) {
	if !s.counting || top < longSearch && min(s.Data.N, s.Data.D) <= largestSpectrum {
		return false, nil
	}
	settings := s.spectrumSettings(top)
	settings.Scale, settings.Rough = true, true
	r, err := spectrum.Leading(ctx, s.Data, settings)
	if err != nil {
		return false, err
	}
	correlations := spectrumOf(r, s.Unit)
	count := parallelCount(correlations.parallelRatios(false))
	return 2*count < top && (top >= longSearch || correlations.hasFloor(count, false)), nil
}

func (s *selector) spectrumSettings(k int) spectrum.Settings {
	return spectrum.Settings{K: k, Route: s.Route, Scale: s.Scaled, Backend: s.Backend, Workers: s.Workers, Seed: s.Seed}
}

// at returns the candidate for k, of the least number of groups, which it adds if need be.
func (s *selector) at(k int) Candidate {
	at, ok := slices.BinarySearchFunc(s.tried, k, func(c Candidate, k int) int { return c.K - k })
	if !ok {
		s.tried = slices.Insert(s.tried, at, s.candidate(k, s.Groups))
	}
	return s.tried[at]
}

// scoreSpectrum scores the criteria that need only the eigenvalues of all the rows.
func (s *selector) scoreSpectrum(ctx context.Context) error {
	whole, err := s.spectrum(ctx, s.Data, s.Scaled, 0)
	if err != nil {
		return err
	}
	most := min(s.mostK(s.Data.D), len(whole.Values)-1)
	if most < s.K {
		return &fitted.DegenerateError{K: s.K, Rank: len(whole.Values)}
	}
	var evidence []float64
	if whole.N > 1 {
		evidence = whole.Evidence(most)
	}
	norms, total := whole.LogNorms(), floats.Sum(whole.Values)
	for k := s.K; k <= most; k++ {
		c := s.at(k)
		c.Scores[BIC] = s.bic(c, -whole.N/2*(norms[k]+float64(whole.D)))
		c.Scores[Variance] = Score{Value: floats.Sum(whole.Values[:k]) / total}
		if evidence != nil {
			c.Scores[Evidence] = Score{Value: evidence[k]}
		}
	}
	return nil
}

// scoreFolds cross-validates each k up to top, and returns one more than the
// last that every fold could fit. Few rows are dealt several times, so that the
// choice depends little on the deal.
func (s *selector) scoreFolds(ctx context.Context, top int) (scored int, err error) {
	const enoughRows, mostDeals = 200, 5
	deals := 1
	if !s.TimeSeries && s.Folds < s.Data.N {
		deals = min(1+enoughRows/s.Data.N, mostDeals)
	}
	top = min(top, s.Data.N)
	logProbs := dense.New(top+1, s.Data.N)
	scored = top + 1
	for d := range deals {
		of := crossval.Deal(s.Data.N, s.Folds, s.TimeSeries, s.Seed+uint64(d)<<32)
		n, err := heldOutByK(ctx, s.Data, of, s.spectrumSettings(top), 1/float64(deals), logProbs)
		if err != nil {
			return 0, err
		}
		scored = min(scored, n)
	}
	for k := s.K; k < scored; k++ {
		mean, se := crossval.MeanAndError(dense.Row(logProbs, k), s.Data.Weights)
		s.at(k).Scores[Likelihood] = Score{mean, se}
	}
	return scored, nil
}
