package ensemble

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// An Ensemble says how a mixture fills holes. The tags are the model file's.
type Ensemble struct {
	// Members has the number of consecutive components in each member. A hole's
	// distribution is the average of theirs, by the sums of their weights.
	Members []int `json:"members"`

	// Spread multiplies each feature's deviations from its mean.
	Spread []float64 `json:"spread"`

	// Shared is the share of the variance of each feature's holes that is the error of
	// its mean, and so is common to the rows of a draw.
	Shared []float64 `json:"shared"`

	// Fences are in the input's units.
	Fences []Fence `json:"fences"`
	Screen *Screen `json:"screen,omitempty"`
}

// Check reports whether e, which came from outside, suits the mixture.
func (e *Ensemble) Check(m lingauss.Mixture) error {
	d, _ := m.Dims()
	left := len(m.Components)
	for _, size := range e.Members {
		if left -= size; size < 1 || left < 0 {
			left = -1
			break
		}
	}
	switch {
	case left != 0:
		return fmt.Errorf("members must be positive, and sum to the %d components", len(m.Components))
	case len(e.Spread) != d || !(slices.Min(e.Spread) > 0 && slices.Max(e.Spread) < 1e50):
		return fmt.Errorf("spread must be %d positive numbers", d)
	case len(e.Shared) != d || !(slices.Min(e.Shared) >= 0 && slices.Max(e.Shared) <= 1):
		return fmt.Errorf("shared must be %d numbers from 0 to 1", d)
	case len(e.Fences) != d:
		return fmt.Errorf("there are %d fences for %d features", len(e.Fences), d)
	case slices.ContainsFunc(e.Fences, func(f Fence) bool { return !f.valid() }):
		return errors.New("each fence must be three increasing numbers")
	}
	return e.Screen.check(d)
}

// A Predictor fills holes by an Ensemble. It is safe for concurrent use.
type Predictor struct {
	sieve
	members []member
	*Ensemble
}

// NewPredictor prepares the ensemble of m.
func NewPredictor(be backend.Backend, workers int, m lingauss.Mixture, e *Ensemble) *Predictor {
	p, groups := &Predictor{sieve: newSieve(be, e.Fences, e.Screen), Ensemble: e}, make([]gaussian, len(m.Components))
	_ = each(len(groups), workers, func(g, _, _ int) error { // which cannot fail
		groups[g] = newGaussian(p.be, m.Components[g])
		return nil
	})
	weights := m.Weights
	for _, size := range e.Members {
		p.members = append(p.members, member{weights[:size], groups[:size]})
		weights, groups = weights[size:], groups[size:]
	}
	return p
}

// Fill sets the holes of rows to their means, and those of sd, unless it is empty, to
// their standard deviations. There are at most BlockRows rows.
func (p *Predictor) Fill(w *Workspace, rows, sd blas64.General) error {
	return w.fill(p.be, p.members, rows, sd, p.Spread)
}

// fill is Fill by some members, whose standard deviations it multiplies by spread.
func (w *Workspace) fill(be backend.Backend, members []member, rows, sd blas64.General, spread []float64) error {
	s := &w.sorted
	if s.Sort(rows, nil); len(s.Holes.Index) == 0 {
		return nil
	}
	mean, variance, err := w.predict(be, members, s, sd.Rows > 0)
	if err != nil {
		return err
	}
	for at, i := range s.Rows {
		for a, j := range s.Holes.List(at) {
			h := s.Holes.Start[at] + a
			if dense.Row(rows, i)[j] = mean[h]; sd.Rows > 0 {
				dense.Row(sd, i)[j] = spread[j] * math.Sqrt(variance[h])
			}
		}
	}
	return nil
}

// Draw sets the holes of each row to a joint draw, with the means and standard
// deviations of Fill if noise, which multiplies that of the components, is 1. shifts
// has a standard normal value for each feature, which is the same for all of a draw.
//
// It draws a whole row y from a component, and adds to y's holes the component's
// regression on the difference of the observed cells from y's (Matheron's rule).
func (p *Predictor) Draw(w *Workspace, rows blas64.General, stream func(i int) normal.Stream, shifts []float64, noise float64) error {
	s := &w.sorted
	if s.Sort(rows, nil); len(s.Holes.Index) == 0 {
		return nil
	}
	mean, variance, err := w.predict(p.be, p.members, s, true)
	if err != nil {
		return err
	}
	n, d := rows.Rows, rows.Cols
	randoms, picked, from := make([]normal.Stream, n), make([]int, n), make([]*gaussian, n)
	for at, i := range s.Rows {
		randoms[at] = stream(i)
		picked[at] = randoms[at].Pick(len(p.members), func(k int) float64 { return floats.Sum(p.members[k].weights) })
	}
	for k := range p.members {
		m := &p.members[k]
		if len(m.groups) > 1 {
			if err := w.conditionAll(p.be, m, s, false); err != nil {
				return err
			}
		}
		for at := range s.Rows {
			if picked[at] == k && len(m.groups) == 1 {
				from[at] = &m.groups[0]
			} else if picked[at] == k {
				from[at] = &m.groups[randoms[at].Pick(len(m.groups), func(g int) float64 { return w.shares[g*n+at] })]
			}
		}
	}

	var one lingauss.Sorted
	shifted, draws := dense.Reuse(&w.cells, 1, d), dense.Reuse(&w.draws, 3, d)
	y, z, regressed := dense.Row(draws, 0), dense.Row(draws, 1), dense.Row(draws, 2)
	for at, i := range s.Rows {
		g, holes, row := from[at], s.Holes.List(at), dense.Row(rows, i)
		if len(holes) == 0 {
			continue
		}
		randoms[at].Fill(y)
		randoms[at].Fill(z[:g.W.Rows])
		for j, variance := range g.Noise {
			y[j] *= noise * math.Sqrt(variance)
		}
		vec.AddMulVecTrans(y, 1, g.W, z[:g.W.Rows])
		floats.SubTo(shifted.Data, row, y)
		one.Sort(shifted, nil)
		if err := w.condition(p.be, g, &one, regressed, nil, z[:1]); err != nil {
			return err
		}
		for a, j := range holes {
			h, shared := s.Holes.Start[at]+a, p.Shared[j]
			row[j] = mean[h] + p.Spread[j]*(math.Sqrt(1-shared)*(y[j]+regressed[a]-mean[h])+math.Sqrt(shared*variance[h])*shifts[j])
		}
	}
	return nil
}
