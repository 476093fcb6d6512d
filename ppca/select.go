package ppca

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/criteria"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Criterion is a way to choose k.
type Criterion int

// The criteria.
const (
	CriterionAuto       Criterion = iota // the one that suits the data
	CriterionEvidence                    // the highest Laplace log evidence (Minka); PPCA of complete data only
	CriterionBIC                         // the lowest −2·log-likelihood + parameters·log n
	CriterionLikelihood                  // the highest mean log-density of held-out rows
	CriterionCells                       // the simplest model within a standard error of the lowest RMSE on held-out cells
	CriterionVariance                    // the least k that explains a given share of the variance
)

var criterionNames = []string{"auto", "evidence", "bic", "likelihood", "cells", "variance"}

// String returns the criterion's name.
func (c Criterion) String() string { return nameOf("Criterion", criterionNames, int(c)) }

// MarshalText gives the criterion's name.
func (c Criterion) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText takes auto, evidence, bic, likelihood, cells or variance.
func (c *Criterion) UnmarshalText(text []byte) error {
	return parseName(c, "criterion", criterionNames, text)
}

// SelectOptions control [Select]. Nil, and each zero field, mean the default.
type SelectOptions struct {
	// Options are those of each fit, except that Start and Progress are not used,
	// and that Starts, MaxIter and Tol default to less effort.
	Options

	Criterion Criterion

	// All scores the other criteria that apply as well.
	All bool

	// MinK and MaxK bound k. Without MaxK, the search goes on for as long as the
	// criterion improves, or to k = 50 where each k needs fits of its own.
	MinK int
	MaxK *int

	// MaxGroups, if above Options.Groups, chooses the number of groups between
	// the two.
	MaxGroups int

	// Folds is the number of parts that are held out in turn. 0 means 5.
	Folds int

	// TimeSeries holds out runs of consecutive rows.
	TimeSeries bool

	// Share is the goal of CriterionVariance. 0 means 0.9.
	Share float64

	// Tried is called after each candidate that needs fits of its own.
	Tried func(Candidate)
}

// A Selection is a choice of model and the grounds for it.
type Selection struct {
	K         int       `json:"k"`
	Groups    int       `json:"groups"`
	Criterion Criterion `json:"criterion"` // never CriterionAuto

	// AtLimit says that K is the last of several that were tried, so that the
	// criterion may have no peak. GroupsAtLimit says the same of Groups.
	AtLimit       bool `json:"at_limit"`
	GroupsAtLimit bool `json:"groups_at_limit"`

	// Choices has the position in Candidates of each criterion's choice.
	Choices    map[Criterion]int `json:"choices"`
	Candidates []Candidate       `json:"candidates"` // by groups, then by k
}

// A Candidate is a model that was tried.
type Candidate struct {
	K          int                 `json:"k"`
	Groups     int                 `json:"groups"`
	Parameters int                 `json:"parameters"`
	Scores     map[Criterion]Score `json:"scores"`

	errors []float64 // each row's mean squared error on its held-out cells
}

// A Score is the value of a criterion. Only held-out scores have a standard error.
type Score struct {
	Value float64 `json:"value"`
	SE    float64 `json:"se,omitempty"`
}

// Select chooses k, which may be 0, and on request the number of groups.
// Constant features take no part. The default criterion is
//
//	evidence     for PPCA of complete data with n ≥ 5d and d ≤ 3000
//	cells        for one group, if the data has holes
//	bic          for factor analysis and mixtures with n ≥ 5d
//	likelihood   otherwise
//
// It fails as [Fit] does if not even the least k can be fitted.
func Select(ctx context.Context, x mat.Matrix, opt *SelectOptions) (_ *Selection, err error) {
	defer guard(&err)
	s, err := newSelector(ctx, x, *cmp.Or(opt, &SelectOptions{}))
	if err != nil {
		return nil, err
	}
	search := s.searchFits
	if s.closed && s.Criterion != CriterionCells {
		search = s.searchSpectra
	}
	if err := search(ctx); err != nil {
		return nil, err
	}
	return s.selection(), nil
}

// A selector is one selection in progress.
type selector struct {
	SelectOptions // resolved
	data          data.Chunk
	unit          float64 // the caller's weight of a row that has weight 1 in data
	columns       *lingauss.Columns
	holes, closed bool

	tried       []Candidate
	cellWeights []float64 // of each row in a candidate's errors
}

// largestSpectrum is the largest order at which all eigenvalues are found unasked.
const largestSpectrum = 3000

func (o *SelectOptions) check() error {
	switch {
	case o.Criterion < CriterionAuto || o.Criterion > CriterionVariance:
		return fmt.Errorf("ppca: unknown criterion %v", o.Criterion)
	case o.MinK < 0 || o.MaxK != nil && *o.MaxK < o.MinK:
		return fmt.Errorf("ppca: the range of k must start at 0 or more, and not end before it starts")
	case o.MaxGroups < 0:
		return fmt.Errorf("ppca: MaxGroups is %d: it must not be negative", o.MaxGroups)
	case !(o.Share >= 0 && o.Share < 1):
		return fmt.Errorf("ppca: the share of variance is %g: it must lie between 0 and 1", o.Share)
	case o.Criterion == CriterionVariance && o.MaxGroups > max(o.Groups, 1):
		return fmt.Errorf("ppca: a share of variance cannot choose the number of groups")
	}
	return checkFolds(o.Folds)
}

