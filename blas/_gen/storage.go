package main

const (
	widenParams = "n int, dst *float64, src *byte"
	rowParams   = "lines int, y, table *byte, limit int, index *int32, step int, values *byte, count int, stray *int"
)

var storageKernels = []kernel{
	{"widenFloat32Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Float32)},
	{"widenInt8Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Int8)},
	{"widenUint8Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Uint8)},
	{"widenInt16Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Int16)},
	{"widenUint16Kernel", widenParams, "is Widen for a multiple of 8 values.", widen(Uint16)},
	{"rowGatherKernel", rowParams, `is SparseRow.Gather for a table whose rows are so many cache lines. It
stops at an index that is negative or not below limit, and then sets stray to 1.`, sparseRow(false, false)},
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

// sparseRow cuts y into strips that fit the registers, and runs through the
// row's cells for each.
func sparseRow(scatter, single bool) func(*machine) {
	return func(m *machine) {
		size, add, mulAdd, broadcast := 8, Add, MulAdd, m.Broadcast
		if single {
			size, add, mulAdd, broadcast = 4, Add32, MulAdd32, m.Broadcast32
		}
		m.Calc(Shl, m.arg("step"), Imm(2))
		y, table, ld, limit, step := m.reg(m.arg("y")), m.reg(m.arg("table")), m.reg(m.arg("lines")), m.reg(m.arg("limit")), m.reg(m.arg("step"))
		m.Calc(Shl, ld, Imm(log2(lineBytes)))
		stray, end, perLine := m.newLabel(), m.newLabel(), lineBytes/m.bytes()
		m.groups(m.arg("lines"), 8/perLine, func(lines int) {
			index, values, row, left := m.reg(m.arg("index")), m.reg(m.arg("values")), m.reg(Imm(0)), m.reg(m.arg("count"))
			own, value, x := m.vectors(lines*perLine), m.vec(), m.vec()
			m.loadAll(own, at(y, 0), all)
			cell := func(own []Vec, offset int) {
				m.LoadUint(row, at(index, 0), 4)
				m.Calc(Add, index, step)
				m.Jump(row, GE, limit, stray)
				m.Calc(Mul, row, ld)
				broadcast(value, at(values, offset*size))
				for j, v := range own {
					place := indexed(table, row).plus(j * m.bytes())
					m.Load(x, place, all)
					if scatter {
						m.Arith(mulAdd, x, value, v)
						m.Store(place, x, all)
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
			m.Calc(Add, y, Imm(lines*lineBytes))
			m.Calc(Add, table, Imm(lines*lineBytes))
		})
		m.Goto(end)
		m.Label(stray)
		m.Move(at(m.reg(m.arg("stray")), 0), m.reg(Imm(1)))
		m.Label(end)
	}
}
