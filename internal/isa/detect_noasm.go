//go:build noasm

package isa

func detect() []Set { return nil }
