package table

import (
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// An arrayDecoder reads a packed matrix of numbers.
type arrayDecoder struct {
	contents contents
	name     string
	release  func()

	data     io.ReaderAt
	workers  int // 1 where data must be read in order
	n, d     int
	byColumn bool
	element  element

	file   *os.File // holds data from offset on, or is nil
	offset int64
	mapped bool // the block is the file itself

	done    int // rows
	scratch []arrayScratch
}

type arrayScratch struct {
	raw           []byte
	rows, columns []float64
}

// An element is a type of number as it is stored.
type element struct {
	size   int
	native bool // it is this machine's float64
	decode func(dst []float64, src []byte)
}

var littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

func (a *arrayDecoder) describe() *contents { return &a.contents }
func (a *arrayDecoder) close()              { a.release() }

// isDirect reports whether the columns are exactly the features.
func (a *arrayDecoder) isDirect(to []target) bool {
	return featureRuns(to)[0] == a.d && to[0].feature == 0
}

// mapInto makes a large file the storage of the empty block b, if it is laid out
// as a block is. The next read then delivers every row for nothing.
func (a *arrayDecoder) mapInto(b *Block, to []target, owner *Mappings) {
	if a.file != nil && a.done == 0 && a.n*a.d >= blockCells && a.element.native && !a.byColumn && a.isDirect(to) {
		b.Values = owner.floats(a.file, a.offset, a.n*a.d)[:0]
		a.mapped = b.Values != nil
	}
}

func (a *arrayDecoder) read(b *Block, to []target) error {
	if a.done == a.n {
		return io.EOF
	}
	rows := min(a.n-a.done, max(1, blockCells/a.d, b.room()))
	first := b.extend(rows)
	b.origins = append(b.origins, origin{first, a.name, "row", a.done + 1})
	if a.mapped {
		a.done += rows
		return nil
	}
	workers := min(a.workers, 1+rows*a.d/(blockCells/8))
	a.scratch = slices.Grow(a.scratch[:0], workers)[:workers]
	direct := a.isDirect(to)
	err := parallel.Try(workers, func(w int) error {
		step := max(1, blockCells/8/a.d)
		if a.byColumn { // each column costs a read, so take more of it
			step = max(step, min(4096, 4*blockCells/a.d))
		}
		for lo, hi := parallel.Span(rows, workers, w); lo < hi; lo += step {
			if err := a.deliver(b, first+lo, a.done+lo, min(step, hi-lo), to, direct, &a.scratch[w]); err != nil {
				return err
			}
		}
		return nil
	})
	a.done += rows
	return err
}

// deliver puts n rows, from the given one on, in b at row at.
func (a *arrayDecoder) deliver(b *Block, at, from, n int, to []target, direct bool, s *arrayScratch) error {
	if direct {
		return a.load(b.Values[at*a.d:(at+n)*a.d], from, n, s)
	}
	all := dense.Reuse(&s.rows, n, a.d)
	if err := a.load(all.Data, from, n, s); err != nil {
		return err
	}
	for i := range n {
		row := b.row(at + i)
		for c, x := range dense.Row(all, i) {
			if t := to[c]; t.feature >= 0 {
				row[t.feature] = x
			} else if t.label >= 0 {
				b.Labels[t.label][at+i] = numberLabel(x)
			}
		}
	}
	return nil
}

// numberLabel returns a number as the text of a label.
func numberLabel(x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	var buf [32]byte
	return string(number.Append(buf[:0], x))
}

// load reads n whole rows into dst.
func (a *arrayDecoder) load(dst []float64, from, n int, s *arrayScratch) error {
	if !a.byColumn {
		return a.loadRun(dst, int64(from)*int64(a.d), s)
	}
	columns := dense.Reuse(&s.columns, a.d, n)
	for j := range a.d {
		if err := a.loadRun(dense.Row(columns, j), int64(j)*int64(a.n)+int64(from), s); err != nil {
			return err
		}
	}
	dense.Transpose(dense.Of(n, a.d, dst), columns)
	return nil
}

// loadRun reads consecutive elements into dst.
func (a *arrayDecoder) loadRun(dst []float64, index int64, s *arrayScratch) error {
	raw := bytesOf(dst)
	if !a.element.native {
		size := len(dst) * a.element.size
		s.raw = slices.Grow(s.raw[:0], size)[:size]
		raw = s.raw
	}
	if n, err := a.data.ReadAt(raw, index*int64(a.element.size)); n < len(raw) {
		return cutShort(err)
	}
	if !a.element.native {
		a.element.decode(dst, raw)
	}
	return nil
}
