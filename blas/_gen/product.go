package main

import "math"

const (
	outerParams = "rows, n, k int, a *float64, aRow, aStep int, b *float64, bPanel, bStep int, " + resultParams
	dotsParams  = "rows, n, k int, a *float64, lda int, b *float64, ldb int, " + resultParams
	packParams  = "rows, n int, src *float64, ld int, dst *float64, step int"

	resultParams = "c *float64, ldc int, alpha float64, keep int, ahead *fetcher"
)

var productKernels = []kernel{
	{"outerKernel", outerParams, `computes, for at most one panel's width w of rows and for j < n,

	c[i·ldc+j] = alpha·Σₚ a[i·aRow+p·aStep]·b[j/w·bPanel+p·bStep+j%w]

over p < k, plus the old value if keep is not 0. No dimension is 0.`, func(m *machine) { outer(m, false) }},
	{"outerKernel32", outerParams, `is outerKernel on panels of float32, which are twice as wide. It
takes exactly w adjacent rows and whole panels of columns.`, func(m *machine) { outer(m, true) }},
	{"dotsKernel", dotsParams, `computes, for i < rows and at most one panel's width of j < n,

	c[i·ldc+j] = alpha·Σₚ a[i·lda+p]·b[j·ldb+p]

over p < k, plus the old value if keep is not 0. No dimension is 0.`, dots},
	{"outerPairsKernel", outerParams, "is outerKernel for words that each hold two float32 values, with alpha 1.", onPairs(func(m *machine) { outer(m, false) })},
	{"dotsPairsKernel", dotsParams, "is dotsKernel in the same way.", onPairs(dots)},
	{"packKernel", packParams, `copies n columns of at most a vector's length of rows into panels
that lie step apart. It writes a whole vector's length of rows.`, func(m *machine) { pack(m, false, false) }},
	{"packKernel32", packParams, "is packKernel, rounding to float32.", func(m *machine) { pack(m, false, true) }},
	{"packTransKernel", packParams, `copies at most a vector's length of rows into as many columns of
one panel. It writes n rows, rounded up to a vector's length, and ignores step.`, func(m *machine) { pack(m, true, false) }},
	{"packTransKernel32", packParams, "is packTransKernel, rounding to float32.", func(m *machine) { pack(m, true, true) }},
}

// tilePanels is the width of an outer-product tile, in panels.
const tilePanels = 3

// outer walks tiles along a few rows of C. Each step of a tile adds the outer
// product of a column of A, broadcast, and a row of B.
func outer(m *machine, single bool) {
	m.toBytes("aRow", "aStep", "bPanel", "bStep", "ldc")
	perPanel := m.panel / m.lanes
	m.withCredit(func(credit Reg) {
		if single {
			m.Calc(Shr, m.arg("n"), Imm(log2(2*m.panel)))
			m.groups(m.arg("n"), tilePanels, func(panels int) {
				tile{m, m.panel, panels * perPanel, all, true}.emit(credit)
			})
			return
		}
		m.choose(m.arg("rows"), m.panel, 1, func(rows int) {
			m.strips(m.arg("n"), tilePanels*perPanel, func(vectors int, k Mask) {
				tile{m, rows, vectors, k, false}.emit(credit)
			})
		})
	})
}

// A tile is a block of C that is held in registers.
type tile struct {
	*machine
	height, width int // in rows and in vectors
	last          Mask
	single        bool // the lanes are float32
}

// rowBytes returns the size of the tile's part of a row of C.
func (t tile) rowBytes() int {
	if t.single {
		return 2 * t.width * t.bytes()
	}
	return t.width * t.bytes()
}

func (t tile) emit(credit Reg) {
	acc := make([][]Vec, t.height)
	for i := range acc {
		acc[i] = t.zeros(t.width)
	}
	t.prefetchC()
	t.scope(func() { t.multiply(acc, credit) })
	if t.single {
		t.scope(func() { t.storeWidened(acc) })
	} else {
		t.scope(func() { t.storeResult(acc, t.last) })
	}
	if t.last == all {
		t.Calc(Add, t.arg("c"), Imm(t.rowBytes()))
		t.addTimes(t.arg("b"), tilePanels, t.arg("bPanel"))
	}
}

// prefetchC asks for the tile of C, if the product is long enough to hide that.
func (t tile) prefetchC() {
	t.unless(t.arg("k"), LT, Imm(96), t.fetchC)
}

func (t tile) fetchC() {
	c := t.reg(t.arg("c"))
	t.countdown(t.reg(Imm(t.height)), 1, 1, func() {
		for off := 0; off < t.rowBytes(); off += lineBytes {
			t.Prefetch(at(c, min(off+lineBytes, t.rowBytes())-8))
		}
		t.Calc(Add, c, t.arg("ldc"))
	})
}

func (t tile) multiply(acc [][]Vec, credit Reg) {
	perPanel := t.panel / t.lanes
	var a rows
	if t.single {
		a = t.row(t.arg("a"))
	} else {
		a = t.rows(t.arg("a"), t.arg("aRow"), t.height)
	}
	b := t.rows(t.arg("b"), t.arg("bPanel"), (t.width+perPanel-1)/perPanel)
	aStep, bStep := t.reg(t.arg("aStep")), t.reg(t.arg("bStep"))
	t.fetchingLoop(t.reg(t.arg("k")), 1, 1, credit, t.height*t.width, func() {
		row, x := t.vectors(t.width), t.vec()
		for j, v := range row {
			t.Load(v, b.at(j/perPanel).plus(j%perPanel*t.bytes()), lastOf(j, t.width, t.last))
		}
		for i := range acc {
			op := MulAdd
			if t.single {
				op = MulAdd32
				t.Broadcast32(x, a.at(0).plus(4*i))
			} else {
				t.Broadcast(x, a.at(i))
			}
			for j, v := range row {
				t.Arith(op, acc[i][j], x, v)
			}
		}
		t.advance(a, aStep)
		t.advance(b, bStep)
	})
}

