package chart

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// An Axis says how to show one coordinate.
type Axis struct {
	Label string
	Log   bool // values that are not positive are left out
	Whole bool // ticks fall on whole numbers
}

// A scale maps the values from lo to hi, or their logarithms, to pixels.
type scale struct {
	Axis
	lo, hi   float64
	from, to float64
}

type tick struct {
	At   float64 // in pixels
	Text string
}

func newScale(a Axis) scale { return scale{Axis: a, lo: math.Inf(1), hi: math.Inf(-1)} }

func (s scale) position(v float64) float64 {
	if s.Log {
		return math.Log10(v)
	}
	return v
}

func (s scale) places(v float64) bool { return math.Abs(s.position(v)) < 1e307 }

func (s *scale) include(v float64) {
	if s.places(v) {
		s.lo, s.hi = min(s.lo, s.position(v)), max(s.hi, s.position(v))
	}
}

// pad leaves room round the values, and gives a width to a range that has none.
func (s *scale) pad() {
	if s.lo > s.hi {
		s.lo, s.hi = 0, 0
	}
	least := 1e-12 * math.Abs(s.lo)
	switch {
	case s.Log:
		least = 0.3
	case s.Whole || s.lo == 0 && s.hi == 0:
		least = max(least, 1)
	case s.lo == s.hi:
		least = math.Abs(s.lo) / 10
	}
	room := max(0, least-(s.hi-s.lo)) / 2
	s.lo, s.hi = s.lo-room, s.hi+room
	s.widen(1.14)
}

func (s *scale) widen(factor float64) {
	room := (s.hi - s.lo) * (factor - 1) / 2
	s.lo, s.hi = s.lo-room, s.hi+room
}

func (s scale) perPixel() float64 { return (s.hi - s.lo) / math.Abs(s.to-s.from) }

// pixel returns NaN for a value that has no place.
func (s scale) pixel(v float64) float64 {
	if !s.places(v) {
		return math.NaN()
	}
	return s.from + (s.position(v)-s.lo)/(s.hi-s.lo)*(s.to-s.from)
}

// ticks returns ticks at round values, far enough apart for a vertical axis.
func (s scale) ticks() []tick { return s.ticksEvery(36) }

// ticksAcross returns ticks whose texts fit side by side.
func (s scale) ticksAcross() []tick {
	return s.ticksEvery(max(44, letterWidth*float64(longest(s.ticks())+3)))
}

func longest(ticks []tick) (letters int) {
	for _, t := range ticks {
		letters = max(letters, utf8.RuneCountInString(t.Text))
	}
	return letters
}

// ticksEvery returns ticks that are about the given number of pixels apart, or more.
func (s scale) ticksEvery(pixels float64) (ticks []tick) {
	gap := pixels * s.perPixel()
	var values []float64
	switch {
	case s.Log && s.hi-s.lo > 0.9:
		values = decades(s.lo, s.hi, gap)
	case s.Log:
		values = multiples(math.Pow(10, s.lo), math.Pow(10, s.hi), math.Pow(10, s.hi)-math.Pow(10, s.hi-gap/2))
	case s.Whole:
		values = multiples(max(s.lo, 0), s.hi, max(gap, 1))
	default:
		values = multiples(s.lo, s.hi, gap)
	}
	for _, v := range values {
		ticks = append(ticks, tick{tenths(s.pixel(v)), Number(v, 15)})
	}
	return ticks
}

// multiples returns those from lo to hi of the least round step, 1, 2 or 5 times
// a power of ten, that is at least gap.
func multiples(lo, hi, gap float64) (values []float64) {
	step := math.Pow10(int(math.Floor(math.Log10(gap))))
	for _, factor := range []float64{2, 2.5, 2} {
		if step < gap {
			step *= factor
		}
	}
	for i := math.Ceil(lo / step); i*step <= hi; i++ {
		values = append(values, i*step)
	}
	return values
}

// decades returns round values whose logarithms run from lo to hi, about gap apart.
func decades(lo, hi, gap float64) (values []float64) {
	leading, stride := []float64{1}, math.Ceil(gap)
	if gap < 0.4 {
		leading = []float64{1, 2, 5}
	}
	for power := stride * math.Floor(lo/stride); power <= hi; power += stride {
		for _, digit := range leading {
			if at := power + math.Log10(digit); lo <= at && at <= hi {
				values = append(values, digit*math.Pow10(int(power)))
			}
		}
	}
	return values
}

// Number returns v to at most the given number of significant digits, with a
// true minus sign, and an exponent only if it is very large or small.
func Number(v float64, digits int) string {
	if v == 0 {
		return "0"
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', digits, 64), 64) // at worst ±Inf
	format := byte('g')
	if size := math.Abs(v); 1e-4 <= size && size < 1e10 {
		format = 'f'
	}
	return typeset.Replace(strconv.FormatFloat(v, format, -1, 64))
}

var typeset = strings.NewReplacer("e-0", "e−", "e+", "e", "-", "−")
