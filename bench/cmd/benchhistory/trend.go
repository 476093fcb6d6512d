package main

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/bench/internal/history"
)

type benchmark struct{ pkg, name string }

// A level is the logarithm of a benchmark's time at one commit. The records link
// levels into trees, and only levels of one tree can be compared.
type level struct {
	value    float64
	base     *level  // nil at a root
	depth    int     // links from the root
	down, up float64 // how far the link to the base may be off, each way
}

// A step is a change of one benchmark's time that is both large and significant.
type step struct {
	benchmark
	at, since int     // commits
	size      float64 // the logarithm of the ratio
}

// A trend is a history, joined up.
type trend struct {
	commits []string
	levels  map[benchmark]map[int]*level // by commit
	steps   []step
}

// newTrend finds the steps whose size is over threshold.
func newTrend(h history.History, threshold float64) *trend {
	t := &trend{commits: h.Commits(), levels: map[benchmark]map[int]*level{}}
	place := map[string]int{}
	for i, commit := range t.commits {
		place[commit] = i
	}
	for _, r := range h {
		b := benchmark{r.Package, r.Name}
		if t.levels[b] == nil {
			t.levels[b] = map[int]*level{}
		}
		base := cmp.Or(t.levels[b][place[r.Base]], &level{})
		t.levels[b][place[r.Base]] = base
		t.levels[b][place[r.Commit]] = &level{base.value + math.Log(r.Ratio), base, base.depth + 1, math.Log(r.Ratio / r.Low), math.Log(r.High / r.Ratio)}
	}
	for b, levels := range t.levels {
		since := 0
		for _, at := range slices.Sorted(maps.Keys(levels)) {
			if size, margin, ok := difference(levels[since], levels[at]); ok && math.Abs(size) > max(threshold, margin) {
				t.steps = append(t.steps, step{b, at, since, size})
			}
			// A step that was first seen uncommitted is marked again at its commit.
			if !strings.HasSuffix(t.commits[at], history.Dirty) {
				since = at
			}
		}
	}
	slices.SortFunc(t.steps, func(a, b step) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.pkg, b.pkg), cmp.Compare(a.name, b.name))
	})
	return t
}

// difference returns to less from, and how much of that the errors of the links
// between them could explain. ok is false if no chain of records joins them.
func difference(from, to *level) (size, margin float64, ok bool) {
	if from == nil || to == nil {
		return 0, 0, false
	}
	size = to.value - from.value
	high, low := to, from
	if size < 0 {
		high, low = from, to
	}
	for high != low {
		switch {
		case high.base == nil && low.base == nil:
			return 0, 0, false
		case high.depth >= low.depth:
			margin, high = math.Hypot(margin, high.down), high.base
		default:
			margin, low = math.Hypot(margin, low.up), low.base
		}
	}
	return size, margin, true
}
