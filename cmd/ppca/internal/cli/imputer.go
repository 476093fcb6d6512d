package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// This file is the part of ppca impute that needs no MODEL.

// startsWithModel reports whether the first of some operands is a model and not a table.
// It reads nothing from a pipe, which before other operands is a model.
func startsWithModel(args []string) bool {
	if strings.EqualFold(filepath.Ext(args[0]), ".json") {
		return true
	}
	info, err := os.Stat(args[0])
	if args[0] == "-" || err != nil || !info.Mode().IsRegular() {
		return len(args) > 1 && (err != nil || !info.IsDir())
	}
	f, err := os.Open(args[0])
	if err != nil {
		return len(args) > 1
	}
	defer f.Close()
	first, _ := json.NewDecoder(io.LimitReader(f, 1<<10)).Token() // a table may be anything else
	return first == json.Delim('{')
}

// openAlone opens a table that is read once to choose a model, and again to be filled.
func (a *app) openAlone(paths []string, flags *applyFlags) (*fitJob, error) {
	if _, err := newBackend(flags.backend); err != nil {
		return nil, err
	}
	if flags.reading.KeepGoing {
		return nil, usagef("--keep-going needs a MODEL, since none can be chosen from rows that cannot be read")
	}
	reading := flags.reading
	reading.Verbatim = false
	return a.openFit(paths, fitFlags{reading: reading, long: longFitFlags{stream: streamAlways}})
}

// holdOrSample returns the table, or a sample of one that is too large to hold.
func (j *fitJob) holdOrSample(ctx context.Context) (_ dataset, whole bool, _ error) {
	b, err := j.table.ReadUpTo(ctx, heldCells)
	if !errors.Is(err, table.ErrTooLarge) {
		return dataset{b, j.table.Features()}, true, err
	}
	j.table.Rewind()
	if err := j.table.Settle(ctx); err != nil {
		return dataset{}, false, err
	}
	data, err := j.sampleRows(ctx)
	j.console.inform(fmt.Sprintf("choosing the model from a sample of %d rows", data.Rows))
	return data, false, err
}

// imputeAlone chooses a model for the table at paths, writes it to modelPath unless that
// is "", and calls f with it on the table.
func (a *app) imputeAlone(ctx context.Context, paths []string, modelPath string, flags *applyFlags, seed uint64, f func(application) error) error {
	job, err := a.openAlone(paths, flags)
	if err != nil {
		return err
	}
	defer job.close()
	var w io.Writer
	if modelPath != "" {
		if w, err = a.create(modelPath); err != nil {
			return err
		}
	}
	data, whole, err := job.holdOrSample(ctx)
	if err != nil {
		return err
	}
	a.console.inform(job.table.Notes()...)
	imputer, err := a.fitImputer(ctx, data, flags.backend, seed)
	if err != nil {
		return err
	}
	held := imputer.HeldOut
	a.console.inform("chose "+imputer.Choice, fmt.Sprintf(
		"on %d held-out cells its RMSE is %.3g of a column's sd, against %.3g for column means, and its 95%% intervals cover %.1f%%",
		held.Cells, held.RMSE, held.Baseline, 100*held.Coverage))
	if whole {
		a.noteSuspects(data, imputer.Suspects)
	}
	m := imputer.Model.WithMissingMarks(flags.reading.NA)
	if w != nil {
		if err := m.Save(w); err != nil { // f commits it, with the tables
			return err
		}
	}

	opt := flags.reading
	opt.Features, opt.Labels = m.Features(), true
	r, err := a.openInputs(job.inputs, opt)
	if err != nil {
		return err
	}
	defer r.Close()
	return f(application{app: a, model: m, table: r, noted: true})
}

// fitImputer chooses a model that knows the names of its features.
func (a *app) fitImputer(ctx context.Context, data dataset, backend string, seed uint64) (*ppca.Imputer, error) {
	be, err := newBackend(backend)
	if err != nil {
		return nil, err
	}
	imputer, err := ppca.FitImputer(ctx, data.View(), &ppca.ImputeOptions{
		Backend: be, Workers: a.workers, Seed: seed, Progress: func(tried int) { a.console.progressf("%d models tried", tried) },
	})
	if a.console.clear(); err != nil {
		return nil, data.locate(err)
	}
	imputer.Model, err = imputer.Model.WithFeatures(data.features)
	return imputer, err
}

// noteSuspects names the first few cells that look mistyped.
func (a *app) noteSuspects(data dataset, suspects []ppca.Place) {
	const named = 3
	if len(suspects) == 0 {
		return
	}
	var places []string
	for _, p := range suspects[:min(named, len(suspects))] {
		places = append(places, fmt.Sprintf("%v at %s, column %q", data.View().At(p.Row, p.Column), data.Place(p.Row), data.features[p.Column]))
	}
	if len(suspects) > named {
		places = append(places, fmt.Sprintf("and %d more", len(suspects)-named))
	}
	a.console.inform("cells that look mistyped are kept as they are, but not used: " + strings.Join(places, "; "))
}
