//go:build !linux

package search

import "math"

// memoryLimit is not known here.
func memoryLimit() float64 { return math.Inf(1) }
