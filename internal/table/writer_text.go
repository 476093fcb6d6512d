package table

import (
	"io"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// A textWriter formats each block in parallel, and writes it out while the
// caller prepares the next.
type textWriter struct {
	w       io.Writer
	sep     byte
	columns []Column
	header  []byte // until it is written

	parts, inFlight [][]byte // one per worker
	written         chan error
}

func newTextWriter(w io.Writer, sep byte, columns []Column, workers int) *textWriter {
	t := &textWriter{w: w, sep: sep, columns: columns, parts: make([][]byte, workers), inFlight: make([][]byte, workers)}
	// Quotes tell a reader that names which are numbers are names.
	quoted := slices.ContainsFunc(columns, func(c Column) bool { return isPlainNumber(c.Name) })
	for _, c := range columns {
		t.header = append(appendText(t.header, c.Name, quoted), sep)
	}
	t.header[len(t.header)-1] = '\n'
	return t
}

func (t *textWriter) Write(b *Block) error {
	workers := min(len(t.parts), b.Rows, 1+b.Rows*len(t.columns)/4096)
	parallel.Do(workers, func(w int) {
		out := t.parts[w][:0]
		if w == 0 {
			out = append(out, t.header...)
		}
		for i, hi := parallel.Span(b.Rows, max(1, workers), w); i < hi; i++ {
			out = t.appendRow(out, b, i)
		}
		t.parts[w] = out
	})
	if err := t.wait(); err != nil {
		return err
	}
	t.header, t.parts, t.inFlight, t.written = nil, t.inFlight, t.parts, make(chan error, 1)
	go func(parts [][]byte, written chan<- error) {
		var err error
		for i := 0; i < len(parts) && err == nil; i++ {
			_, err = t.w.Write(parts[i])
		}
		written <- err
	}(t.inFlight[:max(1, workers)], t.written)
	return nil
}

func (t *textWriter) wait() error {
	written := t.written
	if t.written = nil; written == nil {
		return nil
	}
	return <-written
}

func (t *textWriter) Close() error {
	if t.header != nil {
		_, err := t.w.Write(t.header)
		return err
	}
	return t.wait()
}

func (t *textWriter) appendRow(out []byte, b *Block, i int) []byte {
	row := b.row(i)
	for c := range t.columns {
		if col := &t.columns[c]; col.Role == Feature {
			out = number.Append(out, row[col.Index])
		} else {
			out = appendText(out, b.Labels[col.Index][i], false)
		}
		out = append(out, t.sep)
	}
	out[len(out)-1] = '\n'
	return out
}

// appendText appends a cell of text. An apostrophe goes before one that a
// spreadsheet would take for a formula. Cells with a semicolon or tab are quoted
// too, as a spreadsheet may split there.
func appendText(out []byte, text string, quoted bool) []byte {
	if isFormula(text) {
		text = "'" + text
	}
	if !quoted && !strings.ContainsAny(text, "\",;\t\r\n#") {
		return append(out, text...)
	}
	out = append(out, '"')
	out = append(out, strings.ReplaceAll(text, `"`, `""`)...)
	return append(out, '"')
}

// isFormula reports whether a spreadsheet might evaluate text.
func isFormula(text string) bool {
	text = strings.TrimLeft(text, " \t\r\n")
	return len(text) > 1 && strings.IndexByte("=+-@", text[0]) >= 0 && !isPlainNumber(text)
}

func isPlainNumber(text string) bool {
	_, point := number.Style{Point: '.', Grouped: true}.Parse([]byte(text))
	_, comma := number.Style{Point: ',', Grouped: true}.Parse([]byte(text))
	return (point || comma) && !strings.ContainsAny(text, "iI")
}
