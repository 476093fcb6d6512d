package main

var vectorKernels = []kernel{
	{"centreKernel", "rows, n int, dst *float64, ldd int, src *float64, lds int, shift, scale, norms *float64",
		"is Centre for n > 0 columns.", centre},
	{"columnsKernel", "rows, n int, a *float64, lda int, weights *float64, step int, sums, squares *float64",
		"is AddColumns for n > 0 columns, with weights that lie step apart.", addColumns},
	{"centreColumnsKernel", "rows, n int, dst *float64, ldd int, src *float64, lds int, shift, sums, squares *float64",
		"is CentreColumns for n > 0 columns.", centreColumns},
	{"scaleKernel", "n int, x *float64, alpha float64", "is Scale.", scale},
	{"mulVecTransKernel", "rows, n int, y *float64, alpha float64, a *float64, lda int, x *float64",
		"is AddMulVecTrans for n > 0 columns.", mulVecTrans},
	{"dotKernel", "n int, x, y, sum *float64", "adds the dot product of x and y to sum.", dot},
	{"axpyKernel", "n int, y *float64, alpha float64, x *float64", "is Axpy.", axpy},
	{"mulKernel", "n int, dst, x, y *float64", "is Mul.", mul},
	{"mulVecKernel", "rows, n int, y, a *float64, lda int, x *float64", "is MulVec for n > 0 columns.", mulVec},
	{"rowDotsKernel", "rows, n int, y, a *float64, lda int, b *float64, ldb int", "is RowDots for n > 0 columns.", rowDots},
	{"columnDotsKernel", "rows, n int, y *float64, alpha float64, a *float64, lda int, b *float64, ldb int",
		"is AddColumnDots for n > 0 columns.", columnDots},
	{"symMulVecKernel", "n int, y, a *float64, lda int, x *float64",
		`adds to y the share of A·x that comes from a vector's length of
rows of the upper triangle, their diagonal block aside. a starts on the diagonal,
and has n columns, no fewer than the rows.`, symMulVec},
}

func centre(m *machine) {
	m.toBytes("ldd", "lds")
	tail := m.tail(m.arg("n"))
	loop := func(scaled bool) {
		m.groups(m.arg("rows"), 4, func(height int) { centreRows(m, height, scaled, tail) })
	}
	m.unless(m.arg("scale"), EQ, Imm(0), func() { loop(true) })
	m.unless(m.arg("scale"), NE, Imm(0), func() { loop(false) })
}

func centreRows(m *machine, height int, scaled bool, tail Mask) {
	norms := m.zeros(height)
	m.scope(func() {
		dst, src := m.rows(m.arg("dst"), m.arg("ldd"), height), m.rows(m.arg("src"), m.arg("lds"), height)
		shifts, scales := m.row(m.arg("shift")), m.row(m.arg("scale"))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			shift, scale, xs := m.vec(), m.vec(), m.vectors(height)
			m.Load(shift, shifts.at(0), k)
			if scaled {
				m.Load(scale, scales.at(0), k)
			}
			for i, x := range xs {
				m.Load(x, src.at(i), k)
				m.Arith(Sub, x, x, shift)
				if scaled {
					m.Arith(Mul, x, x, scale)
				}
				m.Arith(MulAdd, norms[i], x, x)
			}
			for i, x := range xs {
				m.Store(dst.at(i), x, k)
			}
		}, dst, src, shifts, scales)
	})
	m.addSums(at(m.reg(m.arg("norms")), 0), norms)
	m.Calc(Add, m.arg("norms"), Imm(8*height))
	m.addTimes(m.arg("dst"), height, m.arg("ldd"))
	m.addTimes(m.arg("src"), height, m.arg("lds"))
}

// addSums adds the total of each of vs to consecutive values at a.
func (m *machine) addSums(a Addr, vs []Vec) {
	if len(vs) == 3 { // a masked store would stall the load of the next three
		m.addSums(a, vs[:2])
		m.addSums(a.plus(16), vs[2:])
		return
	}
	m.addTo(a, m.sums(vs), m.fixedTail(len(vs)))
}

// addTo adds vs to the consecutive vectors at a, the last under k.
func (m *machine) addTo(a Addr, vs []Vec, k Mask) {
	m.addFrom(vs, a, k)
	m.storeAll(a, vs, k)
}

// addColumns sweeps a few rows at a time, so that memory is read in order.
func addColumns(m *machine) {
	m.toBytes("lda", "step")
	tail := m.tail(m.arg("n"))
	m.groups(m.arg("rows"), 4, func(height int) {
		weights := m.splats("weights", m.arg("step"), height)
		a, sums, squares := m.rows(m.arg("a"), m.arg("lda"), height), m.row(m.arg("sums")), m.row(m.arg("squares"))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			acc, x, wx := m.zeros(2), m.vec(), m.vec()
			for i, w := range weights {
				m.Load(x, a.at(i), k)
				m.Arith(Mul, wx, w, x)
				m.Arith(Add, acc[0], acc[0], wx)
				m.Arith(MulAdd, acc[1], wx, x)
			}
			m.addTo(sums.at(0), acc[:1], k)
			m.addTo(squares.at(0), acc[1:], k)
		}, a, sums, squares)
		m.addTimes(m.arg("a"), height, m.arg("lda"))
	})
}

