package lingauss

import (
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
)

// This file serves sums that are gathered in parts, perhaps on other machines.

// Merge adds the rows that o describes. The zero Columns describes none.
func (c *Columns) Merge(o *Columns) {
	if d := len(o.Seen); c.Seen == nil && d > 0 {
		c.Seen, c.Mean, c.Variance = make([]float64, d), make([]float64, d), make([]float64, d)
	}
	c.Rows, c.Empty, c.Missing, c.Weight = c.Rows+o.Rows, c.Empty+o.Empty, c.Missing+o.Missing, c.Weight+o.Weight
	for j, seen := range o.Seen {
		if seen == 0 {
			continue
		}
		total, gap := c.Seen[j]+seen, o.Mean[j]-c.Mean[j]
		own, other := c.Seen[j]/total, seen/total
		c.Variance[j] = own*c.Variance[j] + other*o.Variance[j] + own*other*gap*gap
		if c.Seen[j], c.Mean[j] = total, c.Mean[j]+other*gap; other > own {
			c.Mean[j] = o.Mean[j] - own*gap // the step from the heavier mean is the shorter
		}
	}
	if c.Single = c.Single || o.Single; o.Rounding != nil {
		c.Rounding = slices.Clone(o.Rounding)
	}
	c.dropRounding()
}

// Holes reports whether a row that is not empty has a hole.
func (c *Columns) Holes() bool { return c.Missing > c.Empty*len(c.Seen) }

// Valid reports whether c, which came from outside, describes d features.
func (c *Columns) Valid(d int) bool {
	if c.Rows == 0 {
		return len(c.Seen) == 0
	}
	return min(c.Rows, c.Empty, c.Missing) >= 0 && c.Weight >= 0 && c.Weight <= math.MaxFloat64 &&
		dense.Finite(c.Seen, d) && dense.Finite(c.Mean, d) && dense.Finite(c.Variance, d) &&
		slices.Min(c.Seen) >= 0 && slices.Min(c.Variance) >= 0
}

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
