package main

const centreParams = "rows, n int, dst *float64, ldd int, src *float64, lds int, shift, scale, norms *float64, mask *uint64, ldm int"

const listParams = "n int, a, table *float64, ld, limit int, list *int32, count int, coef float64, used *int"

var (
	gatherKernel = kernel{"gatherKernel", listParams, `is Gather for one row of n > 0 columns. It stops at the first entry
of the list that is negative or not below limit, and reports how many it used.`, gather}
	scatterKernel = kernel{"scatterKernel", listParams, "is the transpose of gatherKernel.", scatter}
)

var sparseKernels = []kernel{
	{"centreMaskedKernel", centreParams, "is CentreMasked for n > 0 columns. It writes ⌈n/8⌉ bytes of each mask.", func(m *machine) { centreMasked(m, false) }},
	{"centreMaskedKernel32", centreParams, "is centreMaskedKernel, rounding to whole vectors of float32.", func(m *machine) { centreMasked(m, true) }},
	{"fillKernel", "n int, dst, src, fill *float64", "is Fill.", fill},
	{"listBitsKernel", "n int, mask *uint64, flip int, positions *[256][8]int32, counts *[256]uint8, list *int32",
		`lists the set bits of the first n bytes of mask xor flip, given the
positions and the count of the bits of each byte. It writes up to 8 entries too many.`, listBits},
	gatherKernel, inFloat32(gatherKernel), scatterKernel, inFloat32(scatterKernel),
	{"listDotsKernel", "count, n int, y, table *float64, ld int, list *int32, x *float64", "is ListDots for n > 0 columns.", listDots},
}

func centreMasked(m *machine, single bool) {
	m.toBytes("ldd", "lds", "ldm")
	m.groups(m.arg("rows"), 3, func(height int) {
		norms := m.zeros(height)
		m.scope(func() { centreMaskedRows(m, norms, single) })
		m.addSums(at(m.reg(m.arg("norms")), 0), norms)
		m.Calc(Add, m.arg("norms"), Imm(8*height))
		m.addTimes(m.arg("dst"), height, m.arg("ldd"))
		m.addTimes(m.arg("src"), height, m.arg("lds"))
		m.addTimes(m.arg("mask"), height, m.arg("ldm"))
	})
}

// centreMaskedRows takes eight columns at a time, which make a byte of each mask.
func centreMaskedRows(m *machine, norms []Vec, single bool) {
	height := len(norms)
	dst, src := m.rows(m.arg("dst"), m.arg("ldd"), height), m.rows(m.arg("src"), m.arg("lds"), height)
	mask, shifts, scales := m.rows(m.arg("mask"), m.arg("ldm"), height), m.row(m.arg("shift")), m.row(m.arg("scale"))
	m.strips(m.reg(m.arg("n")), 8/m.lanes, func(width int, last Mask) {
		shift, scale, x, probe := m.vectors(width), m.vectors(width), m.vec(), m.vec()
		m.loadAll(shift, shifts.at(0), last)
		m.loadAll(scale, scales.at(0), last)
		kept, more := m.reg(Imm(0)), m.reg(Imm(0))
		for i, norm := range norms {
			for j := range width {
				k := lastOf(j, width, last)
				m.Load(probe, src.at(i).plus(j*m.bytes()), k)
				m.Arith(Sub, x, probe, shift[j])
				m.Arith(Mul, x, x, scale[j])
				if j == 0 {
					m.KeepNumbers(kept, x, probe)
				} else {
					m.KeepNumbers(more, x, probe)
					m.Calc(Shl, more, Imm(j*m.lanes))
					m.Calc(Add, kept, more)
				}
				m.Arith(MulAdd, norm, x, x)
				if single {
					m.StoreNarrow(dst.at(i).plus(j*m.bytes()/2), x)
				} else {
					m.Store(dst.at(i).plus(j*m.bytes()), x, k)
				}
			}
			m.Calc(Xor, kept, Imm(1<<(width*m.lanes)-1))
			m.StoreByte(mask.at(i), kept)
		}
		for _, r := range []rows{src, shifts, scales} {
			m.advance(r, Imm(64))
		}
		m.advance(dst, Imm(map[bool]int{false: 64, true: 32}[single]))
		m.advance(mask, Imm(1))
	})
}

// fill adds the kept part of src to the other part of fill, which rounds nothing.
func fill(m *machine) {
	dst, src, fills, kept := m.row(m.arg("dst")), m.row(m.arg("src")), m.row(m.arg("fill")), m.reg(Imm(0))
	m.sweep(m.arg("n"), m.tail(m.arg("n")), func(k Mask) {
		x, whole, part, probe := m.vec(), m.vec(), m.vec(), m.vec()
		m.Load(whole, fills.at(0), k)
		for _, v := range []struct {
			to   Vec
			from rows
		}{{x, src}, {part, fills}} {
			m.Load(v.to, v.from.at(0), k)
			m.Load(probe, src.at(0), k)
			m.KeepNumbers(kept, v.to, probe)
		}
		m.Arith(Sub, part, part, whole)
		m.Arith(Sub, x, x, part)
		m.Store(dst.at(0), x, k)
	}, dst, src, fills)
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
	a, table, ld, limit := m.reg(m.arg("a")), m.reg(m.arg("table")), m.reg(m.arg("ld")), m.reg(m.arg("limit"))
	each := func(visit func(row Addr)) {
		list, row, left, end := m.reg(m.arg("list")), m.reg(Imm(0)), m.reg(m.arg("count")), m.newLabel()
		m.countdown(left, 1, 1, func() {
			m.LoadUint(row, at(list, 0), 4)
			m.Jump(row, GE, limit, end)
			m.Calc(Mul, row, ld)
			m.Calc(Add, row, table)
			visit(at(row, 0))
			m.Calc(Add, list, Imm(4))
		})
		m.Label(end)
		m.Move(row, m.arg("count"))
		m.Calc(Sub, row, left)
		m.Move(at(m.reg(m.arg("used")), 0), row)
	}
	m.Calc(Shr, m.arg("n"), Imm(log2(unit)))
	m.groups(m.arg("n"), min(16, m.vecs-3)*m.lanes/unit, func(units int) {
		body(units*unit/m.lanes, at(a, 0), each)
		m.Calc(Add, a, Imm(8*unit*units))
		m.Calc(Add, table, Imm(8*unit*units))
	})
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

func listDots(m *machine) {
	m.toBytes("ld")
	tail, y, list := m.tail(m.arg("n")), m.reg(m.arg("y")), m.reg(m.arg("list"))
	m.groups(m.arg("count"), 8, func(height int) {
		acc, entries := m.zeros(height), make([]Reg, height)
		for i := range entries {
			entries[i] = m.reg(Imm(0))
			m.LoadUint(entries[i], at(list, 4*i), 4)
			m.Calc(Mul, entries[i], m.arg("ld"))
			m.Calc(Add, entries[i], m.arg("table"))
		}
		xs, offset := m.reg(m.arg("x")), m.row(Imm(0))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			x, t := m.vec(), m.vec()
			m.Load(x, indexed(xs, offset.bases[0]), k)
			for i, entry := range entries {
				m.Load(t, indexed(entry, offset.bases[0]), k)
				m.Arith(MulAdd, acc[i], t, x)
			}
		}, offset)
		m.storeAll(at(y, 0), m.sums(acc), m.fixedTail(height))
		m.Calc(Add, y, Imm(8*height))
		m.Calc(Add, list, Imm(4*height))
	})
}
