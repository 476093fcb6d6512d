package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/goppca/goppca/internal/table/number"
)

// A piece is one worker's share of a batch of text. Its line numbers count from
// its own start, and its errors continue a message that has named the line.
type piece struct {
	*textDecoder // for reading only
	text         []byte
	block        *Block
	first        int  // the row of the block to start at
	room         int  // the rows from there that are the piece's
	last         bool // no more text is worth waiting for, to close a quotation

	rows, lines, used int // parsed so far
	jumps             []jump
	faults            []fault
	tallies           []watchTally
	passed            passedLines
	sums              columnSums
	err               error // about the record at used

	_ [64]byte // keeps the workers' counters in separate cache lines
}

// A jump gives the line of a row that does not follow on from the row before.
type jump struct{ row, line int }

type fault struct {
	jump
	err error
}

// passedLines counts the lines within a table that someone might take for rows.
type passedLines struct{ count, first int }

func (l *passedLines) add(count, first int) {
	if l.count == 0 {
		l.first = first
	}
	l.count += count
}

type watchTally struct {
	tally
	column, badLine int
}

var (
	errWidth  = errors.New("wrong width") // stands for a record with too few or too many cells
	errNoRoom = errors.New("no room")     // short rows have filled the piece's part of the block
)

func (p *piece) parse() {
	for c, t := range p.to {
		if t.watch != nil {
			p.tallies = append(p.tallies, watchTally{column: c})
		}
	}
	quotes := bytes.IndexByte(p.text, '"') >= 0
	var kept []byte
	if p.block.verbatim {
		kept = bytes.Clone(p.text)
	}
	for offset := -1; p.used < len(p.text); {
		if pass, notable := p.passOver(); pass {
			if notable {
				p.passed.add(1, p.lines)
			}
			p.used = lineEnd(p.text, p.used)
			p.lines++
			continue
		}
		if p.rows == p.room {
			p.err = errNoRoom
			return
		}
		next, err := p.parseRow()
		if err != nil {
			if err = p.explain(err); !p.keepGoing || errors.Is(err, errOpenQuote) && !p.last {
				p.err = err
				return
			}
			next = p.markRow(err)
		}
		p.sums.add(p.block.row(p.first + p.rows))
		if kept != nil {
			p.block.records[p.first+p.rows] = verbatim{kept[p.used:next], p.textDecoder}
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

// passOver reports whether the next line is blank, a comment or the header again,
// and if so whether someone might take it for a row.
func (p *piece) passOver() (pass, notable bool) {
	text := p.text[p.used:]
	if p.header != nil && text[0] == p.header[0] && bytes.HasPrefix(text, p.header) {
		return true, false
	}
	if text[0] > '#' && text[0] != p.sep.mark && !bytes.HasPrefix(text, p.comments.mark) {
		return false, false
	}
	line := text[:lineEnd(text, 0)]
	switch {
	case p.isBareRow(line):
		return p.labelled, true
	case p.sep.blank(line, 0):
		return true, p.sheet && len(line) == 1
	case p.comments.starts(line):
		cells, _, err := p.sep.split(nil, line, 0)
		if r := (record{cells: cells}); err == nil && len(cells) >= p.width && filled(cells[p.width:]) == 0 {
			return !p.comments.isRow(r), r.values() > 0
		}
		return true, false
	}
	return false, false
}

// isBareRow reports whether line is a row of empty cells. That is how pandas
// writes missing values, and how a spreadsheet writes a gap.
func (l *layout) isBareRow(line []byte) bool {
	return !l.sep.spaced() && l.sep.blank(line, 0) &&
		(bytes.Count(line, []byte{l.sep.mark}) >= max(1, l.width-1) || l.width == 1 && line[0] == '"')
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
			if n, i, last = number.ScanCells(row[j:j+run], b, i, p.sep.mark, p.Point); n == run || last {
				c += n - 1
				continue
			}
			c += n
		}
		if p.sep.spaced() && b[p.sep.skipPadding(b, i)] == '\n' {
			return 0, errWidth
		}
		var cell cell
		if cell, i, last, err = p.sep.cell(b, i); err != nil {
			return 0, err
		}
		if err := p.store(c, cell, row, &watch); err != nil {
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

// markRow makes the next record a row of missing values and a fault, and returns
// the start of the one after.
func (p *piece) markRow(cause error) (next int) {
	cells, next, err := p.sep.split(nil, p.text, p.used)
	if err != nil {
		next = lineEnd(p.text, p.used)
	}
	for c, t := range p.to {
		switch {
		case t.feature >= 0:
			p.block.row(p.first + p.rows)[t.feature] = math.NaN()
		case t.label >= 0 && c < len(cells):
			p.block.Labels[t.label][p.first+p.rows] = string(cells[c].whole)
		case t.label >= 0:
			p.block.Labels[t.label][p.first+p.rows] = ""
		}
	}
	p.faults = append(p.faults, fault{jump{p.rows, p.lines}, cause})
	return next
}

// store puts the text of column c in its place. watch is the index of the next
// of p.tallies.
func (p *piece) store(c int, cell cell, row []float64, watch *int) error {
	t := p.to[c]
	if t.label >= 0 {
		p.block.Labels[t.label][p.first+p.rows] = string(cell.whole)
	}
	var x float64
	var ok bool
	switch {
	case t.watch != nil:
		w := &p.tallies[*watch]
		*watch++
		if x, ok = p.count(&w.tally, cell); !ok && w.firstBad == nil {
			w.firstBad, w.badLine = p.badCell(c, cell.text), p.lines
		}
	case t.feature >= 0:
		if x, ok = p.value(cell); !ok {
			return p.badCell(c, cell.text)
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
		return fmt.Errorf(": the file ends in the middle of a row, after %d of %d cells; if that is no row, pass over it with --skip", len(cells), p.width)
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
		p.count(&t, c)
	}
	return t.numbers == 0
}
