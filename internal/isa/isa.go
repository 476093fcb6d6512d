// Package isa chooses the instruction set that the assembly kernels use.
package isa

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
)

// A Set is an instruction set. The kernels rely on the values.
type Set int

// The instruction sets.
const (
	None   Set = iota // plain Go
	NEON              // arm64
	AVX2              // amd64, with FMA
	AVX512            // amd64
)

// String returns "none", "neon", "avx2" or "avx512".
func (s Set) String() string { return [...]string{"none", "neon", "avx2", "avx512"}[s] }

// Lanes returns the number of float64 values in a vector.
func (s Set) Lanes() int { return 1 << s }

// Available returns the sets that this processor and build can run, fastest
// first. The last is None.
func Available() []Set { return append(detect(), None) }

var current atomic.Int32

// Current returns the set in use: the fastest available, unless the environment
// variable GOPPCA_KERNEL names another.
func Current() Set { return Set(current.Load()) }

// Use makes the whole process use s, which must be available, until restore is
// called. It lets tests and benchmarks cover every set.
func Use(s Set) (restore func()) {
	if !slices.Contains(Available(), s) {
		panic("isa: " + s.String() + " is not available")
	}
	old := current.Swap(int32(s))
	return func() { current.Store(old) }
}

func init() {
	s, err := choose(os.Getenv("GOPPCA_KERNEL"), Available())
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	Use(s)
}

// choose returns the named set. For any other name it returns the first, with
// an error unless the name is empty.
func choose(name string, available []Set) (Set, error) {
	if name == "" {
		return available[0], nil
	}
	for _, s := range available {
		if s.String() == name {
			return s, nil
		}
	}
	return available[0], fmt.Errorf("GOPPCA_KERNEL=%s is not one of %v here; using %v", name, available, available[0])
}
