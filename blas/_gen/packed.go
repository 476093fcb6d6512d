package main

// These kernels multiply four vectors by the groups of a narrow.Packed. Like the other
// integer kernels, they are for amd64 alone.

const (
	packedVectors = 4 // narrow.Vectors
	pairRows      = 4 // in a group of eight lines

)

var packedKernels = []kernel{
	{"magnitudesKernel", "n int, x, peaks, sums *float64", `sets a vector of peaks, whose largest is the largest |x[j]|, and two vectors of
sums, in which each value adds up the |x[j]| that lie that far apart. n is positive.`, magnitudes},
	{"operandKernel", "n int, dst *int16, x *float64, scale float64", "rounds scale·x, for n > 0 values, into the first of each four vectors of dotsKernel's v.", roundOperand},
	{"pairKernel", "n int, words *int32, a, b *float64, aScale, bScale, offset float64",
		"rounds scale·x + offset for n > 0 cells of two lines, into the halves of whole vectors of words.", roundPair},
	{"foldKernel", "n int, words *int32, ldw int, fourth *int32", `hides the fourth row of pairs in the last four bits of the other three, for a
multiple of 16 words.`, fold},
	{"dotsKernel", "bits, groups, n int, words *int32, ldw int, v *int16, scales, y *float32, ahead uintptr",
		`adds to y the products of the groups' lines with four vectors, over a multiple of 16
columns. y has two values for each vector for each row of pairs, and scales has them for one.
For each vector of words, v has one for each vector, with every two values repeated.
It prefetches from ahead half as many bytes as the words take.`, byBits(packedDots)},
	{"sumsKernel", "bits, groups, n int, words *int32, ldw int, t *int16, scales, z *float32, ldz int, ahead uintptr",
		`adds to each of four rows of z the sum of the lines times t, times its scale. t and
scales are laid out as y and scales are for dotsKernel, and it prefetches likewise.`, byBits(packedSums)},
}

// byBits emits a body for groups that are folded, and one for those that are not.
func byBits(body func(m *machine, folded bool)) func(*machine) {
	return func(m *machine) {
		m.unless(m.arg("bits"), NE, Imm(12), func() { body(m, true) })
		m.unless(m.arg("bits"), EQ, Imm(12), func() { body(m, false) })
	}
}

func magnitudes(m *machine) {
	const unroll = 4
	t, _ := m.x86()
	x, peaks, sums, magnitude := m.reg(m.arg("x")), m.zeros(unroll), m.zeros(unroll), m.constant(1<<63-1)
	m.strips(m.reg(m.arg("n")), unroll, func(width int, k Mask) {
		xs := m.vectors(width)
		m.loadAll(xs, at(x, 0), k)
		for j, v := range xs {
			m.do(t.c.VANDPD, magnitude, v, v)
			m.Arith(Max, peaks[j], peaks[j], v)
			m.Arith(Add, sums[j], sums[j], v)
		}
		m.Calc(Add, x, Imm(width*m.bytes()))
	})
	for j := range 2 {
		m.Arith(Max, peaks[j], peaks[j], peaks[j+2])
		m.Arith(Add, sums[j], sums[j], sums[j+2])
	}
	m.Arith(Max, peaks[0], peaks[0], peaks[1])
	m.Store(at(m.reg(m.arg("peaks")), 0), peaks[0], all)
	m.storeAll(at(m.reg(m.arg("sums")), 0), sums[:2], all)
}

// roundToWords rounds v to int32 values in its first half.
func (m *machine) roundToWords(v Vec) {
	t, wide := m.x86()
	if wide {
		m.do(t.c.VCVTPD2DQ, v, t.part(v, m.lanes/2))
	} else {
		m.do(t.c.VCVTPD2DQY, v, t.part(v, m.lanes/2))
	}
}

// shuffle returns a new register that holds two words of indices in each 16 bytes.
func (m *machine) shuffle(low, high uint64) Vec {
	v := m.constant(low)
	m.scope(func() { m.Butterfly(0, 0, v, v, m.constant(high)) })
	return v
}

