package choose

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// searchFits scores candidates that each need fits of their own.
func (s *selector) searchFits(ctx context.Context) error {
	const patience = 2
	searchK := s.searchK
	if s.Criterion == Relevance {
		searchK = s.prune
	}
	for groups := s.Groups; groups <= s.MaxGroups; groups++ {
		found, err := searchK(ctx, groups)
		if errors.Is(err, fitted.ErrDegenerate) && len(s.tried) > 0 {
			return nil
		} else if err != nil {
			return err
		}
		if s.tried = append(s.tried, found...); groups-s.tried[s.best(s.tried, s.Criterion)].Groups >= patience {
			break
		}
	}
	return nil
}

// searchK returns candidates in order of k. It raises k in growing steps until it
// is well past the best, and then closes the gaps on either side of that.
func (s *selector) searchK(ctx context.Context, groups int) (found []Candidate, err error) {
	const patience = 3
	most := s.mostK(usualMostK)
	if s.Criterion == Variance {
		most = s.mostK(s.Data.D)
	}
	for k := s.K; len(found)-s.best(found, s.Criterion) <= patience; k = min(nextK(k), most) {
		c, err := s.score(ctx, s.candidate(k, groups))
		if errors.Is(err, fitted.ErrDegenerate) && len(found) > 0 {
			break
		} else if err != nil {
			return nil, err
		}
		if found = append(found, c); k >= most || s.Criterion == Variance && s.reaches(c) {
			break
		}
	}
	for {
		at := s.best(found, s.Criterion)
		if at == 0 || found[at].K-found[at-1].K == 1 {
			at++
		}
		if at == len(found) || found[at].K-found[at-1].K == 1 {
			return found, nil
		}
		c, err := s.score(ctx, s.candidate((found[at-1].K+found[at].K)/2, groups))
		if errors.Is(err, fitted.ErrDegenerate) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		found = slices.Insert(found, at, c)
	}
}

// nextK takes a step that grows with k.
func nextK(k int) int { return k + 1 + k/6 }

// roughTol is the tolerance of a fit that only shows the sizes of its axes, which
// settle long before their directions do.
const roughTol = 1e-3

// request asks for a fit with less effort than usual, since it is only compared.
func (s *selector) request(k, groups int) fitted.Request {
	return fitted.Request{Form: s.form(k, groups), Starts: min(1+3*(groups-1), 8), MaxIter: 500, Workers: s.Workers}
}

// score fits and scores one candidate. Only the deciding criterion must succeed.
func (s *selector) score(ctx context.Context, c Candidate) (Candidate, error) {
	opt := s.request(c.K, c.Groups)
	if s.Criterion == Variance {
		opt.Tol = roughTol
	}
	heldOut := s.Criterion == Likelihood || s.Criterion == Cells
	if s.All || !heldOut || s.discrete != nil {
		if err := s.scoreFit(ctx, &c, opt); err != nil && (!heldOut || !errors.Is(err, fitted.ErrDegenerate)) {
			return c, err
		}
	}
	if s.All || heldOut {
		if err := s.crossValidate(ctx, &c, opt); err != nil && (heldOut || !errors.Is(err, fitted.ErrDegenerate)) {
			return c, err
		}
	}
	if math.IsNaN(c.Scores[s.Criterion].Value) {
		return c, fmt.Errorf("%w: no held-out row shares a feature with the others", fitted.ErrDegenerate)
	}
	s.Tried(c)
	return c, nil
}

func (s *selector) scoreFit(ctx context.Context, c *Candidate, opt fitted.Request) error {
	m, err := crossval.Split{Train: s.Data}.Fit(ctx, s.Fit, opt)
	if err != nil {
		return err
	}
	c.Scores[BIC] = s.bic(*c, m.LogLikelihood*s.Unit)
	c.Scores[Variance] = Score{Value: m.Explained()}
	if s.Criterion != Relevance { // which has judged its own fit
		c.discreteGain, err = s.discreteGain(ctx, m)
	}
	return err
}

// crossValidate scores c on held-out rows, and on their cells if those are wanted.
// Each fold starts afresh: a start from all the rows would favour a larger model.
func (s *selector) crossValidate(ctx context.Context, c *Candidate, opt fitted.Request) error {
	opt.Tol = 1e-4
	n, of := s.Data.N, crossval.Deal(s.Data.N, s.Folds, s.TimeSeries, s.Seed)
	held := heldOutRows{logProbs: make([]float64, n)}
	if s.Criterion == Cells || s.All && s.holes {
		held.errors, held.cellWeights = make([]float64, n), make([]float64, n)
	}
	err := crossval.EachFold(s.Data, of, s.Workers, func(part crossval.Split, workers int) error {
		part, err := part.Fittable(ctx, s.UnitFree(), workers)
		if err != nil {
			return err
		}
		own := opt
		own.Workers = workers
		m, err := part.Fit(ctx, s.Fit, own)
		if err != nil {
			return err
		}
		return held.add(ctx, m, part, part.Pick(s.cellUnits()))
	})
	if err != nil {
		return err
	}
	mean, se := crossval.MeanAndError(held.logProbs, s.Data.Weights)
	c.Scores[Likelihood] = Score{mean, se}
	if c.errors = held.errors; c.errors != nil {
		s.cellWeights = held.cellWeights
		mean, se := crossval.MeanAndError(held.errors, held.cellWeights)
		rmse, unit := math.Sqrt(mean), 1.0
		if !s.UnitFree() {
			unit = s.cellUnits()[0]
		}
		c.Scores[Cells] = Score{unit * rmse, unit * se / (2 * max(rmse, 0x1p-500))}
	}
	return nil
}

// cellUnits returns the unit of each feature's errors: its own standard
// deviation, or a common one that keeps their fourth powers in range.
func (s *selector) cellUnits() []float64 {
	if s.UnitFree() {
		return s.columns.Scale()
	}
	return slices.Repeat([]float64{math.Sqrt(floats.Max(s.columns.Variance))}, s.Data.D)
}

// heldOutRows has the scores of each row while it was held out.
type heldOutRows struct {
	logProbs            []float64
	errors, cellWeights []float64 // nil if they are not wanted
}

func (h heldOutRows) add(ctx context.Context, m *fitted.Model, part crossval.Split, units []float64) error {
	return m.Inspect(ctx, part.Test, func(p *lingauss.Inspection, i int) {
		at, weight := part.Held[p.Start+i], part.Test.Weight(p.Start+i)
		h.logProbs[at] = p.LogProb[i]
		if cells := float64(p.Blocks[0].Observed(i)); h.errors != nil && cells > 0 {
			for j, miss := range p.Misses(i, m.Params.Weights) {
				if miss /= units[j]; !math.IsNaN(miss) {
					h.errors[at] += miss * miss / cells
				}
			}
			h.cellWeights[at] = weight * cells
		}
	})
}
