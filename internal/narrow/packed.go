package narrow

import (
	"math"
	"slices"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/vec"
)

// The shape of a Packed and its products.
const (
	Vectors    = 4 // that a Packed multiplies at a time
	GroupLines = 8 // that it stores together

	// MostLines is the most lines that one Packed should have. Their factors in a sum
	// lose a bit for each doubling, so that it cannot overflow.
	MostLines = 64

	pairRows = GroupLines / 2
)

// A Packed is some lines in 12 or 16 bits, each rounded to a step of its own, so that products
// with only a few vectors need not wait for memory. It needs isa.IntegerDots.
//
// A word holds the cells of two lines in one column, and a group is four rows of words.
// In 12 bits the fourth row is folded into the last four bits of the other three.
type Packed struct {
	words        []int32
	steps        []float64 // of each line
	bits, stride int

	// Rounding is the expected sum of the squares of the errors.
	Rounding float64
}

// largestCell returns the greatest magnitude of a cell in so many bits. With 16, one is left
// to the other operand.
func largestCell(bits int) float64 {
	if bits == 12 {
		return 1<<15 - 1
	}
	return 1<<14 - 1
}

// A Packer makes Packeds on one goroutine. The zero value is ready to use.
type Packer struct {
	free   []int32
	fourth []float64
}

// Pack rounds the rows of lines, which are finite, to 12 or 16 bits.
func (k *Packer) Pack(lines blas64.General, bits int) Packed {
	const (
		faint = 1e-150    // a peak whose square is as good as zero
		slab  = 128 << 10 // words, beside which the rest of an allocation's last page is little
	)
	set, groups, rows := isa.Current(), (lines.Rows+GroupLines-1)/GroupLines, bits/4
	p := Packed{steps: make([]float64, groups*GroupLines), bits: bits, stride: Padded(lines.Cols) | Padded(1)}
	words := groups * rows * p.stride
	if len(k.free) < words {
		k.free = aligned[int32](new([]float64), (slab+words-1)/words*words)
	}
	p.words, k.free = k.free[:words], k.free[words:]
	// Folding moves three rows by −8 to 7, and the fourth by −15 to 0.
	spacing, offsets := 1.0, [pairRows]float64{}
	if bits == 12 {
		spacing, offsets = 16, [pairRows]float64{0.5, 0.5, 0.5, 7.5}
	}
	measure := func(i int) (cells *float64, scale float64) {
		line := dense.Row(lines, min(i, lines.Rows-1))
		peak, _, _ := magnitudes(line)
		if i >= lines.Rows || peak < faint {
			return &line[0], 0
		}
		p.steps[i] = peak / (largestCell(bits) - spacing)
		p.Rounding += float64(len(line)) * spacing * spacing * p.steps[i] * p.steps[i] / 12
		return &line[0], 1 / p.steps[i]
	}
	for g := range groups {
		words, fourth := p.words[g*rows*p.stride:], aligned[int32](&k.fourth, p.stride)
		for row, offset := range offsets {
			to := fourth
			if row < rows {
				to = words[row*p.stride:]
			}
			a, aScale := measure(g*GroupLines + 2*row)
			b, bScale := measure(g*GroupLines + 2*row + 1)
			pairKernel(set, lines.Cols, &to[0], a, b, aScale, bScale, offset)
		}
		if rows < pairRows {
			foldKernel(set, Padded(lines.Cols), &words[0], p.stride, &fourth[0])
		}
	}
	return p
}

// magnitudes returns the largest of the |x[j]|, their sum, and the largest part of that sum
// that falls to one lane of dotsKernel.
func magnitudes(x []float64) (peak, sum, inLane float64) {
	var peaks [8]float64
	var sums [8][2]float64
	magnitudesKernel(isa.Current(), len(x), &x[0], &peaks[0], &sums[0][0])
	for lane, pair := range sums[:isa.Current().Lanes()] {
		own := pair[0] + pair[1]
		if sum += own; own > inLane {
			inLane = own
		}
		if peaks[lane] > peak {
			peak = peaks[lane]
		}
	}
	return peak, sum, inLane
}

// Peak returns the greatest magnitude of a cell.
func (p *Packed) Peak() float64 { return slices.Max(p.steps) * largestCell(p.bits) }

// An Operand is some vectors, rounded for products with a Packed. The zero value is ready to use.
type Operand struct {
	cells      []int16
	scales     [][2 * Vectors]float32 // for each strip of each few vectors
	rows, cols int
	store      []float64
}

// stripColumns returns the columns over which a product is summed in integers, 64 to a lane.
func stripColumns() int { return 64 * isa.Current().Lanes() }

