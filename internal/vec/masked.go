package vec

import (
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// A Mask is a matrix of bits, in which entry (i, j) is bit j%64 of
// Words[i·Stride()+j/64]. Bits past Cols are ignored.
type Mask struct {
	Rows, Cols int
	Words      []uint64

	column []uint64
	table  []float64
}

// Stride returns the number of words in a row.
func (m *Mask) Stride() int { return (m.Cols + 63) / 64 }

// Reshape gives m a shape, with unspecified contents. It keeps the storage.
func (m *Mask) Reshape(rows, cols int) {
	m.Rows, m.Cols = rows, cols
	m.Words = slices.Grow(m.Words[:0], rows*m.Stride())[:rows*m.Stride()]
}

// Row returns the words of row i.
func (m *Mask) Row(i int) []uint64 { return m.Words[i*m.Stride():][:m.Stride()] }

// Transpose sets m to the transpose of src.
func (m *Mask) Transpose(src *Mask) {
	m.Reshape(src.Cols, src.Rows)
	across, down := src.Stride(), m.Stride()
	for w := range across {
		for v := range down {
			var square [64]uint64
			for i := range min(64, src.Rows-64*v) {
				square[i] = src.Words[(64*v+i)*across+w]
			}
			transposeBits(&square)
			for j, word := range square[:min(64, src.Cols-64*w)] {
				m.Words[(64*w+j)*down+v] = word
			}
		}
	}
}

// transposeBits swaps the off-diagonal quarters of ever smaller squares.
func transposeBits(a *[64]uint64) {
	swap := func(x, y uint64, size uint, low uint64) (uint64, uint64) {
		t := (x>>size ^ y) & low
		return x ^ t<<size, y ^ t
	}
	// Three sizes at a time, on eight words that stay in registers.
	eight := func(at, step int, size uint, low4, low2, low1 uint64) {
		a0, a4 := swap(a[at&63], a[(at+4*step)&63], 4*size, low4)
		a1, a5 := swap(a[(at+step)&63], a[(at+5*step)&63], 4*size, low4)
		a2, a6 := swap(a[(at+2*step)&63], a[(at+6*step)&63], 4*size, low4)
		a3, a7 := swap(a[(at+3*step)&63], a[(at+7*step)&63], 4*size, low4)
		a0, a2 = swap(a0, a2, 2*size, low2)
		a1, a3 = swap(a1, a3, 2*size, low2)
		a4, a6 = swap(a4, a6, 2*size, low2)
		a5, a7 = swap(a5, a7, 2*size, low2)
		a[at&63], a[(at+step)&63] = swap(a0, a1, size, low1)
		a[(at+2*step)&63], a[(at+3*step)&63] = swap(a2, a3, size, low1)
		a[(at+4*step)&63], a[(at+5*step)&63] = swap(a4, a5, size, low1)
		a[(at+6*step)&63], a[(at+7*step)&63] = swap(a6, a7, size, low1)
	}
	for i := range 8 {
		eight(i, 8, 8, 0x00000000ffffffff, 0x0000ffff0000ffff, 0x00ff00ff00ff00ff)
	}
	for i := range 8 {
		eight(8*i, 1, 1, 0x0f0f0f0f0f0f0f0f, 0x3333333333333333, 0x5555555555555555)
	}
}

// AddMasked computes c += m·b, for matrices with the same Padded number of
// columns. It tabulates the sums of all subsets of each four rows of b (Arlazarov,
// Dinic, Kronrod and Faradžev 1970), so a row of c takes one addition for every
// four bits, however many are set. It uses m's scratch space.
func (f Format) AddMasked(c blas64.General, m *Mask, b blas64.General) { f.addMasked(c, c, m, b) }

// SetMasked is AddMasked after each row of c is set to start. m has at least one column.
func (f Format) SetMasked(c blas64.General, start []float64, m *Mask, b blas64.General) {
	f.addMasked(c, blas64.General{Rows: c.Rows, Cols: c.Cols, Data: start}, m, b)
}

func (f Format) addMasked(c, start blas64.General, m *Mask, b blas64.General) {
	if c.Cols != Padded(c.Cols) || c.Cols != b.Cols || c.Rows != m.Rows || b.Rows != m.Cols {
		panic("vec: the shapes of a masked product do not agree")
	}
	set, stride := isa.Current(), m.Stride()
	if set == isa.None {
		for i := range c.Rows {
			copy(dense.Row(c, i), dense.Row(start, i))
			for w, word := range m.Row(i) {
				for word &= lowBits(m.Cols - 64*w); word != 0; word &= word - 1 {
					Axpy(dense.Row(c, i), 1, dense.Row(b, 64*w+bits.TrailingZeros64(word)))
				}
			}
		}
		return
	}
	// A panel of c stays in the L2 cache while the words go by.
	const line, tallest, widest = 8, 320, 96
	table := Aligned(&m.table, 16*16*line)
	for nibble := range 16 {
		clear(table[16*line*nibble:][:line])
	}
	height, width := evenPart(c.Rows, tallest), line*evenPart(c.Cols/line, widest/line)
	m.column = slices.Grow(m.column[:0], height)[:height]
	kernel := subsetsKernel
	if f == Float32 {
		kernel = subsetsKernel32
	}
	for i := 0; i < c.Rows; i += height {
		rows := min(height, c.Rows-i)
		for j := 0; j < c.Cols; j += width {
			panel := dense.Slice(c, i, i+rows, j, min(j+width, c.Cols))
			from := dense.Slice(start, i, i+rows, j, j+panel.Cols)
			for w := range stride {
				part := dense.Slice(b, 64*w, min(64*w+64, b.Rows), j, j+panel.Cols)
				words, valid := m.Words[i*stride+w:], lowBits(part.Rows)
				for r := range rows {
					m.column[r] = words[r*stride] & valid
				}
				kernel(set, rows, panel.Cols/line, part.Rows, firstRows(&panel, 0, rows, panel.Cols), c.Stride, firstRows(&from, 0, rows, panel.Cols), from.Stride,
					firstRows(&part, 0, part.Rows, panel.Cols), b.Stride, &m.column[0], &table[0])
				from = panel
			}
		}
	}
}

// lowBits returns a word with its first n bits set.
func lowBits(n int) uint64 { return 1<<uint(n) - 1 }

// evenPart returns the size of the fewest equal parts of n that are at most so large.
func evenPart(n, most int) int {
	parts := max(1, (n+most-1)/most)
	return (n + parts - 1) / parts
}
