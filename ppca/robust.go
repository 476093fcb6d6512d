package ppca

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/choose"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/robust"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// Outliers are rows and single cells of a matrix, counted from 0 and in order.
type Outliers struct {
	Rows  []int
	Cells []Cell // in other rows
}

// A Cell is one that differs from what the rest of its row predicts.
type Cell struct {
	Row int
	Cause
}

func outliersOf(o *robust.Outliers) Outliers {
	if o == nil {
		return Outliers{}
	}
	all := Outliers{Rows: slices.Clone(o.Rows)}
	for _, c := range o.Cells {
		all.Cells = append(all.Cells, Cell{c.Row, c.Cause})
	}
	return all
}

// Outliers returns what a fit with Options.Robust set aside. A model file keeps
// only their numbers, in [Summary], so a loaded model returns none.
func (m *Model) Outliers() Outliers { return outliersOf(m.outliers) }

// Dominant returns the rows of x that each decide an axis of m alone, where m is
// the unweighted fit of x. A row that owes this to one cell is given as that cell.
// Options.Robust sets such rows and cells aside. It takes a pass over x, or over a
// sample if that shows there are none. It finds none in a mixture.
func (m *Model) Dominant(ctx context.Context, x mat.Matrix) (_ Outliers, err error) {
	defer guard(&err)
	rows, err := m.entered(ctx, x)
	if err != nil || m.Groups() > 1 {
		return Outliers{}, err
	}
	o, err := robust.Dominant(ctx, m.view(), rows)
	restateCells(o, m.transforms, x)
	return outliersOf(o), err
}

// restateCells puts the cells of o, which may be nil, in the units of x.
func restateCells(o *robust.Outliers, transforms *transform.Set, x mat.Matrix) {
	for i := 0; o != nil && i < len(o.Cells); i++ {
		transforms.Restate(&o.Cells[i].Cause, x.At(o.Cells[i].Row, o.Cells[i].Feature))
	}
}

// fitBulk fits the rows and cells that are not outliers. The rows are x, transformed.
func (f *fitter) fitBulk(ctx context.Context, rows data.Chunk, x mat.Matrix) (*Model, error) {
	held, err := data.Held(ctx, rows, f.Workers)
	if err != nil {
		return nil, err
	}
	rows = held.(data.Chunk)
	form := fitted.Form{K: f.k, Groups: 1, Diagonal: f.Noise == Diagonal, Scaled: f.Scale}
	o, err := robust.Screen(ctx, rows, robust.Settings{Form: form, Backend: f.Backend, Workers: f.Workers, Seed: f.Seed})
	if err != nil {
		return nil, err
	}
	if f.data = o.Bulk(rows); f.transforms.Curved() {
		if _, f.logJacobian, err = f.transforms.Rows(ctx, o.Bulk(data.Wrap(x, f.Weights, 0)), f.Workers); err != nil {
			return nil, err
		}
		restateCells(o, f.transforms, x)
	}
	m, err := f.fit(ctx)
	if err != nil {
		if len(o.Rows)+len(o.Cells) == 0 || ctx.Err() != nil {
			return nil, err
		}
		if column, ok := errors.AsType[*ColumnError](err); ok {
			return nil, &ColumnError{Column: column.Column, Cause: column.Cause + " (once outliers are set aside)"}
		}
		return nil, fmt.Errorf("%w (once %d rows and %d cells are set aside)", err, len(o.Rows), len(o.Cells))
	}
	m.outliers, m.summary.Robust, m.summary.RowsSetAside, m.summary.CellsSetAside = o, true, len(o.Rows), len(o.Cells)
	return m, nil
}

// selectFromBulk chooses among models of the bulk. Which rows and cells those are
// depends a little on k, so it screens at a guess, and again at the first choice.
func selectFromBulk(ctx context.Context, p choose.Problem) (r *choose.Selection, err error) {
	const guess = 5
	if p.MaxGroups > 1 {
		return nil, errRobustGroups
	}
	rows, s := p.Data, robust.Settings{Form: p.Form, Backend: p.Backend, Workers: p.Workers, Seed: p.Seed}
	s.K = min(max(p.K, min(guess, rows.D/3, rows.N/10)), rows.D-1)
	for range 2 {
		o, err := robust.Screen(ctx, rows, s)
		if err != nil {
			return nil, err
		}
		p.Data = o.Bulk(rows)
		if r, err = choose.Select(ctx, p); err != nil || r.K == s.K {
			return r, err
		}
		s.K = r.K
	}
	return r, nil
}

var errRobustGroups = errors.New("ppca: a robust fit has one group: it would set aside the smaller groups of a mixture")
