package main

import "math"

var elementaryKernels = []kernel{
	{"logKernel", "n int, x *float64", "is Log.", logarithms},
	{"softmaxKernel", "rows, n int, a *float64, lda int, totals *float64, negligible float64", "is Softmax for n > 0 columns.", softmax},
}

// ln 2 in two parts. The first has so few bits that its multiples are exact.
const (
	ln2High = 0x1.62e42p-1
	ln2Low  = math.Ln2 - ln2High
)

// number returns a new vector register with x in every lane.
func (m *machine) number(x float64) Vec { return m.constant(math.Float64bits(x)) }

// with computes dst = a op x.
func (m *machine) with(op Op, dst, a Vec, x float64) {
	m.scope(func() { m.Arith(op, dst, a, m.number(x)) })
}

// polynomial returns a new register with Σ coefficient(i)·xⁱ, by Horner's rule.
func (m *machine) polynomial(x Vec, degree int, coefficient func(i int) float64) Vec {
	sum, next := m.number(coefficient(degree)), m.vec()
	for i := degree - 1; i >= 0; i-- {
		m.setConstant(next, math.Float64bits(coefficient(i)))
		m.Arith(MulAdd, next, sum, x)
		sum, next = next, sum
	}
	return sum
}

// exp replaces x, of magnitude under 700, by eˣ = 2ⁿ·eʳ with |r| ≤ ½ ln 2.
func (m *machine) exp(x Vec) {
	const rounder = 0x1.8p52 // adding it leaves the nearest integer in the low bits
	m.scope(func() {
		power, n := m.number(rounder), m.vec()
		m.with(MulAdd, power, x, math.Log2E)
		m.with(Sub, n, power, rounder)
		m.with(MulAdd, x, n, -ln2High)
		m.with(MulAdd, x, n, -ln2Low)
		m.Shift(Shl, power, 52)
		m.Arith(AddInt, x, power, m.polynomial(x, 13, func(i int) float64 { return 1 / math.Gamma(float64(i+1)) }))
	})
}

// log replaces the positive, normal x = 2ⁿ·f, with √½ ≤ f < √2, by
// n·ln 2 + 2·atanh s, where s = (f − 1)/(f + 1).
func (m *machine) log(x Vec) {
	m.scope(func() {
		least := math.Float64bits(math.Sqrt2 / 2)
		n, s := m.constant(math.Float64bits(1)-least), m.vec()
		m.Arith(AddInt, x, x, n)
		m.Zero(n)
		m.Arith(AddInt, n, n, x)
		m.Shift(Shr, n, 52)
		m.with(AddInt, n, n, 0x1p52)
		m.with(Sub, n, n, 0x1p52+1023)

		m.Shift(Shl, x, 12)
		m.Shift(Shr, x, 12)
		m.with(AddInt, x, x, math.Sqrt2/2)
		m.with(Sub, s, x, 1)
		m.with(Add, x, x, 1)
		m.Arith(Div, s, s, x)

		m.Arith(Mul, x, s, s)
		m.Arith(Mul, x, s, m.polynomial(x, 10, func(i int) float64 { return 2 / float64(2*i+1) }))
		m.with(MulAdd, x, n, math.Ln2)
	})
}

func logarithms(m *machine) {
	xs := m.row(m.arg("x"))
	m.sweep(m.arg("n"), m.tail(m.arg("n")), func(k Mask) {
		x := m.vec()
		m.Load(x, xs.at(0), k)
		m.log(x)
		m.Store(xs.at(0), x, k)
	}, xs)
}

// softmax gives each column a lane.
func softmax(m *machine) {
	m.toBytes("lda")
	a, totals, negligible := m.row(m.arg("a")), m.row(m.arg("totals")), m.splat(m.arg("negligible"))
	m.sweep(m.arg("n"), m.tail(m.arg("n")), func(k Mask) {
		top, sum, x, room := m.number(math.Inf(-1)), m.zeros(1)[0], m.vec(), m.vec()
		down := func(body func(cell Addr)) {
			m.scope(func() {
				cell := m.reg(a.bases[0])
				m.countdown(m.reg(m.arg("rows")), 1, 1, func() {
					m.Load(x, at(cell, 0), k)
					body(at(cell, 0))
					m.Calc(Add, cell, m.arg("lda"))
				})
			})
		}
		down(func(Addr) { m.Arith(Max, top, top, x) })
		down(func(cell Addr) {
			m.Arith(Sub, x, x, top)
			m.Arith(Max, x, x, negligible)
			m.Arith(Sub, room, x, negligible) // above eˣ, unless it is 0
			m.exp(x)
			m.Arith(Min, x, x, room)
			m.Arith(Add, sum, sum, x)
			m.Store(cell, x, k)
		})
		by := m.number(1)
		m.Arith(Div, by, by, sum)
		down(func(cell Addr) {
			m.Arith(Mul, x, x, by)
			m.Store(cell, x, k)
		})
		m.log(sum)
		m.Arith(Add, sum, sum, top)
		m.Store(totals.at(0), sum, k)
	}, a, totals)
}
