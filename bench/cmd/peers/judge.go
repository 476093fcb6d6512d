package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/accuracy"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/lapack"
	"github.com/goppca/goppca/ppca"
)

// A row sets our result beside the peer's fastest. What is unknown is NaN.
type row struct {
	workload.Workload
	ours, peer result

	// The shortfalls are in log-likelihood per observed cell.
	ourShortfall, peerShortfall float64

	bytes                 int    // of the data
	ourErrors, peerErrors string // in σ² and WWᵀ, for data that is not float64
}

// judge picks the peer's fastest solver, and scores each side's model against the
// highest likelihood known: that of every model in hand, and of ours iterated further.
func (j job) judge(ctx context.Context, ours result, peers []result) (row, error) {
	r := row{Workload: j.Workload, bytes: j.Bytes, ours: ours, peer: result{seconds: math.NaN()}, ourShortfall: math.NaN(), peerShortfall: math.NaN()}
	if peers != nil {
		slices.SortFunc(peers, func(a, b result) int { return cmp.Compare(a.seconds, b.seconds) })
		r.peer = peers[0]
	}
	if ours.model == nil || j.Missing > 0 && ours.model.Prior() != ppca.PriorNone { // under a prior, the likelihood is not the aim
		return r, nil
	}
	if j.x == nil {
		exact, err := ppca.Fit(ctx, j.Widen(), j.K, nil)
		if err == nil {
			r.ourErrors, r.peerErrors = errorsOf(ours.model, exact), errorsOf(r.peer.model, exact)
		}
		return r, err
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

// errorsOf gives the relative errors of m's σ² and WWᵀ, if there is an m. With R
// from the QR factorisation of both sets of loadings, the second needs nothing d×d.
func errorsOf(m, exact *ppca.Model) string {
	d, k := exact.Dims()
	if m == nil || k == 0 {
		return ""
	}
	var both, got, want mat.Dense
	both.Augment(m.Loadings(), exact.Loadings())
	solver := lapack.Solver{Gemm: func(_ int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
		backend.Default().Gemm(tA, tB, alpha, a, b, beta, c)
	}}
	if err := solver.QR(context.Background(), both.RawMatrix()); err != nil {
		return err.Error()
	}
	ours, theirs := both.Slice(0, min(d, 2*k), 0, k), both.Slice(0, min(d, 2*k), k, 2*k)
	got.Mul(ours, ours.T())
	want.Mul(theirs, theirs.T())
	got.Sub(&got, &want)
	return fmt.Sprintf("%.0e, %.1e", math.Abs(m.NoiseVariances()[0]/exact.NoiseVariances()[0]-1), got.Norm(2)/want.Norm(2))
}
