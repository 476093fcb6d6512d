package main

// An Int is an integer operand: a Reg, an Imm or an Addr. At most one operand
// of an instruction is an Addr.
type Int any

// A Reg is an integer register.
type Reg int

// An Imm is a constant.
type Imm int

// A Vec is a vector register.
type Vec int

// An Addr is the memory at base + index·scale + off, or a kernel's argument.
type Addr struct {
	arg         string
	base, index Reg
	scale, off  int
}

// at returns the memory off bytes past the address in base.
func at(base Reg, off int) Addr { return Addr{base: base, off: off} }

func (a Addr) plus(off int) Addr {
	a.off += off
	return a
}

// A Mask selects the leading lanes of a load or a store. A load zeroes the
// other lanes, and neither touches their memory.
type Mask struct {
	id    int // the mask register, counting from 1, or 0 if none is needed
	lanes int // when id is 0, a power of two, or 0 for all
}

// all selects every lane.
var all Mask

// An Op is an arithmetic operation.
type Op int

// Calc takes Add to Shr. Arith takes Add, Sub, Mul, and Div onwards.
const (
	Add Op = iota
	Sub
	Mul
	And
	Xor
	Shl
	Shr
	Div
	Max
	Min
	MulAdd   // dst += a·b
	AddInt   // on int64 lanes
	MulAdd32 // dst += a·b on float32 lanes
	Add32
	Sub32
	Mul32
	Div32
)

// A Kind is a type that is narrower than float64.
type Kind struct {
	bytes         int
	float, signed bool
}

// The kinds.
var (
	Float32 = Kind{bytes: 4, float: true}
	Int8    = Kind{bytes: 1, signed: true}
	Uint8   = Kind{bytes: 1}
	Int16   = Kind{bytes: 2, signed: true}
	Uint16  = Kind{bytes: 2}
)

// A Cond compares two signed integers.
type Cond string

// The conditions, spelt as both architectures spell them.
const (
	EQ Cond = "EQ"
	NE Cond = "NE"
	LT Cond = "LT"
	LE Cond = "LE"
	GT Cond = "GT"
	GE Cond = "GE"
)

// A target emits the instructions of one instruction set. A port is a target.
type target interface {
	Label(name string)
	Goto(label string)
	Jump(a Int, c Cond, b Int, label string)
	Return()

	Move(dst, src Int)
	Calc(op Op, dst, src Int)            // dst = dst op src
	LoadUint(dst Reg, a Addr, bytes int) // of 1 or 4 bytes
	StoreByte(a Addr, src Reg)
	RotateRight(dst, src Reg, bits int)

	// SetMask makes mask register id select count lanes, from 1 to all.
	SetMask(id int, count Reg)
	Prefetch(a Addr) // into the second-level cache

	Zero(dst Vec)
	Load(dst Vec, a Addr, k Mask)
	Store(a Addr, src Vec, k Mask)
	Broadcast(dst Vec, a Addr)
	Arith(op Op, dst, a, b Vec)
	AddLoaded(op Op, dst Vec, a Addr, spare Vec) // dst += the vector at a, by Add or Add32; may overwrite spare
	Shift(op Op, v Vec, bits int)                // Shl or Shr, on uint64 lanes

	// KeepNumbers zeroes the lanes of x in which probe is NaN, and sets a bit of
	// kept for each other lane. It overwrites probe.
	KeepNumbers(kept Reg, x, probe Vec)

	// Butterfly gives the low (half 0) or high (half 1) result of the given
	// stage of a transposition, which has log₂(lanes) stages.
	Butterfly(stage, half int, dst, a, b Vec)

	Broadcast32(dst Vec, a Addr)
	Widen(dst, src Vec, half int) // half of src's float32 lanes as float64
	StoreNarrow(a Addr, src Vec)  // src's lanes as float32; overwrites src

	// LoadWidened loads a value of the given kind for each lane, as float64.
	LoadWidened(dst Vec, a Addr, kind Kind)
}
