package isa

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestChoose(t *testing.T) {
	available := []Set{AVX2, None}
	for name, want := range map[string]Set{"": AVX2, "avx2": AVX2, "none": None} {
		got, err := choose(name, available)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	got, err := choose("avx512", available)
	assert.EqualError(t, err, "GOPPCA_KERNEL=avx512 is not one of [avx2 none] here; using avx2")
	assert.Equal(t, AVX2, got)
}

func TestUse(t *testing.T) {
	before := Current()
	restore := Use(None)
	assert.Equal(t, None, Current())
	restore()
	assert.Equal(t, before, Current())
	assert.Panics(t, func() { Use(NEON)(); Use(AVX2)() }, "no processor has both")
}
