package main

import "github.com/mmcloughlin/avo/operand"

// These kernels are for amd64 alone. Their AVX-512 bodies also need BW and VNNI.

const eightRowParams = "groups int, rows *byte, offset int, state *byte"

var integerKernels = []kernel{
	{"measureKernel", eightRowParams, `takes rows as roundKernel32 does. Less the shift, they go into each
integerState's sum, squares and peak.`, measure},
	{"stepKernel", "groups int, state *byte, dst *int32, step int, least, ratios *float32, start *int32", `turns the measures of a run into each integerState's scales, and writes their
reciprocals as one word of the panels. It moves the measures, and the second and fourth
powers of those steps, to the state's totals. No peak counts as less than least. ratios has
that of each step to its column's length. It clears the word at start.`, steps},
	{"quantiseKernel", eightRowParams + ", dst *int32, step int, dither *float32, start *int32", `is roundKernel32 for four words of int16, with an integerState and no sums.
It adds dither[r] to row r, and takes the products of the two from the word at start.`, quantise},
	{"interleaveKernel", eightRowParams + ", dst *int32, step, flip int", `is quantiseKernel for bytes, which go four to a word in AVX-512 and two
in AVX2. It xors the words with flip, and adds to each integerState's total and excess.`, interleave},
	{"turnKernel", "n int, rows *byte, offset int, state *byte, dst *int32, flip int", `is interleaveKernel for the one panel whose columns are so many slices, of
which it takes n bytes, for whole squares of words. state is the place of its first column.`, turn},
	{"int16Kernel", wordTileParams, `is floatKernel for pairs of int16. The word before each run is an int32 that the
column's sums start from, and the word after it a float32 factor for them.`, func(m *machine) { wordTiles(m, Int16) }},
	{"int8Kernel", wordTileParams, `is floatKernel for one run of bytes, whose sums in row i start from word i of partial.
In AVX-512 it takes 128 from each byte of b. In AVX2 the bytes are int16, and each entry
comes out too large by the excess of its two columns.`, func(m *machine) { wordTiles(m, Uint8) }},
	{"levelsKernel", "n int, dst *byte, src *float64, origin, step, inverse float64, off *float64", `sets dst to (src − origin)·inverse, rounded and modulo 256, for a multiple
of 16 values. It adds |origin + step·dst − src| to off, over all of them. It is for AVX2.`, levels},
}

// The fields of narrow.integerState, in bytes.
const (
	stateShift = 64 * iota
	stateSum
	stateSquares
	statePeak
	stateScale
	stateTotal
	stateExcess
	stateTotals // four fields of float64
	stateBytes  = stateTotals + 4*128
)

// x86 returns the target of an integer kernel, and whether it is AVX-512.
func (m *machine) x86() (_ x86, wide bool) {
	if t, ok := m.target.(avx512); ok {
		return t.x86, true
	}
	return m.target.(avx2).x86, false
}

// do emits an instruction on whole vectors, in Go's order of operands.
func (m *machine) do(instruction func(...operand.Op), operands ...any) {
	x, _ := m.x86()
	ops := make([]operand.Op, len(operands))
	for i, o := range operands {
		switch o := o.(type) {
		case Vec:
			ops[i] = x.vec(o)
		case Addr:
			ops[i] = x.mem(o)
		case int:
			ops[i] = operand.U8(o)
		default:
			ops[i] = o.(operand.Op)
		}
	}
	instruction(ops...)
}

// eightRows calls body for each panel in each group of 16 cells of the given size. It gives
// the place of each row's cells, and the panel's offset in a line of words, which it has
// added to the place of the group's state.
func eightRows(m *machine, size, stateBytes int, body func(cells func(row int) Addr, state Addr, off int)) {
	const sliceBytes = 24
	state, offset, rows := m.reg(m.arg("state")), m.reg(m.arg("rows")), make([]Reg, 8)
	for r := range rows {
		rows[r] = m.reg(at(offset, r*sliceBytes))
	}
	m.Move(offset, m.arg("offset"))
	m.countdown(m.reg(m.arg("groups")), 1, 1, func() {
		for off := 0; off < lineBytes; off += m.bytes() {
			m.scope(func() {
				body(func(row int) Addr { return indexed(rows[row], offset).plus(off / 4 * size) }, at(state, off), off)
			})
		}
		m.Calc(Add, offset, Imm(16*size))
		m.Calc(Add, state, Imm(stateBytes))
	})
}

