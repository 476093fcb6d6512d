package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/perf/benchmath"

	"github.com/goppca/goppca/bench/internal/history"
	"github.com/goppca/goppca/bench/internal/revision"
)

func loadHistory(path string) (history.History, error) {
	h, err := history.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return h, err
}

// placeInHistory returns the name to record the working tree under, and the base
// that continues the trend: the latest recorded ancestor, or else the parent.
func placeInHistory(ctx context.Context, repo revision.Repo, path string) (commit, base string, err error) {
	h, err := loadHistory(path)
	if err != nil {
		return "", "", err
	}
	head, dirty, err := repo.Head(ctx)
	if err != nil {
		return "", "", err
	}
	commit, base = revision.Short(head), "HEAD^"
	if dirty {
		commit, base = commit+history.Dirty, "HEAD"
	}
	for _, recorded := range slices.Backward(h.Commits()) {
		if recorded != commit && !strings.HasSuffix(recorded, history.Dirty) && repo.IsAncestor(ctx, recorded) {
			return commit, recorded, nil
		}
	}
	return commit, base, nil
}

// record adds the times of a run to the history at path.
func (s *sampler) record(r *report, path, commit, base string) error {
	// The name must be the same on a machine with another number of cores.
	procs := fmt.Sprint("-", runtime.GOMAXPROCS(0))
	if slices.ContainsFunc(s.all, func(m *metric) bool { return !strings.HasSuffix(m.Name, procs) }) {
		procs = ""
	}
	distinct := r.distinctConfig()
	var run []history.Record
	for i, m := range s.all {
		if m.Unit != "sec/op" || m.old == nil || m.new == nil {
			continue
		}
		ratios := make([]float64, len(m.old))
		for j := range ratios {
			ratios[j] = m.new[j] / m.old[j]
		}
		summary := benchmath.AssumeNothing.Summary(benchmath.NewSample(ratios, &benchmath.DefaultThresholds), 1-s.alpha/float64(s.compared))
		record := history.Record{
			Commit: commit, Base: base, Package: m.Package, Name: strings.TrimSuffix(m.Name, procs) + r.Findings[i].qualifier(distinct),
			Ratio: summary.Center, Low: max(summary.Lo, slices.Min(ratios)), High: min(summary.Hi, slices.Max(ratios)),
		}
		if record.Valid() { // a benchmark may report a time of 0
			run = append(run, record)
		}
	}
	h, err := loadHistory(path) // again, since the run took a while
	if err != nil {
		return err
	}
	return h.With(run).Save(path)
}