func newSelector(ctx context.Context, x mat.Matrix, o SelectOptions) (*selector, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	src, unit, err := usableRows(x, o.Weights)
	if err != nil {
		return nil, err
	}
	o.Start, o.Progress = nil, nil
	f, err := newFitter(src.D, o.MinK, &o.Options)
	if err != nil {
		return nil, err
	}
	f.data = src
	if err := f.describe(ctx); err != nil {
		return nil, err
	}
	src = f.data.(data.Chunk) // which is now quick to read
	if floats.Max(f.columns.Variance) == 0 {
		return nil, degenerate(0, 0)
	}
	if err := f.checkVarying(); err != nil {
		return nil, err
	}
	s := &selector{SelectOptions: o, data: src, unit: unit, columns: f.columns}
	if slices.Contains(f.columns.Variance, 0) {
		// A constant feature would drive σ² to 0, and so k to the rank.
		varying, err := split{train: src}.fittable(ctx, true, f.Workers)
		if err != nil {
			return nil, err
		}
		s.data = withCells(varying.train)
		if s.columns, err = lingauss.Describe(ctx, s.data, f.Workers); err != nil {
			return nil, err
		}
	}
	s.Options, s.MaxGroups = f.Options, max(o.MaxGroups, f.Groups)
	s.MaxIter, s.Tol = cmp.Or(o.MaxIter, 500), o.Tol
	s.Folds, s.Share = min(cmp.Or(o.Folds, 5), s.data.N), cmp.Or(o.Share, 0.9)
	s.holes = s.columns.Missing > 0
	s.closed = !s.holes && s.Noise == Isotropic && s.MaxGroups == 1
	if s.Criterion = cmp.Or(s.Criterion, s.suited()); s.Criterion == CriterionEvidence && !(s.closed && s.size() > 1) {
		return nil, fmt.Errorf("ppca: the evidence is for PPCA of several complete rows, with one group: use bic, likelihood or cells")
	}
	return s, nil
}

// size returns the number of rows, or the total of the caller's weights.
func (s *selector) size() float64 { return s.columns.Weight * s.unit }

func (s *selector) tall() bool { return min(s.size(), float64(s.data.N)) >= 5*float64(s.data.D) }

func (s *selector) suited() Criterion {
	switch {
	case s.closed && s.tall() && s.data.D <= largestSpectrum:
		return CriterionEvidence
	case s.holes && s.MaxGroups == 1:
		return CriterionCells
	case !s.closed && s.tall():
		return CriterionBIC
	}
	return CriterionLikelihood
}

func (s *selector) wants(c Criterion) bool { return s.All || s.Criterion == c }

// mostK returns the last k to try, which is usual unless the caller says otherwise.
func (s *selector) mostK(usual int) int {
	if s.MaxK != nil {
		return min(*s.MaxK, s.data.D-1)
	}
	if !s.tall() && s.Criterion != CriterionVariance {
		// Near k = n the residual vanishes, and the likelihood outruns any penalty.
		usual = min(usual, s.data.N/2)
	}
	return min(max(usual, s.MinK), s.data.D-1)
}

func (s *selector) candidate(k, groups int) Candidate {
	return Candidate{K: k, Groups: groups, Parameters: criteria.Parameters(s.data.D, k, groups, s.Noise == Diagonal), Scores: map[Criterion]Score{}}
}

func (s *selector) bic(c Candidate, logLikelihood float64) Score {
	return Score{Value: -2*logLikelihood + float64(c.Parameters)*math.Log(s.size())}
}

// merit ranks candidates by a criterion: higher is better.
func (s *selector) merit(c Candidate, by Criterion) float64 {
	score, ok := c.Scores[by]
	switch {
	case !ok:
		return math.Inf(-1)
	case by == CriterionBIC || by == CriterionCells:
		return -score.Value
	case by == CriterionVariance && score.Value >= s.Share*(1-1e-12):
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

// choice is best, or for held-out cells the simplest candidate that is as good.
func (s *selector) choice(by Criterion) int {
	best := s.best(s.tried, by)
	if by != CriterionCells || best < 0 {
		return best
	}
	choice := best
	for i, c := range s.tried {
		if c.errors == nil || c.Parameters >= s.tried[choice].Parameters {
			continue
		}
		if worse, se := meanDifference(c.errors, s.tried[best].errors, s.cellWeights); worse <= se {
			choice = i
		}
	}
	return choice
}

func (s *selector) selection() *Selection {
	r := &Selection{Criterion: s.Criterion, Choices: map[Criterion]int{}, Candidates: s.tried}
	for by := CriterionEvidence; by <= CriterionVariance; by++ {
		if at := s.choice(by); at >= 0 {
			r.Choices[by] = at
		}
	}
	if at, ok := r.Choices[CriterionVariance]; ok && s.Criterion != CriterionVariance {
		if reached := s.merit(s.tried[at], CriterionVariance) > 1; !reached || s.MaxGroups > s.Groups {
			delete(r.Choices, CriterionVariance)
		}
	}
	chosen := s.tried[r.Choices[s.Criterion]]
	r.K, r.Groups = chosen.K, chosen.Groups
	r.AtLimit, r.GroupsAtLimit = r.K > s.MinK, r.Groups > s.Groups
	for i, c := range s.tried {
		if _, ok := c.Scores[s.Criterion]; ok {
			r.AtLimit = r.AtLimit && (c.Groups != r.Groups || c.K <= r.K)
			r.GroupsAtLimit = r.GroupsAtLimit && c.Groups <= r.Groups
		}
		s.tried[i].errors = nil
	}
	return r
}
