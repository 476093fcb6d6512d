package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// A gradient or a step is a vector with a Part for each component, and then the
// log of each component's weight.

// A Part is one component's stretch of such a vector.
type Part struct {
	All      []float64
	Linear   blas64.General // k rows for W, and one for μ
	LogNoise []float64
}

// Size returns the length of the vectors of m.
func (m Mixture) Size() int { return m.offset(len(m.Weights)) + len(m.Weights) }

func (m Mixture) offset(g int) (at int) {
	for _, c := range m.Components[:g] {
		at += (c.W.Rows + 2) * len(c.Mean)
	}
	return at
}

// Part returns component g's part of v.
func (m Mixture) Part(v []float64, g int) Part {
	k := m.Components[g].W.Rows
	a := dense.Of(k+2, len(m.Components[g].Mean), v[m.offset(g):])
	return Part{a.Data, dense.Rows(a, 0, k+1), dense.Row(a, k+1)}
}

// LogWeights returns the weights' part of v.
func (m Mixture) LogWeights(v []float64) []float64 { return v[len(v)-len(m.Weights):] }

// DeadWeight is the least weight of a component. One that holds less of the data
// stays as it is.
const DeadWeight = 1e-12

// Moved returns m moved along v, without its Covariances. Where the floor, which
// may be nil, cuts the move short, it cuts v to match.
func (m Mixture) Moved(v, floor []float64, workers int) Mixture {
	return m.MovedInto(nil, v, floor, workers)
}

// MovedInto is Moved in the storage of spare, which is nil or has the shape of m's components.
func (m Mixture) MovedInto(spare []Component, v, floor []float64, workers int) Mixture {
	next := Mixture{Weights: make([]float64, len(m.Weights))}
	for g, c := range m.Components {
		d, k := len(c.Mean), c.W.Rows
		var to Component
		if spare != nil {
			to = spare[g]
		}
		by := m.Part(v, g)
		to = Component{Mean: grown(to.Mean, d), W: dense.Reuse(&to.W.Data, k, d), Noise: grown(to.Noise, d)}
		eachStrip(shareFeatures(workers, d, k), d, 0, func(_, j0, j1 int) {
			for i := range k {
				floats.AddTo(dense.Row(to.W, i)[j0:j1], dense.Row(c.W, i)[j0:j1], dense.Row(by.Linear, i)[j0:j1])
			}
			floats.AddTo(to.Mean[j0:j1], c.Mean[j0:j1], dense.Row(by.Linear, k)[j0:j1])
			last, factor := 0.0, 1.0
			for j := j0; j < j1; j++ {
				if step := by.LogNoise[j]; step != last {
					last, factor = step, math.Exp(step)
				}
				if to.Noise[j] = c.Noise[j] * factor; floor != nil && to.Noise[j] < floor[j] {
					by.LogNoise[j], to.Noise[j] = math.Log(floor[j]/c.Noise[j]), floor[j]
				}
			}
		})
		next.Components = append(next.Components, to)
		next.Weights[g] = max(DeadWeight, m.Weights[g]*math.Exp(m.LogWeights(v)[g]))
	}
	floats.Scale(1/floats.Sum(next.Weights), next.Weights)
	return next
}

// LargestLog returns the largest change that v makes to a log-variance or a
// log-weight of m.
func (m Mixture) LargestLog(v []float64) float64 {
	largest := 0.0
	include := func(x []float64) {
		for _, change := range x {
			if size := math.Abs(change); size > largest {
				largest = size
			}
		}
	}
	include(m.LogWeights(v))
	for g := range m.Components {
		include(m.Part(v, g).LogNoise)
	}
	return largest
}
