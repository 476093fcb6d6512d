package main

// These kernels give each shift of a tridiagonal matrix a lane. The state of the
// recurrences stays in memory, so that the divisions of all the shifts overlap.

var tridiagonalKernels = []kernel{
	{"sturmKernel", "n int, d, squares *float64, count int, state *float64, ld int", "is Sturm for n > 0 and count > 0 shifts.", sturm},
	{"eliminateKernel", "n int, d, e *float64, count int, x, reciprocals, shifts, limits *float64, ld int",
		"is the forward sweep of SolveShiftedTwice, from the row after x and reciprocals.\ne[i] joins row i to the one before.", eliminate},
	{"substituteKernel", "n int, e *float64, count int, x, reciprocals *float64, ld int",
		"is the backward sweep of SolveShiftedTwice. e, x and reciprocals point at the\nlast row, and the row after x is zeros.", substitute},
}

func sturm(m *machine) {
	m.toBytes("ld")
	d, squares, k := m.reg(m.arg("d")), m.reg(m.arg("squares")), m.tail(m.arg("count"))
	one := m.number(1)
	m.countdown(m.arg("n"), 1, 1, func() {
		m.scope(func() {
			const shift, below, s1, s2, reciprocal, first, second = 0, 1, 2, 3, 4, 5, 6
			diagonal, square, state := m.splat(at(d, 0)), m.splat(at(squares, 0)), m.rows(m.arg("state"), m.arg("ld"), 7)
			m.sweep(m.arg("count"), k, func(k Mask) {
				m.scope(func() {
					t, q, r, a, b, u := m.vec(), m.vec(), m.vec(), m.vec(), m.vec(), m.vec()
					add := func(op Op, row int, v Vec) {
						m.Load(u, state.at(row), k)
						m.Arith(op, u, u, v)
						m.Store(state.at(row), u, k)
					}
					m.Load(t, state.at(reciprocal), k)
					m.Load(q, state.at(shift), k)
					m.Arith(Mul, t, t, square)
					m.Arith(Sub, q, diagonal, q)
					m.Arith(Sub, q, q, t)
					m.Arith(Div, r, one, q)
					m.Store(state.at(reciprocal), r, k)
					m.Shift(Shr, q, 63)
					add(AddInt, below, q)

					m.Load(a, state.at(first), k)
					m.Load(b, state.at(second), k)
					m.Arith(Mul, q, a, a)
					m.Arith(Add, q, q, q)
					m.Arith(Sub, b, b, q)
					m.Arith(Mul, a, a, t)
					m.Arith(Sub, a, a, one)
					m.Arith(Mul, a, a, r)
					m.Arith(Mul, t, t, r)
					m.Arith(Mul, b, b, t)
					m.Store(state.at(first), a, k)
					m.Store(state.at(second), b, k)
					add(Add, s1, a)
					m.Arith(Mul, a, a, a)
					m.Arith(Sub, a, a, b)
					add(Add, s2, a)
				})
			}, state)
		})
		m.Calc(Add, d, Imm(8))
		m.Calc(Add, squares, Imm(8))
	})
}

func eliminate(m *machine) {
	m.toBytes("ld")
	d, e, ld, k := m.reg(m.arg("d")), m.reg(m.arg("e")), m.reg(m.arg("ld")), m.tail(m.arg("count"))
	one, zero := m.number(1), m.zeros(1)[0]
	m.countdown(m.arg("n"), 1, 1, func() {
		m.scope(func() {
			diagonal, left := m.splat(at(d, 0)), m.splat(at(e, 0))
			xs, rs := m.rows(m.arg("x"), ld, 2), m.rows(m.arg("reciprocals"), ld, 2)
			shifts, limits := m.row(m.arg("shifts")), m.row(m.arg("limits"))
			m.sweep(m.arg("count"), k, func(k Mask) {
				m.scope(func() {
					l, q, t := m.vec(), m.vec(), m.vec()
					m.Load(l, rs.at(0), k)
					m.Arith(Mul, l, l, left)
					m.Load(q, shifts.at(0), k)
					m.Arith(Sub, q, diagonal, q)
					m.Arith(Mul, t, l, left)
					m.Arith(Sub, q, q, t)
					m.Arith(Div, q, one, q)
					m.Load(t, limits.at(0), k)
					m.Arith(Min, q, q, t)
					m.Arith(Sub, t, zero, t)
					m.Arith(Max, q, q, t)
					m.Store(rs.at(1), q, k)

					m.Load(t, xs.at(0), k)
					m.Load(q, xs.at(1), k)
					m.Arith(Mul, t, t, l)
					m.Arith(Sub, q, q, t)
					m.Store(xs.at(1), q, k)
				})
			}, xs, rs, shifts, limits)
		})
		m.Calc(Add, d, Imm(8))
		m.Calc(Add, e, Imm(8))
		m.Calc(Add, m.arg("x"), ld)
		m.Calc(Add, m.arg("reciprocals"), ld)
	})
}

func substitute(m *machine) {
	m.toBytes("ld")
	e, ld, k := m.reg(m.arg("e")), m.reg(m.arg("ld")), m.tail(m.arg("count"))
	m.countdown(m.arg("n"), 1, 1, func() {
		m.scope(func() {
			right, xs, rs := m.splat(at(e, 0)), m.rows(m.arg("x"), ld, 2), m.row(m.arg("reciprocals"))
			m.sweep(m.arg("count"), k, func(k Mask) {
				m.scope(func() {
					x, t := m.vec(), m.vec()
					m.Load(x, xs.at(0), k)
					m.Load(t, xs.at(1), k)
					m.Arith(Mul, t, t, right)
					m.Arith(Sub, x, x, t)
					m.Load(t, rs.at(0), k)
					m.Arith(Mul, x, x, t)
					m.Store(xs.at(0), x, k)
				})
			}, xs, rs)
		})
		m.Calc(Sub, e, Imm(8))
		m.Calc(Sub, m.arg("x"), ld)
		m.Calc(Sub, m.arg("reciprocals"), ld)
	})
}
