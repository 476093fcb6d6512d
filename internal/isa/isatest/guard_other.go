//go:build !linux && !darwin

package isatest

import "testing"

// guarded returns n values. This system has no guard page to put after them.
func guarded(_ testing.TB, n int) []float64 { return make([]float64, n) }
