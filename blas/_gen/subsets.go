package main

var subsetKernels = []kernel{subsetsKernel, inFloat32(subsetsKernel)}

var subsetsKernel = kernel{"subsetsKernel", "rows, lines, count int, c *float64, ldc int, from *float64, ldf int, b *float64, ldb int, mask *uint64, table *float64",
	`is AddMasked for count rows of b, from 1 to 64, that are so many cache lines
long. It adds them to the rows of from, and stores the sums in c.
Each row of c has a word of mask, with no bit past count. table has 16 lines for
each four bits, of which the first is zero.`, subsets}

// subsets takes a cache line of columns at a time. It tabulates the sums of all
// subsets of each four rows of b, and then adds one entry for each nibble.
func subsets(m *machine) {
	m.toBytes("ldc", "ldf", "ldb")
	m.countdown(m.arg("lines"), 1, 1, func() {
		m.scope(func() { tabulateSubsets(m) })
		m.choose(m.arg("count"), 8, 8, func(bytes int) { addSubsets(m, 2*bytes) })
		m.Calc(Add, m.arg("b"), Imm(lineBytes))
		m.Calc(Add, m.arg("c"), Imm(lineBytes))
		m.Calc(Add, m.arg("from"), Imm(lineBytes))
	})
}

func tabulateSubsets(m *machine) {
	width := lineBytes / m.bytes()
	b, table := m.rows(m.arg("b"), m.arg("ldb"), 4), m.reg(m.arg("table"))
	m.groups(m.reg(m.arg("count")), 4, func(size int) {
		m.scope(func() {
			// A subset is the union of one of the first two rows and one of the others.
			sums, x := map[int][]Vec{}, m.vec()
			for i := range size {
				sums[1<<i] = m.vectors(width)
				m.loadAll(sums[1<<i], b.at(i), all)
				m.Prefetch(b.at(i).plus(2 * lineBytes))
				if i%2 == 1 {
					both := m.vectors(width)
					for j, v := range both {
						m.Arith(Add, v, sums[1<<i][j], sums[1<<(i-1)][j])
					}
					sums[3<<(i-1)] = both
				}
			}
			for subset := 1; subset < 1<<size; subset++ {
				for j := range width {
					sum := x
					if known, ok := sums[subset]; ok {
						sum = known[j]
					} else {
						m.Arith(Add, x, sums[subset&3][j], sums[subset&12][j])
					}
					m.Store(at(table, subset*lineBytes+j*m.bytes()), sum, all)
				}
			}
		})
		m.addTimes(b.bases[0], 4, b.stride)
		m.Calc(Add, table, Imm(16*lineBytes))
	})
}

func addSubsets(m *machine, groups int) {
	const chains = 2 // of additions, which hide each other's latency
	width := lineBytes / m.bytes()
	c, ldc, mask, table := m.reg(m.arg("c")), m.reg(m.arg("ldc")), m.reg(m.arg("mask")), m.reg(m.arg("table"))
	from, ldf := m.reg(m.arg("from")), m.reg(m.arg("ldf"))
	word, entry := m.reg(Imm(0)), m.reg(Imm(0))
	sums := [chains][]Vec{m.vectors(width), m.vectors(width)}
	m.countdown(m.reg(m.arg("rows")), 1, 1, func() {
		m.Move(word, at(mask, 0))
		for g := range groups {
			// The loads of the entries set the pace, so the nibbles come from a register.
			m.RotateRight(entry, word, (4*g-log2(lineBytes))&63)
			m.Calc(And, entry, Imm(15*lineBytes))
			if a := (Addr{base: table, index: entry, scale: 1, off: 16 * lineBytes * g}); g < chains {
				m.loadAll(sums[g], a, all)
			} else {
				m.addFrom(sums[g%chains], a, all)
			}
		}
		for j, sum := range sums[0] {
			m.Arith(Add, sum, sum, sums[1][j])
		}
		m.addFrom(sums[0], at(from, 0), all)
		m.storeAll(at(c, 0), sums[0], all)
		m.Prefetch(at(c, lineBytes))
		m.Calc(Add, c, ldc)
		m.Calc(Add, from, ldf)
		m.Calc(Add, mask, Imm(8))
	})
}