func measure(m *machine) {
	t, _ := m.x86()
	c, magnitude := t.c, m.constant(0x7fffffff7fffffff)
	eightRows(m, 4, stateBytes, func(cells func(int) Addr, state Addr, _ int) {
		shift, peak, x, sums := m.vec(), m.vec(), m.vec(), m.zeros(2)
		m.Load(shift, state.plus(stateShift), all)
		m.Load(peak, state.plus(statePeak), all)
		for r := range 8 {
			m.Load(x, cells(r), all)
			m.Arith(Sub32, x, x, shift)
			m.Arith(Add32, sums[0], sums[0], x)
			m.Arith(MulAdd32, sums[1], x, x)
			m.do(c.VANDPS, magnitude, x, x)
			m.do(c.VMAXPS, x, peak, peak)
		}
		for i, place := range []Addr{state.plus(stateSum), state.plus(stateSquares)} {
			m.do(c.VADDPS, place, sums[i], sums[i])
			m.Store(place, sums[i], all)
		}
		m.Store(state.plus(statePeak), peak, all)
	})
}

func steps(m *machine) {
	t, _ := m.x86()
	c, state, dst, ratios := t.c, m.reg(m.arg("state")), m.reg(m.arg("dst")), m.reg(m.arg("ratios"))
	start, least, one, zero := m.reg(m.arg("start")), m.vec(), m.constant(0x3f8000003f800000), m.zeros(1)[0]
	m.Broadcast32(least, at(m.reg(m.arg("least")), 0))
	sum, squares, peak, step, x := m.vec(), m.vec(), m.vec(), m.vec(), m.vec()
	m.countdown(m.reg(m.arg("groups")), 1, 1, func() {
		for off := 0; off < lineBytes; off += m.bytes() {
			for field, v := range []Vec{sum, squares, peak} {
				m.Load(v, at(state, stateSum+field*lineBytes+off), all)
				m.Store(at(state, stateSum+field*lineBytes+off), zero, all)
			}
			// The length counts as at least √2 times the peak, which keeps that below 2¹⁵.
			m.do(c.VMAXPS, least, peak, step)
			m.Arith(Mul32, step, step, step)
			m.Arith(Add32, step, step, step)
			m.do(c.VMAXPS, squares, step, step)
			m.do(c.VSQRTPS, step, step)
			m.do(c.VMULPS, at(ratios, off), step, step)
			m.Arith(Div32, x, one, step)
			// A column of zeros has a step and a scale of zero.
			m.do(c.VPSUBD, peak, zero, peak)
			m.do(c.VPSRAD, 31, peak, peak)
			m.do(c.VANDPS, peak, x, x)
			m.do(c.VANDPS, peak, step, step)
			m.Store(at(state, stateScale+off), x, all)
			m.Store(at(dst, 0), step, all)
			m.Store(at(start, 0), zero, all)
			m.Calc(Add, start, m.arg("step"))
			m.Calc(Add, dst, m.arg("step"))
			for half := range 2 {
				for field, v := range []Vec{sum, squares, step, step} {
					m.Widen(x, v, half)
					for range field - 1 {
						m.Arith(Mul, x, x, x)
					}
					m.addTo(at(state, stateTotals+128*field+2*off+half*m.bytes()), []Vec{x}, all)
				}
			}
		}
		m.Calc(Add, state, Imm(stateBytes))
		m.Calc(Add, ratios, Imm(lineBytes))
	})
}