// storeResult writes alpha·acc, plus the old values if they are kept, to C.
func (m *machine) storeResult(acc [][]Vec, k Mask) {
	m.unless(m.reg(Imm(math.Float64bits(1))), EQ, m.arg("alpha"), func() {
		alpha := m.splat(m.arg("alpha"))
		for _, row := range acc {
			for _, v := range row {
				m.Arith(Mul, v, v, alpha)
			}
		}
	})
	c := m.rows(m.arg("c"), m.arg("ldc"), len(acc))
	m.unless(m.arg("keep"), EQ, Imm(0), func() {
		for i, row := range acc {
			m.addFrom(row, c.at(i), k)
		}
	})
	for i, row := range acc {
		m.storeAll(c.at(i), row, k)
	}
}

// storeWidened is storeResult for float32 lanes.
func (t tile) storeWidened(acc [][]Vec) {
	alpha, wide, old := t.splat(t.arg("alpha")), t.vec(), t.vec()
	c := t.rows(t.arg("c"), t.arg("ldc"), t.height)
	store := func(keep bool) {
		for i, row := range acc {
			for j := range 2 * t.width {
				to := c.at(i).plus(j * t.bytes())
				t.Widen(wide, row[j/2], j%2)
				if keep {
					t.Load(old, to, all)
					t.Arith(MulAdd, old, wide, alpha)
				} else {
					t.Arith(Mul, old, wide, alpha)
				}
				t.Store(to, old, all)
			}
		}
	}
	t.unless(t.arg("keep"), EQ, Imm(0), func() { store(true) })
	t.unless(t.arg("keep"), NE, Imm(0), func() { store(false) })
}

// dots walks tiles down a few columns of C. Each entry of a tile has a vector of
// partial sums, so no lane is wasted however few the columns are.
func dots(m *machine) {
	m.toBytes("lda", "ldb", "ldc")
	tail := m.tail(m.arg("k"))
	m.withCredit(func(credit Reg) {
		m.choose(m.arg("n"), m.panel, 1, func(width int) {
			out := m.fixedTail(width)
			height := min(4, (m.vecs-1)/(width+1))
			m.groups(m.arg("rows"), height, func(height int) {
				dotTile(m, height, width, tail, out, credit)
			})
		})
	})
}

func dotTile(m *machine, height, width int, tail, out Mask, credit Reg) {
	acc := make([][]Vec, height)
	for i := range acc {
		acc[i] = m.zeros(width)
	}
	m.scope(func() {
		a, b := m.rows(m.arg("a"), m.arg("lda"), height), m.rows(m.arg("b"), m.arg("ldb"), width)
		step := func(k Mask) {
			column, y := m.vectors(height), m.vec()
			for i, x := range column {
				m.Load(x, a.at(i), k)
			}
			for j := range width {
				m.Load(y, b.at(j), k)
				for i, x := range column {
					m.Arith(MulAdd, acc[i][j], x, y)
				}
			}
		}
		m.fetchingLoop(m.reg(m.arg("k")), m.lanes, m.lanes+1, credit, height*width, func() {
			step(all)
			m.advance(a, Imm(m.bytes()))
			m.advance(b, Imm(m.bytes()))
		})
		step(tail)
		m.Calc(Sub, credit, Imm(height*width))
	})
	for i := range acc {
		acc[i] = m.sums(acc[i])
	}
	m.scope(func() { m.storeResult(acc, out) })
	m.addTimes(m.arg("a"), height, m.arg("lda"))
	m.addTimes(m.arg("c"), height, m.arg("ldc"))
}

// pack copies square blocks along a strip of rows. Absent rows and columns
// become zeros.
func pack(m *machine, trans, single bool) {
	m.toBytes("ld", "step")
	panelBytes, vectorBytes := 8*m.panel, m.bytes()
	if single {
		vectorBytes /= 2
	}
	src, dst := m.rows(m.arg("src"), m.arg("ld"), m.lanes), m.reg(m.arg("dst"))
	n, height, filled := m.reg(m.arg("n")), m.reg(m.arg("rows")), m.reg(Imm(0))
	m.strips(n, 1, func(_ int, k Mask) {
		block := m.zeros(m.lanes)
		loaded := m.newLabel()
		for i, v := range block {
			m.Jump(height, LE, Imm(i), loaded)
			m.Load(v, src.at(i), k)
		}
		m.Label(loaded)
		m.advance(src, Imm(m.bytes()))
		if trans {
			block = m.transpose(block)
		}
		for i, v := range block {
			if single {
				m.StoreNarrow(at(dst, i*panelBytes), v)
			} else {
				m.Store(at(dst, i*panelBytes), v, all)
			}
		}
		if trans {
			m.Calc(Add, dst, Imm(m.lanes*panelBytes))
			return
		}
		m.Calc(Add, dst, Imm(vectorBytes))
		m.Calc(Add, filled, Imm(vectorBytes))
		m.unless(filled, LT, Imm(panelBytes), func() {
			m.Calc(Sub, dst, filled)
			m.Calc(Add, dst, m.arg("step"))
			m.Move(filled, Imm(0))
		})
	})
}
