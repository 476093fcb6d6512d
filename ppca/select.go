package ppca

import (
	"cmp"
	"context"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/choose"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/fitted"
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
	CriterionParallel                    // parallel analysis: the eigenvalues above those of independent features (Horn); one group only
	CriterionGap                         // the last gap between eigenvalues that is too wide for noise (Onatski); one group only
	CriterionRelevance                   // the axes that the prior keeps in a fit with some to spare (Bishop); data with holes only
)

var criterionNames = []string{"auto", "evidence", "bic", "likelihood", "cells", "variance", "parallel", "gap", "relevance"}

// String returns the criterion's name.
func (c Criterion) String() string { return nameOf("Criterion", criterionNames, int(c)) }

// MarshalText gives the criterion's name.
func (c Criterion) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText takes auto, evidence, bic, likelihood, cells, variance, parallel, gap or relevance.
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
	// criterion improves, or to k = 50 where each k needs fits of its own. With over
	// 3000 rows and features, it passes 128 only as far as the table's own size pays for.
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
}

// A Score is the value of a criterion. Only held-out scores have a standard error.
type Score struct {
	Value float64 `json:"value"`
	SE    float64 `json:"se,omitempty"`
}

// Select chooses k, which may be 0, and on request the number of groups.
// Constant features take no part. By default it searches by
//
//	evidence     for PPCA of complete data with n ≥ 5d and d ≤ 3000
//	relevance    for data with holes, at the cost of about one fit
//	cells        for one group with holes, under [PriorNone]
//	bic          for factor analysis and mixtures with n ≥ 5d
//	likelihood   otherwise
//
// That choice stands if it leaves a floor of white noise. If not, as on most real
// tables, k is cut to the components that stand out, by parallel analysis or by a
// later gap in the spectrum.
//
// It fails as [Fit] does if not even the least k can be fitted.
func Select(ctx context.Context, x mat.Matrix, opt *SelectOptions) (_ *Selection, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &SelectOptions{})
	o.Start = nil
	fit, err := o.resolved()
	if err = cmp.Or(o.check(), err); err != nil {
		return nil, err
	}
	p := choose.Problem{
		Form: fitted.Form{K: o.MinK, Groups: fit.Groups, Diagonal: o.Noise == Diagonal, Scaled: o.Scale},
		MaxK: o.MaxK, MaxGroups: max(o.MaxGroups, fit.Groups), Criterion: choose.Criterion(o.Criterion), All: o.All,
		Bayesian: o.Prior == PriorAuto, Folds: cmp.Or(o.Folds, 5), TimeSeries: o.TimeSeries, Share: cmp.Or(o.Share, 0.9),
		Fit: o.refitter(), Backend: fit.Backend, Workers: fit.Workers, Seed: o.Seed, Tried: func(choose.Candidate) {},
	}
	if o.Method.closedForm() {
		p.Route = routes[o.Method]
	}
	if o.Tried != nil {
		p.Tried = func(c choose.Candidate) { o.Tried(candidateOf(c)) }
	}
	if p.Data, p.Unit, err = usableRows(ctx, x, &o.Options); err != nil {
		return nil, err
	}
	selectFrom := choose.Select
	if o.Robust {
		selectFrom = selectFromBulk
	}
	r, err := selectFrom(ctx, p)
	if err != nil {
		return nil, err
	}
	s := &Selection{K: r.K, Groups: r.Groups, Criterion: Criterion(r.Criterion), AtLimit: r.AtLimit, GroupsAtLimit: r.GroupsAtLimit, Choices: map[Criterion]int{}}
	for by, at := range r.Choices {
		s.Choices[Criterion(by)] = at
	}
	for _, c := range r.Candidates {
		s.Candidates = append(s.Candidates, candidateOf(c))
	}
	return s, nil
}

func candidateOf(c choose.Candidate) Candidate {
	scores := map[Criterion]Score{}
	for by, score := range c.Scores {
		scores[Criterion(by)] = Score(score)
	}
	return Candidate{c.K, c.Groups, c.Parameters, scores}
}

func (o *SelectOptions) check() error {
	switch {
	case o.Criterion < CriterionAuto || o.Criterion > CriterionRelevance:
		return fmt.Errorf("ppca: unknown criterion %v", o.Criterion)
	case o.MinK < 0 || o.MaxK != nil && *o.MaxK < o.MinK:
		return fmt.Errorf("ppca: the range of k must start at 0 or more, and not end before it starts")
	case o.MaxGroups < 0:
		return fmt.Errorf("ppca: MaxGroups is %d: it must not be negative", o.MaxGroups)
	case !(o.Share >= 0 && o.Share < 1):
		return fmt.Errorf("ppca: the share of variance is %g: it must lie between 0 and 1", o.Share)
	case o.Criterion == CriterionVariance && o.MaxGroups > max(o.Groups, 1):
		return fmt.Errorf("ppca: a share of variance cannot choose the number of groups")
	case (o.Criterion == CriterionParallel || o.Criterion == CriterionGap) && max(o.MaxGroups, o.Groups) > 1:
		return fmt.Errorf("ppca: the criterion %v is for one group", o.Criterion)
	}
	return crossval.CheckFolds(o.Folds)
}
