//go:build !noasm

package isa

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

func detect() []Set {
	switch x := &cpu.X86; {
	case runtime.GOARCH == "arm64":
		return []Set{NEON}
	case runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA || !x.HasBMI2:
		return nil
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512VL:
		return []Set{AVX512, AVX2}
	default:
		return []Set{AVX2}
	}
}

// IntegerDots reports whether the set in use has dot products of 16-bit integers
// that outrun its float32 arithmetic.
func IntegerDots() bool {
	return Current() == AVX2 || Current() == AVX512 && cpu.X86.HasAVX512VNNI && cpu.X86.HasAVX512BW
}
