package main

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/bench/internal/accuracy"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/ppca"
)

// A row sets our result beside the peer's fastest. What is unknown is NaN.
type row struct {
	workload.Workload
	ours, peer result

	// The shortfalls are in log-likelihood per observed cell.
	ourShortfall, peerShortfall float64
}

// judge picks the peer's fastest solver, and scores each side's model against the
// highest likelihood known: that of every model in hand, and of ours iterated further.
func (j job) judge(ctx context.Context, ours result, peers []result) (row, error) {
	r := row{Workload: j.Workload, ours: ours, peer: result{seconds: math.NaN()}, ourShortfall: math.NaN(), peerShortfall: math.NaN()}
	if peers != nil {
		slices.SortFunc(peers, func(a, b result) int { return cmp.Compare(a.seconds, b.seconds) })
		r.peer = peers[0]
	}
	if ours.model == nil {
		return r, nil
	}
	further, err := accuracy.Refine(ctx, j.x, ours.model, ours.noise)
	if err != nil {
		return r, err
	}
	best, scores := math.Inf(-1), map[*ppca.Model]float64{nil: math.NaN()}
	for _, side := range append([]result{ours, {model: further}}, peers...) {
		if side.model == nil {
			continue
		}
		if scores[side.model], err = accuracy.PerCell(side.model, j.x); err != nil {
			return r, err
		}
		best = max(best, scores[side.model])
	}
	r.ourShortfall, r.peerShortfall = best-scores[ours.model], best-scores[r.peer.model]
	return r, nil
}
