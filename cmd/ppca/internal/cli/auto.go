package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// automatic says which of k and the number of groups are to be chosen.
type automatic struct {
	k, groups bool
	share     float64 // of the variance that k must explain, or 0
}

// mostGroups is the last number of groups that --groups auto tries.
const mostGroups = 10

// A countOrAuto is the value of a flag that takes a whole number or "auto".
type countOrAuto struct {
	count *int
	auto  *bool
}

func (c countOrAuto) Type() string   { return "N" }
func (c countOrAuto) String() string { return strconv.Itoa(*c.count) }

func (c countOrAuto) Set(text string) (err error) {
	if *c.auto = text == "auto"; *c.auto {
		return nil
	}
	if *c.count, err = strconv.Atoi(text); err != nil {
		return errors.New("give a whole number, or auto")
	}
	return nil
}

// A componentsFlag is the value of -k, which also takes a share of the variance.
type componentsFlag struct {
	countOrAuto
	share *float64
}

func (c componentsFlag) Set(text string) error {
	if *c.share = 0; c.countOrAuto.Set(text) == nil {
		return nil
	}
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(number, 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share > 0 && share < 1) {
		return errors.New("give a whole number, or auto, or a share of the variance such as 0.9 or 90%")
	}
	*c.auto, *c.share = true, share
	return nil
}

// choose completes opt from the flags, and runs the selection.
func (a *app) choose(ctx context.Context, data dataset, flags *fitFlags, opt ppca.SelectOptions) (*ppca.Selection, error) {
	fit, err := a.fitOptions(flags, data.features)
	if err != nil {
		return nil, err
	}
	if opt.Options = *fit; !flags.auto.k {
		opt.MinK, opt.MaxK = flags.k, &flags.k
	}
	if flags.auto.share > 0 {
		opt.Criterion, opt.Share = ppca.CriterionVariance, flags.auto.share
	}
	if flags.auto.groups && opt.MaxGroups == 0 {
		opt.MaxGroups = mostGroups
	}
	opt.Tried = func(c ppca.Candidate) { a.console.progressf("tried %s", shape(c.K, c.Groups)) }
	s, err := ppca.Select(ctx, data.View(), &opt)
	if a.console.clear(); err != nil {
		return nil, data.locate(err)
	}
	if share := s.Candidates[s.Choices[s.Criterion]].Scores[s.Criterion].Value; s.Criterion == ppca.CriterionVariance && share < opt.Share-1e-9 {
		a.console.notef("no model that was tried explains %.4g%% of the variance; k = %d comes nearest, with %.1f%%", 100*opt.Share, s.K, 100*share)
	} else if s.AtLimit {
		a.console.notef("k = %d is the last one tried; %s", s.K, limitAdvice(s.K, data, opt))
	}
	if s.GroupsAtLimit {
		a.console.notef("%d groups is the last number tried, so more may be better: raise --max-groups of ppca select", s.Groups)
	}
	return s, nil
}

// limitAdvice says what stopped the search at k, and what to do about it.
func limitAdvice(k int, data dataset, opt ppca.SelectOptions) string {
	const usualMostK = 50 // where each k needs fits of its own
	d := data.Width
	capped := (k == usualMostK || k == data.Rows/2) && k < d*9/10
	if opt.MaxK != nil {
		capped = k == *opt.MaxK && k < d-1
	}
	switch {
	case capped:
		return "--max-k of ppca select goes further"
	case d == 2:
		return "two features allow no more"
	case opt.Noise == ppca.Diagonal:
		return "the features determine no more factors; drop any columns that others determine"
	}
	return "few directions are pure noise, so try --noise diagonal or -k 90%, and drop columns that others determine"
}

func shape(k, groups int) string {
	if groups > 1 {
		return fmt.Sprintf("k = %d in each of %d groups", k, groups)
	}
	return fmt.Sprintf("k = %d", k)
}

// settle replaces "auto" in the flags by a choice from the rows that read returns.
func (a *app) settle(ctx context.Context, flags *fitFlags, read func() (dataset, error)) error {
	if flags.auto == (automatic{}) {
		return nil
	}
	if resumed := flags.options.Start; resumed != nil {
		_, flags.k = resumed.Dims()
		flags.options.Groups = resumed.Groups()
		return nil
	}
	data, err := read()
	if err != nil {
		return err
	}
	s, err := a.choose(ctx, data, flags, ppca.SelectOptions{TimeSeries: flags.calibration != nil && flags.calibration.TimeSeries})
	if err != nil {
		return err
	}
	a.console.inform(fmt.Sprintf("chose %s by %s, from %d rows", shape(s.K, s.Groups), criterionTitles[s.Criterion], data.Rows))
	flags.k, flags.options.Groups = s.K, s.Groups
	return nil
}

// sampleRows reads a streamed table once, for a random sample that fits in memory.
func (j *fitJob) sampleRows(ctx context.Context) (dataset, error) {
	defer j.table.Rewind()
	d := len(j.table.Features())
	sample, size := &table.Block{Width: d}, max(200, int(heldCells/4)/d)
	random, seen := rand.New(rand.NewPCG(j.flags.options.Seed, 0)), 0
	var b table.Block
	err := j.each(ctx, &b, 1, func() error {
		for i := range b.Rows {
			row := b.Values[i*d:][:d]
			if seen++; sample.Rows < size {
				sample.Rows, sample.Values = sample.Rows+1, append(sample.Values, row...)
			} else if at := random.IntN(seen); at < size {
				copy(sample.Values[at*d:], row)
			}
		}
		return nil
	})
	return dataset{sample, j.table.Features()}, err
}
