// Package robust finds the rows and cells that do not belong with the bulk of a
// table. A robust fit is the ordinary fit of the rest.
//
// The start hides the cells that are wild for their column, and trims the rows that
// are outlying in some projection. From there the shared loop maximises the
// likelihood of what is kept, and every row and cell is tested again as it goes.
// The tests control the rate of false discoveries, so a clean table loses next to
// nothing, and the estimates need no factor to make them consistent.
package robust

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/search"
)

// Settings control [Screen].
type Settings struct {
	fitted.Form // of one group
	Backend     backend.Backend
	Workers     int // positive
	Seed        uint64
}

// A Cell is one that the rest of its row does not explain. Z is in robust standard
// deviations of its column's residuals.
type Cell struct {
	Row int
	fitted.Cause
}

// Outliers are what [Screen] sets aside, in order. Rows have their Number.
type Outliers struct {
	Rows  []int
	Cells []Cell // in the other rows
}

// Screen finds the outliers among rows, whose weights count in the fits but not in
// the tests. If the bulk leaves no noise to judge by, it stops where it is, and the
// fit of Bulk says what is wrong.
func Screen(ctx context.Context, rows data.Chunk, s Settings) (*Outliers, error) {
	const (
		iterations = 60    // the weights seldom take twenty to settle
		tolerance  = 0.003 // log-likelihood per cell; only the weights are kept
	)
	columns, err := data.Describe(ctx, rows, s.Workers)
	if err != nil {
		return nil, err
	}
	t := newTrimmer(rows, s)
	if columns.Rows-columns.Empty <= s.K+2 {
		return t.outliers(), nil
	}
	if err := t.hideMarginal(ctx); err != nil {
		return nil, err
	}
	p := &search.Problem{Form: s.Form, Tol: tolerance, MaxIter: iterations, Seed: s.Seed, Backend: s.Backend, Workers: s.Workers}
	if p.Columns, err = data.Describe(ctx, rows.Hiding(t.hidden), s.Workers); err != nil {
		return nil, err
	}
	if columns.Holes() {
		p.Prior = p.NewPrior(1)
	}
	if err := p.CheckSize(); err != nil {
		return nil, err
	}
	if err = t.start(ctx, *p); err == nil {
		err = p.Trim(ctx, t.bulk(), t.trim)
	}
	if err != nil && !errors.Is(err, em.ErrUnbounded) {
		return nil, err
	}
	return t.outliers(), nil
}

// bulk returns the rows and cells that are kept.
func (t *trimmer) bulk() data.Chunk {
	return t.rows.Hiding(t.hidden).Filter(func(i int) bool { return t.kept[i] })
}

func (t *trimmer) outliers() *Outliers {
	o := &Outliers{}
	for i, v := range t.verdicts {
		if v.aside || v.cells > 0 && len(v.wild) == v.cells {
			o.Rows = append(o.Rows, t.rows.Number(i))
			continue
		}
		for _, c := range v.wild {
			o.Cells = append(o.Cells, Cell{t.rows.Number(i), c})
		}
	}
	return o
}

// Bulk returns rows without o's, and with holes for its cells. It copies no cell.
func (o *Outliers) Bulk(rows data.Chunk) data.Chunk {
	rows = rows.Filter(func(i int) bool {
		_, aside := slices.BinarySearch(o.Rows, rows.Number(i))
		return !aside
	})
	holes := make([][]int32, rows.N)
	for _, c := range o.Cells {
		if i, found := sort.Find(rows.N, func(i int) int { return c.Row - rows.Number(i) }); found {
			holes[i] = append(holes[i], int32(c.Feature))
		}
	}
	return rows.Hiding(holes)
}
