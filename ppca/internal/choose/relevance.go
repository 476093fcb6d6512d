package choose

import (
	"context"
	"errors"
	"math"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// prune is searchK by automatic relevance determination: it fits more axes than
// the data should need, and counts those that the prior keeps (Bishop 1999).
func (s *selector) prune(ctx context.Context, groups int) (found []Candidate, err error) {
	m, err := s.overcompleteFit(ctx, groups)
	if err != nil {
		return nil, err
	}
	discreteGain, err := s.discreteGain(ctx, m)
	if err != nil {
		return nil, err
	}
	kept, first := max(m.Axes(), s.K), s.K
	if groups == 1 {
		s.pruned = m
	}
	if s.MaxGroups == 1 && kept > s.K {
		if stands, err := s.standsOut(ctx, m, kept); err != nil {
			return nil, err
		} else if !stands {
			kept--
		}
	}
	if !s.All {
		first = kept
	}
	// With one more axis, which the prior prunes, it is the same model.
	for k := first; k <= min(kept+1, m.K); k = max(k+1, min(nextK(k), kept)) {
		c := s.candidate(k, groups)
		if c.discreteGain = discreteGain; k >= kept {
			c.Scores[Relevance] = Score{Value: s.evidence(m)}
		}
		if s.All {
			if c, err = s.score(ctx, c); err != nil && !errors.Is(err, fitted.ErrDegenerate) {
				return nil, err
			}
		} else if k == kept {
			s.Tried(c)
		}
		found = append(found, c)
	}
	return found, nil
}

// overcompleteFit returns a fit that has pruned some axes, or that has the most that
// are allowed and leave a residual. An iteration costs about k², so the fits before the last add little.
func (s *selector) overcompleteFit(ctx context.Context, groups int) (*fitted.Model, error) {
	const (
		first = 16 // axes, which is more than most tables need
		spare = 2  // pruned axes that show a fit to have had enough
	)
	most, k := s.mostK(usualMostK), s.K+first
	if n := len(s.tried); n > 0 {
		k = s.tried[n-1].K + spare // more groups need no more axes
	}
	var best *fitted.Model
	for fits, exact := s.K-1, most+1; ; { // the largest k that leaves a residual, and the least that does not
		r := s.request(min(k, most), groups)
		r.Prior, r.Tol = fitted.WholePrior, roughTol
		m, err := s.Fit(ctx, s.Data, r)
		switch {
		case errors.Is(err, fitted.ErrDegenerate) && r.K > s.K:
			exact = r.K
		case err != nil || m.Axes() <= r.K-spare:
			return m, err
		default:
			best, fits = m, r.K
		}
		if k = 2 * r.K; exact <= most {
			k = (fits + exact) / 2
		}
		if fits+1 == exact {
			return best, nil
		}
	}
}

// evidence returns m's lower bound on the log evidence, less Schwarz's penalty for
// the parameters that it does not integrate out: the weights and the variances.
func (s *selector) evidence(m *fitted.Model) float64 {
	fixed := 0
	for _, c := range m.Params.Components {
		if fixed += 2 + c.Axes(); m.Diagonal {
			fixed += m.D - 1
		}
	}
	return m.Bound*s.Unit - float64(fixed-1)/2*math.Log(s.size())
}

// standsOut reports whether the last of m's k axes shows in the residuals of the
// others. The prior keeps any axis above the edge of the noise's spectrum, and in
// one table of five the noise itself passes that. Holes in a pattern, and the other
// axes, only make the residuals less white, which keeps the axis.
func (s *selector) standsOut(ctx context.Context, m *fitted.Model, k int) (bool, error) {
	const chance = 2.5 // standard deviations, which white noise exceeds in one table of a hundred
	zeros := make([]float64, s.Data.D)
	rows, err := derivedTable{s.Data, m.Truncated(k - 1), func(row []float64, _ int, p *lingauss.Inspection, i int) {
		vec.Fill(row, p.Groups[0].Residuals(&p.Blocks[0], i), zeros)
	}}.source(ctx, false)
	if err != nil {
		return false, err
	}
	settings := s.spectrumSettings(1)
	settings.Scale, settings.Rough = s.Diagonal, true
	r, err := spectrum.Leading(ctx, rows, settings)
	if err != nil {
		return false, err
	}
	excess, ok := spectrumOf(r, s.Unit).overNoise(0, 1)
	return !ok || excess > chance, nil
}