// splats broadcasts the next n values of the named argument, and moves it on.
func (m *machine) splats(name string, step Int, n int) []Vec {
	vs := m.vectors(n)
	m.scope(func() {
		p := m.reg(m.arg(name))
		for _, v := range vs {
			m.Broadcast(v, at(p, 0))
			m.Calc(Add, p, step)
		}
		m.Move(m.arg(name), p)
	})
	return vs
}

func centreColumns(m *machine) {
	m.toBytes("ldd", "lds")
	tail := m.tail(m.arg("n"))
	m.groups(m.arg("rows"), 4, func(height int) {
		dst, src := m.rows(m.arg("dst"), m.arg("ldd"), height), m.rows(m.arg("src"), m.arg("lds"), height)
		shifts, sums, squares := m.row(m.arg("shift")), m.row(m.arg("sums")), m.row(m.arg("squares"))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			acc, shift, xs := m.zeros(2), m.vec(), m.vectors(height)
			m.Load(shift, shifts.at(0), k)
			for i, x := range xs {
				m.Load(x, src.at(i), k)
				m.Arith(Sub, x, x, shift)
				m.Arith(Add, acc[0], acc[0], x)
				m.Arith(MulAdd, acc[1], x, x)
			}
			m.addTo(sums.at(0), acc[:1], k)
			m.addTo(squares.at(0), acc[1:], k)
			for i, x := range xs {
				m.Store(dst.at(i), x, k)
			}
		}, dst, src, shifts, sums, squares)
		m.addTimes(m.arg("dst"), height, m.arg("ldd"))
		m.addTimes(m.arg("src"), height, m.arg("lds"))
	})
}

// pairs runs body on matching vectors of the arguments x and y, four at a time.
func pairs(m *machine, body func(xs, ys []Vec, y Addr, k Mask)) {
	x, y := m.reg(m.arg("x")), m.reg(m.arg("y"))
	m.strips(m.reg(m.arg("n")), 4, func(width int, k Mask) {
		xs, ys := m.vectors(width), m.vectors(width)
		m.loadAll(xs, at(x, 0), k)
		m.loadAll(ys, at(y, 0), k)
		body(xs, ys, at(y, 0), k)
		m.Calc(Add, x, Imm(width*m.bytes()))
		m.Calc(Add, y, Imm(width*m.bytes()))
	})
}

func dot(m *machine) {
	acc := m.zeros(4)
	pairs(m, func(xs, ys []Vec, _ Addr, _ Mask) {
		for j := range xs {
			m.Arith(MulAdd, acc[j], xs[j], ys[j])
		}
	})
	m.addTotal(at(m.reg(m.arg("sum")), 0), acc)
}

// addTotal adds all the lanes of four vectors to the value at a.
func (m *machine) addTotal(a Addr, vs []Vec) {
	m.Arith(Add, vs[0], vs[0], vs[1])
	m.Arith(Add, vs[2], vs[2], vs[3])
	m.Arith(Add, vs[0], vs[0], vs[2])
	m.addSums(a, vs[:1])
}

func axpy(m *machine) {
	alpha := m.splat(m.arg("alpha"))
	pairs(m, func(xs, ys []Vec, y Addr, k Mask) {
		for j := range xs {
			m.Arith(MulAdd, ys[j], alpha, xs[j])
		}
		m.storeAll(y, ys, k)
	})
}

func mul(m *machine) {
	dst := m.reg(m.arg("dst"))
	pairs(m, func(xs, ys []Vec, _ Addr, k Mask) {
		for j := range xs {
			m.Arith(Mul, xs[j], xs[j], ys[j])
		}
		m.storeAll(at(dst, 0), xs, k)
		m.Calc(Add, dst, Imm(len(xs)*m.bytes()))
	})
}

func mulVec(m *machine) {
	m.toBytes("lda")
	tail, y := m.tail(m.arg("n")), m.reg(m.arg("y"))
	m.groups(m.arg("rows"), 8, func(height int) {
		acc := m.zeros(height)
		a, xs := m.rows(m.arg("a"), m.arg("lda"), height), m.row(m.arg("x"))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			x, t := m.vec(), m.vec()
			m.Load(x, xs.at(0), k)
			for i := range acc {
				m.Load(t, a.at(i), k)
				m.Arith(MulAdd, acc[i], t, x)
			}
		}, a, xs)
		m.storeAll(at(y, 0), m.sums(acc), m.fixedTail(height))
		m.Calc(Add, y, Imm(8*height))
		m.addTimes(m.arg("a"), height, m.arg("lda"))
	})
}

