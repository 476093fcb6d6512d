package main

// The words of blas.fetcher, in bytes.
const (
	fetchCredit = 8 * iota
	fetchCost
	fetchNext
	fetchEnd
	fetchWidth
	fetchStride
	fetchRows
)

const (
	lineBytes  = 64
	burstBytes = 4 * lineBytes // blas.burstBytes
)

// withCredit runs body with the fetcher's credit in a register.
func (m *machine) withCredit(body func(credit Reg)) {
	credit := m.reg(m.arg("ahead"))
	m.Move(credit, at(credit, fetchCredit))
	m.scope(func() { body(credit) })
	m.Move(at(m.reg(m.arg("ahead")), fetchCredit), credit)
}

// fetchingLoop is countdown for a body of the given number of multiply-adds. It
// pays for them from credit, and prefetches a burst when that runs out.
func (m *machine) fetchingLoop(n Reg, step, floor int, credit Reg, work int, body func()) {
	fetch, top, end := m.newLabel(), m.newLabel(), m.newLabel()
	m.Jump(n, GE, Imm(floor), top)
	m.Goto(end)
	m.Label(fetch)
	m.scope(func() { m.fetchBurst(credit) })
	m.Label(top)
	m.Jump(credit, LT, Imm(0), fetch)
	m.scope(body)
	m.Calc(Sub, credit, Imm(work))
	m.Calc(Sub, n, Imm(step))
	m.Jump(n, GE, Imm(floor), top)
	m.Label(end)
}

func (m *machine) fetchBurst(credit Reg) {
	f := m.reg(m.arg("ahead"))
	next := m.reg(at(f, fetchNext))
	for off := 0; off < burstBytes; off += lineBytes {
		m.Prefetch(at(next, off))
	}
	m.Calc(Add, next, Imm(burstBytes))
	m.Calc(Add, credit, at(f, fetchCost))
	m.unless(next, LT, at(f, fetchEnd), func() {
		m.Move(next, at(f, fetchEnd))
		m.Calc(Add, next, at(f, fetchStride))
		m.Move(at(f, fetchEnd), next)
		m.Calc(Sub, next, at(f, fetchWidth))
		m.Calc(Sub, at(f, fetchRows), Imm(1))
		m.unless(at(f, fetchRows), GT, Imm(0), func() { m.Move(credit, Imm(1<<62)) })
	})
	m.Move(at(f, fetchNext), next)
}
