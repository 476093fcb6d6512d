package main

import "fmt"

// A shape is what a kernel needs to know about an instruction set.
type shape struct {
	lanes int // float64 values in a vector
	vecs  int // vector registers
	panel int // rows of a product's tile, and float64 columns of a packed panel
}

// intRegs is the number of integer registers that every target provides.
const intRegs = 14

// A machine is a target with register allocation and control flow on top.
// Registers are allocated like a stack, and freed at the end of a scope.
type machine struct {
	target
	shape
	*function
	regsUsed, vecsUsed, masksUsed int

	paired bool // each word holds two float32 values, and Arith works on those
}

// onPairs returns body for words that each hold two float32 values. It must
// never mix the halves of a word.
func onPairs(body func(m *machine)) func(m *machine) {
	return func(m *machine) {
		m.paired = true
		body(m)
	}
}

// inFloat32 returns the kernel that is k onPairs.
func inFloat32(k kernel) kernel {
	return kernel{k.name + "32", k.params, "is " + k.name + " for words that each hold two float32 values.", onPairs(k.body)}
}

// laneOp returns op for the type of m's lanes.
func (m *machine) laneOp(op Op) Op {
	if !m.paired {
		return op
	}
	return map[Op]Op{Add: Add32, Sub: Sub32, Mul: Mul32, Div: Div32, MulAdd: MulAdd32}[op]
}

// Arith is the target's, for the type of m's lanes.
func (m *machine) Arith(op Op, dst, a, b Vec) { m.target.Arith(m.laneOp(op), dst, a, b) }

// bytes returns the size of a vector.
func (m *machine) bytes() int { return 8 * m.lanes }

// scope runs f and frees the registers that it took.
func (m *machine) scope(f func()) {
	regs, vecs, masks := m.regsUsed, m.vecsUsed, m.masksUsed
	f()
	m.regsUsed, m.vecsUsed, m.masksUsed = regs, vecs, masks
}

// reg returns a new register that holds src.
func (m *machine) reg(src Int) Reg {
	if m.regsUsed == intRegs {
		panic(m.name + ": out of integer registers")
	}
	r := Reg(m.regsUsed)
	m.regsUsed++
	m.Move(r, src)
	return r
}

// vec returns a new vector register.
func (m *machine) vec() Vec {
	if m.vecsUsed == m.vecs {
		panic(m.name + ": out of vector registers")
	}
	m.vecsUsed++
	return Vec(m.vecsUsed - 1)
}

// vectors returns n new vector registers.
func (m *machine) vectors(n int) []Vec {
	vs := make([]Vec, n)
	for i := range vs {
		vs[i] = m.vec()
	}
	return vs
}

// zeros returns n new vector registers that hold zero.
func (m *machine) zeros(n int) []Vec {
	vs := m.vectors(n)
	for _, v := range vs {
		m.Zero(v)
	}
	return vs
}

// splat returns a new vector register with the value at a in every lane.
func (m *machine) splat(a Addr) Vec {
	v := m.vec()
	m.Broadcast(v, a)
	return v
}

// constant returns a new vector register with the given bits in every lane.
func (m *machine) constant(bits uint64) Vec {
	v := m.vec()
	m.setConstant(v, bits)
	return v
}

// setConstant borrows the argument set, which is free once a body has been chosen.
func (m *machine) setConstant(v Vec, bits uint64) {
	m.scope(func() { m.Move(m.arg("set"), m.reg(Imm(bits))) })
	m.Broadcast(v, m.arg("set"))
}

// tail returns the mask of the last vector of a run of n > 0 values.
func (m *machine) tail(n Int) Mask {
	m.masksUsed++
	m.scope(func() {
		count := m.reg(n)
		m.Calc(Sub, count, Imm(1))
		m.Calc(And, count, Imm(m.lanes-1))
		m.Calc(Add, count, Imm(1))
		m.SetMask(m.masksUsed, count)
	})
	return Mask{id: m.masksUsed}
}

// fixedTail is tail for a length known in advance.
func (m *machine) fixedTail(n int) Mask {
	if n %= m.lanes; n&(n-1) == 0 {
		return Mask{lanes: n}
	}
	return m.tail(Imm(n))
}

// lastOf returns k for the last of n vectors, and all for the others.
func lastOf(i, n int, k Mask) Mask {
	if i == n-1 {
		return k
	}
	return all
}

// toBytes turns arguments that count float64 values into bytes.
func (m *machine) toBytes(names ...string) {
	for _, name := range names {
		m.Calc(Shl, m.arg(name), Imm(3))
	}
}

// addTimes computes dst += n·src.
func (m *machine) addTimes(dst Int, n int, src Int) {
	m.scope(func() {
		t := m.reg(src)
		if n != 1 {
			m.Calc(Mul, t, Imm(n))
		}
		m.Calc(Add, dst, t)
	})
}

func (m *machine) newLabel() string {
	m.labels++
	return fmt.Sprintf("l%d", m.labels)
}

// unless runs body unless a c b.
func (m *machine) unless(a Int, c Cond, b Int, body func()) {
	end := m.newLabel()
	m.Jump(a, c, b, end)
	m.scope(body)
	m.Label(end)
}

// countdown runs body and takes step from n, for as long as n ≥ floor.
func (m *machine) countdown(n Int, step, floor int, body func()) {
	m.unless(n, LT, Imm(floor), func() {
		top := m.newLabel()
		m.Label(top)
		body()
		m.Calc(Sub, n, Imm(step))
		m.Jump(n, GE, Imm(floor), top)
	})
}

