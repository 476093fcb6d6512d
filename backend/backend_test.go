package backend_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/backendtest"
	"github.com/goppca/goppca/blas"
	"github.com/goppca/goppca/internal/isa/isatest"
)

func TestGonum(t *testing.T) {
	assert.Implements(t, (*backend.Factoriser)(nil), backend.Gonum())
	backendtest.Run(t, backend.Gonum())
}

func TestSIMD(t *testing.T) {
	if testing.Short() {
		backendtest.Run(t, backend.SIMD())
		return
	}
	isatest.Each(t, func(t *testing.T) { backendtest.Run(t, backend.SIMD()) })
}

func TestDefaultFollowsTheKernel(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		be := backend.Default()
		assert.Equal(t, "simd", be.Info().Name)
		assert.Equal(t, blas.Kernel(), be.Info().Kernel)
		_, prefetches := be.(backend.Prefetcher)
		_, rough := be.(backend.RoughSyrker)
		assert.Equal(t, blas.Kernel() != "none", prefetches)
		assert.Equal(t, prefetches, rough, "without a kernel, single precision would be no faster")
	})
}
