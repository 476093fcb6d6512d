package main

import "github.com/mmcloughlin/avo/operand"

// These kernels have only an AVX-512 body, which also needs BW and VNNI.

const (
	eightRowParams = "panels int, rows *byte, offset, mask int, state *byte"
	wordTileParams = "panels, runs, k int, a, b *int32, bPanel int, c *float64, ldc int, partial *float32"
)

var integerKernels = []kernel{
	{"measureKernel", eightRowParams, `takes eight slices of float32 from the given offset in bytes, under the mask
in every panel. Less the shift, they go into each panelState's sum, squares and peak.`, measure},
	{"quantiseKernel", eightRowParams + ", dst *int32, step int, dither *float32", `takes rows as measureKernel does, and writes four words of each of the panels,
which lie step bytes apart. Row r of panel p is dithered by vector 8r+p of dither.`, quantise},
	{"interleaveKernel", eightRowParams + ", dst *int32, step, flip int", `is quantiseKernel for bytes, which make two words of each panel. It
xors the words with flip, and adds the bytes to each panelState's total.`, interleave},
	{"int16Kernel", wordTileParams, `adds to 8 rows of C the products of 8 columns of a with so many panels
of b, which lie bPanel words apart. Each of the runs is k words, a multiple of 4, and
then a word of float32 factors. partial is scratch for 24 vectors.`, func(m *machine) { wordTiles(m, false) }},
	{"int8Kernel", wordTileParams, `is int16Kernel for one run of bytes with no factors. It takes 128 from
each byte of b.`, func(m *machine) { wordTiles(m, true) }},
}

// The vectors of narrow.panelState, in bytes.
const (
	stateShift = 64 * iota
	stateSum
	stateSquares
	statePeak
	stateScale
	stateTotal
	stateBytes
)