func roundOperand(m *machine) {
	t, _ := m.x86()
	dst, x, scale := m.reg(m.arg("dst")), m.reg(m.arg("x")), m.splat(m.arg("scale"))
	twice := m.shuffle(0x0504010005040100, 0x0d0c09080d0c0908)
	m.strips(m.reg(m.arg("n")), 2, func(width int, k Mask) {
		xs := m.vectors(width)
		m.loadAll(xs, at(x, 0), k)
		for j, v := range xs {
			m.Arith(Mul, v, v, scale)
			m.roundToWords(v)
			m.do(t.c.VPSHUFB, twice, v, v)
			m.Store(at(dst, j*m.bytes()/2), v, Mask{lanes: m.lanes / 2})
		}
		m.Calc(Add, x, Imm(2*m.bytes()))
		m.Calc(Add, dst, Imm(packedVectors*m.bytes()))
	})
}

func roundPair(m *machine) {
	t, _ := m.x86()
	words, a, b := m.reg(m.arg("words")), m.row(m.arg("a")), m.row(m.arg("b"))
	scales, offset := []Vec{m.splat(m.arg("aScale")), m.splat(m.arg("bScale"))}, m.splat(m.arg("offset"))
	low := m.constant(0x0000ffff0000ffff)
	m.sweep(m.arg("n"), m.tail(m.arg("n")), func(k Mask) {
		xs := m.vectors(2)
		for i, line := range []rows{a, b} {
			m.Load(xs[i], line.at(0), k)
			m.do(t.c.VFMADD213PD, offset, scales[i], xs[i])
			m.roundToWords(xs[i])
		}
		m.do(t.c.VANDPS, low, xs[0], xs[0])
		m.do(t.c.VPSLLD, 16, xs[1], xs[1])
		m.do(t.c.VORPS, xs[1], xs[0], xs[0])
		m.Store(at(words, 0), xs[0], Mask{lanes: m.lanes / 2})
		m.Calc(Add, words, Imm(m.bytes()/2))
	}, a, b)
}

// fold moves each of a, b and c by −8 to 7, so that 4096·a + 256·b + 16·c, modulo 2¹⁶, is
// the fourth value without its last four bits.
func fold(m *machine) {
	t, _ := m.x86()
	m.Calc(Shl, m.arg("ldw"), Imm(2))
	words, fourth := m.rows(m.arg("words"), m.arg("ldw"), 3), m.row(m.arg("fourth"))
	m.countdown(m.reg(m.arg("n")), 2*m.lanes, 2*m.lanes, func() {
		rest, x, move := m.vec(), m.vec(), m.vec()
		m.Load(rest, fourth.at(0), all)
		for row := 2; row >= 0; row-- {
			m.do(t.c.VPSRLW, 4, rest, rest)
			m.Load(x, words.at(row), all)
			m.do(t.c.VPSUBW, x, rest, move)
			m.do(t.c.VPSLLW, 12, move, move)
			m.do(t.c.VPSRAW, 12, move, move)
			m.do(t.c.VPADDW, move, x, x)
			m.do(t.c.VPSUBW, x, rest, rest)
			m.Store(words.at(row), x, all)
		}
		m.advance(words, Imm(m.bytes()))
		m.advance(fourth, Imm(m.bytes()))
	})
}

// storedRows returns the rows of words that a group takes.
func storedRows(folded bool) int {
	if folded {
		return pairRows - 1
	}
	return pairRows
}

// loadPairs loads a vector of the given row of pairs, from off bytes along a group's words.
func (m *machine) loadPairs(dst Vec, words rows, row, off int, folded bool) {
	if row < storedRows(folded) {
		m.Load(dst, words.at(row).plus(off), all)
		return
	}
	t, _ := m.x86()
	m.Load(dst, words.at(0).plus(off), all)
	for row := 1; row < pairRows; row++ {
		if m.do(t.c.VPSLLW, 4, dst, dst); row < storedRows(folded) {
			m.do(t.c.VPADDW, words.at(row).plus(off), dst, dst)
		}
	}
}

