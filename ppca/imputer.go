package ppca

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/ensemble"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// ImputeOptions control [Impute] and [FitImputer]. Nil, and each zero field, mean the default.
type ImputeOptions struct {
	Backend backend.Backend // nil means backend.Default()
	Workers int             // the most goroutines to use; 0 means GOMAXPROCS
	Seed    uint64          // picks the held-out cells and the partitions

	// Progress is called after each model that it fits, with their number so far, on
	// the goroutine that called for the fit.
	Progress func(tried int)
}

// An Imputer is a model that was chosen for filling a table, and an account of it.
type Imputer struct {
	// Model fills that table or new rows, and can be saved. It is a mixture of members
	// that are averaged, so its axes and groups are not meant to be read.
	Model *Model

	// Choice says in a few words what those are, and which transforms it has.
	Choice string

	// Suspects are the cells that look mistyped, by rows. The fit did not see them, and
	// no fill depends on them. They stay in the table as they are.
	Suspects []Place

	// HeldOut measures the model's recipe on cells that were hidden from it. The same
	// cells chose it and set its error bars, so the figures flatter it a little. They say
	// nothing of holes that are missing because of their values.
	HeldOut Accuracy
}

// A Place has the fields Row and Column, counted from 0.
type Place = ensemble.Place

// Accuracy says how well some known cells were filled.
type Accuracy struct {
	Cells int

	// RMSE is in standard deviations of each cell's column, and Baseline is that of
	// the columns' means.
	RMSE, Baseline float64

	Coverage float64 // of the 95% intervals
}

// Impute returns x with its holes filled, by a model that it chooses and fits itself.
// It is [FitImputer] and then [Model.ImputeTo].
func Impute(ctx context.Context, x mat.Matrix, opt *ImputeOptions) (*mat.Dense, *Imputer, error) {
	imputer, err := FitImputer(ctx, x, opt)
	if err != nil {
		return nil, nil, err
	}
	filled := new(mat.Dense)
	if err := imputer.Model.impute(ctx, filled, nil, x); err != nil {
		return nil, nil, err
	}
	return filled, imputer, nil
}

// FitImputer returns the model that best fills held-out cells of x. It chooses a
// [Transform] for each feature, and then among Gaussians whose covariances are shrunk
// rather than truncated, mixtures of them and factor models, of which it averages a few.
// The result does not depend on the features' units. A large table is sampled.
//
// It fails with a [*CellError] on ±Inf, a [*ColumnError] on a feature that is never
// observed, if no feature has three cells, and with ctx's error if ctx ends first.
func FitImputer(ctx context.Context, x mat.Matrix, opt *ImputeOptions) (_ *Imputer, err error) {
	defer guard(&err)
	o := *cmp.Or(opt, &ImputeOptions{})
	n, d, err := dimsOf(x)
	if err != nil {
		return nil, err
	}
	fit, err := (&Options{Backend: o.Backend, Workers: o.Workers}).resolved()
	if err != nil {
		return nil, err
	}
	r, err := ensemble.Choose(ctx, data.Wrap(x, nil, 0), ensemble.Settings{
		Fitter: Options{Backend: fit.Backend, Seed: o.Seed}.refitter(), Backend: fit.Backend, Workers: fit.Workers, Seed: o.Seed, Progress: o.Progress,
	})
	if err != nil {
		return nil, err
	}
	f := &fitter{Options: fit, d: d, unit: 1}
	if f.transforms, err = transform.NewSet(r.Maps, d); err != nil {
		return nil, fmt.Errorf("ppca: %w", err)
	}
	f.Noise = Diagonal
	m, err := f.model(r.Mixture, r.Scale, Summary{Method: MethodEM, Rows: n, Missing: r.Missing, Converged: true, Imputer: true})
	if err != nil {
		return nil, err
	}
	m.ensemble = &r.Ensemble
	return &Imputer{m.Using(fit.Backend, fit.Workers), r.Describe(), r.Suspects, accuracyOf(r.HeldOut)}, nil
}

var errImputer = errors.New("ppca: the model is an average that was chosen for imputation, and has no one form to examine or refit: fit one with a given k")

// Suspects returns the cells of x that look mistyped, by rows, without a model: each lies
// beyond a wide gap in its column, and alone in its row. [FitImputer] finds these, and
// also cells that the rest of their row contradicts.
func Suspects(ctx context.Context, x mat.Matrix) (_ []Place, err error) {
	defer guard(&err)
	if _, _, err := dimsOf(x); err != nil {
		return nil, err
	}
	return ensemble.FindSuspects(ctx, data.Wrap(x, nil, 0), parallel.Workers(0))
}

func accuracyOf(outcomes []ensemble.Outcome) Accuracy {
	a, n := Accuracy{Cells: len(outcomes)}, float64(len(outcomes))
	for _, o := range outcomes {
		miss, baseline := (o.Fill-o.Value)/o.Spread, (o.Baseline-o.Value)/o.Spread
		a.RMSE, a.Baseline = a.RMSE+miss*miss, a.Baseline+baseline*baseline
		if o.Lower <= o.Value && o.Value <= o.Upper {
			a.Coverage++
		}
	}
	a.RMSE, a.Baseline, a.Coverage = math.Sqrt(a.RMSE/n), math.Sqrt(a.Baseline/n), a.Coverage/n
	return a
}
