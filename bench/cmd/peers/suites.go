package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/goppca/goppca/bench/internal/work"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/ppca"
)

// A suite is one comparison. To add one, add a row to suites, a function for our
// side to ours.go, and a task to scikit.py.
type suite struct {
	name, title string
	workloads   string // the default, for workload.Select
	takes       func(workload.Workload) bool
	ours        func(context.Context, job) (result, error)
	peer        func(context.Context, job) ([]result, error) // a result for each solver tried; may be nil
	peerIsUs    bool                                         // so it is timed again on each backend
}

// A result is one side's outcome. Columns that no result fills are left out.
type result struct {
	solver  string
	seconds float64
	library string // a peer's name and version

	model *ppca.Model // whose likelihood is to be judged
	noise ppca.Noise  // the kind of model that ours is
	work  work.Count
	extra *float64 // bytes of memory
}

var suites = []suite{
	{name: "fit", title: "Fit against scikit-learn's fastest PCA solver", workloads: "complete",
		takes: complete, ours: fit(ppca.Options{}), peer: scikit("fit")},
	{name: "transform", title: "ScoresTo against scikit-learn's transform", workloads: "complete",
		takes: complete, ours: scores, peer: scikit("transform")},
	{name: "float32", title: "Fit of float32 against scikit-learn's fastest solver in float32", workloads: "float32",
		takes: stored, ours: fit(ppca.Options{}), peer: scikit("fit")},
	{name: "bytes", title: "Fit of bytes against scikit-learn's fastest solver in float32", workloads: "bytes",
		takes: stored, ours: fit(ppca.Options{}), peer: scikit("fit")},
	{name: "sparse", title: "Fit of CSR against scikit-learn's arpack", workloads: "sparse",
		takes: stored, ours: fit(ppca.Options{}), peer: scikit("fit")},
	{name: "scores64", title: "ScoresTo of float32, bytes and CSR against scikit-learn's transform in float32", workloads: "float32,bytes,sparse",
		takes: stored, ours: scores, peer: scikit("transform")},
	{name: "scores32", title: "The same scores, written as float32", workloads: "float32,bytes,sparse",
		takes: stored, ours: scores32, peer: scikit("transform")},
	{name: "score", title: "LogProbTo against scikit-learn's score_samples", workloads: "complete",
		takes: complete, ours: logProb, peer: scikit("score")},
	{name: "factor", title: "Factor analysis against scikit-learn's FactorAnalysis", workloads: "small,tall,mid,wide",
		takes: complete, ours: fit(ppca.Options{Noise: ppca.Diagonal}), peer: scikit("factor")},
	{name: "stream", title: "FitStream against scikit-learn's IncrementalPCA", workloads: "tall,images",
		takes: complete, ours: stream, peer: scikit("stream")},
	{name: "holes", title: "Fit with missing values against pcaMethods' ppca", workloads: "missing",
		takes: withHoles, ours: fit(ppca.Options{}), peer: pcaMethods},
	{name: "holes-ml", title: "Maximum likelihood with missing values against pcaMethods' ppca", workloads: "missing",
		takes: withHoles, ours: fit(ppca.Options{Prior: ppca.PriorNone}), peer: pcaMethods},
	{name: "select", title: "Five folds over every k up to the workload's against scikit-learn's cross_val_score over ten", workloads: "images",
		takes: complete, ours: crossValidation, peer: scikit("select")},
	{name: "gonum", title: "Fit against gonum's stat.PC", workloads: "small,tall,images",
		takes: complete, ours: fit(ppca.Options{}), peer: statPC},
	{name: "pc", title: "ppca.PC against gonum's stat.PC, for all the components", workloads: "3x3x1,100x10x2,1000x100x10,10000x100x10,2000x500x20,200x5000x10",
		takes: complete, ours: dropIn, peer: original},
	{name: "iteration", title: "One EM iteration", workloads: "complete,missing",
		takes: anything, ours: iteration(1)},
	{name: "mixture", title: "One iteration of a mixture of 4 against 4 iterations of one model", workloads: "tall,images,holes",
		takes: anything, ours: iteration(4), peer: singleIterations(4), peerIsUs: true},
	{name: "threads", title: "Fit on every thread against Fit on one", workloads: "tall,images,mid,square,wide,holes",
		takes: anything, ours: fit(ppca.Options{}), peer: oneThread, peerIsUs: true},
}

func complete(w workload.Workload) bool  { return anything(w) && w.Missing == 0 }
func withHoles(w workload.Workload) bool { return anything(w) && w.Missing > 0 }
func anything(w workload.Workload) bool  { return w.Storage == "" }
func stored(w workload.Workload) bool    { return w.Storage != "" && w.Missing == 0 }

func selectSuites(list string) ([]suite, error) {
	if list == "all" {
		return suites, nil
	}
	var chosen []suite
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(suites, func(s suite) bool { return s.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("unknown suite %q: want all or some of\n%s", name, suiteHelp())
		}
		chosen = append(chosen, suites[i])
	}
	return chosen, nil
}

func suiteHelp() string {
	var lines []string
	for _, s := range suites {
		lines = append(lines, fmt.Sprintf("  %-10s %s (%s)", s.name, s.title, s.workloads))
	}
	return strings.Join(lines, "\n")
}
