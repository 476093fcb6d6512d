package backend_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/backendtest"
	"github.com/goppca/goppca/blas"
	"github.com/goppca/goppca/internal/isa/isatest"
)

func TestGonum(t *testing.T) { backendtest.Run(t, backend.Gonum()) }

func TestSIMD(t *testing.T) {
	assert.Implements(t, (*backend.Prefetcher)(nil), backend.SIMD())
	assert.Implements(t, (*backend.RoughSyrker)(nil), backend.SIMD())
	if testing.Short() {
		backendtest.Run(t, backend.SIMD())
		return
	}
	isatest.Each(t, func(t *testing.T) { backendtest.Run(t, backend.SIMD()) })
}

func TestDefaultFollowsTheKernel(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		info := backend.Default().Info()
		if blas.Kernel() == "none" {
			assert.Equal(t, "gonum", info.Name)
			return
		}
		assert.Equal(t, "simd", info.Name)
		assert.Equal(t, blas.Kernel(), info.Kernel)
	})
}
