package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
)

// openNpz reads a matrix that scipy.sparse.save_npz wrote, or one array of those
// that numpy.savez did.
func openNpz(a archive, opt *Options) (decoder, error) {
	if a.find("format.npy") != nil && a.find("shape.npy") != nil && opt.Sheet == "" {
		return openSparseNpz(a)
	}
	var names []string
	for _, f := range a.File {
		names = append(names, strings.TrimSuffix(f.Name, ".npy"))
	}
	i := slices.Index(names, opt.Sheet)
	if opt.Sheet == "" && len(names) == 1 {
		i = 0
	} else if i < 0 {
		return nil, fmt.Errorf("the .npz file holds the arrays %s; choose one with --sheet", List(names))
	}
	part, err := a.File[i].Open()
	if err != nil {
		return nil, err
	}
	s := &source{Reader: bufio.NewReader(part), name: a.src.name, size: -1}
	a.src.closers = append(a.src.closers, func() { part.Close() }, s.close)
	dec, err := openNpy(s, opt)
	if err != nil {
		return nil, err
	}
	dec.release = a.src.close
	return dec, nil
}

// numbers returns the elements of an array of the archive, and their stored type.
// They must be whole, from 0 to below limit, unless that is 0.
func numbers[T int32 | float64](a archive, name string, limit float64) (all []T, stored string, err error) {
	err = a.read(name+".npy", func(r io.Reader) error {
		h, err := readNpyHeader(r)
		if err != nil {
			return err
		}
		e, swapped, err := h.element()
		if err != nil {
			return err
		}
		n := (int64(a.find(name+".npy").UncompressedSize64) - h.length) / int64(e.size)
		if all, stored = make([]T, max(0, min(n, maxEntries))), e.kind; h.byColumn && len(h.shape) > 1 {
			return errors.New("it is in column order")
		}
		const step = 1 << 13 // elements, which stay in the cache
		raw, wide := make([]byte, step*e.size), make([]float64, step)
		for part := range slices.Chunk(all, step) {
			if _, err := io.ReadFull(r, raw[:len(part)*e.size]); err != nil {
				return cutShort(err)
			}
			if swapped {
				e.swap(raw)
			}
			e.decode(wide[:len(part)], raw)
			for i, x := range wide[:len(part)] {
				if part[i] = T(x); limit > 0 && !(0 <= x && x < limit && float64(part[i]) == x) {
					return fmt.Errorf("it has %v, where the limit is %.0f", x, limit)
				}
			}
		}
		return nil
	})
	if err != nil {
		err = fmt.Errorf("array %s: %w", quote(name), err)
	}
	return all, stored, err
}

func openSparseNpz(a archive) (decoder, error) {
	var format string
	err := a.read("format.npy", func(r io.Reader) error {
		_, err := readNpyHeader(r)
		text, _ := io.ReadAll(io.LimitReader(r, 64)) // read reports damage
		format = strings.ReplaceAll(string(text), "\x00", "")
		return err
	})
	if err != nil {
		return nil, err
	}
	shape, _, err := numbers[int32](a, "shape", maxEntries)
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"csr", "csc", "coo", "bsr", "dia"}, format) || len(shape) != 2 {
		return nil, fmt.Errorf("the sparse array has format %s and shape %v; save a matrix, after tocsr()", quote(format), shape)
	}
	if err := checkSparseShape(int64(shape[0]), int64(shape[1]), 0, a.src); err != nil {
		return nil, err
	}
	n, d := int(shape[0]), int(shape[1])
	switch format {
	case "csc":
		n, d = d, n
	case "bsr", "dia":
		return openPatterned(a, format, n, d)
	}
	down, across, limit := "indptr", "indices", float64(maxEntries)
	if format == "coo" {
		down, across, limit = "row", "col", float64(n)
	}
	var (
		rows, columns []int32
		values        []float64
		stored        string
	)
	err = parallel.Try(2, func(w int) (err error) { // each array is compressed on its own
		if w == 0 {
			values, stored, err = numbers[float64](a, "data", 0)
		} else if rows, _, err = numbers[int32](a, down, limit); err == nil {
			columns, _, err = numbers[int32](a, across, float64(d))
		}
		return err
	})
	m := &csr{d, rows, columns, values}
	switch {
	case err != nil:
		return nil, err
	case len(columns) != len(values), format == "coo" && len(rows) != len(values),
		format != "coo" && (len(rows) != n+1 || rows[0] != 0 || !slices.IsSorted(rows) || int(rows[n]) > len(values)):
		return nil, errSparseDamaged
	case format == "coo":
		m = compress(n, d, rows, columns, values)
	case format == "csc":
		m.columns, m.values = columns[:rows[n]], values[:rows[n]]
		m = m.transposed()
	}
	return newSparseDecoder(a.src, "sparse npz", stored, m), nil
}

var errSparseDamaged = errors.New("the sparse matrix is damaged: its indices do not fit its values")

// openPatterned reads an n×d matrix that is stored as dense blocks or as diagonals.
func openPatterned(a archive, format string, n, d int) (decoder, error) {
	values, stored, err := numbers[float64](a, "data", 0)
	var header npyHeader
	if err == nil {
		err = a.read("data.npy", func(r io.Reader) (err error) {
			header, err = readNpyHeader(r)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	var rows, columns []int32
	kept := values[:0]
	keep := func(i, j int, x float64) {
		if x != 0 {
			rows, columns, kept = append(rows, int32(i)), append(columns, int32(j)), append(kept, x)
		}
	}
	each := eachOnDiagonals
	if format == "bsr" {
		each = eachInBlocks
	}
	if err := each(a, n, d, header.shape, values, keep); err != nil {
		return nil, err
	}
	return newSparseDecoder(a.src, "sparse npz", stored, compress(n, d, rows, columns, kept)), nil
}

// eachOnDiagonals calls f on the values, in order. Value j of a diagonal is in column j,
// and its offset above the main one. Those that fall outside the matrix are padding.
func eachOnDiagonals(a archive, n, d int, shape []int, values []float64, f func(i, j int, x float64)) error {
	offsets, _, err := numbers[int32](a, "offsets", 0)
	if err != nil {
		return err
	}
	if len(shape) != 2 || shape[0] != len(offsets) || shape[1] > maxEntries || shape[0]*shape[1] != len(values) {
		return errSparseDamaged
	}
	for e, x := range values {
		j := e % shape[1]
		if i := j - int(offsets[e/shape[1]]); 0 <= i && i < n && j < d {
			f(i, j, x)
		}
	}
	return nil
}

// eachInBlocks calls f on the values, in order, of blocks that are indexed as the cells of CSR are.
func eachInBlocks(a archive, n, d int, shape []int, values []float64, f func(i, j int, x float64)) error {
	if len(shape) != 3 || min(shape[1], shape[2]) < 1 || n%shape[1] != 0 || d%shape[2] != 0 {
		return errSparseDamaged
	}
	height, width := shape[1], shape[2]
	starts, _, errStarts := numbers[int32](a, "indptr", maxEntries)
	columns, _, errColumns := numbers[int32](a, "indices", float64(d/width))
	if err := cmp.Or(errStarts, errColumns); err != nil {
		return err
	}
	if len(starts) != n/height+1 || !slices.IsSorted(starts) || int(starts[n/height]) > min(len(columns), len(values)/(height*width)) {
		return errSparseDamaged
	}
	for row := range n / height {
		for block := int(starts[row]); block < int(starts[row+1]); block++ {
			for at, x := range values[block*height*width:][:height*width] {
				f(row*height+at/width, int(columns[block])*width+at%width, x)
			}
		}
	}
	return nil
}
