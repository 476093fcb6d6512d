package table

import (
	"errors"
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
	at, ok := w.(io.WriterAt)
	if !ok {
		return nil, errors.New("an .npy array can only be written to a file")
	}
	n := &npyWriter{w: at}
	for _, c := range columns {
		if c.Role == Feature {
			n.features = append(n.features, c.Index)
		}
	}
	return n, nil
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
