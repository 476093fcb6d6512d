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
