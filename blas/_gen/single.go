package main

var singleKernels = []kernel{
	{"centreKernel", "n int, dst, src, shift *float32", "sets dst to src − shift, for a multiple of 16 values.", centre32},
	{"narrowKernel", "n int, dst *float32, src, shift *float64", "is centreKernel for float64, which it rounds after the subtraction.", centreAndNarrow},
	{"productKernel", "rows, n, k int, a *float32, aRow, aStep int, b *float32, ldb int, c *float64, ldc int, alpha float64, keep int, ahead uintptr, pace int",
		`computes, for whole panels' widths of i < rows and whole vectors of j < n,

	c[i·ldc+j] = alpha·Σₚ a[i·aRow+p·aStep]·b[p·ldb+j]

over p < k in float32, plus the old value if keep is not 0. It prefetches from
ahead, pace bytes further for each p of each tile.`, product32},
}

func centre32(m *machine) {
	dst, src, shift := m.row(m.arg("dst")), m.row(m.arg("src")), m.row(m.arg("shift"))
	m.countdown(m.reg(m.arg("n")), 16, 16, func() {
		xs, shifts := m.vectors(lineBytes/m.bytes()), m.vectors(lineBytes/m.bytes())
		m.loadAll(xs, src.at(0), all)
		m.loadAll(shifts, shift.at(0), all)
		for j, x := range xs {
			m.Arith(Sub32, x, x, shifts[j])
		}
		m.storeAll(dst.at(0), xs, all)
		for _, r := range []rows{dst, src, shift} {
			m.advance(r, Imm(lineBytes))
		}
	})
}

func centreAndNarrow(m *machine) {
	dst, src, shift := m.row(m.arg("dst")), m.row(m.arg("src")), m.row(m.arg("shift"))
	m.countdown(m.reg(m.arg("n")), 16, 16, func() {
		x, origin := m.vec(), m.vec()
		for off := 0; off < 16*8; off += m.bytes() {
			m.Load(x, src.at(0).plus(off), all)
			m.Load(origin, shift.at(0).plus(off), all)
			m.Arith(Sub, x, x, origin)
			m.StoreNarrow(dst.at(0).plus(off/2), x)
		}
		m.advance(dst, Imm(16*4))
		m.advance(src, Imm(16*8))
		m.advance(shift, Imm(16*8))
	})
}

func product32(m *machine) {
	m.toBytes("ldc")
	for _, name := range []string{"aRow", "aStep", "ldb"} {
		m.Calc(Shl, m.arg(name), Imm(2))
	}
	m.Calc(Shr, m.arg("n"), Imm(log2(2*m.lanes)))
	ahead, pace := m.reg(m.arg("ahead")), m.reg(m.arg("pace"))
	n, b, c := m.reg(Imm(0)), m.reg(Imm(0)), m.reg(m.arg("c"))
	oneTile := func(width int) {
		t := tile{m, m.panel, width, all, true}
		acc := make([][]Vec, t.height)
		for i := range acc {
			acc[i] = m.zeros(width)
		}
		m.scope(t.fetchC)
		m.scope(func() {
			a, b := m.rows(m.arg("a"), m.arg("aRow"), t.height), m.row(b)
			aStep, ldb := m.reg(m.arg("aStep")), m.reg(m.arg("ldb"))
			m.countdown(m.reg(m.arg("k")), 1, 1, func() {
				row, x := m.vectors(width), m.vec()
				m.loadAll(row, b.at(0), all)
				for i := range acc {
					m.Broadcast32(x, a.at(i))
					for j, v := range row {
						m.Arith(MulAdd32, acc[i][j], x, v)
					}
				}
				m.Prefetch(at(ahead, 0))
				m.Calc(Add, ahead, pace)
				m.advance(a, aStep)
				m.advance(b, ldb)
			})
		})
		m.scope(func() { t.storeWidened(acc) })
		m.Calc(Add, m.arg("c"), Imm(t.rowBytes()))
		m.Calc(Add, b, Imm(width*m.bytes()))
	}
	m.countdown(m.arg("rows"), m.panel, m.panel, func() {
		m.Move(n, m.arg("n"))
		m.Move(b, m.arg("b"))
		m.groups(n, tilePanels*m.panel/m.lanes, oneTile)
		m.addTimes(m.arg("a"), m.panel, m.arg("aRow"))
		m.addTimes(c, m.panel, m.arg("ldc"))
		m.Move(m.arg("c"), c)
	})
}
