//go:build noasm

package isa

func detect() []Set { return nil }

// IntegerDots reports whether the set in use has dot products of integers.
func IntegerDots() bool { return false }
