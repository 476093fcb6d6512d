package table

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
)

var totalWord = regexp.MustCompile(`(?i)^(?:(?:grand |sub)?totals?|totale?|sum|summe|gesamt|mean|average|avg):?$`)

// statisticWord matches the rows that may follow a total. On their own they could
// be data: Max is a name, and SD a state.
var statisticWord = regexp.MustCompile(`(?i)^["\s,;]*(?:s\.?d\.?|se|sem|cv|n|count|st(?:andard|d)?\.? ?(?:dev(?:iation)?|error)?\.?|var(?:iance)?|median|min(?:imum)?|max(?:imum)?):?[",;\s]`)

// endMark matches a short last line that is meant as one.
var endMark = regexp.MustCompile("(?i)^(?:[#`(*=]|end\\b|eof$|total|sum)|: |[,;\t]")

// isTotal reports whether a record's first word marks it as a summary of the
// rows above.
func isTotal(cells []cell) bool {
	c := slices.IndexFunc(cells, func(c cell) bool { return len(c.text) > 0 })
	return c >= 0 && len(cells[c].text) > 2 && cells[c].text[0] >= 'A' && totalWord.Match(cells[c].text)
}

// columnSums adds up the first few features, and their squares, to tell a row of totals
// whatever its label.
type columnSums [8]struct{ sum, squares float64 }

func (s *columnSums) add(row []float64) {
	for j, x := range row[:min(len(row), len(s))] {
		if !math.IsNaN(x) {
			s[j].sum, s[j].squares = s[j].sum+x, s[j].squares+x*x
		}
	}
}

func (s *columnSums) merge(t *columnSums) {
	for j := range s {
		s[j].sum, s[j].squares = s[j].sum+t[j].sum, s[j].squares+t[j].squares
	}
}

// totalledBy reports whether a row, which has been added, holds the sums of all the others
// in at least two cells, and in half of those that it has. The rest may be means or rates.
func (s *columnSums) totalledBy(row []float64) bool {
	const (
		rounding = 0.005 // of a total, since the cells may be shown with few digits
		dwarfs   = 3.5   // its square over the sum of theirs, which is 3 in a series that doubles
	)
	cells, totals := 0, 0
	for j, x := range row[:min(len(row), len(s))] {
		if x != 0 && !math.IsNaN(x) {
			if cells++; math.Abs(s[j].sum-2*x) <= rounding*math.Abs(x) && x*x > dwarfs*(s[j].squares-x*x) {
				totals++
			}
		}
	}
	return totals >= 2 && 2*totals >= cells
}

// isNote reports whether a record without values is prose rather than a row. One
// that has the table's width must have a single text. That is enough in a first
// column of numbers; anywhere else it must read as a phrase, and in a label as
// one longer than the name of a country.
func isNote(cells []cell, width int, isLabel func(column int) bool) bool {
	if len(cells) != width || filled(cells) != 1 {
		return len(cells) != width
	}
	c := slices.IndexFunc(cells, func(c cell) bool { return len(c.text) > 0 })
	text := cells[c].text
	marked, words := bytes.Contains(text, []byte(": ")), len(bytes.Fields(text))
	if isLabel(c) {
		return c == 0 && (marked || words > 5)
	}
	return c == 0 || marked || words > 2
}

// tail returns where the lines at the end of text start that are not rows of
// data, but would be a trailer if no row followed.
func (d *textDecoder) tail(text []byte) int {
	end := len(text)
	for at, notes := end, 0; at > 0 && notes < maxPreamble; {
		start := lineStart(text, at)
		line, settled := text[start:at], at == end
		if at = start; !d.sep.blank(line, 0) {
			notes++
			if settled = d.isTrailing(line); !settled && !statisticWord.Match(line[:min(len(line), 64)]) {
				break
			}
		}
		if settled { // a statistic belongs to the trailer only if a line above it does
			end = start
		}
	}
	switch rest := text[end:]; {
	case countLines(rest) != 1:
	case d.isBareRow(rest): // a spreadsheet pads its export with many; one alone is a last row of missing values
		if (d.buffer.eof || d.buffer.stalled) && !d.labelled {
			return len(text)
		}
	case d.buffer.bare && !d.sep.blank(rest, 0): // a word or two with no line end is more likely a row cut short
		if rest = bytes.TrimSpace(rest); bytes.Count(rest, []byte(" ")) < 2 && !endMark.Match(rest) {
			return len(text)
		}
	}
	return end
}

func (d *textDecoder) isTrailing(line []byte) bool {
	if d.comments.starts(line) {
		cells, _, err := d.sep.split(nil, line, 0)
		return err != nil || len(cells) != d.width || !d.comments.isRow(record{cells: cells})
	}
	var (
		cells []cell
		t     tally
	)
	for c, i, last := 0, 0, false; !last; c++ {
		var cell cell
		var err error
		if cell, i, last, err = d.sep.cell(line, i); err != nil || c > maxColumns {
			return false
		}
		if c == 0 && !cell.quoted && bytes.Contains(cell.text, []byte(": ")) && bytes.Count(line, []byte{d.sep.mark}) < min(3, d.width-1) {
			return true // such as "Source: the lab, 2024"
		}
		if cells = append(cells, cell); c >= d.width || d.to[c].feature < 0 {
			continue
		}
		if _, ok := d.count(&t, cell); t.texts == 0 && (t.numbers > 0 || ok && len(cell.text) > 0) {
			return isTotal(cells) // it starts as a row does
		}
	}
	if len(cells) > d.width && filled(cells[d.width:]) == 0 {
		cells = cells[:d.width]
	}
	switch {
	case bytes.Count(line, []byte{'"'})%2 == 1: // the end of a longer record
		return false
	case isTotal(cells):
		return true
	case len(cells) < d.width && t.texts == 0 && len(cells) > 1, t.numbers > t.texts:
		return false
	}
	return isNote(cells, d.width, func(c int) bool { return d.to[c].feature < 0 })
}

// endWith accounts for the lines passed over and for the trailer.
func (d *textDecoder) endWith(trailer []byte) {
	if d.closing != nil {
		d.contents.notes = append(d.contents.notes, d.closing()...)
	}
	if !d.labelled && len(trailer) > 0 && d.isBareRow(trailer[:lineEnd(trailer, 0)]) {
		d.contents.notes = append(d.contents.notes, fmt.Sprintf("the empty rows from %s %d on were passed over; write NA in one to keep it", d.unit(), d.line))
	}
	if d.passed.count > 0 {
		d.contents.notes = append(d.contents.notes,
			fmt.Sprintf("empty or commented rows were passed over: %d, from %s %d on", d.passed.count, d.unit(), d.passed.first))
	}
	for i, line := 0, d.line; i < len(trailer); i, line = lineEnd(trailer, i), line+1 {
		if d.sep.blank(trailer, i) {
			continue
		}
		text := bytes.TrimSpace(trailer[i:lineEnd(trailer, i)])
		d.contents.notes = append(d.contents.notes, fmt.Sprintf("the table ends before %s %d: %s", d.unit(), line, quote(text)))
		break
	}
}
