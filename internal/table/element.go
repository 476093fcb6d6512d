package table

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"unsafe"

	"github.com/goppca/goppca/internal/table/number"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/matrix"
)

// An element is a type of number as it is stored, with its lowest byte first, as
// in memory.
type element struct {
	kind   string // as NumPy names it, such as "f8"
	size   int
	decode func(dst []float64, src []byte)
}

var elements = func() map[string]element {
	all := map[string]element{"b1": {"u1", 1, widen[uint8]}}
	for kind, decode := range map[string]func([]float64, []byte){
		"f8": func(dst []float64, src []byte) { copy(bytesOf(dst), src[:8*len(dst)]) },
		"f4": widen[float32], "i1": widen[int8], "i2": widen[int16], "u1": widen[uint8], "u2": widen[uint16],
		"i4": convert[int32], "i8": convert[int64], "u4": convert[uint32], "u8": convert[uint64],
		"f2": func(dst []float64, src []byte) {
			for i := range dst {
				dst[i] = halfFloat(src[2*i:])
			}
		},
	} {
		all[kind] = element{kind, int(kind[1] - '0'), decode}
	}
	return all
}()

func widen[T vec.Number](dst []float64, src []byte) { vec.Widen(dst, sliceOf[T](src)[:len(dst)]) }

func convert[T int32 | int64 | uint32 | uint64](dst []float64, src []byte) {
	for i, x := range sliceOf[T](src)[:len(dst)] {
		dst[i] = float64(x)
	}
}

// kindOf returns NumPy's name for a type of float.
func kindOf[T matrix.Element]() string {
	switch any(T(0)).(type) {
	case float64:
		return "f8"
	case float32:
		return "f4"
	}
	return "" // a narrow integer, which Parquet stores wider
}

// decodeAs is e.decode for any type, and reports whether it kept every value.
func decodeAs[T matrix.Element](e element, dst []T, src []byte) (exact bool) {
	switch kind := kindOf[T](); {
	case kind == e.kind:
		copy(bytesOf(dst), src[:len(dst)*e.size])
	case kind == "f8":
		e.decode(sliceOf[float64](bytesOf(dst)), src)
	case e.kind == "i4":
		return narrowWhole(dst, sliceOf[int32](src))
	case e.kind == "u4":
		return narrowWhole(dst, sliceOf[uint32](src))
	case e.kind == "i8":
		return narrowWhole(dst, sliceOf[int64](src))
	default:
		wide := make([]float64, len(dst))
		e.decode(wide, src)
		_, exact = narrow(dst[:0], wide, nil)
		return exact
	}
	return true
}

func narrowWhole[T matrix.Element, S int32 | uint32 | int64](dst []T, src []S) (exact bool) {
	var lost int64
	for i, x := range src[:len(dst)] {
		dst[i] = T(x)
		lost |= int64(T(x)) ^ int64(x)
	}
	return lost == 0
}

// halfFloat decodes a little-endian 16-bit float.
func halfFloat(b []byte) float64 {
	exp, fraction := int(b[1]>>2&31), float64(int(b[1]&3)<<8|int(b[0]))
	x := math.Ldexp(1024+fraction, exp-25)
	switch {
	case exp == 0:
		x = math.Ldexp(fraction, -24)
	case exp == 31 && fraction == 0:
		x = math.Inf(1)
	case exp == 31:
		x = math.NaN()
	}
	return math.Copysign(x, float64(int8(b[1])))
}

// text returns one stored number as a label, with every digit of an integer.
func (e element) text(raw []byte) string {
	switch e.kind {
	case "i8":
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(raw)), 10)
	case "u8":
		return strconv.FormatUint(binary.LittleEndian.Uint64(raw), 10)
	}
	var x [1]float64
	e.decode(x[:], raw)
	return numberLabel(x[0])
}

// append appends x as an element of any type but the 16-bit float.
func (e element) append(dst []byte, x float64) []byte {
	word := math.Float64bits(x)
	switch {
	case e.kind == "f4":
		word = uint64(math.Float32bits(float32(x)))
	case e.kind[0] == 'i':
		word = uint64(int64(x))
	case e.kind[0] == 'u':
		word = uint64(x)
	}
	return binary.LittleEndian.AppendUint64(dst, word)[:len(dst)+e.size]
}

// appendText appends the element whose text is given, if there is one.
func (e element) appendText(dst []byte, text string) ([]byte, error) {
	x, _ := strconv.ParseFloat(cmp.Or(text, "NaN"), 64) // the comparison below finds any fault
	out := e.append(dst, x)
	if whole, ok := new(big.Int).SetString(text, 10); ok && e.kind[0] != 'f' && e.size == 8 {
		binary.LittleEndian.PutUint64(out[len(dst):], whole.And(whole, new(big.Int).SetUint64(math.MaxUint64)).Uint64())
	}
	if e.text(out[len(dst):]) != text {
		return nil, fmt.Errorf("%s would change in an array of type %s", quote(text), e.kind)
	}
	return out, nil
}

// numberLabel returns a number as the text of a label.
func numberLabel(x float64) string {
	switch {
	case math.IsNaN(x):
		return ""
	case x == math.Trunc(x) && math.Abs(x) <= math.MaxUint64:
		return strconv.FormatFloat(x, 'f', 0, 64)
	}
	var buf [32]byte
	return string(number.Append(buf[:0], x, 64))
}

// bytesOf returns the memory of x.
func bytesOf[T any](x []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), len(x)*int(unsafe.Sizeof(*new(T))))
}

// sliceOf returns the numbers in some memory.
func sliceOf[T any](b []byte) []T {
	n := len(b) / int(unsafe.Sizeof(*new(T)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}
