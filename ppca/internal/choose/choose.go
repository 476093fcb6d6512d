// Package choose finds the number of components, and of groups, that data supports.
package choose

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// A Criterion is a way to choose. The values are those of ppca.Criterion.
type Criterion int

// The criteria.
const (
	Auto Criterion = iota
	Evidence
	BIC
	Likelihood
	Cells
	Variance
	Parallel
	Gap
	Relevance
)

// counts reports whether c counts the eigenvalues that stand out, and fits nothing.
func (c Criterion) counts() bool { return c == Parallel || c == Gap }

// A Problem is data and the models to choose among. Its fields are those of
// ppca.SelectOptions, with their defaults filled in.
type Problem struct {
	Data data.Chunk // with no empty row
	Unit float64    // the caller's weight of a row that has weight 1 in Data

	fitted.Form // of the least model
	MaxK        *int
	MaxGroups   int

	Criterion       Criterion
	All, TimeSeries bool
	Bayesian        bool // holes are fitted under the prior
	Folds           int
	Share           float64
	Tried           func(Candidate)

	Fit     fitted.Fitter
	Route   spectrum.Route
	Backend backend.Backend
	Workers int
	Seed    uint64
}

// A Selection is a choice and its grounds, as in ppca.Selection.
type Selection struct {
	K, Groups              int
	Criterion              Criterion
	AtLimit, GroupsAtLimit bool
	Choices                map[Criterion]int
	Candidates             []Candidate
}

// A Candidate is a model that was tried.
type Candidate struct {
	K, Groups, Parameters int
	Scores                map[Criterion]Score

	discreteGain float64   // of its log-likelihood
	errors       []float64 // each row's mean squared error on its held-out cells
}

// A Score is the value of a criterion, and its standard error or 0.
type Score struct{ Value, SE float64 }

// A selector is one selection in progress.
type selector struct {
	Problem       // Criterion is the one that steers the search, and in the end the one that decides
	columns       *data.Marginals
	holes, closed bool
	counting      bool                  // a count of the components may overrule the search
	discrete      []map[float64]float64 // from discreteFeatures, if the default chooses groups

	tried       []Candidate
	pruned      *fitted.Model     // the fit of one group that decided its relevance, or nil
	cellWeights []float64         // of each row in a candidate's errors
	counts      map[Criterion]int // the k of each criterion that counts
	spectra     map[bool]Spectrum // by whether they are scaled
}

// largestSpectrum is the largest order at which all eigenvalues are found unasked.
const largestSpectrum = 3000

// Select scores candidates and chooses one.
func Select(ctx context.Context, p Problem) (*Selection, error) {
	s := &selector{Problem: p, counts: map[Criterion]int{}, spectra: map[bool]Spectrum{}}
	if s.K >= s.Data.D {
		return nil, fmt.Errorf("ppca: k is %d, but must satisfy 0 ≤ k < d, and d is %d", s.K, s.Data.D)
	}
	if err := s.describe(ctx); err != nil {
		return nil, err
	}
	s.Folds, s.holes = min(s.Folds, s.Data.N), s.columns.Missing > 0
	s.closed = !s.holes && !s.Diagonal && s.MaxGroups == 1
	if s.counting = p.Criterion == Auto || p.Criterion.counts(); s.counting {
		s.Criterion = s.suited()
	}
	if s.Criterion == Evidence && !(s.closed && s.size() > 1) {
		return nil, errors.New("ppca: the evidence is for PPCA of several complete rows, with one group: use another criterion")
	}
	if s.Criterion == Relevance && (!s.holes || !s.Bayesian) {
		return nil, errors.New("ppca: relevance is for data with holes, under the prior: use another criterion")
	}
	if p.Criterion == Auto && s.MaxGroups > s.Groups {
		s.discrete = s.discreteFeatures()
	}
	search := s.searchFits
	if s.closed && s.Criterion != Cells {
		search = s.searchSpectra
	}
	if !p.Criterion.counts() || s.All || !s.closed {
		if err := search(ctx); err != nil {
			return nil, err
		}
	}
	if s.MaxGroups == 1 && (s.counting || s.All) {
		if err := s.count(ctx, p.Criterion); err != nil {
			return nil, err
		}
	}
	return s.selection(), nil
}

// describe sets s.columns. It leaves out constant features, which would drive σ²
// to 0, and so k to the rank.
func (s *selector) describe(ctx context.Context) error {
	held, err := data.Held(ctx, s.Data.ByRows(), s.Workers)
	if err != nil {
		return err
	}
	s.Data = held.(data.Chunk)
	if s.columns, err = data.Describe(ctx, s.Data, s.Workers); err != nil || !slices.Contains(s.columns.Variance, 0) {
		return err
	}
	// What no model can take, such as a feature that is never seen, fails at k = 0.
	if _, err := s.Fit(ctx, s.Data, s.request(0, 1)); err != nil {
		return err
	}
	varying, err := crossval.Split{Train: s.Data}.Fittable(ctx, true, s.Workers)
	if err != nil {
		return err
	}
	s.Data = data.WithoutEmpty(varying.Train).(data.Chunk)
	s.columns, err = data.Describe(ctx, s.Data, s.Workers)
	return err
}

