package main

import (
	"bytes"
	"fmt"
)

var neonShape = shape{lanes: 2, vecs: 32, panel: 4}

// arm64Assembly returns the kernels for arm64, which avo does not cover.
func arm64Assembly(kernels []kernel) ([]byte, error) {
	out := bytes.NewBufferString(header + "//go:build !noasm\n\n#include \"textflag.h\"\n")
	for _, k := range kernels {
		f := newFunction(k)
		fmt.Fprintf(out, "\nTEXT ·%s(SB), NOSPLIT, $0-%d\n", k.name, 8*len(f.args))
		k.emit(&machine{target: neon{out}, shape: neonShape, function: f})
	}
	return out.Bytes(), nil
}

// neon maps Reg i to Ri. It keeps the lane count of mask i in R(20+i), and uses
// R14, R15 and R19 for operands and addresses that an instruction cannot hold.
type neon struct{ out *bytes.Buffer }

func (n neon) emit(format string, args ...any) { fmt.Fprintf(n.out, "\t"+format+"\n", args...) }

// word emits a vector instruction that Go's assembler does not know.
func (n neon) word(name string, opcode uint32, dst, a, b Vec) {
	n.emit("WORD $0x%08x // %s", opcode|uint32(b)<<16|uint32(a)<<5|uint32(dst), name)
}

// mem returns a as a memory operand.
func (n neon) mem(a Addr) string {
	switch {
	case a.arg != "":
		return fmt.Sprintf("%s+%d(FP)", a.arg, a.off)
	case a.scale != 0:
		n.emit("ADD R%d<<%d, R%d, R19", a.index, log2(a.scale), a.base)
		return fmt.Sprintf("%d(R19)", a.off)
	default:
		return fmt.Sprintf("%d(R%d)", a.off, a.base)
	}
}

// pointer returns a as a memory operand with no offset.
func (n neon) pointer(a Addr) string {
	mem := n.mem(a)
	if a.off != 0 {
		n.emit("MOVD $%s, R19", mem)
		return "(R19)"
	}
	return mem[1:]
}

// reg returns a register that holds v, which is spare unless v is a register.
func (n neon) reg(v Int, spare string) string {
	switch v := v.(type) {
	case Reg:
		return fmt.Sprintf("R%d", v)
	case Imm:
		n.emit("MOVD $%d, %s", v, spare)
	case Addr:
		n.emit("MOVD %s, %s", n.mem(v), spare)
	}
	return spare
}

// source returns v as a constant or a register.
func (n neon) source(v Int) string {
	if v, ok := v.(Imm); ok {
		return fmt.Sprintf("$%d", v)
	}
	return n.reg(v, "R15")
}

func (n neon) Label(name string) { fmt.Fprintf(n.out, "%s:\n", name) }
func (n neon) Goto(label string) { n.emit("B %s", label) }
func (n neon) Return()           { n.emit("RET") }

func (n neon) Jump(a Int, c Cond, b Int, label string) {
	n.emit("CMP %s, %s", n.source(b), n.reg(a, "R14"))
	n.emit("B%s %s", c, label)
}

func (n neon) Move(dst, src Int) {
	if a, ok := dst.(Addr); ok {
		n.emit("MOVD %s, %s", n.reg(src, "R14"), n.mem(a))
		return
	}
	to := n.reg(dst, "")
	if from := n.reg(src, to); from != to {
		n.emit("MOVD %s, %s", from, to)
	}
}

func (n neon) Calc(op Op, dst, src Int) {
	d := n.reg(dst, "R14")
	if op == Mul {
		n.emit("MUL %s, %s", n.reg(src, "R15"), d)
	} else {
		n.emit("%s %s, %s", map[Op]string{Add: "ADD", Sub: "SUB", And: "AND", Xor: "EOR", Shl: "LSL", Shr: "LSR"}[op], n.source(src), d)
	}
	if a, ok := dst.(Addr); ok {
		n.emit("MOVD %s, %s", d, n.mem(a))
	}
}

func (n neon) LoadUint(dst Reg, a Addr, bytes int) {
	n.emit("%s %s, R%d", map[int]string{1: "MOVBU", 4: "MOVWU"}[bytes], n.mem(a), dst)
}

func (n neon) StoreByte(a Addr, src Reg) { n.emit("MOVB R%d, %s", src, n.mem(a)) }
func (n neon) SetMask(id int, count Reg) { n.emit("MOVD R%d, R%d", count, 20+id) }
func (n neon) Prefetch(a Addr)           { n.emit("PRFM %s, PLDL2KEEP", n.mem(a)) }
func (n neon) Zero(dst Vec)              { n.emit("VEOR V%[1]d.B16, V%[1]d.B16, V%[1]d.B16", dst) }

func (n neon) Load(dst Vec, a Addr, k Mask)  { n.copy(n.mem(a), fmt.Sprintf("F%d", dst), k) }
func (n neon) Store(a Addr, src Vec, k Mask) { n.copy(fmt.Sprintf("F%d", src), n.mem(a), k) }

