package table

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

var totalWord = regexp.MustCompile(`(?i)^(?:(?:grand |sub)?totals?|totale?|sum|summe|gesamt|mean|average|avg):?$`)

// endMark matches a short last line that is meant as one.
var endMark = regexp.MustCompile("(?i)^(?:[#`(*=]|end\\b|eof$|total|sum)|: |[,;\t]")

// isTotal reports whether a record's first word marks it as a summary of the
// rows above.
func isTotal(cells []cell) bool {
	c := slices.IndexFunc(cells, func(c cell) bool { return len(c.text) > 0 })
	return c >= 0 && len(cells[c].text) > 2 && cells[c].text[0] >= 'A' && totalWord.Match(cells[c].text)
}

// isNote reports whether a record without values is prose rather than a row.
// One that has the table's width, and text in a label alone, needs a further sign.
func isNote(cells []cell, width int, inLabel bool) bool {
	if len(cells) != width {
		return true
	}
	text := cells[0].text
	prose := bytes.Contains(text, []byte(": ")) || bytes.Count(text, []byte(" ")) >= 3 || bytes.HasPrefix(text, []byte("#"))
	return filled(cells) == 1 && len(text) > 0 && (!inLabel || prose)
}

// tail returns where the lines at the end of text start that are not rows of
// data, but would be a trailer if no row followed.
func (d *textDecoder) tail(text []byte, to []target) int {
	end := len(text)
	for notes := 0; end > 0 && notes < maxPreamble; {
		start := lineStart(text, end)
		if !d.sep.blank(text, start) {
			if notes++; !d.isTrailing(text[start:end], to) {
				break
			}
		}
		end = start
	}
	return end
}

func (d *textDecoder) isTrailing(line []byte, to []target) bool {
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
		if c == 0 && !cell.quoted && bytes.Contains(cell.text, []byte(": ")) && bytes.Count(line, []byte{byte(d.sep)}) < min(3, d.width-1) {
			return true // such as "Source: the lab, 2024"
		}
		if cells = append(cells, cell); c >= d.width || to[c].feature < 0 {
			continue
		}
		if _, ok := d.count(&t, cell.text); t.texts == 0 && (t.numbers > 0 || ok && len(cell.text) > 0) {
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
	return isNote(cells, d.width, to[0].feature < 0)
}

// endWith accounts for the trailer. A word or two straight after the rows, with
// no line end, is more likely a row cut short.
func (d *textDecoder) endWith(trailer []byte) error {
	for i, line := 0, d.line; i < len(trailer); i, line = lineEnd(trailer, i), line+1 {
		if d.sep.blank(trailer, i) {
			continue
		}
		text := bytes.TrimSpace(trailer[i:lineEnd(trailer, i)])
		if i == 0 && d.buffer.bare && lineEnd(trailer, 0) == len(trailer) && bytes.Count(text, []byte(" ")) < 2 && !endMark.Match(text) {
			return fmt.Errorf("line %d: the file ends in the middle of a row, at %s; if that is not a row, give --skip %[1]d", line, quote(text))
		}
		d.contents.notes = append(d.contents.notes, fmt.Sprintf("the table ends before line %d: %s", line, quote(text)))
		break
	}
	return nil
}
