package main

import (
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

var (
	avx512Shape = shape{lanes: 8, vecs: 32, panel: 8}
	avx2Shape   = shape{lanes: 4, vecs: 16, panel: 4}
)

// amd64Assembly returns the kernels for amd64. Each holds an AVX-512 and an
// AVX2 body, and its first argument chooses between them.
func amd64Assembly(kernels []kernel) ([]byte, error) {
	ctx := build.NewContext()
	ctx.ConstraintExpr("!noasm")
	for _, k := range kernels {
		f := newFunction(k)
		ctx.Function(k.name)
		ctx.Attributes(attr.NOSPLIT)
		ctx.SignatureExpr("func" + strings.ReplaceAll(k.declared("int"), "*fetcher", "*int")) // avo knows only built-in types
		masks := ctx.AllocLocal(2 * 32)

		wide, narrow := &machine{shape: avx512Shape, function: f}, &machine{shape: avx2Shape, function: f}
		wide.target, narrow.target = avx512{x86{ctx, wide}}, avx2{x86{ctx, narrow}, masks}
		wide.unless(f.arg("set"), NE, Imm(setAVX512), func() { k.emit(wide) })
		k.emit(narrow)
	}
	file, err := ctx.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	return printer.NewGoAsm(printer.Config{Name: generator}).Print(file)
}

// x86 is what the AVX-512 and AVX2 targets share.
type x86 struct {
	c *build.Context
	m *machine
}

var x86Regs = [intRegs]reg.GPPhysical{
	reg.RAX, reg.RBX, reg.RCX, reg.RDX, reg.RSI, reg.RDI, reg.R8,
	reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15,
}

func (x x86) mem(a Addr) operand.Mem {
	if a.arg != "" {
		return operand.NewParamAddr(a.arg, a.off)
	}
	mem := operand.Mem{Base: x86Regs[a.base], Disp: a.off}
	if a.scale != 0 {
		mem = mem.Idx(x86Regs[a.index], uint8(a.scale))
	}
	return mem
}

func (x x86) int(v Int) operand.Op {
	switch v := v.(type) {
	case Reg:
		return x86Regs[v]
	case Imm:
		if int(int32(v)) != int(v) {
			return operand.I64(v)
		}
		return operand.I32(v)
	default:
		return x.mem(v.(Addr))
	}
}

// part returns the register that holds the given number of v's leading lanes,
// or all of them for 0.
func (x x86) part(v Vec, lanes int) operand.Op {
	if lanes == 0 {
		lanes = x.m.lanes
	}
	spec := map[int]reg.Spec{1: reg.S128, 2: reg.S128, 4: reg.S256, 8: reg.S512}[lanes]
	return reg.Vector.Lookup(reg.Index(v), spec)
}

func (x x86) vec(v Vec) operand.Op { return x.part(v, 0) }

func (x x86) Label(name string) { x.c.Label(name) }
func (x x86) Goto(label string) { x.c.JMP(operand.LabelRef(label)) }
func (x x86) Move(dst, src Int) { x.c.MOVQ(x.int(src), x.int(dst)) }
func (x x86) Prefetch(a Addr)   { x.c.PREFETCHT1(x.mem(a)) }
func (x x86) Zero(dst Vec)      { x.c.VXORPD(x.vec(dst), x.vec(dst), x.vec(dst)) }

func (x x86) Broadcast(dst Vec, a Addr)   { x.c.VBROADCASTSD(x.mem(a), x.vec(dst)) }
func (x x86) Broadcast32(dst Vec, a Addr) { x.c.VBROADCASTSS(x.mem(a), x.vec(dst)) }

func (x x86) Return() {
	x.c.VZEROUPPER()
	x.c.RET()
}

func (x x86) Jump(a Int, c Cond, b Int, label string) {
	x.c.CMPQ(x.int(a), x.int(b))
	map[Cond]func(operand.Op){
		EQ: x.c.JEQ, NE: x.c.JNE, LT: x.c.JLT, LE: x.c.JLE, GT: x.c.JGT, GE: x.c.JGE,
	}[c](operand.LabelRef(label))
}

func (x x86) Calc(op Op, dst, src Int) {
	d, s := x.int(dst), x.int(src)
	n, constant := src.(Imm)
	switch {
	case op == Mul && constant:
		x.c.IMUL3Q(s, d, d)
	case op == Mul:
		x.c.IMULQ(s, d)
	case op == Shl:
		x.c.SHLQ(operand.U8(n), d)
	case op == Shr:
		x.c.SHRQ(operand.U8(n), d)
	default:
		map[Op]func(_, _ operand.Op){Add: x.c.ADDQ, Sub: x.c.SUBQ, And: x.c.ANDQ, Xor: x.c.XORQ}[op](s, d)
	}
}

func (x x86) LoadUint(dst Reg, a Addr, bytes int) {
	map[int]func(_, _ operand.Op){1: x.c.MOVBLZX, 4: x.c.MOVL}[bytes](x.mem(a), x86Regs[dst].As32())
}

func (x x86) StoreByte(a Addr, src Reg) { x.c.MOVB(x86Regs[src].As8(), x.mem(a)) }

func (x x86) Arith(op Op, dst, a, b Vec) {
	map[Op]func(...operand.Op){
		Add: x.c.VADDPD, Sub: x.c.VSUBPD, Mul: x.c.VMULPD, Div: x.c.VDIVPD, AddInt: x.c.VPADDQ,
		Max: x.c.VMAXPD, Min: x.c.VMINPD, MulAdd: x.c.VFMADD231PD, MulAdd32: x.c.VFMADD231PS,
		Add32: x.c.VADDPS, Sub32: x.c.VSUBPS, Mul32: x.c.VMULPS, Div32: x.c.VDIVPS,
	}[op](x.vec(b), x.vec(a), x.vec(dst))
}

func (x x86) AddLoaded(op Op, dst Vec, a Addr, _ Vec) {
	map[Op]func(...operand.Op){Add: x.c.VADDPD, Add32: x.c.VADDPS}[op](x.mem(a), x.vec(dst), x.vec(dst))
}

func (x x86) RotateRight(dst, src Reg, bits int) {
	x.c.RORXQ(operand.U8(bits), x86Regs[src], x86Regs[dst])
}

func (x x86) Shift(op Op, v Vec, bits int) {
	map[Op]func(...operand.Op){Shl: x.c.VPSLLQ, Shr: x.c.VPSRLQ}[op](operand.U8(bits), x.vec(v), x.vec(v))
}

// copy moves a power of two of lanes, or all of them for 0.
func (x x86) copy(lanes int, src, dst operand.Op) {
	if lanes == 1 {
		x.c.VMOVSD(src, dst)
	} else {
		x.c.VMOVUPD(src, dst)
	}
}

// unpack is the first stage of a transposition.
func (x x86) unpack(half int, dst, a, b Vec) {
	[]func(...operand.Op){x.c.VUNPCKLPD, x.c.VUNPCKHPD}[half](x.vec(b), x.vec(a), x.vec(dst))
}

func (x x86) StoreNarrow(a Addr, src Vec) {
	half := x.part(src, x.m.lanes/2)
	map[int]func(...operand.Op){4: x.c.VCVTPD2PSY, 8: x.c.VCVTPD2PS}[x.m.lanes](x.vec(src), half)
	x.c.VMOVUPS(half, x.mem(a))
}

func (x x86) Widen(dst, src Vec, half int) {
	from := x.part(src, x.m.lanes/2)
	if half == 1 {
		from = x.part(dst, x.m.lanes/2)
		if x.m.lanes == 8 {
			x.c.VEXTRACTF64X4(operand.U8(1), x.vec(src), from)
		} else {
			x.c.VEXTRACTF128(operand.U8(1), x.vec(src), from)
		}
	}
	x.c.VCVTPS2PD(from, x.vec(dst))
}

func (x x86) LoadWidened(dst Vec, a Addr, kind Kind) {
	if kind.float {
		x.c.VCVTPS2PD(x.mem(a), x.vec(dst))
		return
	}
	half := x.part(dst, x.m.lanes/2)
	map[Kind]func(...operand.Op){Int8: x.c.VPMOVSXBD, Uint8: x.c.VPMOVZXBD, Int16: x.c.VPMOVSXWD, Uint16: x.c.VPMOVZXWD}[kind](x.mem(a), half)
	x.c.VCVTDQ2PD(half, x.vec(dst))
}

// ones returns a new register with its lowest count bits set.
func (x x86) ones(count Reg) reg.GPPhysical {
	bits := x86Regs[x.m.reg(Imm(-1))]
	x.c.BZHIQ(x86Regs[count], bits, bits)
	return bits
}

type avx512 struct{ x86 }

func opmask(id int) operand.Op { return reg.Opmask.Lookup(reg.Index(id), reg.S64) }

func (x avx512) SetMask(id int, count Reg) { x.c.KMOVW(x.ones(count).As32(), opmask(id)) }

func (x avx512) Load(dst Vec, a Addr, k Mask) {
	if k.id == 0 {
		x.copy(k.lanes, x.mem(a), x.part(dst, k.lanes))
		return
	}
	x.c.VMOVUPD_Z(x.mem(a), opmask(k.id), x.vec(dst))
}

func (x avx512) Store(a Addr, src Vec, k Mask) {
	if k.id == 0 {
		x.copy(k.lanes, x.part(src, k.lanes), x.mem(a))
		return
	}
	x.c.VMOVUPD(x.vec(src), opmask(k.id), x.mem(a))
}

func (x avx512) Butterfly(stage, half int, dst, a, b Vec) {
	if stage == 0 {
		x.unpack(half, dst, a, b)
		return
	}
	x.c.VSHUFF64X2([]operand.U8{0x88, 0xdd}[half], x.vec(b), x.vec(a), x.vec(dst))
}

// ordered is the comparison that holds unless an operand is NaN.
const ordered = operand.U8(7)

func (x avx512) KeepNumbers(kept Reg, v, probe Vec) {
	x.c.VCMPPD(ordered, x.vec(probe), x.vec(probe), reg.K7)
	x.c.VMOVAPD_Z(x.vec(v), reg.K7, x.vec(v))
	x.c.KMOVB(reg.K7, x86Regs[kept].As32())
}

// avx2 has no mask registers and no vectors to spare, so its masks live in the frame.
type avx2 struct {
	x86
	masks operand.Mem
}

func (x avx2) mask(id int) operand.Mem { return x.masks.Offset(32 * (id - 1)) }

func (x avx2) SetMask(id int, count Reg) {
	t := x.m.vec()
	x.Calc(Shl, count, Imm(3))
	x.c.VMOVQ(x.ones(count), x.part(t, 2))
	x.c.VPMOVSXBQ(x.part(t, 2), x.vec(t))
	x.c.VMOVUPD(x.vec(t), x.mask(id))
}

func (x avx2) Load(dst Vec, a Addr, k Mask) {
	if k.id == 0 {
		x.copy(k.lanes, x.mem(a), x.part(dst, k.lanes))
		return
	}
	x.c.VMOVUPD(x.mask(k.id), x.vec(dst))
	x.c.VMASKMOVPD(x.mem(a), x.vec(dst), x.vec(dst))
}

func (x avx2) Store(a Addr, src Vec, k Mask) {
	if k.id == 0 {
		x.copy(k.lanes, x.part(src, k.lanes), x.mem(a))
		return
	}
	x.m.scope(func() {
		t := x.vec(x.m.vec())
		x.c.VMOVUPD(x.mask(k.id), t)
		x.c.VMASKMOVPD(x.vec(src), t, x.mem(a))
	})
}

func (x avx2) KeepNumbers(kept Reg, v, probe Vec) {
	x.c.VCMPPD(ordered, x.vec(probe), x.vec(probe), x.vec(probe))
	x.c.VANDPD(x.vec(probe), x.vec(v), x.vec(v))
	x.c.VMOVMSKPD(x.vec(probe), x86Regs[kept].As32())
}

func (x avx2) Butterfly(stage, half int, dst, a, b Vec) {
	if stage == 0 {
		x.unpack(half, dst, a, b)
		return
	}
	x.c.VPERM2F128([]operand.U8{0x20, 0x31}[half], x.vec(b), x.vec(a), x.vec(dst))
}
