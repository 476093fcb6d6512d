package main

const (
	widenParams = "n int, dst *float64, src *byte"
	rowParams   = "rows, lines int, y, table *byte, limit int, starts, index *int32, step, ahead int, values *byte, stray *int"
)

var storageKernels = []kernel{
	{"widenFloat32Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Float32)},
	{"widenInt8Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Int8)},
	{"widenUint8Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Uint8)},
	{"widenInt16Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Int16)},
	{"widenUint16Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Uint16)},
	{"narrowKernel", "n int, dst *float32, src *float64", "is Narrow for a multiple of 8 values.", narrow},
	{"rowGatherKernel", rowParams, `is SparseRows.Gather for tables whose rows are so many cache lines. It
prefetches for the cell that lies ahead by so many. It stops at an index that is negative
or not below limit, and then sets stray to 1.`, sparseRow(false, false)},
	{"rowScatterKernel", rowParams, "is the transpose of rowGatherKernel.", sparseRow(true, false)},
	{"rowGatherKernel32", rowParams, "is rowGatherKernel in float32.", sparseRow(false, true)},
	{"rowScatterKernel32", rowParams, "is rowScatterKernel in float32.", sparseRow(true, true)},
}

func widen(kind Kind) func(*machine) {
	const unit = 8 // vec.widenUnit
	return func(m *machine) {
		dst, src := m.reg(m.arg("dst")), m.reg(m.arg("src"))
		m.countdown(m.reg(m.arg("n")), unit, unit, func() {
			vs := m.vectors(unit / m.lanes)
			for i, v := range vs {
				m.LoadWidened(v, at(src, i*m.lanes*kind.bytes), kind)
			}
			m.storeAll(at(dst, 0), vs, all)
			m.Calc(Add, src, Imm(unit*kind.bytes))
			m.Calc(Add, dst, Imm(unit*8))
		})
	}
}

func narrow(m *machine) {
	const unit = 8 // vec.widenUnit
	dst, src := m.reg(m.arg("dst")), m.reg(m.arg("src"))
	m.countdown(m.reg(m.arg("n")), unit, unit, func() {
		vs := m.vectors(unit / m.lanes)
		m.loadAll(vs, at(src, 0), all)
		for i, v := range vs {
			m.StoreNarrow(at(dst, i*m.lanes*4), v)
		}
		m.Calc(Add, src, Imm(unit*8))
		m.Calc(Add, dst, Imm(unit*4))
	})
}

// sparseRow cuts y into strips that fit the registers, and runs through all the
// rows' cells for each.
func sparseRow(scatter, single bool) func(*machine) {
	return func(m *machine) {
		size, add, mulAdd, broadcast := 8, Add, MulAdd, m.Broadcast
		if single {
			size, add, mulAdd, broadcast = 4, Add32, MulAdd32, m.Broadcast32
		}
		m.Calc(Shl, m.arg("step"), Imm(2))
		table, ld, limit, step, ahead := m.reg(m.arg("table")), m.reg(m.arg("lines")), m.reg(m.arg("limit")), m.reg(m.arg("step")), m.reg(m.arg("ahead"))
		m.Calc(Mul, ahead, step)
		m.Calc(Shl, ld, Imm(log2(lineBytes)))
		stray, end, perLine := m.newLabel(), m.newLabel(), lineBytes/m.bytes()
		oneRow := func(lines int, y, index, values, left Reg) {
			row, own, value, x := m.reg(Imm(0)), m.vectors(lines*perLine), m.vec(), m.vec()
			m.loadAll(own, at(y, 0), all)
			cell := func(own []Vec, offset int) {
				m.LoadUint(row, indexed(index, ahead), 4)
				m.Calc(Mul, row, ld)
				for line := range lines {
					m.Prefetch(indexed(table, row).plus(line * lineBytes))
				}
				m.LoadUint(row, at(index, 0), 4)
				m.Calc(Add, index, step)
				m.Jump(row, GE, limit, stray)
				m.Calc(Mul, row, ld)
				m.Calc(Add, row, table)
				broadcast(value, at(values, offset*size))
				for j, v := range own {
					m.Load(x, at(row, j*m.bytes()), all)
					if scatter {
						m.Arith(mulAdd, x, value, v)
						m.Store(at(row, j*m.bytes()), x, all)
					} else {
						m.Arith(mulAdd, v, value, x)
					}
				}
			}
			// A narrow sum is split, so that a cell need not wait for the one before.
			parts := [][]Vec{own}
			for !scatter && len(parts)*len(own) < 4 {
				parts = append(parts, m.zeros(len(own)))
			}
			loop := func(parts [][]Vec) {
				m.countdown(left, len(parts), len(parts), func() {
					for i, part := range parts {
						cell(part, i)
					}
					m.Calc(Add, values, Imm(len(parts)*size))
				})
			}
			if len(parts) > 1 {
				loop(parts)
			}
			loop(parts[:1])
			for _, part := range parts[1:] {
				for j, v := range own {
					m.Arith(add, v, v, part[j])
				}
			}
			if !scatter {
				m.storeAll(at(y, 0), own, all)
			}
		}
		m.groups(m.arg("lines"), 8/perLine, func(lines int) {
			y, starts, index, values, left := m.reg(m.arg("y")), m.reg(m.arg("starts")), m.reg(m.arg("index")), m.reg(m.arg("values")), m.reg(Imm(0))
			m.countdown(m.reg(m.arg("rows")), 1, 1, func() {
				m.scope(func() { // the difference of two starts, modulo 2³²
					before := m.reg(Imm(0))
					m.LoadUint(before, at(starts, 0), 4)
					m.Calc(Add, starts, step)
					m.LoadUint(left, at(starts, 0), 4)
					m.Calc(Sub, left, before)
					m.Calc(Shl, left, Imm(32))
					m.Calc(Shr, left, Imm(32))
				})
				m.scope(func() { oneRow(lines, y, index, values, left) })
				m.Calc(Add, y, ld)
			})
			m.Calc(Add, m.arg("y"), Imm(lines*lineBytes))
			m.Calc(Add, table, Imm(lines*lineBytes))
		})
		m.Goto(end)
		m.Label(stray)
		m.Move(at(m.reg(m.arg("stray")), 0), m.reg(Imm(1)))
		m.Label(end)
	}
}