// finestStep returns the least step for some values, given the largest and the sum of
// their magnitudes, at which their products with a line cannot overflow. It also returns its
// reciprocal. Both are 0 for values that would only bring slow subnormal numbers.
func finestStep(peak, sum float64, terms, bits int) (step float32, scale float64) {
	const negligible = 1e-30
	step = float32(max(peak/(1<<15-2), sum/(math.MaxInt32/largestCell(bits)-float64(terms))))
	if step < negligible {
		return 0, 0
	}
	return step, 1 / float64(step)
}

// rounded is the int16 nearest to x.
func rounded(x float64) int16 { return int16(math.Float64bits(x + 0x1.8p52)) }

// Reset makes room for so many vectors of the given length, each few of which are then to be set.
func (o *Operand) Reset(rows, cols int) {
	o.rows, o.cols = (rows+Vectors-1)/Vectors*Vectors, cols
	o.cells = aligned[int16](&o.store, 2*o.rows*Padded(cols))
	o.scales = slices.Grow(o.scales[:0], o.rows/Vectors*o.strips())[:o.rows/Vectors*o.strips()]
}

func (o *Operand) strips() int { return (o.cols-1)/stripColumns() + 1 }

// Set rounds the Vectors rows of v from the first on, which are at most 1 long, for lines
// in so many bits. Rows past the end of v are zeros.
func (o *Operand) Set(v blas64.General, first, bits int) {
	lanes, width := isa.Current().Lanes(), stripColumns()
	cells := o.cells[2*first*Padded(o.cols):][:2*Vectors*Padded(o.cols)]
	clear(cells)
	for strip := range o.strips() {
		scales := &o.scales[first/Vectors*o.strips()+strip]
		clear(scales[:])
		for i := range min(Vectors, v.Rows-first) {
			x := dense.Row(v, first+i)[strip*width : min((strip+1)*width, o.cols)]
			peak, _, sum := magnitudes(x)
			step, scale := finestStep(peak, sum, width/lanes, bits)
			scales[2*i], scales[2*i+1] = step, step
			operandKernel(isa.Current(), len(x), &cells[2*Vectors*strip*width+4*lanes*i], &x[0], scale)
		}
	}
}

// Multiply adds v·XᵀX/unit² to z, for the lines X and a unit no less than their Peak. z has
// as many rows as v, rounded up to a multiple of Vectors. It prefetches next.
func (p *Packed) Multiply(z vec.Table[float32], v *Operand, unit float64, next *Packed) {
	set, groups, n, width := isa.Current(), len(p.steps)/GroupLines, Padded(v.cols), stripColumns()
	ahead, pace := uintptr(unsafe.Pointer(unsafe.SliceData(next.words))), groups*p.bits/2 // bytes for each column
	_, _, _ = p.words[(groups*p.bits/4-1)*p.stride+n-1], z.Row(v.rows - 1)[n-1], [MostLines]int{}[len(p.steps)-1]
	for first := 0; first < v.rows; first += Vectors {
		var y [MostLines / 2][2 * Vectors]float32
		for strip, j := first/Vectors*v.strips(), 0; j < n; strip, j = strip+1, j+width {
			dotsKernel(set, p.bits, groups, min(width, n-j), &p.words[j], p.stride, &v.cells[2*(first*n+Vectors*j)], &v.scales[strip][0], &y[0][0], ahead+uintptr(pace*j))
		}
		var t [MostLines / 2][2 * Vectors]int16
		steps := p.factors(&t, &y, unit)
		sumsKernel(set, p.bits, groups, n, &p.words[0], p.stride, &t[0][0], &steps[0], &z.Row(first)[0], z.Cols, ahead+uintptr(pace*n))
	}
}

// factors rounds y, times the square of each line's step over unit, into t. It returns their steps.
func (p *Packed) factors(t *[MostLines / 2][2 * Vectors]int16, y *[MostLines / 2][2 * Vectors]float32, unit float64) (steps [2 * Vectors]float32) {
	var squares, values [MostLines]float64
	inverse := 1 / unit
	for line, step := range p.steps {
		squares[line] = (step * inverse) * (step * inverse)
	}
	for i := 0; i < 2*Vectors; i += 2 {
		for row := range len(p.steps) / 2 {
			values[2*row], values[2*row+1] = float64(y[row][i])*squares[2*row], float64(y[row][i+1])*squares[2*row+1]
		}
		peak, sum, _ := magnitudes(values[:len(p.steps)])
		step, scale := finestStep(peak, sum, len(p.steps), p.bits)
		for row := range len(p.steps) / 2 {
			t[row][i], t[row][i+1] = rounded(values[2*row]*scale), rounded(values[2*row+1]*scale)
		}
		steps[i] = step
	}
	return steps
}
