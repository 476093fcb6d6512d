package main

import "math"

var laneKernels = []kernel{
	{"transposeKernel", "rows, n int, dst *float64, ldd int, src *float64, lds int", "writes the transpose of the rows×n matrix src to dst.", transposeBlocks},
	{"swapHalvesKernel", "n int, x *float64",
		`takes n pairs of vectors, and swaps the high half of each word in the
first with the low half of that word in the second.`, swapHalves},
	factorKernel, inFloat32(factorKernel), invertKernel, inFloat32(invertKernel),
}

var (
	factorKernel = kernel{"factorKernel", "k int, packed, inverse *float64, ld int, pivots, reciprocals, t *float64",
		`works on one system in each lane, so each entry is a vector. It factors
the first k+1 rows of packed as LDLᵀ, and writes L⁻¹ to inverse, whose rows lie ld
apart, D to pivots and D⁻¹ to reciprocals. t is two such rows of scratch. Each output has room for
three more entries, and inverse for three more rows.`, factor}
	invertKernel = kernel{"invertKernel", "k, terms int, packed, inverse *float64, ld int, reciprocals, t *float64",
		`follows factorKernel. It overwrites the first k rows of packed with the sum of
mᵀm/d over the first terms rows m of inverse, and may spoil the next and three more entries.`, invert}
)

func swapHalves(m *machine) {
	x := m.reg(m.arg("x"))
	m.countdown(m.reg(m.arg("n")), 1, 1, func() {
		low, high := m.vectors(2), m.vectors(2)
		m.loadAll(low, at(x, 0), all)
		m.loadAll(high, at(x, 0), all)
		for i := range low {
			m.Shift(Shl, low[i], 32)
			m.Shift(Shr, high[i], 32)
		}
		m.Shift(Shr, low[0], 32)
		m.Shift(Shl, high[1], 32)
		m.Arith(AddInt, low[0], low[0], low[1])
		m.Arith(AddInt, high[0], high[0], high[1])
		m.storeAll(at(x, 0), []Vec{low[0], high[0]}, all)
		m.Calc(Add, x, Imm(2*m.bytes()))
	})
}

func transposeBlocks(m *machine) {
	m.toBytes("ldd", "lds")
	height, width := m.reg(m.arg("rows")), m.reg(Imm(0))
	m.strips(height, 1, func(_ int, down Mask) {
		m.Move(width, m.arg("n"))
		src, dst := m.rows(m.arg("src"), m.arg("lds"), m.lanes), m.rows(m.arg("dst"), m.arg("ldd"), m.lanes)
		m.strips(width, 1, func(_ int, across Mask) {
			block := m.zeros(m.lanes)
			m.upTo(height, down, func(i int) { m.Load(block[i], src.at(i), across) })
			block = m.transpose(block)
			m.upTo(width, across, func(j int) { m.Store(dst.at(j), block[j], down) })
			m.advance(src, Imm(m.bytes()))
			for _, base := range dst.bases {
				m.addTimes(base, m.lanes, m.arg("ldd"))
			}
		})
		m.addTimes(m.arg("src"), m.lanes, m.arg("lds"))
		m.Calc(Add, m.arg("dst"), Imm(m.bytes()))
	})
}

// upTo runs body for each lane, or for the first n of them unless k is all.
func (m *machine) upTo(n Reg, k Mask, body func(i int)) {
	end := m.newLabel()
	for i := range m.lanes {
		if k != all && i > 0 {
			m.Jump(n, LE, Imm(i), end)
		}
		body(i)
	}
	m.Label(end)
}

// together is the number of entries that combine computes. Three zeros follow
// the diagonal in each row of L⁻¹, so that no block of entries is ragged.
const together = 4

// A pair is two runs of entries: one at start, and one gap bytes further.
type pair struct{ start, gap Int }

