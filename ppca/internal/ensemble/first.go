package ensemble

import (
	"cmp"
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
)

// This file is the first stage of the search, in which one family settles the transforms.

// chooseTransforms tries the first family under each option of the survey. Of those whose
// fills are about the best, it returns the trial with the tightest predictions, and its
// best candidate. Fills alone tell options apart poorly, as a few large cells decide.
func (s *search) chooseTransforms(ctx context.Context) (*trial, *candidate, error) {
	type option struct {
		*trial
		first  *candidate
		losses []float64
		width  float64
	}
	options := make([]option, len(s.options))
	for i, maps := range s.options {
		t := s.newTrial(maps)
		c, err := t.first(ctx, options[max(0, i-1)].first)
		if i == 0 && err == nil {
			c, err = t.tune(ctx, c)
		}
		if err != nil || len(options) == 1 {
			return t, c, err
		}
		means, sds, err := t.predict(ctx, []*candidate{c}, true)
		if err != nil {
			return nil, nil, err
		}
		options[i] = option{t, c, t.inputLosses(means, sds), t.logWidth(means, sds)}
	}
	plain := options[straight].trial
	least := slices.MinFunc(options, func(a, b option) int { return cmp.Compare(floats.Sum(a.losses), floats.Sum(b.losses)) })
	options = slices.DeleteFunc(options, func(o option) bool { return clearlyLess(least.losses, o.losses) })
	best := slices.MinFunc(options, func(a, b option) int { return cmp.Compare(a.width, b.width) })
	if best.trial == plain {
		return plain, best.first, nil
	}
	c, err := best.tune(ctx, best.first)
	return best.trial, c, err
}

// clearlyLess reports whether some cells' losses a are less than b by over a standard error.
func clearlyLess(a, b []float64) bool {
	gain, sd := stat.MeanStdDev(floats.SubTo(make([]float64, len(a)), b, a), nil)
	return gain > stat.StdErr(sd, float64(len(a)))
}

// strongest returns the strength of prior from which a path starts. Even independent
// features need little more.
func (s *search) strongest() float64 {
	n, d := float64(s.rows.Rows), float64(s.d)
	return min(3, 20*min(n, d)/max(n, d)/(1-s.missing))
}

func (s *search) affordsWide() bool {
	return s.rows.Rows < s.d && s.rows.Rows > 2 && s.transposed().affordsFull()
}

// first tries the family that suits the table's shape, under its strongest prior. Given
// that family's candidate in another trial, it goes on from there instead.
func (t *trial) first(ctx context.Context, like *candidate) (c *candidate, _ error) {
	switch {
	case like != nil:
		c = like.at(like.strength)
		return c, t.try(ctx, c, t.adopted(like))
	case t.affordsWide():
		c = &candidate{kind: Wide, strength: t.strongest(), fit: func(j job, _ *fit) (*fit, error) { return j.wide() }}
	case t.affordsFull():
		c = t.shrunk(Ridge, dense.Identity(t.d))
	default:
		c = t.bayes(finalPass)
	}
	return c, t.try(ctx, c, nil)
}

// adopted returns a start from a candidate of another trial. Its fits keep their standardised
// parameters, which another curve changes little.
func (t *trial) adopted(c *candidate) *candidate {
	start := &candidate{}
	for f, other := range c.fits {
		own := *other
		own.units = t.folds[f].units
		start.fits = append(start.fits, &own)
	}
	return start
}
