// Package transform maps each feature to the scale on which a model is Gaussian,
// and maps that model's predictions back.
package transform

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A Curve is an increasing function.
type Curve int

// The curves.
const (
	Identity Curve = iota
	Log            // of positive values
	Sqrt           // of values that are not negative
	Logit          // log(x/(1−x)), of values between 0 and 1
	Asinh          // like Log far from 0, on both sides of it
)

// A curve has a function, its derivative and its inverse. The function is NaN or
// infinite outside its domain.
var curves = [...]struct {
	name, domain      string
	at, slope, invert func(float64) float64
}{
	Identity: {"identity", "", func(x float64) float64 { return x }, func(float64) float64 { return 1 }, func(y float64) float64 { return y }},
	Log:      {"log", "above 0", math.Log, func(x float64) float64 { return 1 / x }, func(y float64) float64 { return math.Exp(min(y, logLargest)) }},
	Sqrt: {
		"sqrt", "of 0 or more", math.Sqrt, func(x float64) float64 { return 0.5 / math.Sqrt(cmp.Or(x, 1.0/16)) }, // at 0, the mean slope up to a count of 1/4
		func(y float64) float64 { return max(y, 0) * max(y, 0) },
	},
	Logit: {
		"logit", "between 0 and 1", func(x float64) float64 { return math.Log(x / (1 - x)) },
		func(x float64) float64 { return 1 / (x * (1 - x)) }, func(y float64) float64 { return 1 / (1 + math.Exp(-y)) },
	},
	Asinh: {"asinh", "", math.Asinh, func(x float64) float64 { return 1 / math.Hypot(1, x) }, func(y float64) float64 { return math.Sinh(max(-logLargest, min(y, logLargest))) }},
}

// logLargest is about the log of the largest cell, whose square does not overflow.
const logLargest = 333

func (c Curve) known() bool { return c >= 0 && int(c) < len(curves) }

// String returns the curve's name.
func (c Curve) String() string {
	if !c.known() {
		return fmt.Sprintf("Curve(%d)", int(c))
	}
	return curves[c].name
}

// MarshalText gives the curve's name.
func (c Curve) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText takes identity, log, sqrt, logit or asinh.
func (c *Curve) UnmarshalText(text []byte) error {
	var names []string
	for _, curve := range curves {
		names = append(names, curve.name)
	}
	i := slices.Index(names, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("ppca: unknown curve %q: want one of %s", text, strings.Join(names, ", "))
	}
	*c = Curve(i)
	return nil
}

// A Map takes a feature's value x to Curve(x + Shift). The zero value changes
// nothing. The tags are the model file's.
type Map struct {
	Curve Curve   `json:"curve,omitzero"`
	Shift float64 `json:"shift,omitzero"`

	// Unless From and To are both 0, the map follows the curve only between these
	// values of x, and its tangents beyond them. It then takes any value.
	From float64 `json:"from,omitzero"`
	To   float64 `json:"to,omitzero"`

	// Min and Max, unless nil, are the limits of what the map gives back.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

func (m *Map) tangents() bool { return m.From != 0 || m.To != 0 }

// Curved reports whether m changes the values that enter a model.
func (m *Map) Curved() bool { return m.Curve != Identity || m.Shift != 0 }

// Check reports whether m, which came from outside, is a map.
func (m *Map) Check() error {
	sound := func(x float64) bool { return math.Abs(x) <= 1e145 }
	inside := func(x float64) bool {
		slope := curves[m.Curve].slope(x + m.Shift)
		return sound(x) && (m.Curve != Sqrt || x+m.Shift > 0) && sound(curves[m.Curve].at(x+m.Shift)) && 1e-300 < slope && slope < 1e300
	}
	switch {
	case !m.Curve.known():
		return fmt.Errorf("there is no curve %d", int(m.Curve))
	case !sound(m.Shift) || m.Min != nil && !sound(*m.Min) || m.Max != nil && !sound(*m.Max):
		return errors.New("its shift and limits must be finite, and at most 1e145 in magnitude")
	case m.Min != nil && m.Max != nil && *m.Min > *m.Max:
		return fmt.Errorf("its lower limit %g is above its upper limit %g", *m.Min, *m.Max)
	case m.tangents() && !(m.From < m.To && inside(m.From) && inside(m.To)):
		return fmt.Errorf("%g to %g is not a range on which %v has tangents", m.From, m.To, m.Curve)
	}
	return nil
}

// touching returns the point of the curve whose tangent maps x.
func (m *Map) touching(x float64) float64 {
	if m.tangents() {
		return max(m.From, min(x, m.To))
	}
	return x
}

// Apply returns the transformed x, which is not finite outside the curve's domain.
func (m *Map) Apply(x float64) float64 {
	c, at := &curves[m.Curve], m.touching(x)
	y := c.at(at + m.Shift)
	if at != x {
		y += c.slope(at+m.Shift) * (x - at)
	}
	return y
}

// Slope returns the derivative of Apply.
func (m *Map) Slope(x float64) float64 { return curves[m.Curve].slope(m.touching(x) + m.Shift) }

// Refusal says why x does not map to a value that a model can take.
func (m *Map) Refusal(x float64) string {
	switch domain := curves[m.Curve].domain; {
	case m.tangents() || domain == "":
		return "is too large once it is transformed"
	case m.Shift != 0:
		return fmt.Sprintf("is %g once shifted, and %v takes only values %s", x+m.Shift, m.Curve, domain)
	default:
		return fmt.Sprintf("has no %v, which takes only values %s", m.Curve, domain)
	}
}

// An Inverse takes transformed values back to a feature's own.
type Inverse struct {
	curve     func(float64) float64 // nil for the identity
	shift     float64
	low, high tangent
	min, max  float64
}

// A tangent is x + (y′ − y)·run, for the values y′ beyond y.
type tangent struct{ x, y, run float64 }

// Inverse returns the inverse of m.
func (m *Map) Inverse() Inverse {
	v := Inverse{shift: m.Shift, low: tangent{y: math.Inf(-1)}, high: tangent{y: math.Inf(1)}, min: math.Inf(-1), max: math.Inf(1)}
	if m.Curve != Identity {
		v.curve = curves[m.Curve].invert
	}
	if m.tangents() {
		v.low, v.high = tangent{m.From, m.Apply(m.From), 1 / m.Slope(m.From)}, tangent{m.To, m.Apply(m.To), 1 / m.Slope(m.To)}
	}
	if m.Min != nil {
		v.min = *m.Min
	}
	if m.Max != nil {
		v.max = *m.Max
	}
	return v
}

// At returns the value that maps to y, or the nearest one within the limits.
func (v *Inverse) At(y float64) float64 { return v.limited(v.unlimited(y)) }

func (v *Inverse) unlimited(y float64) (x float64) {
	switch {
	case v.curve == nil:
		x = y - v.shift
	case y < v.low.y:
		x = v.low.x + (y-v.low.y)*v.low.run
	case y > v.high.y:
		x = v.high.x + (y-v.high.y)*v.high.run
	default:
		x = v.curve(y) - v.shift
	}
	return x
}

func (v *Inverse) limited(x float64) float64 { return max(v.min, min(x, v.max)) }
