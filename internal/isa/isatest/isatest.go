// Package isatest helps to test assembly kernels, which neither bounds checks
// nor the race detector can see into.
package isatest

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa"
)

// Each runs f as a subtest or sub-benchmark under each available instruction
// set. The choice is process-wide, so no other test may run in parallel.
func Each[T interface{ Run(string, func(T)) bool }](t T, f func(T)) {
	for _, set := range isa.Available() {
		restore := isa.Use(set)
		t.Run(set.String(), f)
		restore()
	}
}

// An Arena makes operands that end where readable memory ends, so that a kernel
// that overruns one crashes.
type Arena struct {
	tb      testing.TB
	rng     *rand.Rand
	regions [][]float64
	used    int
}

// NewArena returns an arena that lasts as long as the test.
func NewArena(tb testing.TB) *Arena { return &Arena{tb: tb, rng: rand.New(rand.NewPCG(1, 2))} }

// Reset lets the arena reuse the memory of everything that it has made.
func (a *Arena) Reset() { a.used = 0 }

// Vector returns n whole numbers from −8 to 8. Sums of their products are exact
// in any order, even in float32, so results can be compared bit for bit.
func (a *Arena) Vector(n int) []float64 {
	if a.used == len(a.regions) {
		a.regions = append(a.regions, nil)
	}
	if len(a.regions[a.used]) < n {
		a.regions[a.used] = guarded(a.tb, 2*n)
	}
	region := a.regions[a.used]
	a.used++
	x := region[len(region)-n:]
	for i := range x {
		x[i] = float64(a.rng.IntN(17) - 8)
	}
	return x
}

// Matrix is Vector for a matrix, with gap NaNs between its rows.
func (a *Arena) Matrix(rows, cols, gap int) blas64.General {
	m := blas64.General{Rows: rows, Cols: cols, Stride: max(1, cols+gap)}
	if rows > 0 {
		m.Data = a.Vector((rows-1)*m.Stride + cols)
	}
	for i := range rows - 1 {
		for j := cols; j < m.Stride; j++ {
			m.Data[i*m.Stride+j] = math.NaN()
		}
	}
	return m
}

// Same fails the test at the first value that differs. NaN equals NaN.
func Same(tb testing.TB, want, got []float64, what ...any) {
	tb.Helper()
	if len(want) != len(got) {
		tb.Fatalf("%v: got %d values, want %d", what, len(got), len(want))
	}
	for i, w := range want {
		if got[i] != w && (!math.IsNaN(w) || !math.IsNaN(got[i])) {
			tb.Fatalf("%v: value %d is %v, want %v", what, i, got[i], w)
		}
	}
}
