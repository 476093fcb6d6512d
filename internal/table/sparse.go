package table

import (
	"fmt"
	"io"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
)

// A csr is a matrix in compressed rows. Those of row i are the entries from
// starts[i] up to starts[i+1], and an absent cell is 0.
type csr struct {
	d       int
	starts  []int32
	columns []int32
	values  []float64
}

// maxEntries is the limit on a sparse matrix, whose indices have 32 bits.
const maxEntries = math.MaxInt32

func (m *csr) rows() int { return len(m.starts) - 1 }

// checkSparseShape refuses a shape whose rows alone would outgrow the file.
func checkSparseShape(n, d, entries int64, s *source) error {
	switch {
	case n == 0 || d == 0:
		return ErrNoRows
	case min(n, d, entries) < 0 || max(n, d, entries) >= maxEntries:
		return fmt.Errorf("a shape of %d × %d with %d entries is outside the limit of %d for each", n, d, entries, maxEntries)
	case max(n, d) > s.expansionLimit(max(0, s.size)):
		return errExpansion
	}
	return nil
}

// compress returns the n×d matrix of the given entries, which must lie within it.
func compress(n, d int, rows, columns []int32, values []float64) *csr {
	m := &csr{d, make([]int32, n+1), columns, values}
	for _, i := range rows {
		m.starts[i+1]++
	}
	for i := range n {
		m.starts[i+1] += m.starts[i]
	}
	if !slices.IsSorted(rows) {
		m.columns, m.values = make([]int32, len(rows)), make([]float64, len(rows))
		next := slices.Clone(m.starts)
		for e, i := range rows {
			m.columns[next[i]], m.values[next[i]] = columns[e], values[e]
			next[i]++
		}
	}
	return m
}

func (m *csr) transposed() *csr {
	rows := make([]int32, len(m.columns))
	for i := range m.rows() {
		for e := m.starts[i]; e < m.starts[i+1]; e++ {
			rows[e] = int32(i)
		}
	}
	return compress(m.d, m.rows(), m.columns, rows, m.values)
}

// sumDuplicates adds up the entries of one cell, as both formats mean them.
func (m *csr) sumDuplicates() {
	place, kept := slices.Repeat([]int32{-1}, m.d), int32(0) // of each column's latest entry
	for i := range m.rows() {
		from, to := m.starts[i], m.starts[i+1]
		m.starts[i] = kept
		for e := from; e < to; e++ {
			if j := m.columns[e]; place[j] >= m.starts[i] {
				m.values[place[j]] += m.values[e]
			} else {
				m.columns[kept], m.values[kept], place[j] = j, m.values[e], kept
				kept++
			}
		}
	}
	m.starts[m.rows()], m.columns, m.values = kept, m.columns[:kept], m.values[:kept]
}

// appendRows adds rows [lo, hi) of from, with the columns that are features.
func (m *csr) appendRows(from *csr, lo, hi int, to []target) {
	for i := lo; i < hi; i++ {
		for e := from.starts[i]; e < from.starts[i+1]; e++ {
			if j := to[from.columns[e]].feature; j >= 0 {
				m.columns, m.values = append(m.columns, int32(j)), append(m.values, from.values[e])
			}
		}
		m.starts = append(m.starts, int32(len(m.values)))
	}
}

// view returns m for the library, in the narrowest type that keeps both its
// values and the accuracy that their stored type is promised.
func (m *csr) view(stored string) (mat.Matrix, error) {
	if stored == "f4" || stored == "f2" {
		if values, ok := narrow[float32](nil, m.values, nil); ok {
			return matrix.CSR(m.rows(), m.d, m.starts, m.columns, values)
		}
	} else if values, ok := narrow[int16](nil, m.values, nil); ok {
		return matrix.CSR(m.rows(), m.d, m.starts, m.columns, values)
	}
	return matrix.CSR(m.rows(), m.d, m.starts, m.columns, m.values)
}

// A sparseDecoder holds a whole sparse matrix.
type sparseDecoder struct {
	contents contents
	src      *source
	stored   string
	m        *csr
	done     int // rows
}

func newSparseDecoder(s *source, form, stored string, m *csr) *sparseDecoder {
	m.sumDuplicates()
	return &sparseDecoder{contents: contents{form: form}, src: s, stored: stored, m: m}
}

// describe leaves the profiles until the orientation is settled.
func (d *sparseDecoder) describe() *contents {
	if d.contents.profiles == nil {
		d.contents.rows, d.contents.profiles = int64(d.m.rows()), numericProfiles(min(d.m.d, maxColumns+1), d.stored)
	}
	return &d.contents
}

func (d *sparseDecoder) close() { d.src.close() }

// turn makes the columns the rows.
func (d *sparseDecoder) turn() {
	d.m, d.contents = d.m.transposed(), contents{form: d.contents.form + ", transposed", turned: true}
}

func (d *sparseDecoder) read(b *Block, to []target) error {
	m, lo := d.m, d.done
	if lo == m.rows() {
		return io.EOF
	}
	b.origins = append(b.origins, origin{b.Rows, d.src.name, "row", lo + 1})
	if b.sparse != nil {
		// Results take a few hundred cells for each row, which bounds a block.
		if d.done = m.rows(); !b.whole {
			d.done = min(d.done, lo+blockCells/128)
		}
		if b.Rows == 0 && d.done-lo == m.rows() && featureRuns(to)[0] == m.d && m.d == b.Width {
			*b.sparse = *m
		} else if len(b.sparse.values)+int(m.starts[d.done]-m.starts[lo]) >= maxEntries {
			return fmt.Errorf("%w of %d entries", ErrTooLarge, maxEntries)
		} else {
			b.sparse.appendRows(m, lo, d.done, to)
		}
		b.Rows += d.done - lo
		return nil
	}
	d.done = min(m.rows(), lo+max(1, blockCells/m.d))
	first, row := b.extend(d.done-lo), make([]float64, m.d)
	for i := lo; i < d.done; i++ {
		clear(row)
		for e := m.starts[i]; e < m.starts[i+1]; e++ {
			row[m.columns[e]] = m.values[e]
		}
		b.scatter(first+i-lo, row, to, func(c int) string { return numberLabel(row[c]) })
	}
	return nil
}