// choose runs body(i) for the least i in [1, most] with n ≤ i·unit, if n > 0.
func (m *machine) choose(n Int, most, unit int, body func(i int)) {
	end := m.newLabel()
	for i := most; i > 0; i-- {
		m.unless(n, LE, Imm((i-1)*unit), func() {
			body(i)
			m.Goto(end)
		})
	}
	m.Label(end)
}

// groups uses up n in as many groups of the given size as fit, then a smaller one.
func (m *machine) groups(n Int, size int, body func(size int)) {
	m.countdown(n, size, size, func() { body(size) })
	m.choose(n, size-1, 1, body)
}

// strips uses up n values in runs of the given number of vectors. The last run
// may be shorter, and then k applies to its last vector.
func (m *machine) strips(n Int, vectors int, body func(vectors int, k Mask)) {
	m.countdown(n, vectors*m.lanes, vectors*m.lanes, func() { body(vectors, all) })
	m.unless(n, LE, Imm(0), func() {
		k := m.tail(n)
		m.choose(n, vectors, m.lanes, func(v int) { body(v, k) })
	})
}

// sweep runs body on each vector of a run of n > 0 values whose tail is k, and
// moves the given rows along.
func (m *machine) sweep(n Int, k Mask, body func(k Mask), moving ...rows) {
	m.scope(func() {
		m.countdown(m.reg(n), m.lanes, m.lanes+1, func() {
			body(all)
			for _, r := range moving {
				m.advance(r, Imm(m.bytes()))
			}
		})
	})
	m.scope(func() { body(k) })
}

// rows addresses a few equally spaced places, four from each base register.
type rows struct {
	bases          []Reg
	stride, triple Reg
}

// rows returns the n places that begin at start and lie stride bytes apart.
func (m *machine) rows(start, stride Int, n int) rows {
	r := rows{bases: []Reg{m.reg(start)}}
	if n > 1 {
		r.stride = m.reg(stride)
	}
	if n > 3 {
		r.triple = m.reg(r.stride)
		m.Calc(Mul, r.triple, Imm(3))
	}
	for i := 4; i < n; i += 4 {
		base := m.reg(r.bases[i/4-1])
		m.Calc(Add, base, r.triple)
		m.Calc(Add, base, r.stride)
		r.bases = append(r.bases, base)
	}
	return r
}

// row returns the single place start.
func (m *machine) row(start Int) rows { return m.rows(start, nil, 1) }

func (r rows) at(i int) Addr {
	a := Addr{base: r.bases[i/4], index: r.stride, scale: i % 4}
	if a.scale == 3 {
		a.index, a.scale = r.triple, 1
	}
	return a
}

func (m *machine) advance(r rows, bytes Int) {
	for _, base := range r.bases {
		m.Calc(Add, base, bytes)
	}
}

// sums overwrites vs, and returns vectors whose successive lanes hold the total
// of each.
func (m *machine) sums(vs []Vec) []Vec { return m.sumsBy(Add, vs) }

// sumsBy is sums with the given addition. With Add32, a lane holds the totals of the even
// and of the odd values.
func (m *machine) sumsBy(add Op, vs []Vec) []Vec {
	m.scope(func() {
		t := m.vec()
		for stage := 0; 1<<stage < m.lanes; stage++ {
			var next []Vec
			for i := 0; i < len(vs); i += 2 {
				a, b := vs[i], vs[min(i+1, len(vs)-1)]
				m.Butterfly(stage, 1, t, a, b)
				if a != b || stage > 0 {
					m.Butterfly(stage, 0, a, a, b)
				}
				m.Arith(add, a, a, t)
				next = append(next, a)
			}
			vs = next
		}
	})
	return vs
}

// transpose overwrites the square block vs, and returns the registers that
// hold its transpose. It takes one more register.
func (m *machine) transpose(vs []Vec) []Vec {
	vs, spare := append([]Vec(nil), vs...), m.vec()
	for stage := 0; 1<<stage < m.lanes; stage++ {
		for i := range vs {
			if j := i | 1<<stage; j != i {
				m.Butterfly(stage, 0, spare, vs[i], vs[j])
				m.Butterfly(stage, 1, vs[j], vs[i], vs[j])
				vs[i], spare = spare, vs[i]
			}
		}
	}
	return vs
}

// addFrom adds to vs the consecutive vectors at a, the last under k.
func (m *machine) addFrom(vs []Vec, a Addr, k Mask) {
	m.scope(func() {
		t := m.vec()
		for i, v := range vs {
			if lastOf(i, len(vs), k) == all {
				m.AddLoaded(m.laneOp(Add), v, a.plus(i*m.bytes()), t)
				continue
			}
			m.Load(t, a.plus(i*m.bytes()), k)
			m.Arith(Add, v, v, t)
		}
	})
}

// loadAll loads consecutive vectors from a, the last under k.
func (m *machine) loadAll(vs []Vec, a Addr, k Mask) {
	for i, v := range vs {
		m.Load(v, a.plus(i*m.bytes()), lastOf(i, len(vs), k))
	}
}

// storeAll stores consecutive vectors at a, the last under k.
func (m *machine) storeAll(a Addr, vs []Vec, k Mask) {
	for i, v := range vs {
		m.Store(a.plus(i*m.bytes()), v, lastOf(i, len(vs), k))
	}
}
