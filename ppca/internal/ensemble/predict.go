// Package ensemble is the model that imputation in one call builds: an average of
// Gaussians and mixtures of them, each chosen and weighted by held-out cells.
package ensemble

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A gaussian is one component, ready for the route that suits its number of axes.
type gaussian struct {
	lingauss.Component
	full   *lingauss.Precision
	latent *lingauss.Conditioner
}

func newGaussian(be backend.Backend, c lingauss.Component) gaussian {
	if c = c.Known(c.Axes()); 2*c.W.Rows >= len(c.Mean)-1 {
		return gaussian{Component: c, full: lingauss.NewPrecision(be, c.Mean, c.Covariance(be))}
	}
	return gaussian{Component: c, latent: lingauss.NewConditioner(be, 1, c)}
}

// A member is a mixture. Its groups compete for a row, whereas members do not: the
// one that fits a row of its own data best is the most overfitted.
type member struct {
	weights []float64 // which sum to the member's weight
	groups  []gaussian
}

func single(g gaussian) member { return member{[]float64{1}, []gaussian{g}} }

// A Workspace serves one goroutine. The zero value is ready to use.
type Workspace struct {
	sorted lingauss.Sorted
	sweep  lingauss.Sweep
	block  lingauss.Block

	// These have a row for each group of a member, and a column for each hole or row.
	means, variances, shares []float64

	totals, mean, second, origin, cells, draws []float64
}

// condition sets the means of the holes of s, their variances unless that is nil, and the
// log-density of each row. s has all the rows of its table, and at most BlockRows of them.
func (w *Workspace) condition(be backend.Backend, g *gaussian, s *lingauss.Sorted, means, variances, logProb []float64) error {
	start := s.Holes.Start
	if g.full != nil {
		var diagonal func(int, []float64)
		if variances != nil {
			diagonal = func(at int, packed []float64) {
				for a := range s.Holes.List(at) {
					variances[start[at]+a] = packed[vec.Packed(a)+a]
				}
			}
		}
		w.sweep.Condition(be, g.full, s, 0, len(s.Rows), diagonal)
		copy(logProb, w.sweep.LogProb)
		for at := range s.Rows {
			row := dense.Row(w.sweep.Centred, at)
			for a, j := range s.Holes.List(at) {
				means[start[at]+a] = g.Mean[j] + row[j]
			}
		}
		return nil
	}
	want := vec.WantNothing
	if variances != nil {
		want = vec.WantInverse
	}
	w.block.Load(be, g.latent, data.Of(s.X), 0, s.X.Rows)
	defer w.block.Release()
	if err := w.block.Condition(want); err != nil {
		return err
	}
	for at, i := range s.Rows {
		logProb[at] = w.block.LogProb[i]
		if holes := s.Holes.List(at); len(holes) > 0 {
			if w.block.Expected(means[start[at]:start[at+1]], i, holes); variances != nil {
				w.block.HoleVariances(variances[start[at]:start[at+1]], i, holes)
			}
		}
	}
	return nil
}

// BlockRows returns the most rows of d features to predict at once.
func BlockRows(d int) int {
	const cells = 1 << 17
	return max(8, min(lingauss.SweepRows, cells/d))
}

// conditionAll conditions each group of m, and leaves their shares of each row in w.shares.
func (w *Workspace) conditionAll(be backend.Backend, m *member, s *lingauss.Sorted, spread bool) error {
	groups, n, holes := len(m.groups), len(s.Rows), len(s.Holes.Index)
	means, shares := dense.Reuse(&w.means, groups, holes), dense.Reuse(&w.shares, groups, n)
	for g := range m.groups {
		var variances []float64
		if spread {
			variances = dense.Row(dense.Reuse(&w.variances, groups, holes), g)
		}
		if err := w.condition(be, &m.groups[g], s, dense.Row(means, g), variances, dense.Row(shares, g)); err != nil {
			return err
		}
		floats.AddConst(math.Log(m.weights[g]), dense.Row(shares, g))
	}
	vec.Softmax(dense.Reuse(&w.totals, 1, n).Data, shares)
	return nil
}

// predict returns the mean of each hole of s under the members, whose weights sum to 1,
// and its variance if spread is true. They are valid until the next call.
func (w *Workspace) predict(be backend.Backend, members []member, s *lingauss.Sorted, spread bool) (mean, variance []float64, err error) {
	n, holes := len(s.Rows), len(s.Holes.Index)
	mean, variance = dense.Reuse(&w.mean, 1, holes).Data, dense.Reuse(&w.second, 1, holes).Data
	clear(mean)
	clear(variance)
	for k := range members {
		if err := w.conditionAll(be, &members[k], s, spread); err != nil {
			return nil, nil, err
		}
		if k == 0 { // The sums are about one of the means, so that nothing large cancels.
			w.origin = append(w.origin[:0], w.means[:holes]...)
		}
		weight := floats.Sum(members[k].weights)
		for g := range members[k].groups {
			for at, share := range w.shares[g*n:][:n] {
				for h := s.Holes.Start[at]; h < s.Holes.Start[at+1] && share > 0; h++ {
					offset := w.means[g*holes+h] - w.origin[h]
					if mean[h] += weight * share * offset; spread {
						variance[h] += weight * share * (w.variances[g*holes+h] + offset*offset)
					}
				}
			}
		}
	}
	for h, offset := range mean {
		mean[h], variance[h] = w.origin[h]+offset, max(0, variance[h]-offset*offset)
	}
	return mean, variance, nil
}

// weighted returns m with its weights multiplied by share.
func (m member) weighted(share float64) member {
	m.weights = slices.Clone(m.weights)
	floats.Scale(share, m.weights)
	return m
}
