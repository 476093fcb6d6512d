package ensemble

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Screen finds a mistyped cell that is within its fence, by the rest of its row. It is a
// Gaussian of the transformed features, with a limit on each entry of the residual
// Covariance⁻¹·(row − Mean) of a row that it has filled. The tags are the model file's.
type Screen struct {
	Mean       []float64 `json:"mean"`
	Covariance []float64 `json:"covariance"` // by rows
	Limits     []float64 `json:"limits"`
}

func (s *Screen) check(d int) error {
	if s != nil && (len(s.Mean) != d || len(s.Covariance) != d*d || len(s.Limits) != d || !(slices.Min(s.Limits) > 0)) {
		return fmt.Errorf("screen must have %d means, their covariance, and as many positive limits", d)
	}
	return nil
}

// A sieve finds suspect cells. It is safe for concurrent use.
type sieve struct {
	be     backend.Backend // on one goroutine
	fences []Fence

	precision *lingauss.Precision // nil without a Screen
	limits    []float64
}

func newSieve(be backend.Backend, fences []Fence, s *Screen) sieve {
	v := sieve{be: be.WithWorkers(1), fences: fences}
	if d := len(fences); s != nil {
		v.precision, v.limits = lingauss.NewPrecision(v.be, s.Mean, dense.Of(d, d, s.Covariance)), s.Limits
	}
	return v
}

// residuals returns those of the rows, in the order of w.sorted. They are 0 at the holes.
func (v *sieve) residuals(w *Workspace, rows blas64.General) blas64.General {
	w.sorted.Sort(rows, nil)
	w.sweep.Condition(v.be, v.precision, &w.sorted, 0, rows.Rows, nil)
	residuals := dense.Reuse(&w.cells, rows.Rows, rows.Cols)
	v.be.Gemm(blas.NoTrans, blas.NoTrans, 1, w.sweep.Centred, v.precision.P, 0, residuals)
	for at := range rows.Rows {
		for _, j := range w.sorted.Holes.List(at) {
			dense.Row(residuals, at)[j] = 0
		}
	}
	return residuals
}

// SetAside makes holes of the suspect cells of rows, which are those given, transformed.
// There are at most BlockRows of them.
func (v *sieve) SetAside(w *Workspace, given, rows blas64.General) {
	const witnesses = 4 // observed cells in a row, for one of them to be told from the rest
	for i := range rows.Rows {
		for _, j := range suspects(nil, dense.Row(given, i), v.fences) {
			dense.Row(rows, i)[j] = math.NaN()
		}
	}
	if v.precision == nil {
		return
	}
	residuals := v.residuals(w, rows)
	for at, i := range w.sorted.Rows {
		worst, most := -1, 1.0
		for j, residual := range dense.Row(residuals, at) {
			if math.Abs(residual) > most*v.limits[j] {
				worst, most = j, math.Abs(residual)/v.limits[j]
			}
		}
		if worst >= 0 && rows.Cols-len(w.sorted.Holes.List(at)) >= witnesses {
			dense.Row(rows, i)[worst] = math.NaN()
		}
	}
}

// A Place is a cell's row and column, counted from 0.
type Place struct{ Row, Column int }

// find returns the suspect cells of x, by rows. maps may be nil without a Screen.
func (v *sieve) find(ctx context.Context, x data.Chunk, maps []transform.Map, workers int) ([]Place, error) {
	type worker struct {
		Workspace
		given, rows []float64
		found       []Place
	}
	all := make([]worker, lingauss.Share(workers, x.N*x.D*(x.D+lingauss.ScalarCost)))
	err := data.VisitAt(ctx, x, len(all), BlockRows(x.D), func(at int, run data.Chunk, lo, hi, first int) error {
		w := &all[at]
		given, rows := dense.Reuse(&w.given, hi-lo, x.D), dense.Reuse(&w.rows, hi-lo, x.D)
		run.CopyTo(given, lo, 0)
		dense.Copy(rows, given)
		for j := 0; v.precision != nil && j < x.D; j++ {
			for at := j; maps[j].Curved() && at < len(rows.Data); at += x.D {
				rows.Data[at] = maps[j].Apply(rows.Data[at])
			}
		}
		v.SetAside(&w.Workspace, given, rows)
		for at, cell := range rows.Data {
			if math.IsNaN(cell) && !math.IsNaN(given.Data[at]) {
				w.found = append(w.found, Place{first + at/x.D, at % x.D})
			}
		}
		return nil
	})
	var found []Place
	for _, w := range all {
		found = append(found, w.found...)
	}
	return found, err
}

// blank makes holes of the given cells of x.
func blank(x blas64.General, cells []Place) {
	for _, p := range cells {
		dense.Row(x, p.Row)[p.Column] = math.NaN()
	}
}

// FindSuspects returns the cells of x that its columns' fences show to be suspect.
func FindSuspects(ctx context.Context, x data.Chunk, workers int) ([]Place, error) {
	s, err := newSurvey(ctx, x, workers)
	if err != nil {
		return nil, err
	}
	return (&sieve{fences: s.fences}).find(ctx, x, nil, workers)
}