// size returns the number of rows, or the total of the caller's weights.
func (s *selector) size() float64 { return s.columns.Weight * s.Unit }

func (s *selector) tall() bool { return min(s.size(), float64(s.Data.N)) >= 5*float64(s.Data.D) }

func (s *selector) suited() Criterion {
	switch {
	case s.closed && s.tall() && s.Data.D <= largestSpectrum:
		return Evidence
	case s.holes && s.Bayesian:
		return Relevance
	case s.holes && s.MaxGroups == 1:
		return Cells
	case !s.closed && s.tall():
		return BIC
	}
	return Likelihood
}

func (s *selector) wants(c Criterion) bool { return s.All || s.Criterion == c }

// usualMostK is where the search stops unasked, if candidates need fits of their own.
const usualMostK = 50

// mostK returns the last k to try, which is usual unless the caller says otherwise.
func (s *selector) mostK(usual int) int {
	if s.MaxK != nil {
		return min(*s.MaxK, s.Data.D-1)
	}
	if !s.tall() && s.Criterion != Variance {
		// Near k = n the residual vanishes, and the likelihood outruns any penalty.
		usual = min(usual, s.Data.N/2)
	}
	if d := float64(s.Data.D); s.Diagonal {
		// Past Ledermann's bound, more factors cannot fit any better.
		usual = min(usual, max(1, int(d+0.5-math.Sqrt(2*d+0.25))))
	}
	return min(max(usual, s.K), s.Data.D-1)
}

func (s *selector) form(k, groups int) fitted.Form {
	return fitted.Form{K: k, Groups: groups, Diagonal: s.Diagonal, Scaled: s.Scaled}
}

func (s *selector) candidate(k, groups int) Candidate {
	return Candidate{K: k, Groups: groups, Parameters: s.form(k, groups).Parameters(s.Data.D), Scores: map[Criterion]Score{}}
}

func (s *selector) bic(c Candidate, logLikelihood float64) Score {
	return Score{Value: -2*logLikelihood + float64(c.Parameters)*math.Log(s.size())}
}

// reaches reports whether c explains the share of the variance that was asked for.
func (s *selector) reaches(c Candidate) bool { return c.Scores[Variance].Value >= s.Share*(1-1e-12) }

// merit ranks candidates by a criterion: higher is better.
func (s *selector) merit(c Candidate, by Criterion) float64 {
	score, ok := c.Scores[by]
	switch {
	case !ok:
		return math.Inf(-1)
	case by == BIC:
		return -score.Value - 2*c.discreteGain
	case by == Likelihood:
		return score.Value - c.discreteGain/s.size()
	case by == Relevance:
		return score.Value - c.discreteGain
	case by == Cells:
		return -score.Value
	case by == Variance && s.reaches(c):
		return 1 + 1/float64(1+c.K)
	}
	return score.Value
}

// best returns the position of the first candidate that has the most merit but
// for rounding, or −1 if none has the score.
func (s *selector) best(candidates []Candidate, by Criterion) int {
	at, most := -1, math.Inf(-1)
	for i, c := range candidates {
		if merit := s.merit(c, by); merit-1e-13*math.Abs(merit) > most {
			at, most = i, merit
		}
	}
	return at
}

// choice is a criterion's count, its best, or for held-out cells the simplest
// candidate that is as good.
func (s *selector) choice(by Criterion) int {
	if k, ok := s.counts[by]; ok {
		return slices.IndexFunc(s.tried, func(c Candidate) bool { return c.K == k })
	}
	best := s.best(s.tried, by)
	if by != Cells || best < 0 {
		return best
	}
	// Fits that the prior has pruned to one model differ by this share of their error, at most.
	const convergence = 1e-4
	choice, tied := best, convergence*math.Abs(s.merit(s.tried[best], by))
	for i, c := range s.tried {
		if c.errors == nil || c.Parameters >= s.tried[choice].Parameters {
			continue
		}
		if worse, se := crossval.MeanDifference(c.errors, s.tried[best].errors, s.cellWeights); worse <= max(se, tied) {
			choice = i
		}
	}
	return choice
}

func (s *selector) selection() *Selection {
	r := &Selection{Criterion: s.Criterion, Choices: map[Criterion]int{}, Candidates: s.tried}
	for by := Evidence; by <= Relevance; by++ {
		if at := s.choice(by); at >= 0 {
			r.Choices[by] = at
		}
	}
	if at, ok := r.Choices[Variance]; ok && s.Criterion != Variance {
		if !s.reaches(s.tried[at]) || s.MaxGroups > s.Groups {
			delete(r.Choices, Variance)
		}
	}
	chosen := s.tried[r.Choices[s.Criterion]]
	r.K, r.Groups = chosen.K, chosen.Groups
	r.AtLimit, r.GroupsAtLimit = r.K > s.K && (s.Criterion != Variance || !s.reaches(chosen)), r.Groups > s.Groups
	for _, c := range s.tried {
		if _, ok := c.Scores[s.Criterion]; ok {
			r.AtLimit = r.AtLimit && (c.Groups != r.Groups || c.K <= r.K)
			r.GroupsAtLimit = r.GroupsAtLimit && c.Groups <= r.Groups
		}
	}
	return r
}
