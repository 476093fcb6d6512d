package table

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/goppca/goppca/internal/table/number"
)

// A piece is one worker's share of a batch of text. Its line numbers count from
// its own start, and its errors continue a message that has named the line.
type piece struct {
	*textDecoder // for reading only
	text         []byte
	to           []target
	block        *Block
	first        int // the row of the block to start at

	rows, lines, used int // parsed so far
	jumps             []jump
	tallies           []watchTally
	err               error // about the record at used

	_ [64]byte // keeps the workers' counters in separate cache lines
}

// A jump gives the line of a row that does not follow on from the row before.
type jump struct{ row, line int }

type watchTally struct {
	tally
	column, badLine int
}

// errWidth stands for a record with too few or too many cells.
var errWidth = errors.New("wrong width")

func (p *piece) parse() {
	for c, t := range p.to {
		if t.watch != nil {
			p.tallies = append(p.tallies, watchTally{column: c})
		}
	}
	quotes := bytes.IndexByte(p.text, '"') >= 0
	for offset := -1; p.used < len(p.text); {
		if p.passOver() {
			p.used = lineEnd(p.text, p.used)
			p.lines++
			continue
		}
		next, err := p.parseRow()
		if err != nil {
			p.err = p.explain(err)
			return
		}
		if p.lines-p.rows != offset {
			p.jumps, offset = append(p.jumps, jump{p.rows, p.lines}), p.lines-p.rows
		}
		if p.lines++; quotes && !p.sheet {
			p.lines += countLines(p.text[p.used : next-1])
		}
		p.rows, p.used = p.rows+1, next
	}
}

// passOver reports whether the next line is blank, a comment or the header again.
func (p *piece) passOver() bool {
	text := p.text[p.used:]
	if p.header != nil && text[0] == p.header[0] && bytes.HasPrefix(text, p.header) {
		return true
	}
	if text[0] > '#' && text[0] != byte(p.sep) {
		return false
	}
	line := text[:lineEnd(text, 0)]
	if p.sep.blank(line, 0) {
		// Bare separators are a row of missing values, as pandas writes one,
		// unless the table's rows have labels.
		return p.sep == aligned || p.labelled || bytes.Count(line, []byte{byte(p.sep)}) < max(1, p.width-1)
	}
	if !startsComment(line) {
		return false
	}
	cells, _, err := p.sep.split(nil, line, 0)
	var t tally
	for c, cell := range cells[:min(len(cells), p.width)] {
		if p.to[c].feature >= 0 {
			p.count(&t, cell.text)
		}
	}
	// A label may start with #, but then the line is a full row.
	return p.to[0].feature >= 0 || err == nil && (len(cells) < p.width || t.numbers <= t.texts)
}

// parseRow parses the next record and returns the start of the one after.
func (p *piece) parseRow() (next int, err error) {
	b, i, row := p.text, p.used, p.block.row(p.first+p.rows)
	watch, last := 0, false
	for c := 0; c < p.width; c++ {
		if last {
			return 0, errWidth
		}
		if run := p.runs[c]; run > 0 {
			var n int
			j := p.to[c].feature
			if n, i, last = number.ScanCells(row[j:j+run], b, i, byte(p.sep), p.Point); n == run || last {
				c += n - 1
				continue
			}
			c += n
		}
		var cell cell
		if cell, i, last, err = p.sep.cell(b, i); err != nil {
			return 0, err
		}
		if p.sep == aligned && len(cell.text) == 0 && !cell.quoted {
			return 0, errWidth
		}
		if err := p.store(c, cell.text, row, &watch); err != nil {
			return 0, err
		}
	}
	for !last {
		var cell cell
		if cell, i, last, err = p.sep.cell(b, i); err != nil || len(cell.text) > 0 {
			return 0, errWidth
		}
	}
	return i, nil
}

// store puts the text of column c in its place. watch is the index of the next
// of p.tallies.
func (p *piece) store(c int, text []byte, row []float64, watch *int) error {
	t := p.to[c]
	if t.label >= 0 {
		p.block.Labels[t.label][p.first+p.rows] = string(text)
	}
	var x float64
	var ok bool
	switch {
	case t.watch != nil:
		w := &p.tallies[*watch]
		*watch++
		if x, ok = p.count(&w.tally, text); !ok && w.firstBad == nil {
			w.firstBad, w.badLine = p.badCell(c, text), p.lines
		}
	case t.feature >= 0:
		if x, ok = p.value(text); !ok {
			return p.badCell(c, text)
		}
	}
	if t.feature >= 0 {
		row[t.feature] = x
	}
	return nil
}

func (p *piece) badCell(c int, text []byte) error {
	if p.names == nil || p.names[c] == "" {
		return fmt.Errorf(", column %d: %s", c+1, p.complaint(text))
	}
	return fmt.Errorf(", column %s: %s", quote(p.names[c]), p.complaint(text))
}

// explain returns the first thing to put right in the record that gave err.
func (p *piece) explain(err error) error {
	cells, next, splitErr := p.sep.split(nil, p.text, p.used)
	switch {
	case splitErr != nil:
		return fmt.Errorf(": %w", splitErr)
	case len(cells) < p.width && next == len(p.text) && p.buffer.bare:
		return fmt.Errorf(": the file ends in the middle of a row, after %d of %d cells", len(cells), p.width)
	case len(cells) < p.width || filled(cells[p.width:]) > 0:
		return fmt.Errorf(" has %d cells where the table has %d: %s; correct it, or pass over it with --skip",
			len(cells), p.width, quote(bytes.TrimSpace(p.text[p.used:next])))
	case p.width > 1 && p.holdsNoNumber(cells):
		return fmt.Errorf("%w; if the whole line is a heading or units, pass over it with --skip", err)
	}
	return err
}

func (p *piece) holdsNoNumber(cells []cell) bool {
	var t tally
	for _, c := range cells {
		p.count(&t, c.text)
	}
	return t.numbers == 0
}
