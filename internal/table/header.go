package table

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/goppca/goppca/internal/table/number"
)

// maxPreamble is the number of lines in which the header is sought.
const maxPreamble = 200

// A layout is where the table lies in a text, and how it is written.
type layout struct {
	sep      separator
	comments commentRule
	spelling
	width    int      // the cells that a row must have; any more must be empty
	names    []string // or nil
	header   []byte   // the line of names, unless a row could equal it
	labelled bool     // some column holds text or an index
	start    int      // of the first row, in the text
	profiles []profile
	notes    []string
}

// A finder works out a layout from the first lines of a text.
type finder struct {
	layout
	opt     *Options
	text    []byte
	records []record
	numeric []bool // per column, as the rows well below any header show…
	wordy   bool   // …or all of them, as none is
}

func findLayout(text []byte, opt *Options, sheet bool) (*layout, error) {
	f := &finder{opt: opt, text: text}
	if f.sep = (separator{opt.Separator, opt.Unquoted}); opt.Separator == 0 {
		f.sep = detectSeparator(text, opt)
	}
	f.comments, f.spelling = newCommentRule(text, opt), spelling{number.Style{Point: '.', Grouped: true}, opt.NA, opt.Strip, sheet}
	var err error
	if f.records, err = splitSample(text, f.sep, f.comments, 10*maxPreamble); err != nil {
		return nil, err
	}
	f.comments.learn(f.records, f.sep)
	if f.width = usualWidth(f.records); f.width == 0 {
		return nil, ErrNoRows
	}
	f.findNumeric()
	first, err := f.findHeader()
	if err != nil {
		return nil, err
	}
	if first == len(f.records) {
		return nil, ErrNoRows
	}
	rows := slices.DeleteFunc(f.records[first:], func(r record) bool { return len(r.cells) < f.width || r.comment || isTotal(r.cells) })
	if f.Point = opt.Decimal; f.Point == 0 {
		if f.Style, err = detectStyle(rows, f.wanted(), f.sep, sheet); err != nil {
			return nil, err
		}
	}
	for len(rows) > 1 && f.sort(rows[len(rows)-1]).numbers == 0 && isNote(rows[len(rows)-1].cells, f.width, func(c int) bool { return !f.numeric[c] }) {
		rows = rows[:len(rows)-1]
	}
	f.profiles = f.profileRows(rows, f.width)
	for c := 1; c < f.width && opt.Transpose; c++ {
		f.profiles[c].coded = false // that is some row's doing
	}
	markCodes(f.profiles, len(rows) > 0 && slices.ContainsFunc(rows[0].cells, func(c cell) bool { return !c.quoted && number.Resembles(c.text) }))
	for c := range f.profiles {
		f.labelled = f.labelled || whyLabel(f.profiles, f.names, c) != ""
	}
	return &f.layout, nil
}

// wanted returns the columns that the options leave free to be features.
func (f *finder) wanted() (columns []int) {
	dir, aside := new(directory), make([]bool, f.width)
	if f.opt.Features != nil || f.opt.ID != nil || f.opt.Drop != nil {
		dir.names, _ = columnNames(f.names, f.width)
	}
	if found, absent := dir.findAll(f.opt.Features); len(found) > 0 && absent == nil && !f.opt.Transpose {
		return found
	}
	for _, item := range slices.Concat(f.opt.ID, f.opt.Drop) {
		for _, c := range dir.choose(item) {
			aside[c] = true
		}
	}
	for c := range aside {
		if !aside[c] {
			columns = append(columns, c)
		}
	}
	return columns
}

// findNumeric finds the columns that hold numbers, going by the later rows of
// the usual width, since the earlier may be titles and headers.
func (f *finder) findNumeric() {
	var rows []record
	for _, r := range f.records {
		if len(r.cells) == f.width && !r.comment {
			rows = append(rows, r)
		}
	}
	f.numeric = make([]bool, f.width)
	for c, p := range f.profileRows(rows[len(rows)/2:], f.width) {
		f.numeric[c] = p.texts == 0 && p.numbers > 0 || p.numeric()
	}
	if f.wordy = !slices.Contains(f.numeric, true); f.wordy { // then a row of text comes first, if any does
		f.numeric = slices.Repeat([]bool{true}, f.width)
	}
}