// combine computes out[j] = Σ s[l]·a[j·across + l·along] over the count bytes of s,
// for both runs of the pairs. Two share each load from a, and make enough chains
// of additions to hide their latency.
func (m *machine) combine(out, s pair, a, across, along Int, count Reg) {
	m.scope(func() {
		acc := [2][]Vec{m.zeros(together), m.zeros(together)}
		m.scope(func() {
			xs, y := m.vectors(2), m.vec()
			weights, entries := m.rows(s.start, s.gap, 2), m.rows(a, across, together)
			entry := entries.at
			if across == Imm(m.bytes()) {
				entry = func(j int) Addr { return entries.at(0).plus(j * m.bytes()) }
			}
			m.countdown(count, m.bytes(), 1, func() {
				for i, x := range xs {
					m.Load(x, weights.at(i), all)
				}
				for j := range together {
					m.Load(y, entry(j), all)
					for i, x := range xs {
						m.Arith(MulAdd, acc[i][j], x, y)
					}
				}
				m.advance(weights, Imm(m.bytes()))
				m.advance(entries, along)
			})
		})
		to := m.rows(out.start, out.gap, 2)
		for i := range acc {
			m.storeAll(to.at(i), acc[i], all)
		}
	})
}

// upFrom runs body for j = start, start+step, … below end.
func (m *machine) upFrom(start Int, step int, end Int, body func(j Reg)) {
	m.scope(func() {
		j := m.reg(start)
		m.unless(j, GE, end, func() {
			top := m.newLabel()
			m.Label(top)
			m.scope(func() { body(j) })
			m.Calc(Add, j, Imm(step))
			m.Jump(j, LT, end, top)
		})
	})
}

// plus returns a new register that holds a + b.
func (m *machine) plus(a, b Int) Reg {
	r := m.reg(a)
	m.Calc(Add, r, b)
	return r
}

// rowOf returns a new register with the address of a row of L⁻¹. Like every
// index in these kernels, i counts the bytes of that many vectors.
func (m *machine) rowOf(i Reg) Reg {
	r := m.reg(i)
	m.Calc(Shr, r, Imm(log2(m.bytes())))
	m.Calc(Mul, r, m.arg("ld"))
	m.Calc(Add, r, m.arg("inverse"))
	return r
}

// factor borders the factorisation with each row a in turn. With M the part of L⁻¹
// so far, y = M·a and t = −D⁻¹y, the new pivot is the diagonal entry plus y·t,
// and the new row of L⁻¹ is [tᵀM 1]. It takes two rows at a time, after the first
// alone if their number is odd.
func factor(m *machine) {
	m.toBytes("ld")
	entry, block, ld := Imm(m.bytes()), together*m.bytes(), m.arg("ld")
	unit := math.Float64bits(1)
	if m.paired {
		unit = uint64(math.Float32bits(1)) * (1<<32 + 1)
	}
	zero, one := m.zeros(1)[0], m.constant(unit)
	m.Calc(Add, m.arg("k"), Imm(1))
	m.Calc(Shl, m.arg("k"), Imm(log2(m.bytes())))
	first := m.reg(m.arg("k"))
	m.Calc(And, first, entry)
	m.unless(first, EQ, Imm(0), func() {
		d := m.vec()
		m.Load(d, at(m.reg(m.arg("packed")), 0), all)
		m.recordPivot(m.reg(Imm(0)), d, one)
		m.storeAll(at(m.reg(m.arg("inverse")), 0), []Vec{one, zero, zero, zero}, all)
		m.Calc(Add, m.arg("packed"), entry)
	})
	m.upFrom(first, 2*m.bytes(), m.arg("k"), func(i Reg) {
		length := m.plus(i, entry)
		m.upFrom(Imm(0), block, i, func(j Reg) {
			count := m.plus(j, Imm(block))
			m.unless(count, LE, i, func() { m.Move(count, i) })
			m.combine(pair{m.plus(m.arg("t"), j), ld}, pair{m.arg("packed"), length}, m.rowOf(j), ld, entry, count)
		})
		between := m.vec()
		m.scope(func() { pivots(m, i, between, zero, one) })
		row := m.rowOf(i)
		m.upFrom(Imm(0), block, i, func(j Reg) {
			count, corner := m.reg(i), m.rowOf(j)
			m.Calc(Sub, count, j)
			m.Calc(Add, corner, j)
			m.combine(pair{m.plus(row, j), ld}, pair{m.plus(m.arg("t"), j), ld}, corner, entry, ld, count)
		})
		m.storeAll(indexed(row, i), []Vec{one, zero, zero, zero}, all)
		m.Calc(Add, row, ld)
		m.storeAll(indexed(row, i), []Vec{between, one, zero, zero, zero}, all)
		m.Calc(Add, length, length)
		m.Calc(Add, m.arg("packed"), m.plus(length, entry))
	})
}