func packedDots(m *machine, folded bool) {
	t, _ := m.x86()
	m.Calc(Shl, m.arg("ldw"), Imm(2))
	// byLine turns two columns of two lines into two lines of two columns.
	y, ahead, byLine := m.reg(m.arg("y")), m.reg(m.arg("ahead")), m.shuffle(0x0706030205040100, 0x0f0e0b0a0d0c0908)
	twoRows := func(first int) {
		acc := [][]Vec{m.zeros(packedVectors), m.zeros(packedVectors)}
		m.scope(func() {
			words, v := m.rows(m.arg("words"), m.arg("ldw"), pairRows), m.reg(m.arg("v"))
			m.countdown(m.reg(m.arg("n")), lineBytes/4, lineBytes/4, func() {
				xs, own := m.vectors(2), m.vec()
				for off := 0; off < lineBytes; off += m.bytes() {
					for i, x := range xs {
						m.loadPairs(x, words, first+i, off, folded)
						m.do(t.c.VPSHUFB, byLine, x, x)
					}
					for i := range packedVectors {
						m.Load(own, at(v, packedVectors*off+i*m.bytes()), all)
						m.scope(func() { m.addDots([]Vec{acc[0][i], acc[1][i]}, own, xs, false) })
					}
				}
				m.Prefetch(at(ahead, 0))
				m.Calc(Add, ahead, Imm(storedRows(folded)*lineBytes/4))
				m.advance(words, Imm(lineBytes))
				m.Calc(Add, v, Imm(packedVectors*lineBytes))
			})
		})
		scales, old, k := m.vec(), m.vec(), Mask{lanes: packedVectors}
		m.Load(scales, at(m.reg(m.arg("scales")), 0), k)
		for _, row := range acc {
			for _, sum := range row {
				m.do(t.c.VCVTDQ2PS, sum, sum)
			}
			m.Load(old, at(y, 0), k)
			m.Arith(MulAdd32, old, m.sumsBy(Add32, row)[0], scales)
			m.Store(at(y, 0), old, k)
			m.Calc(Add, y, Imm(8*packedVectors))
		}
	}
	m.countdown(m.reg(m.arg("groups")), 1, 1, func() {
		m.scope(func() { twoRows(0) })
		m.scope(func() { twoRows(2) })
		m.addTimes(m.arg("words"), storedRows(folded), m.arg("ldw"))
	})
}

func packedSums(m *machine, folded bool) {
	t, _ := m.x86()
	m.Calc(Shl, m.arg("ldw"), Imm(2))
	m.Calc(Shl, m.arg("ldz"), Imm(2))
	m.Calc(Shr, m.arg("n"), Imm(log2(2*m.lanes)))
	z, ahead, groupBytes := m.rows(m.arg("z"), m.arg("ldz"), packedVectors), m.reg(m.arg("ahead")), m.reg(m.arg("ldw"))
	m.Calc(Mul, groupBytes, Imm(storedRows(folded)))
	m.groups(m.reg(m.arg("n")), m.vecs/8, func(width int) {
		acc := make([][]Vec, packedVectors)
		for i := range acc {
			acc[i] = m.zeros(width)
		}
		xs, own, fetched := m.vectors(width), m.vec(), storedRows(folded)*width*m.bytes()/2
		m.scope(func() {
			words, factors := m.rows(m.arg("words"), m.arg("ldw"), pairRows), m.reg(m.arg("t"))
			m.countdown(m.reg(m.arg("groups")), 1, 1, func() {
				for row := range pairRows {
					for j, x := range xs {
						m.loadPairs(x, words, row, j*m.bytes(), folded)
					}
					for i := range acc {
						m.Broadcast32(own, at(factors, 4*(row*packedVectors+i)))
						m.scope(func() { m.addDots(acc[i], own, xs, false) })
					}
				}
				for off := 0; off < fetched; off += lineBytes {
					m.Prefetch(at(ahead, off))
				}
				m.Calc(Add, ahead, Imm(fetched))
				m.advance(words, groupBytes)
				m.Calc(Add, factors, Imm(4*pairRows*packedVectors))
			})
		})
		scales := m.reg(m.arg("scales"))
		for i := range acc {
			m.Broadcast32(own, at(scales, 8*i))
			m.loadAll(xs, z.at(i), all)
			for j, x := range xs {
				m.do(t.c.VCVTDQ2PS, acc[i][j], acc[i][j])
				m.Arith(MulAdd32, x, acc[i][j], own)
			}
			m.storeAll(z.at(i), xs, all)
		}
		m.advance(z, Imm(width*m.bytes()))
		m.Calc(Add, m.arg("words"), Imm(width*m.bytes()))
	})
}
