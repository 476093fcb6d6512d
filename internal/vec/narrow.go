package vec

import (
	"unsafe"

	"github.com/goppca/goppca/internal/isa"
)

// A Number is a type that data may be stored in.
type Number interface {
	float64 | float32 | int8 | uint8 | int16 | uint16
}

// A Float is a type that arithmetic is done in.
type Float interface{ float64 | float32 }

// widenUnit is the number of values that the widening kernels take at a time.
const widenUnit = 8

// Widen converts src to float64, which rounds nothing.
func Widen[T Number](dst []float64, src []T) {
	kernel := widenFloat32Kernel
	switch src := any(src).(type) {
	case []float64:
		copy(dst[:len(src)], src)
		return
	case []int8:
		kernel = widenInt8Kernel
	case []uint8:
		kernel = widenUint8Kernel
	case []int16:
		kernel = widenInt16Kernel
	case []uint16:
		kernel = widenUint16Kernel
	}
	for set := isa.Current(); set != isa.None && len(src) >= widenUnit; {
		n := min(len(src), callLimit) &^ (widenUnit - 1)
		kernel(set, n, first(dst, n), (*byte)(unsafe.Pointer(&src[0])))
		dst, src = dst[n:], src[n:]
	}
	for j, x := range src {
		dst[j] = float64(x)
	}
}

// Narrowed returns x rounded to float32.
func Narrowed(x []float64) []float32 {
	y := make([]float32, len(x))
	Narrow(y, x)
	return y
}

// Narrow rounds src to float32. dst may be AsSingle(src).
func Narrow(dst []float32, src []float64) {
	dst = dst[:len(src)]
	for set := isa.Current(); set != isa.None && len(src) >= widenUnit; {
		n := min(len(src), callLimit) &^ (widenUnit - 1)
		narrowKernel(set, n, &dst[0], &src[0])
		dst, src = dst[n:], src[n:]
	}
	for j, x := range src {
		dst[j] = float32(x)
	}
}

// AsSingle returns the memory of x as twice as many float32 values.
func AsSingle(x []float64) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(x))), 2*len(x))
}

// Split returns x rounded to float32, and what that leaves.
func Split(x []float64) (rounded []float32, rest []float64) {
	rounded, rest = Narrowed(x), make([]float64, len(x))
	for j, r := range rounded {
		rest[j] = x[j] - float64(r)
	}
	return rounded, rest
}

// Repeat fills dst with copies of x.
func Repeat[T any](dst, x []T) {
	for n := copy(dst, x); 0 < n && n < len(dst); {
		n += copy(dst[n:], dst[:n])
	}
}
