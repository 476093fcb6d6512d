package table

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/table/number"
)

// A spelling is how a file writes numbers and missing values.
type spelling struct {
	number.Style
	na    []string // the user's own marks for missing
	strip bool     // Options.Strip
	sheet bool     // the text renders a worksheet: what is not in quotes was stored as a number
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
			"null", "(null)", "none", "nil", "missing", `\n`, "?", ":", ".", "..", "-", "--", "–", "—":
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
func (s *spelling) value(c cell) (x float64, ok bool) {
	style := s.Style
	if s.sheet && !c.quoted {
		style = number.Style{Point: '.'}
	}
	if x, end := number.Scan(c.text, 0, style.Point); end == len(c.text) && end > 0 {
		return x, true
	}
	if s.isMissing(c.text) {
		return math.NaN(), true
	}
	if x, ok = style.Parse(c.text); ok && !math.IsInf(x, 0) {
		return x, true
	}
	if s.strip {
		if bare := stripped(c.text); len(bare) < len(c.text) {
			return s.value(cell{text: bare, quoted: true})
		}
	}
	return math.NaN(), false
}

// marked matches a number with a bound or a currency before it, or with flags or
// a unit after it, and Eurostat's mark for missing with flags. It leaves out what
// changes the number: an accountant's brackets or minus, and the k of 5k.
var marked = regexp.MustCompile(`^[<>≤≥=~≈ ]*([-+−]?)(?:\p{Sc}\p{Zs}?)?([-+−]?[\d.,'’\p{Zs}]*\d(?:[eE][-+]?\d+)?|:)` +
	`(?:\p{Zs}+[^-\d\p{Zs}.,].*|(?:[^-\d.,'kKMB]|[kKM]\pL)\D*)?$`)

// stripped returns text without the marks around a number, if it has any.
func stripped(text []byte) []byte {
	if m := marked.FindSubmatch(text); m != nil {
		return slices.Concat(m[1], m[2])
	}
	return text
}

// count adds a cell to a tally, and returns its value as value does.
func (s *spelling) count(t *tally, c cell) (x float64, ok bool) {
	switch x, ok = s.value(c); {
	case ok && math.IsNaN(x):
		t.marks += min(1, len(c.text))
	case ok || number.Resembles(c.text):
		if t.numbers++; bytes.IndexByte(c.text, '.') >= 0 || bytes.IndexByte(c.text, ',') >= 0 {
			t.fractions++
		}
	default:
		if t.texts++; t.texts == 1 {
			t.word = string(c.text)
		}
		t.varied = t.varied || t.word != string(c.text)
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
		return fmt.Sprintf("%s is not a number with %q as the decimal mark; correct it, give --decimal %c, or set the column aside with --id", quote(text), s.Point, other.Point)
	case len(stripped(text)) < len(text):
		return fmt.Sprintf("%s is not a number; read it as %s with --strip, treat it as missing with --na %[1]s, or set the column aside with --id or --drop", quote(text), stripped(text))
	}
	return fmt.Sprintf("%s is not a number; correct it, treat it as missing with --na %[1]s, or set the column aside with --id or --drop", quote(text))
}

func ambiguity(text []byte) string {
	return fmt.Sprintf("%s is ambiguous: its mark may be decimal or may separate thousands; say which mark is decimal with --decimal . or --decimal ,", quote(text))
}

// detectStyle returns the style of the numbers in the given columns of rows.
func detectStyle(rows []record, columns []int, sep separator, sheet bool) (number.Style, error) {
	var e number.Evidence
	var pairs pairTally
	const cellsSeen = 1 << 15
	for _, r := range rows[:min(len(rows), max(2, cellsSeen/(1+len(columns))))] {
		for _, c := range columns {
			if cell := r.cells[c]; cell.quoted || !sheet {
				e.Add(cell.text)
				pairs.add(cell.text, c)
			}
		}
	}
	place := func(text []byte) string {
		holds := func(c cell) bool { return bytes.Equal(c.text, text) }
		r := rows[slices.IndexFunc(rows, func(r record) bool { return slices.ContainsFunc(r.cells, holds) })]
		return fmt.Sprint("line ", r.line)
	}
	style, doubt := e.Style()
	switch {
	case doubt != nil && sep.mark == ';': // which goes with the decimal comma
		return style, fmt.Errorf("%s: %s", place(doubt), ambiguity(doubt))
	case style.Point == ',' && pairs.couldBeLists(sep):
		return style, fmt.Errorf("%s, column %d: %s could be a number or a list of choices; say which with --decimal comma or --id %[2]d",
			place(pairs.first), pairs.column+1, quote(pairs.first))
	}
	return style, nil
}

// A pairTally follows the numbers with a comma, as long as each could be two
// answers to one question, as 1,3 could.
type pairTally struct {
	count, halves, falling int
	first                  []byte
	column                 int  // of first
	spread                 bool // over several columns
	refuted                bool
}

var pair = regexp.MustCompile(`^([1-9]\d?),([1-9]\d?)$`)

func (t *pairTally) add(text []byte, column int) {
	if t.refuted || bytes.IndexByte(text, ',') < 0 || !number.Resembles(text) {
		return
	}
	m := pair.FindSubmatch(text)
	if t.refuted = m == nil || bytes.Equal(m[1], m[2]); t.refuted {
		return
	}
	if t.count++; t.count == 1 {
		t.first, t.column = text, column
	}
	t.spread = t.spread || column != t.column
	if string(m[2]) == "5" {
		t.halves++
	}
	if cmp.Or(len(m[1])-len(m[2]), bytes.Compare(m[1], m[2])) > 0 {
		t.falling++
	}
}

// couldBeLists reports whether the pairs all rise, which measurements seldom do,
// or are a single column's in a file where decimal commas are unusual.
func (t *pairTally) couldBeLists(sep separator) bool {
	const enough = 5
	return !t.refuted && t.count > 0 && (t.count >= enough && t.falling == 0 && t.halves < t.count || sep.mark == ',' && !t.spread)
}