// do emits an instruction on whole vectors, in Go's order of operands.
func (m *machine) do(instruction func(...operand.Op), operands ...any) {
	x, ops := m.target.(avx512), make([]operand.Op, len(operands))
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

// eightRows calls body for each panel of 16 cells of the given size, with a way
// to load a row's cells by a masked instruction.
func eightRows(m *machine, size int, body func(load func(dst Vec, row int), state Addr)) {
	const sliceBytes = 24
	x := m.target.(avx512)
	m.scope(func() { x.c.KMOVW(x86Regs[m.reg(m.arg("mask"))].As32(), opmask(1)) })
	state, offset, rows := m.reg(m.arg("state")), m.reg(m.arg("rows")), make([]Reg, 8)
	for r := range rows {
		rows[r] = m.reg(at(offset, r*sliceBytes))
	}
	m.Move(offset, m.arg("offset"))
	load := func(dst Vec, row int) {
		if size == 1 {
			x.c.VPMOVZXBD_Z(x.mem(indexed(rows[row], offset)), opmask(1), x.vec(dst))
		} else {
			x.c.VMOVUPS_Z(x.mem(indexed(rows[row], offset)), opmask(1), x.vec(dst))
		}
	}
	m.countdown(m.reg(m.arg("panels")), 1, 1, func() {
		body(load, at(state, 0))
		m.Calc(Add, offset, Imm(16*size))
		m.Calc(Add, state, Imm(stateBytes))
	})
}

func measure(m *machine) {
	const largerMagnitude = 0b1011
	c := m.target.(avx512).c
	eightRows(m, 4, func(load func(Vec, int), state Addr) {
		shift, peak, x, sums := m.vec(), m.vec(), m.vec(), m.zeros(2)
		m.Load(shift, state.plus(stateShift), all)
		m.Load(peak, state.plus(statePeak), all)
		for r := range 8 {
			load(x, r)
			m.Arith(Sub32, x, x, shift)
			m.Arith(Add32, sums[0], sums[0], x)
			m.Arith(MulAdd32, sums[1], x, x)
			m.do(c.VRANGEPS, largerMagnitude, x, peak, peak)
		}
		m.do(c.VADDPS, state.plus(stateSum), sums[0], sums[0])
		m.do(c.VADDPS, state.plus(stateSquares), sums[1], sums[1])
		m.storeAll(state.plus(stateSum), append(sums, peak), all)
	})
}

func quantise(m *machine) {
	const firstWhereThird = 0xe4 // the truth table of a bitwise choice
	c := m.target.(avx512).c
	dst, dither, low := m.reg(m.arg("dst")), m.reg(m.arg("dither")), m.constant(0x0000ffff0000ffff)
	eightRows(m, 4, func(load func(Vec, int), state Addr) {
		shift, scale, pair := m.vec(), m.vec(), m.vectors(2)
		m.Load(shift, state.plus(stateShift), all)
		m.Load(scale, state.plus(stateScale), all)
		for word := range 4 {
			for i, x := range pair {
				load(x, 2*word+i)
				m.Arith(Sub32, x, x, shift)
				m.do(c.VFMADD213PS, at(dither, 8*(2*word+i)*lineBytes), scale, x)
				m.do(c.VCVTPS2DQ, x, x)
			}
			m.do(c.VPSLLD, 16, pair[1], pair[1])
			m.do(c.VPTERNLOGD, firstWhereThird, low, pair[1], pair[0])
			m.Store(at(dst, word*lineBytes), pair[0], all)
		}
		m.Calc(Add, dst, m.arg("step"))
		m.Calc(Add, dither, Imm(lineBytes))
	})
}

func interleave(m *machine) {
	c := m.target.(avx512).c
	dst, flip, ones := m.reg(m.arg("dst")), m.splat(m.arg("flip")), m.constant(0x0101010101010101)
	eightRows(m, 1, func(load func(Vec, int), state Addr) {
		total, word, x := m.vec(), m.vec(), m.vec()
		m.Load(total, state.plus(stateTotal), all)
		for w := range 2 {
			load(word, 4*w)
			for i := 1; i < 4; i++ {
				load(x, 4*w+i)
				m.do(c.VPSLLD, 8*i, x, x)
				m.do(c.VPORD, x, word, word)
			}
			m.do(c.VPXORD, flip, word, word)
			m.do(c.VPDPBUSD, ones, word, total)
			m.Store(at(dst, w*lineBytes), word, all)
		}
		m.Store(state.plus(stateTotal), total, all)
		m.Calc(Add, dst, m.arg("step"))
	})
}

// wordTiles walks tiles along 8 rows of C, as outer does. A step multiplies words,
// each of which holds a column's cells in two or four rows.
func wordTiles(m *machine, bytes bool) {
	x := m.target.(avx512)
	m.toBytes("ldc")
	m.Calc(Shl, m.arg("bPanel"), Imm(2))
	m.groups(m.arg("panels"), tilePanels, func(width int) {
		t := tile{m, 8, width, all, true}
		acc := make([][]Vec, t.height)
		for i := range acc {
			acc[i] = m.zeros(width)
		}
		m.scope(t.fetchC)
		m.scope(func() {
			if bytes {
				t.multiplyWords(acc, m.row(m.arg("a")), m.rows(m.arg("b"), m.arg("bPanel"), width), true)
			} else {
				t.multiplyRuns(acc)
			}
		})
		m.scope(func() {
			c, wide := m.rows(m.arg("c"), m.arg("ldc"), t.height), m.vectors(2)
			for i, row := range acc {
				for j, v := range row {
					if bytes {
						m.do(x.c.VCVTDQ2PD, x.part(v, 4), wide[0])
						m.do(x.c.VEXTRACTI64X4, 1, v, x.part(v, 4))
						m.do(x.c.VCVTDQ2PD, x.part(v, 4), wide[1])
					} else {
						m.Widen(wide[0], v, 0)
						m.Widen(wide[1], v, 1)
					}
					m.addTo(c.at(i).plus(2*j*lineBytes), wide, all)
				}
			}
		})
		m.Calc(Add, m.arg("c"), Imm(t.rowBytes()))
		m.addTimes(m.arg("b"), width, m.arg("bPanel"))
	})
}

// multiplyWords adds the products of k words to acc, and moves a and b past them.
func (t tile) multiplyWords(acc [][]Vec, a, b rows, bytes bool) {
	c := t.target.(avx512).c
	unroll, dot, row, x := 4, c.VPDPWSSD, t.vectors(t.width), t.vec()
	var signs Vec
	if bytes {
		unroll, dot, signs = 2, c.VPDPBUSD, t.constant(0x8080808080808080)
	}
	t.countdown(t.reg(t.arg("k")), unroll, unroll, func() {
		for off := 0; off < unroll*lineBytes; off += lineBytes {
			for j, v := range row {
				if bytes {
					t.do(c.VPXORD, b.at(j).plus(off), signs, v)
				} else {
					t.Load(v, b.at(j).plus(off), all)
				}
			}
			for i := range acc {
				t.Broadcast32(x, a.at(0).plus(off+4*i))
				for j, v := range row {
					t.do(dot, v, x, acc[i][j])
				}
			}
		}
		t.advance(a, Imm(unroll*lineBytes))
		t.advance(b, Imm(unroll*lineBytes))
	})
}

// multiplyRuns leaves in acc, as float32, the sum of the runs' products, each times
// the factors of its two columns.
func (t tile) multiplyRuns(acc [][]Vec) {
	c := t.target.(avx512).c
	a, b, partial := t.row(t.arg("a")), t.rows(t.arg("b"), t.arg("bPanel"), t.width), t.reg(t.arg("partial"))
	sums := func(i int) Addr { return at(partial, i*t.width*lineBytes) }
	for i, row := range acc {
		t.storeAll(sums(i), row, all)
	}
	t.countdown(t.reg(t.arg("runs")), 1, 1, func() {
		t.scope(func() { t.multiplyWords(acc, a, b, false) })
		factors, x := t.vectors(t.width), t.vec()
		for j, v := range factors {
			t.Load(v, b.at(j), all)
		}
		for i, row := range acc {
			t.Broadcast32(x, a.at(0).plus(4*i))
			for j, v := range row {
				t.do(c.VCVTDQ2PS, v, v)
				t.do(c.VMULPS, factors[j], v, v)
				t.do(c.VFMADD213PS, sums(i).plus(j*lineBytes), x, v)
				t.Store(sums(i).plus(j*lineBytes), v, all)
				t.Zero(v)
			}
		}
		t.advance(a, Imm(lineBytes))
		t.advance(b, Imm(lineBytes))
	})
	for i, row := range acc {
		t.loadAll(row, sums(i), all)
	}
}