// valuesSeen bounds the cells of a record that are looked at to tell a heading from a row.
const valuesSeen = 1 << 10

// sort tallies the first cells that a record has in the numeric columns. A record one
// cell short is taken to lack the first.
func (f *finder) sort(r record) (t tally) {
	shift := 0
	if len(r.cells) == f.width-1 {
		shift = 1
	}
	for c, cell := range r.cells {
		if t.numbers+t.texts < valuesSeen && (c+shift >= f.width || f.numeric[c+shift]) {
			f.count(&t, cell)
		}
	}
	return t
}

// isWords reports whether a record has text where rows have numbers.
func (f *finder) isWords(r record) bool {
	t := f.sort(r)
	return t.texts > t.numbers || t.texts > 0 && t.texts == t.numbers && t.fractions == 0
}

// spans reports whether a record has a cell for each column, allowing for R's
// short header and for empty cells at the end.
func (f *finder) spans(r record) bool {
	return len(r.cells) >= f.width-1 && filled(r.cells[min(f.width, len(r.cells)):]) == 0
}

// coverage returns the number of distinct texts in a record.
func coverage(r record) int {
	distinct := make(map[string]bool, len(r.cells))
	for _, c := range r.cells {
		distinct[string(c.text)] = true
	}
	delete(distinct, "")
	return len(distinct)
}

// findHeader sets the names and the start of the rows, and returns the index of
// the first record after the header.
func (f *finder) findHeader() (first int, err error) {
	header, solid := f.findWords()
	switch {
	case f.opt.Header == WithoutHeader:
		header, solid = -1, slices.IndexFunc(f.records, func(r record) bool { return !r.comment })
	case header >= 0:
	case solid == len(f.records):
		return 0, ErrNoRows
	default:
		if header, solid, err = f.findUnusual(solid); err != nil {
			return 0, err
		}
	}
	top := solid
	if first = solid; header >= 0 {
		top, first = header, header+1
		if err := f.setNames(f.records[header], f.records[first:]); err != nil {
			return 0, err
		}
		f.start = f.records[header].end
	} else if first > 0 {
		f.start = f.records[first].start
	}
	if top > 0 {
		f.notes = append(f.notes, fmt.Sprintf("the table starts at line %d", f.records[top].line))
	}
	if header < 0 || f.wordy || f.opt.Transpose { // there a second heading is a label
		return first, nil
	}
	return f.passHeadings(first)
}

// findWords returns the first record that is clearly a row of numbers, and the
// best header of words above it, or -1.
func (f *finder) findWords() (header, solid int) {
	header, best := -1, 0
	for i, r := range f.records {
		if r.comment || !f.spans(r) {
			continue
		}
		t, n := f.sort(r), filled(r.cells)
		switch {
		case f.isWords(r):
			// A title padded with separators fills few cells.
			c, afterGap := coverage(r), i > 0 && f.records[i-1].end < r.start
			if (c > best || c == best && afterGap) && 2*n > f.used() && (header < 0 || !f.isUnits(r)) {
				header, best = i, c
			}
		case len(r.cells) < f.width && n <= 2: // a setting and its value, or the table's dimensions
		case t.numbers > 0 && (n > 2 || n >= f.used()), header >= 0 && 2*best > f.used() && t.numbers > 0:
			return header, i
		}
	}
	for i, r := range f.records { // every row is sparse
		if len(r.cells) == f.width && !r.comment && !f.isWords(r) {
			return header, i
		}
	}
	return header, len(f.records)
}

// used returns the number of columns up to the last numeric one.
func (f *finder) used() int {
	n := f.width
	for !f.numeric[n-1] {
		n--
	}
	return n
}

