package table

import (
	"io"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// chunkCells is the number of cells that a worker formats at a time.
const chunkCells = 1 << 14

// A textWriter's workers format chunks of rows in parallel, and take turns to
// write them.
type textWriter struct {
	w       io.Writer
	sep     byte
	columns []Column
	header  []byte   // until it is written
	buffers [][]byte // one per worker
}

func newTextWriter(w io.Writer, sep byte, columns []Column, workers int) *textWriter {
	t := &textWriter{w: w, sep: sep, columns: columns, buffers: make([][]byte, workers)}
	// Quotes tell a reader that names which are numbers are names.
	quoted := slices.ContainsFunc(columns, func(c Column) bool { return isPlainNumber(c.Name) })
	for _, c := range columns {
		t.header = append(appendText(t.header, c.Name, quoted), sep)
	}
	t.header[len(t.header)-1] = '\n'
	return t
}

func (t *textWriter) Write(b *Block) error {
	err := t.writeHeader()
	step := max(1, chunkCells/len(t.columns))
	workers := min(len(t.buffers), b.Rows/step+1)
	turns := make([]chan struct{}, workers) // the one token that goes round guards err
	for w := range turns {
		turns[w] = make(chan struct{}, 1)
	}
	turns[0] <- struct{}{}
	parallel.Do(workers, func(w int) {
		out := t.buffers[w]
		for lo := w * step; lo < b.Rows; lo += workers * step {
			out = out[:0]
			for i := lo; i < min(lo+step, b.Rows); i++ {
				out = t.appendRow(out, b, i)
			}
			if <-turns[w]; err == nil {
				_, err = t.w.Write(out)
			}
			turns[(w+1)%workers] <- struct{}{}
		}
		t.buffers[w] = out
	})
	return err
}

func (t *textWriter) writeHeader() (err error) {
	if t.header != nil {
		_, err = t.w.Write(t.header)
		t.header = nil
	}
	return err
}

func (t *textWriter) Close() error { return t.writeHeader() }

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
