package main

import "math"

var laneKernels = []kernel{
	{"transposeKernel", "rows, n int, dst *float64, ldd int, src *float64, lds int", "writes the transpose of the rows×n matrix src to dst.", transposeBlocks},
	{"factorKernel", "k int, packed, inverse *float64, ld int, pivots, reciprocals, t *float64",
		`works on one system in each lane, so each entry is a vector. It factors
the first k+1 rows of packed as LDLᵀ, and writes L⁻¹ to inverse, whose rows lie ld
apart, D to pivots and D⁻¹ to reciprocals. t is scratch. Each output has room for
three more entries, and inverse for three more rows.`, factor},
	{"invertKernel", "k, terms int, packed, inverse *float64, ld int, reciprocals, t *float64",
		`follows factorKernel. It overwrites the first k rows of packed, and three
more entries, with the sum of mᵀm/d over the first terms rows m of inverse.`, invert},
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

// combine computes out[j] = Σ s[l]·a[j·across + l·along] over the count bytes of s.
func (m *machine) combine(out Addr, s, a, across, along Int, count Reg) {
	m.scope(func() {
		acc, x, y := m.zeros(together), m.vec(), m.vec()
		weights, entries := m.reg(s), m.reg(a)
		entry := func(j int) Addr { return at(entries, j*m.bytes()) }
		if across != Imm(m.bytes()) {
			r := m.rows(entries, across, together)
			entries, entry = r.bases[0], r.at
		}
		m.countdown(count, m.bytes(), 1, func() {
			m.Load(x, at(weights, 0), all)
			for j := range acc {
				m.Load(y, entry(j), all)
				m.Arith(MulAdd, acc[j], x, y)
			}
			m.Calc(Add, weights, Imm(m.bytes()))
			m.Calc(Add, entries, along)
		})
		m.storeAll(out, acc, all)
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

// factor borders the factorisation one row a at a time. With M the part of L⁻¹
// so far, y = M·a and t = −D⁻¹y, the new pivot is the diagonal entry plus y·t,
// and the new row of L⁻¹ is [tᵀM 1].
func factor(m *machine) {
	m.toBytes("ld")
	entry, block := Imm(m.bytes()), together*m.bytes()
	m.Calc(Add, m.arg("k"), Imm(1))
	m.Calc(Shl, m.arg("k"), Imm(log2(m.bytes())))
	zero, one := m.zeros(1)[0], m.constant(math.Float64bits(1))
	m.upFrom(Imm(0), m.bytes(), m.arg("k"), func(i Reg) {
		m.upFrom(Imm(0), block, i, func(j Reg) {
			count := m.plus(j, Imm(block))
			m.unless(count, LE, i, func() { m.Move(count, i) })
			m.combine(at(m.plus(m.arg("t"), j), 0), m.arg("packed"), m.rowOf(j), m.arg("ld"), entry, count)
		})
		m.scope(func() { pivot(m, i, zero, one) })
		row := m.rowOf(i)
		m.upFrom(Imm(0), block, i, func(j Reg) {
			count, corner := m.reg(i), m.rowOf(j)
			m.Calc(Sub, count, j)
			m.Calc(Add, corner, j)
			m.combine(indexed(row, j), m.plus(m.arg("t"), j), corner, entry, m.arg("ld"), count)
		})
		m.storeAll(indexed(row, i), []Vec{one, zero, zero, zero}, all)
		m.Calc(Add, m.arg("packed"), m.plus(i, entry))
	})
}

func indexed(base, index Reg) Addr { return Addr{base: base, index: index, scale: 1} }

// pivot turns y into t, and records pivot i.
func pivot(m *machine, i Reg, zero, one Vec) {
	t, reciprocals := m.reg(m.arg("t")), m.reg(m.arg("reciprocals"))
	d, y, r := m.vec(), m.vec(), m.vec()
	m.Load(d, indexed(m.reg(m.arg("packed")), i), all)
	m.upFrom(Imm(0), m.bytes(), i, func(j Reg) {
		m.Load(y, indexed(t, j), all)
		m.Load(r, indexed(reciprocals, j), all)
		m.Arith(Sub, r, zero, r)
		m.Arith(Mul, r, r, y)
		m.Arith(MulAdd, d, r, y)
		m.Store(indexed(t, j), r, all)
	})
	m.Store(indexed(m.reg(m.arg("pivots")), i), d, all)
	m.Arith(Div, d, one, d)
	m.Store(indexed(reciprocals, i), d, all)
}

// invert forms row i from the rows of L⁻¹ that reach column i. What it writes
// past the diagonal lands in the next row, which comes later.
func invert(m *machine) {
	m.toBytes("ld")
	entry := Imm(m.bytes())
	m.Calc(Shl, m.arg("k"), Imm(log2(m.bytes())))
	m.Calc(Shl, m.arg("terms"), Imm(log2(m.bytes())))
	m.upFrom(Imm(0), m.bytes(), m.arg("k"), func(i Reg) {
		row, t, out := m.rowOf(i), m.reg(m.arg("t")), m.reg(m.arg("packed"))
		m.scope(func() {
			column, reciprocals, x, r := m.plus(row, i), m.reg(m.arg("reciprocals")), m.vec(), m.vec()
			m.upFrom(i, m.bytes(), m.arg("terms"), func(l Reg) {
				m.Load(x, at(column, 0), all)
				m.Load(r, indexed(reciprocals, l), all)
				m.Arith(Mul, x, x, r)
				m.Store(indexed(t, l), x, all)
				m.Calc(Add, column, m.arg("ld"))
			})
		})
		length := m.plus(i, entry)
		m.Calc(Add, t, i)
		m.upFrom(Imm(0), together*m.bytes(), length, func(j Reg) {
			count := m.reg(m.arg("terms"))
			m.Calc(Sub, count, i)
			m.combine(indexed(out, j), t, m.plus(row, j), entry, m.arg("ld"), count)
		})
		m.Calc(Add, m.arg("packed"), length)
	})
}