// findUnusual deals with a text that has no plain header of words: it has one
// of numbers, a sparse one, one inside a comment, or none. It returns the
// header or -1, and the first row.
func (f *finder) findUnusual(solid int) (header, first int, err error) {
	isRow := func(r record) bool { return len(r.cells) == f.width && !r.comment && f.sort(r).texts == 0 }
	for first = solid; first > 0 && isRow(f.records[first-1]); {
		first-- // a row with few values
	}
	if first > 0 && f.givesDimensions(f.records[first-1], f.records[first:]) {
		return -1, first, nil
	}
	if first > 0 && !f.records[first-1].comment && len(f.records[first-1].cells) == f.width-1 && f.sort(f.records[first-1]).numbers > 0 {
		first-- // R's header, or a short row
	}
	named, err := f.isNumericHeader(f.records[first], f.records[first+1:])
	if named || err != nil {
		return first, first + 1, err
	}
	if first == 0 {
		return -1, 0, nil
	}
	switch above := &f.records[first-1]; {
	case above.comment:
		if f.uncomment(above) {
			return first - 1, first, nil
		}
	case filled(above.cells) <= 1 && f.sort(*above).numbers == 0: // a title
	case len(above.cells) == f.width && f.isWords(*above):
		return first - 1, first, nil
	default:
		return 0, 0, f.mismatch(*above)
	}
	return -1, first, nil
}

// givesDimensions reports whether a record counts the rows and the numbers in
// each, as word vectors start.
func (f *finder) givesDimensions(r record, rows []record) bool {
	if len(r.cells) != 2 || f.opt.Header == WithHeader {
		return false
	}
	n, _ := f.value(r.cells[0])
	d, _ := f.value(r.cells[1])
	return (d == float64(f.width-1) || d == float64(f.sort(rows[0]).numbers)) && (f.width > 3 || n == float64(len(rows)))
}

// uncomment reports whether a comment holds a header, as NumPy writes one, and if
// so leaves the names in it.
func (f *finder) uncomment(r *record) bool {
	cells, _, err := f.sep.split(nil, bytes.TrimLeft(f.text[r.start:r.end], string(f.comments.mark)), 0)
	if err != nil || len(cells) != f.width || !f.isWords(record{cells: cells}) {
		return false
	}
	if len(cells[0].text) > 0 { // otherwise # is itself the name of a column of row numbers
		r.cells = cells
	}
	return true
}

func (f *finder) mismatch(r record) error {
	return fmt.Errorf("line %d has %d cells, but the rows below have %d when split at %v; correct it, give --sep, or pass over it with --skip %[1]d",
		r.line, len(r.cells), f.width, f.sep)
}

// setNames takes the names from a header.
func (f *finder) setNames(h record, below []record) error {
	if f.isWords(h) && countLines(f.text[h.start:h.end]) == 1 {
		f.header = bytes.Clone(f.text[h.start:h.end])
	}
	for _, c := range h.cells[:min(len(h.cells), f.width)] {
		f.names = append(f.names, string(c.text))
	}
	rows := slices.DeleteFunc(slices.Clone(below), func(r record) bool { return len(r.cells) != f.width || r.comment })
	empty := func(c int) bool {
		return !slices.ContainsFunc(rows, func(r record) bool { return len(r.cells[c].text) > 0 })
	}
	switch {
	case len(f.names) == f.width:
	case empty(f.width-1) && !hasQuotedCount(rows):
		f.names = append(f.names, "")
	case f.hasRowNames(rows):
		f.names = slices.Insert(f.names, 0, "")
	default:
		return f.mismatch(h)
	}
	for f.width > 1 && f.names[f.width-1] == "" && empty(f.width-1) {
		f.width--
	}
	f.names = f.names[:f.width]
	return nil
}

// hasRowNames reports whether the first column could be R's row names: text, or
// whole numbers that are quoted, rise, or are too many to be distinct by chance.
func (f *finder) hasRowNames(rows []record) bool {
	p := f.profileRows(rows, 1)[0]
	var column record
	for _, r := range rows {
		column.cells = append(column.cells, r.cells[0])
	}
	return !p.numeric() || p.whole() && (p.rises() || p.values == 1 || hasQuotedCount(rows) || len(rows) >= 10 && coverage(column) == len(rows))
}

// hasQuotedCount reports whether rows start with a number in quotes, as R writes
// its row names and not its values.
func hasQuotedCount(rows []record) bool {
	if len(rows) == 0 {
		return false
	}
	c := rows[0].cells
	return c[0].quoted && number.Resembles(c[0].text) && !slices.ContainsFunc(c[1:], func(c cell) bool { return c.quoted && number.Resembles(c.text) })
}
