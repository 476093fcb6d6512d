package lingauss

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A point is a mixture with what an E-step and an M-step say of it. Its vectors
// hold each component's part, and then the log of each component's weight.
type point struct {
	Mixture
	logLikelihood float64
	gradient      []float64
	step          []float64 // to the next EM iterate, or bolder
	plain         []float64 // to the next EM iterate if step is bolder, or empty
	timid         bool      // the bolder step has failed

	// slope is the gain that the gradient promises for the expanded EM step. It
	// measures the distance to a stationary point on the likelihood's own scale.
	slope float64

	// turned says that W was rotated, so vectors from before do not compare. That
	// is done when a strong axis is spread over several of its rows, where rounding
	// would swamp the gradient of a weak one.
	turned bool
}

// deadWeight is the least weight of a component. One that holds less of the
// data stays as it is.
const deadWeight = 1e-12

// evaluate takes an E-step and an M-step at m, and reuses the vectors of p.
func (l *loop) evaluate(ctx context.Context, p *point, m Mixture) error {
	density := NewDensity(l.Backend, l.Workers, m)
	p.turned = slices.ContainsFunc(density.Groups, func(c *Conditioner) bool { return c.tangled })
	if p.turned {
		var err error
		if m, _, err = m.Canonical(ctx, l.Backend.WithWorkers(l.Workers)); err != nil {
			return err
		}
		density = NewDensity(l.Backend, l.Workers, m)
	}
	e, err := l.expect(ctx, density)
	if err != nil {
		return err
	}
	d, k := m.Dims()
	size := len(m.Weights) * ((k+2)*d + 1)
	p.Mixture, p.logLikelihood = m, e.LogLikelihood
	p.gradient, p.step = grown(p.gradient, size), grown(p.step, size)

	p.slope = 0
	weights := size - len(m.Weights)
	for g, c := range density.Groups {
		share := e.Groups[g].weight(d, k) / l.Columns.Weight
		if len(m.Weights) == 1 {
			share = 1
		}
		p.gradient[weights+g] = l.Columns.Weight * (share - m.Weights[g])
		p.step[weights+g] = math.Log(max(share, deadWeight) / m.Weights[g])
		gradient, step := partOf(p.gradient, g, d, k), partOf(p.step, g, d, k)
		if !(share > deadWeight) {
			clear(gradient.all)
			clear(step.all)
			continue
		}
		p.slope += l.regression.solve(c, &e.Groups[g], gradient, step)
	}
	p.slope += vec.Dot(p.gradient[weights:], p.step[weights:])
	if p.plain, p.timid = p.plain[:0], false; e.Groups[0].Squares != nil && !l.Textbook {
		l.embolden(p, density)
	}
	return nil
}

// moved returns m moved along v. Where the floor cuts the move short, it cuts v
// to match.
func (l *loop) moved(m Mixture, v []float64) Mixture {
	d, k := m.Dims()
	next := Mixture{Weights: make([]float64, len(m.Weights))}
	for g, c := range m.Components {
		by, to := partOf(v, g, d, k), Component{make([]float64, d), dense.New(k, d), make([]float64, d)}
		eachStrip(shareFeatures(l.Workers, d, k), d, 0, func(_, j0, j1 int) {
			for i := range k {
				floats.AddTo(dense.Row(to.W, i)[j0:j1], dense.Row(c.W, i)[j0:j1], dense.Row(by.linear, i)[j0:j1])
			}
			floats.AddTo(to.Mean[j0:j1], c.Mean[j0:j1], dense.Row(by.linear, k)[j0:j1])
			last, factor := 0.0, 1.0
			for j := j0; j < j1; j++ {
				if step := by.logNoise[j]; step != last {
					last, factor = step, math.Exp(step)
				}
				if to.Noise[j] = c.Noise[j] * factor; l.Floor != nil && to.Noise[j] < l.Floor[j] {
					by.logNoise[j], to.Noise[j] = math.Log(l.Floor[j]/c.Noise[j]), l.Floor[j]
				}
			}
		})
		next.Components = append(next.Components, to)
		next.Weights[g] = max(deadWeight, m.Weights[g]*math.Exp(v[len(v)-len(m.Weights)+g]))
	}
	floats.Scale(1/floats.Sum(next.Weights), next.Weights)
	return next
}

// largestLog returns the largest change that v makes to a log-variance or a
// log-weight of m.
func largestLog(m Mixture, v []float64) float64 {
	d, k := m.Dims()
	largest := floats.Norm(v[len(v)-len(m.Weights):], math.Inf(1))
	for g := range m.Components {
		largest = max(largest, floats.Norm(partOf(v, g, d, k).logNoise, math.Inf(1)))
	}
	return largest
}