func quantise(m *machine) {
	t, _ := m.x86()
	c, dst, start, low, dither := t.c, m.reg(m.arg("dst")), m.reg(m.arg("start")), m.constant(0x0000ffff0000ffff), m.vectors(8)
	m.scope(func() {
		from := m.reg(m.arg("dither"))
		for r, v := range dither {
			m.Broadcast32(v, at(from, 4*r))
		}
	})
	eightRows(m, 4, stateBytes, func(cells func(int) Addr, state Addr, _ int) {
		shift, scale, pair, products := m.vec(), m.vec(), m.vectors(2), m.zeros(1)[0]
		m.Load(shift, state.plus(stateShift), all)
		m.Load(scale, state.plus(stateScale), all)
		for word := range 4 {
			for i, x := range pair {
				m.Load(x, cells(2*word+i), all)
				m.Arith(Sub32, x, x, shift)
				m.do(c.VFMADD213PS, dither[2*word+i], scale, x)
				m.do(c.VFNMADD231PS, dither[2*word+i], x, products)
				m.do(c.VCVTPS2DQ, x, x)
			}
			m.do(c.VPSLLD, 16, pair[1], pair[1])
			m.do(c.VANDPS, low, pair[0], pair[0])
			m.do(c.VORPS, pair[1], pair[0], pair[0])
			m.Store(at(dst, word*m.bytes()), pair[0], all)
		}
		m.do(c.VCVTPS2DQ, products, products)
		m.do(c.VPADDD, at(start, 0), products, products)
		m.Store(at(start, 0), products, all)
		m.Calc(Add, dst, m.arg("step"))
		m.Calc(Add, start, m.arg("step"))
	})
}

// A bytePacker finishes words of bytes, and sums up their columns.
type bytePacker struct {
	*machine
	perWord                   int
	flip, ones, total, excess Vec
}

func newBytePacker(m *machine) bytePacker {
	perWord, unit := 2, uint64(0x0001000100010001)
	if _, wide := m.x86(); wide {
		perWord, unit = 4, 0x0101010101010101
	}
	return bytePacker{m, perWord, m.splat(m.arg("flip")), m.constant(unit), m.vec(), m.vec()}
}

// store flips an even number of words, stores them at dst, and adds them to the state.
func (p bytePacker) store(dst, state Addr, words []Vec) {
	t, wide := p.x86()
	p.Load(p.total, state.plus(stateTotal), all)
	p.Load(p.excess, state.plus(stateExcess), all)
	for w, word := range words {
		p.do(t.c.VXORPS, p.flip, word, word)
		p.Store(dst.plus(w*p.bytes()), word, all)
		p.scope(func() { p.addDots([]Vec{p.total}, word, []Vec{p.ones}, true) })
		if !wide && w%2 == 1 {
			p.scope(func() { p.addDots([]Vec{p.excess}, word, words[w-1:w], true) })
		}
	}
	p.Store(state.plus(stateTotal), p.total, all)
	p.Store(state.plus(stateExcess), p.excess, all)
}

func interleave(m *machine) {
	t, _ := m.x86()
	c, dst, p := t.c, m.reg(m.arg("dst")), newBytePacker(m)
	eightRows(m, 1, stateBytes, func(cells func(int) Addr, state Addr, _ int) {
		words, x := m.vectors(8/p.perWord), m.vec()
		for w, word := range words {
			m.do(c.VPMOVZXBD, cells(p.perWord*w), word)
			for i := 1; i < p.perWord; i++ {
				m.do(c.VPMOVZXBD, cells(p.perWord*w+i), x)
				m.do(c.VPSLLD, 32/p.perWord*i, x, x)
				m.do(c.VORPS, x, word, word)
			}
		}
		p.store(at(dst, 0), state, words)
		m.Calc(Add, dst, m.arg("step"))
	})
}