func indexed(base, index Reg) Addr { return Addr{base: base, index: index, scale: 1} }

// recordPivot stores d as pivot i, and replaces it by its reciprocal.
func (m *machine) recordPivot(i Reg, d, one Vec) {
	m.scope(func() {
		m.Store(indexed(m.reg(m.arg("pivots")), i), d, all)
		m.Arith(Div, d, one, d)
		m.Store(indexed(m.reg(m.arg("reciprocals")), i), d, all)
	})
}

// pivots turns the y of rows i and i+1 into their t, and records their pivots. It
// sets between to entry (i+1, i) of L⁻¹, and folds the first row's part in the
// second into that one's t.
func pivots(m *machine, i Reg, between, zero, one Vec) {
	t, reciprocals, a := m.reg(m.arg("t")), m.reg(m.arg("reciprocals")), m.plus(m.arg("packed"), i)
	u := m.plus(t, m.arg("ld"))
	first, cross, second, y, z, r, s := m.vec(), m.vec(), m.vec(), m.vec(), m.vec(), m.vec(), m.vec()
	m.Load(first, at(a, 0), all)
	m.loadAll([]Vec{cross, second}, indexed(a, i).plus(m.bytes()), all)
	m.upFrom(Imm(0), m.bytes(), i, func(j Reg) {
		m.Load(y, indexed(t, j), all)
		m.Load(z, indexed(u, j), all)
		m.Load(r, indexed(reciprocals, j), all)
		m.Arith(Sub, r, zero, r)
		m.Arith(Mul, s, r, z)
		m.Arith(Mul, r, r, y)
		m.Arith(MulAdd, first, r, y)
		m.Arith(MulAdd, cross, r, z)
		m.Arith(MulAdd, second, s, z)
		m.Store(indexed(t, j), r, all)
		m.Store(indexed(u, j), s, all)
	})
	m.recordPivot(i, first, one)
	m.Arith(Sub, between, zero, cross)
	m.Arith(Mul, between, between, first)
	m.Arith(MulAdd, second, between, cross)
	m.recordPivot(m.plus(i, Imm(m.bytes())), second, one)
	m.upFrom(Imm(0), m.bytes(), i, func(j Reg) {
		m.Load(r, indexed(t, j), all)
		m.Load(s, indexed(u, j), all)
		m.Arith(MulAdd, s, between, r)
		m.Store(indexed(u, j), s, all)
	})
}

// invert forms rows i and i+1 from the rows of L⁻¹ that reach column i. What it
// writes past a diagonal lands at the start of the next row, which it writes later.
func invert(m *machine) {
	m.toBytes("ld")
	entry, block, ld := Imm(m.bytes()), together*m.bytes(), m.arg("ld")
	m.Calc(Shl, m.arg("k"), Imm(log2(m.bytes())))
	m.Calc(Shl, m.arg("terms"), Imm(log2(m.bytes())))
	m.upFrom(Imm(0), 2*m.bytes(), m.arg("k"), func(i Reg) {
		row, t := m.rowOf(i), m.reg(m.arg("t"))
		m.scope(func() {
			column, reciprocals, u, xs, r := m.plus(row, i), m.reg(m.arg("reciprocals")), m.plus(t, ld), m.vectors(2), m.vec()
			m.upFrom(i, m.bytes(), m.arg("terms"), func(l Reg) {
				m.loadAll(xs, at(column, 0), all)
				m.Load(r, indexed(reciprocals, l), all)
				for at, to := range []Reg{t, u} {
					m.Arith(Mul, xs[at], xs[at], r)
					m.Store(indexed(to, l), xs[at], all)
				}
				m.Calc(Add, column, ld)
			})
		})
		length, j := m.plus(i, entry), m.reg(i)
		m.Calc(Add, t, i)
		m.Calc(And, j, Imm(-block))
		m.countdown(j, block, 0, func() {
			count := m.reg(m.arg("terms"))
			m.Calc(Sub, count, i)
			m.combine(pair{m.plus(m.arg("packed"), j), length}, pair{t, ld}, m.plus(row, j), entry, ld, count)
		})
		m.Calc(Add, length, length)
		m.Calc(Add, m.arg("packed"), m.plus(length, entry))
	})
}
