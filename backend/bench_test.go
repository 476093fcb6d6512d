package backend_test

import (
	"testing"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/backendtest"
)

func BenchmarkSIMD(b *testing.B)  { backendtest.Benchmark(b, backend.SIMD()) }
func BenchmarkGonum(b *testing.B) { backendtest.Benchmark(b, backend.Gonum()) }
