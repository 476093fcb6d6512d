package main

const listParams = "n int, a, table *float64, ld, rows int, list *int32, count int, coef float64, stray *int"

var sparseKernels = []kernel{
	{"centreMaskedKernel", "n int, dst, src, shift, scale, norm *float64, mask *uint64",
		"is CentreMasked for one row. It writes ⌈n/8⌉ bytes of the mask.", centreMasked},
	{"listBitsKernel", "n int, mask *uint64, flip int, positions *[256][8]int32, counts *[256]uint8, list *int32",
		`lists the set bits of the first n bytes of mask xor flip, given the
positions and the count of the bits of each byte. It writes up to 8 entries too many.`, listBits},
	{"gatherKernel", listParams, `is Gather for one row of n columns. It sets stray instead if the
list leaves the table's rows.`, gather},
	{"scatterKernel", listParams, "is the transpose of gatherKernel.", scatter},
}

func centreMasked(m *machine) {
	dst, src, shift, scale := m.reg(m.arg("dst")), m.reg(m.arg("src")), m.reg(m.arg("shift")), m.reg(m.arg("scale"))
	mask, off, perByte := m.reg(m.arg("mask")), m.reg(Imm(0)), 8/m.lanes
	norms := m.zeros(4)
	m.strips(m.reg(m.arg("n")), len(norms), func(width int, last Mask) {
		x, y, probe := m.vec(), m.vec(), m.vec()
		holes, kept := m.reg(Imm(0)), m.reg(Imm(0))
		for j := range width {
			k, place := lastOf(j, width, last), func(base Reg) Addr { return indexed(base, off).plus(j * m.bytes()) }
			m.Load(probe, place(src), k)
			m.Load(y, place(shift), k)
			m.Arith(Sub, x, probe, y)
			m.Load(y, place(scale), k)
			m.Arith(Mul, x, x, y)
			m.KeepNumbers(kept, x, probe)
			m.Store(place(dst), x, k)
			m.Arith(MulAdd, norms[j], x, x)

			m.Calc(Xor, kept, Imm(1<<m.lanes-1))
			if j%perByte == 0 {
				m.Move(holes, kept)
			} else {
				m.Calc(Shl, kept, Imm(j%perByte*m.lanes))
				m.Calc(Add, holes, kept)
			}
			if (j+1)%perByte == 0 || j == width-1 {
				m.StoreByte(at(mask, j/perByte), holes)
			}
		}
		m.Calc(Add, off, Imm(width*m.bytes()))
		m.Calc(Add, mask, Imm(width/perByte))
	})
	m.addTotal(at(m.reg(m.arg("norm")), 0), norms)
}

// listBits has no branch on the data. Two positions share a lane.
func listBits(m *machine) {
	mask, list, flip := m.reg(m.arg("mask")), m.reg(m.arg("list")), m.reg(m.arg("flip"))
	positions, counts := m.reg(m.arg("positions")), m.reg(m.arg("counts"))
	base, step, k := m.zeros(1)[0], m.constant(8<<32|8), m.fixedTail(4)
	m.countdown(m.reg(m.arg("n")), 1, 1, func() {
		bits, count, vs := m.reg(Imm(0)), m.reg(Imm(0)), m.vectors(max(1, 4/m.lanes))
		m.LoadUint(bits, at(mask, 0), 1)
		m.Calc(Xor, bits, flip)
		m.LoadUint(count, indexed(counts, bits), 1)
		m.Calc(Shl, bits, Imm(5))
		m.loadAll(vs, indexed(positions, bits), k)
		for _, v := range vs {
			m.Arith(AddInt, v, v, base)
		}
		m.storeAll(at(list, 0), vs, k)
		m.Arith(AddInt, base, base, step)
		m.Calc(Shl, count, Imm(2))
		m.Calc(Add, list, count)
		m.Calc(Add, mask, Imm(1))
	})
}

// listed cuts the row a into strips that fill the registers. body handles one
// strip, and calls each to visit the same strip of the table's listed rows.
func listed(m *machine, body func(width int, a Addr, each func(visit func(row Addr)))) {
	const unit = 8 // the columns are a multiple of this
	m.toBytes("ld")
	a, table, ld, rows := m.reg(m.arg("a")), m.reg(m.arg("table")), m.reg(m.arg("ld")), m.reg(m.arg("rows"))
	stray, end := m.newLabel(), m.newLabel()
	each := func(visit func(row Addr)) {
		list, row := m.reg(m.arg("list")), m.reg(Imm(0))
		m.countdown(m.reg(m.arg("count")), 1, 1, func() {
			m.LoadUint(row, at(list, 0), 4)
			m.Jump(row, GE, rows, stray)
			m.Calc(Mul, row, ld)
			m.Calc(Add, row, table)
			visit(at(row, 0))
			m.Calc(Add, list, Imm(4))
		})
	}
	m.Calc(Shr, m.arg("n"), Imm(log2(unit)))
	m.groups(m.arg("n"), min(16, m.vecs-3)*m.lanes/unit, func(units int) {
		body(units*unit/m.lanes, at(a, 0), each)
		m.Calc(Add, a, Imm(8*unit*units))
		m.Calc(Add, table, Imm(8*unit*units))
	})
	m.Goto(end)
	m.Label(stray)
	m.Move(at(m.reg(m.arg("stray")), 0), Imm(1))
	m.Label(end)
}

func gather(m *machine) {
	coef, x := m.splat(m.arg("coef")), m.vec()
	listed(m, func(width int, a Addr, each func(func(Addr))) {
		sums := m.zeros(width)
		each(func(row Addr) { m.addFrom(sums, row, all) })
		for j, sum := range sums {
			m.Load(x, a.plus(j*m.bytes()), all)
			m.Arith(MulAdd, x, coef, sum)
			m.Store(a.plus(j*m.bytes()), x, all)
		}
	})
}

func scatter(m *machine) {
	coef, x := m.splat(m.arg("coef")), m.vec()
	listed(m, func(width int, a Addr, each func(func(Addr))) {
		terms := m.vectors(width)
		m.loadAll(terms, a, all)
		each(func(row Addr) {
			for j, term := range terms {
				m.Load(x, row.plus(j*m.bytes()), all)
				m.Arith(MulAdd, x, coef, term)
				m.Store(row.plus(j*m.bytes()), x, all)
			}
		})
	})
}
