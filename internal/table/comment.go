package table

import (
	"bytes"
	"cmp"
	"regexp"
)

// A commentRule tells comments from the rows that start as they do.
type commentRule struct {
	mark   []byte // or nil
	text   bool   // the first column is text, in which #12 is a label
	hashed bool   // its labels start with the mark as a rule
}

// newCommentRule takes the mark that the options give, or else a usual one that
// starts the first two lines of text, or else #.
func newCommentRule(text []byte, opt *Options) commentRule {
	if opt.Comment == "none" {
		return commentRule{}
	}
	for _, mark := range [][]byte{[]byte("%"), []byte("!"), []byte("//")} {
		if opt.Comment == "" && bytes.HasPrefix(text, mark) && bytes.HasPrefix(text[lineEnd(text, 0):], mark) {
			return commentRule{mark: mark}
		}
	}
	return commentRule{mark: []byte(cmp.Or(opt.Comment, "#"))}
}

var (
	errorValue    = regexp.MustCompile(`^#(?:(?i:n/?a)|NV|N/[BD]|[\p{Lu}\d/¡¿._]+[!?])[^\pL]`) // of a spreadsheet, in any language
	overflow      = regexp.MustCompile(`^###+$`)                                               // of a spreadsheet's narrow column
	numberedLabel = regexp.MustCompile(`^#(?:\d+|[[:xdigit:]]{6})$`)
)

// starts reports whether text starts as a comment does.
func (c commentRule) starts(text []byte) bool {
	text = bytes.TrimLeft(text, " ")
	return c.mark != nil && bytes.HasPrefix(text, c.mark) && !errorValue.Match(text[:min(len(text), 32)])
}

// isRow reports whether a line that starts as a comment is a row all the same,
// given that it has the table's width.
func (c commentRule) isRow(r record) bool {
	first := r.cells[0].text
	return c.text && numberedLabel.Match(first) ||
		r.values() > 0 && (c.hashed && !bytes.Contains(first, []byte(" ")) || !c.text && overflow.Match(first))
}

// learn sets the rule from the first column of a sample, and applies it there.
// Words without a header and with spaces between are a vocabulary, in which any
// word can start with the mark.
func (c *commentRule) learn(records []record, sep separator) {
	marked, plain, numbers, headed := 0, 0, 0, false
	for _, r := range records {
		switch {
		case r.values() == 0:
			headed = headed || !r.comment && plain == 0
		case r.comment && len(r.cells) == len(records[len(records)-1].cells) && !bytes.Contains(r.cells[0].text, []byte(" ")):
			marked++
		case !r.comment:
			if plain++; isValue(r.cells[0].text) {
				numbers++
			}
		}
	}
	c.text = 2*numbers <= plain
	c.hashed = c.text && (marked > plain || sep.spaced() && !headed)
	width := usualWidth(records)
	for i, r := range records {
		records[i].comment = r.comment && (plain > 0 && len(r.cells) != width || !c.isRow(r))
	}
}