// copy moves one lane or both.
func (n neon) copy(src, dst string, k Mask) {
	if k.id != 0 {
		n.emit("TBZ $0, R%d, 3(PC)", 20+k.id)
		n.emit("FMOVD %s, %s", src, dst)
		n.emit("B 2(PC)")
	}
	if k.lanes == 1 {
		n.emit("FMOVD %s, %s", src, dst)
	} else {
		n.emit("FMOVQ %s, %s", src, dst)
	}
}

func (n neon) Broadcast(dst Vec, a Addr) {
	if a.arg != "" {
		n.emit("VDUP %s, V%d.D2", n.reg(a, "R14"), dst)
		return
	}
	n.emit("VLD1R %s, [V%d.D2]", n.pointer(a), dst)
}

func (n neon) Broadcast32(dst Vec, a Addr) { n.emit("VLD1R %s, [V%d.S4]", n.pointer(a), dst) }

func (n neon) Arith(op Op, dst, a, b Vec) {
	switch op {
	case MulAdd:
		n.emit("VFMLA V%d.D2, V%d.D2, V%d.D2", b, a, dst)
	case AddInt:
		n.emit("VADD V%d.D2, V%d.D2, V%d.D2", b, a, dst)
	case MulAdd32:
		n.emit("VFMLA V%d.S4, V%d.S4, V%d.S4", b, a, dst)
	case Add32, Sub32, Mul32, Div32:
		name := map[Op]string{Add32: "fadd", Sub32: "fsub", Mul32: "fmul", Div32: "fdiv"}[op]
		opcode := map[Op]uint32{Add32: 0x4e20d400, Sub32: 0x4ea0d400, Mul32: 0x6e20dc00, Div32: 0x6e20fc00}[op]
		n.word(fmt.Sprintf("%s v%d.4s, v%d.4s, v%d.4s", name, dst, a, b), opcode, dst, a, b)
	default:
		name := map[Op]string{Add: "fadd", Sub: "fsub", Mul: "fmul", Div: "fdiv", Max: "fmax", Min: "fmin"}[op]
		opcode := map[Op]uint32{Add: 0x4e60d400, Sub: 0x4ee0d400, Mul: 0x6e60dc00, Div: 0x6e60fc00, Max: 0x4e60f400, Min: 0x4ee0f400}[op]
		n.word(fmt.Sprintf("%s v%d.2d, v%d.2d, v%d.2d", name, dst, a, b), opcode, dst, a, b)
	}
}

func (n neon) AddLoaded(op Op, dst Vec, a Addr, spare Vec) {
	n.Load(spare, a, all)
	n.Arith(op, dst, dst, spare)
}

func (n neon) RotateRight(dst, src Reg, bits int) { n.emit("ROR $%d, R%d, R%d", bits, src, dst) }

func (n neon) Shift(op Op, v Vec, bits int) {
	n.emit("%s $%d, V%[3]d.D2, V%[3]d.D2", map[Op]string{Shl: "VSHL", Shr: "VUSHR"}[op], bits, v)
}

func (n neon) KeepNumbers(kept Reg, x, probe Vec) {
	n.word(fmt.Sprintf("fcmeq v%[1]d.2d, v%[1]d.2d, v%[1]d.2d", probe), 0x4e60e400, probe, probe, probe)
	n.emit("VAND V%d.B16, V%[2]d.B16, V%[2]d.B16", probe, x)
	n.emit("VMOV V%d.D[0], R%d", probe, kept)
	n.emit("VMOV V%d.D[1], R14", probe)
	n.emit("AND $1, R%d", kept)
	n.emit("SUB R14<<1, R%[1]d, R%[1]d", kept)
}

func (n neon) Butterfly(_, half int, dst, a, b Vec) {
	n.emit("VZIP%d V%d.D2, V%d.D2, V%d.D2", half+1, b, a, dst)
}

func (n neon) Widen(dst, src Vec, half int) {
	name := []string{"fcvtl v%d.2d, v%d.2s", "fcvtl2 v%d.2d, v%d.4s"}[half]
	n.word(fmt.Sprintf(name, dst, src), 0x0e617800|uint32(half)<<30, dst, src, 0)
}

func (n neon) StoreNarrow(a Addr, src Vec) {
	n.word(fmt.Sprintf("fcvtn v%[1]d.2s, v%[1]d.2d", src), 0x0e616800, src, src, 0)
	n.Store(a, src, Mask{lanes: 1})
}

func (n neon) LoadWidened(dst Vec, a Addr, kind Kind) {
	if kind.float {
		n.Load(dst, a, Mask{lanes: 1})
		n.Widen(dst, dst, 0)
		return
	}
	for lane := range 2 {
		move := map[Kind]string{Int8: "MOVB", Uint8: "MOVBU", Int16: "MOVH", Uint16: "MOVHU"}[kind]
		n.emit("%s %s, R14", move, n.mem(a.plus(lane*kind.bytes)))
		n.emit("VMOV R14, V%d.D[%d]", dst, lane)
	}
	n.word(fmt.Sprintf("scvtf v%[1]d.2d, v%[1]d.2d", dst), 0x4e61d800, dst, dst, 0)
}
