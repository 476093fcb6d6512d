package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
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
func splitSample(text []byte, sep separator, limit int) (records []record, _ error) {
	width, cells := 0, 0
	for i, line := 0, 1; i < len(text) && len(records) < limit && cells <= 2*maxColumns; {
		r := record{start: i, end: lineEnd(text, i), line: line}
		if !sep.blank(text, i) {
			var err error
			r.cells, r.end, err = sep.split(make([]cell, 0, width), text, i)
			if errors.Is(err, errTooWide) {
				return nil, fmt.Errorf("line %d: %w", line, err)
			} else if err != nil { // perhaps a title with one quotation mark
				r.end = lineEnd(text, i)
				r.cells = []cell{{text: text[i : r.end-1]}}
			}
			r.comment, width, cells = startsComment(text[i:]), len(r.cells), cells+len(r.cells)
			if records = append(records, r); err != nil && len(records) > maxPreamble {
				break
			}
		}
		line += countLines(text[i:r.end])
		i = r.end
	}
	return records, nil
}

// startsComment reports whether a line starts as a comment does, rather than
// with a spreadsheet's error value.
func startsComment(line []byte) bool {
	if line[0] != '#' {
		return false
	}
	return !slices.ContainsFunc([]string{"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NULL!", "#n/a"},
		func(e string) bool { return bytes.HasPrefix(line, []byte(e)) })
}

// usualWidth returns the width of the records that hold the most numbers, and a
// score of how well the split explains the text. It looks at a bounded number
// of cells in each record.
func usualWidth(records []record) (width int, score float64) {
	const cellsSeen = 64
	scores := map[int]float64{}
	for _, r := range records {
		if r.comment {
			continue
		}
		seen, sum := r.cells[:min(len(r.cells), cellsSeen)], 0.0
		for _, c := range seen {
			switch {
			case isValue(c.text):
				sum++
			case isTwoNumbers(c.text):
				sum -= 2
			}
		}
		const forBeingThere = 0.01 // decides among tables with few numbers
		w := len(r.cells)
		if scores[w] += sum*float64(w)/float64(len(seen)) + forBeingThere*float64(min(w-1, 1)); width == 0 || scores[w] >= scores[width] {
			width = w
		}
	}
	return width, scores[width]
}

// isValue reports whether text is a number or a written mark for a missing one.
func isValue(text []byte) bool {
	return len(text) > 1 && new(spelling).isMissing(text) || number.Resembles(text)
}

// isTwoNumbers reports whether text ends in two numbers, as the middle cell of
// 1,5;2,5 does when split at its commas. After a word, one space is not enough.
func isTwoNumbers(text []byte) bool {
	parts := bytes.FieldsFunc(text, func(r rune) bool { return r == ';' || r == '\t' || r == ' ' || r == '|' })
	n := len(parts)
	if n < 2 || !isValue(parts[n-1]) || !isValue(parts[n-2]) {
		return false
	}
	return isValue(parts[0]) || !bytes.HasSuffix(text, slices.Concat(parts[n-2], []byte(" "), parts[n-1]))
}

// detectSeparator returns the separator that finds the most numbers in rows of
// one width.
func detectSeparator(text []byte) separator {
	if hint, ok := bytes.CutPrefix(text, []byte("sep=")); ok && bytes.ContainsAny(hint[:1], ",;|:\t") {
		return separator(hint[0]) // Excel's way to say it
	}
	candidates := slices.DeleteFunc([]separator{'\t', ';', ',', '|', aligned}, func(s separator) bool {
		return bytes.IndexByte(text, byte(s)) < 0 && (s != aligned || bytes.IndexByte(text, '\t') < 0)
	})
	if len(candidates) == 1 {
		return refine(text, candidates[0])
	}
	best, bestScore := separator(','), math.Inf(-1)
	for _, sep := range candidates {
		records, err := splitSample(text, sep, 2*maxPreamble)
		if err != nil {
			return sep // and meet the error again
		}
		_, score := usualWidth(records)
		if sep == aligned && score > 0 {
			score /= 2 // spaces are also found inside labels and after other separators
		}
		if score > bestScore {
			best, bestScore = sep, score
		}
	}
	return refine(text, best)
}

// refine turns aligned into gapped where more lines then have the usual width,
// as they do when names or labels have spaces in them.
func refine(text []byte, sep separator) separator {
	if sep != aligned {
		return sep
	}
	regular := func(sep separator) (lines int) {
		records, _ := splitSample(text, sep, 2*maxPreamble) // an error comes again with the layout
		width, score := usualWidth(records)
		for _, r := range records {
			if len(r.cells) != width || r.comment {
				continue
			}
			if lines++; width < 2 || score < 1 || slices.ContainsFunc(r.cells, isJoined) {
				return 0
			}
			if isSpacedHeader(r.cells) { // its extra words may just match those of the labels
				lines++
			}
		}
		return lines
	}
	if lines := regular(gapped); lines > 0 && lines > regular(aligned) {
		return gapped
	}
	return aligned
}

// isSpacedHeader reports whether cells are all words, and one has a space in it.
func isSpacedHeader(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(c cell) bool { return isValue(c.text) }) &&
		slices.ContainsFunc(cells, func(c cell) bool { return !c.quoted && bytes.Contains(c.text, []byte(" ")) })
}

// isJoined reports whether a cell ends in a value that is a cell of its own, as
// in "1 2" or "p 1.5" but not in "Site 1".
func isJoined(c cell) bool {
	i := bytes.LastIndexByte(c.text, ' ')
	return i >= 0 && (isTwoNumbers(c.text) || isValue(c.text[i+1:]) && bytes.ContainsAny(c.text[i+1:], ".,-"))
}

// detectStyle returns the style of the numbers in rows.
func detectStyle(rows []record, sep separator) (number.Style, error) {
	var e number.Evidence
	for _, r := range rows {
		for _, c := range r.cells {
			e.Add(c.text)
		}
	}
	style, doubt := e.Style()
	if doubt != nil && sep == ';' { // which goes with the decimal comma
		holds := func(r record) bool {
			return slices.ContainsFunc(r.cells, func(c cell) bool { return bytes.Equal(c.text, doubt) })
		}
		return style, fmt.Errorf("line %d: %s", rows[slices.IndexFunc(rows, holds)].line, ambiguity(doubt))
	}
	return style, nil
}

// profileRows profiles the first width columns of rows.
func profileRows(rows []record, width int, s *spelling) []profile {
	profiles := make([]profile, width)
	for _, r := range rows {
		for c := range min(width, len(r.cells)) {
			p := &profiles[c]
			if x, _ := s.count(&p.tally, r.cells[c].text); !math.IsNaN(x) {
				p.see(x)
			}
		}
	}
	return profiles
}
