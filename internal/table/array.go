package table

import (
	"io"
	"os"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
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
	swapped  bool // its highest byte comes first

	file   *os.File // holds data from offset on, or is nil
	offset int64

	done    int // rows
	scratch []arrayScratch
}

type arrayScratch struct {
	raw           []byte
	rows, columns []float64
}

func (a *arrayDecoder) describe() *contents { return &a.contents }
func (a *arrayDecoder) close()              { a.release() }

// isDirect reports whether the columns are exactly the features.
func (a *arrayDecoder) isDirect(to []target) bool {
	return featureRuns(to)[0] == a.d && to[0].feature == 0
}

func (a *arrayDecoder) read(b *Block, to []target) error {
	if a.done == a.n {
		return io.EOF
	}
	rows := min(a.n-a.done, max(1, blockCells/a.d, b.room()))
	first := b.extend(rows)
	b.origins = append(b.origins, origin{first, a.name, "row", a.done + 1})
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
	all, size := b.Values[at*b.Width:(at+n)*b.Width], a.element.size
	if !direct {
		all = dense.Reuse(&s.rows, n, a.d).Data
	}
	stored := all // the numbers in the file's order
	if a.byColumn {
		stored = dense.Reuse(&s.columns, a.d, n).Data
	}
	raw := bytesOf(stored)
	if a.element.kind != "f8" {
		s.raw = slices.Grow(s.raw[:0], n*a.d*size)[:n*a.d*size]
		raw = s.raw
	}
	if err := a.load(raw, from, n); err != nil {
		return err
	}
	if a.element.kind != "f8" {
		a.element.decode(stored, raw)
	}
	down, across := a.d*size, size // bytes of raw
	if a.byColumn {
		dense.Transpose(dense.Of(n, a.d, all), dense.Of(a.d, n, stored))
		down, across = size, n*size
	}
	for i := 0; i < n && !direct; i++ {
		b.scatter(at+i, all[i*a.d:(i+1)*a.d], to, func(c int) string { return a.element.text(raw[i*down+c*across:]) })
	}
	return nil
}

// load reads n whole rows into raw, in the file's order.
func (a *arrayDecoder) load(raw []byte, from, n int) error {
	run, index := len(raw), int64(from)*int64(a.d)
	if a.byColumn {
		run, index = n*a.element.size, int64(from)
	}
	for part := range slices.Chunk(raw, run) {
		if got, err := a.data.ReadAt(part, index*int64(a.element.size)); got < run {
			return cutShort(err)
		}
		index += int64(a.n)
	}
	if a.swapped {
		a.element.swap(raw)
	}
	return nil
}
