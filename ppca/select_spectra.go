package ppca

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/criteria"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// searchSpectra scores PPCA of complete data, where one spectrum serves every k.
func (s *selector) searchSpectra(ctx context.Context) error {
	if s.Criterion != CriterionLikelihood || s.All && min(s.data.N, s.data.D) <= largestSpectrum {
		if err := s.scoreSpectrum(ctx); err != nil {
			return err
		}
	}
	if !s.wants(CriterionLikelihood) {
		return nil
	}
	const first = 32
	most := s.mostK(s.data.D)
	top := most
	if s.MaxK == nil {
		top = min(most, s.MinK+max(first, 2*s.best(s.tried, s.Criterion)))
	}
	for ; ; top = min(most, 2*top) {
		scored, err := s.scoreFolds(ctx, top)
		switch {
		case err != nil:
			return err
		case scored <= s.MinK && s.Criterion == CriterionLikelihood:
			return fmt.Errorf("%w at k = %d with a fold held out: there are too few distinct rows to cross-validate", ErrDegenerate, s.MinK)
		case scored <= top || top == most || 4*s.best(s.tried, CriterionLikelihood) < 3*(top-s.MinK):
			return nil
		}
	}
}

func (s *selector) spectrumSettings(k int) spectrum.Settings {
	return (&fitter{Options: s.Options, k: k}).spectrumSettings()
}

// at returns the candidate for k, which is at most one past the last.
func (s *selector) at(k int) Candidate {
	if k-s.MinK == len(s.tried) {
		s.tried = append(s.tried, s.candidate(k, 1))
	}
	return s.tried[k-s.MinK]
}

// scoreSpectrum scores the criteria that need only the eigenvalues of all the rows.
func (s *selector) scoreSpectrum(ctx context.Context) error {
	r, err := spectrum.All(ctx, s.data, s.spectrumSettings(0))
	if err != nil {
		return err
	}
	most := min(s.mostK(s.data.D), r.Rank-1)
	if most < s.MinK {
		return degenerate(r.Rank, s.MinK)
	}
	whole := criteria.Of(r, s.unit)
	var evidence []float64
	if whole.N > 1 {
		evidence = whole.Evidence(most)
	}
	norms, total := whole.LogNorms(), floats.Sum(whole.Values)
	for k := s.MinK; k <= most; k++ {
		c := s.at(k)
		c.Scores[CriterionBIC] = s.bic(c, -whole.N/2*(norms[k]+float64(whole.D)))
		c.Scores[CriterionVariance] = Score{Value: floats.Sum(whole.Values[:k]) / total}
		if evidence != nil {
			c.Scores[CriterionEvidence] = Score{Value: evidence[k]}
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
	if !s.TimeSeries && s.Folds < s.data.N {
		deals = min(1+enoughRows/s.data.N, mostDeals)
	}
	top = min(top, s.data.N)
	logProbs := dense.New(top+1, s.data.N)
	scored = top + 1
	for d := range deals {
		of := deal(s.data.N, s.Folds, s.TimeSeries, s.Seed+uint64(d)<<32)
		n, err := criteria.HeldOut(ctx, s.data, of, s.spectrumSettings(top), 1/float64(deals), logProbs)
		if err != nil {
			return 0, err
		}
		scored = min(scored, n)
	}
	for k := s.MinK; k < scored; k++ {
		mean, se := meanAndError(dense.Row(logProbs, k), s.data.Weights)
		s.at(k).Scores[CriterionLikelihood] = Score{mean, se}
	}
	return scored, nil
}
