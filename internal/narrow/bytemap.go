package narrow

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// A ByteMap takes a row of bytes u to B·(u − centre), by exact products of integers. Each
// row of B is rounded to a billionth of its largest entry, and held as a few digits that
// are as wide as the kernel's cells. It needs isa.IntegerDots, and is safe for concurrent use.
type ByteMap struct {
	set    isa.Set
	d      int
	unit   []float64 // of each row of B
	offset []float64 // of each image, in that unit
	parts  []Gram    // the digits for each ByteRows columns of B, with a column for each digit of each row
	starts [][]int32 // for each of those, less its excess
}

// digitBase returns the base of the digits, of which a word has as many as it has cells.
// In 16 bits, the products of ByteRows cells must fit 31 bits.
func digitBase() int { return map[int]int{2: 32000, 4: 256}[tuned().wordBytes] }

// NewByteMap returns the map for a finite b.
func NewByteMap(b blas64.General, centre []float64) *ByteMap {
	digits, base, bias := tuned().wordBytes, digitBase(), int(tuned().byteBias)
	m := &ByteMap{set: isa.Current(), d: b.Cols, unit: make([]float64, b.Rows), offset: make([]float64, b.Rows)}
	for lo := 0; lo < m.d; lo += ByteRows() {
		var part Gram
		reset[integerState](&part, b.Rows*digits, (min(m.d-lo, ByteRows())+squareCells())/digits)
		clear(part.words)
		m.parts, m.starts = append(m.parts, part), append(m.starts, make([]int32, Padded(part.d)))
	}
	largest := 0.49 * math.Pow(float64(base), float64(digits))
	for a := range b.Rows {
		m.unit[a] = max(floats.Norm(dense.Row(b, a), math.Inf(1))/largest, 0x1p-1022)
		for j, x := range dense.Row(b, a) {
			whole := math.Round(x / m.unit[a])
			m.offset[a] += whole * (float64(bias) - centre[j])
			// turn leaves the words of a square in the order 0, 1, 4, 5, …, 2, 3, 6, 7, ….
			part, word, width := &m.parts[j/ByteRows()], j%ByteRows()/digits, panelWidth()
			word = word&^(width-1) | word&2*width/4 | word&(width-1)/4*2 | word&1
			for p, rest := 0, int64(whole); p < digits; p++ {
				digit := (rest%int64(base)+int64(base)*3/2)%int64(base) - int64(base)/2
				rest = (rest - digit) / int64(base)
				*part.at(a*digits+p, word) |= int32(uint16(digit+int64(bias))) << (j % digits * 32 / digits)
			}
		}
	}
	for at := 0; at < len(m.parts) && digits == 2; at++ {
		part := &m.parts[at]
		for j := range part.d {
			for word := 0; word+1 < part.stride/panelWidth(); word += 2 {
				x, y := *part.at(j, word), *part.at(j, word+1)
				m.starts[at][j] -= int32(int16(x))*int32(int16(y)) + (x>>16)*(y>>16)
			}
		}
	}
	return m
}

// Apply sets each row of dst to the image of a row xor flip, with g for scratch. It may
// append to rows. It fails if the instruction set has changed since m was made.
func (m *ByteMap) Apply(dst blas64.General, g *Gram, rows [][]byte, flip byte) (ok bool) {
	if m.set != isa.Current() {
		return false
	}
	t, n, digits := tuned(), len(rows), tuned().wordBytes
	height := Padded(len(m.unit) * digits)
	sums := dense.Of(height+1, Padded(n), vec.Aligned(&g.sumStore, (height+1)*Padded(n)))
	clear(sums.Data)
	common := dense.Row(sums, height)[:n] // what every digit's sum is out by
	panels := (n + panelWidth() - 1) / panelWidth()
	tiles := (panels + t.integerTile - 1) / t.integerTile
	pace := g.pace(tiles * (m.parts[0].d/t.height + 1) * (m.d/digits/2 + 1))
	for at := range m.parts {
		part, lo := &m.parts[at], at*ByteRows()
		hi := min(lo+ByteRows(), m.d)
		states, cells := g.turn(rows, lo, hi, flip, 1)
		for i := range common {
			s := &states[i/group]
			common[i] += float64(s.excess[i%group]) + t.byteBias*(float64(s.total[i%group])-t.byteBias*float64(hi-lo))
		}
		for j := 0; j < part.d; j += t.height {
			int8Kernel(m.set, panels, 1, cells/digits, part.at(j, 0), g.at(0, 0), g.stride, &sums.Data[j*sums.Stride], sums.Stride, 1, &m.starts[at][j], g.ahead, pace)
			pace = g.advance(tiles*cells/digits/2, pace)
		}
	}
	places := make([]float64, digits)
	for p := range places {
		places[p] = math.Pow(float64(digitBase()), float64(p))
	}
	for a, unit := range m.unit {
		image := dense.Row(sums, a*digits)[:n]
		for p := 1; p < digits; p++ {
			vec.Axpy(image, places[p], dense.Row(sums, a*digits+p)[:n])
		}
		vec.Axpy(image, -floats.Sum(places), common)
		floats.AddConst(m.offset[a], image)
		vec.Scale(image, unit)
	}
	vec.Transpose(dst, blas64.General{Rows: len(m.unit), Cols: n, Stride: digits * sums.Stride, Data: sums.Data})
	return true
}
