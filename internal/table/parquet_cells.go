package table

import (
	"bytes"
	"errors"
	"math"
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

// readNumbers fills out with the next cells of a column of plain numbers.
func (r *pageReader) readNumbers(out []float64) error {
	return r.cells(len(out), func(at, entries int, def []byte) {
		out, n := out[at:at+entries], entries
		if def != nil {
			n = bytes.Count(def, []byte{r.maxDef})
		}
		if numbers := r.numbers; r.indexed {
			for i, index := range r.indices[:n] {
				out[i] = numbers[index]
			}
			r.indices = r.indices[n:]
		} else {
			r.decode(out[:n], r.values.data)
			r.values.data = r.values.data[n*r.size:]
		}
		for i := entries - 1; i >= n; i-- { // move the values to their places, last first
			if def[i] != r.maxDef {
				out[i] = math.NaN()
			} else {
				n--
				out[i] = out[n]
			}
		}
	})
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
