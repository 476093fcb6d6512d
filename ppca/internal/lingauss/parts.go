package lingauss

import (
	"slices"

	"github.com/goppca/goppca/internal/dense"
)

// This file serves sums that are gathered in parts, perhaps on other machines.

// Valid reports whether e, which came from outside, has the shape of an E-step
// at m, and is finite.
func (e *Expectation) Valid(m Mixture, diagonal bool) bool {
	d, _ := m.Dims()
	squares := 0
	if diagonal {
		squares = d
	}
	if len(e.Groups) != len(m.Components) {
		return false
	}
	for g, s := range e.Groups {
		k := m.Components[g].W.Rows
		if !dense.Finite([]float64{e.LogLikelihood, s.Misfit}, 2) ||
			!dense.Finite(s.Second, (k+1)*(k+1)) || !dense.Finite(s.Cross, (k+1)*d) || !dense.Finite(s.Squares, squares) ||
			s.Latent != nil && !dense.Finite(s.Latent, d*(k+1)) ||
			s.Heavy != nil && !dense.Finite(s.Heavy, (d+2)*momentWidth(k)) {
			return false
		}
	}
	return true
}

// Shaped reports whether c, which came from outside, has the shape of a component
// with d features.
func (c Component) Shaped(d int) bool {
	return len(c.Noise) == d && dense.Valid(c.W, c.W.Rows, d) && (c.Covariances == nil || c.Covariances.valid(d, c.W.Rows))
}

// Equal reports whether m and o have the same parameters.
func (m Mixture) Equal(o Mixture) bool {
	return slices.Equal(m.Weights, o.Weights) && slices.EqualFunc(m.Components, o.Components, func(a, b Component) bool {
		return slices.Equal(a.Mean, b.Mean) && slices.Equal(a.W.Data, b.W.Data) && slices.Equal(a.Noise, b.Noise) &&
			a.Covariances.equal(b.Covariances)
	})
}
