package table

import (
	"cmp"
	"io"
	"math"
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
	opt     WriteOptions
	bits    int
	header  []byte     // until it is written
	buffers []textRows // one per worker
}

// textRows is a worker's text, and what it needs to make more.
type textRows struct {
	out     []byte
	guarded int    // cells that gained an apostrophe…
	example string // …and one of them
	cells   []cell // of a row of the source
	spelt   []cell // the same, by feature

	_ [64]byte // keeps the workers in separate cache lines
}

func newTextWriter(w io.Writer, sep byte, columns []Column, opt WriteOptions) *textWriter {
	t := &textWriter{w: w, sep: sep, columns: columns, opt: opt, bits: 64, buffers: make([]textRows, opt.Workers)}
	if opt.Float32 {
		t.bits = 32
	}
	// Quotes tell a reader that names which are numbers are names.
	quoted := slices.ContainsFunc(columns, func(c Column) bool { return isPlainNumber(c.Name) })
	r := &t.buffers[0]
	for _, c := range columns {
		t.appendText(r, c.Name, quoted)
		r.out = append(r.out, sep)
	}
	t.header, r.out = append(r.out[:len(r.out)-1], '\n'), nil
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
		r := &t.buffers[w]
		for lo := w * step; lo < b.Rows; lo += workers * step {
			r.out = r.out[:0]
			for i := lo; i < min(lo+step, b.Rows); i++ {
				t.appendRow(r, b, i)
			}
			if <-turns[w]; err == nil {
				_, err = t.w.Write(r.out)
			}
			turns[(w+1)%workers] <- struct{}{}
		}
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

func (t *textWriter) Close() error {
	guarded, example := 0, ""
	for i := range t.buffers {
		guarded, example = guarded+t.buffers[i].guarded, cmp.Or(example, t.buffers[i].example)
	}
	if guarded > 0 {
		t.opt.notef("labels or names such as %s gained an apostrophe, so that a spreadsheet does not run them (%d in all); --no-apostrophe leaves it off", quote(example), guarded)
	}
	return t.writeHeader()
}

func (t *textWriter) appendRow(r *textRows, b *Block, i int) {
	row := b.row(i)
	var source *textDecoder
	if b.Source != nil && b.Source.verbatim && b.Source.records[i].text != nil {
		source = b.Source.records[i].from
		r.cells, r.spelt = b.Source.records[i].cells(r.cells), append(r.spelt[:0], make([]cell, b.Width)...)
		for c, to := range source.to[:min(len(source.to), len(r.cells))] {
			if to.feature >= 0 {
				r.spelt[to.feature] = r.cells[c]
			}
		}
	}
	for c := range t.columns {
		switch col := &t.columns[c]; {
		case col.Role != Feature:
			t.appendText(r, b.Labels[col.Index][i], false)
		case source != nil && t.opt.words && math.IsNaN(row[col.Index]):
			t.appendText(r, string(r.spelt[col.Index].whole), false)
		case source != nil && row[col.Index] == b.Source.row(i)[col.Index] && source.isPlain(r.spelt[col.Index].text):
			r.out = append(r.out, r.spelt[col.Index].text...)
		default:
			r.out = number.Append(r.out, row[col.Index], t.bits)
		}
		r.out = append(r.out, t.sep)
	}
	r.out[len(r.out)-1] = '\n'
}

// isPlain reports whether the text of a number means the same in any CSV file, or
// has flags that belong with it.
func (s *spelling) isPlain(text []byte) bool {
	for _, c := range text {
		flag := s.strip && (c == ' ' || c == '%' || c == '*' || c|0x20-'a' < 26)
		if c-'0' > 9 && c != '-' && c != '+' && c|0x20 != 'e' && (c != '.' || s.Point != '.') && (!flag || s.Point != '.') {
			return false
		}
	}
	return true
}

// appendText appends a cell of text. An apostrophe goes before one that a
// spreadsheet would take for a formula. Cells with a semicolon or tab are quoted
// too, as a spreadsheet may split there, and so are those with space at an end.
func (t *textWriter) appendText(r *textRows, text string, quoted bool) {
	if !t.opt.Unguarded && isFormula(text) {
		r.guarded, r.example, text = r.guarded+1, cmp.Or(r.example, text), "'"+text
	}
	if quoted || strings.ContainsAny(text, "\",;\t\r\n#") || strings.TrimSpace(text) != text {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	r.out = append(r.out, text...)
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
