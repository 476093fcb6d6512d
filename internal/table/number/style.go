package number

import (
	"bytes"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// A Style is a way of writing numbers.
type Style struct {
	Point byte // the decimal mark: '.' or ','

	// Grouped says that the other mark is known to separate thousands. Without
	// it, a number that either mark could explain, such as 1,234, is refused.
	Grouped bool
}

// Parse returns the number that is the whole of text. It takes signs,
// exponents, thousands separators and the spellings of infinity.
func (s Style) Parse(text []byte) (float64, bool) {
	if x, end := Scan(text, 0, s.Point); end == len(text) {
		return x, end > 0
	}
	x, ok := parse(text, s.Point)
	if ok && !s.Grouped && bytes.IndexByte(text, s.Point) < 0 && Ambiguous(text) {
		return 0, false
	}
	return x, ok
}

// Ambiguous reports whether text is one number with a decimal point and
// another with a decimal comma.
func Ambiguous(text []byte) bool {
	x, ok := parse(text, '.')
	if !ok {
		return false
	}
	y, ok := parse(text, ',')
	return ok && x != y
}

var (
	typographic = strings.NewReplacer("\u2212", "-", "\u00a0", " ", "\u202f", " ", "\u2009", " ", "\u2019", "'")
	thousands   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?: \d{3})+|(?:'\d{3})+)$`)
)

// parse is the general path.
func parse(text []byte, point byte) (float64, bool) {
	if len(text) == 0 || !mayStartNumber(text[0]) {
		return 0, false
	}
	s := string(text)
	if bytes.ContainsFunc(text, func(r rune) bool { return r > 0x7f }) {
		s = typographic.Replace(s)
	}
	whole, fraction, marked := strings.Cut(s, string(point))
	if strings.ContainsAny(whole, "., '") {
		if !thousands.MatchString(whole) {
			return 0, false
		}
		whole = strings.Join(strings.FieldsFunc(whole, func(r rune) bool { return strings.ContainsRune("., '", r) }), "")
	}
	if s = whole; marked {
		s += "." + fraction
	}
	if strings.ContainsAny(s, "_xX") { // Go's own forms
		return 0, false
	}
	if i := strings.IndexAny(s, "dD"); i > 0 && marked { // Fortran's exponent
		s = s[:i] + "e" + s[i+1:]
	}
	x, err := strconv.ParseFloat(s, 64)
	return x, (err == nil || errors.Is(err, strconv.ErrRange)) && !math.IsNaN(x)
}

func mayStartNumber(c byte) bool {
	return c-'0' <= 9 || strings.IndexByte("+-.,iI\xe2", c) >= 0
}

// Resembles reports whether text is a number in either style, perhaps with a
// currency, a percent sign, a bound or an accountant's minus around it.
func Resembles(text []byte) bool {
	if _, end := Scan(text, 0, '.'); end == len(text) {
		return end > 0
	}
	bare := bytes.TrimRight(bytes.TrimLeft(text, "$€£¥(<>≤≥~-+ \u00a0"), "$€£¥)%‰*- \u00a0")
	if _, ok := parse(bare, '.'); ok {
		return true
	}
	_, ok := parse(bare, ',')
	return ok
}

// Evidence gathers what the numbers in a table say about their style.
type Evidence struct {
	point, comma tally
	whole        int // numbers without any mark
}

type tally struct {
	only      int    // numbers that can be read with this decimal mark alone
	grouped   bool   // one of those has the other mark between thousands
	ambiguous []byte // the first like 1,234 that has this mark
}

// Add takes note of one cell.
func (e *Evidence) Add(text []byte) {
	point, comma := bytes.IndexByte(text, '.') >= 0, bytes.IndexByte(text, ',') >= 0
	if !point && !comma {
		if _, end := Scan(text, 0, '.'); end > 0 && end == len(text) {
			e.whole++
		}
		return
	}
	// A thousands separator has a digit three places on, and none four places on.
	i := bytes.IndexAny(text, ".,")
	digit := func(i int) bool { return i < len(text) && text[i]-'0' <= 9 }
	mayGroup, asPoint, asComma := digit(i+3) && !digit(i+4), false, false
	if mayGroup || text[i] == '.' {
		_, asPoint = Style{'.', true}.Parse(text)
	}
	if mayGroup || text[i] == ',' {
		_, asComma = Style{',', true}.Parse(text)
	}
	switch {
	case asPoint && asComma && comma && e.comma.ambiguous == nil:
		e.comma.ambiguous = text
	case asPoint && asComma && point && e.point.ambiguous == nil:
		e.point.ambiguous = text
	case asPoint && !asComma:
		e.point.only++
		e.point.grouped = e.point.grouped || comma
	case asComma && !asPoint:
		e.comma.only++
		e.comma.grouped = e.comma.grouped || point
	}
}

// Style returns the style that the cells show. Where they show none it returns
// the decimal point, and in doubt a number such as 1.234 that stands among
// whole numbers, as it would if its point separated thousands.
func (e *Evidence) Style() (s Style, doubt []byte) {
	switch {
	case e.comma.only > e.point.only:
		return Style{',', e.comma.grouped}, nil
	case e.point.only == 0 && e.whole > 0:
		doubt = e.point.ambiguous
	}
	return Style{'.', e.point.grouped}, doubt
}

// Append appends the shortest text that reads back as x in so many bits, with an
// exponent only where x is very large or small.
func Append(b []byte, x float64, bits int) []byte {
	if a := math.Abs(x); a != 0 && (a < 1e-5 || a >= 1e16) {
		return strconv.AppendFloat(b, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(b, x, 'f', -1, bits)
}
