package lingauss

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A stack is a mixture with pooled noise, laid out for complete rows. The groups'
// noise variances are in proportion, so one centred and whitened row y serves
// them all: a group's own is r = ratio·(y − offset). One product with [y 1] then
// gives every group's scores, and one more gives every group's sums.
type stack struct {
	*Density
	centre, whiten []float64
	ratios         []float64
	priors         []float64      // the log of each group's weighted density at its mean
	offsets        blas64.General // G×d

	// basis has k+1 rows for each group. They take [y 1] to u, and to
	// |r|² − ratio²·|y|².
	basis blas64.General
}

// stacks reports whether expectStacked applies and is accurate.
func (s *Pass) stacks(p *Density) bool {
	// A bound on the mean over the features of a square that cancels, in units of noise.
	const typical = 1e4
	d, _ := p.Dims()
	if len(p.Groups) == 1 || s.Diagonal || !s.complete(p) || d > fusedWidth || s.Columns.Sparse() {
		return false
	}
	for _, c := range p.Groups {
		sum := 0.0
		for j, w := range c.whiten {
			offset := (c.Mean[j] - s.Columns.Mean[j]) * w
			sum += offset*offset + s.Columns.Variance[j]*w*w
		}
		if !(sum <= typical*float64(d)) {
			return false
		}
	}
	return true
}

func newStack(p *Density, centre []float64) *stack {
	d, k := p.Dims()
	t := &stack{Density: p, centre: centre, whiten: p.Groups[0].whiten}
	t.offsets, t.basis = dense.New(len(p.Groups), d), dense.New(len(p.Groups)*(k+1), d+1)
	for g, c := range p.Groups {
		ratio, offset := c.whiten[0]/t.whiten[0], dense.Row(t.offsets, g)
		t.ratios, t.priors = append(t.ratios, ratio), append(t.priors, math.Log(p.Weights[g])-c.logNorm/2)
		floats.Mul(floats.SubTo(offset, c.Mean, centre), t.whiten)
		for i := range k {
			row := dense.Row(t.basis, g*(k+1)+i)
			row[d] = -vec.Dot(floats.ScaleTo(row[:d], ratio, dense.Row(c.Q, i)), offset)
		}
		row := dense.Row(t.basis, g*(k+1)+k)
		row[d] = -vec.Dot(floats.ScaleTo(row[:d], -2*ratio*ratio, offset), offset) / 2
	}
	return t
}

// A stackWorker holds one worker's sums of [u 1]·[y 1]ᵀ, and its workspace.
type stackWorker struct {
	sums, ones                                   []float64
	centred, norms, distances, shares, discarded []float64
}

// expectStacked is Expect for complete data and several groups with pooled noise.
func (s *Pass) expectStacked(ctx context.Context, be backend.Backend, p *Density) (*Expectation, error) {
	d, k := p.Dims()
	t := newStack(p, s.Columns.Mean)
	for w := range s.workers {
		s.workers[w].sums = dense.Zeroed(s.workers[w].sums, len(t.basis.Data))
	}
	size := max(24, min(96, 8*tileCells/d))
	if d <= 32 {
		size *= 2
	}
	err := data.Visit(ctx, s.Data, len(s.workers), size, func(w int, run data.Chunk, lo, hi int) error {
		s.workers[w].addStacked(be, t, run, lo, hi)
		return nil
	})
	if err != nil {
		return nil, err
	}
	total, sums := s.merge(), dense.Of(t.basis.Rows, d+1, s.workers[0].sums)
	for w := 1; w < len(s.workers); w++ {
		vec.Axpy(sums.Data, 1, s.workers[w].sums)
	}
	for g, c := range p.Groups {
		group, weight := &total.Groups[g], dense.Row(sums, g*(k+1)+k)[d]
		for i := range k + 1 {
			sum, cross := dense.Row(sums, g*(k+1)+i), group.Cross[i*d:][:d]
			floats.ScaleTo(cross, t.ratios[g], sum[:d])
			vec.Axpy(cross, -t.ratios[g]*sum[d], dense.Row(t.offsets, g))
		}
		group.setSecond(product(be, plain, transposed, dense.Of(k+1, d, group.Cross), c.Q), weight)
		group.Misfit += weight * float64(k)
	}
	return total, nil
}

// addStacked adds rows [lo, hi) of run. Its matrices have a column for each row.
func (w *passWorker) addStacked(be backend.Backend, t *stack, run data.Chunk, lo, hi int) {
	d, k := t.Dims()
	n, groups := hi-lo, len(t.Groups)
	y := dense.Cols(dense.Of(n, vec.Padded(d+1), vec.Aligned(&w.centred, n*vec.Padded(d+1))), 0, d+1)
	w.norms, w.discarded = dense.Zeroed(w.norms, n), dense.Zeroed(w.discarded, max(n, k+1))
	vec.Centre(dense.Cols(y, 0, d), run.Tile(lo, hi, 0, d, &w.tile), t.centre, t.whiten, w.norms)
	for i := range n {
		dense.Row(y, i)[d] = 1
	}
	scores := dense.Reuse(&w.scores, t.basis.Rows, n)
	backend.GemmAhead(be, plain, transposed, 1, t.basis, y, 0, scores, run.View(hi, hi+n/2, 0, d))

	distances, shares := dense.Reuse(&w.distances, groups, n), dense.Reuse(&w.shares, groups, n)
	clear(distances.Data)
	clear(shares.Data)
	if len(w.ones) < n {
		w.ones = slices.Repeat([]float64{1}, n)
	}
	for g := range groups {
		distance, share, rest := dense.Row(distances, g), dense.Row(shares, g), dense.Row(scores, g*(k+1)+k)
		vec.AddColumns(w.discarded[:n], distance, dense.Rows(scores, g*(k+1), g*(k+1)+k), nil)
		// distance holds what the scores explain, until it takes its own value.
		vec.Scale(distance, -1)
		vec.Axpy(distance, 1, rest)
		vec.Axpy(distance, t.ratios[g]*t.ratios[g], w.norms)
		vec.Axpy(share, t.priors[g], w.ones[:n])
		vec.Axpy(share, -0.5, distance)
		copy(rest, w.ones)
	}
	weights := w.ones
	if run.Weights != nil {
		weights = run.Weights[lo:hi]
	}
	vec.Softmax(w.norms, shares)
	w.LogLikelihood += vec.Dot(w.norms, weights)

	clear(w.norms)
	for g := range groups {
		share, v := dense.Row(shares, g), dense.Rows(scores, g*(k+1), (g+1)*(k+1))
		if run.Weights != nil {
			floats.Mul(share, run.Weights[lo:hi])
		}
		w.Groups[g].Misfit += vec.Dot(share, dense.Row(distances, g))
		vec.Centre(v, v, w.norms, share, w.discarded[:k+1]) // a vectorised scaling of the columns
	}
	backend.GemmAhead(be, plain, plain, 1, scores, y, 1, dense.Of(scores.Rows, d+1, w.sums), run.View(hi+n/2, hi+n, 0, d))
}
