package table

import (
	"bytes"
	"errors"
	"fmt"
)

// A separator splits text into cells. The text always ends with a line feed.
type separator struct {
	mark     byte
	unquoted bool // a quotation mark is a character like any other
}

// The marks that stand for white space.
const (
	aligned = ' '  // any run of spaces and tabs
	gapped  = '\v' // the same, except that a lone space is part of a cell
)

// spaced reports whether s is white space, which cannot mark an empty cell.
func (s separator) spaced() bool { return s.mark == aligned || s.mark == gapped }

// ends reports whether white space at b[i] ends a cell.
func (s separator) ends(b []byte, i int) bool {
	return s.spaced() && s.pads(b[i]) && (s.mark == aligned || b[i] != ' ' || s.pads(b[i+1]))
}

var (
	errOpenQuote  = errors.New("a quotation mark is opened and never closed; if it is part of the text, give --quote none")
	errStrayQuote = errors.New("a quotation mark is opened and not closed at the end of a cell; if it is part of the text, give --quote none")
)

// A cell is one field of a record.
type cell struct {
	text   []byte // without quotes or surrounding space
	whole  []byte // what stood between the quotes, or else text
	quoted bool
}

func (s separator) String() string {
	switch s.mark {
	case ',':
		return "commas"
	case ';':
		return "semicolons"
	case '\t':
		return "tabs"
	case aligned, gapped:
		return "spaces"
	}
	return quote(string(s.mark))
}

// pads reports whether c is space around a cell.
func (s separator) pads(c byte) bool { return c == ' ' || c == '\r' || c == '\t' && s.mark != '\t' }

func (s separator) skipPadding(b []byte, i int) int {
	for s.pads(b[i]) {
		i++
	}
	return i
}

// cell reads the cell at b[i], and returns the start of the next cell or, if it
// is the last of its record, of the next record.
func (s separator) cell(b []byte, i int) (c cell, next int, last bool, err error) {
	i = s.skipPadding(b, i)
	start := i
	if b[i] == '"' && !s.unquoted {
		within := b
		if s.spaced() { // a list of words has " among them, and no cell of several lines
			within = b[:lineEnd(b, i)]
		}
		if text, end, closed := unquote(within, i); closed {
			c.whole, c.quoted, i = text, true, end
		} else if !s.spaced() {
			return c, len(b), true, errOpenQuote
		}
	}
	rest := i
	for b[i] != s.mark && b[i] != '\n' && !s.ends(b, i) {
		i++
	}
	if after := bytes.TrimSpace(b[rest:i]); !c.quoted {
		c.whole = after
	} else if len(after) > 0 {
		if bytes.IndexByte(c.whole, '\n') >= 0 {
			return c, len(b), true, errStrayQuote
		}
		c = cell{whole: bytes.TrimSpace(b[start:i])} // the quotes are part of the text
	}
	if c.text = c.whole; c.quoted {
		c.text = bytes.TrimSpace(c.whole)
	}
	if !s.spaced() {
		return c, i + 1, b[i] == '\n', nil
	}
	if i = s.skipPadding(b, i); b[i] == '\n' {
		return c, i + 1, true, nil
	}
	return c, i, false, nil
}

// unquote reads the quoted text at b[i], and returns the index after it.
func unquote(b []byte, i int) (text []byte, next int, closed bool) {
	doubled := false
	for end := i + 1; ; end += 2 {
		n := bytes.IndexByte(b[end:], '"')
		if n < 0 {
			return nil, 0, false
		}
		if end += n; b[end+1] != '"' {
			if text = b[i+1 : end]; doubled {
				text = bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
			}
			return text, end + 1, true
		}
		doubled = true
	}
}

var errTooWide = fmt.Errorf("the row has more cells than the limit of %d", maxColumns)

// split appends the cells of the record at b[i], and returns the start of the next.
func (s separator) split(cells []cell, b []byte, i int) (_ []cell, next int, err error) {
	for last := false; !last; {
		var c cell
		if c, i, last, err = s.cell(b, i); err != nil {
			return cells, i, err
		}
		if cells = append(cells, c); len(cells) > maxColumns {
			return cells, len(b), errTooWide
		}
	}
	return cells, i, nil
}

// blank reports whether the line at b[i] has nothing in any cell.
func (s separator) blank(b []byte, i int) bool {
	for ; b[i] != '\n'; i++ {
		switch {
		case b[i] == '"' && b[i+1] == '"':
			i++
		case b[i] != s.mark && !s.pads(b[i]) && b[i] != endOfFileMark:
			return false
		}
	}
	return true
}

// endOfFileMark is what DOS programs put after the last line.
const endOfFileMark = 0x1a

// lineEnd returns the index after the line that holds b[i].
func lineEnd(b []byte, i int) int { return i + bytes.IndexByte(b[i:], '\n') + 1 }

// lineStart returns the start of the line that ends at b[end-1].
func lineStart(b []byte, end int) int { return bytes.LastIndexByte(b[:end-1], '\n') + 1 }

func countLines(b []byte) int { return bytes.Count(b, []byte{'\n'}) }

// filled returns the number of cells that hold anything.
func filled(cells []cell) (n int) {
	for _, c := range cells {
		if len(c.text) > 0 {
			n++
		}
	}
	return n
}
