package main

import "github.com/mmcloughlin/avo/operand"

// These kernels are for amd64 alone. Their AVX-512 bodies also need BW and VNNI.

const (
	eightRowParams = "panels int, rows *byte, offset int, state *byte"
	wordTileParams = "panels, runs, k int, a, b *int32, bPanel int, c *float64, ldc int, partial *float32"
)

var integerKernels = []kernel{
	{"measureKernel", eightRowParams, `takes eight slices of float32 from the given offset in bytes. Less the
shift, they go into each panelState's sum, squares and peak.`, measure},
	{"quantiseKernel", eightRowParams + ", dst *int32, step int, dither *float32", `takes rows as measureKernel does, and writes four words of each of the panels,
which lie step bytes apart. Row r of panel p is dithered by vector 8r+p of dither.`, quantise},
	{"interleaveKernel", eightRowParams + ", dst *int32, step, flip int", `is quantiseKernel for bytes, which go four to a word in AVX-512 and two
in AVX2. It xors the words with flip, and adds the bytes to each panelState's total.`, interleave},
	{"int16Kernel", wordTileParams, `adds to set.Lanes() rows of C the products of as many columns of a with so many
panels of b, which lie bPanel words apart. Each of the runs is k words, a multiple of 4,
and then a word of float32 factors. partial is scratch for 24 vectors.`, func(m *machine) { wordTiles(m, false) }},
	{"int8Kernel", wordTileParams, `is int16Kernel for one run of bytes with no factors. In AVX-512 it takes
128 from each byte of b.`, func(m *machine) { wordTiles(m, true) }},
	{"levelsKernel", "n int, dst *byte, src *float64, origin, step, inverse float64, off *float64", `sets dst to (src − origin)·inverse, rounded and modulo 256, for a multiple
of 16 values. It adds |origin + step·dst − src| to off, over all of them. It is for AVX2.`, levels},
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

// eightRows calls body for each vector of each panel of 16 cells of the given size,
// with the place of each row's cells, the panel's state, and the vector's offset in
// a line of 32-bit values. It calls next between panels.
func eightRows(m *machine, size int, body func(cells func(row int) Addr, state Addr, off int), next func()) {
	const sliceBytes = 24
	state, offset, rows := m.reg(m.arg("state")), m.reg(m.arg("rows")), make([]Reg, 8)
	for r := range rows {
		rows[r] = m.reg(at(offset, r*sliceBytes))
	}
	m.Move(offset, m.arg("offset"))
	m.countdown(m.reg(m.arg("panels")), 1, 1, func() {
		for off := 0; off < lineBytes; off += m.bytes() {
			m.scope(func() {
				body(func(row int) Addr { return indexed(rows[row], offset).plus(off / 4 * size) }, at(state, off), off)
			})
		}
		next()
		m.Calc(Add, offset, Imm(16*size))
		m.Calc(Add, state, Imm(stateBytes))
	})
}

func measure(m *machine) {
	t, _ := m.x86()
	c, magnitude := t.c, m.constant(0x7fffffff7fffffff)
	eightRows(m, 4, func(cells func(int) Addr, state Addr, _ int) {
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
	}, func() {})
}

func quantise(m *machine) {
	t, _ := m.x86()
	c, dst, dither, low := t.c, m.reg(m.arg("dst")), m.reg(m.arg("dither")), m.constant(0x0000ffff0000ffff)
	eightRows(m, 4, func(cells func(int) Addr, state Addr, off int) {
		shift, scale, pair := m.vec(), m.vec(), m.vectors(2)
		m.Load(shift, state.plus(stateShift), all)
		m.Load(scale, state.plus(stateScale), all)
		for word := range 4 {
			for i, x := range pair {
				m.Load(x, cells(2*word+i), all)
				m.Arith(Sub32, x, x, shift)
				m.do(c.VFMADD213PS, at(dither, 8*(2*word+i)*lineBytes+off), scale, x)
				m.do(c.VCVTPS2DQ, x, x)
			}
			m.do(c.VPSLLD, 16, pair[1], pair[1])
			m.do(c.VANDPS, low, pair[0], pair[0])
			m.do(c.VORPS, pair[1], pair[0], pair[0])
			m.Store(at(dst, word*lineBytes+off), pair[0], all)
		}
	}, func() {
		m.Calc(Add, dst, m.arg("step"))
		m.Calc(Add, dither, Imm(lineBytes))
	})
}

func interleave(m *machine) {
	t, wide := m.x86()
	perWord, unit := 2, uint64(0x0001000100010001)
	if wide {
		perWord, unit = 4, 0x0101010101010101
	}
	c, dst, flip, ones := t.c, m.reg(m.arg("dst")), m.splat(m.arg("flip")), m.constant(unit)
	eightRows(m, 1, func(cells func(int) Addr, state Addr, off int) {
		total, word, x := m.vec(), m.vec(), m.vec()
		m.Load(total, state.plus(stateTotal), all)
		for w := range 8 / perWord {
			m.do(c.VPMOVZXBD, cells(perWord*w), word)
			for i := 1; i < perWord; i++ {
				m.do(c.VPMOVZXBD, cells(perWord*w+i), x)
				m.do(c.VPSLLD, 32/perWord*i, x, x)
				m.do(c.VORPS, x, word, word)
			}
			m.do(c.VXORPS, flip, word, word)
			m.scope(func() { m.addDots([]Vec{total}, word, []Vec{ones}, true) })
			m.Store(at(dst, w*lineBytes+off), word, all)
		}
		m.Store(state.plus(stateTotal), total, all)
	}, func() { m.Calc(Add, dst, m.arg("step")) })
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

// wordTiles walks tiles along a few rows of C, as outer does. A step multiplies words,
// each of which holds a column's cells in two or four rows.
func wordTiles(m *machine, bytes bool) {
	x, wide := m.x86()
	m.toBytes("ldc")
	m.Calc(Shl, m.arg("bPanel"), Imm(2))
	widest := 1 // panels; AVX2 needs its other registers for the products
	if wide {
		widest = tilePanels
	}
	m.groups(m.arg("panels"), widest, func(panels int) {
		t := tile{m, m.lanes, panels * lineBytes / m.bytes(), all, true}
		acc := make([][]Vec, t.height)
		for i := range acc {
			acc[i] = m.zeros(t.width)
		}
		m.scope(t.fetchC)
		m.scope(func() {
			a, b := m.row(m.arg("a")), m.rows(m.arg("b"), m.arg("bPanel"), panels)
			if bytes {
				t.multiplyWords(acc, a, b, true)
			} else {
				t.multiplyRuns(acc, a, b)
			}
		})
		m.scope(func() {
			c, halves := m.rows(m.arg("c"), m.arg("ldc"), t.height), m.vectors(2)
			upper := map[bool]func(...operand.Op){true: x.c.VEXTRACTI64X4, false: func(ops ...operand.Op) { x.c.VEXTRACTI128(ops[0], ops[1], ops[2]) }}[wide]
			for i, row := range acc {
				for j, v := range row {
					if half := x.part(v, m.lanes/2); bytes {
						m.do(x.c.VCVTDQ2PD, half, halves[0])
						m.do(upper, 1, v, half)
						m.do(x.c.VCVTDQ2PD, half, halves[1])
					} else {
						m.Widen(halves[0], v, 0)
						m.Widen(halves[1], v, 1)
					}
					m.addTo(c.at(i).plus(2*j*m.bytes()), halves, all)
				}
			}
		})
		m.Calc(Add, m.arg("c"), Imm(t.rowBytes()))
		m.addTimes(m.arg("b"), panels, m.arg("bPanel"))
	})
}

// inPanels returns the place of the tile's vector j in the panels b.
func (t tile) inPanels(b rows, j int) Addr {
	return b.at(j * t.bytes() / lineBytes).plus(j * t.bytes() % lineBytes)
}

// multiplyWords adds the products of k words to acc, and moves a and b past them.
func (t tile) multiplyWords(acc [][]Vec, a, b rows, bytes bool) {
	target, wide := t.x86()
	unroll, row, x := 4, t.vectors(t.width), t.vec()
	var signs Vec
	if bytes = bytes && wide; bytes {
		unroll, signs = 2, t.constant(0x8080808080808080)
	}
	t.countdown(t.reg(t.arg("k")), unroll, unroll, func() {
		for off := 0; off < unroll*lineBytes; off += lineBytes {
			for j, v := range row {
				if bytes {
					t.do(target.c.VPXORD, t.inPanels(b, j).plus(off), signs, v)
				} else {
					t.Load(v, t.inPanels(b, j).plus(off), all)
				}
			}
			for i := range acc {
				t.Broadcast32(x, a.at(0).plus(off+4*i))
				t.scope(func() { t.addDots(acc[i], x, row, bytes) })
			}
		}
		t.advance(a, Imm(unroll*lineBytes))
		t.advance(b, Imm(unroll*lineBytes))
	})
}

// multiplyRuns leaves in acc, as float32, the sum of the runs' products, each times
// the factors of its two columns.
func (t tile) multiplyRuns(acc [][]Vec, a, b rows) {
	target, _ := t.x86()
	c, partial := target.c, t.reg(t.arg("partial"))
	sums := func(i int) Addr { return at(partial, i*t.width*t.bytes()) }
	for i, row := range acc {
		t.storeAll(sums(i), row, all)
	}
	t.countdown(t.reg(t.arg("runs")), 1, 1, func() {
		t.scope(func() { t.multiplyWords(acc, a, b, false) })
		factors, x := t.vectors(t.width), t.vec()
		for j, v := range factors {
			t.Load(v, t.inPanels(b, j), all)
		}
		for i, row := range acc {
			t.Broadcast32(x, a.at(0).plus(4*i))
			for j, v := range row {
				t.do(c.VCVTDQ2PS, v, v)
				t.do(c.VMULPS, factors[j], v, v)
				t.do(c.VFMADD213PS, sums(i).plus(j*t.bytes()), x, v)
				t.Store(sums(i).plus(j*t.bytes()), v, all)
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
