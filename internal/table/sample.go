package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/goppca/goppca/internal/table/number"
)

// A record is a line of the sample that is not blank, split into cells.
type record struct {
	cells      []cell
	start, end int // in the text
	line       int
	comment    bool
}

// splitSample returns up to limit records, and fewer of very many cells. It takes
// a line with a quoting fault as one cell, which the reading proper will report.
func splitSample(text []byte, sep separator, comments commentRule, limit int) (records []record, _ error) {
	width, cells := 0, 0
	for i, line := 0, 1; i < len(text) && len(records) < limit && cells <= 2*maxColumns; {
		r := record{start: i, end: lineEnd(text, i), line: line, comment: comments.starts(text[i:])}
		if !sep.blank(text, i) {
			within := text
			if r.comment {
				within = text[:r.end]
			}
			var err error
			r.cells, r.end, err = sep.split(make([]cell, 0, cmp.Or(width, 1+min(maxColumns, bytes.Count(text[i:r.end], []byte{sep.mark})))), within, i)
			if errors.Is(err, errTooWide) {
				return nil, fmt.Errorf("line %d: %w", line, err)
			} else if err != nil { // perhaps a title with one quotation mark
				r.end = lineEnd(text, i)
				r.cells = []cell{{text: text[i : r.end-1]}}
			}
			width, cells = len(r.cells), cells+len(r.cells)
			if records = append(records, r); err != nil && len(records) > maxPreamble {
				break
			}
		}
		line += countLines(text[i:r.end])
		i = r.end
	}
	return records, nil
}

// cellsSeen bounds the cells of a record that are looked at to judge a split.
const cellsSeen = 64

// values returns the number of a record's first cells that are values.
func (r record) values() (n int) {
	for _, c := range r.cells[:min(len(r.cells), cellsSeen)] {
		if isValue(c.text) {
			n++
		}
	}
	return n
}

// usualWidth returns the width of the records that hold the most values.
func usualWidth(records []record) (width int) {
	const forBeingThere = 0.01 // decides among tables with few values
	scores := map[int]float64{}
	for _, r := range records {
		if w := len(r.cells); !r.comment {
			if scores[w] += float64(r.values()*w)/float64(min(w, cellsSeen)) + forBeingThere*float64(min(w-1, 1)); width == 0 || scores[w] >= scores[width] {
				width = w
			}
		}
	}
	return width
}

// isValue reports whether text is a number or a written mark for a missing one.
func isValue(text []byte) bool {
	return len(text) > 1 && new(spelling).isMissing(text) || number.Resembles(text)
}

// detectSeparator returns the separator on which the lines agree best. Of equals
// it takes the one that is rarest within a cell.
func detectSeparator(text []byte, opt *Options) separator {
	if hint, ok := bytes.CutPrefix(text, []byte("sep=")); ok && bytes.ContainsAny(hint[:1], ",;|:\t") {
		return separator{hint[0], opt.Unquoted} // Excel's way to say it
	}
	has := func(c byte) bool { return bytes.IndexByte(text, c) >= 0 }
	var candidates []separator
	for _, mark := range []byte{'\t', ';', ',', '|', aligned, gapped} {
		if has(mark) || mark == aligned && has('\t') || mark == gapped && has(' ') {
			candidates = append(candidates, separator{mark, opt.Unquoted})
		}
		if mark == '\t' && has(mark) && has('"') { // many writers of tabs know no quoting
			candidates = append(candidates, separator{mark, true})
		}
	}
	if len(candidates) == 1 {
		return candidates[0]
	}
	best, bestScore := separator{',', opt.Unquoted}, -1.0
	for _, sep := range candidates {
		records, err := splitSample(text, sep, newCommentRule(text, opt), 2*maxPreamble)
		if err != nil {
			return sep // and meet the error again
		}
		if score := agreement(text, records, sep); score > bestScore {
			best, bestScore = sep, score
		}
	}
	return best
}

// agreement scores a split by the rows of the usual width: one for each digit in
// them, and one more where it falls in a value. A header that fits multiplies it,
// and digits left over below divide it, as what was split may be only a preamble.
func agreement(text []byte, records []record, sep separator) (score float64) {
	records = slices.DeleteFunc(records, func(r record) bool { return r.comment })
	width, header := usualWidth(records), 0.0
	below := 0.0 // digits since the last row
	for i, r := range records {
		digits := float64(1 + countDigits(text[r.start:r.end]))
		below += digits
		if len(r.cells) != width || slices.ContainsFunc(r.cells[:min(width, cellsSeen)], sep.missed) {
			continue
		}
		if r.values() == 0 || width == 1 {
			score += 0.01 * float64(min(width-1, 1))
			continue
		}
		if header == 0 {
			header = fitOfHeader(records[:i], width, sep)
		}
		seen, inValues := 1, 1
		for _, c := range r.cells[:min(width, cellsSeen)] {
			n := countDigits(c.text)
			if seen += n; isValue(c.text) {
				inValues += n
			}
		}
		score, below = score+digits*(1+float64(inValues)/float64(seen)), 0
	}
	return score * max(1, header) * score / (1e-9 + score + 2*below)
}

// fitOfHeader returns what the last line above the rows adds to a split, as a factor.
func fitOfHeader(above []record, width int, sep separator) float64 {
	if len(above) == 0 {
		return 1
	}
	switch cells := above[len(above)-1].cells; {
	case len(cells) == width && sep.mark == gapped && slices.ContainsFunc(cells, func(c cell) bool { return !c.quoted && bytes.Contains(c.text, []byte(" ")) }):
		return 2 // its extra words may just match those of the labels
	case len(cells) == width:
		return 1.5
	case len(cells) == width-1 && width > 2: // as R writes it
		return 1.25
	}
	return 1
}

// missed reports whether a cell shows a separator that s has passed by: a tab, a
// comma before a space, or a lone space before a number, as in "1 2" or "p 1.5"
// but not in "Site 1".
func (s separator) missed(c cell) bool {
	i := bytes.LastIndexByte(c.text, ' ')
	switch {
	case c.quoted:
		return false
	case s.mark == gapped && i >= 0 && isValue(c.text[i+1:]):
		return bytes.ContainsAny(c.text[i+1:], ".,-") || isValue(bytes.Fields(c.text)[0])
	}
	return bytes.IndexByte(c.text, '\t') >= 0 || s.spaced() && len(c.text) > 1 && bytes.ContainsAny(c.text[len(c.text)-1:], ",;")
}

func countDigits(text []byte) (n int) {
	for _, c := range text {
		if c-'0' <= 9 {
			n++
		}
	}
	return n
}
