package table

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/goppca/goppca/matrix"
)

// errRagged is the fault of a list whose length is not that of the others.
var errRagged = errors.New("its lists differ in length, so they are no vectors; leave it out with --drop")

// cells walks the next n cells of a column, which are whole rows, a page at a
// time. It calls run on each stretch of entries that starts at a given cell, with
// their definition levels or nil, and skips the cells of a null or empty list.
func (r *pageReader) cells(n int, run func(at, entries int, def []byte)) error {
	for at := 0; at < n; {
		if err := r.turn(); err != nil {
			return err
		}
		take, absent := min(r.entries, n-at), false
		if r.maxRep > 0 && r.def != nil {
			for i, level := range r.def[:take] {
				if level < r.listDef {
					take, absent = max(i, 1), i == 0
					break
				}
			}
		}
		if r.maxRep > 0 {
			starts := 0
			for i := (r.width - at%r.width) % r.width; i < take && r.rep[i] == 0; i += r.width {
				starts++
			}
			if want := (at+take+r.width-1)/r.width - (at+r.width-1)/r.width; starts != want || bytes.Count(r.rep[:take], []byte{0}) != want {
				return errRagged
			}
			r.rep = r.rep[take:]
		}
		var def []byte
		if r.def != nil {
			def, r.def = r.def[:take], r.def[take:]
		}
		if r.entries -= take; absent {
			take, def = r.width, make([]byte, r.width)
		}
		run(at, take, def)
		at += take
	}
	return nil
}

// readNumbers fills out with the next cells of a column of plain numbers. It returns
// errWiden if one of them, or a null, does not fit in a T.
func readNumbers[T matrix.Element](r *pageReader, out []T) error {
	exact, same := true, r.kind == kindOf[T]()
	err := r.cells(len(out), func(at, entries int, def []byte) {
		out, n := out[at:at+entries], entries
		if def != nil {
			n = bytes.Count(def, []byte{r.maxDef})
		}
		raw := r.values.data
		if !r.indexed {
			r.values.data = raw[n*r.size:]
		} else if same {
			raw = r.gather(bytesOf(out[:n]))
		} else {
			r.scratch.gathered = slices.Grow(r.scratch.gathered[:0], n*r.size)
			raw = r.gather(r.scratch.gathered[:n*r.size])
		}
		if !r.indexed || !same {
			exact = decodeAs(r.element, out[:n], raw) && exact
		}
		hole := T(math.NaN())
		exact = exact && (n == entries || math.IsNaN(float64(hole)))
		for i := entries - 1; i >= n; i-- { // move the values to their places, last first
			if def[i] != r.maxDef {
				out[i] = hole
			} else {
				n--
				out[i] = out[n]
			}
		}
	})
	if err == nil && !exact {
		return errWiden
	}
	return err
}

// gather fills dst with the values of the next indices, and returns it.
func (r *pageReader) gather(dst []byte) []byte {
	switch r.size {
	case 2:
		lookUpAll[uint16](dst, r.values.data, r.indices)
	case 4:
		lookUpAll[uint32](dst, r.values.data, r.indices)
	default:
		lookUpAll[uint64](dst, r.values.data, r.indices)
	}
	r.indices = r.indices[len(dst)/r.size:]
	return dst
}

func lookUpAll[T any](dst, dictionary []byte, indices []int32) {
	out, values := sliceOf[T](dst), sliceOf[T](dictionary)
	indices = indices[:len(out)]
	i := 0
	for ; i+4 <= len(out); i += 4 { // unrolled, which is a third quicker
		to, from := out[i:i+4:i+4], indices[i:i+4:i+4]
		to[0], to[1], to[2], to[3] = values[from[0]], values[from[1]], values[from[2]], values[from[3]]
	}
	for ; i < len(out); i++ {
		out[i] = values[indices[i]]
	}
}

// readTexts fills out with the next cells, which are empty for a null.
func (r *pageReader) readTexts(out []string) error {
	return r.cells(len(out), func(at, entries int, def []byte) {
		for i := range entries {
			switch {
			case def != nil && def[i] != r.maxDef:
				out[at+i] = ""
			case r.indexed:
				out[at+i], r.indices = r.text(r.values.value(int(r.indices[0]), r.size)), r.indices[1:]
			default:
				out[at+i], r.values.data = r.text(r.values.value(0, r.size)), r.values.data[r.size:]
				r.values.offsets = r.values.offsets[min(1, len(r.values.offsets)):]
			}
		}
	})
}

// listLength returns the one length of a column's first lists that have any
// elements, or 0 if they differ or there are none.
func (r *pageReader) listLength(lists int) (length int, err error) {
	for n := 0; ; r.entries = 0 {
		if r.unread == 0 {
			if n > 0 && length > 0 && n != length {
				return 0, nil
			}
			return max(n, length), nil
		}
		if err := r.turn(); err != nil {
			return 0, err
		}
		for i, level := range r.rep {
			if level == 0 && n > 0 {
				if length > 0 && n != length {
					return 0, nil
				}
				if length, n, lists = n, 0, lists-1; lists == 0 {
					return length, nil
				}
			}
			if r.def == nil || r.def[i] >= r.listDef {
				n++
			}
		}
	}
}

// checkEnd returns errRagged unless the lists that were read have ended, with so many
// entries left in the row group, or any number for -1.
func (r *pageReader) checkEnd(left int64) error {
	if r.maxRep > 0 && (r.entries > 0 && r.rep[0] != 0 || left >= 0 && r.unread+int64(r.entries) != left) {
		return errRagged
	}
	return nil
}