func rowDots(m *machine) {
	m.toBytes("lda", "ldb")
	tail, out := m.tail(m.arg("n")), m.reg(m.arg("y"))
	m.groups(m.arg("rows"), 4, func(height int) {
		acc := m.zeros(height)
		a, b := m.rows(m.arg("a"), m.arg("lda"), height), m.rows(m.arg("b"), m.arg("ldb"), height)
		m.sweep(m.arg("n"), tail, func(k Mask) {
			x, y := m.vec(), m.vec()
			for i := range acc {
				m.Load(x, a.at(i), k)
				m.Load(y, b.at(i), k)
				m.Arith(MulAdd, acc[i], x, y)
			}
		}, a, b)
		m.storeAll(at(out, 0), m.sums(acc), m.fixedTail(height))
		m.Calc(Add, out, Imm(8*height))
		m.addTimes(m.arg("a"), height, m.arg("lda"))
		m.addTimes(m.arg("b"), height, m.arg("ldb"))
	})
}

func scale(m *machine) {
	alpha, x := m.splat(m.arg("alpha")), m.reg(m.arg("x"))
	m.strips(m.reg(m.arg("n")), 4, func(width int, k Mask) {
		xs := m.vectors(width)
		m.loadAll(xs, at(x, 0), k)
		for _, v := range xs {
			m.Arith(Mul, v, v, alpha)
		}
		m.storeAll(at(x, 0), xs, k)
		m.Calc(Add, x, Imm(width*m.bytes()))
	})
}

func columnDots(m *machine) {
	m.toBytes("lda", "ldb")
	alpha, y := m.splat(m.arg("alpha")), m.reg(m.arg("y"))
	m.strips(m.reg(m.arg("n")), 4, func(width int, k Mask) {
		sums, xs, zs := m.zeros(width), m.vectors(width), m.vectors(width)
		a, b := m.reg(m.arg("a")), m.reg(m.arg("b"))
		m.countdown(m.reg(m.arg("rows")), 1, 1, func() {
			m.loadAll(xs, at(a, 0), k)
			m.loadAll(zs, at(b, 0), k)
			for j, sum := range sums {
				m.Arith(MulAdd, sum, xs[j], zs[j])
			}
			m.Calc(Add, a, m.arg("lda"))
			m.Calc(Add, b, m.arg("ldb"))
		})
		m.loadAll(xs, at(y, 0), k)
		for j, x := range xs {
			m.Arith(MulAdd, x, alpha, sums[j])
		}
		m.storeAll(at(y, 0), xs, k)
		for _, address := range []Int{y, m.arg("a"), m.arg("b")} {
			m.Calc(Add, address, Imm(width*m.bytes()))
		}
	})
}

func mulVecTrans(m *machine) {
	m.toBytes("lda")
	tail, alpha := m.tail(m.arg("n")), m.splat(m.arg("alpha"))
	m.groups(m.arg("rows"), 8, func(height int) {
		xs := m.splats("x", Imm(8), height)
		a, ys := m.rows(m.arg("a"), m.arg("lda"), height), m.row(m.arg("y"))
		m.sweep(m.arg("n"), tail, func(k Mask) {
			sum, t := m.zeros(1)[0], m.vec()
			for i, x := range xs {
				m.Load(t, a.at(i), k)
				m.Arith(MulAdd, sum, t, x)
			}
			m.Load(t, ys.at(0), k)
			m.Arith(MulAdd, t, alpha, sum)
			m.Store(ys.at(0), t, k)
		}, a, ys)
		m.addTimes(m.arg("a"), height, m.arg("lda"))
	})
}

// symMulVec uses each entry right of the diagonal block twice: in a dot product
// for its row, and in an update of y for its column.
func symMulVec(m *machine) {
	m.toBytes("lda")
	a, xs, ys := m.rows(m.arg("a"), m.arg("lda"), m.lanes), m.row(m.arg("x")), m.row(m.arg("y"))
	acc, own := m.zeros(m.lanes), make([]Vec, m.lanes)
	for i := range own {
		own[i] = m.splat(xs.at(0).plus(8 * i))
	}
	m.Calc(Sub, m.arg("n"), Imm(m.lanes))
	m.unless(m.arg("n"), LE, Imm(0), func() {
		m.sweep(m.arg("n"), m.tail(m.arg("n")), func(k Mask) {
			x, y, t := m.vec(), m.vec(), m.vec()
			m.Load(x, xs.at(0).plus(m.bytes()), k)
			m.Load(y, ys.at(0).plus(m.bytes()), k)
			for i := range acc {
				m.Load(t, a.at(i).plus(m.bytes()), k)
				m.Arith(MulAdd, acc[i], t, x)
				m.Arith(MulAdd, y, t, own[i])
			}
			m.Store(ys.at(0).plus(m.bytes()), y, k)
		}, a, xs, ys)
	})
	m.addSums(at(m.reg(m.arg("y")), 0), acc)
}
