package table

import (
	"fmt"
	"io"
)

// An npyWriter writes rows after room for the header, and the header last, when
// the number of rows is known. Its labels must be numbers.
type npyWriter struct {
	w       io.WriterAt
	columns []Column
	element element
	rows    int64
	buf     []byte
}

const npyHeaderSize = 128

func newNpyWriter(w io.Writer, columns []Column, e element) (Writer, error) {
	if at, ok := w.(io.WriterAt); ok {
		if _, err := at.WriteAt(nil, 0); err == nil {
			return &npyWriter{w: at, columns: columns, element: e}, nil
		}
	}
	f, discard, err := scratchFile()
	if err != nil {
		return nil, err
	}
	return spooledWriter{&npyWriter{w: f, columns: columns, element: e}, w, f, discard}, nil
}

// A spooledWriter completes a table in a scratch file, and then copies it to a
// destination that can only be written in order, such as a pipe.
type spooledWriter struct {
	Writer
	to      io.Writer
	scratch io.Reader
	discard func()
}

func (s spooledWriter) Close() error {
	defer s.discard()
	err := s.Writer.Close()
	if err == nil {
		_, err = io.Copy(s.to, s.scratch)
	}
	return err
}

func (n *npyWriter) Write(b *Block) (err error) {
	out, plain := bytesOf(b.Values), n.element.kind == "f8" && len(n.columns) == b.Width
	for j, c := range n.columns {
		plain = plain && c.Role == Feature && c.Index == j
	}
	if !plain {
		out = n.buf[:0]
		for i := range b.Rows {
			row := b.row(i)
			for _, c := range n.columns {
				if c.Role == Feature {
					out = n.element.append(out, row[c.Index])
				} else if out, err = n.element.appendText(out, b.Labels[c.Index][i]); err != nil {
					return fmt.Errorf("column %s: %w; write .csv or .parquet", quote(c.Name), err)
				}
			}
		}
		n.buf = out
	}
	_, err = n.w.WriteAt(out, npyHeaderSize+n.rows*int64(len(n.columns)*n.element.size))
	n.rows += int64(b.Rows)
	return err
}

func (n *npyWriter) Close() error {
	const length = npyHeaderSize - 10 // after the magic string, the version and this number
	dict := fmt.Sprintf("{'descr': '<%s', 'fortran_order': False, 'shape': (%d, %d), }", n.element.kind, n.rows, len(n.columns))
	_, err := n.w.WriteAt(fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%-*s\n", length, length-1, dict), 0)
	return err
}