// turn transposes squares of words. The order of a panel's words is of no account, so it
// interleaves pairs of rows and transposes the result as if it were float64.
func turn(m *machine) {
	const sliceBytes = 24
	t, wide := m.x86()
	c, p := t.c, newBytePacker(m)
	dst, state, rows, offset, row := m.reg(m.arg("dst")), m.reg(m.arg("state")), m.reg(m.arg("rows")), m.reg(m.arg("offset")), m.reg(Imm(0))
	cells := 2 * m.lanes * p.perWord
	m.countdown(m.reg(m.arg("n")), cells, cells, func() {
		halves := [][]Vec{m.vectors(m.lanes), m.vectors(m.lanes)}
		m.scope(func() {
			pair := m.vectors(2)
			for i := range m.lanes {
				for r, x := range pair {
					if m.Move(row, at(rows, (2*i+r)*sliceBytes)); wide {
						m.Load(x, indexed(row, offset), all)
					} else {
						m.do(c.VPMOVZXBW, indexed(row, offset), x)
					}
				}
				m.do(c.VPUNPCKLDQ, pair[1], pair[0], halves[0][i])
				m.do(c.VPUNPCKHDQ, pair[1], pair[0], halves[1][i])
			}
		})
		for _, half := range halves {
			m.scope(func() { p.store(at(dst, 0), at(state, 0), m.transpose(half)) })
			m.Calc(Add, dst, Imm(m.lanes*m.bytes()))
		}
		m.Calc(Add, offset, Imm(cells))
	})
}

// addDots adds to each word of acc[j] the dot product of those words of x and ys[j].
// With bytes set, in AVX-512, x is unsigned bytes and ys signed ones. Otherwise
// they are all int16.
func (m *machine) addDots(acc []Vec, x Vec, ys []Vec, bytes bool) {
	t, wide := m.x86()
	if wide {
		dot := map[bool]func(...operand.Op){false: t.c.VPDPWSSD, true: t.c.VPDPBUSD}[bytes]
		for j, y := range ys {
			m.do(dot, y, x, acc[j])
		}
		return
	}
	products := m.vectors(len(ys))
	for j, y := range ys {
		m.do(t.c.VPMADDWD, y, x, products[j])
	}
	for j, product := range products {
		m.do(t.c.VPADDD, product, acc[j], acc[j])
	}
}

func levels(m *machine) {
	t, wide := m.x86()
	if wide {
		return
	}
	c, dst, src := t.c, m.reg(m.arg("dst")), m.reg(m.arg("src"))
	origin, step, inverse := m.splat(m.arg("origin")), m.splat(m.arg("step")), m.splat(m.arg("inverse"))
	lowByte, magnitude, offs := m.constant(0x000000ff000000ff), m.constant(1<<63-1), m.zeros(2)
	m.countdown(m.reg(m.arg("n")), 16, 16, func() {
		x, y, words := m.vec(), m.vec(), make([]operand.Op, 4)
		for i := range words {
			words[i] = t.part(m.vec(), 2)
			m.Load(x, at(src, i*m.bytes()), all)
			m.Arith(Sub, y, x, origin)
			m.Arith(Mul, y, y, inverse)
			m.do(c.VCVTPD2DQY, y, words[i])
			c.VANDPS(t.part(lowByte, 2), words[i], words[i])
			m.do(c.VCVTDQ2PD, words[i], y)
			m.do(c.VFMADD213PD, origin, step, y)
			m.Arith(Sub, y, y, x)
			m.do(c.VANDPS, magnitude, y, y)
			m.Arith(Add, offs[i%2], offs[i%2], y)
		}
		c.VPACKUSDW(words[1], words[0], words[0])
		c.VPACKUSDW(words[3], words[2], words[2])
		c.VPACKUSWB(words[2], words[0], words[0])
		c.VMOVUPS(words[0], t.mem(at(dst, 0)))
		m.Calc(Add, src, Imm(16*8))
		m.Calc(Add, dst, Imm(16))
	})
	m.Arith(Add, offs[0], offs[0], offs[1])
	m.addSums(at(m.reg(m.arg("off")), 0), offs[:1])
}