// trimmed fits f again without the few rows that lie furthest from it. A mistyped cell
// inflates the covariance that is fitted to it, and so hides itself. It also reports
// whether the other rows are about as near as a Gaussian's.
func (j job) trimmed(f *fit) (_ lingauss.Component, normal bool, _ error) {
	const near, far, mostShare = 2.5, 8, 0.05 // standard deviations of χ², and a share of the rows
	rows, p := j.sorted(), f.groups[0].full
	filled, products, distances := j.filled(p, rows), dense.New(j.x.Rows, j.x.Cols), make([]float64, j.x.Rows)
	j.be.Gemm(blas.NoTrans, blas.NoTrans, 1, filled, p.P, 0, products)
	vec.RowDots(distances, filled, products)
	for at, i := range rows.Rows {
		cells := float64(j.x.Cols - len(rows.Holes.List(at)))
		distances[i] = (distances[i] - cells) / math.Sqrt(2*max(cells, 1))
	}
	edge := slices.Sorted(slices.Values(distances))[int((1-mostShare)*float64(j.x.Rows-1))]
	kept := slices.DeleteFunc(slices.Clone(rows.Rows), func(i int) bool { return distances[i] > max(far, edge) })
	if len(kept) == j.x.Rows {
		return f.factored, edge < near, j.ctx.Err()
	}
	c, err := j.climb(sorted(j.x, kept), f.prior, f.factored, j.iterations(rows))
	return c, false, err
}

// newScreen returns the screen of a full covariance, or nil if that has too few rows to
// show what is usual of a residual.
func (t *trial) newScreen(ctx context.Context, c *candidate) (*Screen, error) {
	const (
		perFeature, fewest = 4, 50 // rows
		most               = 1024  // rows to look at

		// A limit is so many times a quantile of the residuals. The first is 12 standard
		// deviations of normal ones, and the second allows for long tails.
		bulk, far    = 0.9, 7
		tail, beyond = 0.98, 4
		slips        = 4 // residuals above either quantile, at least
	)
	fold, n, be := t.folds[0], t.rows.Rows, t.Backend.WithWorkers(1)
	if c.kind != Ridge || n < max(fewest, perFeature*t.d) {
		return nil, nil
	}
	gaussian, normal, err := job{table: fold, ctx: ctx, be: be, workers: t.Workers}.trimmed(c.fits[0])
	if t.normal = normal; err != nil {
		return nil, err
	}
	v, sizes := sieve{be: be, precision: lingauss.FactoredPrecision(be, gaussian)}, make([][]float64, t.d)
	for lo := 0; lo < min(n, most); lo += BlockRows(t.d) {
		residuals := v.residuals(&t.spaces[0], dense.Rows(fold.x, lo, min(lo+BlockRows(t.d), n)))
		for i := range residuals.Rows {
			for j, residual := range dense.Row(residuals, i) {
				if residual != 0 {
					sizes[j] = append(sizes[j], math.Abs(residual))
				}
			}
		}
	}
	gaussian = fold.convert(gaussian, inputUnits(t.d))
	s := &Screen{Mean: gaussian.Mean, Covariance: gaussian.Covariance(be).Data, Limits: slices.Repeat([]float64{noFence[2]}, t.d)}
	return s, each(t.d, t.Workers, func(j, _, _ int) error {
		if own := sizes[j]; len(own) >= fewest/2 && !t.tied[j] {
			slices.Sort(own)
			at := func(quantile float64) float64 { return own[min(int(quantile*float64(len(own))), len(own)-1-slips)] }
			s.Limits[j] = max(far*at(bulk), beyond*at(tail)) * float64(n) / float64(n-t.d) / fold.scale[j] // new rows lie further off
		}
		return nil
	})
}

// screened takes out of the search the cells that its first candidate's screen suspects,
// and tries that family again, until there are next to none. It returns the last screen.
func (t *trial) screened(ctx context.Context, first *candidate) (*trial, *candidate, *Screen, error) {
	const (
		rounds   = 2      // since a gross slip can hide a lesser one
		harmless = 100000 // cells, among which one slip sways no choice
	)
	for round := 0; ; round++ {
		screen, err := t.newScreen(ctx, first)
		if screen == nil || round == rounds {
			return t, first, screen, err
		}
		v := newSieve(t.Backend, t.fences, screen)
		found, err := v.find(ctx, data.Of(t.rows), t.maps, t.Workers)
		if err != nil || len(found)*harmless <= len(t.rows.Data) {
			return t, first, screen, err
		}
		blank(t.rows, found)
		for f, held := range t.held {
			t.held[f] = slices.DeleteFunc(slices.Clone(held), func(c cell) bool { return math.IsNaN(dense.Row(t.rows, c.row)[c.column]) })
		}
		t = t.newTrial(t.maps)
		if first, err = t.first(ctx, first); err == nil {
			first, err = t.tune(ctx, first)
		}
		if err != nil {
			return nil, nil, nil, err
		}
	}
}
