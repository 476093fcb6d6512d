package table

import (
	"bytes"
	"fmt"
	"math"
	"strings"

	"github.com/goppca/goppca/internal/table/number"
)

// A spelling is how a file writes numbers and missing values.
type spelling struct {
	number.Style
	na []string // the user's own marks for missing
}

func (s *spelling) isMissing(text []byte) bool {
	var lower [12]byte
	if len(text) <= len(lower) {
		for i, c := range text {
			if lower[i] = c; 'A' <= c && c <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		switch string(lower[:len(text)]) {
		case "", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "+nan", "nan(ind)", "-nan(ind)", "nat",
			"null", "(null)", "none", "nil", "missing", `\n`, "?", ".", "..", "-", "--", "–", "—":
			return true
		}
	}
	for _, na := range s.na {
		if strings.EqualFold(string(text), strings.TrimSpace(na)) {
			return true
		}
	}
	return false
}

// value returns the finite number in a cell, or NaN for a missing one.
func (s *spelling) value(text []byte) (x float64, ok bool) {
	if x, end := number.Scan(text, 0, s.Point); end == len(text) && end > 0 {
		return x, true
	}
	if s.isMissing(text) {
		return math.NaN(), true
	}
	if x, ok = s.Parse(text); !ok || math.IsInf(x, 0) {
		return math.NaN(), false
	}
	return x, true
}

// count adds a cell to a tally, and returns its value as value does.
func (s *spelling) count(t *tally, text []byte) (x float64, ok bool) {
	switch x, ok = s.value(text); {
	case ok && math.IsNaN(x):
	case ok || number.Resembles(text):
		if t.numbers++; bytes.ContainsAny(text, ".,") {
			t.fractions++
		}
	default:
		if t.texts++; t.texts == 1 {
			t.word = string(text)
		}
		t.varied = t.varied || t.word != string(text)
	}
	return x, ok
}

// complaint says what is wrong with a cell that value refuses, and what to do.
func (s *spelling) complaint(text []byte) string {
	_, ok := s.Parse(text)
	other := number.Style{Point: '.' + ',' - s.Point, Grouped: true}
	_, okOther := other.Parse(text)
	switch {
	case ok:
		return fmt.Sprintf("%s is not a finite number; correct it, or treat it as missing with --na %[1]s", quote(text))
	case number.Ambiguous(text):
		return ambiguity(text)
	case okOther:
		return fmt.Sprintf("%s is not a number with %q as the decimal mark; correct it, or give --decimal %c", quote(text), s.Point, other.Point)
	}
	return fmt.Sprintf("%s is not a number; correct it, treat it as missing with --na %[1]s, or set the column aside with --id or --drop", quote(text))
}

func ambiguity(text []byte) string {
	return fmt.Sprintf("%s is ambiguous: its mark may be decimal or may separate thousands; say which mark is decimal with --decimal . or --decimal ,", quote(text))
}
