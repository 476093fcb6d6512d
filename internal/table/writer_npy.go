package table

import (
	"fmt"
	"io"
	"slices"
)

// An npyWriter writes float64 rows after room for the header, and the header
// last, when the number of rows is known.
type npyWriter struct {
	w        io.WriterAt
	features []int // the index of each column in a block
	rows     int64
	buf      []float64
}

const npyHeaderSize = 128

func newNpyWriter(w io.Writer, columns []Column) (Writer, error) {
	if at, ok := w.(io.WriterAt); ok {
		if _, err := at.WriteAt(nil, 0); err == nil {
			return newSeekingNpyWriter(at, columns), nil
		}
	}
	f, discard, err := scratchFile()
	if err != nil {
		return nil, err
	}
	return spooledWriter{newSeekingNpyWriter(f, columns), w, f, discard}, nil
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

func newSeekingNpyWriter(at io.WriterAt, columns []Column) Writer {
	n := &npyWriter{w: at}
	for _, c := range columns {
		if c.Role == Feature {
			n.features = append(n.features, c.Index)
		}
	}
	return n
}

func (n *npyWriter) Write(b *Block) error {
	values := b.Values
	if len(n.features) != b.Width || !slices.IsSorted(n.features) {
		n.buf = n.buf[:0]
		for i := range b.Rows {
			row := b.row(i)
			for _, j := range n.features {
				n.buf = append(n.buf, row[j])
			}
		}
		values = n.buf
	}
	_, err := n.w.WriteAt(bytesOf(values), npyHeaderSize+8*n.rows*int64(len(n.features)))
	n.rows += int64(b.Rows)
	return err
}

func (n *npyWriter) Close() error {
	order := '>'
	if littleEndian {
		order = '<'
	}
	const length = npyHeaderSize - 10 // after the magic string, the version and this number
	dict := fmt.Sprintf("{'descr': '%cf8', 'fortran_order': False, 'shape': (%d, %d), }", order, n.rows, len(n.features))
	_, err := n.w.WriteAt(fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%-*s\n", length, length-1, dict), 0)
	return err
}
